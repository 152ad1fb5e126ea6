use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use selvage_protocol::wire::{self, ServerMessage};

use super::*;
use crate::Config;

#[derive(Clone, Default)]
struct Recorder(Rc<RefCell<Vec<Frame>>>);

impl Link for Recorder {
    fn send(&self, frame: Frame) {
        self.0.borrow_mut().push(frame);
    }
}

impl Recorder {
    fn first_event(&self) -> ServerMessage {
        ServerMessage::parse(str::from_utf8(self.0.borrow()[0].payload()).unwrap()).unwrap()
    }

    fn kinds(&self) -> Vec<FrameKind> {
        self.0.borrow().iter().map(Frame::kind).collect()
    }
}

fn hub(config: Config) -> Hub<Recorder> {
    let mut random = fastrand::Rng::with_seed(1);
    Hub::new(config, move |bytes| random.fill(bytes))
}

fn greet(hub: &Hub<Recorder>, query: &str, now: Instant) -> (Session<Recorder>, Recorder) {
    let link = Recorder::default();
    let mut session = Session::open(hub, Admission::read(hub, query), link.clone(), now);
    session.receive(hub, &Frame::text(&wire::hello(1, "Ada", 1)), now);
    (session, link)
}

#[test]
fn the_grace_starts_afresh_each_time_the_last_seat_leaves() {
    let start = Instant::now();
    let at = |seconds| start + Duration::from_secs(seconds);
    let hub = hub(Config::default());
    let (mut host, link) = greet(&hub, "", at(0));
    let ServerMessage::Seated { room_id, token: Some(token), .. } = link.first_event() else {
        panic!("not minted");
    };
    let query = format!("room={room_id}&token={token}");
    host.end(&hub, at(100));

    let (mut guest, _) = greet(&hub, &query, at(129));
    assert_eq!(hub.statistics(at(500)).rooms, 1);
    guest.end(&hub, at(500));
    // A refused visitor does not keep the room alive.
    greet(&hub, &format!("room={room_id}"), at(520));
    assert_eq!(hub.statistics(at(529)).rooms, 1);
    let refusal = greet(&hub, &query, at(530)).1.first_event();
    assert!(matches!(refusal, ServerMessage::Error { code, .. } if code == "room_unknown"));
}

#[test]
fn the_budget_refills_at_the_rate_and_only_up_to_the_burst() {
    let hub = hub(Config { inbound_bytes_per_sec: 2048, inbound_burst_bytes: 4096, ..Config::default() });
    let mut now = Instant::now();
    let (mut session, _) = greet(&hub, "", now);
    let keystroke = Frame::new(FrameKind::Binary, b"k");
    for _ in 0..100 {
        now += Duration::from_millis(500);
        session.receive(&hub, &keystroke, now);
    }
    now += Duration::from_secs(3600);
    for _ in 0..4 {
        session.receive(&hub, &keystroke, now);
    }
    assert!(!session.has_ended());
    session.receive(&hub, &keystroke, now);
    assert!(session.has_ended());
}

#[test]
fn a_seat_of_a_closed_room_cannot_reach_a_new_room_of_the_same_id() {
    let (hub, now) = (hub(Config::default()), Instant::now());
    hub.restore_room("r", "old");
    let (mut shut_out, _) = greet(&hub, "room=r&token=old", now);
    hub.close_room("r");
    hub.restore_room("r", "new");
    let (_newcomer, link) = greet(&hub, "room=r&token=new", now);
    shut_out.receive(&hub, &Frame::new(FrameKind::Binary, b"stale"), now);
    shut_out.receive(&hub, &Frame::text(&wire::rename(2, "Stale")), now);
    shut_out.end(&hub, now);
    assert_eq!(link.kinds(), [FrameKind::Text]);
    assert_eq!(hub.statistics(now).seats, 1);
}

#[test]
fn a_hello_during_shutdown_is_not_refused_for_good() {
    let hub = hub(Config::default());
    hub.restore_room("r", "t");
    hub.shut_down();
    assert_eq!(greet(&hub, "room=r&token=t", Instant::now()).1.kinds(), [FrameKind::Close]);
}

#[test]
fn a_close_reason_is_cut_between_characters() {
    let frame = Frame::close(4000, &"é".repeat(100));
    assert_eq!(str::from_utf8(&frame.payload()[2..]), Ok("é".repeat(61).as_str()));
}
