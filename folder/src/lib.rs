//! A Selvage room on disk: hosting, mirroring and the folder's local socket.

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
pub mod local;
pub mod messages;
pub mod os;
pub mod store;
pub mod team;

pub use attachment::Attachment;
pub use client::{Local, Pushed, Pushes};
pub use config::{Config, ConfigError, config_path, default_server};
pub use download::download;
pub use earlier::NearestEarlierText;
pub use error::KeeperError;
pub use identity::{display_name, identity, person};
pub use keeper::{HostOptions, Keeper, MirrorOptions};
