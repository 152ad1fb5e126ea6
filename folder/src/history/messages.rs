//! How the history travels: from the host to seats, and from a folder's process to commands.

use std::{sync::Arc, time::Duration};

use selvage_protocol::{Notice, Request, RoomPath};
use serde::{Deserialize, Serialize};

use super::{
    Entry,
    ledger::{Ledger, Record},
    trail::Trail,
};

/// An answer stops after about this much, so that typing never queues behind one for long.
pub(super) const PAGE_BYTES: usize = 256 << 10;

/// Asks a folder's process for finished entries, and waits until there is one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NextEntries {
    /// Where the last [`Page`] ended. Without it the answer comes at once, from the start.
    pub after: Option<Position>,
}

impl Request for NextEntries {
    const NAME: &'static str = "history_entries";
    const TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
    type Reply = Page;
}

/// The entries that ended between two positions, oldest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// None of them is open.
    pub entries: Vec<Arc<Entry>>,
    /// Where to go on from.
    pub end: Position,
    /// Whether there are more already.
    pub has_more: bool,
}

/// A place in a history. In another history, it is the start.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub(super) epoch: String,
    pub(super) sequence: u64,
}

impl Page {
    pub(super) fn of(ledger: &Ledger, after: Option<&Position>) -> Self {
        let mut page = Self::with_open_entries(ledger, after);
        page.entries.retain(|entry| !entry.is_open);
        page.entries.sort_by_key(|entry| entry.id);
        page
    }

    pub(super) fn with_open_entries(ledger: &Ledger, after: Option<&Position>) -> Self {
        let mut entries =
            ledger.entries_after(after.filter(|after| after.is_in(ledger)).map_or(0, |at| at.sequence));
        let mut bytes = 0;
        let fitting = entries.iter().take_while(|entry| {
            bytes += entry.weight();
            bytes - entry.weight() < PAGE_BYTES
        });
        let fitting = fitting.count();
        let has_more = fitting < entries.len();
        entries.truncate(fitting);
        let sequence = entries.last().filter(|_| has_more).map_or(ledger.sequence, |entry| entry.sequence);
        Self { entries, end: Position { epoch: ledger.epoch.clone(), sequence }, has_more }
    }
}

impl Position {
    pub(super) fn is_in(&self, ledger: &Ledger) -> bool {
        self.epoch == ledger.epoch && self.sequence <= ledger.sequence
    }
}

/// Asks the host what a follower has missed, and has it send [`Grew`] from now on.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct GetNews {
    pub after: Position,
    /// Whether to end the bursts that are going on first.
    pub cut: bool,
}

impl Request for GetNews {
    const NAME: &'static str = "history_news";
    const TIMEOUT: Duration = Duration::from_secs(60);
    type Reply = News;
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct News {
    /// Whether the follower's history is not the host's, and must be dropped.
    pub starts_over: bool,
    pub page: Page,
    pub floor: u64,
    pub first_entry: u64,
    pub next_entry: u64,
    pub next_trail: u64,
    /// Each trail's id, version and last path. Only the last page has them.
    pub trails: Vec<(u64, u64, RoomPath)>,
}

impl News {
    pub(super) fn of(ledger: &Ledger, after: &Position) -> Self {
        let page = Page::with_open_entries(ledger, Some(after));
        let trails = ledger.trails.iter().filter(|_| !page.has_more);
        Self {
            starts_over: !after.is_in(ledger),
            floor: ledger.floor,
            first_entry: ledger.entries.keys().next().map_or(0, |id| ledger.floor.min(*id)),
            next_entry: ledger.next_entry(),
            next_trail: ledger.next_trail,
            trails: trails.map(|(id, trail)| (*id, trail.version, trail.last_path().clone())).collect(),
            page,
        }
    }
}

/// Asks the host for trails by id. The answer may stop early, and has none for one that is gone.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct GetTrails {
    pub ids: Vec<u64>,
}

impl Request for GetTrails {
    const NAME: &'static str = "history_trails";
    const TIMEOUT: Duration = Duration::from_secs(60);
    type Reply = (String, Vec<(u64, Option<Trail>)>);
}

/// Asks the host for the files that differ from Git's HEAD, and the live ones that soon may.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct GetHead {}

impl Request for GetHead {
    const NAME: &'static str = "history_head";
    const TIMEOUT: Duration = Duration::from_secs(120);
    type Reply = Vec<HeadFile>;
}

/// A file's path, its text at HEAD, and its text on the disk.
pub(super) type HeadFile = (RoomPath, Option<String>, Option<String>);

/// Has a folder's process store everything that has happened so far.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Settle {}

impl Request for Settle {
    const NAME: &'static str = "history_settle";
    const TIMEOUT: Duration = Duration::from_secs(300);
    type Reply = ();
}

/// What the host has recorded since its last such notice.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Grew {
    pub epoch: String,
    /// Absent when they were too many, and followers are to ask.
    pub records: Option<Vec<Record>>,
}

impl Notice for Grew {
    const NAME: &'static str = "history";
}
