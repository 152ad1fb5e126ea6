//! A keeper's process, which can be killed and started again on the same disk and state.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use selvage_protocol::{HostRecord, Link, Options, Room, Seat, SeatKind, Start, Status};
use tokio::sync::watch;

use super::disk::{Killed, MemoryDisk};
use crate::{
    MirrorOptions,
    disk::Touched,
    keeper::{
        desk::Desk,
        engine::{Engine, Input},
        host::{self, Host},
        ledger::Ledger,
        mirror::Mirror,
        service::Context,
    },
    store::{FolderState, StateDir},
};

const WATCHER_DELAY: Duration = Duration::from_millis(15);

pub(super) struct Process {
    pub disk: Arc<MemoryDisk>,
    pub state: FolderState,
    pub room: Option<Room>,
    /// A mirror has none until its seat is live.
    pub engine: Option<Engine>,
    pub restarts_at: Option<Instant>,
    pub downtime: Duration,
    user_state: StateDir,
    options: Options,
    record: Option<HostRecord>,
    watcher_due: Option<Instant>,
}

impl Process {
    pub(super) fn new(index: usize, directory: &Path, now: Instant) -> Self {
        let user_state = StateDir::at(directory.join(index.to_string()));
        let kind = if index == 0 { SeatKind::Host } else { SeatKind::Mirror };
        let mut options = Options::new(&format!("keeper {index}"), kind).unwrap();
        (options.patience, options.insists) = (Duration::MAX, true);
        Self {
            disk: Arc::default(),
            state: user_state.folder(&directory.join("folder")),
            room: None,
            engine: None,
            restarts_at: Some(now),
            downtime: Duration::ZERO,
            user_state,
            options,
            record: None,
            watcher_due: None,
        }
    }

    pub(super) fn kill(&mut self, now: Instant) {
        (self.room, self.engine, self.restarts_at) = (None, None, Some(now + self.downtime));
        self.disk.0.lock().fuse = None;
    }

    /// Does what is due. Answers false if the process was killed on the way.
    pub(super) fn work(&mut self, now: Instant, link: Option<&Link>) -> bool {
        match catch_unwind(AssertUnwindSafe(|| self.work_unguarded(now, link))) {
            Ok(()) => return true,
            Err(cause) if cause.is::<Killed>() => self.kill(now),
            Err(cause) => resume_unwind(cause),
        }
        false
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let engine = self.engine.as_ref();
        [self.restarts_at, engine.and(self.watcher_due), engine.and_then(Engine::deadline)]
            .into_iter()
            .flatten()
            .min()
    }

    fn work_unguarded(&mut self, now: Instant, link: Option<&Link>) {
        if self.restarts_at.is_some_and(|time| time <= now) {
            match link {
                _ if self.options.profile.kind == SeatKind::Host => self.start_host(now),
                Some(link) => {
                    self.room =
                        Some(Room::undriven(Seat::new(now, Start::Join(link.clone()), self.options.clone())))
                }
                None => return,
            }
            self.restarts_at = None;
        }
        let Some(room) = self.room.clone() else { return };
        self.record = room.lock().host_record().or(self.record.take());
        let is_live = room.lock().status() == Status::Live;
        if let Some(link) = link.filter(|_| self.engine.is_none() && is_live) {
            self.start_mirror(now, room, link);
        }
        let Some(engine) = &mut self.engine else { return };
        if self.watcher_due.take_if(|time| *time <= now).is_some() {
            let touched = std::mem::take(&mut self.disk.0.lock().touched);
            engine.handle(now, Input::Touched(Touched::Paths(touched.into_iter().collect())));
        }
        engine.step(now);
        assert!(!matches!(engine.startup(), Some(Err(_))), "a keeper failed to start");
        if !self.disk.0.lock().touched.is_empty() {
            self.watcher_due.get_or_insert(now + WATCHER_DELAY);
        }
    }

    fn start_host(&mut self, now: Instant) {
        let (mut ledger, updates) = Ledger::open(&self.state, true).unwrap();
        let mint = || Start::Mint("ws://relay.invalid".parse().unwrap());
        let start = self.record.clone().map_or_else(mint, |record| Start::Resume(record.into()));
        let mut seat = Seat::new(now, start, self.options.clone());
        host::restore(&mut seat, &mut ledger, &updates);
        let room = Room::undriven(seat);
        let events = room.subscribe();
        let mut desk = self.desk(now, room.clone(), ledger);
        let mut host = Host::new(&mut desk, None, false, None);
        host.catch_up(&mut desk);
        desk.ledger.sync().unwrap();
        self.engine = Some(Engine::new(desk, events, Box::new(host), watch::channel(None).1));
        self.room = Some(room);
    }

    fn start_mirror(&mut self, now: Instant, room: Room, link: &Link) {
        let events = room.subscribe();
        let mut desk = self.desk(now, room, Ledger::open(&self.state, false).unwrap().0);
        let options = MirrorOptions::new(link.clone(), None, self.options.clone());
        let mirror = Mirror::new(&mut desk, &options, Box::new(|_, _| {}), None);
        self.engine = Some(Engine::new(desk, events, Box::new(mirror), watch::channel(None).1));
    }

    fn desk(&self, now: Instant, room: Room, ledger: Ledger) -> Desk {
        let context = Context {
            room,
            disk: self.disk.clone(),
            state: self.state.clone(),
            user_state: self.user_state.clone(),
            is_host: self.options.profile.kind == SeatKind::Host,
            brief: None,
            now,
            subscribers: Vec::new(),
        };
        Desk::new(context, ledger)
    }
}
