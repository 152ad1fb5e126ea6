//! The services that every keeper runs.

use super::service::{Context, Service};
use crate::store::StoreError;

pub(super) fn start(context: &Context) -> Result<Vec<Box<dyn Service>>, StoreError> {
    let history: Box<dyn Service> = Box::new(crate::history::HistoryService::start(context)?);
    Ok([history].into_iter().chain(start_unthreaded(context)?).collect())
}

/// Those that have no thread of their own, and so can run on a simulation's clock.
pub(super) fn start_unthreaded(context: &Context) -> Result<Vec<Box<dyn Service>>, StoreError> {
    Ok(vec![
        Box::new(crate::grants::Approvals::start(context)?),
        Box::new(crate::earlier::EarlierTexts::default()),
        crate::team::start(context)?,
        Box::new(crate::team::Overhearing),
        Box::new(crate::hooks::Hooks::start(context)),
    ])
}
