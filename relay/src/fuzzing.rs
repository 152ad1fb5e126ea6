//! What the `text_frame` fuzz target checks of the relay, and the inputs that it starts from.

use std::{cell::RefCell, rc::Rc, time::Instant};

use selvage_protocol::wire::{self, ServerMessage};

use crate::{
    Config,
    logic::{Admission, Frame, FrameKind, Hub, Link, Session},
    socket::reader::FrameReader,
    web::http::Request,
};

const QUERY: &str = "room=r&token=t";

#[derive(Clone, Default)]
struct Inbox(Rc<RefCell<Vec<Frame>>>);

impl Link for Inbox {
    fn send(&self, frame: Frame) {
        self.0.borrow_mut().push(frame);
    }
}

/// Takes `input` as all that one connection sends: a request's head, then WebSocket frames. What
/// the relay says must be readable, and only the holder of the token may reach a seat in the room.
pub fn check(input: &[u8]) {
    let (hub, now) = (Hub::new(Config::default(), |bytes| bytes.fill(7)), Instant::now());
    hub.restore_room("r", "t");
    let (neighbour, stranger) = (Inbox::default(), Inbox::default());
    let mut seated = Session::open(&hub, Admission::read(&hub, QUERY), neighbour.clone(), now);
    seated.receive(&hub, &Frame::text(&wire::hello(1, "Ada", 1)), now);

    let (query, frames) = match Request::parse(input) {
        Ok(Some(request)) => (request.query, request.early_bytes),
        _ => (QUERY.to_owned(), input.to_vec()),
    };
    let mut session = Session::open(&hub, Admission::read(&hub, &query), stranger.clone(), now);
    let mut reader = FrameReader::new(frames);
    let mut received = 0;
    while let Ok(Some(frame)) = reader.next_frame() {
        received += frame.payload().len();
        session.receive(&hub, &frame, now);
    }
    assert!(received <= input.len());
    // Bytes that are no WebSocket frames still try the reader of requests.
    for text in input.split(|byte| *byte == 0xfe) {
        session.receive(&hub, &Frame::new(FrameKind::Text, text.get(1..).unwrap_or_default()), now);
    }
    session.end(&hub, now);

    assert!(neighbour.0.borrow().len() == 1 || wire::query_values(&query, "token") == ["t"]);
    assert!(neighbour.0.borrow().iter().all(|frame| frame.kind() != FrameKind::Close));
    for frame in neighbour.0.borrow().iter().chain(&*stranger.0.borrow()) {
        if frame.kind() == FrameKind::Text {
            let text = str::from_utf8(frame.payload()).expect("the relay writes UTF-8");
            assert!(ServerMessage::parse(text).is_ok_and(|message| message != ServerMessage::Unknown));
        }
    }
}

/// A handshake and a short conversation.
pub fn seeds() -> Vec<Vec<u8>> {
    // A mask of zeroes leaves the payload for the fuzzer to read.
    let frame = |first_byte: u8, payload: &[u8]| {
        [&[first_byte, 0x80 | 126][..], &(payload.len() as u16).to_be_bytes(), &[0; 4], payload].concat()
    };
    let head = format!(
        "GET /session?{QUERY}&x.pass=1 HTTP/1.1\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAA\r\n\r\n"
    );
    let (hello, rename) = (wire::hello(1, "Bo", 2), wire::rename(2, "Cy"));
    let later = [frame(0x81, rename.as_bytes()), frame(0x02, b"one"), frame(0x89, b""), frame(0x80, b"two")];
    vec![
        [head.into_bytes(), frame(0x81, hello.as_bytes()), later.concat(), frame(0x88, b"")].concat(),
        [b"\0", hello.as_bytes(), b"\xfe\0", rename.as_bytes()].concat(),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_check_passes_its_seeds_cut_anywhere() {
        for seed in super::seeds() {
            (0..=seed.len()).for_each(|length| super::check(&seed[..length]));
        }
    }
}
