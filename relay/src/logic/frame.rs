//! A WebSocket message in the form in which the relay sends it.

use bytes::Bytes;
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;

const MAX_CLOSE_REASON_BYTES: usize = 123;

/// One whole message. Its header is encoded once, and every seat's queue shares the same bytes.
#[derive(Clone, Debug)]
pub struct Frame {
    encoded: Bytes,
    header_length: u8,
    kind: FrameKind,
}

/// What a [`Frame`] is. The values are WebSocket opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// A request, response or event.
    Text = 1,
    /// A sealed frame, which the relay never opens.
    Binary = 2,
    /// The end of a connection, with a two-byte code and a reason.
    Close = 8,
    /// A request for a sign of life.
    Ping = 9,
    /// The answer to a ping.
    Pong = 10,
}

impl Frame {
    /// Copies `payload` into a new frame.
    pub fn new(kind: FrameKind, payload: &[u8]) -> Self {
        let header = FrameHeader { opcode: (kind as u8).into(), ..FrameHeader::default() };
        let length = payload.len() as u64;
        let header_length = header.len(length);
        let mut encoded = Vec::with_capacity(header_length + payload.len());
        header.format(length, &mut encoded).expect("writing to a vector cannot fail");
        encoded.extend_from_slice(payload);
        Self { encoded: encoded.into(), header_length: header_length as u8, kind }
    }

    /// A text frame.
    pub fn text(text: &str) -> Self {
        Self::new(FrameKind::Text, text.as_bytes())
    }

    pub(crate) fn close(code: u16, reason: &str) -> Self {
        let reason = &reason[..reason.floor_char_boundary(MAX_CLOSE_REASON_BYTES)];
        Self::new(FrameKind::Close, &[&code.to_be_bytes(), reason.as_bytes()].concat())
    }

    /// What it is.
    pub fn kind(&self) -> FrameKind {
        self.kind
    }

    /// What it carries.
    pub fn payload(&self) -> &[u8] {
        &self.encoded[self.header_length.into()..]
    }

    pub(crate) fn into_encoded(self) -> Bytes {
        self.encoded
    }
}
