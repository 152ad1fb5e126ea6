//! A keeper's process, which can be killed and started again on the same disk and state.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use selvage_protocol::{
    Admission, HostRecord, Link, Options, Request, Role, Room, Seat, SeatKind, Start, Status,
};
use tokio::sync::watch;

use super::{
    disk::MemoryDisk,
    historian::Historian,
    script::{HOST, Setting},
};
use crate::{
    MirrorOptions,
    disk::{Log, Touched},
    keeper::{
        desk::Desk,
        engine::{Engine, Input},
        host::{self, Host},
        ledger::Ledger,
        mirror::Mirror,
        service::Context,
        services,
    },
    local::{self, Replier},
    store::{
        FolderState, StateDir,
        fuse::{FUSE, Killed},
    },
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
    /// How many steps of writing it has left.
    pub fuse: Option<usize>,
    /// Whether it has ever been ready for use.
    pub has_started: bool,
    /// What a host stores of who may write.
    pub roles: BTreeMap<String, Role>,
    settings: Vec<Setting>,
    historian: Option<Historian>,
    user_state: StateDir,
    options: Options,
    record: Option<HostRecord>,
    watcher_due: Option<Instant>,
}

impl Process {
    pub(super) fn new(seat: usize, directory: &Path, now: Instant, settings: &[Setting]) -> Self {
        let user_state = StateDir::at(directory.join(seat.to_string()));
        let kind = if seat == HOST { SeatKind::Host } else { SeatKind::Mirror };
        let mut options = Options::new(&format!("seat {seat}"), kind).unwrap();
        (options.patience, options.insists) = (Duration::MAX, true);
        Self {
            disk: Arc::new(MemoryDisk::new(now)),
            settings: settings.to_vec(),
            historian: None,
            state: user_state.folder(&directory.join("folder")),
            room: None,
            engine: None,
            restarts_at: None,
            downtime: Duration::ZERO,
            fuse: None,
            has_started: false,
            roles: BTreeMap::new(),
            user_state,
            options,
            record: None,
            watcher_due: None,
        }
    }

    pub(super) fn id(&self) -> String {
        self.options.identity.public().to_string()
    }

    pub(super) fn is_paused(&self) -> bool {
        self.engine.as_ref().is_some_and(|engine| engine.side.question().is_some())
    }

    pub(super) fn kill(&mut self, now: Instant) {
        (self.historian, self.room, self.engine, self.fuse) = (None, None, None, None);
        self.restarts_at = Some(now + self.downtime);
    }

    /// Answers whether the host was there to do it.
    pub(super) fn set_writer(&mut self, id: &str, may_write: bool) -> bool {
        let Some(mut seat) = self.room.as_ref().map(Room::lock) else { return false };
        seat.set_writer(id, may_write);
        self.roles.clone_from(&seat.admission().roles);
        true
    }

    pub(super) fn stored_bytes(&self) -> u64 {
        let files = std::fs::read_dir(self.state.directory()).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
    }

    /// Does what is due, and answers whether anything was.
    pub(super) fn work(&mut self, now: Instant, link: Option<&Link>) -> Result<bool, Killed> {
        self.unless_killed(|process| process.work_unguarded(now, link))
    }

    /// For a request that is answered at once.
    pub(super) fn call<R: Request>(&mut self, now: Instant, request: &R) -> Result<Option<R::Reply>, Killed> {
        self.unless_killed(|process| {
            let engine = process.engine.as_mut()?;
            let (name, body) = (R::NAME.to_owned(), serde_json::to_value(request).unwrap());
            let answer = Replier::catch(|reply| {
                engine.handle(now, Input::Local(local::Incoming::Call { name, body, reply }));
                process.historian.iter().for_each(Historian::work);
            });
            engine.step(now);
            Some(serde_json::from_value(answer?).unwrap())
        })
    }

