//! What seats and commands say to a folder's process, and what it says back.
//!
//! A request for the host may be put over the room, with [`Room::ask`](selvage_protocol::Room::ask),
//! or over any keeper's socket, with [`Local::ask`](crate::Local::ask); a mirror passes it on.

mod changeset;
mod conflicts;
mod files;
mod keeper;
mod privacy;
mod search;

pub use changeset::*;
pub use conflicts::*;
pub use files::*;
pub use keeper::*;
pub use privacy::*;
pub use search::{Found, FoundLine, Search};
