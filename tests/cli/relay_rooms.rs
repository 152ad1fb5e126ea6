//! Rooms and seats on `selvage serve`, beyond what the wire vectors cover.

use std::collections::{BTreeSet, HashMap};
use std::sync::Barrier;
use std::thread;

use rustix::process::Signal;
use selvage_protocol::wire::ServerMessage;
use tokio_tungstenite::tungstenite::Message;

use crate::support::socket::{Client, connect};
use crate::support::{Sandbox, serve};

#[test]
fn an_empty_room_can_be_rejoined_within_the_grace() {
    let server = serve(&["--room-grace-ms", "600000"]);
    let (host, room) = Client::seated(server.addr, "/session");
    host.leave();
    let (_host, again) = Client::seated(server.addr, &room.target());
    assert_eq!((again.room_id, again.token, again.others), (room.room_id, None, vec![]));
    assert_ne!(again.peer_id, room.peer_id);
}

#[test]
fn rooms_have_distinct_ids_and_tokens() {
    let server = serve(&[]);
    let rooms: Vec<_> = (0..100).map(|_| Client::seated(server.addr, "/session").1).collect();
    let is_hex = |text: &str, length| text.len() == length && hex::decode(text).is_ok();
    let ids: BTreeSet<_> = rooms.iter().map(|room| room.room_id.strip_prefix("r-").unwrap()).collect();
    let tokens: BTreeSet<_> = rooms.iter().map(|room| room.token.as_deref().unwrap()).collect();
    assert_eq!((ids.len(), tokens.len()), (100, 100));
    assert!(ids.iter().all(|id| is_hex(id, 12)) && tokens.iter().all(|token| is_hex(token, 32)));
}

#[test]
fn frames_stay_in_their_room_and_never_return_to_their_sender() {
    let server = serve(&[]);
    let mut pairs = [0, 1].map(|_| {
        let (mut host, room) = Client::seated(server.addr, "/session");
        let (guest, seat) = Client::seated(server.addr, &room.target());
        host.expect_joined(&seat);
        (host, guest)
    });
    for (number, (host, guest)) in (0..).zip(&mut pairs) {
        host.send(vec![number]);
        assert_eq!(guest.binary(), [number]);
        guest.send(vec![]);
        assert_eq!(host.binary(), [0; 0]);
    }
}

#[test]
fn seats_that_join_and_leave_at_once_agree_on_the_roster() {
    const CROWD: usize = 24;
    let server = serve(&[]);
    let (mut host, room) = Client::seated(server.addr, "/session");
    let (addr, target, start) = (server.addr, room.target(), Barrier::new(CROWD));
    let visit = |stays: bool| {
        start.wait();
        let (mut client, seat) = Client::seated(addr, &target);
        client.send(seat.peer_id.clone().into_bytes());
        if stays {
            return Some((client, seat));
        }
        client.leave();
        None
    };
    let stayers: Vec<_> = thread::scope(|scope| {
        let visits: Vec<_> = (0..CROWD).map(|index| scope.spawn(move || visit(index % 2 == 0))).collect();
        visits.into_iter().filter_map(|visit| visit.join().unwrap()).collect()
    });

    host.send(room.peer_id.clone().into_bytes());
    let mut present: BTreeSet<_> = stayers.iter().map(|(_, seat)| seat.peer_id.clone()).collect();
    present.insert(room.peer_id.clone());
    let mut still_seated = Vec::new();
    for (mut client, seat) in stayers {
        let mut roster: BTreeSet<_> = seat.others.into_iter().chain([seat.peer_id]).collect();
        follow_roster(&mut client, &mut roster, &room.peer_id);
        assert_eq!(roster, present);
        still_seated.push(client);
    }
}

