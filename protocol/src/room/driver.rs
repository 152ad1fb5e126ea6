//! The one task that has a room's socket.

use std::{
    convert::Infallible,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::{
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{sleep_until, timeout},
};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{self, Message, protocol::WebSocketConfig},
};

use super::{Owner, Shared};
use crate::{Input, Output, mask_links, wire::MAX_FRAME_BYTES};

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// The relay drops a seat that is 32 frames behind, so the socket is read ahead of the peer.
const READ_AHEAD_BYTES: usize = 96 << 20;
const READ_AHEAD_FRAME_COST: usize = 256;
const STALLED_SEND: Duration = Duration::from_secs(90);
const CLOSE_WAIT: Duration = Duration::from_secs(2);

pub(super) async fn run(shared: Arc<Shared>, owner: Weak<Owner>) {
    while let Some(output) = next_output(&shared, &owner).await {
        let Output::Dial(url) = output else { continue };
        let config = WebSocketConfig::default()
            .max_message_size(Some(MAX_FRAME_BYTES))
            .max_frame_size(Some(MAX_FRAME_BYTES))
            .read_buffer_size(16 << 10);
        tokio::select! {
            dialled = connect_async_with_config(url, Some(config), true) => match dialled {
                Ok((socket, _)) => converse(&shared, &owner, socket).await,
                Err(error) => shared.handle(lost(&error)),
            },
            // While dialling, all that the seat can ask for is to hang up.
            _ = next_output(&shared, &owner) => {}
        }
    }
}

/// Answers nothing once every handle is gone and the seat has nothing left to do.
async fn next_output(shared: &Shared, owner: &Weak<Owner>) -> Option<Output> {
    loop {
        let deadline = {
            let (mut guard, now) = (shared.lock(), Instant::now());
            match guard.seat.poll(now) {
                Some(output) => return Some(output),
                None => guard.seat.deadline(now),
            }
        };
        match deadline {
            Some(deadline) => tokio::select! {
                () = shared.driver.notified() => {}
                () = sleep_until(deadline.into()) => {}
            },
            None if owner.strong_count() == 0 => return None,
            None => shared.driver.notified().await,
        }
    }
}

async fn converse(shared: &Shared, owner: &Weak<Owner>, socket: Socket) {
    shared.is_socket_open.send_replace(true);
    shared.handle(Input::Connected);
    let (mut sink, mut stream) = socket.split();
    let (sender, mut inbox) = mpsc::unbounded_channel();
    let has_hung_up = tokio::select! {
        biased;
        never = read(&mut stream, sender) => match never {},
        has_hung_up = write(shared, owner, &mut sink) => has_hung_up,
        () = deliver(shared, &mut inbox) => false,
    };
    if has_hung_up {
        // Reading on until the relay closes keeps a reset from discarding our last frames.
        let closed = async {
            sink.close().await.ok();
            while let Some(Ok(_)) = stream.next().await {}
        };
        timeout(CLOSE_WAIT, closed).await.ok();
    }
    shared.is_socket_open.send_replace(false);
}

type Inbound = (Input, Option<OwnedSemaphorePermit>);

async fn read(stream: &mut SplitStream<Socket>, inbox: mpsc::UnboundedSender<Inbound>) -> Infallible {
    let space = Arc::new(Semaphore::new(READ_AHEAD_BYTES));
    let loss = loop {
        let message = match stream.next().await {
            Some(Ok(message)) => message,
            Some(Err(error)) => break lost(&error),
            None => break lost(&tungstenite::Error::ConnectionClosed),
        };
        let cost = u32::try_from(message.len() + READ_AHEAD_FRAME_COST).unwrap_or(u32::MAX);
        let input = match message {
            Message::Binary(frame) => Input::Binary(frame),
            Message::Text(text) => Input::Text(text.as_str().to_owned()),
            Message::Close(frame) => {
                let code = frame.as_ref().map(|frame| frame.code.into());
                let reason = frame.map(|frame| frame.reason.to_string()).filter(|reason| !reason.is_empty());
                break Input::Lost {
                    code,
                    cause: reason.unwrap_or_else(|| "it closed the connection".into()),
                };
            }
            _ => Input::Alive,
        };
        inbox.send((input, Arc::clone(&space).acquire_many_owned(cost).await.ok())).ok();
    };
    inbox.send((loss, None)).ok();
    std::future::pending().await
}

/// Returns once the loss of the socket has been delivered.
async fn deliver(shared: &Shared, inbox: &mut mpsc::UnboundedReceiver<Inbound>) {
    while let Some((input, _space)) = inbox.recv().await {
        let is_last = matches!(input, Input::Lost { .. });
        shared.handle(input);
        if is_last {
            return;
        }
        if !inbox.is_empty() {
            tokio::task::yield_now().await;
        }
    }
}

/// Answers whether the seat chose to hang up.
async fn write(shared: &Shared, owner: &Weak<Owner>, sink: &mut SplitSink<Socket, Message>) -> bool {
    loop {
        let message = match next_output(shared, owner).await {
            Some(Output::Text(text)) => Message::text(text),
            Some(Output::Binary(frame)) => Message::Binary(frame),
            Some(Output::HangUp | Output::Dial(_)) | None => return true,
        };
        match timeout(STALLED_SEND, sink.send(message)).await {
            Ok(Ok(())) => continue,
            // The reader will see the failure too, after any last words from the relay.
            Ok(Err(_)) => tokio::time::sleep(CLOSE_WAIT).await,
            Err(_) => {}
        }
        shared.handle(Input::Lost { code: None, cause: "it stopped taking data".into() });
        return false;
    }
}

fn lost(error: &tungstenite::Error) -> Input {
    let cause = match error {
        tungstenite::Error::Io(error) => error.to_string(),
        tungstenite::Error::Http(response) => format!("it answered HTTP {}", response.status()),
        other => other.to_string(),
    };
    Input::Lost { code: None, cause: mask_links(&cause) }
}

impl Shared {
    fn handle(&self, input: Input) {
        self.lock().handle(Instant::now(), input);
    }
}
