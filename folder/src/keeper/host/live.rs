//! The life of a live text: seeding it, moving it, retiring it, and what comes for it too late.
//!
//! A text cannot leave the document. So one rule is kept instead: a listed path that has a text is
//! one that the host seeded or rewrote, and has a live base in the ledger.

use std::time::Duration;

use selvage_protocol::{
    Refusal, RoomPath, Seat, Snapshot,
    text::{CharOffset, Delta, merge, to_file_text, to_room_text},
    unique_id,
};

use super::{
    Host,
    announce::{Done, Draft},
};
use crate::{
    disk::Stat,
    keeper::{
        desk::{Desk, missing},
        engine::Side,
        ledger::{Entry, Ledger, Retired},
    },
    messages::code,
    store::StoreError,
};

const MAX_LIVE_BYTES: usize = 256 << 20;
/// Another client answers a newcomer in one frame, and the relay drops it past 8 MiB.
const MAX_LIVE_BYTES_WITH_FOREIGN_WRITER: usize = 6 << 20;
/// Late typing is put in the trash once it has paused, not key by key.
const LATE_TYPING_PAUSE: Duration = Duration::from_secs(2);
const MAX_MOVES_FOLLOWED: usize = 16;
const RECENT_MOVES: usize = 4096;

/// Gives a new seat the stored document.
pub(in crate::keeper) fn restore(seat: &mut Seat, ledger: &mut Ledger, updates: &[Vec<u8>]) {
    for update in updates {
        if let Err(error) = seat.restore(update) {
            seat.report(format!("a stored update was unusable: {error}"));
        }
        while seat.next_event().is_some() {}
    }
    seat.take_journal();
    let lineage = ledger.memory.lineage.clone().unwrap_or_else(unique_id);
    ledger.record(Entry::Lineage(lineage.clone()));
    seat.set_lineage(lineage);
}

/// Ends the stored document's life: its texts go to the disk, or else to the trash.
pub(in crate::keeper) fn retire_document(desk: &mut Desk) -> Result<(), StoreError> {
    let is_sound = desk.ledger.damaged_copy().is_none();
    let live: Vec<_> = desk.ledger.memory.live_bases.keys().cloned().collect();
    if is_sound {
        desk.touched.extend(live.iter().map(RoomPath::to_string));
        let mut host = Host::new(desk, None, true, None);
        host.review_texts(desk);
        host.step(desk, true);
    }
    for path in live {
        let (Some(known), Some(base)) = (desk.ledger.known(path.as_str()), desk.ledger.base(path.as_str()))
        else {
            continue;
        };
        if let Some(text) = Host::current_text(desk, &path).filter(|text| *text != base) {
            desk.put_in_trash(&path, &text, "it could not be written before its room was replaced")?;
        }
        desk.ledger.settle(&path, &base, known.stat, false);
        if known.stat.is_none() {
            desk.forget(&path);
        }
    }
    desk.ledger.memory.retired.clear();
    desk.ledger.memory.lineage = None;
    desk.ledger.compact(Vec::new())
}

impl Host {
    /// A listed file as the room has it, in the file's own line endings.
    pub(super) fn current_text(desk: &Desk, path: &RoomPath) -> Option<String> {
        match desk.ledger.memory.live_bases.get(path).zip(desk.text(path)) {
            Some((base, snapshot)) => Some(to_file_text(&snapshot.text.to_string(), base)),
            None => {
                desk.ledger.base(path.as_str()).or_else(|| Some(desk.context.disk.read(path).ok()??.text))
            }
        }
    }

    pub(super) fn open(&mut self, desk: &mut Desk, path: &RoomPath) -> Result<(), Refusal> {
        if desk.ledger.memory.live_bases.contains_key(path) {
            return Ok(());
        }
        self.refresh(desk, [path]);
        self.require_listed(desk, path)?;
        if desk.ledger.memory.live_bases.contains_key(path) {
            return Ok(());
        }
        let text = Self::current_text(desk, path).ok_or_else(|| missing(path))?;
        let seat = desk.context.room.lock();
        let (limit, advice) = match seat.has_foreign_writer() {
            true => (MAX_LIVE_BYTES_WITH_FOREIGN_WRITER, "while another Selvage client is writing in it"),
            false => (MAX_LIVE_BYTES, "until the host starts again with `--new`"),
        };
        let is_full = seat.live_bytes() + text.len() > limit;
        drop(seat);
        if is_full {
            let why = format!(
                "{path} cannot be opened: the room holds at most {} MiB of live text {advice}",
                limit >> 20
            );
            desk.context.alert(&why);
            return Err(Refusal::new(code::ROOM_FULL, why));
        }
        let stat = desk.ledger.known(path.as_str()).and_then(|known| known.stat);
        self.make_live(desk, path, &to_room_text(&text), (&text, stat))
    }

