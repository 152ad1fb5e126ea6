//! The relay's own logic, behind connections that delay and break.

use std::{
    cell::RefCell,
    collections::VecDeque,
    rc::Rc,
    time::{Duration, Instant},
};

use fastrand::Rng;
use selvage_protocol::{Input, Link, Output, Room};
use selvage_relay::{
    Config,
    logic::{self, Admission, Frame, FrameKind, Hub, Session},
};

use super::script::SEATS;

const DELAYS: [u64; 4] = [0, 1, 3, 20];

pub(super) struct Network {
    hub: Hub<Outlet>,
    wires: Vec<Wire>,
    random: Rng,
    /// How many sealed frames each seat has sent.
    pub sent: [usize; SEATS],
}

#[derive(Clone, Default)]
struct Outlet(Rc<RefCell<Vec<Frame>>>);

impl logic::Link for Outlet {
    fn send(&self, frame: Frame) {
        self.0.borrow_mut().push(frame);
    }
}

#[derive(Default)]
struct Wire {
    session: Option<(Session<Outlet>, Outlet)>,
    /// An absent frame is the seat hanging up.
    to_relay: VecDeque<(Instant, Option<Frame>)>,
    to_seat: VecDeque<(Instant, Input)>,
    down_until: Option<Instant>,
}

impl Network {
    pub(super) fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let wires = std::iter::repeat_with(Wire::default).take(SEATS).collect();
        Self { hub: hub(random.fork()), wires, random, sent: [0; SEATS] }
    }

    /// As an embedded relay does for its host.
    pub(super) fn keep_room(&self, link: &Link) {
        self.hub.restore_room(link.room_id(), link.token());
    }

    pub(super) fn restart_relay(&mut self, now: Instant, outage: Duration, link: &Link) {
        (0..self.wires.len()).for_each(|seat| self.cut(seat, now, outage));
        self.hub = hub(self.random.fork());
        self.keep_room(link);
    }

    pub(super) fn cut(&mut self, seat: usize, now: Instant, outage: Duration) {
        let mut wire = std::mem::take(&mut self.wires[seat]);
        self.wires[seat].down_until = wire.down_until.max(Some(now + outage));
        if let Some((session, _)) = &mut wire.session {
            session.end(&self.hub, now);
        }
        if wire.session.is_some() || !wire.to_seat.is_empty() {
            self.wires[seat].to_seat.push_back((now, lost()));
        }
    }

    /// The seat's process is gone, so nobody is left to be told.
    pub(super) fn unplug(&mut self, seat: usize, now: Instant) {
        self.cut(seat, now, Duration::ZERO);
        self.wires[seat].to_seat.clear();
    }

    /// Passes on at once all that a seat has to send.
    pub(super) fn let_out(&mut self, seat: usize, room: &Room, now: Instant) {
        let wire = &mut self.wires[seat];
        let Some((session, _)) = &mut wire.session else { return };
        for frame in wire.to_relay.drain(..).map_while(|(_, frame)| frame) {
            session.receive(&self.hub, &frame, now);
        }
        while let Some(Output::Binary(bytes)) = room.lock().poll(now) {
            session.receive(&self.hub, &Frame::new(FrameKind::Binary, &bytes), now);
        }
    }

    pub(super) fn mend(&mut self) {
        self.wires.iter_mut().for_each(|wire| wire.down_until = None);
    }

    /// Moves at most one frame each way between a seat and the relay. Answers whether any moved.
    pub(super) fn exchange(&mut self, seat: usize, room: &Room, now: Instant) -> bool {
        let mut arrival = || now + Duration::from_millis(DELAYS[self.random.usize(..DELAYS.len())]);
        let wire = &mut self.wires[seat];
        if let Some((_, outlet)) = &wire.session {
            wire.to_seat.extend(outlet.0.borrow_mut().drain(..).map(|frame| (arrival(), input(&frame))));
        }
        let delivered = wire.to_seat.pop_front_if(|(time, _)| *time <= now);
        let was_delivered = delivered.map(|(_, input)| room.lock().handle(now, input)).is_some();

        let output = room.lock().poll(now);
        let has_spoken = output.is_some();
        match output {
            Some(Output::Dial(_)) if wire.down_until > Some(now) => {
                wire.to_seat.push_back((arrival(), lost()))
            }
            Some(Output::Dial(url)) => {
                if let Some((mut session, _)) = wire.session.take() {
                    session.end(&self.hub, now);
                }
                let (admission, outlet) = (
                    Admission::read(&self.hub, url.split_once('?').unwrap_or_default().1),
                    Outlet::default(),
                );
                wire.session = Some((Session::open(&self.hub, admission, outlet.clone(), now), outlet));
                (wire.to_relay, wire.to_seat) = (VecDeque::new(), [(arrival(), Input::Connected)].into());
            }
            Some(Output::Text(text)) => wire.to_relay.push_back((arrival(), Some(Frame::text(&text)))),
            Some(Output::Binary(bytes)) => {
                self.sent[seat] += 1;
                wire.to_relay.push_back((arrival(), Some(Frame::new(FrameKind::Binary, &bytes))));
            }
            Some(Output::HangUp) => wire.to_relay.push_back((arrival(), None)),
            None => {}
        }

        let relayed = wire.to_relay.pop_front_if(|(time, _)| *time <= now);
        match (&relayed, &mut wire.session) {
            (Some((_, Some(frame))), Some((session, _))) => session.receive(&self.hub, frame, now),
            (Some((_, None)), Some((session, _))) => {
                session.end(&self.hub, now);
                wire.session = None;
            }
            _ => {}
        }
        was_delivered || has_spoken || relayed.is_some()
    }

    pub(super) fn next_arrival(&self) -> Option<Instant> {
        let firsts = |wire: &Wire| {
            [wire.to_relay.front().map(|(time, _)| *time), wire.to_seat.front().map(|(time, _)| *time)]
        };
        self.wires.iter().flat_map(firsts).flatten().min()
    }
}

fn hub(mut random: Rng) -> Hub<Outlet> {
    Hub::new(Config::default(), move |bytes| random.fill(bytes))
}

fn lost() -> Input {
    Input::Lost { code: None, cause: "the wire broke".into() }
}

fn input(frame: &Frame) -> Input {
    match frame.kind() {
        FrameKind::Text => Input::Text(String::from_utf8(frame.payload().to_vec()).unwrap()),
        FrameKind::Binary => Input::Binary(frame.payload().to_vec().into()),
        FrameKind::Close => lost(),
        FrameKind::Ping | FrameKind::Pong => Input::Alive,
    }
}
