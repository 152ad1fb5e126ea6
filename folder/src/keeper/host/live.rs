//! The life of a live text: seeding it, moving it and retiring it.
//!
//! A text cannot leave the document. So one rule is kept instead: a listed path that has a text is
//! one that the host seeded or rewrote, and has a live base in the ledger.

use selvage_protocol::{
    Refusal, RoomPath, Seat,
    text::{CharOffset, Delta, to_file_text, to_room_text},
    unique_id,
};

use super::{
    Host,
    announce::{Done, Draft},
    late::LATE_TYPING_PAUSE,
};
use crate::{
    disk::Stat,
    keeper::{
        desk::Desk,
        engine::Side,
        ledger::{Entry, Ledger, Retired},
        refusals::missing,
    },
    messages::code,
    store::StoreError,
};

const MAX_LIVE_BYTES: usize = 256 << 20;
/// Another client answers a newcomer in one frame, and the relay drops it past 8 MiB.
const MAX_LIVE_BYTES_WITH_FOREIGN_WRITER: usize = 6 << 20;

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
pub(in crate::keeper) fn retire_document(desk: &mut Desk, is_replaced: bool) -> Result<(), StoreError> {
    let is_sound = desk.ledger.damaged_copy().is_none();
    let live: Vec<_> = desk.ledger.memory.live_bases.keys().cloned().collect();
    if is_sound {
        desk.touched.extend(live.iter().map(RoomPath::to_string));
        let mut host = Host::new(desk, None, false, None);
        host.pause.is_replaced = is_replaced;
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
    desk.ledger.memory.reborn.clear();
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
        self.make_live(desk, path, &to_room_text(&text), (&text, stat), None)
    }

    /// Gives `path` a text of the host's own making, whatever the document has under that name.
    /// `also` goes in the same record.
    pub(super) fn make_live(
        &mut self,
        desk: &mut Desk,
        path: &RoomPath,
        room_text: &str,
        (base, stat): (&str, Option<Stat>),
        also: Option<Entry>,
    ) -> Result<(), Refusal> {
        desk.check_journal()?;
        let note = |ledger: &mut Ledger| {
            ledger.settle(path, base, stat, true);
            ledger.record(Entry::Retire(path.clone(), None));
            also.into_iter().for_each(|entry| ledger.record(entry));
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
        desk.ledger.record(Entry::Reborn(path.clone()));
        desk.edit((&desk.disk_author(), &unique_id()), path, (&snapshot, &rewrite), note)
    }

    /// A path that is listed again must not show what its old text holds.
    pub(super) fn revive(&mut self, desk: &mut Desk, path: &RoomPath, text: &str) {
        if desk.text(path).is_some() && !desk.ledger.memory.live_bases.contains_key(path) {
            let stat = desk.ledger.known(path.as_str()).and_then(|known| known.stat);
            if let Err(refusal) = self.make_live(desk, path, &to_room_text(text), (text, stat), None) {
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
        // Typing that is not on the disk counts as late, until the record that seeds the new text with it.
        self.delist(desk, from, Some(&base), Some(to));
        if is_live {
            let room_text = to_room_text(&text);
            let carried =
                Retired { accounted: desk.ledger.keep_version(&room_text), moved_to: Some(to.clone()) };
            let carried = Entry::Retire(from.clone(), Some(carried));
            self.make_live(desk, to, &room_text, (&base, Some(stat)), Some(carried)).ok();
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
        }
        // A change that was made offline, or is still on its way, may name the old path.
        if moved_to.is_some() || desk.ledger.memory.moves.contains_key(path) {
            desk.ledger.record(Entry::Moved(path.clone(), moved_to.cloned()));
        }
        desk.forget(path);
        self.is_listing_stale = true;
    }
}
