//! One stay in one room.

mod following;
mod gate;
mod known;
mod reading;
mod unconfirmed;
mod worktree;
mod writing;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
pub(crate) use reading::Opened;
use selvage_folder::{
    Attachment, Keeper,
    grants::Grant,
    team::{Advisories, Team},
};
use selvage_protocol::{Cursor, Ending, Room, RoomPath, Selection, Snapshot, Status, text::CharOffset};
use tokio::{
    sync::{OwnedMutexGuard, watch},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;
pub(crate) use writing::{Proposal, check_size};

use crate::{
    answer::{Cause, Failure},
    changes::{self, Ledger},
    client::Client,
    resources,
};
use known::Known;
use unconfirmed::Unconfirmed;

/// Covers a reconnect, so that a blip fails no call.
const HOST_WAIT: Duration = Duration::from_secs(5);
/// Clients kill a server that takes long to go.
const PARTING_WAIT: Duration = Duration::from_millis(1500);

/// One call's turn at a path.
pub(crate) type Turn = OwnedMutexGuard<()>;

pub(crate) struct Session {
    pub room: Room,
    pub team: Team,
    advisories: Advisories,
    pub place: Place,
    /// Held for a pull or a commit.
    pub batches: tokio::sync::Mutex<()>,
    /// Cancelled when the session ends.
    pub over: CancellationToken,
    client: Arc<Client>,
    grant: Mutex<Option<Arc<Grant>>>,
    /// Where the agent runs, if that is a linked worktree of the room's folder.
    worktree: Option<PathBuf>,
    publishes_cursor: bool,
    state: Mutex<State>,
    news: watch::Sender<()>,
    tasks: Mutex<JoinSet<()>>,
}

/// How the agent came to be in its room.
pub(crate) enum Place {
    /// By a link.
    Guest,
    /// It shares this folder, and its seat is the keeper's own.
    Host { root: PathBuf, keeper: Mutex<Option<Box<Keeper>>> },
    /// By a grant. It follows the folder's process from room to room.
    Attached(Box<Attachment>),
}

impl Place {
    /// The room's folder, if it is known to be on this machine.
    pub(crate) fn root(&self) -> Option<&Path> {
        match self {
            Self::Guest => None,
            Self::Host { root, .. } => Some(root),
            Self::Attached(attachment) => Some(attachment.root()),
        }
    }
}

/// What becomes of a room that the agent hosts.
#[derive(Clone, Copy)]
pub(crate) enum Parting {
    Suspend,
    Close,
}

pub(crate) struct Manners {
    pub publishes_cursor: bool,
    pub notifies: bool,
    pub grant: Option<Arc<Grant>>,
}

pub(crate) struct State {
    /// For the next wait.
    pub unreported: Ledger,
    /// For the next notification, if those are on.
    pub unnotified: Option<Ledger>,
    pub known: Known,
    /// What was told in answers that the client dropped.
    untold: Vec<String>,
    /// The running waits, each under what it waits for.
    pub waits: HashMap<String, CancellationToken>,
    /// Each live text as of the last event taken in.
    texts: HashMap<RoomPath, Snapshot>,
    /// Of the last changeset heard of.
    revision: Option<u64>,
    unconfirmed: Unconfirmed,
    turns: HashMap<RoomPath, Weak<tokio::sync::Mutex<()>>>,
}

impl Session {
    pub(crate) async fn start(room: Room, place: Place, manners: Manners, client: &Arc<Client>) -> Arc<Self> {
        let (events, me, status, texts) = {
            let seat = room.lock();
            (room.subscribe(), seat.me(), seat.status(), following::live_texts(&seat))
        };
        let (advisories, team) = (Advisories::follow(&room), Team::follow(&room));
        let worktree = worktree::notice(&room, &place).await;
        // Nothing may be written before the claims are known.
        team.ready().await;
        let state = State {
            unreported: Ledger::new(&me),
            unnotified: manners.notifies.then(|| Ledger::new(&me)),
            known: Known::default(),
            untold: Vec::new(),
            waits: HashMap::new(),
            texts,
            revision: None,
            unconfirmed: Unconfirmed::default(),
            turns: HashMap::new(),
        };
        let session = Arc::new(Self {
            room,
            team,
            advisories,
            place,
            batches: tokio::sync::Mutex::default(),
            client: Arc::clone(client),
            grant: Mutex::default(),
            worktree,
            over: CancellationToken::new(),
            publishes_cursor: manners.publishes_cursor,
            state: Mutex::new(state),
            news: watch::Sender::new(()),
            tasks: Mutex::default(),
        });
        manners.grant.into_iter().for_each(|grant| session.set_grant(grant));
        session.announce_resources();
        session.spawn(following::follow_team(Arc::clone(&session), session.team.subscribe()));
        session.spawn(following::follow(Arc::clone(&session), events, status));
        let folder = session.place.root().map(Path::to_owned);
        session.spawn(following::follow_advisories(Arc::clone(&session), session.advisories.watch()));
        let (team, advisories) = (session.team.clone(), session.advisories.clone());
        session.spawn(selvage_folder::hooks::lend_seat(session.room.clone(), team, advisories, folder));
        if manners.notifies {
            session.spawn(changes::notify(Arc::clone(&session), Arc::clone(client)));
        }
        session
    }

    /// Sends what is unsent and goes. It answers a note if some edits never reached the host.
    pub(crate) async fn end(&self, parting: Parting) -> Option<String> {
        self.over.cancel();
        let (note, _) = tokio::join!(self.hand_over_unconfirmed(), timeout(PARTING_WAIT, self.team.leave()));
        self.announce_resources();
        self.tasks.lock().abort_all();
        let keeper = match &self.place {
            Place::Host { keeper, .. } => keeper.lock().take(),
            Place::Guest | Place::Attached(_) => None,
        };
        match (keeper, parting) {
            (Some(keeper), Parting::Close) => keeper.close().await,
            (Some(keeper), Parting::Suspend) => keeper.stop().await,
            (None, _) => self.room.leave().await,
        }
        note
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Changes whenever a ledger may have.
    pub(crate) fn watch_news(&self) -> watch::Receiver<()> {
        self.news.subscribe()
    }

    /// Keeps, for the next answer, what was told in one that the client did not take.
    pub(crate) fn tell_again(&self, news: String) {
        self.state().untold.push(news);
        self.news.send_replace(());
    }

    pub(crate) fn has_messages(&self) -> bool {
        let has_untold = !self.state().untold.is_empty();
        let grant = self.grant.lock().clone();
        has_untold || !self.team.unread().is_empty() || self.advisories.has_news(grant.as_deref())
    }

    /// Conflicts, announcements, pauses, unread messages and receipts, after anything that must be told again.
    pub(crate) fn take_messages(&self) -> Option<String> {
        let mut parts = std::mem::take(&mut self.state().untold);
        let grant = self.grant.lock().clone();
        parts.extend(self.advisories.take_news(grant.as_deref()));
        parts.extend(self.team.take_news());
        (!parts.is_empty()).then(|| parts.join("\n"))
    }

    /// A briefing, followed by any pause and the open conflicts.
    pub(crate) fn with_advisories(&self, briefing: String) -> String {
        let grant = self.grant.lock().clone();
        [briefing]
            .into_iter()
            .chain(self.advisories.take_all(grant.as_deref()))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub(crate) fn room_id(&self) -> String {
        self.room.lock().link().map(|link| link.room_id().to_owned()).unwrap_or_default()
    }

    pub(crate) fn is_host(&self) -> bool {
        matches!(self.place, Place::Host { .. })
    }

    pub(crate) fn status(&self) -> Status {
        self.room.lock().status()
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        if let Status::Ended(ending) = self.status() { Some(ending) } else { None }
    }

    /// Fails once the room is over.
    pub(crate) fn check_alive(&self) -> Result<(), Failure> {
        self.ending().map_or(Ok(()), |ending| {
            Err(Cause::RoomError.because(format!("the session has ended: {ending}")))
        })
    }

    /// What to add to an answer that was made from this seat's copy alone.
    pub(crate) fn offline_note(&self) -> Option<String> {
        let status = Some(self.status()).filter(|status| *status != Status::Live)?;
        Some(format!(
            "(not live: {status}. This is the last known state; files already read can still be edited.)"
        ))
    }

    /// Gives the host a moment to be back, and otherwise says that `what` cannot be done without it.
    pub(crate) async fn need_host(&self, what: &str) -> Result<(), Failure> {
        if timeout(HOST_WAIT, self.room.ready()).await.is_err() {
            return Err(Cause::RoomError.because(format!(
                "{what} needs the host, and the room is not live ({}). Nothing was changed. Files already \
                 read can still be edited; wait_for_change tells when the room is back",
                self.status(),
            )));
        }
        self.check_alive()
    }

    /// Waits for the calls on this path that came earlier, so that they take effect in order.
    pub(crate) async fn turn(&self, path: &RoomPath) -> Turn {
        // Every reading and writing of a file starts here.
        self.advisories.note_file(path);
        let queue = {
            let turns = &mut self.state().turns;
            turns.retain(|_, queue| queue.strong_count() > 0);
            let queue = turns.get(path).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(path.clone(), Arc::downgrade(&queue));
            queue
        };
        queue.lock_owned().await
    }

    pub(crate) fn point_at(&self, seat: &mut selvage_protocol::Seat, path: &RoomPath, at: CharOffset) {
        if self.publishes_cursor {
            seat.set_cursor(Some(Cursor { path: path.clone(), selection: Some(Selection::caret(at)) }));
        }
    }

    fn announce_resources(&self) {
        self.client.resources_changed();
        for uri in [resources::BRIEFING, resources::DECISIONS, resources::FILES] {
            self.client.resource_updated(|| uri.into());
        }
    }

    /// Runs `task` until the session ends.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task);
    }
}
