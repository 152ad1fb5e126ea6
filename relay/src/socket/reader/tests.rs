use tokio_tungstenite::tungstenite::protocol::frame::Frame as ClientFrame;

use super::*;

const FINAL: u8 = 0x80;
const CONTINUATION: u8 = 0;
const BINARY: u8 = FrameKind::Binary as u8;
const PING: u8 = FrameKind::Ping as u8;

/// A frame as tungstenite's client writes it, but with any first byte.
fn encode(first_byte: u8, payload: &[u8]) -> Vec<u8> {
    let header = FrameHeader { mask: Some([1, 22, 133, 244]), ..FrameHeader::default() };
    let mut bytes = Vec::new();
    ClientFrame::from_payload(header, payload.to_vec().into()).format(&mut bytes).unwrap();
    bytes[0] = first_byte;
    bytes
}

fn read_in_pieces(bytes: &[u8], piece_length: usize) -> Result<Vec<(FrameKind, Vec<u8>)>, Violation> {
    let mut reader = FrameReader::new(Vec::new());
    let mut messages = Vec::new();
    for piece in bytes.chunks(piece_length) {
        reader.discard_consumed();
        reader.buffer.extend_from_slice(piece);
        while let Some(frame) = reader.next_frame()? {
            messages.push((frame.kind(), frame.payload().to_vec()));
        }
    }
    Ok(messages)
}

#[test]
fn messages_are_the_same_however_the_bytes_are_cut() {
    let mut random = fastrand::Rng::with_seed(2);
    let (mut stream, mut expected) = (Vec::new(), Vec::new());
    for length in [0, 1, 15, 16, 17, 125, 126, 65_535, 65_536] {
        let mut payload = vec![0; length];
        random.fill(&mut payload);
        let (front, back) = payload.split_at(length / 3);
        stream.extend(encode(FINAL | BINARY, &payload));
        stream.extend(encode(BINARY, front));
        stream.extend(encode(FINAL | PING, b"between"));
        stream.extend(encode(FINAL | CONTINUATION, back));
        expected.push((FrameKind::Binary, payload.clone()));
        expected.push((FrameKind::Ping, b"between".to_vec()));
        expected.push((FrameKind::Binary, payload));
    }
    for piece_length in [1, 7, 1000, usize::MAX] {
        assert!(read_in_pieces(&stream, piece_length).unwrap() == expected, "{piece_length}");
    }
}

#[test]
fn frames_that_break_the_websocket_rules_are_refused() {
    let endless = [encode(BINARY, b""), encode(CONTINUATION, b"").repeat(MAX_FRAGMENTS)].concat();
    for (name, bytes) in [
        ("unmasked", vec![FINAL | BINARY, 0]),
        ("reserved bit", encode(FINAL | 0x40 | BINARY, b"")),
        ("reserved opcode", encode(FINAL | 3, b"")),
        ("long ping", encode(FINAL | PING, &[0; 126])),
        ("fragmented ping", encode(PING, b"")),
        ("continuation of nothing", encode(FINAL | CONTINUATION, b"")),
        ("message inside a message", encode(BINARY, b"").repeat(2)),
        ("endless fragments", endless),
    ] {
        assert_eq!(read_in_pieces(&bytes, usize::MAX), Err(Violation::Malformed), "{name}");
    }
}

#[test]
fn fragments_count_together_against_the_size_limit() {
    let promise = [&[FINAL | CONTINUATION, 0xff][..], &(MAX_FRAME_BYTES as u64).to_be_bytes(), &[0; 4]];
    let bytes = [encode(BINARY, b"1"), promise.concat()].concat();
    assert_eq!(read_in_pieces(&bytes, usize::MAX), Err(Violation::TooLarge));
}

#[test]
fn damaged_streams_never_panic_or_yield_more_than_was_sent() {
    let mut random = fastrand::Rng::with_seed(3);
    let sound = [encode(BINARY, &[5; 130]), encode(FINAL | PING, b"p"), encode(FINAL, b"end")].concat();
    for _ in 0..5000 {
        let mut bytes = sound.clone();
        for _ in 0..random.usize(1..12) {
            bytes[random.usize(..sound.len())] = random.u8(..);
        }
        let messages = read_in_pieces(&bytes, random.usize(1..200)).unwrap_or_default();
        assert!(messages.iter().map(|(_, payload)| payload.len()).sum::<usize>() < bytes.len());
    }
}
