//! Typing that was made offline for a text that has since become another: on another branch, or in a file
//! that was deleted and created again.
//!
//! The document would merge it all the same. So the host numbers such breaks, a seat that returns says
//! which it last knew of, and typing from before a break is taken out again and kept as a conflict.

use std::time::{Duration, Instant};

use selvage_protocol::{Change, Origin, RoomPath, unique_id};

use super::{Host, guard::nobody};
use crate::{
    keeper::{
        conflicts::Choice,
        desk::Desk,
        ledger::{Entry, Ledger},
    },
    messages::ConflictKind,
};

/// Guests pass on what was typed while the host was away within this time of its return.
const PASSING_ON: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Displaced {
    /// Set if the host came back on another branch.
    passed_on_until: Option<Instant>,
}

impl Host {
    /// Starts an era if the branch is not that of the last.
    pub(super) fn note_branch(&mut self, desk: &mut Desk, branch: &str) {
        let last = desk.ledger.memory.branches.values().next_back();
        if last.is_none_or(|last| last != branch) {
            if last.is_some() && !self.has_started {
                self.displaced.passed_on_until = Some(desk.context.now + PASSING_ON);
            }
            desk.ledger.record(Entry::Branch(branch.to_owned()));
        }
    }

    pub(super) fn take_out_displaced(&mut self, desk: &mut Desk, change: &Change) {
        let (memory, path) = (&desk.ledger.memory, &change.path);
        let Some(before) = change.before.as_ref().filter(|_| memory.live_bases.contains_key(path)) else {
            return;
        };
        let is_passed_on = change.origin == Origin::History
            && self.displaced.passed_on_until.is_some_and(|until| desk.context.now < until);
        let branch_in = |era| memory.branches.range(..=era).next_back().map(|(_, branch)| branch);
        let is_reborn = |path: &RoomPath, era| memory.reborn.get(path).is_some_and(|reborn| era < *reborn);
        let kind = match change.offline_since {
            _ if is_passed_on => ConflictKind::OtherBranch,
            Some(era) if branch_in(era).is_some_and(|it| Some(it) != branch_in(memory.era)) => {
                ConflictKind::OtherBranch
            }
            Some(era) if is_reborn(path, era) => ConflictKind::EditOfDeleted,
            _ => return self.returns.note(change, desk.context.now),
        };
        let author = change.author.clone().unwrap_or_else(nobody);
        if self.guard.check(desk, path, &author).is_err() {
            return;
        }
        let choice =
            Choice { kind, kept: Some(before.text.to_string()), other: Some(change.after.text.to_string()) };
        let entries = desk.conflict_entries(path, &author, None, Some(choice));
        let (undo, disk) = (change.delta.invert(&before.text), desk.disk_author());
        let note = |ledger: &mut Ledger| ledger.record_all(entries);
        // If the journal is failing, the typing stays where it is, and the user has been told of that.
        desk.edit((&disk, &unique_id()), path, (&change.after, &undo), note).ok();
    }
}
