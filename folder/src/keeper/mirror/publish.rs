//! Sending what has changed on a mirror's disk to the host.

use std::{collections::BTreeMap, time::Duration};

use selvage_protocol::{RoomPath, text::Delta};

use super::Mirror;
use crate::{
    disk::{File, LeftOut, Stat, is_ignore_file, runs_unasked},
    git::{self, Checkout},
    keeper::{
        desk::Desk,
        ledger::{Entry, Sending},
        outside::Outside,
        vanished::Vanished,
    },
    messages::{Changeset, FileChange},
    store::TextHash,
};

/// After Git has moved HEAD, its files have been reported within this time.
pub(super) const GIT_SETTLING: Duration = Duration::from_millis(600);
const GIT_BUSY_WAIT: Duration = Duration::from_millis(100);
const CHANGESET_BYTES: usize = 16 << 20;
const CHANGESET_FILES: usize = 5000;

/// What is on the disk and not in the room.
#[derive(Default)]
pub(super) struct Findings {
    pub files: Vec<FileChange>,
    stats: BTreeMap<RoomPath, Stat>,
    pub deletions: usize,
}

impl Findings {
    fn add_write(
        &mut self,
        desk: &Desk,
        path: RoomPath,
        (base, file): (Option<String>, File),
        moved_from: Option<RoomPath>,
    ) {
        let earlier = desk.ledger.known(moved_from.as_ref().unwrap_or(&path).as_str());
        // A first write that a crash cut short may never have been made, unless all of it is there.
        let is_kept =
            |base: &str| Delta::between(base, &file.text).hunks().iter().all(|hunk| hunk.delete == 0);
        let mut base = base.filter(|base| earlier.is_some() || is_kept(base));
        if let Some(from) = moved_from {
            base = desk.ledger.base(from.as_str());
            self.stats.insert(from.clone(), Stat::default());
            self.files.push(FileChange::Move { from, to: path.clone() });
        }
        let was_executable = earlier.and_then(|known| known.stat).map(|stat| stat.executable);
        let executable = Some(file.stat.executable).filter(|now| Some(*now) != was_executable);
        self.stats.insert(path.clone(), file.stat);
        self.files.push(FileChange::Write { path, base, text: file.text, executable });
    }
}

impl Mirror {
    pub(super) fn is_ready_to_publish(&self, desk: &Desk) -> bool {
        self.question.is_none() && self.retry.is_none() && desk.ledger.memory.sending.is_none()
    }

    pub(super) fn publish(&mut self, desk: &mut Desk) {
        self.await_outcome(desk);
        let is_git_due = self.git_settles.is_some_and(|time| time <= desk.context.now);
        if !self.is_ready_to_publish(desk)
            || (self.changed.is_empty() && !is_git_due && self.first_copy.is_none())
        {
            return;
        }
        let root = desk.context.state.root().to_owned();
        let found = self.gather(desk);
        if !found.files.is_empty() && git::is_settling(&root) {
            self.changed.extend(found.stats.into_keys());
            return self.retry = Some(desk.context.now + GIT_BUSY_WAIT);
        }
        if found.files.is_empty() && !is_git_due && self.first_copy.is_none() {
            return;
        }
        let checkout = Checkout::read(&root);
        if !found.files.is_empty()
            && let Some(question) = self.doubt(desk, &checkout, &found)
        {
            desk.context.alert(format!(
                "paused: {question}. `selvage resume --publish` sends that to everyone; `selvage resume --discard` takes the room's files again"
            ));
            self.question = Some(question);
            return self.changed.extend(found.stats.into_keys());
        }
        if !desk.deferred.is_empty() {
            // What has been put off may be Git's doing too.
            self.git_settles = self.git_settles.map(|_| desk.context.now + GIT_SETTLING);
        } else if self.changed.is_empty() {
            (self.git_settles, self.is_confirmed) = (None, false);
            if checkout != desk.ledger.memory.checkout {
                desk.ledger.record(Entry::Checkout(checkout));
            }
        }
        self.send(desk, found);
    }

