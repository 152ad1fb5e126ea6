//! The process's state between calls: its client, and at most one session.

use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard};

use crate::{
    Config,
    answer::{Cause, Failure},
    client::Client,
    session::{Parting, Session},
};

pub(crate) struct Agent {
    pub config: Config,
    pub client: Arc<Client>,
    /// Held while a session starts or ends, so that calls sent right behind that one find it done.
    session: Mutex<Option<Arc<Session>>>,
}

impl Agent {
    pub(crate) fn new(config: Config) -> Self {
        Self { config, client: Arc::default(), session: Mutex::default() }
    }

    pub(crate) async fn session(&self) -> Result<Arc<Session>, Failure> {
        self.session.lock().await.clone().ok_or_else(no_session)
    }

    /// The session, without waiting for one that is starting.
    pub(crate) fn current(&self) -> Option<Arc<Session>> {
        self.session.try_lock().ok()?.clone()
    }

    /// The place for a new session. One whose room has ended makes way, and may leave a note.
    pub(crate) async fn vacancy(&self) -> Result<(MutexGuard<'_, Option<Arc<Session>>>, Option<String>), Failure> {
        let mut slot = self.session.lock().await;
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

    /// Ends the session, and gives it with a note on any edits that never reached the host.
    pub(crate) async fn leave(&self, parting: Parting) -> Result<(Arc<Session>, Option<String>), Failure> {
        let mut slot = self.session.lock().await;
        let session = slot.take().ok_or_else(no_session)?;
        let note = session.end(parting).await;
        Ok((session, note))
    }

    pub(crate) async fn stop(&self) {
        self.client.gone.cancel();
        if let Ok((_, Some(note))) = self.leave(Parting::Suspend).await {
            eprintln!("selvage: {note}");
        }
    }
}

fn no_session() -> Failure {
    Cause::NoSession.because("call session_join with a link, or session_host with a folder")
}
