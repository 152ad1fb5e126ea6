//! The history itself, and the records by which it is stored and passed on.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use selvage_protocol::{Author, RoomPath, SeatKind};
use serde::{Deserialize, Serialize};

use super::{
    Entry, Kind,
    trail::{Step, Trail},
};

/// Entries past these limits are forgotten, oldest first.
pub(super) const MAX_ENTRIES: usize = 100_000;
pub(super) const MAX_BYTES: usize = 64 << 20;
/// How far back an earlier visit is looked for.
const ENTRIES_SEARCHED: usize = 4096;

/// Entries, and a trail for each file that they changed. Only [`Self::apply`] changes it, so the
/// host, its store and every follower agree.
#[derive(Debug, Clone, Default)]
pub(super) struct Ledger {
    /// Names this history; ids mean nothing in another.
    pub epoch: String,
    /// The highest [`Entry::sequence`].
    pub sequence: u64,
    /// Entries before this one have no diff any more.
    pub floor: u64,
    pub entries: BTreeMap<u64, Arc<Entry>>,
    /// By id, which is never used again.
    pub trails: BTreeMap<u64, Trail>,
    pub next_trail: u64,
    /// The trail of each file that exists.
    at: HashMap<RoomPath, u64>,
}

/// One change to a [`Ledger`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    /// Starts an empty history, with its name and its first trail's id.
    Begin(String, u64),
    /// Adds or revises an entry.
    Entry(Arc<Entry>),
    /// Adds or replaces a trail.
    Trail(u64, Trail),
    /// A trail, its version beforehand, an entry, and what that did to it.
    Step(u64, u64, u64, Step),
    /// Drops a trail.
    Forget(u64),
    /// Drops the diffs of the entries before the first id, and the entries before the second.
    Floor(u64, u64),
}

impl Ledger {
    /// Answers whether the record fitted. One that does not changes nothing.
    pub(super) fn apply(&mut self, record: &Record) -> bool {
        match record {
            Record::Begin(epoch, next_trail) => {
                *self = Self { epoch: epoch.clone(), next_trail: *next_trail, ..Self::default() };
            }
            Record::Entry(entry) => {
                if entry.kind == Kind::Join && entry.id >= self.next_entry() {
                    self.drop_idle_visit(entry.who.as_ref());
                }
                self.sequence = self.sequence.max(entry.sequence);
                self.entries.insert(entry.id, Arc::clone(entry));
            }
            Record::Trail(id, trail) => {
                self.next_trail = self.next_trail.max(id.saturating_add(1));
                self.remove(*id);
                self.insert(*id, trail.clone());
            }
            Record::Step(id, version, entry, step) => {
                let Some(trail) = self.trails.get_mut(id).filter(|trail| trail.version == *version) else {
                    return false;
                };
                if matches!(step, Step::Edit(_)) {
                    return trail.take(*entry, step);
                }
                if let Some(mut trail) = self.remove(*id) {
                    trail.take(*entry, step);
                    self.insert(*id, trail);
                }
            }
            Record::Forget(id) => drop(self.remove(*id)),
            Record::Floor(floor, first_entry) => {
                self.floor = *floor;
                self.entries = self.entries.split_off(first_entry);
                self.trails.retain(|_, trail| trail.forget_before(*floor));
                self.at.retain(|_, id| self.trails.contains_key(id));
            }
        }
        true
    }

    /// The fewest records that make this ledger.
    pub(super) fn records(&self) -> impl Iterator<Item = Record> {
        [Record::Begin(self.epoch.clone(), self.next_trail), Record::Floor(self.floor, 0)]
            .into_iter()
            .chain(self.entries.values().cloned().map(Record::Entry))
            .chain(self.trails.iter().map(|(id, trail)| Record::Trail(*id, trail.clone())))
    }

    /// The trail of the file that is now at `path`.
    pub(super) fn trail_at(&self, path: &str) -> Option<(u64, &Trail)> {
        let id = *self.at.get(path)?;
        Some((id, self.trails.get(&id)?))
    }

    /// The latest deleted file at each path.
    pub(super) fn deleted(&self) -> HashMap<&RoomPath, (u64, &Trail)> {
        let deleted = self.trails.iter().filter(|(_, trail)| trail.path().is_none());
        deleted.map(|(id, trail)| (trail.last_path(), (*id, trail))).collect()
    }

    /// The [`Trail::form`] of each deleted file that has one.
    pub(super) fn deleted_forms(&self) -> HashMap<RoomPath, String> {
        self.deleted()
            .into_iter()
            .filter_map(|(path, (_, trail))| Some((path.clone(), trail.form.clone()?)))
            .collect()
    }

    pub(super) fn next_entry(&self) -> u64 {
        self.entries.last_key_value().map_or(1, |(id, _)| id.saturating_add(1))
    }

    /// The entries added or revised after `sequence`, in the order that they were.
    pub(super) fn entries_after(&self, sequence: u64) -> Vec<Arc<Entry>> {
        let most = usize::try_from(self.sequence.saturating_sub(sequence)).unwrap_or(usize::MAX);
        let later = self.entries.values().rev().filter(|entry| entry.sequence > sequence);
        let mut entries: Vec<_> = later.take(most).cloned().collect();
        entries.sort_by_key(|entry| entry.sequence);
        entries
    }

    /// Someone's recent entries, newest first.
    pub(super) fn entries_of(&self, who: &Author) -> impl Iterator<Item = &Entry> {
        let recent = self.entries.values().rev().take(ENTRIES_SEARCHED).map(|entry| &**entry);
        recent.filter(move |entry| entry.who.as_ref().is_some_and(|other| visitor(other) == visitor(who)))
    }

    /// Roughly its size in bytes.
    pub(super) fn weight(&self) -> usize {
        self.entries.values().map(|entry| entry.weight()).chain(self.trails.values().map(Trail::weight)).sum()
    }

    /// A visit in which nothing was done gives way to the next, so reconnects never pile up.
    fn drop_idle_visit(&mut self, who: Option<&Author>) {
        let Some(who) = who else { return };
        let last: Vec<_> = self.entries_of(who).take(2).map(|entry| (entry.kind, entry.id)).collect();
        if let [(Kind::Leave, left), (Kind::Join, joined)] = last[..] {
            self.entries.remove(&left);
            self.entries.remove(&joined);
        }
    }

    fn insert(&mut self, id: u64, trail: Trail) {
        if let Some(path) = trail.path() {
            self.at.insert(path.clone(), id);
        }
        self.trails.insert(id, trail);
    }

    fn remove(&mut self, id: u64) -> Option<Trail> {
        let trail = self.trails.remove(&id)?;
        if self.at.get(trail.last_path()) == Some(&id) {
            self.at.remove(trail.last_path());
        }
        Some(trail)
    }
}

/// What tells visitors apart. Other clients have a new id for each connection, so ids do not.
pub(super) fn visitor(who: &Author) -> (&str, SeatKind) {
    (&who.name, who.kind)
}

impl Record {
    /// Roughly its size in bytes.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Entry(entry) => entry.weight(),
            Self::Trail(_, trail) => trail.weight(),
            Self::Step(.., Step::Edit(delta)) => {
                32 + delta.hunks().iter().map(|hunk| 16 + hunk.insert.len()).sum::<usize>()
            }
            _ => 64,
        }
    }
}
