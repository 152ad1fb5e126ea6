//! Acting on the sealed frames that arrive.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use bytes::Bytes;

use super::{Ending, FRAME_BUDGET, KEPT_REFUSALS, Peer, PeerEvent, pacer::Due, session::Lease, sync::Asked};
use crate::{
    Listing, PublicKey, Role, RoomPath,
    document::{CheckedUpdate, StateVector, UpdateError},
    frame::{
        Envelope, Kind,
        receiver::{Accepted, Reason},
        stream::{Message, Messages},
    },
};

/// Long enough for the host's answer to come first, and make a guest's nearly empty.
const GUEST_ANSWER_DELAY: Duration = Duration::from_millis(150);
const GUEST_ANSWER_STAGGER: Duration = Duration::from_millis(20);

impl Peer {
    pub(super) fn receive_frame(&mut self, now: Instant, frame: Bytes) {
        // The outcome is already in the events and the refusals.
        self.judge_frame(now, frame);
    }

    /// Answers the kind that was applied or the reason for refusing; nothing if it was ignored.
    pub(super) fn judge_frame(&mut self, now: Instant, frame: Bytes) -> Option<Result<Kind, Reason>> {
        self.session()?;
        self.frame_count += 1;
        if self.frame_count >= FRAME_BUDGET {
            self.leave(Ending::FrameBudget);
        }
        let room = self.room.as_mut()?;
        let kind = Envelope::parse(&frame).map(|envelope| envelope.header.kind);
        let earlier_keys = (room.receiver.state().filter(|_| kind == Some(Kind::State as u64)))
            .map(|state| state.peers.keys().copied().collect());
        Some(Ok(match room.receiver.receive(&frame) {
            Ok(Accepted::Stream { signer, role, plaintext }) => {
                self.receive_stream(now, signer, role, &plaintext);
                Kind::Stream
            }
            Ok(Accepted::State) => {
                room.state_frame = Some(frame);
                match &mut self.host {
                    // Only an earlier run of this host can have signed it; outbid it.
                    Some(host) => host.publish_soon(),
                    None => self.follow_state(now, &earlier_keys.unwrap_or_default()),
                }
                Kind::State
            }
            Ok(Accepted::Closing) => {
                self.end(Ending::Closed);
                Kind::Closing
            }
            Ok(Accepted::Holds { signer, paths }) => {
                self.receive_holds(now, signer, paths);
                Kind::Holds
            }
            Ok(Accepted::Announcement(announcement)) => {
                self.events.push_back(PeerEvent::Announced(announcement));
                Kind::Announcement
            }
            Ok(Accepted::Ignored) => return None,
            Err(reason) => {
                self.note_refusal(kind, reason);
                return Some(Err(reason));
            }
        }))
    }

    fn note_refusal(&mut self, kind: Option<u64>, reason: Reason) {
        if self.refusals.len() == KEPT_REFUSALS {
            self.refusals.pop_front();
        }
        self.refusals.push_back(reason);
        let Some(session) = self.session_mut() else { return };
        session.debts.refusal |= kind == Some(Kind::Stream as u64);
        if reason == Reason::StaleIssued {
            // Another seat has just passed the state on.
            session.state_resend_due = Due::Never;
        }
    }

