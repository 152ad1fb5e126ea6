//! A granted agent's side of its grant.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use selvage_protocol::{Options, PublicKey, Refusal};
use tokio::sync::Notify;

use super::{Grant, Grants, code};
use crate::{Attachment, git, store::StateDir};

/// One granted agent in one folder. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Door(Arc<Opened>);

#[derive(Debug)]
struct Opened {
    grants: Grants,
    name: String,
    key_label: String,
    root: PathBuf,
    /// Where `root` lies in its room: the hosted folder may be one further up.
    inside: Mutex<String>,
}

/// Tells when a [`Door`]'s grant changes.
pub struct Changes {
    door: Door,
    last: Option<Arc<Grant>>,
    touched: Arc<Notify>,
    _watcher: RecommendedWatcher,
}

impl Door {
    /// The door of the agent `name`, started in `directory`. Its folder is the nearest granted one
    /// that holds `directory`, or that holds the main tree of that Git worktree, or else its only one.
    pub fn open(state: &StateDir, name: &str, directory: &Path) -> Result<Self, Refusal> {
        Grants::check_name(name)?;
        let grants = Grants::of(state);
        let client = grants.read()?.remove(name).ok_or_else(|| not_granted(name, "has not been added"))?;
        let granted_above = |directory: PathBuf| {
            directory.ancestors().find(|it| client.folders.contains_key(*it)).map(Path::to_owned)
        };
        let root = (directory.canonicalize().ok().and_then(granted_above))
            .or_else(|| granted_above(git::main_worktree(directory)?))
            .or_else(|| client.folders.keys().next().filter(|_| client.folders.len() == 1).cloned())
            .ok_or_else(|| not_granted(name, &format!("has no grant for {}", directory.display())))?;
        let (name, key_label) = (name.to_owned(), client.key_label);
        Ok(Self(Arc::new(Opened { grants, name, key_label, root, inside: Mutex::default() })))
    }

    /// The name that the user gave the agent.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The granted folder.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// What this agent's keys are kept under. No other agent has it, even one of the same name.
    pub fn key_label(&self) -> &str {
        &self.0.key_label
    }

    /// The grant as it is now, or code `not_granted` once it has been removed.
    pub fn grant(&self) -> Result<Arc<Grant>, Refusal> {
        let client = self.0.grants.read()?.remove(self.name());
        let client = client.filter(|client| client.key_label == self.key_label());
        let grant = client.and_then(|mut client| client.folders.remove(self.root()));
        Ok(Arc::new(grant.ok_or_else(|| self.removed())?.under(&self.0.inside.lock())))
    }

    /// Takes a seat in the folder's room, whenever one appears, as one of its owner's own.
    pub async fn attach(&self, seat: Options) -> Result<Attachment, Refusal> {
        let (door, identity) = (self.clone(), seat.identity.public());
        let vouched = tokio::task::spawn_blocking(move || door.vouch(identity)).await;
        vouched.map_err(|error| Refusal::new(Refusal::ENDED, error))??;
        let attachment = Attachment::wait(self.root(), seat).await?;
        self.enter(attachment.root())?;
        Ok(attachment)
    }

    /// Records that a seat with this identity is this agent, so that a host on this machine counts
    /// it as its owner's. It may wait a moment for that host, so never call it from a keeper.
    pub fn vouch(&self, identity: PublicKey) -> Result<(), Refusal> {
        let is_new = self.0.grants.update(|clients| {
            let client = clients.get_mut(self.name()).filter(|client| client.key_label == self.key_label());
            Ok(client.ok_or_else(|| self.removed())?.members.insert(identity.to_string()))
        })?;
        if is_new {
            self.0.grants.tell_keepers(self.root());
        }
        Ok(())
    }

    /// Says which folder's room the agent is in, so that its grant speaks of that room's paths.
    pub(crate) fn enter(&self, room_root: &Path) -> Result<(), Refusal> {
        let inside = self.root().strip_prefix(room_root).ok().and_then(Path::to_str);
        let elsewhere = || not_granted(self.name(), &format!("has no grant for {}", room_root.display()));
        *self.0.inside.lock() = inside.ok_or_else(elsewhere)?.to_owned();
        Ok(())
    }

    /// Starts watching for changes to the grant, its removal included.
    pub fn changes(&self) -> Result<Changes, Refusal> {
        let touched = Arc::new(Notify::new());
        let waker = Arc::clone(&touched);
        // The mask leaves out reads, or each look at the grant would cause another.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| waker.notify_one(), config).and_then(|mut watcher| {
            watcher.watch(&self.0.grants.directory(), RecursiveMode::NonRecursive).map(|()| watcher)
        });
        let watcher = watcher.map_err(|error| {
            Refusal::new(crate::messages::code::DISK, format!("cannot watch the grants: {error}"))
        })?;
        Ok(Changes { door: self.clone(), last: self.grant().ok(), touched, _watcher: watcher })
    }

    fn removed(&self) -> Refusal {
        not_granted(self.name(), "has been removed")
    }
}

impl Changes {
    /// Waits until the grant differs from the last one seen. Cancelling loses nothing.
    pub async fn next(&mut self) {
        loop {
            self.touched.notified().await;
            let grant = self.door.grant().ok();
            if grant != self.last {
                self.last = grant;
                return;
            }
        }
    }
}

fn not_granted(name: &str, how: &str) -> Refusal {
    Refusal::new(
        code::NOT_GRANTED,
        format!(
            "the agent {name} {how}; to turn it on, its user runs `selvage agent add {name}` in the folder \
             and starts the agent again"
        ),
    )
}
