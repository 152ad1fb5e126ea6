//! Sending what has changed on a mirror's disk to the host.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use selvage_protocol::{
    RoomPath,
    text::{Delta, to_room_text},
};

use super::{Mirror, pause::Question};
use crate::{
    disk::{File, LeftOut, Stat},
    keeper::{
        desk::Desk,
        ledger::{Entry, Sending},
        outside::{Outside, Written, is_under},
        vanished::{Arrival, Vanished},
    },
    messages::{Changeset, FileChange},
    store::TextHash,
};

/// After Git has moved HEAD, its files have been reported within this time.
pub(super) const GIT_SETTLING: Duration = Duration::from_millis(600);
const GIT_BUSY_WAIT: Duration = Duration::from_millis(100);
/// Under a lock that is passed over, files must rest this long, in case a slow checkout still holds it.
const REST_UNDER_STALE_LOCK: Duration = Duration::from_secs(1);
const CHANGESET_BYTES: usize = 16 << 20;
const CHANGESET_FILES: usize = 5000;

/// What is on the disk and not in the room.
#[derive(Default)]
pub(super) struct Findings {
    pub files: Vec<FileChange>,
    pub stats: BTreeMap<RoomPath, Stat>,
    /// As in a [`Changeset`].
    pub doubts: BTreeMap<RoomPath, String>,
    /// The files that Git wrote over others' work, with whether each is known to lack that.
    pub by_git: BTreeMap<RoomPath, bool>,
    /// Live files that have gone, and are given a moment to come back.
    pub awaited: Vec<RoomPath>,
}

impl Findings {
    fn add_write(&mut self, desk: &Desk, (Written { path, basis, file }, moved_from): Arrival) {
        // A file cannot be moved to below itself, or over the directory that holds it.
        let is_nested = |from: &RoomPath| {
            is_under(path.as_str(), from.as_str()) || is_under(from.as_str(), path.as_str())
        };
        if let Some(from) = moved_from.clone().filter(is_nested) {
            self.add_deletion(desk, from);
            return self.add_write(desk, (Written { path, basis, file }, None));
        }
        self.doubts.extend(basis.doubt.map(|later| (path.clone(), later)));
        if basis.is_by_git {
            self.by_git.insert(path.clone(), basis.lacks_received);
        }
        let earlier = desk.ledger.known(moved_from.as_ref().unwrap_or(&path).as_str());
        // A first write that a crash cut short may never have been made, unless all of it is there.
        let is_kept =
            |base: &str| Delta::between(base, &file.text).hunks().iter().all(|hunk| hunk.delete == 0);
        let mut base = basis.base.filter(|base| earlier.is_some() || is_kept(base));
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

    fn add_deletion(&mut self, desk: &Desk, path: RoomPath) {
        self.stats.insert(path.clone(), Stat::default());
        let base = Some(desk.ledger.base(path.as_str()).unwrap_or_default());
        self.files.push(FileChange::Delete { path, base });
    }

    /// Whether Git may still be making these changes.
    fn await_git(&self, desk: &Desk) -> bool {
        let is_fresh = |stat: &Stat| {
            let written =
                SystemTime::UNIX_EPOCH + Duration::from_nanos(stat.mtime_ns.try_into().unwrap_or(0));
            written.elapsed().is_ok_and(|age| age < REST_UNDER_STALE_LOCK)
        };
        desk.git.is_settling() || (desk.git.stale_lock().is_some() && self.stats.values().any(is_fresh))
    }
}

impl Mirror {
    pub(super) fn is_ready_to_publish(&self, desk: &Desk) -> bool {
        self.retry.is_none() && desk.ledger.memory.sending.is_none()
    }

