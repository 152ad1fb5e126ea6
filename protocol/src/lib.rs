//! The `selvage/2` wire, the shared document and a handle on a room.
//!
//! A seat translates between its tool and a [`Room`]. The viewer, Neovim, the language server and
//! the MCP server are four; this is a fifth, which signs a guest book and tells who writes next:
//!
//! ```
//! use selvage_protocol::text::{CharOffset, Delta};
//! use selvage_protocol::{Event, Link, Options, Room, RoomPath, SeatKind, Start, Status};
//!
//! async fn scribe(link: Link) -> Result<String, Box<dyn std::error::Error>> {
//!     let room = Room::enter(Start::Join(link), Options::new("scribe", SeatKind::Agent)?).await?;
//!     let mut events = room.subscribe();
//!
//!     let path = RoomPath::new("GUESTS.md")?;
//!     room.open(&path).await?;
//!     room.lock().edit(&path, Delta::replace(CharOffset(0), 0, "scribe was here\n"))?;
//!
//!     loop {
//!         match events.next().await {
//!             Event::Changed(change) => {
//!                 let me = room.lock().me();
//!                 if let Some(author) = change.author.as_ref().filter(|author| **author != me) {
//!                     return Ok(format!("{} wrote in {}", author.name, change.path));
//!                 }
//!             }
//!             Event::Status(Status::Ended(why)) => return Err(why.into()),
//!             _ => {}
//!         }
//!     }
//! }
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! #     let relay = selvage_relay::Relay::bind(([127, 0, 0, 1], 0).into(), Default::default()).await?;
//! #     let start = Start::Mint(relay.local_addr().into());
//! #     let host = Room::enter(start, Options::new("Ada", SeatKind::Host)?).await?;
//! #     let path = RoomPath::new("GUESTS.md")?;
//! #     host.lock().set_listing(vec![path.clone()]);
//! #     host.lock().seed(&path, "");
//! #     let link = host.lock().link().cloned().ok_or("no link")?;
//! #     let reply = async {
//! #         host.wait_for(|seat| (seat.text("GUESTS.md")?.text == "scribe was here\n").then_some(())).await;
//! #         Ok(host.lock().edit(&path, Delta::replace(CharOffset(0), 0, "so was I\n"))?)
//! #     };
//! #     let both = async { tokio::try_join!(scribe(link), reply) };
//! #     let (news, _) = tokio::time::timeout(std::time::Duration::from_secs(60), both).await??;
//! #     assert_eq!(news, "Ada wrote in GUESTS.md");
//! #     Ok(())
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
    Profile, Refusal, Request, Seat, SeatKind, SetAside, Status, Ticket, TypedApart,
};
