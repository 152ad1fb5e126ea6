//! Why a folder cannot be hosted or mirrored.

use std::path::PathBuf;

use selvage_protocol::{Ending, Refusal, RoomPath, wire::NameError};
use selvage_relay::RelayError;

use crate::{ConfigError, disk::OpenError, store::StoreError};

/// Why a folder cannot be hosted or mirrored. Each displays as one sentence.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeeperError {
    /// The folder is missing, or is no folder.
    #[error(transparent)]
    Folder(#[from] OpenError),
    /// The state directory failed, or another process keeps the folder.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The folder's socket cannot be served.
    #[error("cannot use the folder's socket: {0}")]
    Socket(std::io::Error),
    /// The embedded relay cannot listen.
    #[error(transparent)]
    Relay(#[from] RelayError),
    /// The configuration file has a mistake.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The display name is unfit.
    #[error("{0}; choose another with --name")]
    Name(#[from] NameError),
    /// The room could not be entered.
    #[error(transparent)]
    Room(#[from] Ending),
    /// The host refused, or an option makes no sense.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The folder already has these files, with other texts. Nothing has been written.
    #[error("joining would replace {} file(s) that differ from the room's, such as {}; pass --yes to move them to the trash and go on, or name an empty folder", .0.len(), .0.first().map_or("", RoomPath::as_str))]
    WouldReplace(Vec<RoomPath>),
    /// Links and keys would be shared with everyone in the room.
    #[error("the state directory {} is inside the folder, which would share its keys; set SELVAGE_STATE_DIR to a place outside, or share a smaller folder", .0.display())]
    StateInside(PathBuf),
    /// The system gave no thread or runtime.
    #[error("cannot start the folder's process: {0}")]
    System(#[from] std::io::Error),
}
