//! Taking in what happens in the room.

use std::time::{Duration, Instant};

use selvage_folder::{
    history::Scope,
    messages::{Announcement, ChangedFile, DiskBehind, Fetch, FilesChanged},
    team::TeamEvent,
};
use selvage_protocol::{
    Author, Event, Heard, Role, RoomPath, SeatKind, Status,
    text::{Delta, to_room_text},
};
use tokio::time::sleep_until;

use super::{App, Effect, Pane};
use crate::{
    jobs::compute,
    model::{Model, Summary},
    overlays::Overlay,
    panes::diff::Subject,
};

/// However busy the room, frames are at least this far apart, which leaves time for keys.
const FRAME_GAP: Duration = Duration::from_millis(8);
const MOST_LOOKUPS: usize = 8;

impl App {
    /// Waits until there may be something new to draw. Cancelling loses nothing.
    pub(crate) async fn news(&mut self) {
        sleep_until((self.last_frame + FRAME_GAP).into()).await;
        let model = &self.model;
        let changes = [
            model.motion.next_change(model.now),
            self.stage.next_change(model),
            model.toast.as_ref().map(|toast| toast.until),
            model.announcement.as_ref().map(|announcement| announcement.until),
        ];
        let change = changes.into_iter().flatten().min();
        tokio::select! {
            event = self.events.next() => self.take_events(event),
            Some(update) = self.updates.recv() => update(self),
            event = self.team_events.next() => self.take_team_event(event),
            () = self.model.record.history.changed() => self.note_history(),
            () = sleep_until(change.unwrap_or(self.last_frame).into()), if change.is_some() => {}
        }
        self.catch_up();
    }

    /// Takes whatever is already waiting, so that one frame shows it all.
    pub(crate) fn catch_up(&mut self) {
        if let Some(event) = self.events.try_next() {
            self.take_events(event);
        }
        for _ in 0..self.updates.len() {
            if let Ok(update) = self.updates.try_recv() {
                update(self);
            }
        }
    }

    pub(super) fn take_events(&mut self, first: Event) {
        let mut events = vec![first];
        {
            // While the seat is held no event is sent, so the carets read here fit the texts that
            // these events lead to.
            let room = self.model.room.clone();
            let mut seat = room.lock();
            events.extend(std::iter::from_fn(|| self.events.try_next()));
            self.model.read(&mut seat);
        }
        let now = Instant::now();
        for event in events {
            self.take_event(event, now);
        }
        let others = self
            .model
            .people
            .iter()
            .map(|person| &person.seat)
            .filter(|seat| !seat.is_self && seat.role.is_some());
        self.model.motion.note_carets(others, now);
    }

    fn take_event(&mut self, event: Event, now: Instant) {
        self.note_conflicts(&event);
        let model = &mut self.model;
        match event {
            Event::Changed(change) => {
                model.meet(&change.author);
                if change.before.is_some() || change.author.is_some() {
                    model.motion.note_change(&change.path, &change.delta, change.author.as_ref(), now);
                }
                let showing = self.stage.documents.iter_mut().filter(|document| document.path == change.path);
                showing.for_each(|document| document.note_change(&change));
            }
            Event::Listing { added, .. } => {
                let showing =
                    self.stage.documents.iter_mut().filter(|document| added.contains(&document.path));
                showing.for_each(|document| document.reload_if_cold(model));
                self.note_listing();
            }
            Event::Heard(heard) => self.take_notice(&heard, now),
            Event::Problem(problem) => model.report(problem),
            Event::Left(seat) if matches!(seat.author.kind, SeatKind::Host | SeatKind::Mirror) => {
                model.disks.remove(&seat.author.id);
            }
            Event::Status(Status::Live) | Event::Reset | Event::Resync => {
                self.stage.documents.iter_mut().for_each(|document| document.reload(model));
                model.keeper.connection.want();
                model.keeper.standing.want();
                self.note_listing();
            }
            _ => {}
        }
    }

    fn note_conflicts(&mut self, event: &Event) {
        let model = &mut self.model;
        if let Some(new) = model.conflicts.note(&model.room, event).filter(|new| !new.is_empty()) {
            model.meet(new.iter().map(|conflict| &conflict.author));
            self.effects.push_back(Effect::Bell);
        }
        match event {
            Event::Changed(change) => self.refresh_conflict(Some(&change.path)),
            Event::Status(Status::Live) | Event::Reset | Event::Resync => self.refresh_conflict(None),
            _ => {}
        }
    }

    fn refresh_conflict(&mut self, path: Option<&RoomPath>) {
        if let Some(Overlay::Conflicts(conflicts)) = &mut self.overlay {
            conflicts.note_change(path);
        }
    }

