//! How a folder is to be hosted or mirrored.

use std::{net::SocketAddr, path::PathBuf};

use selvage_protocol::{Link, Options, RoomPath, Server};

/// How to host a folder. With no relay named, it is the one used last time, else a new one on
/// loopback.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct HostOptions {
    /// The folder.
    pub(crate) root: PathBuf,
    /// The host's own seat.
    pub(crate) seat: Options,
    /// An outside relay.
    pub server: Option<Server>,
    /// Where the embedded relay listens.
    pub listen: Option<SocketAddr>,
    /// The address to put in the link, when others reach the relay by another.
    pub advertise: Option<Server>,
    /// Whether guests are seated as viewers. Left out, a resumed room keeps what it had.
    pub guests_read_only: Option<bool>,
    /// Globs of the files that no guest may change. Left out, a resumed room keeps what it had.
    pub read_only_paths: Option<Vec<String>>,
    /// Whether guests' changes to configuration that tools run unasked need no approval.
    pub allow_config: bool,
    /// Whether to make a new link rather than resume the last.
    pub fresh: bool,
    /// The file to keep the team's briefing in.
    pub brief: Option<RoomPath>,
}

impl HostOptions {
    /// The defaults.
    pub fn new(root: impl Into<PathBuf>, seat: Options) -> Self {
        Self {
            root: root.into(),
            seat,
            server: None,
            listen: None,
            advertise: None,
            guests_read_only: None,
            read_only_paths: None,
            allow_config: false,
            fresh: false,
            brief: None,
        }
    }
}

/// How to mirror a room.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct MirrorOptions {
    /// The room.
    pub link: Link,
    /// The folder, which is created if need be. Without one, it is named after the host's.
    pub root: Option<PathBuf>,
    /// Where a folder named after the host's goes; by default, in the state directory.
    pub parent: Option<PathBuf>,
    /// The mirror's own seat.
    pub seat: Options,
    /// Whether only to watch, with read-only files.
    pub viewer: bool,
    /// Whether the room's changes to configuration that tools run unasked need no approval.
    pub allow_config: bool,
    /// Whether files that were already there may be replaced. They go to the trash.
    pub replace: bool,
}

impl MirrorOptions {
    /// The defaults.
    pub fn new(link: Link, root: Option<PathBuf>, seat: Options) -> Self {
        Self { link, root, parent: None, seat, viewer: false, allow_config: false, replace: false }
    }
}
