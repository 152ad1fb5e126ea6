//! The agent seat, driven as a client drives it.

mod batches;
mod files;
mod grants;
mod offline;
mod protocol;
mod team;
mod waits;
