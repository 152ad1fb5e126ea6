//! The team layer: a [`Seat`] is a `selvage/2` peer that also knows who people are, credits
//! changes to them, and exchanges typed messages that other clients ignore.
//!
//! A feature defines its own [`Request`]s to the host and [`Notice`]s to everyone; nothing here
//! lists them.

mod calls;
mod envelope;
mod event;
mod hosting;
mod member;
mod message;
#[cfg(any(test, fuzzing))]
pub(crate) mod network;
mod people;
#[cfg(test)]
mod tests;
mod texts;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

pub use calls::Ticket;
pub use event::{Change, Event, Origin, Status};
pub use hosting::Admission;
pub use member::{Author, Participant, Profile, SeatKind};
pub use message::{Call, CallId, Heard, Notice, Open, Refusal, Request};

use crate::{
    Ending, Input, Link, Output, PublicKey, Role, SecretKey, Start,
    peer::{Peer, PeerEvent},
    wire::{self, NameError},
};
use calls::Calls;
use envelope::{Envelope, Reassembly};
use hosting::Charter;
use people::People;

const KEPT_PROBLEMS: usize = 20;
/// A foreign host with nothing to tell may never answer, and says nothing when it has finished.
const FOREIGN_SYNC_WAIT: Duration = Duration::from_secs(2);
const EAGER_REJOINS: Duration = Duration::from_secs(600);
const EAGER_REJOIN_GAP: Duration = Duration::from_secs(2);
const SLOW_REJOIN_GAP: Duration = Duration::from_secs(15);

/// Who takes a seat, and how hard it tries to stay.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    name: String,
    /// What the others are told about this seat.
    pub profile: Profile,
    /// The lasting key that vouches for each connection. By default, one made for this seat alone.
    pub identity: SecretKey,
    /// How long to go on trying fresh joins, keeping the document, after the protocol's own windows
    /// have passed. By default not at all.
    pub patience: Duration,
    /// Whether patience also covers a first connection, and a room that the relay has forgotten.
    pub insists: bool,
    /// What an embedded relay accepts as proof that this seat is its own host.
    pub relay_pass: Option<String>,
}

impl Options {
    /// Refuses a name that the relay would.
    pub fn new(name: &str, kind: SeatKind) -> Result<Self, NameError> {
        wire::check_name(name)?;
        Ok(Self {
            name: name.to_owned(),
            profile: Profile { kind, ..Profile::default() },
            identity: SecretKey::generate(),
            patience: Duration::ZERO,
            insists: false,
            relay_pass: None,
        })
    }

    /// The display name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// One place in a room, without I/O. A [`Room`](crate::Room) drives it over a socket; a simulation
/// can drive it by [`Self::handle`], [`Self::poll`] and [`Self::deadline`].
pub struct Seat {
    peer: Peer,
    options: Options,
    /// The latest time that the caller gave.
    now: Instant,
    people: People,
    calls: Calls,
    reassembly: Reassembly,
    admission: Admission,
    /// What our own kind of host adds to its state; absent under a foreign one.
    charter: Option<Charter>,
    /// Names the past that the document belongs to.
    lineage: Option<String>,
    sync: Sync,
    /// Since when fresh joins have been failing, and why the last one did.
    outage: Option<(Instant, Ending)>,
    has_been_live: bool,
    told_status: Status,
    problems: VecDeque<String>,
    events: VecDeque<Event>,
}

/// Whether this connection has caught up.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sync {
    Behind,
    AssumedAt(Instant),
    Done,
}

impl Seat {
    /// A seat that dials when first polled.
    pub fn new(now: Instant, start: Start, options: Options) -> Self {
        let mut peer = Peer::new(start, options.name.clone());
        peer.relay_pass.clone_from(&options.relay_pass);
        let mut seat = Self {
            peer,
            options,
            now,
            people: People::default(),
            calls: Calls::default(),
            reassembly: Reassembly::default(),
            admission: Admission::default(),
            charter: None,
            lineage: None,
            sync: Sync::Behind,
            outage: None,
            has_been_live: false,
            told_status: Status::Connecting,
            problems: VecDeque::new(),
            events: VecDeque::new(),
        };
        seat.publish_charter();
        seat
    }

    /// Takes what happened on the socket.
    pub fn handle(&mut self, now: Instant, input: Input) {
        self.now = now;
        self.peer.handle(now, input);
        self.pump();
    }

    /// The next thing to do on the socket.
    pub fn poll(&mut self, now: Instant) -> Option<Output> {
        self.now = now;
        if matches!(self.sync, Sync::AssumedAt(time) if time <= now) {
            self.sync = Sync::Done;
        }
        self.pump();
        let output = self.peer.poll(now);
        self.pump();
        output
    }

