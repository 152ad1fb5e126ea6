//! Finding out what other programs have done to the folder.

use std::{
    collections::{BTreeSet, HashSet},
    mem,
    ops::Bound,
    time::{Duration, SystemTime},
};

use selvage_protocol::{
    RoomPath,
    text::{merge, to_file_text, to_room_text},
};

use super::{
    desk::Desk,
    ledger::Known,
    receipts::Receipts,
    replaced::{found_by_writer, made_from_save},
};
use crate::{
    disk::{DiskError, File, LeftOut, Scan},
    store::TextHash,
};

/// An LSP editor tells of a save only after it has written the file.
const RECEIPT_WAIT: Duration = Duration::from_secs(2);
const BUSY_FILE_WAIT: Duration = Duration::from_millis(50);
/// How long a file that looks half written must stay so to be believed.
const TRUNCATED_WAIT: Duration = Duration::from_secs(2);
const SHORTENED_WAIT: Duration = Duration::from_millis(250);
/// Programs write their buffers out in multiples of this.
const BLOCK_BYTES: u64 = 4096;

/// What a scan of the touched places found.
#[derive(Default)]
pub(super) struct Survey {
    /// The files that may have changed, come or gone.
    pub suspects: BTreeSet<RoomPath>,
    /// Each place, with what is left out under it.
    pub left_out: Vec<(String, Vec<(String, LeftOut)>)>,
}

/// One file that another program has changed.
pub(super) enum Outside {
    Written {
        path: RoomPath,
        /// What the writer started from; absent for a file that is new, or was never read.
        base: Option<String>,
        file: File,
    },
    /// It is deleted, or still there and left out for this reason.
    Gone { path: RoomPath, reason: Option<LeftOut> },
}

impl Desk {
    /// Scans the touched places, reading no file.
    pub(super) fn survey(&mut self) -> Survey {
        let now = self.context.now;
        let due = self.deferred.extract_if(.., |_, time| *time <= now).map(|(path, _)| path);
        let mut survey = Survey { suspects: due.collect(), ..Survey::default() };
        let mut places = mem::take(&mut self.touched);
        if places.contains("") {
            self.context.disk.forget_ignores();
            places = BTreeSet::from([String::new()]);
        }
        let mut new_inodes = HashSet::new();
        for place in places {
            let scan = self.context.disk.scan(Some(place.as_str()).filter(|place| !place.is_empty()));
            self.compare(&place, &scan, &mut survey.suspects);
            let new = scan.files.iter().filter(|(path, _)| self.ledger.known(path.as_str()).is_none());
            new_inodes.extend(new.map(|(_, stat)| stat.inode));
            survey.left_out.push((place, scan.left_out));
        }
        // A new file may be a known one that has moved, before the watcher has reported its old place.
        if !new_inodes.is_empty() {
            let has_moved = |known: &Known| known.stat.is_some_and(|stat| new_inodes.contains(&stat.inode));
            let moved = self.ledger.memory.files.iter().filter(|(_, known)| has_moved(known));
            survey.suspects.extend(moved.map(|(path, _)| path.clone()));
        }
        survey
    }

    fn compare(&self, place: &str, scan: &Scan, suspects: &mut BTreeSet<RoomPath>) {
        for (path, stat) in &scan.files {
            let is_suspect = match self.ledger.known(path.as_str()) {
                // A file that was never read has nothing to be compared with.
                Some(known) if known.hash.is_none() => path.as_str() == place,
                Some(known) => known.stat != Some(*stat),
                None => true,
            };
            if is_suspect {
                suspects.insert(path.clone());
            }
        }
        let unreadable: Vec<_> =
            scan.left_out.iter().filter(|(_, reason)| *reason == LeftOut::Unreadable).collect();
        let from_place = self.ledger.memory.files.range::<str, _>((Bound::Included(place), Bound::Unbounded));
        let known = from_place.map(|(path, _)| path).take_while(|path| path.as_str().starts_with(place));
        let is_gone = |path: &&RoomPath| {
            is_under(path.as_str(), place)
                && scan.files.binary_search_by(|(found, _)| found.cmp(path)).is_err()
                && !unreadable.iter().any(|(directory, _)| is_under(path.as_str(), directory))
        };
        suspects.extend(known.filter(is_gone).cloned());
    }