    fn unless_killed<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> Result<T, Killed> {
        FUSE.set(self.fuse);
        let outcome = catch_unwind(AssertUnwindSafe(|| act(self)));
        self.fuse = FUSE.take();
        outcome.map_err(|cause| *cause.downcast().unwrap_or_else(|cause| resume_unwind(cause)))
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let engine = self.engine.as_ref();
        [self.restarts_at, engine.and(self.watcher_due), engine.and_then(Engine::deadline)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Like a real keeper, it steps only when an event, an input or its deadline wakes it.
    fn work_unguarded(&mut self, now: Instant, link: Option<&Link>) -> bool {
        if self.restarts_at.take_if(|time| *time <= now).is_some() {
            match link.filter(|_| self.options.profile.kind != SeatKind::Host) {
                Some(link) => {
                    let seat = Seat::new(now, Start::Join(link.clone()), self.options.clone());
                    self.room = Some(Room::undriven(seat));
                }
                None => self.start_host(now),
            }
        }
        if let (None, Some(room), Some(link)) = (&self.engine, &self.room, link)
            && room.lock().status() == Status::Live
        {
            self.start_mirror(now, room.clone(), link);
        }
        let Some(engine) = &mut self.engine else { return false };
        let disk = self.disk.0.lock();
        if !disk.touched.is_empty() || disk.git.as_ref().is_some_and(|git| git.has_moved) {
            self.watcher_due.get_or_insert(now + WATCHER_DELAY);
        }
        drop(disk);
        if self.watcher_due.take_if(|time| *time <= now).is_some() {
            if self.disk.0.lock().git.as_mut().is_some_and(|git| std::mem::take(&mut git.has_moved)) {
                engine.handle(now, Input::Touched(Touched::Git));
            }
            let touched = std::mem::take(&mut self.disk.0.lock().touched);
            engine.handle(now, Input::Touched(Touched::Paths(touched.into_iter().collect())));
        } else if let Some(event) = engine.events.try_next() {
            engine.event(now, &event);
        } else if engine.deadline().is_none_or(|time| time > now) {
            return false;
        }
        self.record = engine.desk.context.room.lock().host_record().or(self.record.take());
        engine.step(now);
        self.historian.iter().for_each(Historian::work);
        self.has_started |= engine.startup().transpose().unwrap().is_some();
        true
    }

    fn start_host(&mut self, now: Instant) {
        let (mut ledger, updates) = Ledger::open(&self.state, true).unwrap();
        let mint = || Start::Mint("ws://relay.invalid".parse().unwrap());
        let start = self.record.clone().map_or_else(mint, |record| Start::Resume(record.into()));
        let mut seat = Seat::new(now, start, self.options.clone());
        host::restore(&mut seat, &mut ledger, &updates);
        let mut admission = Admission::default();
        admission.roles.clone_from(&self.roles);
        seat.set_admission(admission);
        let room = Room::undriven(seat);
        let events = room.subscribe();
        let mut desk = self.desk(now, room.clone(), ledger);
        let mut host = Host::new(&mut desk, None, false, None);
        self.start_services(&mut desk);
        host.catch_up(&mut desk, false);
        desk.ledger.sync().unwrap();
        self.engine = Some(Engine::new(desk, events, Box::new(host), watch::channel(None).1));
        self.room = Some(room);
    }

    fn start_mirror(&mut self, now: Instant, room: Room, link: &Link) {
        let events = room.subscribe();
        let mut desk = self.desk(now, room, Ledger::open(&self.state, false).unwrap().0);
        let mut options = MirrorOptions::new(link.clone(), None, self.options.clone());
        // A clone that joins late differs from the room.
        options.replace = true;
        let mirror = Mirror::new(&mut desk, &options, Box::new(|_, _| {}), None);
        self.start_services(&mut desk);
        self.engine = Some(Engine::new(desk, events, Box::new(mirror), watch::channel(None).1));
    }

    fn start_services(&mut self, desk: &mut Desk) {
        desk.services = services::start_unthreaded(&desk.context).unwrap();
        self.historian = self.settings.contains(&Setting::History).then(|| Historian::start(desk));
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
        self.disk.0.lock().log = self.settings.contains(&Setting::KnownReads).then(Log::default);
        let mut desk = Desk::new(context, ledger);
        (desk.git, desk.accesses) = (self.disk.clone(), self.disk.clone());
        desk
    }
}
