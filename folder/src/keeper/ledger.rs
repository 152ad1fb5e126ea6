//! What a keeper remembers across a crash: the journal, and the texts that files last held.
//!
//! Every change to [`Memory`] is an [`Entry`], applied the same way live and in a replay. One
//! [`Ledger::commit`] is one record, so a document update and the base that it accounts for are
//! either both there or both lost.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet, VecDeque},
    mem,
    path::PathBuf,
};

use ropey::Rope;
use selvage_protocol::{RoomPath, Seat, text::Delta};
use serde::{Deserialize, Serialize};

use crate::{
    disk::Stat,
    git::Checkout,
    messages::{Changeset, Outcome},
    store::{Blobs, FolderState, RecordLog, StoreError, TextHash},
};

const FORMAT: u8 = 1;
const REMEMBERED_CHANGESETS: usize = 1024;
/// The journal is compacted once it has doubled and grown by this much.
const JOURNAL_SLACK: u64 = 8 << 20;
const BLOB_SLACK: u64 = 128 << 20;
/// Versions stay fetchable for this many later ones.
const RECENT_VERSIONS: usize = 16_384;

pub(super) struct Ledger {
    pub memory: Memory,
    log: RecordLog,
    blobs: Blobs,
    /// Applied to `memory`, and not yet in the log.
    entries: Vec<Entry>,
    updates: Vec<Vec<u8>>,
    compact_at: u64,
    collect_blobs_at: u64,
    recent_versions: VecDeque<TextHash>,
    /// A mirror stores no document: its files and their bases are all that it needs.
    keeps_document: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memory {
    pub files: BTreeMap<RoomPath, Known>,
    /// The bases of live files, which change too often to be stored whole each time.
    pub live_bases: BTreeMap<RoomPath, String>,
    /// What was about to be written. A file that holds it is no outside write.
    pub intents: BTreeMap<RoomPath, Intent>,
    /// A host's own folder, or the one that a mirror copies.
    pub folder_id: Option<String>,
    pub lineage: Option<String>,
    pub revision: u64,
    pub retired: BTreeMap<RoomPath, Retired>,
    pub answered: VecDeque<(String, Outcome)>,
    /// Files and directories that are not to be shared, although nothing else excludes them.
    pub private: BTreeSet<String>,
    pub checkout: Checkout,
    /// Whether a mirror has taken write permission from its files.
    pub is_read_only: bool,
    pub sending: Option<Sending>,
}

/// A file as it was when it and the room were last in step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Known {
    /// Absent until a host has first read it.
    pub hash: Option<TextHash>,
    /// Absent for a live file that could not be created yet.
    pub stat: Option<Stat>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Intent {
    /// From the live base.
    Edit(Delta),
    Version(TextHash),
}

/// A text that is still in the document, and no longer listed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Retired {
    /// The text that has been accounted for; anything else in it came late.
    pub accounted: TextHash,
    pub moved_to: Option<RoomPath>,
}

/// A mirror's changeset, until it is answered.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Sending {
    pub changeset: Changeset,
    pub stats: BTreeMap<RoomPath, Stat>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Everything(Box<Memory>),
    Cold(RoomPath, Known),
    Live(RoomPath, Known, Delta),
    Forget(RoomPath),
    Intend(RoomPath, Option<Intent>),
    Lineage(String),
    Folder(String),
    Revision(u64),
    Retire(RoomPath, Option<Retired>),
    Answered(String, Outcome),
    Private(String, bool),
    Checkout(Checkout),
    ReadOnly(bool),
    Sending(Option<Sending>),
}

impl Memory {
    fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Everything(memory) => *self = *memory,
            Entry::Cold(path, known) => {
                self.apply(Entry::Forget(path.clone()));
                self.files.insert(path, known);
            }
            Entry::Live(path, known, delta) => {
                let base = self.live_bases.entry(path.clone()).or_default();
                if !delta.is_empty() {
                    *base = edited(base, &delta);
                }
                self.intents.remove(&path);
                self.files.insert(path, known);
            }
            Entry::Forget(path) => {
                self.files.remove(&path);
                self.live_bases.remove(&path);
                self.intents.remove(&path);
            }
            Entry::Intend(path, Some(intent)) => drop(self.intents.insert(path, intent)),
            Entry::Intend(path, None) => drop(self.intents.remove(&path)),
            Entry::Lineage(lineage) => self.lineage = Some(lineage),
            Entry::Folder(id) => self.folder_id = Some(id),
            Entry::Revision(revision) => self.revision = revision,
            Entry::Retire(path, Some(retired)) => drop(self.retired.insert(path, retired)),
            Entry::Retire(path, None) => drop(self.retired.remove(&path)),
            Entry::Answered(id, outcome) => {
                if self.answered.len() == REMEMBERED_CHANGESETS {
                    self.answered.pop_front();
                }
                self.answered.push_back((id, outcome));
            }
            Entry::Private(path, true) => drop(self.private.insert(path)),
            Entry::Private(path, false) => drop(self.private.remove(&path)),
            Entry::Checkout(checkout) => self.checkout = checkout,
            Entry::ReadOnly(is_read_only) => self.is_read_only = is_read_only,
            Entry::Sending(sending) => self.sending = sending,
        }
    }

    /// Whether `path`, or a directory above it, is private.
    pub(super) fn is_private(&self, path: &str) -> bool {
        let directories = path.match_indices('/').map(|(end, _)| &path[..end]);
        !self.files.contains_key(path)
            && directories.chain([path]).any(|prefix| self.private.contains(prefix))
    }
}

