//! The `selvage/2` wire, the shared document and a handle on a room.

mod document;
mod path;
pub mod reconcile;
pub mod text;
mod varint;
pub mod wire;

pub use document::{Anchor, UpdateError};
pub use path::{PathError, RoomPath};
