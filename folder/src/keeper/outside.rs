//! Finding out what other programs have done to the folder.

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    ops::Bound,
    time::{Duration, SystemTime},
};

use selvage_protocol::{
    RoomPath,
    text::{to_file_text, to_room_text},
};

use super::{conflicts::Side, desk::Desk, evidence::Basis, receipts::Receipts, replaced::made_from_save};
use crate::{
    disk::{DiskError, File, LeftOut, Scan},
    store::TextHash,
};

const BUSY_FILE_WAIT: Duration = Duration::from_millis(50);
const SAVING_WAIT: Duration = Duration::from_millis(250);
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
    /// Of those, the ones that have gone, and are neither left out nor seen under a new name.
    pub lost: BTreeSet<RoomPath>,
    /// Each place, with what is left out under it.
    pub left_out: Vec<(String, Vec<(String, LeftOut)>)>,
}

/// One file that another program has changed.
pub(super) enum Outside {
    Written(Written),
    /// It is deleted, or still there and left out for this reason.
    Gone {
        path: RoomPath,
        reason: Option<LeftOut>,
    },
}

pub(super) struct Written {
    pub path: RoomPath,
    pub basis: Basis,
    pub file: File,
}

impl Desk {
    /// Has a file looked at that turned out not to be as it was known. If it has gone, it may have moved
    /// to a place that the watcher has yet to report.
    pub(super) fn look_again(&mut self, path: &RoomPath) {
        let has_gone = self.ledger.stat(path).is_some()
            && !self.absent.contains(path)
            && matches!(self.context.disk.read(path), Ok(None));
        self.touched.insert(if has_gone { String::new() } else { path.to_string() });
    }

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
        (self.untouched_files, self.sparse_files) = (None, None);
        let mut new_inodes = HashMap::new();
        for place in places {
            let scan = self.screened_scan(&place);
            if place.is_empty() {
                self.accesses.forget_listing();
            }
            self.compare(&place, &scan, &mut survey);
            let new = scan.files.iter().filter(|(path, _)| self.ledger.known(path.as_str()).is_none());
            new_inodes.extend(new.map(|(_, stat)| (stat.inode, stat.mtime_ns)));
            survey.left_out.push((place, scan.left_out));
        }
        // A new file may be a known one that has moved, before the watcher has reported its old place.
        if !new_inodes.is_empty() {
            survey.suspects.extend(self.awaited_returns.keys().cloned());
            for (path, stat) in
                self.ledger.memory.files.iter().filter_map(|(path, it)| Some((path, it.stat?)))
            {
                let Some(time) = new_inodes.get(&stat.inode) else { continue };
                survey.suspects.insert(path.clone());
                if *time == stat.mtime_ns {
                    survey.lost.remove(path);
                }
            }
        }
        survey
    }

    fn compare(&self, place: &str, scan: &Scan, Survey { suspects, lost, .. }: &mut Survey) {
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
        let is_left_out = |path: &str| {
            let mut places = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
            places.any(|place| scan.left_out.binary_search_by(|(other, _)| other.as_str().cmp(place)).is_ok())
        };
        for path in known.filter(is_gone) {
            suspects.insert(path.clone());
            if !is_left_out(path.as_str()) {
                lost.insert(path.clone());
            }
        }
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
            Ok(None) if known.is_some() && self.is_sparse(path) => {
                self.absent.insert(path.clone());
                return None;
            }
            Ok(None) => {
                self.absent.remove(path);
                return gone(None);
            }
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
        self.absent.remove(path);
        let receipt_due = self.saves.found_write(self.context.now, path);
        let is_live = self.ledger.memory.live_bases.contains_key(path);
        let keeps_mode =
            known.and_then(|known| known.stat).is_none_or(|stat| stat.executable == file.stat.executable);
        let is_save = self.redeem_receipts(path, &file);
        if is_save || self.ledger.intended(path.as_str()).is_some_and(|text| text == file.text) {
            match is_save {
                true => self.accept(path, &file.text, Some(file.stat), is_live),
                false => self.ledger.settle(path, &file.text, Some(file.stat), is_live),
            }
            self.mark_dirty(path);
            return None;
        }
        if keeps_mode && known.is_some_and(|known| known.hash == Some(TextHash::of(&file.text))) {
            self.ledger.restat(path, file.stat);
            self.accesses.await_write(path.as_str());
            self.mark_dirty(path);
            return None;
        }
        if self.is_being_saved(path) {
            self.defer(path, SAVING_WAIT);
            return None;
        }
        if let Some(wait) = self.wait_for_writer(path, &file) {
            self.defer(path, wait);
            return None;
        }
        if self.await_receipt(path, &file.text, receipt_due) {
            return None;
        }
        // A write of ours that a crash left unnoted is noted now, if this one was made on top of it.
        if let Some(stat) = known.map(|known| known.stat)
            && let Some(intended) = self.ledger.intended(path.as_str())
            && self.overwritten(path, &file.text).as_ref() == Some(&intended)
        {
            self.ledger.settle(path, &intended, stat, is_live);
        }
        let Some(basis) = self.weigh_write(path, &file) else {
            self.defer(path, BUSY_FILE_WAIT);
            return None;
        };
        Some(Outside::Written(Written { path: path.clone(), basis, file }))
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
            && let Some((known, base)) = known.zip(self.overwritten(path, &file.text))
            && let Some((source, saved)) = made_from_save(&to_room_text(&base), &saved, &text)
        {
            // Another program, such as a formatter, changed the save before we saw it.
            let is_live = self.ledger.memory.live_bases.contains_key(path);
            self.accept(path, &to_file_text(&source, &base), known.stat, is_live);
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
        let side = Side { may_repeat: true, ..Side::new(&base, saved) };
        let (lacking, choice) = side.merge_into(path, &live.text.to_string());
        if choice.is_some() || lacking.delta.hunks().iter().any(|hunk| !hunk.insert.is_empty()) {
            let why = "it was saved while the host was away, with typing that has yet to reach the room";
            self.complain(self.discard(path, saved, why));
        }
    }
}

pub(super) fn is_under(path: &str, place: &str) -> bool {
    place.is_empty() || path.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