    /// When to poll again, if nothing happens before.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let assumed = if let Sync::AssumedAt(time) = self.sync { Some(time) } else { None };
        self.peer.deadline(now).into_iter().chain(assumed).min()
    }

    /// The next thing that happened. A [`Room`](crate::Room) hands these to its subscribers.
    pub fn next_event(&mut self) -> Option<Event> {
        self.pump();
        self.events.pop_front()
    }

    /// How the seat stands.
    pub fn status(&self) -> Status {
        if let Some(ending) = self.peer.ending() {
            return Status::Ended(ending.clone());
        }
        match (self.peer.session(), &self.outage) {
            (None, Some((_, ending))) => Status::Offline(ending.to_string()),
            (None, None) if self.has_been_live => {
                Status::Offline("the connection to the relay was lost".into())
            }
            (None, None) => Status::Connecting,
            (Some(session), _) if session.is_host_away() => Status::HostAway,
            (Some(session), _) if session.granted.is_none() => Status::WaitingForHost,
            (Some(_), _) if self.sync != Sync::Done => Status::Syncing,
            (Some(_), _) => Status::Live,
        }
    }

    /// The room's link. A new room has none until the relay has answered.
    pub fn link(&self) -> Option<&Link> {
        self.peer.link()
    }

    /// The role last granted.
    pub fn role(&self) -> Option<Role> {
        self.peer.role()
    }

    /// The latest problems, oldest first.
    pub fn problems(&self) -> impl Iterator<Item = &str> {
        self.problems.iter().map(String::as_str)
    }

    /// Why the latest refused frames were refused, oldest first. Healthy rooms have some.
    pub fn refused_frames(&self) -> Vec<String> {
        self.peer.refusals().map(|reason| reason.to_string()).collect()
    }

    /// Records a problem, and tells the subscribers.
    pub fn report(&mut self, problem: String) {
        if self.problems.back() != Some(&problem) {
            if self.problems.len() == KEPT_PROBLEMS {
                self.problems.pop_front();
            }
            self.problems.push_back(problem.clone());
            self.events.push_back(Event::Problem(problem));
        }
    }

    /// Goes to another link, or the same one afresh, even after an ending. Texts and unsent edits
    /// are kept if the new room has the same past; otherwise [`Event::Reset`] follows.
    pub fn enter(&mut self, start: Start) {
        self.outage = None;
        self.peer.enter(start);
        self.publish_charter();
    }

    /// Sends what is unsent, then goes. A host can resume the room later.
    pub fn leave(&mut self) {
        self.peer.leave(Ending::Left);
    }

    fn pump(&mut self) {
        while let Some(event) = self.peer.next_event() {
            self.follow(event);
        }
        let status = self.status();
        if status == Status::Live {
            (self.has_been_live, self.outage) = (true, None);
        }
        if status != self.told_status {
            self.told_status = status.clone();
            self.events.push_back(Event::Status(status));
        }
    }

    fn follow(&mut self, event: PeerEvent) {
        match event {
            PeerEvent::Seated => self.advertise(),
            PeerEvent::Unseated => {
                self.sync = Sync::Behind;
                self.reassembly = Reassembly::default();
                self.note_presence();
            }
            PeerEvent::State { added, removed } => {
                self.read_charter();
                if !added.is_empty() || !removed.is_empty() {
                    self.events.push_back(Event::Listing { added: added.into(), removed: removed.into() });
                }
                self.follow_state();
            }
            PeerEvent::Announced(announcement) => {
                self.learn(announcement.key, &announcement.extra);
                self.admit(&announcement);
            }
            PeerEvent::AwarenessExtra { signer, extra } => self.learn(signer, &extra),
            PeerEvent::Joined(peer) => self.note_arrival(peer),
            PeerEvent::Left(peer) => self.note_departure(&peer),
            PeerEvent::Presence => self.note_presence(),
            PeerEvent::Held(paths) => self.note_held(paths),
            PeerEvent::Edited(edit) => self.note_edit(edit),
            PeerEvent::Answered => {
                if matches!(self.sync, Sync::AssumedAt(_)) {
                    self.sync = Sync::Done;
                }
            }
            PeerEvent::Tail { signer, bytes } => self.receive_tail(signer, &bytes),
            PeerEvent::Problem(problem) => self.report(problem),
            PeerEvent::Ended => self.rejoin_if_patient(),
        }
    }

    fn follow_state(&mut self) {
        let is_committed = self.peer.session().is_some_and(|session| session.granted.is_some());
        if is_committed && self.sync == Sync::Behind {
            if self.peer.is_host() {
                self.sync = Sync::Done;
            } else if self.charter.is_none() {
                self.sync = Sync::AssumedAt(self.now + FOREIGN_SYNC_WAIT);
            }
        }
        if let Some(state) = self.peer.state() {
            self.reassembly.keep(|key| state.peers.contains_key(key));
        }
        self.introduce_arrivals();
        self.send_questions();
        self.note_presence();
    }

    fn receive_tail(&mut self, signer: PublicKey, bytes: &[u8]) {
        let Some(own_key) = self.peer.session().map(|session| session.key) else { return };
        match self.reassembly.receive(signer, own_key, bytes) {
            Ok(Some(Envelope::History { ends_for })) if ends_for.contains(&own_key) => self.sync = Sync::Done,
            Ok(Some(envelope)) => self.receive_message(signer, envelope),
            Ok(None) => {}
            Err(error) => self.report(format!("refused a team message: {error}")),
        }
    }

    fn note_presence(&mut self) {
        if !matches!(self.events.back(), Some(Event::Presence)) {
            self.events.push_back(Event::Presence);
        }
    }

    fn rejoin_if_patient(&mut self) {
        let Some(ending) = self.peer.ending().cloned() else { return };
        let may_pass = match ending {
            Ending::HostAway | Ending::NoState | Ending::Unreachable { .. } => {
                self.has_been_live || self.options.insists
            }
            Ending::RoomDestroyed => self.options.insists && !self.peer.is_host(),
            _ => false,
        };
        let since = self.outage.take().map_or(self.now, |(since, _)| since);
        let waited = self.now.duration_since(since);
        if may_pass && waited < self.options.patience {
            self.peer.rejoin_at(
                self.now + if waited < EAGER_REJOINS { EAGER_REJOIN_GAP } else { SLOW_REJOIN_GAP },
            );
            self.outage = Some((since, ending));
        } else {
            self.refuse_questions(&Refusal::new(Refusal::ENDED, ending));
        }
    }
}
