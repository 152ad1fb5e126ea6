//! Recognising a text that a buffer held before. LSP reports an undo, a reload and a completion's
//! rollback as it does typing, and only the text that they return to gives them away.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

/// As many as the reconciler can roll back.
const MOST_STATES: usize = 2000;

#[derive(Default)]
pub(super) struct Past {
    states: VecDeque<State>,
    /// How many of the room's edits the buffer has taken.
    edits: u64,
}

struct State {
    fingerprint: Fingerprint,
    edits: u64,
    /// Whether Helix asked for completions here, and so may come back.
    is_savepoint: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Fingerprint(u64);

impl Fingerprint {
    pub(super) fn of(text: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Past {
    pub(super) fn push(&mut self, fingerprint: Fingerprint) {
        if self.states.len() == MOST_STATES {
            self.states.pop_front();
        }
        self.states.push_back(State { fingerprint, edits: self.edits, is_savepoint: false });
    }

    /// The buffer's text as it was last read.
    pub(super) fn latest(&self) -> Fingerprint {
        self.states.back().map(|state| state.fingerprint).unwrap_or_default()
    }

    pub(super) fn count_edit(&mut self) {
        self.edits += 1;
    }

    pub(super) fn mark_savepoint(&mut self) {
        if let Some(state) = self.states.back_mut() {
            state.is_savepoint = true;
        }
    }

    pub(super) fn contains(&self, fingerprint: Fingerprint) -> bool {
        self.states.iter().any(|state| state.fingerprint == fingerprint)
    }

    /// Whether going back to this text takes out edits that came from the room.
    pub(super) fn predates_edits(&self, fingerprint: Fingerprint) -> bool {
        let latest = self.states.iter().rfind(|state| state.fingerprint == fingerprint);
        latest.is_some_and(|state| state.edits < self.edits)
    }

    /// Whether this text is a savepoint. Each counts once, so that someone who really means to
    /// delete what came since can.
    pub(super) fn take_savepoint(&mut self, fingerprint: Fingerprint) -> bool {
        let states = self.states.iter_mut().filter(|state| state.fingerprint == fingerprint);
        states.fold(false, |found, state| std::mem::take(&mut state.is_savepoint) | found)
    }
}
