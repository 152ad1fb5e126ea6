//! An agent under `--agent`: it finds its folder's room by itself, and lives by its grant.

use std::{sync::Arc, time::Duration};

use selvage_folder::{Local, grants::Door};
use selvage_protocol::{Refusal, Status};
use tokio::{sync::watch, time::timeout};

use crate::{
    agent::Agent,
    answer::{Cause, Failure},
    session::{Manners, Place, Session},
};

/// How long a call waits for the seat, when the folder's process is there to give one.
const SEAT_WAIT: Duration = Duration::from_secs(16);

pub(crate) struct Granted {
    pub door: Door,
    /// Set once: how taking the seat went.
    seating: watch::Sender<Option<Result<(), Refusal>>>,
}

impl Granted {
    pub(crate) fn new(door: Door) -> Self {
        Self { door, seating: watch::Sender::new(None) }
    }

    pub(crate) async fn session(&self, agent: &Agent) -> Result<Arc<Session>, Failure> {
        self.door.grant()?;
        let root = self.door.root();
        let is_seated = self.seating.borrow().is_some();
        if !is_seated && Local::find(root).await.is_err() {
            return Err(Cause::NoSession.because(format!(
                "nothing is hosting or mirroring {}. You are seated as soon as your user runs `selvage host` \
                 there; until then, use your own file tools",
                root.display(),
            )));
        }
        let late = || Cause::NoSession.because("the folder's room is not live yet; try again shortly");
        timeout(SEAT_WAIT, self.seated()).await.map_err(|_| late())??;
        let session = agent.slot().await.clone();
        let grant = self.door.grant()?;
        let session = session.ok_or_else(late)?;
        session.set_grant(grant);
        Ok(session)
    }

    /// Waits until the agent has its seat, or cannot have one.
    pub(crate) async fn seated(&self) -> Result<(), Refusal> {
        let mut seating = self.seating.subscribe();
        let outcome = seating.wait_for(Option::is_some).await;
        outcome.ok().and_then(|outcome| outcome.clone()).unwrap_or(Ok(()))
    }

    /// Takes the seat whenever the room appears, and follows the grant until it is removed.
    pub(crate) async fn attend(&self, agent: &Agent) {
        let sitting = async {
            self.seating.send_replace(Some(self.sit(agent).await));
            std::future::pending().await
        };
        tokio::select! {
            () = sitting => {}
            () = self.follow_grant(agent) => {}
        }
        self.seating.send_replace(Some(self.door.grant().map(drop)));
        agent.withdraw().await;
    }

    async fn sit(&self, agent: &Agent) -> Result<(), Refusal> {
        let seat =
            agent.seat(self.door.name(), None).map_err(|error| Refusal::new(Refusal::BAD_REQUEST, error))?;
        let attachment = self.door.attach(seat).await?;
        let room = attachment.room().clone();
        room.wait_for(|seat| (seat.status() == Status::Live).then_some(())).await;
        let manners = Manners {
            publishes_cursor: agent.config.publish_cursor.unwrap_or(true),
            notifies: agent.config.notify_changes.unwrap_or(false),
            grant: Some(self.door.grant()?),
        };
        let session =
            Session::start(room, Place::Attached(Box::new(attachment)), manners, &agent.client).await;
        *agent.slot().await = Some(session);
        Ok(())
    }

    async fn follow_grant(&self, agent: &Agent) {
        let mut changes = match self.door.changes() {
            Ok(changes) => changes,
            // Each call still reads the grant afresh.
            Err(refusal) => {
                crate::warn(refusal);
                return std::future::pending().await;
            }
        };
        loop {
            changes.next().await;
            agent.client.tools_changed();
            agent.client.resources_changed();
            let Ok(grant) = self.door.grant() else { return };
            agent.current().inspect(|session| session.set_grant(grant));
        }
    }
}
