//! What a keeper knows of its files, and the entries that change it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use ropey::Rope;
use selvage_protocol::{RoomPath, text::Delta};
use serde::{Deserialize, Serialize};

use super::{conflicts::StoredConflict, sameness::Directories};
use crate::{
    disk::Stat,
    git::Checkout,
    messages::{Changeset, Outcome},
    store::TextHash,
};

const REMEMBERED_CHANGESETS: usize = 1024;
/// Of all those changesets together.
const REMEMBERED_FILES: usize = 100_000;
const MAX_UNFINISHED_CHANGESETS: usize = 16;
const REMEMBERED_BRANCHES: usize = 1000;
const REMEMBERED_MOVES: usize = 100_000;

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
    /// The changesets that were cut short before their answer, with which of their files are applied.
    pub unfinished: VecDeque<(String, BTreeSet<usize>)>,
    /// Files and directories that are not to be shared, although nothing else excludes them.
    pub private: BTreeSet<String>,
    /// The same, for those that were ignored until an ignore file was changed from elsewhere.
    pub withheld: BTreeSet<String>,
    pub checkout: Checkout,
    /// Whether a mirror has taken write permission from its files.
    pub is_read_only: bool,
    pub sending: Option<Sending>,
    /// Oldest first.
    pub conflicts: Vec<StoredConflict>,
    /// Rises whenever `conflicts` changes.
    #[serde(skip)]
    pub conflict_changes: u64,
    /// Where files went, for the changes that still name them by an old path.
    pub moves: BTreeMap<RoomPath, RoomPath>,
    /// The files in which the keeper has written others' work. Until another program next writes one, it
    /// also has the text from before that work.
    pub received: BTreeMap<RoomPath, Option<TextHash>>,
    /// What is true as soon as a file holds the version that is intended for it.
    pub once_written: Option<(RoomPath, Vec<Entry>)>,
    /// On a mirror, the host's branch that the files belong to.
    pub host_branch: Option<String>,
    /// On a host, how many times texts have become others: by a change of branch, or by being created again.
    pub era: u64,
    /// The branch from each of these eras on.
    pub branches: BTreeMap<u64, String>,
    /// The era in which each of these live texts was last created again.
    pub reborn: BTreeMap<RoomPath, u64>,
    pub directories: Option<Directories>,
    pub stamp: Option<Stat>,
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
    Applied(String, usize),
    Answered(String, Outcome),
    Private(String, bool),
    Withheld(String, bool),
    Checkout(Checkout),
    ReadOnly(bool),
    Sending(Option<Sending>),
    Conflict(Box<StoredConflict>),
    Resolved(String),
    Moved(RoomPath, Option<RoomPath>),
    Received(RoomPath, Option<TextHash>),
    Committed(RoomPath),
    OnceWritten(Option<(RoomPath, Vec<Entry>)>),
    HostBranch(Option<String>),
    Branch(String),
    Reborn(RoomPath),
    Directories(Directories),
    Stamp(Option<Stat>),
}