    /// Reads the suspects, up to one changeset's worth.
    fn gather(&mut self, desk: &mut Desk) -> Findings {
        let (mut found, mut vanished, mut bytes) = (Findings::default(), Vanished::default(), 0);
        // Known files come first, so that a new one can be recognised as a deleted one that moved.
        let (known, new): (Vec<_>, Vec<_>) =
            self.changed.iter().cloned().partition(|path| desk.ledger.known(path.as_str()).is_some());
        for path in known.iter().chain(&new) {
            if bytes > CHANGESET_BYTES || found.files.len() + vanished.len() >= CHANGESET_FILES {
                break;
            }
            self.changed.remove(path);
            self.unsendable.remove(path);
            if desk.ledger.memory.is_private(path.as_str()) {
                desk.note_withheld(path);
                continue;
            }
            if !self.allow_config && runs_unasked(path.as_str()) {
                continue;
            }
            match desk.examine(path) {
                Some(Outside::Gone { path, reason: None }) if self.is_offered(desk, &path) => {
                    vanished.add(desk, path)
                }
                Some(Outside::Gone { path, reason }) => self.note_unshared(desk, path, reason),
                Some(Outside::Written { path, base, file }) if !self.is_in_step(desk, &path, &file) => {
                    bytes += file.text.len() * 2;
                    let is_new =
                        desk.ledger.known(path.as_str()).is_none() && !self.remote.contains_key(&path);
                    let moved_from = if is_new { vanished.take(&file) } else { None };
                    found.add_write(desk, path, (base, file), moved_from);
                }
                // It may be our own write from before a crash, which the room has since moved on from.
                _ => drop(self.stale.insert(path.clone())),
            }
        }
        let mut deletions = Vec::new();
        for path in vanished.rest() {
            if !desk.awaits_return(&path) {
                found.stats.insert(path.clone(), Stat::default());
                let base = Some(desk.ledger.base(path.as_str()).unwrap_or_default());
                deletions.push(FileChange::Delete { path, base });
            }
        }
        found.deletions = deletions.len();
        // Deletions come first, since a file may be taking the place of a directory.
        found.files.splice(..0, deletions);
        found
    }

    /// A file has gone that the room lacks too, or is there and cannot be shared for this `reason`.
    fn note_unshared(&mut self, desk: &mut Desk, path: RoomPath, reason: Option<LeftOut>) {
        let is_known = desk.ledger.known(path.as_str()).is_some();
        match reason {
            Some(reason) if desk.context.disk.admits(&path).is_ok() => {
                if is_known || self.first_copy.is_none() {
                    desk.context.alert(format!("{path} is not sent to the room: it is {reason}"));
                }
                if is_known {
                    self.unsendable.insert(path);
                }
            }
            _ if is_known => {
                desk.forget(&path);
                desk.ledger.record(Entry::Private(path.to_string(), reason.is_some()));
            }
            _ => {}
        }
    }

    /// Settles a file that needs no sending: the host has the same, or a power cut emptied it.
    fn is_in_step(&mut self, desk: &mut Desk, path: &RoomPath, file: &File) -> bool {
        let is_hosts = self.remote.get(path).is_some_and(|version| {
            version.hash == TextHash::of(&file.text) && version.executable == file.stat.executable
        });
        let known = desk.ledger.known(path.as_str());
        let is_same_write = |stat: Stat| {
            (stat.inode, stat.mtime_ns) == (file.stat.inode, file.stat.mtime_ns) && stat.size > 0
        };
        let was_emptied =
            file.text.is_empty() && known.and_then(|known| known.stat).is_some_and(is_same_write);
        let is_in_step = (is_hosts && (known.is_none() || desk.text(path).is_none())) || was_emptied;
        if is_in_step {
            desk.ledger.settle(path, &file.text, Some(file.stat), false);
            self.stale.insert(path.clone());
        }
        is_in_step
    }

    fn send(&mut self, desk: &mut Desk, Findings { files, stats, .. }: Findings) {
        let Some(first) = files.first() else { return };
        if desk.writes_read_only {
            for path in stats.keys() {
                self.take_back(desk, path, Some("this mirror is read-only"));
            }
            return;
        }
        if files.iter().any(|file| is_ignore_file(file.path().as_str())) {
            desk.release_withheld();
        }
        if self.holding.is_some() {
            return self.merge_here(desk, files, &stats);
        }
        let author = desk.writer_of(first.path());
        let is_one_writer = files.iter().all(|file| desk.writer_of(file.path()) == author);
        let mut changeset = Changeset::new("", files);
        changeset.author = Some(if is_one_writer { author } else { desk.disk_author() });
        // It is on the disk already, so no claim can hold it back.
        changeset.force = true;
        desk.ledger.record(Entry::Sending(Some(Sending { changeset, stats })));
        let stored = desk.ledger.commit();
        desk.complain(stored);
        self.await_outcome(desk);
    }
}
