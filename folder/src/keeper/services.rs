//! The services that every keeper runs.

use super::service::{Context, Service};
use crate::store::StoreError;

pub(super) fn start(context: &Context) -> Result<Vec<Box<dyn Service>>, StoreError> {
    let mut services: Vec<Box<dyn Service>> = Vec::new();
    services.push(Box::new(crate::history::HistoryService::start(context)?));
    services.push(Box::new(crate::grants::Approvals::start(context)?));
    services.push(Box::new(crate::earlier::EarlierTexts::default()));
    services.push(crate::team::start(context)?);
    services.push(Box::new(crate::team::Overhearing));
    Ok(services)
}
