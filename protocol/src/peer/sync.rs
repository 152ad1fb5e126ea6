//! The books of document sync: the requests that this seat owes, and the answer that it owes.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use crate::{
    PublicKey,
    document::{CheckedUpdate, StateVector},
};

/// Every reason to send a SyncStep1. They merge into one request, at most once per renewal.
#[derive(Default)]
pub(super) struct Debts {
    last_request: Option<Instant>,
    pub refusal: bool,
    pub readiness: bool,
    reciprocal: HashSet<PublicKey>,
    /// Writers that have asked during their present spell as writers.
    heard: HashSet<PublicKey>,
}

impl Debts {
    pub(super) fn due(&self, now: Instant, renew: Duration) -> Option<Instant> {
        let Some(last) = self.last_request else { return Some(now) };
        (self.refusal || self.readiness || !self.reciprocal.is_empty()).then_some(last + renew)
    }

    pub(super) fn pay(&mut self, now: Instant) {
        self.last_request = Some(now);
        (self.refusal, self.readiness) = (false, false);
        self.reciprocal.clear();
    }

    pub(super) fn note_request_from(&mut self, writer: PublicKey) {
        if self.heard.insert(writer) {
            self.reciprocal.insert(writer);
        }
    }

    pub(super) fn keep_writers(&mut self, is_writer: impl Fn(&PublicKey) -> bool) {
        self.heard.retain(&is_writer);
        self.reciprocal.retain(&is_writer);
    }
}

/// The SyncStep1s still to answer. An answer is broadcast, so one serves them all.
pub(super) struct Asked {
    /// What every asker has, counting what was broadcast after it asked.
    pub since: StateVector,
    pub askers: Vec<PublicKey>,
    pub due: Instant,
    latest: Instant,
}

impl Asked {
    const LARGE_UPDATE_BYTES: usize = 256 << 10;
    /// Longer than the gap between two paced pieces of history.
    const PIECE_GAP: Duration = Duration::from_secs(2);
    const LONGEST_WAIT: Duration = Duration::from_secs(25);

    pub(super) fn add(asked: &mut Option<Self>, asker: PublicKey, since: StateVector, due: Instant) {
        let Some(asked) = asked else {
            *asked = Some(Self { since, askers: vec![asker], due, latest: due + Self::LONGEST_WAIT });
            return;
        };
        asked.since.meet(&since);
        if !asked.askers.contains(&asker) {
            asked.askers.push(asker);
        }
    }

    /// While someone else streams a long answer, repeating it would only double the traffic.
    pub(super) fn overhear(&mut self, now: Instant, update: &CheckedUpdate, may_wait: bool) {
        self.since.advance(update);
        if may_wait && update.bytes().len() >= Self::LARGE_UPDATE_BYTES {
            self.due = self.due.max(now + Self::PIECE_GAP).min(self.latest);
        }
    }
}
