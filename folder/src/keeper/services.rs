//! The services that every keeper runs.

use super::service::{Context, Service};
use crate::store::StoreError;

pub(super) fn start(context: &Context) -> Result<Vec<Box<dyn Service>>, StoreError> {
    Ok(vec![
        Box::new(crate::history::HistoryService::start(context)?),
        Box::new(crate::grants::Approvals::start(context)?),
        Box::new(crate::earlier::EarlierTexts::default()),
        crate::team::start(context)?,
        Box::new(crate::team::Overhearing),
        Box::new(crate::hooks::Hooks::start(context)),
    ])
}
