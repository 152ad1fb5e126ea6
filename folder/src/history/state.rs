//! What one seat knows of the history, and the answers drawn from it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Range,
};

use jiff::Timestamp;
use selvage_protocol::{RoomPath, text::Rope};

use super::{
    Counts, Entry, FileDiff, Kind, Query, Scope, Touch,
    ledger::Ledger,
    query::{Side, count_lines, pair_by_path},
    recent::{Overlay, Recent},
    recorder::Recorder,
    seen::Seen,
    trail::{Trail, Undone},
    weave::ALWAYS,
};

#[derive(Default)]
pub(super) struct State {
    /// Under our own host it only takes that host's records.
    pub recorder: Recorder,
    pub recent: Recent,
    /// The trails that the host has a later version of: that version, and their last path.
    pub missing: BTreeMap<u64, (u64, RoomPath)>,
    /// Those of them that are to be fetched.
    pub wanted: BTreeSet<u64>,
    pub needs_news: bool,
    /// Whether the host is to say exactly where a new seen-mark falls.
    pub needs_mark: bool,
    pub is_ready: bool,
    /// Whether the host is foreign, so that this seat records by itself.
    pub is_alone: bool,
    /// Whether a folder's process stores this copy, which then wants every trail.
    pub is_kept: bool,
    pub seen: Seen,
    pub head: Head,
    pub counted: Counted,
}

/// The host's last word on Git's HEAD.
#[derive(Default)]
pub(super) struct Head {
    /// Each file at HEAD, and on the host's disk.
    pub files: BTreeMap<RoomPath, (Option<Rope>, Option<Rope>)>,
    pub commit: Option<String>,
    pub is_current: bool,
    pub is_wanted: bool,
}

/// The line counts for the last query.
#[derive(Default)]
pub(super) struct Counted {
    query: Query,
    seen: Seen,
    epoch_and_floor: (String, u64),
    /// By a trail's id or an overlay's revision, and the version.
    trails: HashMap<(Option<u64>, Option<u64>, u64), Option<Counts>>,
    diffs: HashMap<RoomPath, (FileDiff, Counts)>,
}

/// A file's latest trail, with the overlay that it belongs to, if any.
#[derive(Clone, Copy)]
struct Latest<'a> {
    /// Absent for an overlay.
    id: Option<u64>,
    trail: &'a Trail,
    overlay: Option<&'a Overlay>,
}

impl State {
    pub(super) fn ledger(&self) -> &Ledger {
        &self.recorder.ledger
    }

    /// Whether there is something to ask the host.
    pub(super) fn has_errand(&self) -> bool {
        self.needs_news || self.needs_mark || !self.wanted.is_empty() || self.head.is_wanted
    }

    pub(super) fn mark_seen(&mut self) {
        if self.is_alone {
            self.recorder.cut();
        }
        let ledger = &self.recorder.ledger;
        self.seen.set(&ledger.epoch, ledger.next_entry(), Timestamp::now()).ok();
        self.needs_mark = !self.is_alone;
    }

    pub(super) fn line_authors(&mut self, path: &str, lines: Range<usize>) -> Vec<Option<Touch>> {
        self.want_path(path);
        let file = self.latest_at(path);
        let credited = file.map(|file| file.trail.credited());
        let touch = |line: usize| {
            let (file, weave) = (file?, &credited.as_ref()?.weave);
            let text = file.trail.text.get_line(line)?;
            let start = file.trail.text.line_to_char(line);
            let line_feed = usize::from(line + 1 < file.trail.text.len_lines());
            let entry = self.entry(file, weave.last_change(start..start + text.len_chars() - line_feed))?;
            Some(Touch { who: entry.who.clone(), time: entry.until })
        };
        // No text has this many lines, and an open-ended range must not exhaust memory.
        lines.take(1 << 23).map(touch).collect()
    }

    /// The diff for `query`; with `only`, perhaps just of the files that were ever at that path.
    pub(super) fn diff(&mut self, query: &Query, only: Option<&str>) -> Vec<FileDiff> {
        match only {
            Some(path) => self.want_path(path),
            None => self.want(query, true),
        }
        let is_asked = |trail: &Trail| only.is_none_or(|path| trail.has_been_at(path));
        match query.scope {
            Scope::Head => self.diff_against_head(query, only),
            Scope::Entry(id) => {
                let entry = self.ledger().entries.get(&id).filter(|entry| query.names(entry.who.as_ref()));
                let trails = entry.into_iter().flat_map(|entry| &entry.files);
                let trails = trails.filter_map(|file| self.ledger().trails.get(&file.trail?));
                pair_by_path(trails.filter(|trail| is_asked(trail)).map(|trail| {
                    (
                        side(trail, trail.undo(|other| other >= id)),
                        side(trail, trail.undo(|other| other > id)),
                    )
                }))
            }
            _ => {
                pair_by_path(self.latest().filter(|file| is_asked(file.trail)).filter_map(|file| {
                    Some((side(file.trail, self.undo(query, file)?), present(file.trail)))
                }))
            }
        }
    }