    /// Reads a suspect. Our own writes, editors' saves and unchanged texts are settled here.
    pub(super) fn examine(&mut self, path: &RoomPath) -> Option<Outside> {
        let known = self.ledger.known(path.as_str());
        let gone = |reason| Some(Outside::Gone { path: path.clone(), reason });
        let file = match self.context.disk.read(path) {
            Ok(Some(file)) => file,
            Ok(None) if known.is_some_and(|known| known.stat.is_none() && known.hash.is_some()) => {
                return None;
            }
            Ok(None) => return gone(None),
            Err(DiskError::LeftOut(reason)) if reason != LeftOut::Unreadable || known.is_none() => {
                return gone(Some(reason));
            }
            Err(DiskError::Changed) => {
                self.defer(path, BUSY_FILE_WAIT);
                return None;
            }
            Err(_) if known.is_none() => return gone(Some(LeftOut::Unreadable)),
            Err(error) => {
                self.context.alert(format!("cannot read {path}: {error}"));
                return None;
            }
        };

        self.awaited_returns.remove(path);
        let receipt_due = self.awaited_receipts.remove(path).unwrap_or(self.context.now + RECEIPT_WAIT);
        let is_live = self.ledger.memory.live_bases.contains_key(path);
        let keeps_mode =
            known.and_then(|known| known.stat).is_none_or(|stat| stat.executable == file.stat.executable);
        let is_save = self.redeem_receipts(path, &file);
        if is_save || self.ledger.intended(path.as_str()).is_some_and(|text| text == file.text) {
            self.ledger.settle(path, &file.text, Some(file.stat), is_live);
            self.replaced.forget(path);
            self.mark_dirty(path);
            return None;
        }
        if keeps_mode && known.is_some_and(|known| known.hash == Some(TextHash::of(&file.text))) {
            self.ledger.restat(path, file.stat);
            self.mark_dirty(path);
            return None;
        }
        if let Some(wait) = self.wait_for_writer(path, &file) {
            self.defer(path, wait);
            return None;
        }
        if self.is_paused(path) && receipt_due > self.context.now {
            self.awaited_receipts.insert(path.clone(), receipt_due);
            self.deferred.insert(path.clone(), receipt_due);
            return None;
        }
        Some(Outside::Written { path: path.clone(), base: self.likeliest_base(path, &file.text), file })
    }

    /// How much longer to wait for a program that has truncated the file, and may still be filling it.
    /// The watcher waits for such a writer to close the file, but we also look when it has not asked.
    fn wait_for_writer(&self, path: &RoomPath, file: &File) -> Option<Duration> {
        if file.stat.size >= self.ledger.known(path.as_str())?.stat?.size {
            return None;
        }
        let patience = if file.stat.size.is_multiple_of(BLOCK_BYTES) {
            TRUNCATED_WAIT
        } else if self.ledger.base(path.as_str())?.starts_with(&file.text) {
            SHORTENED_WAIT
        } else {
            return None;
        };
        let written = SystemTime::UNIX_EPOCH + Duration::from_nanos(file.stat.mtime_ns.try_into().ok()?);
        patience.checked_sub(written.elapsed().ok()?)
    }

    /// Answers whether the file is an editor's save.
    fn redeem_receipts(&mut self, path: &RoomPath, file: &File) -> bool {
        if self.text(path).is_none() {
            return false;
        }
        let receipts = Receipts::read(&self.context.state, path);
        if receipts.is_empty() {
            return false;
        }
        let mut seat = self.context.room.lock();
        let saved = receipts.redeem(&mut seat);
        self.ledger.take_updates(&mut seat);
        // An editor can save a file before its mirror has first written it.
        let is_on_its_way = !self.context.is_host && seat.listing().contains(path.as_str());
        drop(seat);
        let text = to_room_text(&file.text);
        let known = self.ledger.known(path.as_str());
        let is_save = (known.is_some() || is_on_its_way) && saved.contains(&&*text);
        let mut spent = &*text;
        if is_save {
            if receipts.were_left_adrift() {
                self.keep_what_never_arrived(path, &file.text);
            }
            self.ledger.intend(path, &file.text);
        } else if self.wait_for_writer(path, file).is_none()
            && let Some((known, base)) = known.zip(self.likeliest_base(path, &file.text))
            && let Some((source, saved)) = made_from_save(&to_room_text(&base), &saved, &text)
        {
            // Another program, such as a formatter, changed the save before we saw it.
            let is_live = self.ledger.memory.live_bases.contains_key(path);
            self.ledger.settle(path, &to_file_text(&source, &base), known.stat, is_live);
            self.replaced.forget(path);
            spent = saved;
        }
        if self.ledger.sync().is_ok() {
            receipts.discard(spent);
        }
        is_save
    }

    /// A save is about to be replaced by the room's text. It may hold what a third seat typed while the
    /// host was away, and typing that builds on that, which come only if one who has them returns.
    fn keep_what_never_arrived(&self, path: &RoomPath, saved: &str) {
        let Some(live) = self.text(path) else { return };
        let base = self.ledger.base(path.as_str()).unwrap_or_default();
        let lacking = merge(&to_room_text(&base), &live.text.to_string(), &to_room_text(saved)).delta;
        if lacking.hunks().iter().any(|hunk| !hunk.insert.is_empty()) {
            let why = "it was saved while the host was away, with typing that has yet to reach the room";
            self.complain(self.discard(path, saved, why));
        }
    }

    fn likeliest_base(&self, path: &RoomPath, text: &str) -> Option<String> {
        let base = match (self.ledger.base(path.as_str()), self.ledger.intended(path.as_str())) {
            (Some(base), Some(intended)) => found_by_writer(base, intended, text),
            (base, intended) => base.or(intended)?,
        };
        Some(self.replaced.missed_by(self.context.now, path, &base, text).unwrap_or(base))
    }
}

pub(super) fn is_under(path: &str, place: &str) -> bool {
    place.is_empty() || path.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
