//! The keeper's decisions, apart from threads, sockets and clocks.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use selvage_protocol::{Ending, Event, Events, Refusal, RoomPath, Status};
use tokio::sync::watch;

use super::{
    desk::Desk,
    service::{Incoming, Responder},
};
use crate::{
    KeeperError,
    disk::Touched,
    local,
    messages::{Announcement, DiskBehind, Links, Paused, Standing, Version},
};

/// So that a flood of either cannot keep the disk waiting.
const EVENTS_PER_STEP: usize = 4096;
const CALLS_PER_STEP: usize = 16;
const KEPT_ANNOUNCEMENTS: usize = 5;
/// Nothing reports the return of a folder that was moved away.
const RETURN_POLL: Duration = Duration::from_secs(1);
const DISPLACED: &str = "this folder was moved, replaced or deleted; move it back, or run `selvage stop` and \
                         start again in the folder that you mean";

pub(super) struct Engine {
    pub desk: Desk,
    pub events: Events,
    pub links: watch::Receiver<Option<Links>>,
    /// Set once the keeper is to stop.
    pub stopping: Option<Stopping>,
    pub side: Box<dyn Side>,
    /// The host's latest, oldest first.
    pub announcements: VecDeque<String>,
    /// As it was last pushed.
    pub paused: Paused,
    /// Whether the folder has left its path.
    pub is_displaced: bool,
    told_behind: DiskBehind,
    told_conflicts: u64,
    has_backlog: bool,
}

/// What differs between a host and a mirror.
pub(super) trait Side: Send {
    fn event(&mut self, desk: &mut Desk, event: &Event);
    /// Takes a call, or gives it back.
    fn call(&mut self, desk: &mut Desk, call: Incoming) -> Option<Incoming>;
    fn git_moved(&mut self, desk: &mut Desk);
    fn downloaded(&mut self, _desk: &mut Desk, _download: Download) {}
    /// Does what is due. With `flushes`, also every write that would have waited.
    fn step(&mut self, desk: &mut Desk, flushes: bool);
    fn deadline(&self, desk: &Desk) -> Option<Instant>;
    /// Answers once the keeper is ready for use, or cannot become so.
    fn startup(&mut self) -> Option<Result<(), KeeperError>>;
    /// What it is paused for.
    fn question(&self) -> Option<&str>;
    fn describe(&self, desk: &Desk, standing: &mut Standing);
}

/// What reaches the keeper from other threads.
pub(super) enum Input {
    Touched(Touched),
    Local(local::Incoming),
    /// From a side room.
    Call(Incoming),
    Download(Download),
    Stop {
        close: bool,
    },
}

pub(super) enum Download {
    File(RoomPath, Version, Option<String>),
    Finished(Result<(), Refusal>),
}

pub(super) struct Stopping {
    pub ending: Ending,
    pub waiting: Vec<Responder>,
}

impl Engine {
    pub(super) fn new(
        desk: Desk,
        events: Events,
        side: Box<dyn Side>,
        links: watch::Receiver<Option<Links>>,
    ) -> Self {
        Self {
            told_conflicts: desk.ledger.memory.conflict_changes,
            announcements: VecDeque::new(),
            paused: Paused::default(),
            is_displaced: false,
            desk,
            events,
            links,
            stopping: None,
            side,
            told_behind: DiskBehind::default(),
            has_backlog: true,
        }
    }

    pub(super) fn startup(&mut self) -> Option<Result<(), KeeperError>> {
        self.side.startup()
    }

    pub(super) fn handle(&mut self, now: Instant, input: Input) {
        self.desk.context.now = now;
        match input {
            Input::Touched(Touched::Paths(paths)) => self.desk.touched.extend(paths),
            Input::Touched(Touched::Everything) => drop(self.desk.touched.insert(String::new())),
            Input::Touched(Touched::Git) => {
                self.desk.privacy.iter_mut().for_each(crate::disk::Privacy::git_moved);
                self.side.git_moved(&mut self.desk);
            }
            Input::Touched(Touched::Polling(sentence)) => self.desk.context.alert(sentence),
            Input::Local(local::Incoming::Call { name, body, reply }) => self.local_call(name, &body, reply),
            Input::Local(local::Incoming::Closed(client)) => {
                self.set_editing(client, None);
                self.desk.context.subscribers.retain(|subscriber| subscriber.client() != client);
                for service in &mut self.desk.services {
                    service.client_gone(&self.desk.context, client);
                }
            }
            Input::Call(call) => self.call(call),
            Input::Download(download) => self.side.downloaded(&mut self.desk, download),
            Input::Stop { close } => self.stop(close, None),
        }
    }