    fn note_listing(&mut self) {
        self.files.is_stale = true;
        if let Some(Overlay::Finder(finder)) = &mut self.overlay {
            finder.refresh.want();
        }
    }

    fn take_notice(&mut self, heard: &Heard, now: Instant) {
        if let Some(behind) = heard.read::<DiskBehind>() {
            let Model { disks, me, .. } = &mut self.model;
            if heard.role == Role::Host {
                disks.retain(|id, _| *id == me.id);
            }
            if heard.role == Role::Host || heard.from.id == me.id {
                disks.insert(heard.from.id.clone(), behind);
            }
            return;
        }
        if let Some(Announcement { message, .. }) = heard.read_from_host() {
            return self.model.announce(message);
        }
        let Some(changed) = heard.read_from_host::<FilesChanged>() else { return };
        self.model.meet([&changed.author]);
        for file in &changed.files {
            self.refresh_conflict(Some(&file.path));
            if let Some(from) = &file.moved_from {
                self.stage.note_move(from, &file.path, &self.model);
            }
            let showing = self.stage.documents.iter_mut().filter(|document| document.path == file.path);
            showing
                .filter(|_| file.after.is_some())
                .for_each(|document| document.reload_if_cold(&self.model));
        }
        let cold = changed
            .files
            .into_iter()
            .filter(|file| !file.is_live && file.after.is_some() && file.after != file.before);
        if let Some(file) =
            cold.max_by_key(|file| file.added + file.removed).filter(|_| self.locating < MOST_LOOKUPS)
        {
            self.locate_cold_change(file, changed.author, now);
        }
    }

    /// A change to a cold file comes as two hashes. Comparing their texts tells where to look.
    fn locate_cold_change(&mut self, file: ChangedFile, author: Author, time: Instant) {
        let (room, path) = (self.model.room.clone(), file.path.clone());
        let work = async move {
            let unknown = [file.before, file.after.filter(|_| file.text.is_none())];
            let files: Vec<_> = unknown.into_iter().flatten().map(|hash| (file.path.clone(), hash)).collect();
            let fetched =
                if files.is_empty() { Vec::new() } else { room.ask(&Fetch { files }).await.ok()? };
            let mut fetched = fetched.into_iter();
            let before = file.before.and_then(|_| fetched.next()?).unwrap_or_default();
            let after = file.text.or_else(|| fetched.next()?)?;
            Some(compute(move || Delta::between(&to_room_text(&before), &to_room_text(&after))).await)
        };
        self.locating += 1;
        self.jobs.spawn(work, move |app, delta| {
            app.locating -= 1;
            if let Some(delta) = delta {
                app.model.motion.note_change(&path, &delta, Some(&author), time.max(app.model.now));
            }
        });
    }

    pub(super) fn note_history(&mut self) {
        self.model.record.refresh.want();
        self.stage.documents.iter_mut().for_each(|document| document.crediting.want());
        if let Some(diff) = &mut self.diff {
            diff.refresh.want();
        }
    }

    pub(crate) fn take_summary(&mut self, summary: Summary) {
        let is_first = summary.is_ready && !self.model.record.summary.is_ready;
        let has_missed_changes =
            summary.entries[..summary.unseen].iter().any(|entry| !entry.files.is_empty());
        let is_reading_feed = self.focus == Pane::Activity
            || self.diff.as_ref().is_some_and(|diff| matches!(diff.subject, Subject::Entry(_)));
        match is_reading_feed {
            true => self.activity.keep_choice(&self.model, &summary.entries),
            false => self.activity.list.chosen = 0,
        }
        self.files.is_stale |= self.files.is_changed_only;
        self.model.record.summary = summary;
        if is_first && has_missed_changes && !self.has_acted {
            self.model.record.query.scope = Scope::Unseen;
            self.model.record.refresh.want();
            self.show_diff(Subject::Under(String::new()));
        }
    }

    fn take_team_event(&mut self, event: TeamEvent) {
        self.read_team();
        match event {
            TeamEvent::Message(message) if message.to.iter().any(|to| to.id == self.model.me.id) => {
                self.effects.push_back(Effect::Bell);
                self.model.tell(message.to_string());
            }
            TeamEvent::Returned(words) => self.model.tell(words),
            _ => {}
        }
    }

    pub(super) fn read_team(&mut self) {
        let team = &self.model.team;
        let (claims, messages, unread) = (team.claims(), team.messages(), team.unread().len());
        self.model.meet(
            claims.iter().map(|claim| &claim.owner).chain(messages.iter().map(|message| &message.from)),
        );
        (self.model.claims, self.chat.messages, self.chat.unread) = (claims, messages, unread);
    }
}
