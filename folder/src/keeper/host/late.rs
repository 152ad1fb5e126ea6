//! Typing that comes for a text after its file has moved or gone, or before the host has seeded it.

use std::time::Duration;

use selvage_protocol::{Author, Change, Refusal, RoomPath, Snapshot};

use super::{Host, guard::nobody};
use crate::{
    keeper::{
        conflicts::{Choice, Side},
        desk::Desk,
        ledger::{Entry, Ledger, Retired},
    },
    messages::ConflictKind,
};

/// Late typing becomes a conflict once it has paused, not key by key.
pub(super) const LATE_TYPING_PAUSE: Duration = Duration::from_secs(2);
const MAX_MOVES_FOLLOWED: usize = 16;

/// The latest unbroken run of one author's changes to an unlisted text.
pub(super) struct Typist {
    author: Author,
    from: Snapshot,
    to_revision: u64,
}

impl Host {
    /// Where the file that was at an unlisted path is now.
    pub(super) fn destination(&self, desk: &Desk, path: &RoomPath) -> Option<RoomPath> {
        let next = |path: &RoomPath| {
            let retired = desk.ledger.memory.retired.get(path).and_then(|retired| retired.moved_to.as_ref());
            retired.or(desk.ledger.memory.moves.get(path)).cloned()
        };
        let mut places = std::iter::successors(next(path), next).take(MAX_MOVES_FOLLOWED);
        places.find(|place| desk.ledger.known(place.as_str()).is_some())
    }

    fn is_shareable(&self, desk: &Desk, path: &RoomPath) -> bool {
        desk.ledger.known(path.as_str()).is_some() || self.require_free(desk, path).is_ok()
    }

    pub(super) fn note_change(&mut self, desk: &mut Desk, path: &RoomPath) {
        if desk.ledger.memory.live_bases.contains_key(path) {
            return desk.mark_dirty(path);
        }
        // A listed path with a text that the host did not seed must be put right at once.
        let is_urgent = desk.ledger.known(path.as_str()).is_some() || self.destination(desk, path).is_some();
        self.late.insert(
            path.clone(),
            desk.context.now + if is_urgent { Duration::ZERO } else { LATE_TYPING_PAUSE },
        );
    }

    pub(super) fn note_late_typist(&mut self, change: &Change) {
        let Change { path, author: Some(author), before: Some(before), after, .. } = change else { return };
        if self.late.contains_key(path) {
            let goes_on = |run: &Typist| run.author == *author && run.to_revision == before.revision();
            let from =
                self.late_typists.remove(path).filter(goes_on).map_or_else(|| before.clone(), |run| run.from);
            let typist = Typist { author: author.clone(), from, to_revision: after.revision() };
            self.late_typists.insert(path.clone(), typist);
        }
    }

    /// Looks at every text, when it is unknown what has happened to them.
    pub(super) fn review_texts(&mut self, desk: &mut Desk) {
        let paths: Vec<_> = desk.context.room.lock().live_paths().cloned().collect();
        for path in &paths {
            self.guard.review(desk, path);
            self.note_change(desk, path);
        }
    }

    pub(super) fn settle_late_edits(&mut self, desk: &mut Desk, flushes: bool) {
        let now = desk.context.now;
        for (path, _) in self.late.extract_if(.., |_, due| flushes || *due <= now).collect::<Vec<_>>() {
            if desk.ledger.memory.live_bases.contains_key(&path) {
                continue;
            }
            match desk.ledger.known(path.as_str()).and_then(|_| Self::current_text(desk, &path)) {
                Some(text) => self.revive(desk, &path, &text),
                None => drop(self.settle_late_edit(desk, &path)),
            }
        }
    }

    /// Makes a file live, with all that has been typed under its earlier names. An editor that follows
    /// a move waits for this, so that a word that it types through the move arrives in order.
    pub(super) fn open_with_late_typing(&mut self, desk: &mut Desk, path: &RoomPath) -> Result<(), Refusal> {
        self.open(desk, path)?;
        let has_moved_here = |old: &&RoomPath| {
            desk.ledger.known(old.as_str()).is_none() && self.destination(desk, old).as_ref() == Some(path)
        };
        for old in self.late.keys().filter(has_moved_here).cloned().collect::<Vec<_>>() {
            self.settle_late_edit(desk, &old);
        }
        Ok(())
    }

    /// Passes on what is new in a text that is not live: to where the file moved, or as a conflict.
    pub(super) fn settle_late_edit(&mut self, desk: &mut Desk, path: &RoomPath) -> Option<Snapshot> {
        let snapshot = desk.text(path)?;
        let (text, retired) = (snapshot.text.to_string(), desk.ledger.memory.retired.get(path).cloned());
        let accounted =
            retired.as_ref().and_then(|retired| desk.ledger.version(retired.accounted)).unwrap_or_default();
        if text == accounted {
            return Some(snapshot);
        }
        let moved_to = retired.as_ref().and_then(|retired| retired.moved_to.clone());
        let entry = Entry::Retire(
            path.clone(),
            Some(Retired { accounted: desk.ledger.keep_version(&text), moved_to }),
        );
        let typed_all = |run: &Typist| run.from.text == accounted && run.to_revision == snapshot.revision();
        let author = self.late_typists.remove(path).filter(typed_all).map_or_else(nobody, |run| run.author);
        let target =
            self.destination(desk, path).filter(|target| self.guard.check(desk, target, &author).is_ok());
        if let Some(target) = target.filter(|target| self.open(desk, target).is_ok())
            && let Some(there) = desk.text(&target)
        {
            let (merged, choice) = Side::new(&accounted, &text).merge_into(&target, &there.text.to_string());
            let entries = desk.conflict_entries(&target, &author, None, choice);
            let note = |ledger: &mut Ledger| ledger.record_all(entries.into_iter().chain([entry.clone()]));
            if desk.edit((&author, ""), &target, (&there, &merged.delta), note).is_ok() {
                desk.tell_both_kept(&target, &author, &merged);
                return Some(snapshot);
            }
        }
        if retired.is_some() && self.guard.check(desk, path, &author).is_ok() && self.is_shareable(desk, path)
        {
            desk.raise(path, &author, Some(&accounted), Choice::of_absent(ConflictKind::EditOfDeleted, text));
            desk.ledger.record(entry);
            return Some(snapshot);
        }
        let why = match retired {
            Some(_) => "it was typed into after it had left the room",
            None => "a guest wrote to it before the host had sent it",
        };
        let kept = desk.discard(path, &text, why).map(|()| desk.ledger.record(entry));
        desk.complain(kept);
        Some(snapshot)
    }
}
