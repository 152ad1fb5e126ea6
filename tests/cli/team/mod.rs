//! Chat, claims and shared memory.

mod chat;
mod claims;
mod files;
pub(crate) mod project;
mod seatless;
