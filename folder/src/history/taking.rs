//! Taking the host's word into a seat's copy. It does no I/O; what is lacking is only noted.

use std::{collections::HashSet, sync::Arc};

use super::{
    ledger::{MAX_BYTES, MAX_ENTRIES, Record},
    messages::{Grew, News},
    recorder::Recorder,
    state::State,
};

impl State {
    /// Starts recording what this seat sees, as the host keeps no history.
    pub(super) fn go_alone(&mut self) {
        if !self.is_alone {
            let unsent = std::mem::take(&mut self.recorder.unsent);
            self.recorder = Recorder::resume(std::mem::take(&mut self.recorder.ledger));
            self.recorder.unsent.splice(..0, unsent);
            (self.is_alone, self.is_ready) = (true, true);
        }
    }

    pub(super) fn take_notice(&mut self, grew: &Grew) {
        let Some(records) = grew.records.as_ref().filter(|_| grew.epoch == self.ledger().epoch) else {
            self.needs_news = true;
            return;
        };
        for record in records {
            match record {
                Record::Entry(entry) if entry.sequence > self.ledger().sequence.saturating_add(1) => {
                    self.needs_news = true;
                }
                Record::Begin(..) => self.needs_news = true,
                _ => self.take_record(record.clone()),
            }
        }
        self.settle();
    }

    pub(super) fn take_news(&mut self, news: &News) {
        if news.starts_over
            && (news.page.end.epoch != self.ledger().epoch || self.ledger().sequence > news.page.end.sequence)
        {
            self.recorder.write(Record::Begin(news.page.end.epoch.clone(), 0));
            self.missing.clear();
            self.counted = Default::default();
        }
        news.page.entries.iter().for_each(|entry| self.take_record(Record::Entry(Arc::clone(entry))));
        if news.page.has_more {
            return;
        }
        if news.floor > self.ledger().floor {
            self.recorder.write(Record::Floor(news.floor, news.first_entry));
        }
        let listed: HashSet<u64> = news.trails.iter().map(|(id, ..)| *id).collect();
        let is_dropped = |id: u64| id < news.next_trail && !listed.contains(&id);
        self.recorder.withhold(|id, _| is_dropped(id));
        self.missing.retain(|id, _| !is_dropped(*id));
        for (id, version, path) in &news.trails {
            if self.ledger().trails.get(id).is_none_or(|trail| trail.version < *version) {
                let known = self.missing.get(id).map_or(0, |(known, _)| *known);
                self.missing.insert(*id, (known.max(*version), path.clone()));
            }
        }
        self.is_ready = true;
        self.settle();
    }

    /// Applies one of the host's records, unless it is known already or cannot be yet.
    pub(super) fn take_record(&mut self, record: Record) {
        let version_of = |id: &u64| self.recorder.ledger.trails.get(id).map(|trail| trail.version);
        match &record {
            Record::Entry(entry) if entry.sequence <= self.ledger().sequence => return,
            Record::Entry(entry) => self.note_for_head(entry),
            Record::Trail(id, trail) if version_of(id) > Some(trail.version) => return,
            Record::Step(id, version, ..) if version_of(id) > Some(*version) => return,
            Record::Forget(id) => {
                self.missing.remove(id);
                self.head = Default::default();
            }
            _ => {}
        }
        let stepped = if let Record::Step(id, version, ..) = &record { Some((*id, *version)) } else { None };
        if let (false, Some((id, version))) = (self.recorder.write(record), stepped) {
            match self.missing.get_mut(&id) {
                Some((known, _)) => *known = version.saturating_add(1).max(*known),
                None => self.needs_news = true,
            }
        }
    }

    /// Brings the rest into line with a ledger that has changed.
    pub(super) fn settle(&mut self) {
        // A host that keeps to the limits prunes long before this.
        self.recorder.check_limits(2 * MAX_ENTRIES, 2 * MAX_BYTES);
        let ledger = &self.recorder.ledger;
        self.missing
            .retain(|id, (version, _)| ledger.trails.get(id).is_none_or(|trail| trail.version < *version));
        self.wanted.retain(|id| self.missing.contains_key(id));
        // A trail that is here at all is kept current.
        self.wanted.extend(self.missing.keys().filter(|id| self.is_kept || ledger.trails.contains_key(id)));
        self.recent.confirm(|path| ledger.trail_at(path), self.seen.time());
    }
}