/// Applies joins and leaves up to the frame from `last`. Each binary frame names its sender.
fn follow_roster(client: &mut Client, roster: &mut BTreeSet<String>, last: &str) {
    loop {
        match client.try_next().unwrap() {
            Message::Binary(sender) if sender == last => return,
            Message::Binary(sender) => assert!(roster.contains(str::from_utf8(&sender).unwrap())),
            text => match ServerMessage::parse(text.to_text().unwrap()).unwrap() {
                ServerMessage::PeerJoined(peer) => assert!(roster.insert(peer.peer_id)),
                ServerMessage::PeerLeft { peer_id } => assert!(roster.remove(&peer_id)),
                other => panic!("unexpected {other:?}"),
            },
        }
    }
}

#[test]
fn a_burst_from_many_senders_reaches_a_healthy_seat_whole_and_in_order() {
    const SENDERS: u8 = 8;
    const FRAMES: u16 = 2000;
    let server = serve(&[]);
    let (mut watcher, room) = Client::seated(server.addr, "/session");
    let mut senders = Vec::new();
    for _ in 0..SENDERS {
        let (sender, seat) = Client::seated(server.addr, &room.target());
        watcher.expect_joined(&seat);
        senders.push(sender);
    }
    thread::scope(|scope| {
        for (number, sender) in (0..).zip(&mut senders) {
            scope.spawn(move || {
                for count in 0..FRAMES {
                    sender.0.write([&[number][..], &count.to_be_bytes()].concat().into()).unwrap();
                }
                sender.0.flush().unwrap();
            });
        }
    });
    let mut next_counts = HashMap::new();
    for _ in 0..u16::from(SENDERS) * FRAMES {
        let frame = watcher.binary();
        let next = next_counts.entry(frame[0]).or_insert(0_u16);
        assert_eq!(frame[1..], next.to_be_bytes());
        *next += 1;
    }
}

#[test]
fn frames_sent_just_before_a_socket_closes_still_arrive() {
    let server = serve(&[]);
    let (mut host, room) = Client::seated(server.addr, "/session");
    let (mut guest, seat) = Client::seated(server.addr, &room.target());
    guest.send(b"last words".to_vec());
    drop(guest);
    host.expect_joined(&seat);
    assert_eq!(host.binary(), b"last words");
    host.expect_left(&seat);
}

#[test]
fn a_signal_closes_every_connection_and_frees_the_port() {
    for signal in [Signal::INT, Signal::TERM] {
        let mut server = serve(&[]);
        let (mut seated, room) = Client::seated(server.addr, "/session");
        let mut unseated = Client::open(server.addr, &room.target());
        let _headless = connect(server.addr);
        server.process.signal(signal);
        assert_eq!((seated.close_code(), unseated.close_code()), (1001, 1001));
        drop((seated, unseated));
        assert!(server.process.wait().success());
        assert_eq!(server.process.stdout.whole(), format!("relay: {}", server.url()));
        assert_eq!(server.process.stderr.whole(), "");

        let restarted = serve(&["--listen", &server.addr.to_string()]);
        let mut returning = Client::open(restarted.addr, &room.target());
        returning.say_hello();
        returning.expect_refusal("room_unknown", 4001);
    }
}

#[test]
fn a_taken_port_is_one_clear_sentence() {
    let server = serve(&[]);
    let finished = Sandbox::new().run(&["serve", "--listen", &server.addr.to_string()]);
    assert_eq!((finished.code, finished.stderr.lines().count()), (Some(1), 1));
    let expected = format!("selvage: {} is already in use;", server.addr);
    assert!(finished.stderr.starts_with(&expected), "{finished:?}");
}

#[test]
fn a_setting_that_cannot_work_is_bad_usage() {
    for (flag, value, explanation) in [
        ("--outbound-queue-bytes", "8454143", "at least 8454144"),
        ("--max-rooms", "0", "room limit must be above 0"),
        ("--shard", "a-b", "lowercase letters and digits"),
        ("--metrics", "9000", "a host and a port"),
    ] {
        let finished = Sandbox::new().run(&["serve", "--listen", "127.0.0.1:0", flag, value]);
        assert_eq!(finished.code, Some(2), "{finished:?}");
        assert!(finished.stderr.contains(explanation), "{finished:?}");
    }
}
