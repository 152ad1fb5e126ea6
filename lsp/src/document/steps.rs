//! The steps by which a buffer came to its text, for working out what its user wants undone.
//!
//! An editor puts the room's edits in its history like the user's own. Its undo therefore returns
//! to an earlier text of this list, and the steps that it passes tell what the user meant.

use std::collections::VecDeque;

use selvage_protocol::reconcile::UndoMark;

use super::past::Fingerprint;

const MOST_STEPS: usize = 50_000;

#[derive(Default)]
pub(super) struct Steps(VecDeque<Step>);

struct Step {
    before: Fingerprint,
    /// Absent for the room's edit, and for one of the user's that has been undone.
    own: Option<Own>,
}

#[derive(Clone, Copy)]
pub(super) struct Own {
    /// The place in the user's undo history just before this step.
    pub mark: UndoMark,
    /// Whether it began a change, as the first key of a word does.
    pub starts_change: bool,
}

impl Steps {
    pub(super) fn push(&mut self, before: Fingerprint, own: Option<Own>) {
        if self.0.len() == MOST_STEPS {
            self.0.pop_front();
        }
        self.0.push_back(Step { before, own });
    }

    /// Whether only the user's own steps have come since this text, if the buffer ever had it.
    pub(super) fn are_own_since(&self, text: Fingerprint) -> Option<bool> {
        Some(self.0.range(self.find(text)?..).all(|step| step.own.is_some()))
    }

    /// The editor has gone back to this text. Answers the mark to undo to.
    ///
    /// Over the user's own steps alone, the editor knows best where a change began. The room's
    /// edits cut its steps short, so after one of those the whole of the latest change goes.
    pub(super) fn return_to(&mut self, text: Fingerprint) -> Option<UndoMark> {
        let passed = self.0.split_off(self.find(text).unwrap_or(self.0.len()));
        match passed.iter().find_map(|step| step.own) {
            Some(first) if first.starts_change || passed.iter().all(|step| step.own.is_some()) => {
                Some(first.mark)
            }
            first => self.take_latest_change().or(first.map(|first| first.mark)),
        }
    }

    /// Counts the user's latest change as undone, and answers the mark before it.
    pub(super) fn take_latest_change(&mut self) -> Option<UndoMark> {
        let mut earliest = None;
        for own in self.0.iter_mut().rev().filter_map(|step| step.own.take()) {
            earliest = Some(own.mark);
            if own.starts_change {
                break;
            }
        }
        earliest
    }

    fn find(&self, text: Fingerprint) -> Option<usize> {
        self.0.iter().rposition(|step| step.before == text)
    }
}
