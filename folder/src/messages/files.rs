//! Reading the host's files without making them live.

use std::{collections::BTreeMap, time::Duration};

use selvage_protocol::{Link, Notice, Request, RoomPath};
use serde::{Deserialize, Serialize};

use crate::{disk::LeftOut, git::Head, store::TextHash};

/// What the host says of its folder, by [`Seat::fact`](selvage_protocol::Seat::fact).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FolderFacts {
    /// The same for this folder under any link.
    pub(crate) id: String,
    /// The folder's own name, without its parents.
    pub name: String,
    /// The host's branch and commit.
    pub head: Option<Head>,
}

impl Notice for FolderFacts {
    const NAME: &'static str = "folder";
}

/// Asks for the hash of every file as the room has it now.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GetManifest {}

impl Request for GetManifest {
    const NAME: &'static str = "manifest";
    const TIMEOUT: Duration = Duration::from_secs(300);
    type Reply = Manifest;
}

/// Every shared file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// That of the last [`FilesChanged`](super::FilesChanged) that it includes.
    pub revision: u64,
    /// By path.
    pub files: BTreeMap<RoomPath, Version>,
    /// What a copy will lack.
    pub left_out: Vec<LeftOutGroup>,
}

/// One version of a file, with its own line endings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// Of its text.
    pub hash: TextHash,
    /// In bytes.
    pub size: u64,
    /// Whether it is executable.
    pub executable: bool,
}

/// The files that are left out for one reason. An excluded directory counts once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOutGroup {
    /// Why.
    pub reason: LeftOut,
    /// How many.
    pub count: usize,
    /// The first twenty.
    pub examples: Vec<String>,
}

/// Asks for versions of files, recent earlier ones included. The answer stops after about 4 MiB, so
/// it may be shorter than the question; an absent text is a version that the host no longer has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fetch {
    /// What to send.
    pub files: Vec<(RoomPath, TextHash)>,
}

impl Request for Fetch {
    const NAME: &'static str = "fetch";
    const TIMEOUT: Duration = Duration::from_secs(120);
    type Reply = Vec<Option<String>>;
}

/// Asks for a temporary second room on the same relay, in which the host answers only [`Fetch`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OpenSideRoom {}

impl Request for OpenSideRoom {
    const NAME: &'static str = "side_room";
    type Reply = Link;
}

/// Asks for a file's text as the room has it, with LF endings. A refusal says why it is not shared.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Read {
    /// The file.
    pub path: RoomPath,
}

impl Request for Read {
    const NAME: &'static str = "read";
    type Reply = String;
}

/// Has the host write a live file now, with every edit sent before this, and say how that went.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WriteBack {
    /// The file.
    pub path: RoomPath,
}

impl Request for WriteBack {
    const NAME: &'static str = "write_back";
    type Reply = OnDisk;
}

/// How a file on the host's disk stands to the room.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnDisk {
    /// It holds the room's text.
    Written,
    /// An editor has it open, and writes it when its user saves.
    Paused,
    /// It could not be written, for this reason. The text stays in the room.
    Refused(String),
}

/// The live files whose text a keeper's disk lacks, with why. Sent when that changes, and to
/// newcomers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskBehind {
    /// By path.
    pub files: BTreeMap<RoomPath, String>,
}

impl Notice for DiskBehind {
    const NAME: &'static str = "disk_behind";
}
