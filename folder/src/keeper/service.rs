//! How a feature that is not about files lives in the keeper: history, chat, proposals and the like.

use std::{sync::Arc, time::Instant};

use selvage_protocol::{Author, Call, CallId, Event, Notice, Refusal, Request, Role, Room, RoomPath};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    disk::Disk,
    local::{ClientId, Replier, Subscriber},
    messages::{Alert, Changeset},
    store::{FolderState, StateDir},
};

/// A feature of the keeper, on a host and on a mirror alike. Its methods run on the keeper's one
/// thread, between its steps, so none may wait; slow work goes to a task, with the [`Responder`].
pub(crate) trait Service: Send {
    /// Takes a call, or gives it back. A mirror passes on to the host what nothing takes.
    fn call(&mut self, _context: &Context, call: Incoming) -> Option<Incoming> {
        Some(call)
    }

    /// Something happened in the room.
    fn event(&mut self, _context: &Context, _event: &Event) {}

    /// On a host: may refuse a changeset from anywhere but its own disk, before it is merged.
    fn vet(&mut self, _context: &Context, _changeset: &Changeset, _author: &Author) -> Result<(), Refusal> {
        Ok(())
    }

    /// On a host: a changeset has been applied. Events for its live texts come after this.
    fn applied(&mut self, _context: &Context, _applied: &Applied) {}

    /// On a host: a write was refused, or was made by a foreign guest and put back.
    fn refused(&mut self, _context: &Context, _author: &Author, _path: &RoomPath, _refusal: &Refusal) {}

    /// Who is known to have just written this file on this disk. Otherwise the disk is credited.
    fn credit(&mut self, _path: &RoomPath) -> Option<Author> {
        None
    }

    /// The proposals, if this is the service that holds them.
    fn approvals(&mut self) -> Option<&mut crate::grants::Approvals> {
        None
    }

    /// A client of the local socket has gone.
    fn client_gone(&mut self, _context: &Context, _client: ClientId) {}

    /// When [`Self::tick`] is next needed. An idle service has no deadline.
    fn deadline(&self) -> Option<Instant> {
        None
    }

    /// The deadline has come.
    fn tick(&mut self, _context: &Context) {}

    /// The keeper is about to stop.
    fn stop(&mut self, _context: &Context) {}
}

/// What a keeper's parts share.
pub(crate) struct Context {
    /// The keeper's own seat.
    pub room: Room,
    /// Writing a shared file through this is an outside write like any other.
    pub disk: Arc<dyn Disk + Sync>,
    pub state: FolderState,
    pub user_state: StateDir,
    pub is_host: bool,
    /// The file that a host keeps the team's briefing in.
    pub brief: Option<RoomPath>,
    pub now: Instant,
    pub(super) subscribers: Vec<Subscriber>,
}

impl Context {
    /// Tells the local seats that have subscribed.
    pub(crate) fn push<N: Notice>(&self, notice: &N) {
        if let Ok(body) = serde_json::to_value(notice) {
            for subscriber in &self.subscribers {
                subscriber.push(N::NAME, body.clone());
            }
        }
    }

    /// Tells the user: in `status`, in the keeper's own output, and in every local seat.
    pub(crate) fn alert(&self, message: impl Into<String>) {
        let message = message.into();
        self.room.lock().report(message.clone());
        self.push(&Alert { message, is_proposal: false });
    }
}

/// A request from the room or from the local socket.
pub(crate) struct Incoming {
    pub name: String,
    pub body: Box<RawValue>,
    /// For a local call, the keeper's user, unless it was made on an agent's behalf.
    pub from: Author,
    /// Who really sent it, and whose rights count. It is `from`, unless a mirror passed it on.
    pub sender: Author,
    /// Whether it was made for an agent, rather than by the sender itself.
    pub on_behalf: bool,
    /// For a local call, the keeper's own.
    pub role: Role,
    pub responder: Responder,
}

impl Incoming {
    pub(super) fn new(
        name: String,
        body: Box<RawValue>,
        from: Author,
        role: Role,
        responder: Responder,
    ) -> Self {
        Self { name, body, sender: from.clone(), from, on_behalf: false, role, responder }
    }

    pub(super) fn from_room(room: &Room, call: Call) -> Self {
        Self::new(call.name, call.body, call.from, call.role, Responder::Room(room.clone(), call.id))
    }

    pub(crate) fn is<R: Request>(&self) -> bool {
        self.name == R::NAME
    }

    /// Whether it came from this user, on this machine.
    pub(crate) fn is_local(&self) -> bool {
        self.client().is_some()
    }

    pub(crate) fn client(&self) -> Option<ClientId> {
        Some(self.subscriber()?.client())
    }

    pub(crate) fn subscriber(&self) -> Option<Subscriber> {
        match &self.responder {
            Responder::Local(replier) => Some(replier.subscriber()),
            Responder::Room(..) => None,
        }
    }

    pub(crate) fn read<R: Request>(&self) -> Result<R, Refusal> {
        Ok(serde_json::from_str(self.body.get())?)
    }

    /// Reads the request and answers it at once. It answers `None` to suit [`Service::call`].
    pub(crate) fn serve<R: Request>(
        self,
        answer: impl FnOnce(R, &Self) -> Result<R::Reply, Refusal>,
    ) -> Option<Self> {
        let outcome = self.read().and_then(|request| answer(request, &self));
        self.responder.send(outcome);
        None
    }
}

/// The way to answer one call, from any thread, now or later. The room must not be locked meanwhile.
pub(crate) enum Responder {
    Room(Room, CallId),
    Local(Replier),
}

impl Responder {
    pub(crate) fn refuse(self, refusal: Refusal) {
        self.send(Err::<(), _>(refusal));
    }

    pub(crate) fn send(self, outcome: Result<impl Serialize, Refusal>) {
        match self {
            Self::Room(room, id) => room.lock().answer(&id, outcome),
            Self::Local(replier) => replier.send(outcome.and_then(|reply| Ok(serde_json::to_value(reply)?))),
        }
    }
}

/// A changeset that changed something.
#[derive(Debug)]
pub(crate) struct Applied {
    pub id: String,
    pub author: Author,
    pub message: String,
    pub files: Vec<AppliedFile>,
}

/// One file before and after, as room text.
#[derive(Debug)]
pub(crate) struct AppliedFile {
    pub path: RoomPath,
    pub moved_from: Option<RoomPath>,
    /// Absent for a new file, or when the host never read the old one.
    pub before: Option<String>,
    /// Absent for a file that is deleted, or no longer shared.
    pub after: Option<String>,
    pub is_new: bool,
    /// Whether an [`Event::Changed`] with the changeset's id tells of the same change.
    pub is_live: bool,
}
