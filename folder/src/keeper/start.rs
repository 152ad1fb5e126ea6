//! Putting a keeper together from real parts, and taking it apart.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use selvage_protocol::{Ending, Room, Seat, Start};
use selvage_relay::Relay;
use tokio::{runtime::Runtime, sync::watch};

use super::{
    HostOptions, Inbox, MirrorOptions,
    desk::Desk,
    engine::{Engine, Input},
    host::{self, Door, Host},
    ledger::Ledger,
    mirror::{Mirror, Progress},
    sameness::{is_another_project, is_replaced, is_restored, renew_stamp, set_project_aside},
    service::Context,
    services,
};
use crate::{
    KeeperError,
    disk::{Disk, Folder, OpenError, Privacy, Scan, Watcher, admits_name, observe},
    git::GitAt,
    local::{Beacon, Listener},
    messages::{FolderFacts, Links},
    store::{FolderState, Lock, StateDir, TextHash},
};

/// How long a seat that keeps files goes on trying to get back to its room.
pub(crate) const PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Running {
    pub engine: Engine,
    inbox: Inbox,
    relay: Option<Arc<Relay>>,
    listener: Option<Listener>,
    _watcher: Watcher,
    _lock: Lock,
}

/// A folder that is locked and watched.
struct Claimed {
    folder: Folder,
    state: FolderState,
    user_state: StateDir,
    lock: Lock,
    watcher: Watcher,
    /// The files that the watcher met as it started.
    names: Option<Scan>,
}

impl Claimed {
    fn new(root: &Path, is_host: bool, inbox: &Inbox) -> Result<Self, KeeperError> {
        let (folder, user_state) = (Folder::open(root)?, StateDir::locate()?);
        let state = user_state.folder(folder.root());
        let lock = state.lock(if is_host { "`selvage host`" } else { "`selvage join`" })?;
        let state_directory = user_state.directory().canonicalize()?;
        if let Ok(inside) = state_directory.strip_prefix(folder.root()) {
            let probe = selvage_protocol::RoomPath::new(&inside.join("keys/key.json").to_string_lossy());
            if probe.is_ok_and(|probe| folder.admits(&probe).is_ok()) {
                return Err(KeeperError::StateInside(state_directory));
            }
        }
        let inbox = inbox.clone();
        let (watcher, names) =
            Watcher::start(&folder, is_host, move |touched| drop(inbox.send(Input::Touched(touched))))?;
        Ok(Self { folder, state, user_state, lock, watcher, names })
    }

    fn desk(&self, room: Room, ledger: Ledger, is_host: bool) -> Result<Desk, KeeperError> {
        let context = Context {
            room,
            disk: Arc::new(self.folder.clone()),
            state: self.state.clone(),
            user_state: self.user_state.clone(),
            is_host,
            brief: None,
            now: Instant::now(),
            subscribers: Vec::new(),
        };
        let mut desk = Desk::new(context, ledger);
        desk.git = Arc::new(GitAt::new(self.folder.root()));
        desk.accesses = observe(self.folder.root());
        desk.is_restored = is_restored(&self.state, &desk.ledger);
        desk.privacy = Some(Privacy::open(&self.folder, &self.state)?);
        Ok(desk)
    }

    /// Whether the state is from a backup, and a live file has changed since. The change may be one that
    /// guests already have in the document, where taking it from the disk would put it a second time.
    fn has_outrun_backup(&self, ledger: &Ledger) -> bool {
        let has_changed = |(path, base): (_, &String)| {
            self.folder.read(path).ok().flatten().is_some_and(|it| it.text != *base)
        };
        is_restored(&self.state, ledger) && ledger.memory.live_bases.iter().any(has_changed)
    }

    fn run(self, engine: Engine, inbox: Inbox, relay: Option<Arc<Relay>>) -> Running {
        if let Some(copy) = engine.desk.ledger.damaged_copy() {
            let alert = format!(
                "the journal was damaged, and is kept as {}; the files on disk count",
                copy.display()
            );
            engine.desk.context.alert(alert);
        }
        Running { engine, inbox, relay, listener: None, _watcher: self.watcher, _lock: self.lock }
    }
}

pub(super) async fn host(options: HostOptions, inbox: Inbox) -> Result<Running, KeeperError> {
    let mut claimed = Claimed::new(&options.root, true, &inbox)?;
    let (mut ledger, mut updates) = Ledger::open(&claimed.state, true)?;
    let is_new_project = is_another_project(&ledger, &claimed.folder);
    if is_new_project {
        set_project_aside(&claimed.state, ledger)?;
        (ledger, updates) = Ledger::open(&claimed.state, true)?;
    }
    let is_replaced = is_replaced(&ledger, claimed.folder.root());
    let (links_sender, links) = watch::channel(None);
    let (mut door, start) = Door::open(&claimed.state, &options, links_sender).await?;
    let mut seat_options = options.seat.clone();
    seat_options.patience = Duration::MAX;
    seat_options.relay_pass = door.relay().map(|relay| relay.host_pass());

    // Guests may hold text that a damaged journal lacks, and seeding that again would double it.
    let is_new_past =
        door.is_fresh() || ledger.damaged_copy().is_some() || claimed.has_outrun_backup(&ledger);
    if !updates.is_empty() && is_new_past {
        let mut seat = Seat::new(Instant::now(), start.clone(), seat_options.clone());
        host::restore(&mut seat, &mut ledger, &updates);
        let mut desk = claimed.desk(Room::undriven(seat), ledger, true)?;
        host::retire_document(&mut desk, is_replaced)?;
        (ledger, updates) = (desk.ledger, Vec::new());
    } else if is_new_past {
        ledger.memory.lineage = None;
    }
    let mut seat = Seat::new(Instant::now(), start, seat_options.clone());
    host::restore(&mut seat, &mut ledger, &updates);
    drop(updates);
    door.prepare(&mut seat)?;

    // The first state must have the listing, so the seat is not driven until that is known.
    let room = Room::undriven(seat);
    // Unlocking hands the events of the restoring to nobody.
    drop(room.lock());
    let events = room.subscribe();
    let mut desk = claimed.desk(room.clone(), ledger, true)?;
    desk.context.brief.clone_from(&options.brief);
    let names = || claimed.names.take().unwrap_or_else(|| claimed.folder.scan_names(None));
    let mut first_scan = desk.ledger.memory.files.is_empty().then(names);
    first_scan.iter_mut().for_each(|scan| desk.screen("", scan));
    desk.publish_released();
    let mut host =
        Host::new(&mut desk, first_scan, options.allow_config, Some((seat_options, inbox.clone())));
    let relay = door.relay().cloned();
    desk.services = services::start(&desk.context)?;
    desk.services.push(Box::new(door));
    if is_new_project {
        desk.context
            .alert("another project was hosted at this path before, so this is a new room with a new link");
    }
    host.catch_up(&mut desk, is_replaced);
    desk.is_restored = false;
    renew_stamp(&claimed.state, &mut desk.ledger);
    desk.ledger.sync()?;
    room.drive();
    Ok(claimed.run(Engine::new(desk, events, Box::new(host), links), inbox, relay))
}