    pub(super) fn event(&mut self, now: Instant, event: &Event) {
        let desk = &mut self.desk;
        desk.context.now = now;
        self.side.event(desk, event);
        for service in &mut desk.services {
            service.event(&desk.context, event);
        }
        if matches!(event, Event::Joined(_)) && !desk.behind.files.is_empty() {
            self.told_behind = DiskBehind::default();
        }
        if let Event::Heard(heard) = event
            && let Some(Announcement { message, .. }) = heard.read_from_host()
        {
            self.announcements.push_back(message);
            self.announcements.drain(..self.announcements.len().saturating_sub(KEPT_ANNOUNCEMENTS));
        }
        // A host may have answered the ending with a new room.
        if matches!(event, Event::Status(Status::Ended(_)) | Event::Resync)
            && let Status::Ended(ending) = desk.context.room.lock().status()
        {
            self.stopping.get_or_insert(Stopping { ending, waiting: Vec::new() });
        }
    }

    pub(super) fn step(&mut self, now: Instant) {
        self.has_backlog = false;
        self.take_events(now);
        for taken in 1..=CALLS_PER_STEP {
            let Some(call) = self.desk.context.room.lock().next_call() else { break };
            // What was typed before the call counts before it.
            self.take_events(now);
            self.call(Incoming::from_room(&self.desk.context.room, call));
            self.has_backlog |= taken == CALLS_PER_STEP;
        }
        self.side.step(&mut self.desk, false);
        let desk = &mut self.desk;
        for service in &mut desk.services {
            if service.deadline().is_some_and(|deadline| deadline <= now) {
                service.tick(&desk.context);
            }
        }
        desk.commit();
        self.tell_news();
    }

    /// Tells of whatever lasts and has changed.
    pub(super) fn tell_news(&mut self) {
        let desk = &mut self.desk;
        if desk.behind != self.told_behind {
            self.told_behind = desk.behind.clone();
            desk.context.room.lock().tell(&desk.behind).ok();
            desk.context.push(&desk.behind);
        }
        let changes = desk.ledger.memory.conflict_changes;
        if std::mem::replace(&mut self.told_conflicts, changes) != changes && desk.context.is_host {
            desk.context.room.lock().tell(&desk.conflicts()).ok();
        }
        let is_displaced = !desk.context.disk.is_present();
        if std::mem::replace(&mut self.is_displaced, is_displaced) && !is_displaced {
            desk.touched.insert(String::new());
        }
        let question = is_displaced.then_some(DISPLACED).or(self.side.question());
        if question != self.paused.question.as_deref() {
            self.paused.question = question.map(str::to_owned);
            desk.context.push(&self.paused);
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let desk = &self.desk;
        let at_once = (self.has_backlog || !desk.touched.is_empty()).then_some(desk.context.now);
        let services = desk.services.iter().map(|service| service.deadline());
        let returning = self.is_displaced.then(|| desk.context.now + RETURN_POLL);
        let own = [at_once, returning, desk.deferred.values().min().copied(), self.side.deadline(desk)];
        services.chain(own).flatten().min()
    }

    /// Takes in what is on the disk, and writes all that is not.
    pub(super) fn flush(&mut self) {
        // A write that meets an outside change needs a second round.
        for _ in 0..3 {
            self.take_events(self.desk.context.now);
            self.side.step(&mut self.desk, true);
            if self.desk.touched.is_empty() {
                break;
            }
        }
        self.take_events(self.desk.context.now);
        self.desk.commit();
    }

    /// The last writes, before the room is left.
    pub(super) fn finish(&mut self, now: Instant) {
        self.desk.context.now = now;
        self.flush();
        for service in &mut self.desk.services {
            service.stop(&self.desk.context);
        }
        self.flush();
        super::sameness::renew_stamp(&self.desk.context.state, &mut self.desk.ledger);
        let stored = self.desk.ledger.sync();
        self.desk.complain(stored);
    }

    pub(super) fn take_events(&mut self, now: Instant) {
        self.desk.context.now = now;
        for _ in 0..EVENTS_PER_STEP {
            let Some(event) = self.events.try_next() else { return };
            self.event(now, &event);
        }
        self.has_backlog = true;
    }
}
