//! The keeper's side: it hands each step to its agent's task, and answers who wrote a file.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use selvage_protocol::{Author, Refusal, Request, RoomPath};
use tokio::sync::{Notify, OnceCell, mpsc, oneshot, watch};

use super::{
    Client,
    credit::Credits,
    lending::Lend,
    member::Member,
    step::{Attended, Moment, Step, Verdict},
};
use crate::{
    Local,
    disk::Disk,
    keeper::service::{Context, Incoming, Responder, Service},
    local::{ClientId, Subscriber},
    os,
    store::{FolderState, StateDir},
};

/// Each has a seat, with its own copy of the live texts.
const MAX_MEMBERS: usize = 64;
const MAX_QUEUED_STEPS: usize = 64;

pub(crate) struct Hooks {
    shared: Arc<Shared>,
    members: HashMap<(Client, String), mpsc::Sender<(Step, Responder)>>,
}

/// What the service and its members' tasks share.
pub(super) struct Shared {
    pub state: FolderState,
    pub user_state: StateDir,
    pub disk: Arc<dyn Disk + Sync>,
    pub credits: Mutex<Credits>,
    pub tool_ended: Notify,
    /// The MCP processes that lend their seats, by identity.
    pub lenders: watch::Sender<HashMap<String, Subscriber>>,
    /// The errands that are out with those.
    pub awaited: Mutex<HashMap<String, oneshot::Sender<Attended>>>,
    local: OnceCell<Local>,
}

impl Hooks {
    pub(crate) fn start(context: &Context) -> Self {
        let shared = Shared {
            state: context.state.clone(),
            user_state: context.user_state.clone(),
            disk: Arc::clone(&context.disk),
            credits: Mutex::default(),
            tool_ended: Notify::new(),
            lenders: watch::Sender::default(),
            awaited: Mutex::default(),
            local: OnceCell::new(),
        };
        Self { shared: Arc::new(shared), members: HashMap::new() }
    }

    fn pass_on(&mut self, step: Step, responder: Responder) {
        self.members.retain(|_, queue| !queue.is_closed());
        let key = (step.client, step.session.clone());
        let is_unwanted = matches!(step.moment, Moment::End) || self.members.len() >= MAX_MEMBERS;
        if is_unwanted && !self.members.contains_key(&key) {
            return responder.send(Ok(Verdict::default()));
        }
        let queue = self.members.entry(key).or_insert_with(|| {
            let (queue, steps) = mpsc::channel(MAX_QUEUED_STEPS);
            tokio::spawn(Member::new(Arc::clone(&self.shared)).run(steps));
            queue
        });
        if let Err(unsent) = queue.try_send((step, responder)) {
            unsent.into_inner().1.send(Ok(Verdict::default()));
        }
    }
}

impl Service for Hooks {
    fn call(&mut self, context: &Context, call: Incoming) -> Option<Incoming> {
        match call.name.as_str() {
            _ if !call.is_local() => Some(call),
            Step::NAME => {
                match call.read::<Step>() {
                    Ok(step) => self.pass_on(step, call.responder),
                    Err(refusal) => call.responder.send(Err::<(), _>(refusal)),
                }
                None
            }
            Lend::NAME => call.serve(|Lend { identity, room }, call| {
                let is_here = context.room.lock().link().is_some_and(|link| link.room_id() == room);
                let elsewhere = || Refusal::new(Refusal::BAD_REQUEST, "that seat is in another room");
                let lender = call.subscriber().filter(|_| is_here).ok_or_else(elsewhere)?;
                self.shared.lenders.send_modify(|lenders| drop(lenders.insert(identity, lender)));
                Ok(())
            }),
            Attended::NAME => call.serve(|attended: Attended, _| {
                let waiter = self.shared.awaited.lock().remove(&attended.id);
                waiter.map(|waiter| waiter.send(attended).ok());
                Ok(())
            }),
            _ => Some(call),
        }
    }

    fn credit(&mut self, path: &RoomPath) -> Option<Author> {
        let credits = Some(self.shared.credits.lock()).filter(|credits| !credits.is_empty())?;
        // A deletion shows in the time of the directory above.
        let time = self.shared.state.root().join(path.as_str()).ancestors().find_map(os::changed_at)?;
        let text = || self.shared.disk.read(path).ok().flatten().map(|file| file.text).unwrap_or_default();
        credits.writer(path, time, text)
    }

    fn client_gone(&mut self, _context: &Context, client: ClientId) {
        let lenders = &self.shared.lenders;
        lenders.send_if_modified(|lenders| lenders.extract_if(|_, it| it.client() == client).count() > 0);
    }
}

impl Shared {
    /// The keeper, as its own client.
    pub(super) async fn local(&self) -> Result<&Local, Refusal> {
        self.local.get_or_try_init(|| async { Ok(Local::connect(&self.state).await?.0) }).await
    }
}
