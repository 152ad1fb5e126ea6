//! An editor whose reports reach its seat late, and which refuses an edit made for an older buffer.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use selvage_protocol::{
    Author, Event, Events, Link, Options, Origin, Room, RoomPath, Seat, SeatKind, Snapshot, Start,
    reconcile::{Answer, EditorChange, Reconciler, Version},
    text::{Delta, Rope},
};

use super::{
    script::{AGENT, WATCHER},
    tokens::{Fate, Tokens},
};

const REPORT_DELAY: Duration = Duration::from_millis(6);

pub(super) struct Editor {
    pub room: Room,
    pub buffers: BTreeMap<RoomPath, Buffer>,
    /// Each insertion that this seat saw another make, with who was credited.
    pub credits: Vec<(String, Author)>,
    events: Events,
}

pub(super) struct Buffer {
    pub text: Rope,
    version: Version,
    reports: VecDeque<(Instant, Report)>,
    reconciler: Reconciler,
    seen: Snapshot,
}

enum Report {
    Changed(Version, Delta),
    Answered(Answer),
}

impl Editor {
    pub(super) fn new(seat: usize, now: Instant, link: Link) -> Self {
        let kind = if seat == AGENT { SeatKind::Agent } else { SeatKind::Editor };
        let mut options = Options::new(&format!("seat {seat}"), kind).unwrap();
        (options.patience, options.insists) = (Duration::MAX, true);
        let room = Room::undriven(Seat::new(
            now,
            if seat == WATCHER { Start::Watch(link) } else { Start::Join(link) },
            options,
        ));
        Self { events: room.subscribe(), room, buffers: BTreeMap::new(), credits: Vec::new() }
    }

    /// Edits an open buffer, or else asks for the file.
    pub(super) fn type_in(&mut self, now: Instant, path: &RoomPath, edit: impl FnOnce(&Rope) -> Delta) {
        let Some(buffer) = self.buffers.get_mut(path) else { return self.room.lock().hold(path) };
        let delta = edit(&buffer.text);
        delta.apply(&mut buffer.text).unwrap();
        buffer.version += 1;
        buffer.reports.push_back((now + REPORT_DELAY, Report::Changed(buffer.version, delta)));
    }

    /// The buffer's text, unless its seat has yet to hear of some of it.
    pub(super) fn synced_text(&self, path: &RoomPath) -> Option<String> {
        self.buffers
            .get(path)
            .filter(|buffer| buffer.reports.is_empty())
            .map(|buffer| buffer.text.to_string())
    }

    /// Answers whether anything was due.
    pub(super) fn work(&mut self, now: Instant, tokens: &mut Tokens) -> bool {
        let mut is_due = self.deadline().is_some_and(|time| time <= now);
        let mut has_news = false;
        while let Some(event) = self.events.try_next() {
            has_news = true;
            let Event::Changed(change) = event else { continue };
            is_due = true;
            if let Some(author) = change.author.as_ref().filter(|_| change.origin != Origin::Own) {
                let hunks = change.delta.hunks().iter();
                self.credits.extend(hunks.map(|hunk| (hunk.insert.clone(), author.clone())));
            }
        }
        if is_due {
            let mut seat = self.room.lock();
            for path in seat.live_paths().cloned().collect::<BTreeSet<_>>() {
                let snapshot = seat.text(path.as_str()).unwrap();
                let buffer = self.buffers.entry(path.clone()).or_insert_with(|| Buffer::open(snapshot));
                buffer.reconcile(now, &mut seat, &path, tokens);
            }
        }
        is_due || has_news
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.buffers.values().filter_map(|buffer| buffer.reports.front()).map(|(time, _)| *time).min()
    }
}

impl Buffer {
    fn open(seen: Snapshot) -> Self {
        let reconciler = Reconciler::new(0, &seen.text.to_string());
        Self { text: seen.text.clone(), version: 0, reports: VecDeque::new(), reconciler, seen }
    }

    fn reconcile(&mut self, now: Instant, seat: &mut Seat, path: &RoomPath, tokens: &mut Tokens) {
        self.reconciler.room_changed(&seat.changes_since(path.as_str(), &self.seen).unwrap());
        while let Some((_, report)) = self.reports.pop_front_if(|(time, _)| *time <= now) {
            let typed = match report {
                Report::Changed(version, delta) => {
                    self.reconciler.editor_changed(version, EditorChange::Edit(delta))
                }
                Report::Answered(answer) => self.reconciler.edit_answered(answer),
            };
            if seat.edit(path, typed.clone()).is_err() {
                typed.hunks().iter().for_each(|hunk| tokens.settle(&hunk.insert, Fate::Refused));
                self.reconciler.put_back(&typed, &seat.text(path.as_str()).unwrap().text);
            }
        }
        self.seen = seat.text(path.as_str()).unwrap();
        self.reconciler.retry();
        if let Some((version, delta)) = self.reconciler.next_edit() {
            let mut answer = Answer::Refused;
            if version == self.version {
                delta.apply(&mut self.text).unwrap();
                self.version += 1;
                answer = Answer::AppliedSilently(self.version);
            }
            self.reports.push_back((now + REPORT_DELAY, Report::Answered(answer)));
        }
    }
}
