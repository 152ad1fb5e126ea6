//! Private copies, pulled and committed.

mod agents;
mod commands;
