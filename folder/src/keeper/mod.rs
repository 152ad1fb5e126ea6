//! The one process that keeps a folder.

pub(crate) mod service;
mod services;