impl Memory {
    pub(super) fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Everything(memory) => *self = *memory,
            Entry::Cold(path, known) => {
                self.live_bases.remove(&path);
                if let Some(Intent::Version(intended)) = self.intents.remove(&path)
                    && let Some((_, entries)) = self.once_written.take_if(|(awaited, _)| *awaited == path)
                    && known.hash == Some(intended)
                {
                    entries.into_iter().for_each(|entry| self.apply(entry));
                }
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
                self.received.remove(&path);
            }
            Entry::Intend(path, Some(intent)) => drop(self.intents.insert(path, intent)),
            Entry::Intend(path, None) => drop(self.intents.remove(&path)),
            Entry::Lineage(lineage) => self.lineage = Some(lineage),
            Entry::Folder(id) => self.folder_id = Some(id),
            Entry::Revision(revision) => self.revision = revision,
            Entry::Retire(path, Some(retired)) => drop(self.retired.insert(path, retired)),
            Entry::Retire(path, None) => drop(self.retired.remove(&path)),
            Entry::Applied(id, file) => match self.unfinished.iter_mut().find(|(other, _)| *other == id) {
                Some((_, files)) => drop(files.insert(file)),
                None => {
                    self.unfinished.push_front((id, BTreeSet::from([file])));
                    self.unfinished.truncate(MAX_UNFINISHED_CHANGESETS);
                }
            },
            Entry::Answered(id, outcome) => {
                self.unfinished.retain(|(other, _)| *other != id);
                self.answered.push_back((id, outcome));
                let mut files: usize = self.answered.iter().map(|(_, outcome)| outcome.files.len()).sum();
                while self.answered.len() > REMEMBERED_CHANGESETS || files > REMEMBERED_FILES {
                    files -= self.answered.pop_front().map_or(0, |(_, oldest)| oldest.files.len());
                }
            }
            Entry::Private(path, true) => drop(self.private.insert(path)),
            Entry::Private(path, false) => drop(self.private.remove(&path)),
            Entry::Withheld(path, true) => drop(self.withheld.insert(path)),
            Entry::Withheld(path, false) => drop(self.withheld.remove(&path)),
            Entry::Checkout(checkout) => self.checkout = checkout,
            Entry::ReadOnly(is_read_only) => self.is_read_only = is_read_only,
            Entry::Sending(sending) => self.sending = sending,
            Entry::Conflict(stored) => {
                self.apply(Entry::Resolved(stored.conflict.id.clone()));
                self.conflicts.push(*stored);
            }
            Entry::Resolved(id) => {
                self.conflicts.retain(|stored| stored.conflict.id != id);
                self.conflict_changes += 1;
            }
            Entry::Moved(from, Some(to)) => self.note_move(from, to),
            Entry::Moved(from, None) => drop(self.moves.remove(&from)),
            Entry::Received(path, first) => drop(self.received.insert(path, first)),
            Entry::Committed(path) => drop(self.received.remove(&path)),
            Entry::OnceWritten(entries) => self.once_written = entries,
            Entry::HostBranch(branch) => self.host_branch = branch,
            Entry::Branch(branch) => {
                self.era += 1;
                self.branches.insert(self.era, branch);
                if self.branches.len() > REMEMBERED_BRANCHES {
                    self.branches.pop_first();
                }
            }
            Entry::Reborn(path) => {
                self.era += 1;
                self.reborn.insert(path, self.era);
            }
            Entry::Directories(directories) => self.directories = Some(directories),
            Entry::Stamp(stamp) => self.stamp = stamp,
        }
    }

    fn note_move(&mut self, from: RoomPath, to: RoomPath) {
        let is_about_file =
            |stored: &&mut StoredConflict| stored.conflict.path == from && stored.choice.kept.is_some();
        for stored in self.conflicts.iter_mut().filter(is_about_file) {
            stored.conflict.path = to.clone();
            self.conflict_changes += 1;
        }
        if self.moves.len() >= REMEMBERED_MOVES {
            self.moves.pop_first();
        }
        self.moves.insert(from, to);
    }

    pub(super) fn has_applied(&self, changeset: &str, file: usize) -> bool {
        self.unfinished.iter().any(|(id, files)| id == changeset && files.contains(&file))
    }

    /// Whether `path`, or a directory above it, is private or withheld.
    pub(super) fn is_private(&self, path: &str) -> bool {
        self.is_among(&self.private, path) || self.is_withheld(path)
    }

    pub(super) fn is_withheld(&self, path: &str) -> bool {
        self.is_among(&self.withheld, path)
    }

    fn is_among(&self, places: &BTreeSet<String>, path: &str) -> bool {
        let directories = path.match_indices('/').map(|(end, _)| &path[..end]);
        !self.files.contains_key(path) && directories.chain([path]).any(|place| places.contains(place))
    }
}

/// `text` with `delta` made to it, or as it was if the delta does not fit.
pub(super) fn edited(text: &str, delta: &Delta) -> String {
    let mut rope = Rope::from_str(text);
    delta.apply(&mut rope).ok();
    rope.into()
}
