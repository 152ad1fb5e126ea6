//! How a host's room is reached: its relay, its links, and what it stores to offer the same again.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use selvage_protocol::{
    Admission, Ending, Event, HostRecord, Refusal, Request, Role, Seat, Server, Start, Status,
};
use selvage_relay::Relay;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::addresses::{bind, dialable, reachable};
use super::guard::protected_globs;
use crate::{
    HostOptions, KeeperError,
    keeper::service::{Context, Incoming, Responder, Service},
    messages::{Invite, Links, SetWriter},
    store::{FolderState, read_json, write_json},
};

const FORMAT: u32 = 1;
const FILE: &str = "room.json";
/// The protocol asks that a moving frame count be stored this often.
const COUNT_GAP: Duration = Duration::from_secs(15);

pub(in crate::keeper) struct Door {
    file: PathBuf,
    stored: Stored,
    relay: Option<Arc<Relay>>,
    /// The relay, as this machine dials it.
    server: Server,
    links: watch::Sender<Option<Links>>,
    is_fresh: bool,
    news: Vec<String>,
    awaiting_link: Vec<Responder>,
    next_count: Instant,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    record: Option<HostRecord>,
    /// Where the embedded relay listens; empty with an outside one.
    listen: Vec<SocketAddr>,
    advertise: Option<Server>,
    guests_read_only: bool,
    read_only_paths: Vec<String>,
    roles: BTreeMap<String, Role>,
}

impl Door {
    /// Starts the embedded relay, if there is to be one, with the last room restored.
    pub(in crate::keeper) async fn open(
        state: &FolderState,
        options: &HostOptions,
        links: watch::Sender<Option<Links>>,
    ) -> Result<(Self, Start), KeeperError> {
        let file = state.path(FILE);
        let last: Stored = read_json(&file, FORMAT)?.unwrap_or_default();
        let mut news = Vec::new();
        let had_room = last.record.is_some();
        let last = if options.fresh { Stored { roles: last.roles, ..Stored::default() } } else { last };
        let last_server = last
            .record
            .as_ref()
            .filter(|_| last.listen.is_empty())
            .map(|record| record.link.server().clone());
        let outside = options.server.clone().or(last_server.clone().filter(|_| options.listen.is_none()));
        let is_fresh = last.record.is_none();
        let keeps_relay = outside == last_server;
        let mut stored = Stored {
            record: last.record.filter(|_| keeps_relay),
            listen: Vec::new(),
            advertise: options
                .advertise
                .clone()
                .or(last.advertise.filter(|_| keeps_relay && options.listen.is_none())),
            guests_read_only: options.guests_read_only.unwrap_or(last.guests_read_only),
            read_only_paths: options.read_only_paths.clone().unwrap_or(last.read_only_paths),
            roles: last.roles,
        };
        if had_room && stored.record.is_none() {
            news.push("this is a new link; the last one no longer works".to_owned());
        }

        let (relay, server) = match outside {
            Some(server) => (None, server),
            None => {
                let room = stored.record.as_ref().map(|record| &record.link);
                let (relay, bound) = bind(options.listen, &last.listen, room, &mut news).await?;
                stored.listen = bound;
                let server = Server::from(dialable(relay.local_addr()));
                (Some(Arc::new(relay)), server)
            }
        };
        if let Some(record) = &mut stored.record {
            record.link = record.link.at(server.clone());
        }
        let start = stored
            .record
            .clone()
            .map_or_else(|| Start::Mint(server.clone()), |record| Start::Resume(record.into()));
        let (awaiting_link, next_count) = (Vec::new(), Instant::now() + COUNT_GAP);
        Ok((Self { file, stored, relay, server, links, is_fresh, news, awaiting_link, next_count }, start))
    }

    pub(in crate::keeper) fn relay(&self) -> Option<&Arc<Relay>> {
        self.relay.as_ref()
    }

    /// Whether the last room was closed or set aside, so that its document ends with it.
    pub(in crate::keeper) fn is_fresh(&self) -> bool {
        self.is_fresh
    }

    /// Stores how far a resumed room may count, before it publishes anything.
    pub(in crate::keeper) fn prepare(&mut self, seat: &mut Seat) -> Result<(), KeeperError> {
        let mut admission = Admission::default();
        admission.guests_read_only = self.stored.guests_read_only;
        admission.protected = protected_globs(&self.stored.read_only_paths)?;
        admission.roles.clone_from(&self.stored.roles);
        seat.set_admission(admission);
        self.stored.record = seat.host_record();
        Ok(write_json(&self.file, FORMAT, &self.stored)?)
    }

    pub(in crate::keeper) fn forget_room(context: &Context) {
        let file = context.state.path(FILE);
        let roles = read_json::<Stored>(&file, FORMAT).ok().flatten().unwrap_or_default().roles;
        if let Err(error) = write_json(&file, FORMAT, &Stored { roles, ..Stored::default() }) {
            context.alert(error.to_string());
        }
    }

