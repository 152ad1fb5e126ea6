//! Telling which version of a file another program started from.
//!
//! A script reads `a`, the keeper writes `a b` for someone who typed, and the script writes `A`. Against
//! `a b` that looks like deleting `b`, which is also what `sed` does on purpose. The evidence is weighed
//! in this order:
//!
//! 1. The text. If it has what the keeper wrote, its writer saw that.
//! 2. The writer's word, or Git's: `selvage trash restore` and Git mean what they write.
//! 3. The system. A filter read the newest text. If no program had read that, the writer had not.
//!
//! If none of these decides, the typing stays, and the other reading becomes a conflict.

use std::{collections::HashSet, fs, path::PathBuf, time::Duration};

use selvage_protocol::{RoomPath, text::to_room_text};

use super::{
    desk::Desk,
    ledger::Entry,
    likeness::{Bag, Uptake, differ_in_layout},
    replaced::found_by_writer,
};
use crate::{
    disk::{File, Writing},
    store::{FolderState, StoreError, TextHash, read_json, write_json},
};

const FORMAT: u32 = 1;
/// A read this shortly before a write is taken to be the writer's own.
const JUST_READ: Duration = Duration::from_secs(2);
/// The same, for a write that replaces the very words that had changed, as people often mean to.
const LATELY_READ: Duration = Duration::from_secs(10);
/// A text that is read at this age was opened by someone, and not by a program that saw it change.
const OPENED_AFRESH: Duration = Duration::from_secs(120);

/// What a write by another program was made from.
#[derive(Default)]
pub(super) struct Basis {
    /// Absent for a file that is new, or was never read.
    pub base: Option<String>,
    /// A later text, if the writer may have started from that instead.
    pub doubt: Option<String>,
    /// Whether Git wrote it over text that had come from others.
    pub is_by_git: bool,
    /// Whether it lacks what the keeper last wrote there, on purpose or not.
    pub lacks_received: bool,
}

/// Tells the folder's keeper, running or not, that `text` is about to be written to `path` on purpose.
pub fn note_deliberate_write(state: &FolderState, path: &RoomPath, text: &str) -> Result<(), StoreError> {
    write_json(&deliberate_write_file(state, path), FORMAT, &TextHash::of(text))
}

fn deliberate_write_file(state: &FolderState, path: &RoomPath) -> PathBuf {
    state.path("saves").join(format!("{}.deliberate", TextHash::of(path.as_str())))
}

impl Desk {
    /// The text that was on the disk when `written` took its place.
    pub(super) fn overwritten(&self, path: &RoomPath, written: &str) -> Option<String> {
        match (self.ledger.base(path.as_str()), self.ledger.intended(path.as_str())) {
            (Some(base), Some(intended)) => Some(found_by_writer(base, intended, written)),
            (base, intended) => base.or(intended),
        }
    }

    /// Nothing, while Git is at work and may yet turn out to be the writer.
    pub(super) fn weigh_write(&mut self, path: &RoomPath, file: &File) -> Option<Basis> {
        let latest = self.overwritten(path, &file.text);
        if !self.ledger.memory.received.contains_key(path) || self.was_deliberate(path, &file.text) {
            return Some(Basis { base: latest, ..Basis::default() });
        }
        let writing = self.accesses.how_written(path.as_str());
        let earlier = latest.as_ref().and_then(|latest| self.earlier_base(path, latest, &file.text, writing));
        if earlier.is_some() && writing != Some(Writing::Filtered) && self.git.is_busy() {
            return None;
        }
        // `git apply` writes as `git restore` does, but is an edit, and leaves the index alone.
        let is_by_git = writing == Some(Writing::OverGits)
            || (self.git.has_indexed_since(&file.stat)
                && (writing == Some(Writing::ByGit) || self.untouched_files().contains(path.as_str())));
        let lacks_received = earlier.is_some();
        let (base, doubt) = match (earlier, writing) {
            (None, _) | (_, Some(Writing::Filtered | Writing::ByGit)) => (latest, None),
            _ if is_by_git => (latest, None),
            (Some((earlier, uptake)), Some(Writing::Blind)) if uptake.seen == 0 => (Some(earlier), None),
            (Some((earlier, _)), _) => (Some(earlier), latest),
        };
        Some(Basis { base, doubt, is_by_git, lacks_received })
    }

