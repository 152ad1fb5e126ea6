//! The run of y-protocols messages inside a kind-0 frame.

use crate::varint::{Reader, put_bytes};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Message<'a> {
    SyncStep1(&'a [u8]),
    SyncStep2(&'a [u8]),
    Update(&'a [u8]),
    Awareness(&'a [u8]),
    /// An auth message or an awareness query, which nobody sends and nobody need answer.
    Skipped,
}

impl Message<'_> {
    pub(crate) fn is_content(&self) -> bool {
        matches!(self, Self::SyncStep2(_) | Self::Update(_))
    }

    /// This message alone, then `tail`, which a plain reader stops at.
    pub(crate) fn encode(&self, tail: &[u8]) -> Vec<u8> {
        let (head, body): (&[u8], _) = match *self {
            Self::SyncStep1(body) => (&[0, 0], body),
            Self::SyncStep2(body) => (&[0, 1], body),
            Self::Update(body) => (&[0, 2], body),
            Self::Awareness(body) => (&[1], body),
            Self::Skipped => return tail.to_vec(),
        };
        let mut plaintext = Vec::with_capacity(body.len() + tail.len() + 8);
        plaintext.extend_from_slice(head);
        put_bytes(&mut plaintext, body);
        plaintext.extend_from_slice(tail);
        plaintext
    }
}

/// Yields messages up to the first that it cannot read.
#[derive(Clone)]
pub(crate) struct Messages<'a>(Reader<'a>);

impl<'a> Messages<'a> {
    pub(crate) fn new(plaintext: &'a [u8]) -> Self {
        Self(Reader(plaintext))
    }

    /// What has not been read yet.
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.0.0
    }

    /// What follows the last readable message.
    pub(crate) fn tail(mut self) -> &'a [u8] {
        self.by_ref().for_each(drop);
        self.rest()
    }
}

impl<'a> Iterator for Messages<'a> {
    type Item = Message<'a>;

    fn next(&mut self) -> Option<Message<'a>> {
        let mut reader = self.0;
        let message = match reader.uint()? {
            0 => match reader.uint()? {
                0 => Message::SyncStep1(reader.bytes()?),
                1 => Message::SyncStep2(reader.bytes()?),
                2 => Message::Update(reader.bytes()?),
                _ => return None,
            },
            1 => Message::Awareness(reader.bytes()?),
            2 => {
                if reader.uint()? == 0 {
                    reader.bytes()?;
                }
                Message::Skipped
            }
            3 => Message::Skipped,
            _ => return None,
        };
        self.0 = reader;
        Some(message)
    }
}
