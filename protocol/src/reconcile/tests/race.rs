//! A model editor races a model room over delayed, ordered channels.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;

use crate::reconcile::{Answer, EditorChange, Reconciler, Version};
use crate::text::{CharOffset, Delta, Rope};

#[test]
fn an_editor_that_echoes_at_once_and_rolls_back_loses_nothing() {
    race(Habit::EchoesFirst);
}

#[test]
fn an_editor_that_merges_a_late_echo_with_typing_loses_nothing() {
    race(Habit::EchoesLate);
}

#[test]
fn an_editor_that_echoes_hunk_by_hunk_loses_nothing() {
    race(Habit::EchoesInParts);
}

#[test]
fn an_editor_that_reports_exact_edits_loses_nothing() {
    race(Habit::Exact);
}

#[derive(Clone, Copy, PartialEq)]
enum Habit {
    EchoesFirst,
    EchoesLate,
    EchoesInParts,
    Exact,
}

enum Report {
    Changed(Version, EditorChange),
    Answered(Answer),
}

struct World {
    random: Rng,
    habit: Habit,
    room: Rope,
    reconciler: Reconciler,
    buffer: Rope,
    version: Version,
    reported_version: Version,
    /// The buffer when a completion menu opened, and the tokens typed since.
    snapshot: Option<(Rope, Vec<String>)>,
    to_editor: Option<(Version, Delta)>,
    to_seat: VecDeque<Report>,
    late_answer: Option<Answer>,
    serial: usize,
    living: BTreeSet<String>,
}

fn race(habit: Habit) {
    for seed in 0..100 {
        let mut world = World::new(seed, habit);
        for _ in 0..500 {
            world.step();
        }
        // Enough rounds to outlast a run of refusals.
        for _ in 0..16 {
            world.editor_receives();
            world.editor_reports();
            world.to_seat.extend(world.late_answer.take().map(Report::Answered));
            while !world.to_seat.is_empty() {
                world.seat_receives();
            }
            world.reconciler.retry();
            world.seat_sends();
        }
        assert!(world.to_editor.is_none() && world.reconciler.is_settled(), "seed {seed}");
        assert_eq!(world.buffer, world.room, "seed {seed}");
        let present = tokens(&world.room);
        let wrong: Vec<_> =
            BTreeSet::from_iter(present.clone()).symmetric_difference(&world.living).cloned().collect();
        assert!(wrong.is_empty(), "seed {seed}: {wrong:?}");
        assert_eq!(present.len(), world.living.len(), "seed {seed}");
    }
}

/// Every token ends in a space or a line feed.
fn tokens(text: &Rope) -> Vec<String> {
    text.to_string().split_inclusive([' ', '\n']).map(str::to_owned).collect()
}

impl World {
    fn new(seed: u64, habit: Habit) -> Self {
        Self {
            random: Rng::with_seed(seed),
            habit,
            room: Rope::new(),
            reconciler: Reconciler::new(0, ""),
            buffer: Rope::new(),
            version: 0,
            reported_version: 0,
            snapshot: None,
            to_editor: None,
            to_seat: VecDeque::new(),
            late_answer: None,
            serial: 0,
            living: BTreeSet::new(),
        }
    }

    fn step(&mut self) {
        match self.random.u8(..20) {
            0..=2 => {
                let delta = self.random_edit(&self.room.clone(), 'r');
                delta.apply(&mut self.room).unwrap();
                self.reconciler.room_changed(&delta);
            }
            3..=4 => self.user_types(),
            5..=8 => self.editor_receives(),
            9..=10 => self.editor_reports(),
            11 => self.to_seat.extend(self.late_answer.take().map(Report::Answered)),
            12 => self.reconciler.retry(),
            13 if self.habit == Habit::EchoesFirst => self.use_completion(),
            _ => self.seat_receives(),
        }
        self.seat_sends();
    }