    /// The text that `written` seems to come from, if that is not `latest`.
    fn earlier_base(
        &self,
        path: &RoomPath,
        latest: &str,
        written: &str,
        writing: Option<Writing>,
    ) -> Option<(String, Uptake)> {
        let (latest, written) = (to_room_text(latest), to_room_text(written));
        if !latest.is_empty() && written.starts_with(&*latest) && writing == Some(Writing::Blind) {
            // Appending takes no reading. Writing back a text whose end has since been deleted looks the same.
            let appended = &written[latest.len()..];
            let was_there = |text: &str| {
                to_room_text(text)
                    .strip_prefix(&*latest)
                    .is_some_and(|rest| !rest.is_empty() && appended.starts_with(rest))
            };
            self.replaced.runs(path)?.open.iter().find(|text| was_there(text))?;
        }
        let runs = self.replaced.runs(path);
        let first = self.ledger.memory.received.get(path).and_then(|first| self.ledger.version((*first)?));
        let open =
            first.as_deref().into_iter().chain(runs.iter().flat_map(|runs| &runs.open).map(|text| &**text));
        let open: Vec<&str> = open.collect();
        let ended = runs.iter().flat_map(|runs| &runs.ended).map(|(first, last)| (&**first, Some(&**last)));
        let words = Bag::words(&written);
        // Of two that are equally near, the one from the open run counts.
        let mut candidates: Vec<_> = open.iter().map(|text| (*text, None)).chain(ended).collect();
        candidates.retain(|(text, _)| to_room_text(text) != latest);
        candidates.sort_by_cached_key(|(text, _)| Bag::words(text).distance(&words));

        let nearest_open = candidates.iter().position(|(_, last)| last.is_none());
        candidates.truncate(nearest_open.map_or(usize::MAX, |index| index + 1));
        let latest_words = Bag::words(&latest);
        let may_be_anothers_read = |patience| matches!(writing, Some(Writing::AfterReading { gap, age }) if gap > patience && age < OPENED_AFRESH);
        let was_just_read = matches!(writing, Some(Writing::AfterReading { gap, .. }) if gap <= JUST_READ);
        candidates.into_iter().find_map(|(text, last)| {
            // Among repeated lines two diffs can put one change in two places. Counting words cannot.
            let old_words = Bag::words(text);
            let step = old_words.distance(&latest_words);
            if step > 0 && step + latest_words.distance(&words) == old_words.distance(&words) {
                return None;
            }
            let old = to_room_text(text);
            // One formatter is undoing another, and nobody's words are at stake.
            if was_just_read && differ_in_layout(&old, &latest) {
                return None;
            }
            let uptake = Uptake::of(&old, &latest, &written);
            let is_stale = match last.map(to_room_text) {
                // This disk's user may undo their own later writes, so the run itself must be missing.
                Some(last) => {
                    uptake.seen == 0
                        && Uptake::of(&old, &last, &written).is_stale()
                        && Uptake::of(&old, &last, &latest).seen > 0
                }
                None if writing == Some(Writing::Blind) => !uptake.has_all() || uptake.altered > 0,
                None => {
                    uptake.is_stale()
                        || (uptake.may_be_lookalike() && may_be_anothers_read(JUST_READ))
                        || (uptake.seen == 0 && uptake.replaced > 0 && may_be_anothers_read(LATELY_READ))
                }
            };
            if !is_stale {
                return None;
            }
            // A new function has most words of any other, so the nearest text may be one that it never saw.
            let older =
                open.iter().rposition(|it| last.is_none() && *it == text).map_or(&[][..], |at| &open[..at]);
            let is_missed = |pair: &(&&str, &&str)| {
                Uptake::of(&to_room_text(pair.0), &to_room_text(pair.1), &written).is_stale()
            };
            let steps = older.iter().rev().zip([&text].into_iter().chain(older.iter().rev()));
            Some(match steps.take_while(is_missed).last() {
                Some((text, _)) => ((*text).to_owned(), Uptake::of(&to_room_text(text), &latest, &written)),
                None => (text.to_owned(), uptake),
            })
        })
    }

    fn was_deliberate(&self, path: &RoomPath, text: &str) -> bool {
        let file = deliberate_write_file(&self.context.state, path);
        read_json(&file, FORMAT).is_ok_and(|hash| hash == Some(TextHash::of(text)))
    }

    /// Git is asked at most once in a look at the disk.
    fn untouched_files(&mut self) -> &HashSet<String> {
        self.untouched_files.get_or_insert_with(|| self.git.untouched_files())
    }

    /// Call it before the keeper writes `path` for someone else, with what the file holds.
    pub(super) fn note_replacing(&mut self, path: &RoomPath, is_one_of_many: bool) {
        let known = self.ledger.known(path.as_str()).filter(|known| known.stat.is_some());
        // Outside a checkout nothing can take a new file back, and a first copy has many.
        if known.is_none() && self.ledger.memory.checkout.head().is_none() && is_one_of_many {
            return;
        }
        let may_have_been_read = self.accesses.take_was_read(path.as_str()) != Some(false);
        let is_live = self.ledger.memory.live_bases.contains_key(path);
        let text = known.filter(|_| is_live || !is_one_of_many).and_then(|_| self.ledger.base(path.as_str()));
        let first = self.ledger.memory.received.get(path).copied();
        if first.is_none_or(|first| first.is_none() && known.is_some()) {
            let first =
                text.as_ref().map(|text| self.ledger.keep_version(text)).or(known.and_then(|it| it.hash));
            self.ledger.record(Entry::Received(path.clone(), first));
        }
        if let Some(text) = text {
            self.replaced.push(path, &text, may_have_been_read);
        }
    }

    /// Call it when another program's write has been taken in, with the text that it replaced.
    pub(super) fn note_overwritten(&mut self, path: &RoomPath, replaced: &str) {
        let Some(first) = self.ledger.memory.received.get(path) else { return };
        if first.is_some() {
            self.ledger.record(Entry::Received(path.clone(), None));
        }
        self.replaced.end_run(path, replaced);
        self.accesses.await_write(path.as_str());
        // There is seldom one.
        fs::remove_file(deliberate_write_file(&self.context.state, path)).ok();
    }

    /// Takes in another program's write that needs no merge here.
    pub(super) fn accept(
        &mut self,
        path: &RoomPath,
        text: &str,
        stat: Option<crate::disk::Stat>,
        is_live: bool,
    ) {
        let has_run = self.replaced.runs(path).is_some();
        let replaced = has_run.then(|| self.ledger.base(path.as_str())).flatten().unwrap_or_default();
        self.ledger.settle(path, text, stat, is_live);
        self.note_overwritten(path, &replaced);
    }
}
