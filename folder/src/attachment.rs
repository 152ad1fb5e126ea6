//! A seat of one's own in the room of a folder that is kept on this machine.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use selvage_protocol::{Ending, Options, Refusal, Room, RoomPath, Start, Status};
use tokio::{
    sync::{broadcast, watch},
    task::JoinHandle,
};

use crate::{
    Local, Pushed, Pushes,
    disk::{Disk, Folder, LeftOut, admits_name},
    keeper::{PATIENCE, receipts::Receipt},
    local::{Beacon, LocalError},
    messages::{Editing, Links, Paused, Saved, Subscribe},
    store::{FolderState, StateDir},
};

const QUEUED_PUSHES: usize = 1024;

/// A seat in the room of a hosted or mirrored folder. It follows the folder's keeper through
/// restarts and new links, and goes on offline meanwhile.
pub struct Attachment {
    shared: Arc<Shared>,
    follower: JoinHandle<()>,
}

struct Shared {
    room: Room,
    state: FolderState,
    watches: bool,
    local: Mutex<Option<Local>>,
    links: Mutex<Links>,
    pause: Mutex<Option<String>>,
    editing: watch::Sender<Option<Editing>>,
    pushes: broadcast::Sender<Pushed>,
}

impl Attachment {
    /// Takes a seat in the room of the nearest kept folder, from `directory` upward. It does not
    /// wait for the seat to be live.
    pub async fn find(directory: &Path, seat: Options) -> Result<Self, Refusal> {
        Self::attach(directory, seat, false).await
    }

    /// Like [`Self::find`], as a viewer.
    pub async fn watch(directory: &Path, seat: Options) -> Result<Self, Refusal> {
        Self::attach(directory, seat, true).await
    }

    /// Like [`Self::find`], as soon as there is a keeper.
    pub(crate) async fn wait(directory: &Path, seat: Options) -> Result<Self, Refusal> {
        let beacon = Beacon::new(&StateDir::locate()?);
        loop {
            match Self::find(directory, seat.clone()).await {
                Err(refusal) if refusal.code == Local::NOT_RUNNING => beacon.flash().await,
                outcome => return outcome,
            }
        }
    }

    /// The seat's room.
    pub fn room(&self) -> &Room {
        &self.shared.room
    }

    /// The folder's canonical path.
    pub fn root(&self) -> &Path {
        self.shared.state.root()
    }

    /// The folder's state.
    pub fn state(&self) -> &FolderState {
        &self.shared.state
    }

    /// The room's links, as they were last told.
    pub fn links(&self) -> Links {
        self.shared.links.lock().clone()
    }

    /// What the keeper is asking, while it is paused.
    pub fn pause(&self) -> Option<String> {
        self.shared.pause.lock().clone()
    }

    /// A connection to the keeper, unless it is down.
    pub fn local(&self) -> Result<Local, Refusal> {
        self.shared.local.lock().clone().ok_or_else(|| LocalError::NotRunning(self.root().to_owned()).into())
    }

    /// What the keeper pushes from now on.
    pub(crate) fn pushes(&self) -> broadcast::Receiver<Pushed> {
        self.shared.pushes.subscribe()
    }

    /// The room's name for a file, which need not exist, unless it is outside or never shared.
    pub fn room_path(&self, file: &Path) -> Option<RoomPath> {
        room_path_under(self.root(), file)
    }

    /// Tells the keeper which files this seat keeps in step with the room. An editor that complains
    /// when a file changes under it also has their write-back paused.
    pub fn set_editing(&self, paths: Vec<RoomPath>, pauses_write_back: bool) {
        self.shared.editing.send_modify(|editing| {
            let editing = editing.get_or_insert_default();
            (editing.paths, editing.pauses_write_back) = (paths, pauses_write_back);
        });
    }

    /// All that this seat has told the keeper of its files.
    pub(crate) fn editing(&self) -> Editing {
        self.shared.editing.borrow().clone().unwrap_or_default()
    }

    /// Has the keeper wait for a receipt before it merges a write to one of those files.
    pub fn tell_of_saves_late(&self) {
        self.shared.editing.send_modify(|editing| editing.get_or_insert_default().tells_of_saves_late = true);
    }

    /// Has these files written with a modification time just before their last one.
    pub fn keep_times_back(&self, paths: Vec<RoomPath>) {
        self.shared.editing.send_if_modified(|editing| {
            let kept = &mut editing.get_or_insert_default().keeps_times_back;
            std::mem::replace(kept, paths) != *kept
        });
    }

