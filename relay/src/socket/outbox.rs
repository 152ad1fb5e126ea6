//! The frames waiting for one connection, and the judgement that it is too slow.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep};

use crate::Config;
use crate::logic::{Frame, FrameKind, Link};

const MAX_STALLED_FRAMES: usize = 32;
const MAX_FRAMES_PER_WRITE: usize = 128;
/// About what a queued frame costs besides its bytes, so that tiny ones cannot slip the bound.
pub(super) const FRAME_OVERHEAD: usize = 96;

/// A queue that never makes a sender wait.
///
/// Its connection is dropped when the queue passes its bound in bytes, or when more than 32 frames
/// wait and the socket has taken nothing for a while. The count alone would be no evidence: it is
/// passed by any burst that outruns the scheduler, and by typing behind one large frame.
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    changed: Notify,
    max_bytes: usize,
    max_stalled_frames: usize,
    stall_timeout: Duration,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Bytes>,
    /// These two also count what the writer has taken and not yet written.
    unsent_frames: usize,
    unsent_bytes: usize,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Open,
    /// A close frame is the last in the queue.
    Closing,
    Overflowed,
}

/// How the writing ended.
pub(super) enum Outcome {
    /// Everything was written, and a close frame last.
    Closed,
    TooSlow,
    Lost,
}

impl Link for Arc<Outbox> {
    fn send(&self, frame: Frame) {
        let mut queue = self.queue.lock();
        if queue.state != State::Open {
            return;
        }
        if frame.kind() == FrameKind::Close {
            queue.state = State::Closing;
        }
        let encoded = frame.into_encoded();
        queue.unsent_frames += 1;
        queue.unsent_bytes += encoded.len() + FRAME_OVERHEAD;
        queue.waiting.push_back(encoded);
        if queue.unsent_bytes > self.max_bytes {
            queue.state = State::Overflowed;
        }
        drop(queue);
        self.changed.notify_one();
    }
}

impl Outbox {
    pub(super) fn new(config: &Config, has_host_pass: bool) -> Self {
        Self {
            queue: Mutex::default(),
            changed: Notify::new(),
            max_bytes: config.outbound_queue_bytes,
            max_stalled_frames: if has_host_pass { usize::MAX } else { MAX_STALLED_FRAMES },
            stall_timeout: config.stall_timeout,
        }
    }

    /// Writes frames as they come, many to a system call, until the connection should end.
    pub(super) async fn write_to(&self, socket: &TcpStream) -> Outcome {
        let mut batch = VecDeque::new();
        let mut stalled_since = None;
        loop {
            let (state, unsent_frames) = {
                let mut queue = self.queue.lock();
                if batch.is_empty() {
                    batch = std::mem::take(&mut queue.waiting);
                }
                (queue.state, queue.unsent_frames)
            };
            match state {
                State::Overflowed => return Outcome::TooSlow,
                State::Closing if batch.is_empty() => return Outcome::Closed,
                State::Open if batch.is_empty() => {
                    self.changed.notified().await;
                    continue;
                }
                State::Open | State::Closing => {}
            }
            match self.write_some(socket, &mut batch) {
                Ok(()) => {
                    stalled_since = None;
                    consume_budget().await;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let stalled_for = stalled_since.get_or_insert_with(Instant::now).elapsed();
                    let patience = self.stall_timeout.saturating_sub(stalled_for);
                    let is_at_risk = state == State::Closing || unsent_frames > self.max_stalled_frames;
                    if is_at_risk && patience.is_zero() {
                        return Outcome::TooSlow;
                    }
                    tokio::select! {
                        _ = socket.writable() => {}
                        () = self.changed.notified() => {}
                        () = sleep(patience), if is_at_risk => {}
                    }
                }
                // The client is gone, but its last frames may still be waiting to be read. The
                // reader relays those, and then meets the same error.
                Err(_) => {
                    sleep(self.stall_timeout).await;
                    return Outcome::Lost;
                }
            }
        }
    }

    fn write_some(&self, socket: &TcpStream, batch: &mut VecDeque<Bytes>) -> io::Result<()> {
        let frames_before = batch.len();
        let slices: Vec<_> =
            batch.iter().take(MAX_FRAMES_PER_WRITE).map(|bytes| IoSlice::new(bytes)).collect();
        let written = match &slices[..] {
            [only] => socket.try_write(only)?,
            several => socket.try_write_vectored(several)?,
        };

        let mut unaccounted = written;
        while let Some(sent) = batch.pop_front_if(|bytes| bytes.len() <= unaccounted) {
            unaccounted -= sent.len();
        }
        if let Some(partly_sent) = batch.front_mut() {
            partly_sent.advance(unaccounted);
        }
        let frames_sent = frames_before - batch.len();
        let mut queue = self.queue.lock();
        queue.unsent_frames -= frames_sent;
        queue.unsent_bytes -= written + frames_sent * FRAME_OVERHEAD;
        Ok(())
    }
}
