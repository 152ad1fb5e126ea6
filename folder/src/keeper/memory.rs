//! What a keeper knows of its files, and the entries that change it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use ropey::Rope;
use selvage_protocol::{RoomPath, text::Delta};
use serde::{Deserialize, Serialize};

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
}

impl Memory {
    pub(super) fn apply(&mut self, entry: Entry) {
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
        }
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
