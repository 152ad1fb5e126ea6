//! Waiting for the host's answer to a mirror's changeset, and living with it.

use std::collections::BTreeSet;

use selvage_protocol::{Refusal, RoomPath};

use super::{Mirror, RETRY};
use crate::{
    disk::Expect,
    keeper::{
        desk::Desk,
        ledger::{Entry, Sending},
    },
    messages::{FileChange, FileOutcome, Outcome, code},
};

impl Mirror {
    /// Sends the stored changeset until it is answered, across restarts too.
    pub(super) fn await_outcome(&mut self, desk: &mut Desk) {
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
                for path in sending.stats.keys() {
                    self.take_back(desk, path, Some(&refusal.message));
                }
            }
            // It is weighed again once the host has said where it is.
            Err(refusal) if refusal.code == code::OTHER_BRANCH => {
                self.changed.extend(sending.stats.into_keys());
                self.retry = Some(desk.context.now + RETRY / 10);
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
        let mut put_off = BTreeSet::new();
        for (change, FileOutcome { refusal, .. }) in changeset.files.iter().zip(&outcome.files) {
            match (change, refusal) {
                // What follows a move that is put off must wait for it.
                _ if put_off.contains(change.path()) => {}
                // The host's disk is full or busy. This one keeps the change, and offers it again.
                (_, Some(refusal)) if refusal.code == code::DISK => {
                    desk.context.alert(format!("the host cannot take {} yet: {refusal}", change.path()));
                    put_off.extend(change.paths().cloned());
                }
                (_, Some(refusal)) if refusal.code == code::PROPOSED => {
                    self.note_proposed(desk, change, &stats, &refusal.message);
                }
                (_, Some(refusal)) => {
                    for path in change.paths() {
                        self.take_back(desk, path, Some(&refusal.message));
                    }
                }
                (FileChange::Write { path, text, .. }, None) => {
                    let is_live = desk.ledger.memory.live_bases.contains_key(path);
                    desk.accept(path, text, stats.get(path).copied(), is_live);
                }
                (FileChange::Delete { path, .. } | FileChange::Move { from: path, .. }, None) => {
                    desk.forget(path)
                }
            }
        }
        for path in stats.keys() {
            if put_off.contains(path) {
                desk.defer(path, RETRY);
            } else {
                desk.touched.insert(path.to_string());
            }
        }
        self.stale.extend(stats.into_keys());
    }

    /// Gives up this disk's change to a file, keeping its text, so that the room's comes down again.
    pub(super) fn take_back(&mut self, desk: &mut Desk, path: &RoomPath, why: Option<&str>) {
        self.stale.insert(path.clone());
        let Ok(Some(file)) = desk.context.disk.read(path) else {
            if let Some(why) = why
                && self.remote.contains_key(path)
            {
                desk.context.alert(format!("{path} is restored: {why}"));
            }
            return desk.forget(path);
        };
        let is_known =
            desk.ledger.known(path.as_str()).is_some() || desk.ledger.memory.received.contains_key(path);
        if !self.is_offered(desk, path) && !is_known {
            if let Some(why) = why {
                desk.context.alert(format!("{path} stays on this disk only: {why}"));
            }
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
            Self::note_received(desk, [path]);
        } else if kept.is_ok() {
            desk.accept(path, &file.text, Some(file.stat), false);
        }
        desk.complain(kept);
    }
}