    /// How reverting would change each confirmed trail.
    pub(super) fn reversals(&self, query: &Query) -> Vec<(&Trail, Undone)> {
        let files = self.ledger().trails.values().map(|trail| Latest { id: None, trail, overlay: None });
        files.filter_map(|file| Some((file.trail, self.undo(query, file)?))).collect()
    }

    pub(super) fn counts(&mut self, query: &Query) -> BTreeMap<RoomPath, Counts> {
        let mut counted = std::mem::take(&mut self.counted);
        let epoch_and_floor = (self.ledger().epoch.clone(), self.ledger().floor);
        if (&counted.query, &counted.seen, &counted.epoch_and_floor) != (query, &self.seen, &epoch_and_floor)
        {
            counted = Counted {
                query: query.clone(),
                seen: self.seen.clone(),
                epoch_and_floor,
                ..Counted::default()
            };
        }
        let mut all: BTreeMap<RoomPath, Counts> = BTreeMap::new();
        let mut add = |path: &RoomPath, counts| {
            let sum = all.entry(path.clone()).or_default();
            *sum = sum.plus(counts);
        };
        if matches!(query.scope, Scope::Head | Scope::Entry(_)) {
            let mut earlier = std::mem::take(&mut counted.diffs);
            for diff in self.diff(query, None) {
                let known = earlier.remove(&diff.path).filter(|(known, _)| is_same_instance(known, &diff));
                let counts = known.map_or_else(|| diff.counts(), |(_, counts)| counts);
                add(&diff.path, counts);
                counted.diffs.insert(diff.path.clone(), (diff, counts));
            }
        } else {
            self.want(query, false);
            let earlier = std::mem::take(&mut counted.trails);
            for file in self.latest() {
                let key = (file.id, file.overlay.and_then(|overlay| overlay.revision), file.trail.version);
                let counts = earlier.get(&key).copied().unwrap_or_else(|| self.count(query, file));
                counted.trails.insert(key, counts);
                counts.inspect(|counts| add(file.trail.last_path(), *counts));
            }
            for file in self.selected(query).flat_map(|entry| &entry.files) {
                let unfetched = file.trail.filter(|id| !self.ledger().trails.contains_key(id));
                unfetched.and_then(|id| self.missing.get(&id)).inspect(|(_, path)| add(path, file.counts()));
            }
        }
        self.counted = counted;
        all
    }

    /// Notes the trails that `query` needs, with or without those of bulk changesets.
    pub(super) fn want(&mut self, query: &Query, with_bulk: bool) {
        if query.scope == Scope::Head && query.author.is_none() {
            return;
        }
        let entries = self.selected(query).filter(|entry| with_bulk || !entry.is_bulk());
        let (mut trails, mut paths) = (HashSet::new(), HashSet::new());
        for file in entries.flat_map(|entry| &entry.files) {
            trails.extend(file.trail);
            paths.extend(file.moved_from.iter().chain([&file.path]));
        }
        // A later file at one of these paths may hold the same work, or keep an earlier one from going back.
        let needed =
            self.missing.iter().filter(|(id, (_, path))| trails.contains(*id) || paths.contains(path));
        let needed: Vec<u64> = needed.map(|(id, _)| *id).collect();
        self.wanted.extend(needed);
    }

    pub(super) fn want_path(&mut self, path: &str) {
        self.wanted
            .extend(self.missing.iter().filter(|(_, (_, last))| last.as_str() == path).map(|(id, _)| *id));
    }

    /// The entries that `query` names, if any trail is missing at all.
    fn selected(&self, query: &Query) -> impl Iterator<Item = &Entry> {
        let entries = self.ledger().entries.values().take_while(|_| !self.missing.is_empty());
        entries.map(|entry| &**entry).filter(move |entry| self.selects(query, entry))
    }

    fn selects(&self, query: &Query, entry: &Entry) -> bool {
        query.names(entry.who.as_ref())
            && match query.scope {
                Scope::All | Scope::Head => true,
                Scope::Since(time) => entry.until >= time,
                Scope::Unseen => self.seen.lacks(&self.ledger().epoch, entry),
                Scope::Entry(id) => entry.id == id,
            }
    }