    /// Gives `path` a text of the host's own making, whatever the document has under that name.
    pub(super) fn make_live(
        &mut self,
        desk: &mut Desk,
        path: &RoomPath,
        room_text: &str,
        (base, stat): (&str, Option<Stat>),
    ) -> Result<(), Refusal> {
        desk.check_journal()?;
        let note = |ledger: &mut Ledger| {
            ledger.settle(path, base, stat, true);
            ledger.record(Entry::Retire(path.clone(), None));
        };
        let mut seat = desk.context.room.lock();
        if seat.text(path.as_str()).is_none() {
            seat.seed(path, room_text);
            note(&mut desk.ledger);
            desk.ledger.take_updates(&mut seat);
            desk.ledger.sync()?;
            drop(seat);
            desk.mark_dirty(path);
            return Ok(());
        }
        drop(seat);
        let snapshot = self.settle_late_edit(desk, path).ok_or_else(|| missing(path))?;
        let rewrite = Delta::replace(CharOffset(0), snapshot.text.len_chars(), room_text);
        self.holds_listing_back = true;
        desk.edit((&desk.disk_author(), &unique_id()), path, (&snapshot, &rewrite), note)
    }

    /// A path that is listed again must not show what its old text holds.
    pub(super) fn revive(&mut self, desk: &mut Desk, path: &RoomPath, text: &str) {
        if desk.text(path).is_some() && !desk.ledger.memory.live_bases.contains_key(path) {
            let stat = desk.ledger.known(path.as_str()).and_then(|known| known.stat);
            if let Err(refusal) = self.make_live(desk, path, &to_room_text(text), (text, stat)) {
                desk.context.alert(format!("{path} cannot be shared yet: {refusal}"));
                desk.forget(path);
                desk.defer(path, LATE_TYPING_PAUSE);
            }
        }
    }

    /// Follows a file that has been moved on disk, and has `stat` there.
    pub(super) fn carry_over(
        &mut self,
        desk: &mut Desk,
        draft: &mut Draft,
        from: &RoomPath,
        to: &RoomPath,
        stat: Stat,
    ) {
        let is_live = desk.ledger.memory.live_bases.contains_key(from);
        let base = desk.ledger.base(from.as_str()).unwrap_or_default();
        let text = if is_live { Self::current_text(desk, from).unwrap_or_default() } else { base.clone() };
        desk.ledger.settle(to, &base, Some(stat), false);
        // In the same record as the new text, so that a crash cannot leave both paths live.
        self.delist(desk, from, Some(&text), Some(to));
        if is_live && self.make_live(desk, to, &to_room_text(&text), (&base, Some(stat))).is_err() {
            desk.complain(desk.discard(from, &text, "it was moved with typing that was not yet on the disk"));
        }
        self.revive(desk, to, &base);
        let (moved_from, executable) = (Some(from), stat.executable);
        draft.note(
            desk,
            to,
            &Done { moved_from, before: Some(&text), after: Some(&text), executable, ..Done::default() },
        );
    }

    /// `accounted` is the text that has been carried on, or put in the trash.
    pub(super) fn delist(
        &mut self,
        desk: &mut Desk,
        path: &RoomPath,
        accounted: Option<&str>,
        moved_to: Option<&RoomPath>,
    ) {
        if desk.ledger.memory.live_bases.contains_key(path) {
            let accounted = desk.ledger.keep_version(&to_room_text(accounted.unwrap_or_default()));
            desk.ledger.record(Entry::Retire(
                path.clone(),
                Some(Retired { accounted, moved_to: moved_to.cloned() }),
            ));
            self.late.insert(path.clone(), desk.context.now);
        } else if let Some(to) = moved_to {
            // A changeset that is still on its way may name the old path.
            self.recent_moves.truncate(RECENT_MOVES);
            self.recent_moves.push_front((path.clone(), to.clone()));
        }
        desk.forget(path);
        self.is_listing_stale = true;
    }

    /// Where the file that was at an unlisted path is now.
    pub(super) fn destination(&self, desk: &Desk, path: &RoomPath) -> Option<RoomPath> {
        let next = |path: &RoomPath| match desk.ledger.memory.retired.get(path) {
            Some(retired) => retired.moved_to.clone(),
            None => self.recent_moves.iter().find(|(from, _)| from == path).map(|(_, to)| to.clone()),
        };
        let mut places = std::iter::successors(next(path), next).take(MAX_MOVES_FOLLOWED);
        places.find(|place| desk.ledger.known(place.as_str()).is_some())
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

    /// Passes on what is new in a text that is not live: to where the file moved, or to the trash.
    fn settle_late_edit(&mut self, desk: &mut Desk, path: &RoomPath) -> Option<Snapshot> {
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
        let author = self.late_authors.remove(path).unwrap_or_else(|| desk.disk_author());
        let target =
            self.destination(desk, path).filter(|target| self.guard.check(desk, target, &author).is_ok());
        if let Some(target) = target.filter(|target| self.open(desk, target).is_ok())
            && let Some(there) = desk.text(&target)
        {
            let delta = merge(&accounted, &there.text.to_string(), &text).delta;
            if desk
                .edit((&author, ""), &target, (&there, &delta), |ledger| ledger.record(entry.clone()))
                .is_ok()
            {
                return Some(snapshot);
            }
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