    pub(super) fn publish(&mut self, desk: &mut Desk) {
        self.await_outcome(desk);
        let is_git_due = self.git_settles.is_some_and(|time| time <= desk.context.now);
        let is_routine = is_git_due || self.first_copy.is_some();
        let is_due = match &self.question {
            Some(Question::Undone(_)) => self.may_resume,
            Some(Question::OtherBranch(_)) => {
                self.may_resume || Self::host_branch(desk) == desk.ledger.memory.host_branch
            }
            None => is_routine || !self.changed.is_empty(),
        };
        if !is_due || !self.is_ready_to_publish(desk) {
            return;
        }
        let (found, was_paused) = (self.gather(desk), self.question.is_some());
        if (was_paused || !found.files.is_empty()) && found.await_git(desk) {
            self.changed.extend(found.stats.into_keys());
            return self.retry = Some(desk.context.now + GIT_BUSY_WAIT);
        }
        if found.files.is_empty() && !is_routine && !was_paused {
            return;
        }
        self.may_resume = false;
        let checkout = desk.git.checkout();
        // What has been put off may be the pause's cause.
        let undecided = || self.question.clone().filter(|_| !desk.deferred.is_empty());
        self.question = undecided().or_else(|| self.doubt(desk, &checkout, &found));
        if self.question.is_some() {
            return self.changed.extend(found.stats.into_keys());
        }
        // A pull brings what the host may have pulled too.
        let may_repeat = desk.is_restored || checkout.has_pulled_since(&desk.ledger.memory.checkout);
        if !desk.deferred.is_empty() {
            // What has been put off may be Git's doing too.
            self.git_settles = self.git_settles.map(|_| desk.context.now + GIT_SETTLING);
        } else if self.changed.is_empty() {
            (self.git_settles, self.is_confirmed) = (None, false);
            desk.note_checkout(checkout);
        }
        self.send(desk, found, may_repeat);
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
            if self.is_still_proposed(desk, path) {
                continue;
            }
            match desk.examine(path) {
                Some(Outside::Gone { path, reason: None }) if self.is_offered(desk, &path) => {
                    vanished.add(desk, path)
                }
                Some(Outside::Gone { path, reason }) => self.note_unshared(desk, path, reason),
                Some(Outside::Written(written)) if !self.is_in_step(desk, path, &written.file) => {
                    bytes += written.file.text.len() * 2;
                    let is_new =
                        desk.ledger.known(path.as_str()).is_none() && !self.remote.contains_key(path);
                    if let Some(arrival) =
                        if is_new { vanished.match_exactly(written) } else { Some((written, None)) }
                    {
                        found.add_write(desk, arrival);
                    }
                }
                // It may be our own write from before a crash, which the room has since moved on from.
                _ => drop(self.stale.insert(path.clone())),
            }
        }
        vanished.match_changed(desk).into_iter().for_each(|arrival| found.add_write(desk, arrival));
        for path in vanished.rest() {
            let is_displaced = |other: &RoomPath| {
                is_under(other.as_str(), path.as_str()) || is_under(path.as_str(), other.as_str())
            };
            let is_live = desk.ledger.memory.live_bases.contains_key(&path);
            if is_live && !found.stats.keys().any(is_displaced) && desk.awaits_return(&path) {
                found.awaited.push(path);
            } else {
                found.add_deletion(desk, path);
            }
        }
        // What goes comes first, since a file may be taking the place of a directory.
        found.files.sort_by_key(|change| match change {
            FileChange::Delete { .. } => 0,
            FileChange::Move { .. } => 1,
            FileChange::Write { .. } => 2,
        });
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
        let is_rooms =
            desk.text(path).is_none_or(|live| known.is_none() || live.text == *to_room_text(&file.text));
        let is_in_step = (is_hosts && is_rooms) || was_emptied;
        if is_in_step {
            let is_live =
                !was_emptied && desk.ledger.memory.live_bases.contains_key(path) && desk.text(path).is_some();
            desk.accept(path, &file.text, Some(file.stat), is_live);
            self.stale.insert(path.clone());
        }
        is_in_step
    }

    fn send(&mut self, desk: &mut Desk, found: Findings, may_repeat: bool) {
        let Findings { files, stats, .. } = &found;
        let Some(first) = files.first() else { return };
        if desk.writes_read_only {
            for path in stats.keys() {
                self.take_back(desk, path, Some("this mirror is read-only"));
            }
            return;
        }
        for change in files {
            if let FileChange::Write { path, base, text, .. } = change {
                desk.release_withheld(path, base.as_deref().unwrap_or_default(), text);
            }
        }
        if self.holding.is_some() {
            return self.merge_here(desk, found);
        }
        let author = desk.writer_of(first.path());
        let is_one_writer = files.iter().all(|file| desk.writer_of(file.path()) == author);
        let Findings { files, stats, doubts, .. } = found;
        let branch = desk.ledger.memory.host_branch.clone();
        let mut changeset = Changeset { doubts, branch, may_repeat, ..Changeset::new("", files) };
        changeset.author = Some(if is_one_writer { author } else { desk.disk_author() });
        // It is on the disk already, so no claim can hold it back.
        changeset.force = true;
        changeset.released = desk.released_among(&changeset.files);
        desk.ledger.record(Entry::Sending(Some(Sending { changeset, stats })));
        let stored = desk.ledger.commit();
        desk.complain(stored);
        self.await_outcome(desk);
    }
}