    /// Has the keeper take in no write to these files for now.
    pub(crate) fn overlook(&self, paths: Vec<RoomPath>) {
        self.shared.editing.send_if_modified(|editing| {
            let earlier = &mut editing.get_or_insert_default().being_saved;
            std::mem::replace(earlier, paths) != *earlier
        });
    }

    /// A synced buffer is being saved, or just was, as one of these texts. That save is then never
    /// merged as an outside write, whether or not the keeper is running.
    pub fn saved(&self, path: &RoomPath, texts: &[&str]) {
        let receipt = Receipt::new(&mut self.room().lock(), path, texts);
        if let Some(Err(error)) = receipt.map(|receipt| receipt.leave(&self.shared.state)) {
            self.room()
                .lock()
                .report(format!("{error}; the save of {path} is merged like any outside write"));
        }
        if let Ok(local) = self.local() {
            let saved = Saved { path: path.clone() };
            tokio::spawn(async move { local.ask(&saved).await });
        }
    }

    async fn attach(directory: &Path, mut seat: Options, watches: bool) -> Result<Self, Refusal> {
        let (local, pushes) = Local::find(directory).await?;
        let links = local.ask(&Subscribe {}).await?;
        (seat.patience, seat.insists) = (PATIENCE, true);
        let shared = Arc::new(Shared {
            room: Room::start(start(&links, watches), seat),
            state: local.state().clone(),
            watches,
            local: Mutex::new(Some(local.clone())),
            links: Mutex::new(links),
            pause: Mutex::new(None),
            editing: watch::Sender::new(None),
            pushes: broadcast::Sender::new(QUEUED_PUSHES),
        });
        let follower = tokio::spawn(follow(Arc::clone(&shared), StateDir::locate()?, local, pushes));
        Ok(Self { shared, follower })
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.follower.abort();
    }
}

/// [`Attachment::room_path`] for the folder at `root`.
pub(crate) fn room_path_under(root: &Path, file: &Path) -> Option<RoomPath> {
    let (existing, canonical) =
        file.ancestors().find_map(|above| Some((above, above.canonicalize().ok()?)))?;
    let resolved: PathBuf =
        canonical.components().chain(file.strip_prefix(existing).ok()?.components()).collect();
    let path = resolved.strip_prefix(root).ok()?.to_str()?;
    let is_released = |path: &RoomPath| Folder::open(root).is_ok_and(|folder| folder.admits(path).is_ok());
    match admits_name(path) {
        Err(LeftOut::Secret) => RoomPath::new(path).ok().filter(is_released),
        verdict => verdict.ok().and_then(|()| RoomPath::new(path).ok()),
    }
}

fn start(links: &Links, watches: bool) -> Start {
    if watches || links.watches {
        Start::Watch(links.local.clone())
    } else {
        Start::Join(links.local.clone())
    }
}

async fn follow(shared: Arc<Shared>, user_state: StateDir, mut local: Local, mut pushes: Pushes) {
    loop {
        let mut editing = shared.editing.subscribe();
        editing.mark_changed();
        loop {
            tokio::select! {
                pushed = pushes.next() => {
                    let Some(pushed) = pushed else { break };
                    if let Some(links) = pushed.read() {
                        shared.move_to(links);
                    } else if let Some(Paused { question }) = pushed.read() {
                        *shared.pause.lock() = question;
                    }
                    shared.pushes.send(pushed).ok();
                }
                _ = editing.changed() => {
                    let now = editing.borrow_and_update().clone();
                    if let Some(now) = now {
                        local.ask(&now).await.ok();
                    }
                }
            }
        }
        shared.local.lock().take();
        shared.pause.lock().take();
        let beacon = Beacon::new(&user_state);
        let links = loop {
            if let Ok(connection) = Local::connect(&shared.state).await
                && let Ok(links) = connection.0.ask(&Subscribe {}).await
            {
                (local, pushes) = connection;
                break links;
            }
            beacon.flash().await;
        };
        *shared.local.lock() = Some(local.clone());
        shared.move_to(links);
    }
}

impl Shared {
    /// Enters afresh unless it is already there, rather than wait for its next retry.
    fn move_to(&self, links: Links) {
        let earlier = std::mem::replace(&mut *self.links.lock(), links.clone());
        let mut seat = self.room.lock();
        let is_there = earlier.local == links.local && earlier.watches == links.watches;
        match seat.status() {
            Status::Ended(Ending::Left) => {}
            Status::Offline(_) | Status::Ended(_) => seat.enter(start(&links, self.watches)),
            _ if !is_there => seat.enter(start(&links, self.watches)),
            _ => {}
        }
    }
}