    /// The file without the changes that `query` names, unless that is the file as it is.
    fn undo(&self, query: &Query, file: Latest) -> Option<Undone> {
        let is_everything = *query == Query::default();
        let without = |file: Latest| {
            let is_undone =
                |id| is_everything || self.entry(file, id).is_some_and(|entry| self.selects(query, entry));
            let as_it_happened = || file.trail.undo(is_undone);
            let credited = || file.trail.credited().undo(is_undone);
            match query.scope {
                _ if query.author.is_some() => credited(),
                // An entry that brought work back is in no credit, and can still be reverted.
                Scope::Entry(_) => Some(credited())
                    .filter(|undone| !undone.delta.is_empty() || undone.path.as_ref() != file.trail.path())
                    .unwrap_or_else(as_it_happened),
                _ => as_it_happened(),
            }
        };
        let mut undone = without(file);
        // It cannot go back to a path that another file has taken and keeps.
        let returning = undone.path.as_ref().filter(|path| Some(*path) != file.trail.path());
        let taker = returning.and_then(|path| self.latest_at(path.as_str()));
        if taker.is_some_and(|taker| without(taker).path == undone.path) {
            undone.path = file.trail.path().cloned();
        }
        let is_same =
            undone.path.as_ref() == file.trail.path() && (undone.delta.is_empty() || undone.path.is_none());
        (!is_same).then_some(undone)
    }

    fn count(&self, query: &Query, file: Latest) -> Option<Counts> {
        let (trail, undone) = (file.trail, self.undo(query, file)?);
        if trail.path().is_none() {
            return pair_by_path([(side(trail, undone), None)]).first().map(FileDiff::counts);
        }
        let counts = count_lines(&trail.text, &undone.delta);
        (counts != Counts::default() || undone.path.as_ref() != trail.path()).then_some(counts)
    }

    fn diff_against_head(&mut self, query: &Query, only: Option<&str>) -> Vec<FileDiff> {
        self.head.is_wanted |= !self.head.is_current;
        let files = self.head.files.iter().filter(|(path, _)| only.is_none_or(|only| only == path.as_str()));
        let diffs = pair_by_path(files.map(|(path, (committed, on_disk))| {
            let file = self.latest_at(path.as_str());
            let current = file.filter(|file| file.id.is_none_or(|id| !self.missing.contains_key(&id)));
            let text = current.map(|file| &file.trail.text).or(on_disk.as_ref());
            (
                committed.clone().map(|text| (path.clone(), text)),
                text.map(|text| (path.clone(), text.clone())),
            )
        }));
        if query.author.is_none() {
            return diffs;
        }
        let mut theirs = self.diff(&Query { scope: Scope::All, ..query.clone() }, only);
        theirs.retain(|diff| diffs.binary_search_by(|other| other.path.cmp(&diff.path)).is_ok());
        theirs
    }

    /// Notes that an entry may have changed what differs from HEAD in a way that no trail shows.
    pub(super) fn note_for_head(&mut self, entry: &Entry) {
        let is_followed = |file: &super::EntryFile| {
            file.kind == Kind::Edit
                && self.head.files.contains_key(&file.path)
                && self.ledger().trail_at(file.path.as_str()).is_some()
        };
        self.head.is_current &= entry.files.iter().all(is_followed);
    }

    fn entry<'a>(&'a self, file: Latest<'a>, id: u64) -> Option<&'a Entry> {
        let confirmed = || self.ledger().entries.get(&id).filter(|_| id != ALWAYS).map(|entry| &**entry);
        file.overlay.and_then(|overlay| overlay.entry(id)).or_else(confirmed)
    }

    fn latest(&self) -> impl Iterator<Item = Latest<'_>> {
        let is_overlaid =
            |trail: &Trail| trail.path().is_some_and(|path| self.recent.files.contains_key(path));
        let confirmed = self.ledger().trails.iter().filter(move |(_, trail)| !is_overlaid(trail));
        let confirmed = confirmed.map(|(id, trail)| Latest { id: Some(*id), trail, overlay: None });
        confirmed.chain(self.recent.files.values().map(Latest::overlaid))
    }

    fn latest_at(&self, path: &str) -> Option<Latest<'_>> {
        let confirmed =
            || self.ledger().trail_at(path).map(|(id, trail)| Latest { id: Some(id), trail, overlay: None });
        self.recent.files.get(path).map(Latest::overlaid).or_else(confirmed)
    }
}

impl<'a> Latest<'a> {
    fn overlaid(overlay: &'a Overlay) -> Self {
        Self { id: None, trail: &overlay.trail, overlay: Some(overlay) }
    }
}

pub(super) fn side(trail: &Trail, undone: Undone) -> Side {
    Some((undone.path?, trail.text_after(&undone.delta)))
}

pub(super) fn present(trail: &Trail) -> Side {
    Some((trail.path()?.clone(), trail.text.clone()))
}

fn is_same_instance(left: &FileDiff, right: &FileDiff) -> bool {
    [(&left.old, &right.old), (&left.new, &right.new)].into_iter().all(|sides| match sides {
        (Some(left), Some(right)) => left.is_instance(right),
        (left, right) => left.is_none() && right.is_none(),
    })
}