/// `text` with `delta` made to it, or as it was if the delta does not fit.
pub(super) fn edited(text: &str, delta: &Delta) -> String {
    let mut rope = Rope::from_str(text);
    delta.apply(&mut rope).ok();
    rope.into()
}

impl Ledger {
    /// Also answers the stored document's updates.
    pub(super) fn open(state: &FolderState, is_host: bool) -> Result<(Self, Vec<Vec<u8>>), StoreError> {
        let role = if is_host { "host" } else { "mirror" };
        let path = state.path(&format!("{role}.journal"));
        let (log, records) = RecordLog::open(&path)?;
        let (mut memory, mut updates) = (Memory::default(), Vec::new());
        for record in &records {
            let (entries, mut more) = decode(record, &path)?;
            entries.into_iter().for_each(|entry| memory.apply(entry));
            updates.append(&mut more);
        }
        let ledger = Self {
            memory,
            log,
            blobs: Blobs::open(&state.path(&format!("{role}.texts")))?,
            entries: Vec::new(),
            updates: Vec::new(),
            compact_at: records.first().map_or(0, |first| first.len() as u64) * 2 + JOURNAL_SLACK,
            collect_blobs_at: BLOB_SLACK,
            recent_versions: VecDeque::new(),
            keeps_document: is_host,
        };
        Ok((ledger, updates))
    }

    /// Where the journal was put aside, if it was damaged before its end.
    pub(super) fn damaged_copy(&self) -> Option<PathBuf> {
        self.log.damaged_copy().map(PathBuf::from)
    }

    pub(super) fn record(&mut self, entry: Entry) {
        self.memory.apply(entry.clone());
        self.entries.push(entry);
    }

    pub(super) fn known(&self, path: &str) -> Option<Known> {
        self.memory.files.get(path).copied()
    }

    /// The text that the file held when it was last in step.
    pub(super) fn base(&self, path: &str) -> Option<String> {
        self.memory.live_bases.get(path).cloned().or_else(|| self.version(self.known(path)?.hash?))
    }

    /// What was about to be written to the file.
    pub(super) fn intended(&self, path: &str) -> Option<String> {
        match self.memory.intents.get(path)? {
            Intent::Edit(delta) => Some(edited(self.memory.live_bases.get(path)?, delta)),
            Intent::Version(hash) => self.version(*hash),
        }
    }

    pub(super) fn intend(&mut self, path: &RoomPath, text: &str) {
        let intent = match self.memory.live_bases.get(path) {
            Some(base) => Intent::Edit(Delta::between(base, text)),
            None => Intent::Version(self.keep_version(text)),
        };
        self.record(Entry::Intend(path.clone(), Some(intent)));
    }

    /// Notes that the file holds `text`, and that the room has accounted for it.
    pub(super) fn settle(&mut self, path: &RoomPath, text: &str, stat: Option<Stat>, is_live: bool) {
        let entry = if is_live {
            let base = self.memory.live_bases.get(path).map_or("", String::as_str);
            Entry::Live(
                path.clone(),
                Known { hash: Some(TextHash::of(text)), stat },
                Delta::between(base, text),
            )
        } else {
            Entry::Cold(path.clone(), Known { hash: Some(self.keep_version(text)), stat })
        };
        self.record(entry);
    }

    /// Notes that the file's text is as it was.
    pub(super) fn restat(&mut self, path: &RoomPath, stat: Stat) {
        let Some(known) = self.known(path.as_str()).map(|known| Known { stat: Some(stat), ..known }) else {
            return;
        };
        self.record(match self.memory.live_bases.contains_key(path) {
            true => Entry::Live(path.clone(), known, Delta::default()),
            false => Entry::Cold(path.clone(), known),
        });
    }

