//! Sending what has changed on a mirror's disk to the host, and asking first when it looks unmeant.

use std::{collections::BTreeMap, time::Duration};

use selvage_protocol::{Refusal, RoomPath};

use super::Mirror;
use crate::{
    disk::{Expect, File, Stat},
    git::{self, Checkout, Disturbance},
    keeper::{
        desk::Desk,
        ledger::{Entry, Sending},
        outside::Outside,
        vanished::Vanished,
    },
    messages::{Changeset, FileChange, FileOutcome, Outcome},
    store::TextHash,
};

/// After Git has moved HEAD, its files have been reported within this time.
pub(super) const GIT_SETTLING: Duration = Duration::from_millis(600);
const GIT_BUSY_WAIT: Duration = Duration::from_millis(100);
const CHANGESET_BYTES: usize = 16 << 20;
const CHANGESET_FILES: usize = 5000;
/// This many deletions in a few seconds ask first, as do five that are most of the folder.
const MANY_DELETIONS: usize = 20;
const FEW_DELETIONS: usize = 5;
const DELETION_WINDOW: Duration = Duration::from_secs(5);

/// What is on the disk and not in the room.
#[derive(Default)]
struct Findings {
    files: Vec<FileChange>,
    stats: BTreeMap<RoomPath, Stat>,
    deletions: usize,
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
        if self.changed.is_empty() {
            (self.git_settles, self.is_confirmed) = (None, false);
            if checkout != desk.ledger.memory.checkout {
                desk.ledger.record(Entry::Checkout(checkout));
            }
        }
        self.send(desk, found);
    }

    pub(super) fn resume(&mut self, desk: &mut Desk, publish: bool) -> Result<(), Refusal> {
        self.question
            .take()
            .ok_or_else(|| Refusal::new(Refusal::BAD_REQUEST, "this mirror is not paused"))?;
        desk.touched.insert(String::new());
        self.changed.extend(desk.survey().suspects);
        self.recent_deletions.clear();
        self.is_confirmed = publish;
        if !publish {
            for path in std::mem::take(&mut self.changed) {
                if !desk.ledger.memory.is_private(path.as_str()) && desk.examine(&path).is_some() {
                    self.take_back(desk, &path, None);
                }
            }
        }
        desk.ledger.record(Entry::Checkout(Checkout::read(desk.context.state.root())));
        Ok(())
    }

    fn doubt(&mut self, desk: &Desk, checkout: &Checkout, found: &Findings) -> Option<String> {
        if self.is_confirmed || desk.writes_read_only {
            return None;
        }
        let now = desk.context.now;
        self.recent_deletions.retain(|time| *time + DELETION_WINDOW > now);
        self.recent_deletions.extend(std::iter::repeat_n(now, found.deletions));
        let deletions = self.recent_deletions.len();
        let what = match checkout.disturbance_since(&desk.ledger.memory.checkout) {
            Some(Disturbance::Switched) => "switched to another branch or commit",
            Some(Disturbance::Stashed) => "used its stash",
            Some(Disturbance::Reset) => "was reset",
            Some(Disturbance::Rebased) => "was rebased",
            None if found.deletions == 0 => return None,
            None if deletions >= MANY_DELETIONS
                || (deletions >= FEW_DELETIONS && deletions * 2 > self.remote.len()) =>
            {
                return Some(format!("{deletions} files were deleted here"));
            }
            None => return None,
        };
        Some(format!("this checkout {what}, and {} file(s) changed", found.files.len()))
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
            let is_known = desk.ledger.known(path.as_str()).is_some();
            let is_ours = !desk.ledger.memory.is_private(path.as_str())
                && (self.allow_config || !crate::disk::runs_unasked(path.as_str()));
            match is_ours.then(|| desk.examine(path)).flatten() {
                Some(Outside::Gone { path, reason: None }) if is_known && self.is_offered(desk, &path) => {
                    vanished.add(desk, path)
                }
                Some(Outside::Gone { path, reason }) => {
                    if let Some(reason) = reason
                        .filter(|_| desk.context.disk.admits(&path).is_ok() && self.first_copy.is_none())
                    {
                        desk.context.alert(format!("{path} is not sent to the room: it is {reason}"));
                    }
                    if is_known {
                        desk.forget(&path);
                        desk.ledger.record(Entry::Private(path.to_string(), reason.is_some()));
                    }
                }
                Some(Outside::Written { path, base, file }) if !self.is_in_step(desk, &path, &file) => {
                    bytes += file.text.len() * 2;
                    found.stats.insert(path.clone(), file.stat);
                    let mut base = base.filter(|_| is_known);
                    let mut stat = desk.ledger.known(path.as_str()).and_then(|known| known.stat);
                    if let Some(from) = (!is_known && !self.remote.contains_key(&path))
                        .then(|| vanished.take(&file))
                        .flatten()
                    {
                        (base, stat) = (
                            desk.ledger.base(from.as_str()),
                            desk.ledger.known(from.as_str()).and_then(|known| known.stat),
                        );
                        found.stats.insert(from.clone(), Stat::default());
                        found.files.push(FileChange::Move { from, to: path.clone() });
                    }
                    let executable = Some(file.stat.executable)
                        .filter(|now| Some(*now) != stat.map(|stat| stat.executable));
                    found.files.push(FileChange::Write { path, base, text: file.text, executable });
                }
                _ => {}
            }
        }
        let deletions = vanished.rest().map(|path| {
            found.stats.insert(path.clone(), Stat::default());
            FileChange::Delete { base: Some(desk.ledger.base(path.as_str()).unwrap_or_default()), path }
        });
        // Deletions come first, since a file may be taking the place of a directory.
        let deletions: Vec<_> = deletions.collect();
        found.deletions = deletions.len();
        found.files.splice(..0, deletions);
        found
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
            return stats
                .keys()
                .for_each(|path| self.take_back(desk, path, Some("this mirror is read-only")));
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

    /// Sends the stored changeset until it is answered, across restarts too.
    fn await_outcome(&mut self, desk: &mut Desk) {
        let Some(sending) = desk.ledger.memory.sending.as_ref().filter(|_| self.retry.is_none()) else {
            return;
        };
        let mut seat = desk.context.room.lock();
        let ticket = self.sending.get_or_insert_with(|| seat.ask(&sending.changeset));
        let Some(answer) = seat.take_answer(ticket) else { return };
        drop(seat);
        self.sending = None;
        let sending = sending.clone();
        match answer {
            Ok(outcome) => self.take_outcome(desk, sending, &outcome),
            Err(refusal) if refusal.code == Refusal::READ_ONLY => {
                sending.stats.keys().for_each(|path| self.take_back(desk, path, Some(&refusal.message)));
            }
            Err(refusal) => {
                return self
                    .try_later(desk, &format!("the host has not taken this disk's changes yet: {refusal}"));
            }
        }
        desk.ledger.record(Entry::Sending(None));
    }

    fn take_outcome(&mut self, desk: &mut Desk, Sending { changeset, stats }: Sending, outcome: &Outcome) {
        // What the host made of them may be in a notice that is still to be read.
        self.awaited_revision = outcome.revision.unwrap_or_default();
        for (change, FileOutcome { refusal, overlaps, .. }) in changeset.files.iter().zip(&outcome.files) {
            match (change, refusal) {
                (_, Some(refusal)) => {
                    change.paths().for_each(|path| self.take_back(desk, path, Some(&refusal.message)))
                }
                (FileChange::Write { path, text, .. }, None) => {
                    let is_live = desk.ledger.memory.live_bases.contains_key(path);
                    desk.ledger.settle(path, text, stats.get(path).copied(), is_live);
                    desk.replaced.forget(path);
                    if let Some(overlap) = overlaps.first() {
                        desk.context.alert(format!(
                            "{path}: this disk's change met another at {overlap}; both are kept"
                        ));
                    }
                }
                (FileChange::Delete { path, .. } | FileChange::Move { from: path, .. }, None) => {
                    desk.forget(path)
                }
            }
        }
        desk.touched.extend(stats.keys().map(RoomPath::to_string));
        self.stale.extend(stats.into_keys());
    }

    /// Gives up this disk's change to a file, keeping its text, so that the room's comes down again.
    pub(super) fn take_back(&mut self, desk: &mut Desk, path: &RoomPath, why: Option<&str>) {
        self.stale.insert(path.clone());
        let Ok(Some(file)) = desk.context.disk.read(path) else {
            why.filter(|_| self.remote.contains_key(path))
                .into_iter()
                .for_each(|why| desk.context.alert(format!("{path} is restored: {why}")));
            return desk.forget(path);
        };
        if !self.is_offered(desk, path) && desk.ledger.known(path.as_str()).is_none() {
            why.into_iter()
                .for_each(|why| desk.context.alert(format!("{path} stays on this disk only: {why}")));
            return desk.ledger.record(Entry::Private(path.to_string(), true));
        }
        let kept = match why {
            Some(why) => {
                desk.discard(path, &file.text, &format!("the change made here was not taken ({why})"))
            }
            None => desk.put_in_trash(path, &file.text, "discarded when the mirror was resumed").map(drop),
        };
        if kept.is_ok()
            && !self.is_offered(desk, path)
            && desk.context.disk.remove(path, Expect::Stat(file.stat)).is_ok()
        {
            desk.forget(path);
        } else if kept.is_ok() {
            desk.ledger.settle(path, &file.text, Some(file.stat), false);
            desk.replaced.forget(path);
        }
        desk.complain(kept);
    }
}
