//! Writing the room's text to the disk.

use std::time::Duration;

use selvage_protocol::{RoomPath, Snapshot, text::to_file_text};

use super::{desk::Desk, ledger::Entry};
use crate::{
    disk::{DiskError, Expect, Stat, WriteOptions},
    messages::OnDisk,
};

/// Lets the frames of one edit, such as a deletion and an insertion, arrive together.
const SETTLE: Duration = Duration::from_millis(5);
/// While typing goes on, a file is written no more often than this, and large ones less often.
const LEAST_GAP: Duration = Duration::from_millis(60);
const GAP_PER_KIB: Duration = Duration::from_micros(400);
const RETRY_GAP: Duration = Duration::from_secs(2);
const PAUSED: &str = "open in an editor, which writes it when it saves";

/// How to replace a file.
#[derive(Clone, Copy)]
pub(super) struct Replacing {
    pub is_live: bool,
    pub executable: Option<bool>,
    /// Off for many files at once, which would each wait for the disk.
    pub durable: bool,
}

impl Desk {
    pub(super) fn mark_dirty(&mut self, path: &RoomPath) {
        let soon = self.context.now + SETTLE;
        let due = self.next_writes.get(path).map_or(soon, |next| soon.max(*next));
        let planned = self.dirty.entry(path.clone()).or_insert(due);
        *planned = due.min(*planned);
    }

    /// The files that are due to be written; with `flushes`, all that ever will be.
    pub(super) fn take_dirty(&mut self, flushes: bool) -> Vec<RoomPath> {
        let now = self.context.now;
        if flushes {
            self.dirty.extend(self.behind.files.keys().map(|path| (path.clone(), now)));
        }
        self.dirty.extract_if(.., |_, due| flushes || *due <= now).map(|(path, _)| path).collect()
    }

    /// Brings a live file up to `snapshot`. Nothing, if another program has changed it, which must
    /// be merged first.
    pub(super) fn write_back(
        &mut self,
        path: &RoomPath,
        snapshot: &Snapshot,
        overrides_pause: bool,
    ) -> Option<OnDisk> {
        self.dirty.remove(path);
        let base = self.ledger.base(path.as_str()).unwrap_or_default();
        let text = to_file_text(&snapshot.text.to_string(), &base);
        let exists = self.ledger.known(path.as_str()).is_some_and(|known| known.stat.is_some());
        let gap = LEAST_GAP + GAP_PER_KIB * u32::try_from(text.len() >> 10).unwrap_or(u32::MAX);
        self.next_writes.insert(path.clone(), self.context.now + gap);

        let outcome = if exists && text == base {
            OnDisk::Written
        } else if exists && self.is_paused(path) && !overrides_pause {
            OnDisk::Paused
        } else if let Some(until) =
            self.saves.expected_until(self.context.now, path).filter(|_| !overrides_pause)
        {
            self.dirty.insert(path.clone(), until);
            OnDisk::Paused
        } else {
            match self.replace(path, &text, Replacing { is_live: true, executable: None, durable: true }) {
                Ok(_) => OnDisk::Written,
                Err(DiskError::Changed) => {
                    self.look_again(path);
                    self.dirty.insert(path.clone(), self.context.now + RETRY_GAP);
                    return None;
                }
                Err(error) => {
                    self.dirty.insert(path.clone(), self.context.now + RETRY_GAP);
                    OnDisk::Refused(error.to_string())
                }
            }
        };
        self.note_on_disk(path, &outcome);
        Some(outcome)
    }

    pub(super) fn note_on_disk(&mut self, path: &RoomPath, outcome: &OnDisk) {
        match outcome {
            OnDisk::Written => drop(self.behind.files.remove(path)),
            OnDisk::Paused => drop(self.behind.files.insert(path.clone(), PAUSED.to_owned())),
            OnDisk::Refused(reason) => {
                if self.behind.files.insert(path.clone(), reason.clone()).as_ref() != Some(reason) {
                    let alert =
                        format!("cannot write {path}: {reason}; its text stays in the room until it can be");
                    self.context.alert(alert);
                }
            }
        }
    }

    /// Replaces the version of a file that the ledger knows, or creates one that it does not. The
    /// journal says so first: after a crash, the new text would otherwise pass for an outside write.
    pub(super) fn replace(&mut self, path: &RoomPath, text: &str, how: Replacing) -> Result<Stat, DiskError> {
        if !self.context.is_host {
            self.withhold_ignored(path);
        }
        self.note_replacing(path, !how.durable);
        let stat = self.ledger.stat(path).filter(|_| !self.absent.contains(path));
        let earlier_intent = self.ledger.memory.intents.get(path).cloned();
        self.ledger.intend(path, text);
        self.ledger.take_updates(&mut self.context.room.lock());
        let stored = if how.durable { self.ledger.sync() } else { self.ledger.commit() };
        let options = WriteOptions {
            executable: how.executable,
            read_only: self.writes_read_only,
            expect: stat.map_or(Expect::Absent, Expect::Stat),
            durable: how.durable,
            modified: stat.and_then(|stat| self.time_kept_back(path, stat)),
        };
        let written = stored.map_err(|error| DiskError::Io(std::io::Error::other(error)));
        let written = written.and_then(|()| self.context.disk.write(path, text, options));
        match &written {
            Ok(new_stat) => {
                self.accesses.await_write(path.as_str());
                self.absent.remove(path);
                self.ledger.settle(path, text, Some(*new_stat), how.is_live);
                if stat.is_some() && self.context.disk.has_other_names(path) {
                    // No watcher reports that the file's other names have changed too.
                    let files = self.ledger.memory.files.iter();
                    let links = files
                        .filter(|(_, known)| known.stat.is_some_and(|stat| stat.inode == new_stat.inode));
                    self.touched.extend(links.map(|(path, _)| path.to_string()));
                }
            }
            // As after a crash, the file may hold either text.
            Err(DiskError::Unfinished(_)) => {}
            Err(_) => self.ledger.record(Entry::Intend(path.clone(), earlier_intent)),
        }
        written
    }

    /// Drops all that is known of a file.
    pub(super) fn forget(&mut self, path: &RoomPath) {
        self.ledger.record(Entry::Forget(path.clone()));
        self.dirty.remove(path);
        self.next_writes.remove(path);
        self.awaited_returns.remove(path);
        self.behind.files.remove(path);
        self.absent.remove(path);
        self.replaced.forget(path);
    }
}
