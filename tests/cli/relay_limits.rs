//! Each bound that `selvage serve` has a flag for, just inside it and just beyond.

use std::io::Write;

use selvage_protocol::wire::{self, MAX_FRAME_BYTES, ServerMessage};
use tokio_tungstenite::tungstenite::{self, Error, HandshakeError};

use crate::support::socket::{Client, connect, http};
use crate::support::{serve, wait_until};

#[test]
fn a_connection_beyond_the_limit_gets_503_until_another_ends() {
    let server = serve(&["--max-connections", "2"]);
    let first = Client::open(server.addr, "/session");
    let _second = Client::open(server.addr, "/session");
    let status = || match tungstenite::client(server.url(), connect(server.addr)) {
        Ok((_, response)) => response.status(),
        Err(HandshakeError::Failure(Error::Http(response))) => response.status(),
        Err(error) => panic!("{error}"),
    };
    assert_eq!(status(), 503);
    assert_eq!(http(server.addr, "GET", "/healthz").status, 200);
    first.leave();
    wait_until("there is room again", || status() == 101);
}

#[test]
fn rooms_and_seats_are_limited_and_given_back() {
    let server = serve(&["--max-rooms", "1", "--max-peers-per-room", "2", "--room-grace-ms", "0"]);
    let (host, room) = Client::seated(server.addr, "/session");
    let (guest, _) = Client::seated(server.addr, &room.target());
    for (target, code) in [("/session", "x.server_full"), (&room.target(), "x.room_full")] {
        let mut refused = Client::open(server.addr, target);
        refused.say_hello();
        refused.expect_refusal(code, 4000);
    }
    guest.leave();
    Client::seated(server.addr, &room.target()).0.leave();
    host.leave();
    Client::seated(server.addr, "/session");
}

#[test]
fn an_oversized_envelope_is_refused_with_the_bound() {
    let server = serve(&["--max-envelope-bytes", "300"]);
    let padded = |length: usize| format!("{:length$}", wire::rename(2, "Bob"));
    let (mut seated, _) = Client::seated(server.addr, "/session");
    seated.send(padded(301));
    let event = seated.event();
    assert!(
        matches!(&event, ServerMessage::Error { code, message } if code == "bad_message" && message.contains("300")),
        "{event:?}"
    );
    seated.send(padded(300));
    assert_eq!(seated.event(), ServerMessage::Response { id: 2, error: None });

    let mut unseated = Client::open(server.addr, "/session");
    unseated.send(padded(301));
    unseated.expect_refusal("bad_message", 4000);
}

#[test]
fn the_largest_frame_is_relayed_and_a_larger_one_drops_its_sender() {
    let server = serve(&["--outbound-queue-bytes", "8454144"]);
    let (mut host, room) = Client::seated(server.addr, "/session");
    let (mut guest, seat) = Client::seated(server.addr, &room.target());
    host.expect_joined(&seat);
    let mut largest = vec![0; MAX_FRAME_BYTES];
    fastrand::Rng::with_seed(1).fill(&mut largest);
    guest.send(largest.clone());
    assert!(host.binary() == largest);

    // The header alone is enough: the relay does not wait for the payload.
    let header = [&[0x82, 0xff][..], &(MAX_FRAME_BYTES as u64 + 1).to_be_bytes(), &[0; 4]].concat();
    guest.0.get_mut().write_all(&header).unwrap();
    assert_eq!(guest.close_code(), 1009);
    host.expect_left(&seat);
}

#[test]
fn a_flooding_seat_is_told_why_it_is_closed() {
    let server = serve(&["--inbound-bytes-per-sec", "1", "--inbound-burst-bytes", "10240"]);
    let (mut host, room) = Client::seated(server.addr, "/session");
    let (mut flooder, seat) = Client::seated(server.addr, &format!("{}&x.pass=guess", room.target()));
    for count in 0..200 {
        flooder.send(vec![count]);
    }
    flooder.expect_refusal("x.rate_limited", 1013);
    host.expect_joined(&seat);
    // The hello took the first of the ten kibibytes.
    for count in 0..9 {
        assert_eq!(host.binary(), [count]);
    }
    host.expect_left(&seat);
}

#[test]
fn a_seat_that_stops_reading_is_dropped_and_holds_nobody_up() {
    let server = serve(&["--outbound-queue-bytes", "8454144"]);
    let (mut sender, room) = Client::seated(server.addr, "/session");
    let (_stalled, stalled_seat) = Client::seated(server.addr, &room.target());
    let (mut healthy, _) = Client::seated(server.addr, &room.target());
    let mut leavers = Vec::new();
    // Fewer than 32 frames, so that only the bound in bytes can be what drops the seat.
    for count in 0..30 {
        let frame = vec![count; 1024 * 1024];
        sender.send(frame.clone());
        let mut next = healthy.try_next().unwrap();
        if next.is_text() {
            leavers.push(ServerMessage::parse(next.to_text().unwrap()).unwrap());
            next = healthy.try_next().unwrap();
        }
        assert!(next.into_data() == frame);
    }
    assert_eq!(leavers, [ServerMessage::PeerLeft { peer_id: stalled_seat.peer_id }]);
}
