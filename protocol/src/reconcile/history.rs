//! The states that a buffer went through lately.

use std::collections::VecDeque;

use crate::text::{Delta, Rope};

/// At a change every 20 ms, a completion menu may stay open for 40 s. States share their unchanged
/// text, so each costs a few kilobytes.
const MOST_STEPS: usize = 2000;
const MOST_WEIGHT: usize = 32 << 20;

#[derive(Debug, Default)]
pub(super) struct History {
    steps: VecDeque<Step>,
    weight: usize,
    /// The states that the last rollback took out, one of which may have just been saved.
    abandoned: Vec<Rope>,
}

/// One change of the buffer.
#[derive(Debug)]
pub(super) struct Step {
    pub before: Rope,
    pub delta: Delta,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    User,
    Room,
}

impl History {
    pub(super) fn push(&mut self, step: Step) {
        self.weight += step.delta.weight();
        self.steps.push_back(step);
        while self.steps.len() > MOST_STEPS || self.weight > MOST_WEIGHT && self.steps.len() > 1 {
            self.weight -= self.steps.pop_front().map_or(0, |step| step.delta.weight());
        }
    }

    pub(super) fn newest_first(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().rev()
    }

    pub(super) fn contains(&self, text: &str) -> bool {
        let states = self.steps.iter().rev().map(|step| &step.before);
        states.chain(&self.abandoned).any(|state| state == text)
    }

    /// Takes out the steps since the buffer last held `text`, oldest first. It now holds `view`.
    pub(super) fn take_since(&mut self, text: &str, view: &Rope) -> Vec<Step> {
        let Some(first) = self.steps.iter().rposition(|step| step.before == text) else {
            return Vec::new();
        };
        let steps: Vec<Step> = self.steps.drain(first..).collect();
        self.weight -= steps.iter().map(|step| step.delta.weight()).sum::<usize>();
        let states = steps.iter().map(|step| &step.before);
        self.abandoned = states.chain([view]).cloned().collect();
        steps
    }
}