    /// Brings the session in line with the state that the receiver now holds.
    pub(super) fn follow_state(&mut self, now: Instant, earlier_keys: &HashSet<PublicKey>) {
        let Some(state) = self.room.as_ref().and_then(|room| room.receiver.state()) else { return };
        let Some(session) = self.phase.session_mut() else { return };
        let was_writer = session.is_writer();
        session.stateless_since = None;
        session.granted = state.peers.get(&session.key).map(|entry| entry.role);
        self.role = session.granted.or(self.role);
        session.holds.retain(|key, _| state.peers.contains_key(key));
        session.debts.keep_writers(|key| state.peers.get(key).is_some_and(|entry| entry.role.is_writer()));
        if let Some(asked) = &mut session.asked {
            asked.askers.retain(|key| state.peers.contains_key(key));
        }
        session.announcement_due = if session.granted.is_some() { Due::Never } else { Due::Now };

        if was_writer != session.is_writer() {
            session.debts.readiness = !was_writer;
        }
        if was_writer && !session.is_writer() {
            session.outbox.drop_content();
            session.history.clear();
            self.replica.doubt_sent();
        }
        // What was published at the join may have reached the joiner before any state did.
        if state.peers.keys().any(|key| !earlier_keys.contains(key)) {
            session.republish_presence(now);
        }
        let listing =
            if self.host.is_some() { self.listing.clone() } else { state.listing.iter().cloned().collect() };
        self.restart_host_away_clock(now);
        let event = self.replace_listing(listing);
        self.events.push_back(event);
    }

    pub(super) fn replace_listing(&mut self, listing: Listing) -> PeerEvent {
        let event = PeerEvent::State {
            added: listing.without(&self.listing),
            removed: self.listing.without(&listing),
        };
        self.listing = listing;
        event
    }

    fn receive_holds(&mut self, now: Instant, signer: PublicKey, paths: Vec<RoomPath>) {
        let Some(session) = self.phase.session_mut() else { return };
        let earlier = session.holds.insert(signer, Lease { paths: paths.clone(), renewed: now });
        if earlier.is_none_or(|earlier| earlier.paths != paths) {
            self.events.push_back(PeerEvent::Presence);
        }
        self.events.push_back(PeerEvent::Held(paths));
    }

    fn receive_stream(&mut self, now: Instant, signer: PublicKey, role: Role, plaintext: &[u8]) {
        let tail = Bytes::copy_from_slice(Messages::new(plaintext).tail());
        let mut has_asked = false;
        for message in Messages::new(plaintext) {
            let outcome = match message {
                Message::SyncStep1(_) if has_asked => Ok(()),
                Message::SyncStep1(vector) => StateVector::parse(vector).map(|since| {
                    has_asked = true;
                    self.note_request(now, signer, role, since);
                }),
                Message::SyncStep2(update) => self.receive_update(now, update, None),
                Message::Update(update) => self.receive_update(now, update, Some((signer, tail.clone()))),
                Message::Awareness(update) => {
                    self.receive_awareness(now, signer, update);
                    Ok(())
                }
                Message::Skipped => Ok(()),
            };
            if let Err(error) = outcome {
                if let Some(session) = self.session_mut() {
                    session.debts.refusal |= matches!(error, UpdateError::TooMuchWaiting);
                }
                return self.report(format!("refused an update from a peer: {error}"));
            }
        }
        if !tail.is_empty() {
            self.events.push_back(PeerEvent::Tail { signer, bytes: tail });
        }
    }

    fn note_request(&mut self, now: Instant, asker: PublicKey, role: Role, since: StateVector) {
        let Some(session) = self.phase.session_mut() else { return };
        if role.is_writer() {
            session.debts.note_request_from(asker);
        }
        let delay = match self.host {
            Some(_) => Duration::ZERO,
            None => GUEST_ANSWER_DELAY + session.stagger(GUEST_ANSWER_STAGGER),
        };
        if session.granted != Some(Role::Viewer) {
            Asked::add(&mut session.asked, asker, since, now + delay);
        }
    }

    fn receive_update(
        &mut self,
        now: Instant,
        update: &[u8],
        credit: Option<(PublicKey, Bytes)>,
    ) -> Result<(), UpdateError> {
        let update = CheckedUpdate::new(update)?;
        if let Some(asked) = self.phase.session_mut().and_then(|session| session.asked.as_mut()) {
            asked.overhear(now, &update, self.host.is_none());
        }
        match credit {
            Some((signer, tail)) => self.replica.receive(now, update, signer, tail),
            None => {
                self.replica.receive_relayed(&update)?;
                self.events.push_back(PeerEvent::Answered);
                Ok(())
            }
        }
    }
}