    fn store(&mut self, context: &Context) {
        let seat = context.room.lock();
        self.stored.record = seat.host_record().or(self.stored.record.take());
        self.stored.roles.clone_from(&seat.admission().roles);
        drop(seat);
        if let Err(error) = write_json(&self.file, FORMAT, &self.stored) {
            context.alert(format!("{error}; this link may not survive a restart"));
        }
    }

    fn publish_links(&mut self, context: &Context) {
        let Some(local) = context.room.lock().link().cloned() else { return };
        let public = self.stored.listen.iter().max_by_key(|address| !address.ip().is_loopback());
        let server =
            self.stored.advertise.clone().or(public.map(|address| Server::from(reachable(*address))));
        let links = Links {
            shared: server.map_or_else(|| local.clone(), |server| local.at(server)),
            local,
            watches: false,
        };
        if self.links.borrow().as_ref() != Some(&links) {
            // An empty room on the embedded relay must outlast any reconnect of its host.
            if let Some(relay) = &self.relay {
                relay.restore_room(links.local.room_id(), links.local.token());
            }
            self.store(context);
            context.push(&links);
            self.links.send_replace(Some(links.clone()));
        }
        for news in self.news.drain(..) {
            context.alert(news);
        }
        for responder in self.awaiting_link.drain(..) {
            responder.send(Ok(&links));
        }
    }

    fn mint(&mut self, context: &Context) {
        let mut seat = context.room.lock();
        let old_room = seat.link().map(|link| link.room_id().to_owned());
        seat.enter(Start::Mint(self.server.clone()));
        drop(seat);
        if let (Some(relay), Some(old_room)) = (&self.relay, old_room) {
            relay.close_room(old_room);
        }
        self.stored.record = None;
    }

    fn invite(&mut self, context: &Context, invite: Invite) -> Result<(), Refusal> {
        if let Some(address) = invite.listen {
            let no_relay = || {
                Refusal::new(
                    Refusal::BAD_REQUEST,
                    "this room is on an outside relay, which does its own listening",
                )
            };
            let relay = self.relay.as_ref().ok_or_else(no_relay)?;
            if !self.stored.listen.contains(&address) {
                let bound = tokio::runtime::Handle::current().block_on(relay.listen_also(address));
                self.stored.listen.push(bound.map_err(|error| Refusal::new(Refusal::BAD_REQUEST, error))?);
            }
            self.stored.advertise = None;
        }
        self.stored.advertise = invite.advertise.or(self.stored.advertise.take());
        if invite.rotate {
            self.mint(context);
        }
        Ok(())
    }
}

impl Service for Door {
    fn call(&mut self, context: &Context, call: Incoming) -> Option<Incoming> {
        let is_owner = !call.on_behalf && (call.is_local() || call.from.id == context.room.lock().me().id);
        match call.name.as_str() {
            Invite::NAME if is_owner && call.is_local() => {
                match call.read().and_then(|invite| self.invite(context, invite)) {
                    Ok(()) => self.awaiting_link.push(call.responder),
                    Err(refusal) => call.responder.refuse(refusal),
                }
                self.publish_links(context);
                None
            }
            SetWriter::NAME if is_owner => call.serve(|SetWriter { id, may_write }, _| {
                context.room.lock().set_writer(&id, may_write);
                self.store(context);
                Ok(())
            }),
            Invite::NAME | SetWriter::NAME => {
                call.responder.refuse(Refusal::new(Refusal::READ_ONLY, "only the host's user can do that"));
                None
            }
            _ => Some(call),
        }
    }

    fn event(&mut self, context: &Context, event: &Event) {
        if !matches!(event, Event::Status(_) | Event::Resync) {
            return;
        }
        let status = context.room.lock().status();
        let why = match status {
            Status::Live => return self.publish_links(context),
            Status::Ended(Ending::RoomDestroyed) => "the relay had forgotten the room",
            Status::Ended(Ending::Refused { code, .. }) if code == "token_invalid" => {
                "the relay had forgotten the room"
            }
            Status::Ended(Ending::FrameBudget) => "the room had used up its key",
            _ => return,
        };
        if self.stored.record.is_some() {
            self.news.push(format!("{why}, so this is a new link; `selvage invite` shows it"));
            self.mint(context);
        }
    }

    fn deadline(&self) -> Option<Instant> {
        Some(self.next_count)
    }

    fn tick(&mut self, context: &Context) {
        self.next_count = context.now + COUNT_GAP;
        let count = context.room.lock().host_record().map(|record| record.frame_count());
        if count != self.stored.record.as_ref().map(HostRecord::frame_count) {
            self.store(context);
        }
    }

    fn stop(&mut self, context: &Context) {
        self.store(context);
    }
}
