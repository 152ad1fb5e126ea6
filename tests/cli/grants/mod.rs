//! Grants, proposals and the audit.

pub(crate) mod foreign;
mod limits;
pub(crate) mod machine;
mod proposals;