    fn random_edit(&mut self, text: &Rope, author: char) -> Delta {
        let tokens = tokens(text);
        let index = self.random.usize(..=tokens.len());
        let at = CharOffset(tokens[..index].concat().chars().count());
        // A rollback would bring deleted tokens back, which the count could not follow.
        let may_delete = self.snapshot.is_none() || author == 'r';
        // In a late report, deleting a token and typing the next reads as correcting it. So such a
        // user deletes one token at a time, and none that the room may be deleting too.
        let is_prompt = matches!(self.habit, Habit::Exact | Habit::EchoesFirst);
        if let Some(token) = tokens.get(index)
            && may_delete
            && (is_prompt || token.contains('1') == (author == 'r') && self.deletions_have_arrived())
            && self.random.u8(..4) == 0
        {
            self.living.remove(token);
            return Delta::replace(at, token.chars().count(), "");
        }
        self.serial += 1;
        let ending = if self.random.u8(..4) == 0 { '\n' } else { ' ' };
        let token = format!("{author}{}😀{ending}", self.serial);
        self.living.insert(token.clone());
        if let Some((_, typed)) = self.snapshot.as_mut().filter(|_| author == 'u') {
            typed.push(token.clone());
        }
        Delta::replace(at, 0, token)
    }

    fn deletions_have_arrived(&self) -> bool {
        tokens(&self.room).iter().all(|token| self.living.contains(token))
    }

    fn user_types(&mut self) {
        let delta = self.random_edit(&self.buffer.clone(), 'u');
        delta.apply(&mut self.buffer).unwrap();
        self.version += 1;
        match self.habit {
            Habit::Exact => self.to_seat.push_back(Report::Changed(self.version, EditorChange::Edit(delta))),
            Habit::EchoesFirst => self.editor_reports(),
            Habit::EchoesLate | Habit::EchoesInParts => {}
        }
    }

    fn use_completion(&mut self) {
        let Some((snapshot, typed)) = self.snapshot.take() else {
            self.snapshot = Some((self.buffer.clone(), Vec::new()));
            return;
        };
        self.living.retain(|token| !typed.contains(token));
        self.buffer = snapshot;
        self.version += 2;
        self.reported_version = self.version;
        let change = EditorChange::PossibleRollback(self.buffer.to_string());
        self.to_seat.push_back(Report::Changed(self.version, change));
        self.user_types();
    }

    fn editor_reports(&mut self) {
        if self.habit != Habit::Exact && self.reported_version != self.version {
            self.reported_version = self.version;
            let change = EditorChange::Text(self.buffer.to_string());
            self.to_seat.push_back(Report::Changed(self.version, change));
        }
    }

    fn editor_receives(&mut self) {
        let Some((version, edit)) = self.to_editor.take() else {
            return;
        };
        if version != self.version || self.random.u8(..10) == 0 {
            return self.to_seat.push_back(Report::Answered(Answer::Refused));
        }
        for hunk in edit.hunks().iter().rev() {
            Delta::from_hunks([hunk.clone()]).apply(&mut self.buffer).unwrap();
            self.version += 1;
            if self.habit == Habit::EchoesInParts {
                self.editor_reports();
            }
        }
        if self.habit == Habit::EchoesFirst {
            self.editor_reports();
        }
        // Reports of later typing may overtake the answer.
        self.late_answer = Some(match self.habit {
            Habit::Exact => Answer::AppliedSilently(self.version),
            _ => Answer::Applied,
        });
        if self.random.bool() {
            self.to_seat.extend(self.late_answer.take().map(Report::Answered));
        }
    }

    fn seat_receives(&mut self) {
        let published = match self.to_seat.pop_front() {
            Some(Report::Changed(version, change)) => self.reconciler.editor_changed(version, change),
            Some(Report::Answered(answer)) => self.reconciler.edit_answered(answer),
            None => return,
        };
        published.apply(&mut self.room).unwrap();
    }

    fn seat_sends(&mut self) {
        if let Some(edit) = self.reconciler.next_edit() {
            assert!(self.to_editor.replace(edit).is_none());
        }
    }
}
