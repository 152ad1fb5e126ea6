//! A Selvage room on disk: hosting, mirroring and the folder's local socket.
//!
//! A [`Keeper`] hosts or mirrors one folder. Other processes reach it with [`Local`], by the requests
//! in [`messages`], or take a seat in its room with an [`Attachment`]. What a room has besides its
//! files is in [`team`], [`history`], [`grants`], [`batch`] and [`hooks`].

mod attachment;
pub mod batch;
mod client;
mod config;
pub mod disk;
mod download;
mod earlier;
pub mod editor;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod git;
pub mod grants;
pub mod history;
pub mod hooks;
mod identity;
mod keeper;
mod local;
pub mod messages;
mod open_conflicts;
pub mod os;
pub mod store;
pub mod team;

pub use attachment::Attachment;
pub use client::{Local, Pushed, Pushes};
pub use config::{Config, ConfigError, config_path, default_server};
pub use earlier::NearestEarlierText;
pub use error::KeeperError;
pub(crate) use identity::identity;
pub use identity::{display_name, person};
pub use keeper::{HostOptions, Keeper, MirrorOptions, note_deliberate_write};
pub use open_conflicts::OpenConflicts;
