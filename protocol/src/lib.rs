//! The `selvage/2` wire, the shared document and a handle on a room.
//!
//! A seat translates between its tool and a [`Room`]. This one signs a guest book, then reports
//! who changes what:
//!
//! ```no_run
//! use selvage_protocol::text::{CharOffset, Delta};
//! use selvage_protocol::{Event, Options, Room, RoomPath, SeatKind, Start, Status};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let link = std::env::var("SELVAGE_INVITE")?.parse()?;
//! let room = Room::enter(Start::Join(link), Options::new("scribe", SeatKind::Agent)?).await?;
//! let mut events = room.subscribe();
//!
//! let path = RoomPath::new("GUESTS.md")?;
//! room.open(&path).await?;
//! room.lock().edit(&path, Delta::replace(CharOffset(0), 0, "scribe was here\n"))?;
//!
//! loop {
//!     match events.next().await {
//!         Event::Changed(change) => {
//!             if let Some(author) = &change.author {
//!                 println!("{} changed {}", author.name, change.path);
//!             }
//!         }
//!         Event::Status(Status::Ended(why)) => return Err(why.into()),
//!         _ => {}
//!     }
//! }
//! # }
//! ```

mod document;
mod frame;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod glob;
mod keys;
mod link;
mod listing;
mod path;
mod peer;
pub mod reconcile;
mod room;
#[cfg(test)]
mod shared_data;
mod team;
pub mod text;
mod varint;
pub mod wire;

pub use document::UpdateError;
pub use frame::payload::{MAX_LISTED_BYTES, MAX_LISTED_PATHS, Role};
pub use glob::{Glob, GlobError};
pub use keys::{BadKey, PublicKey, SecretKey, simulate_randomness, unique_id};
pub use link::{Link, LinkError, Server, mask_links};
pub use listing::Listing;
pub use path::{PathError, RoomPath};
pub use peer::{Cursor, EditError, Ending, HostRecord, Input, Output, Selection, Snapshot, Start};
pub use room::{Events, Room, SeatGuard};
pub use team::{
    Admission, Author, Call, CallId, Change, Event, Heard, Notice, Open, Options, Origin, Participant,
    Profile, Refusal, Request, Seat, SeatKind, Status, Ticket,
};
