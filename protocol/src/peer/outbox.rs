//! What waits to be sealed and sent.

use std::collections::VecDeque;

use crate::PublicKey;

/// Kind-0 plaintexts that must go out in order.
#[derive(Default)]
pub(super) struct Outbox {
    queue: VecDeque<Queued>,
    bytes: usize,
}

struct Queued {
    plaintext: Vec<u8>,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Content,
    /// For one seat, or for all.
    Message(Option<PublicKey>),
}

impl Outbox {
    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn bytes_for(&self, key: PublicKey) -> usize {
        let theirs = self.queue.iter().filter(|queued| queued.purpose == Purpose::Message(Some(key)));
        theirs.map(|queued| queued.plaintext.len()).sum()
    }

    pub(super) fn push(&mut self, plaintext: Vec<u8>, purpose: Purpose) {
        self.bytes += plaintext.len();
        self.queue.push_back(Queued { plaintext, purpose });
    }

    pub(super) fn pop(&mut self) -> Option<Vec<u8>> {
        let Queued { plaintext, .. } = self.queue.pop_front()?;
        self.bytes -= plaintext.len();
        Some(plaintext)
    }

    pub(super) fn drop_content(&mut self) {
        self.queue.retain(|queued| queued.purpose != Purpose::Content);
        self.bytes = self.queue.iter().map(|queued| queued.plaintext.len()).sum();
    }
}
