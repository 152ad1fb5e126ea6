//! What a keeper remembers across a crash: the journal, and the texts that files last held.
//!
//! Every change to [`Memory`] is an [`Entry`], applied the same way live and in a replay. One
//! [`Ledger::commit`] is one record, so a document update and the base that it accounts for are
//! either both there or both lost.

use std::{
    collections::{HashSet, VecDeque},
    mem,
    path::PathBuf,
};

use selvage_protocol::{RoomPath, Seat, Status, text::Delta};

pub(super) use super::memory::{Entry, Intent, Known, Memory, Retired, Sending, edited};

use crate::{
    disk::Stat,
    store::{Blobs, FolderState, RecordLog, StoreError, TextHash},
};

/// Version 2 added kinds of entries, so it also reads version 1.
const FORMAT: u8 = 2;

/// The journal is compacted once it has doubled and grown by this much.
const JOURNAL_SLACK: u64 = 8 << 20;
const BLOB_SLACK: u64 = 128 << 20;
/// Versions stay fetchable for this many later ones, or bytes of them.
const RECENT_VERSIONS: usize = 16_384;
const RECENT_VERSION_BYTES: usize = 512 << 20;

pub(super) struct Ledger {
    pub memory: Memory,
    /// On a mirror, the typing that came while the host was away, until the host has it.
    pub unconfirmed: Vec<Vec<u8>>,
    log: RecordLog,
    blobs: Blobs,
    /// Applied to `memory`, and not yet in the log.
    entries: Vec<Entry>,
    updates: Vec<Vec<u8>>,
    compact_at: u64,
    collect_blobs_at: u64,
    recent_versions: VecDeque<(TextHash, usize)>,
    recent_bytes: usize,
    /// A mirror stores no document, since the host has it.
    keeps_document: bool,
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
            for entry in entries {
                memory.apply(entry);
            }
            updates.append(&mut more);
        }
        let ledger = Self {
            memory,
            unconfirmed: if is_host { Vec::new() } else { mem::take(&mut updates) },
            log,
            blobs: Blobs::open(&state.path(&format!("{role}.texts")))?,
            entries: Vec::new(),
            updates: Vec::new(),
            compact_at: records.first().map_or(0, |first| first.len() as u64) * 2 + JOURNAL_SLACK,
            collect_blobs_at: BLOB_SLACK,
            recent_versions: VecDeque::new(),
            recent_bytes: 0,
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

    pub(super) fn record_all(&mut self, entries: impl IntoIterator<Item = Entry>) {
        entries.into_iter().for_each(|entry| self.record(entry));
    }

    pub(super) fn stamp_name(&self) -> &'static str {
        if self.keeps_document { "host.stamp" } else { "mirror.stamp" }
    }

    pub(super) fn known(&self, path: &str) -> Option<Known> {
        self.memory.files.get(path).copied()
    }

    pub(super) fn stat(&self, path: &RoomPath) -> Option<Stat> {
        self.known(path.as_str())?.stat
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
        self.recent_versions.push_back((hash, text.len()));
        self.recent_bytes += text.len();
        while self.recent_versions.len() > RECENT_VERSIONS || self.recent_bytes > RECENT_VERSION_BYTES {
            self.recent_bytes -= self.recent_versions.pop_front().map_or(0, |(_, bytes)| bytes);
        }
        hash
    }

    pub(super) fn version(&self, hash: TextHash) -> Option<String> {
        self.blobs.get(hash)
    }

    /// Takes the seat's new updates, to be written by the next [`Self::commit`].
    pub(super) fn take_updates(&mut self, seat: &mut Seat) {
        let updates = seat.take_journal();
        if self.keeps_document {
            self.updates.extend(updates);
        } else if !matches!(seat.status(), Status::Live | Status::Syncing) {
            self.unconfirmed.extend_from_slice(&updates);
            self.updates.extend(updates);
        }
    }

    /// On a mirror: drops the typing that was kept for the host.
    pub(super) fn confirm(&mut self) -> Result<(), StoreError> {
        if mem::take(&mut self.unconfirmed).is_empty() { Ok(()) } else { self.compact(Vec::new()) }
    }

    /// Like [`Self::commit`], but it finds a full disk even with nothing to write.
    pub(super) fn probe(&mut self) -> Result<(), StoreError> {
        self.log.append(&encode(&self.entries, &self.updates))?;
        self.entries.clear();
        self.updates.clear();
        Ok(())
    }

    /// Makes everything so far survive this process. What fails is kept for the next try.
    pub(super) fn commit(&mut self) -> Result<(), StoreError> {
        if self.entries.is_empty() && self.updates.is_empty() { Ok(()) } else { self.probe() }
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
        let [entry] = everything;
        self.memory.apply(entry);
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
            let overwritten = self.memory.received.values().flatten().copied();
            let recent = self.recent_versions.iter().map(|(hash, _)| *hash);
            let needed: HashSet<_> = bases.chain(retired).chain(overwritten).chain(recent).collect();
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
