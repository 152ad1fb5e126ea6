//! Finding who answers a call: the keeper itself, a service, or the host's or mirror's side.

use selvage_protocol::{Ending, Notice, Refusal, Request, Role, RoomPath};
use serde_json::value::to_raw_value;

use super::{
    engine::{Engine, Stopping},
    service::{Incoming, Responder},
};
use crate::{
    local,
    messages::{
        Editing, Flush, FolderFacts, GetStatus, NotSaved, OnBehalf, Paused, Rescan, Resume, Saved, Saving,
        Seated, Share, Standing, Stop, Subscribe,
    },
};

impl Engine {
    pub(super) fn local_call(&mut self, name: String, body: &serde_json::Value, reply: local::Replier) {
        let seat = self.desk.context.room.lock();
        let (me, role) = (seat.me(), seat.role().unwrap_or(Role::Viewer));
        drop(seat);
        match to_raw_value(body) {
            Ok(body) => {
                self.take_events(self.desk.context.now);
                self.call(Incoming::new(name, body, me, role, Responder::Local(reply)));
            }
            Err(error) => reply.send(Err(error.into())),
        }
    }

    pub(super) fn call(&mut self, mut call: Incoming) {
        if call.is::<OnBehalf>()
            && let Ok(OnBehalf { author, name, body }) = call.read()
            && let Ok(body) = to_raw_value(&body)
        {
            if call.is_local() {
                call.sender = author.clone();
            }
            call.from = self.desk.believe(&call.sender, author);
            (call.name, call.body, call.on_behalf) = (name, body, true);
        }
        let mut unclaimed = if call.is_local() { self.keeper_call(call) } else { Some(call) };
        for service in &mut self.desk.services {
            unclaimed = unclaimed.and_then(|call| service.call(&self.desk.context, call));
        }
        if let Some(call) = unclaimed.and_then(|call| self.side.call(&mut self.desk, call)) {
            call.responder.refuse(Refusal::unknown(&call.name));
        }
    }

    fn keeper_call(&mut self, call: Incoming) -> Option<Incoming> {
        match call.name.as_str() {
            Subscribe::NAME => call.serve(|Subscribe {}, call| {
                let subscribers = &mut self.desk.context.subscribers;
                if let Responder::Local(replier) = &call.responder
                    && subscribers.iter().all(|subscriber| Some(subscriber.client()) != call.client())
                {
                    subscribers.push(replier.subscriber());
                    if self.paused.question.is_some() {
                        replier.subscriber().push(Paused::NAME, serde_json::to_value(&self.paused)?);
                    }
                }
                self.links
                    .borrow()
                    .clone()
                    .ok_or_else(|| Refusal::new(Refusal::BUSY, "the room is still starting"))
            }),
            GetStatus::NAME => call.serve(|GetStatus {}, call| {
                self.tell_news();
                let held = if call.on_behalf { Vec::new() } else { self.desk.held() };
                Ok(Standing { held, ..self.standing() })
            }),
            Share::NAME => call.serve(|share, call| self.desk.share(share, call)),
            Resume::NAME if self.is_displaced => call.serve(|_: Resume, _| {
                Err(Refusal::new(Refusal::BAD_REQUEST, self.paused.question.as_deref().unwrap_or_default()))
            }),
            Rescan::NAME => call.serve(|Rescan {}, _| {
                self.desk.touched.insert(String::new());
                Ok(())
            }),
            Flush::NAME => call.serve(|Flush { touched }, _| {
                self.desk.touched.extend(touched.iter().map(RoomPath::to_string));
                self.flush();
                Ok(self.desk.behind.clone())
            }),
            Editing::NAME => call.serve(|editing: Editing, call| {
                if let Some(client) = call.client() {
                    self.set_editing(client, Some(editing));
                }
                Ok(())
            }),
            Saved::NAME => call.serve(|Saved { path }, _| {
                self.desk.touched.insert(path.to_string());
                Ok(())
            }),
            Saving::NAME => call.serve(|Saving { path }, _| {
                self.desk.saves.announce(self.desk.context.now, path);
                Ok(())
            }),
            NotSaved::NAME => call.serve(|denial, _| {
                self.desk.deny_save(denial);
                Ok(())
            }),
            Stop::NAME => match call.read() {
                Ok(Stop { close: true }) if !self.desk.context.is_host => call.serve(|_: Stop, _| {
                    Err(Refusal::new(
                        Refusal::BAD_REQUEST,
                        "only the host can close the room; `selvage stop` leaves it",
                    ))
                }),
                Ok(Stop { close }) => {
                    self.stop(close, Some(call.responder));
                    None
                }
                Err(_) => Some(call),
            },
            _ => Some(call),
        }
    }

    pub(super) fn stop(&mut self, close: bool, responder: Option<Responder>) {
        let ending = if close && self.desk.context.is_host { Ending::Closed } else { Ending::Left };
        self.stopping.get_or_insert(Stopping { ending, waiting: Vec::new() }).waiting.extend(responder);
    }

    pub(super) fn set_editing(&mut self, client: local::ClientId, editing: Option<Editing>) {
        let earlier = match editing {
            Some(editing) => self.desk.editors.insert(client, editing),
            None => self.desk.editors.remove(&client),
        };
        for path in earlier.iter().flat_map(|editing| &editing.paths) {
            self.desk.mark_dirty(path);
        }
    }

    fn standing(&self) -> Standing {
        let mut seat = self.desk.context.room.lock();
        let seated = |participant: selvage_protocol::Participant| Seated {
            who: participant.author,
            role: participant.role,
            path: participant.cursor.map(|cursor| cursor.path),
        };
        let mut standing = Standing {
            root: self.desk.context.state.root().to_owned(),
            pid: std::process::id(),
            room: seat.link().map(|link| link.room_id().to_owned()).unwrap_or_default(),
            server: self
                .links
                .borrow()
                .as_ref()
                .map(|links| links.shared.server().to_string())
                .unwrap_or_default(),
            role: seat.role(),
            status: seat.status().to_string(),
            folder: seat.fact::<FolderFacts>(),
            files: seat.listing().paths().len(),
            live_files: seat.live_paths().filter(|path| seat.listing().contains(path.as_str())).count(),
            left_out: Vec::new(),
            held: Vec::new(),
            proposed: Vec::new(),
            not_mirrored: Vec::new(),
            disk_behind: self.desk.behind.clone(),
            unsent: 0,
            question: self.paused.question.clone(),
            conflicts: self.desk.conflicts().open,
            notes: self.announcements.iter().cloned().collect(),
            problems: seat.problems().map(str::to_owned).collect(),
            participants: seat.participants().into_iter().map(seated).collect(),
        };
        drop(seat);
        standing.notes.extend(self.desk.git.stale_lock().map(|lock| {
            format!("{} is old, and is passed over; delete it if no Git command is running", lock.display())
        }));
        let awaited = self.desk.git.long_held_lock();
        standing
            .notes
            .extend(awaited.map(|lock| format!("waiting for the Git command that holds {}", lock.display())));
        self.side.describe(&self.desk, &mut standing);
        standing
    }
}
