//! The process's state between calls: its client, its identity, and at most one session.

use std::sync::{Arc, OnceLock};

use selvage_folder::{grants::Door, store::StateDir, team::AgentSlot};
use selvage_protocol::{Options, SeatKind, wire::NameError};
use tokio::sync::{Mutex, MutexGuard};

use crate::{
    Config,
    answer::{Cause, Failure},
    client::Client,
    granted::Granted,
    session::{Parting, Session},
};

/// The clients whose agents are named after them. Any other's is just `agent`.
const KNOWN_CLIENTS: [&str; 2] = ["claude", "codex"];

pub(crate) type SessionSlot<'a> = MutexGuard<'a, Option<Arc<Session>>>;

pub(crate) struct Agent {
    pub config: Config,
    pub client: Arc<Client>,
    /// Present under `--agent`.
    pub granted: Option<Granted>,
    /// Absent inside if the state directory is unusable; the agent then has no lasting identity.
    identity: OnceLock<Option<AgentSlot>>,
    /// Held while a session starts or ends, so that calls sent right behind that one find it done.
    session: Mutex<Option<Arc<Session>>>,
}

impl Agent {
    pub(crate) fn new(config: Config, door: Option<Door>) -> Self {
        let granted = door.map(Granted::new);
        Self { config, client: Arc::default(), granted, identity: OnceLock::new(), session: Mutex::default() }
    }

    /// The session, under the grant as it is now.
    pub(crate) async fn session(&self) -> Result<Arc<Session>, Failure> {
        match &self.granted {
            Some(granted) => granted.session(self).await,
            None => self.slot().await.clone().ok_or_else(no_session),
        }
    }

    /// The session, without waiting for one that is starting.
    pub(crate) fn current(&self) -> Option<Arc<Session>> {
        self.session.try_lock().ok()?.clone()
    }

    pub(crate) async fn slot(&self) -> SessionSlot<'_> {
        self.session.lock().await
    }

    /// The place for a new session. One whose room has ended makes way, and may leave a note.
    pub(crate) async fn vacancy(&self) -> Result<(SessionSlot<'_>, Option<String>), Failure> {
        let mut slot = self.slot().await;
        let note = match slot.take_if(|session| session.ending().is_some()) {
            Some(ended) => ended.end(Parting::Suspend).await,
            None => None,
        };
        if let Some(session) = &*slot {
            let room = session.room_id();
            return Err(Cause::Busy.because(format!("already in room {room}; call session_leave first")));
        }
        Ok((slot, note))
    }

    /// This agent's seat, with its lasting key. `client` is what its client calls itself.
    pub(crate) fn seat(&self, client: &str, name: Option<&str>) -> Result<Options, NameError> {
        let known = KNOWN_CLIENTS.into_iter().find(|known| client.to_lowercase().starts_with(known));
        let slot = self.identity.get_or_init(|| {
            let slot = StateDir::locate().and_then(|state| match &self.granted {
                Some(Granted { door, .. }) => AgentSlot::take_labelled(&state, door.name(), door.key_label()),
                None => AgentSlot::take(&state, known.unwrap_or(client)),
            });
            slot.inspect_err(|error| crate::warn(format!("this agent has no lasting identity: {error}"))).ok()
        });
        let name = name.or(self.config.display_name.as_deref());
        match slot {
            Some(slot) if known.is_some() || self.granted.is_some() => slot.options(name),
            Some(slot) => slot.options(name.or(Some("agent"))),
            None => Options::new(name.unwrap_or("agent"), SeatKind::Agent),
        }
    }

    /// Ends the session, and gives it with a note on any edits that never reached the host.
    pub(crate) async fn leave(&self, parting: Parting) -> Result<(Arc<Session>, Option<String>), Failure> {
        let mut slot = self.slot().await;
        let session = slot.take().ok_or_else(no_session)?;
        let note = session.end(parting).await;
        Ok((session, note))
    }

    /// Leaves any room, when there is no call to answer.
    pub(crate) async fn withdraw(&self) {
        if let Ok((_, Some(note))) = self.leave(Parting::Suspend).await {
            crate::warn(note);
        }
    }
}

fn no_session() -> Failure {
    Cause::NoSession.because("call session_join with a link, or session_host with a folder")
}
