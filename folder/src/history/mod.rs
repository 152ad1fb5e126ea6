//! The room's memory: who changed what and when, the diffs of that, and reverting it.
//!
//! The host records and stores it. A [`History`] is one seat's copy: the entries, and the past of
//! each file that has been asked about. It lays the keystrokes that its own seat sees over what the
//! host has confirmed, so it is current at once, although the host speaks only once a second.

mod entry;
mod files;
mod follower;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod ledger;
mod messages;
mod query;
mod recent;
mod recorder;
mod returns;
mod revert;
mod seen;
mod service;
mod state;
mod store;
mod taking;
#[cfg(test)]
mod tests;
mod trail;
mod weave;
mod worker;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use selvage_protocol::{Author, Refusal, Room, RoomPath};
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
};

pub(crate) use self::service::HistoryService;
pub use self::{
    entry::{Counts, Entry, EntryFile, Kind, Touch},
    files::folder_patch,
    messages::{NextEntries, Page, Position},
    query::{FileDiff, Query, Scope},
};
use self::{recorder::Recorder, state::State};
use crate::{
    Local,
    store::{FolderState, StoreError},
};

/// A cheap, cloneable handle on a room's history.
///
/// The methods that are not `async` never wait. What they lack is fetched behind the call, and
/// [`Self::changed`] then wakes. Do not call any while holding [`Room::lock`].
#[derive(Clone)]
pub struct History {
    shared: Arc<Shared>,
    changes: watch::Receiver<()>,
    following: Option<Arc<Following>>,
}

struct Shared {
    state: Mutex<State>,
    changes: watch::Sender<()>,
    /// Wakes the task that asks the host.
    fetcher: Notify,
    /// Each request for news starts where the last one ended, so they take turns.
    news_turn: tokio::sync::Mutex<()>,
}

struct Following {
    room: Room,
    /// Dropping them stops them.
    _tasks: JoinSet<()>,
}

impl History {
    /// Follows a room on the current tokio runtime, keeping its seat until the last clone is dropped.
    /// Under a foreign host, the history is what this seat sees from now on.
    pub fn follow(room: &Room) -> Self {
        Self::of(State::default()).following(room)
    }

    /// A folder's history up to now, whether or not its process is running. It takes no seat.
    pub async fn of_folder(state: &FolderState) -> Result<Self, StoreError> {
        if let Ok((local, _pushes)) = Local::connect(state).await {
            // Without an answer, what is stored is still true of a moment ago.
            local.ask(&messages::Settle {}).await.ok();
        }
        let mut recorder = Recorder::resume(store::read(state)?);
        recorder.unsent.clear();
        Ok(Self::of(State { recorder, is_ready: true, ..State::default() }))
    }

    /// Waits until something has changed since this clone last waited. Cancelling loses nothing.
    pub async fn changed(&mut self) {
        // The sender lives as long as this handle.
        self.changes.changed().await.ok();
    }

    /// Whether the entries from before this seat came have arrived, or never will.
    pub fn is_ready(&self) -> bool {
        self.shared.state.lock().is_ready
    }

    /// Every entry, oldest first.
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.latest_entries(usize::MAX)
    }

    /// The last `count` entries, oldest first.
    pub fn latest_entries(&self, count: usize) -> Vec<Arc<Entry>> {
        let state = self.shared.state.lock();
        let mut entries: Vec<_> = state.ledger().entries.values().rev().take(count).cloned().collect();
        entries.reverse();
        entries
    }

    /// The next finished entries after a position, or from the start. It may have none yet.
    pub fn page(&self, after: Option<&Position>) -> Page {
        Page::of(self.shared.state.lock().ledger(), after)
    }

    /// Everyone who has changed a file, the most recent first.
    pub fn authors(&self) -> Vec<Author> {
        let (state, mut ids) = (self.shared.state.lock(), std::collections::HashSet::new());
        let changes = state.ledger().entries.values().rev().filter(|entry| !entry.files.is_empty());
        changes.filter_map(|entry| entry.who.as_ref()).filter(|who| ids.insert(&who.id)).cloned().collect()
    }

    /// For each of some lines, counted from zero, its last change, unless it has had none.
    pub fn line_authors(&self, path: &str, lines: Range<usize>) -> Vec<Option<Touch>> {
        self.shared.read(|state| state.line_authors(path, lines))
    }

    /// The files that differ, by path.
    pub fn diff(&self, query: &Query) -> Vec<FileDiff> {
        self.shared.read(|state| state.diff(query, None))
    }

    /// One file's part of [`Self::diff`].
    pub fn file_diff(&self, query: &Query, path: &str) -> Option<FileDiff> {
        let diffs = self.shared.read(|state| state.diff(query, Some(path)));
        diffs.into_iter().find(|diff| diff.path.as_str() == path)
    }

    /// The line counts of [`Self::diff`]. Only files that changed since the last call are counted
    /// again. For a file whose past has not been fetched, they are the sums of its entries' counts.
    pub fn counts(&self, query: &Query) -> BTreeMap<RoomPath, Counts> {
        self.shared.read(|state| state.counts(query))
    }

    /// Waits until the entries, and the diff for `query`, hold everything that has happened so far.
    /// It ends the bursts of typing that are going on.
    pub async fn load(&self, query: &Query) -> Result<(), Refusal> {
        match &self.following {
            Some(following) => follower::load(&self.shared, &following.room, query).await,
            None => Ok(()),
        }
    }

    /// Takes back the changes that `query` names, keeping everyone else's, and answers the files
    /// that this changed. The revert is an entry like any other, so it can be reverted too.
    pub async fn revert(&self, query: &Query) -> Result<Vec<RoomPath>, Refusal> {
        let Some(following) = &self.following else {
            return Err(Refusal::new(Refusal::ENDED, "reverting needs a running room; run `selvage host`"));
        };
        self.load(query).await?;
        revert::revert(&self.shared, &following.room, query).await
    }

    /// Marks everything so far as seen by this user, for good.
    pub fn mark_seen(&self) {
        self.shared.update(State::mark_seen);
    }

    /// When the user last did [`Self::mark_seen`] in this folder.
    pub fn seen(&self) -> Option<Timestamp> {
        self.shared.state.lock().seen.time()
    }

    /// Whether an entry came after the seen-mark.
    pub fn is_unseen(&self, entry: &Entry) -> bool {
        let state = self.shared.state.lock();
        state.seen.lacks(&state.ledger().epoch, entry)
    }

    fn of(state: State) -> Self {
        let (sender, changes) = watch::channel(());
        let shared = Shared {
            state: Mutex::new(state),
            changes: sender,
            fetcher: Notify::new(),
            news_turn: Default::default(),
        };
        Self { shared: Arc::new(shared), changes, following: None }
    }

    fn following(self, room: &Room) -> Self {
        let mut tasks = JoinSet::new();
        tasks.spawn(follower::watch(Arc::clone(&self.shared), room.clone(), room.subscribe()));
        tasks.spawn(follower::fetch(Arc::clone(&self.shared), room.clone()));
        Self { following: Some(Arc::new(Following { room: room.clone(), _tasks: tasks })), ..self }
    }
}

impl Shared {
    /// Looks at the state, which may note what it lacks.
    fn read<T>(&self, look: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let value = look(&mut state);
        if state.has_errand() {
            self.fetcher.notify_one();
        }
        value
    }

    /// Changes the state, and says so.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let value = self.read(|state| {
            let value = change(state);
            if !state.is_kept {
                state.recorder.unsent.clear();
            }
            value
        });
        self.changes.send_replace(());
        value
    }
}