pub(super) async fn mirror(
    options: MirrorOptions,
    progress: Progress,
    inbox: Inbox,
) -> Result<Running, KeeperError> {
    let claim = |root: &Path| {
        fs::create_dir_all(root).map_err(|error| OpenError::Io(root.to_owned(), error))?;
        Claimed::new(root, false, &inbox)
    };
    let claimed_early = options.root.as_deref().filter(|root| root.exists()).map(claim).transpose()?;
    let mut seat_options = options.seat.clone();
    seat_options.patience = PATIENCE;
    let link = options.link.clone();
    let room = Room::enter(if options.viewer { Start::Watch(link) } else { Start::Join(link) }, seat_options)
        .await?;
    let events = room.subscribe();
    let claimed = match (claimed_early, &options.root) {
        (Some(claimed), _) => claimed,
        (None, Some(root)) => claim(root)?,
        (None, None) => claim(&default_root(&room, &options)?)?,
    };

    let (mut ledger, _) = Ledger::open(&claimed.state, false)?;
    if is_replaced(&ledger, claimed.folder.root()) {
        // What the last folder at this path held says nothing of this one, so it is a first join.
        ledger.memory.folder_id = None;
    }
    let mut desk = claimed.desk(room, ledger, false)?;
    let mirror = Mirror::new(&mut desk, &options, progress, Some(inbox.clone()));
    desk.services = services::start(&desk.context)?;
    let links = Links { local: options.link.clone(), shared: options.link, watches: options.viewer };
    let engine = Engine::new(desk, events, Box::new(mirror), watch::channel(Some(links)).1);
    Ok(claimed.run(engine, inbox, None))
}

/// The host's name for its folder is a peer's word, so it counts only if it is a plain one.
fn default_root(room: &Room, options: &MirrorOptions) -> Result<PathBuf, KeeperError> {
    let facts = room.lock().fact::<FolderFacts>();
    let is_plain = |name: &&str| {
        name.len() <= 100 && !name.starts_with(['.', '-']) && !name.contains('/') && admits_name(name).is_ok()
    };
    let name = facts.as_ref().map(|facts| facts.name.as_str()).filter(is_plain);
    let id = TextHash::of(facts.as_ref().map_or(options.link.room_id(), |facts| &facts.id)).to_string();
    Ok(match (&options.parent, name) {
        (Some(parent), Some(name)) if is_free_or_mirror(&parent.join(name)) => parent.join(name),
        (Some(parent), name) => parent.join(format!("{}-{}", name.unwrap_or("room"), &id[..6])),
        (None, name) => StateDir::locate()?.path("mirrors").join(&id[..12]).join(name.unwrap_or("room")),
    })
}

fn is_free_or_mirror(directory: &Path) -> bool {
    match (directory.canonicalize(), StateDir::locate()) {
        (Ok(root), Ok(user_state)) => user_state.folder(&root).path("mirror.journal").exists(),
        _ => !directory.exists(),
    }
}

impl Running {
    pub(super) fn listen(&mut self) -> Result<(), KeeperError> {
        let (context, inbox) = (&self.engine.desk.context, self.inbox.clone());
        let listener = Listener::bind(&context.state, move |call| drop(inbox.send(Input::Local(call))));
        self.listener = Some(listener.map_err(KeeperError::Socket)?);
        Ok(Beacon::light(&context.user_state)?)
    }

    pub(super) fn stop(mut self, runtime: &Runtime, was_ready: bool) {
        let room = self.engine.desk.context.room.clone();
        let stopping = self.engine.stopping.take();
        let closes = self.engine.desk.context.is_host
            && stopping.as_ref().is_some_and(|stop| stop.ending == Ending::Closed);
        if was_ready {
            self.engine.finish(Instant::now());
        }
        if closes {
            Door::forget_room(&self.engine.desk.context);
        }
        runtime.block_on(async {
            if closes {
                room.close().await
            } else {
                room.leave().await
            }
            if let Some(relay) = &self.relay {
                relay.shutdown().await;
            }
        });
        if was_ready {
            // Whatever was typed while the goodbye was on its way.
            self.engine.flush();
        }
        for responder in stopping.into_iter().flat_map(|stopping| stopping.waiting) {
            responder.send(Ok(()));
        }
        if let Some(listener) = self.listener.take() {
            runtime.block_on(listener.close());
        }
    }
}
