//! The keeper's decisions, apart from threads, sockets and clocks.

use std::time::Instant;

use selvage_protocol::{Ending, Event, Events, Refusal, Request, Role, RoomPath, Status};
use serde_json::value::to_raw_value;
use tokio::sync::watch;

use super::{
    desk::Desk,
    service::{Incoming, Responder},
};
use crate::{
    KeeperError,
    disk::Touched,
    local,
    messages::{
        DiskBehind, Editing, Flush, FolderFacts, GetStatus, Links, OnBehalf, Rescan, Saved, Seated, Standing,
        Stop, Subscribe, Version,
    },
};

/// So that a flood of either cannot keep the disk waiting.
const EVENTS_PER_STEP: usize = 4096;
const CALLS_PER_STEP: usize = 16;

pub(super) struct Engine {
    pub desk: Desk,
    pub events: Events,
    pub links: watch::Receiver<Option<Links>>,
    /// Set once the keeper is to stop.
    pub stopping: Option<Stopping>,
    side: Box<dyn Side>,
    told_behind: DiskBehind,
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
            Input::Touched(Touched::Git) => self.side.git_moved(&mut self.desk),
            Input::Touched(Touched::Polling(sentence)) => self.desk.context.alert(sentence),
            Input::Local(local::Incoming::Call { name, body, reply, .. }) => {
                self.local_call(name, &body, reply)
            }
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
            let responder = Responder::Room(self.desk.context.room.clone(), call.id);
            // What was typed before the call counts before it.
            self.take_events(now);
            self.call(Incoming::new(call.name, call.body, call.from, call.role, responder));
            self.has_backlog |= taken == CALLS_PER_STEP;
        }
        self.desk.look_at_stragglers(false);
        self.side.step(&mut self.desk, false);
        let desk = &mut self.desk;
        for service in &mut desk.services {
            if service.deadline().is_some_and(|deadline| deadline <= now) {
                service.tick(&desk.context);
            }
        }
        desk.commit();
        if desk.behind != self.told_behind {
            self.told_behind = desk.behind.clone();
            desk.context.room.lock().tell(&desk.behind).ok();
            desk.context.push(&desk.behind);
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let desk = &self.desk;
        let at_once = (self.has_backlog || !desk.touched.is_empty()).then_some(desk.context.now);
        let services = desk.services.iter().map(|service| service.deadline());
        let straggler = desk.stragglers.iter().map(|old| old.next_look).min();
        let own = [at_once, straggler, desk.deferred.values().min().copied(), self.side.deadline(desk)];
        services.chain(own).flatten().min()
    }

    /// Takes in what is on the disk, and writes all that is not.
    pub(super) fn flush(&mut self) {
        self.desk.look_at_stragglers(true);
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
        let stored = self.desk.ledger.sync();
        self.desk.complain(stored);
    }

    fn take_events(&mut self, now: Instant) {
        self.desk.context.now = now;
        for _ in 0..EVENTS_PER_STEP {
            let Some(event) = self.events.try_next() else { return };
            self.event(now, &event);
        }
        self.has_backlog = true;
    }

    fn local_call(&mut self, name: String, body: &serde_json::Value, reply: local::Replier) {
        let seat = self.desk.context.room.lock();
        let (me, role) = (seat.me(), seat.role().unwrap_or(Role::Viewer));
        drop(seat);
        match to_raw_value(body) {
            Ok(body) => {
                self.take_events(self.desk.context.now);
                self.call(Incoming::new(name, body, me, role, Responder::Local(reply)));
            }
            Err(error) => reply.send(Err(error.into())),
        }
    }

    fn call(&mut self, mut call: Incoming) {
        if call.is::<OnBehalf>()
            && let Ok(OnBehalf { author, name, body }) = call.read()
            && let Ok(body) = to_raw_value(&body)
        {
            if call.is_local() {
                call.sender = author.clone();
            }
            call.from = self.desk.believe(&call.sender, author);
            (call.name, call.body, call.on_behalf) = (name, body, true);
        }
        let mut unclaimed = if call.is_local() { self.keeper_call(call) } else { Some(call) };
        for service in &mut self.desk.services {
            unclaimed = unclaimed.and_then(|call| service.call(&self.desk.context, call));
        }
        if let Some(call) = unclaimed.and_then(|call| self.side.call(&mut self.desk, call)) {
            call.responder.send(Err::<(), _>(Refusal::unknown(&call.name)));
        }
    }

    fn keeper_call(&mut self, call: Incoming) -> Option<Incoming> {
        match call.name.as_str() {
            Subscribe::NAME => call.serve(|Subscribe {}, call| {
                let subscribers = &mut self.desk.context.subscribers;
                if let Responder::Local(replier) = &call.responder
                    && subscribers.iter().all(|subscriber| Some(subscriber.client()) != call.client())
                {
                    subscribers.push(replier.subscriber());
                }
                self.links
                    .borrow()
                    .clone()
                    .ok_or_else(|| Refusal::new(Refusal::BUSY, "the room is still starting"))
            }),
            GetStatus::NAME => call.serve(|GetStatus {}, _| Ok(self.standing())),
            Rescan::NAME => call.serve(|Rescan {}, _| {
                self.desk.touched.insert(String::new());
                Ok(())
            }),
            Flush::NAME => call.serve(|Flush { touched }, _| {
                self.desk.touched.extend(touched.iter().map(RoomPath::to_string));
                self.flush();
                Ok(self.desk.behind.clone())
            }),
            Editing::NAME => call.serve(|editing: Editing, call| {
                if let Some(client) = call.client() {
                    self.set_editing(client, Some(editing));
                }
                Ok(())
            }),
            Saved::NAME => call.serve(|Saved { path }, _| {
                self.desk.touched.insert(path.to_string());
                Ok(())
            }),
            Stop::NAME => match call.read() {
                Ok(Stop { close: true }) if !self.desk.context.is_host => call.serve(|_: Stop, _| {
                    Err(Refusal::new(
                        Refusal::BAD_REQUEST,
                        "only the host can close the room; `selvage stop` leaves it",
                    ))
                }),
                Ok(Stop { close }) => {
                    self.stop(close, Some(call.responder));
                    None
                }
                Err(_) => Some(call),
            },
            _ => Some(call),
        }
    }

    fn stop(&mut self, close: bool, responder: Option<Responder>) {
        let ending = if close && self.desk.context.is_host { Ending::Closed } else { Ending::Left };
        self.stopping.get_or_insert(Stopping { ending, waiting: Vec::new() }).waiting.extend(responder);
    }

    fn set_editing(&mut self, client: local::ClientId, editing: Option<Editing>) {
        let earlier = match editing {
            Some(editing) => self.desk.editors.insert(client, editing),
            None => self.desk.editors.remove(&client),
        };
        for path in earlier.iter().flat_map(|editing| &editing.paths) {
            self.desk.mark_dirty(path);
        }
    }

    fn standing(&self) -> Standing {
        let mut seat = self.desk.context.room.lock();
        let seated = |participant: selvage_protocol::Participant| Seated {
            who: participant.author,
            role: participant.role,
            path: participant.cursor.map(|cursor| cursor.path),
        };
        let mut standing = Standing {
            root: self.desk.context.state.root().to_owned(),
            pid: std::process::id(),
            room: seat.link().map(|link| link.room_id().to_owned()).unwrap_or_default(),
            server: self
                .links
                .borrow()
                .as_ref()
                .map(|links| links.shared.server().to_string())
                .unwrap_or_default(),
            role: seat.role(),
            status: seat.status().to_string(),
            folder: seat.fact::<FolderFacts>(),
            files: seat.listing().paths().len(),
            live_files: seat.live_paths().filter(|path| seat.listing().contains(path.as_str())).count(),
            left_out: Vec::new(),
            not_mirrored: Vec::new(),
            disk_behind: self.desk.behind.clone(),
            unsent: 0,
            question: None,
            problems: seat.problems().map(str::to_owned).collect(),
            participants: seat.participants().into_iter().map(seated).collect(),
        };
        drop(seat);
        self.side.describe(&self.desk, &mut standing);
        standing
    }
}