    /// A version that cannot be stored is merely unavailable later, which every reader allows for.
    pub(super) fn keep_version(&mut self, text: &str) -> TextHash {
        let hash = self.blobs.put(text).unwrap_or_else(|_| TextHash::of(text));
        self.keep_recent(hash);
        hash
    }

    pub(super) fn keep_recent(&mut self, hash: TextHash) {
        if self.recent_versions.len() == RECENT_VERSIONS {
            self.recent_versions.pop_front();
        }
        self.recent_versions.push_back(hash);
    }

    pub(super) fn version(&self, hash: TextHash) -> Option<String> {
        self.blobs.get(hash)
    }

    /// Takes the seat's new updates, to be written by the next [`Self::commit`].
    pub(super) fn take_updates(&mut self, seat: &mut Seat) {
        if self.keeps_document {
            self.updates.append(&mut seat.take_journal());
        }
    }

    /// Makes everything so far survive this process. What fails is kept for the next try.
    pub(super) fn commit(&mut self) -> Result<(), StoreError> {
        if !self.entries.is_empty() || !self.updates.is_empty() {
            self.log.append(&encode(&self.entries, &self.updates))?;
            self.entries.clear();
            self.updates.clear();
        }
        Ok(())
    }

    /// Makes everything so far survive a power cut.
    pub(super) fn sync(&mut self) -> Result<(), StoreError> {
        self.commit()?;
        self.blobs.sync()?;
        self.log.sync()
    }

    pub(super) fn is_due_for_compaction(&self) -> bool {
        self.log.len() > self.compact_at
    }

    /// Replaces the journal by the present memory and `document`.
    pub(super) fn compact(&mut self, document: Vec<Vec<u8>>) -> Result<(), StoreError> {
        let everything = [Entry::Everything(Box::new(mem::take(&mut self.memory)))];
        let outcome = self.log.rewrite([encode(&everything, &document)]);
        everything.into_iter().for_each(|entry| self.memory.apply(entry));
        self.compact_at = self.log.len() * 2 + JOURNAL_SLACK;
        if outcome.is_ok() {
            self.entries.clear();
            self.updates.clear();
        }
        outcome
    }

    /// Drops the versions that nothing needs any more, once there are enough of them.
    pub(super) fn collect_versions(&mut self) -> Result<(), StoreError> {
        if self.blobs.size() < self.collect_blobs_at {
            return Ok(());
        }
        let needed_bytes: u64 =
            self.memory.files.values().filter_map(|known| known.stat).map(|stat| stat.size).sum();
        let mut outcome = Ok(());
        if self.blobs.size() > needed_bytes + BLOB_SLACK / 2 {
            let bases = self.memory.files.values().filter_map(|known| known.hash);
            let retired = self.memory.retired.values().map(|retired| retired.accounted);
            let needed: HashSet<_> =
                bases.chain(retired).chain(self.recent_versions.iter().copied()).collect();
            outcome = self.sync().and_then(|()| self.blobs.retain(|hash| needed.contains(&hash)));
        }
        self.collect_blobs_at = self.blobs.size() + BLOB_SLACK;
        outcome
    }
}

/// The format's number, then pieces that each follow their length: the entries as JSON, then updates.
fn encode(entries: &[Entry], updates: &[Vec<u8>]) -> Vec<u8> {
    let json = serde_json::to_vec(entries).expect("entries have only string keys");
    let mut record = vec![FORMAT];
    for piece in [&json].into_iter().chain(updates) {
        record.extend((piece.len() as u32).to_le_bytes());
        record.extend(piece);
    }
    record
}

fn decode(record: &[u8], path: &std::path::Path) -> Result<(Vec<Entry>, Vec<Vec<u8>>), StoreError> {
    let damaged = |detail: String| StoreError::Damaged { path: path.to_owned(), detail };
    let (&format, mut rest) = record.split_first().ok_or_else(|| damaged("an empty record".into()))?;
    if format > FORMAT {
        return Err(StoreError::Newer { path: path.to_owned(), version: format.into() });
    }
    let mut pieces = std::iter::from_fn(|| {
        let (length, after) = rest.split_first_chunk()?;
        let piece;
        (piece, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(piece)
    });
    let entries = serde_json::from_slice(pieces.next().unwrap_or_default())
        .map_err(|error| damaged(error.to_string()))?;
    Ok((entries, pieces.map(<[u8]>::to_vec).collect()))
}
