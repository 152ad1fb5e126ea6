//! Recordings of real typing, as fast as they can be played.

use std::{
    fs::File,
    io::BufReader,
    path::PathBuf,
    time::{Duration, Instant},
};

use futures_util::{SinkExt, StreamExt};
use selvage_protocol::{
    Input, Output, Seat, Start,
    text::{CharOffset, Delta},
};
use serde::Deserialize;
use tokio::net::TcpStream;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config, tungstenite::Message};

use crate::{
    figure::{Target, figure, grouped},
    node,
    pair::{self, Pair},
    support::{Finished, Server, room_path, serve, shared},
};

const TRACES: [&str; 4] = ["sveltecomponent", "rustcode", "seph-blog1", "automerge-paper"];
/// To send each edit at full speed is more than the reference limits allow.
const UNLIMITED: [&str; 2] = ["--inbound-bytes-per-sec", "1000000000"];
/// Node's rate is taken on a recording's first edits, where it is fastest.
const NODE_EDITS: usize = 5000;
/// As many as the Node baseline has on their way at once.
const IN_FLIGHT: usize = 16;
/// By the sender's clock, edits are so far apart that its pacer holds none back to be merged.
const UNMERGED_GAP: Duration = Duration::from_millis(2);

pub(super) struct Trace {
    file: PathBuf,
    pub edits: Vec<Delta>,
    end: String,
}

pub(super) fn measure() {
    let (relay, unlimited) = (serve(&[]), serve(&UNLIMITED));
    for name in TRACES {
        let Some(trace) = Trace::read(name) else { return };
        let mut command = node("baseline.mjs");
        command.args(["trace", &unlimited.url()]).arg(&trace.file).arg(NODE_EDITS.to_string());
        let in_node: f64 = Finished::run(&mut command).success().parse().unwrap();

        let merged = trace.rate(&relay, 1);
        figure(format!("`{name}`, {} edits", grouped(trace.edits.len())), merged, "edits/s")
            .beside("Node", in_node)
            .print(Target::TimesAtLeast(5.0));
        figure("… ten times over, in one file", trace.rate(&relay, 10), "edits/s")
            .beside("once", merged)
            .print(Target::TimesAtLeast(0.5));
        figure("… with merging off", pair::one_thread().block_on(trace.unmerged_rate(&unlimited)), "edits/s")
            .beside("Node", in_node)
            .print(Target::None);
    }
}

impl Trace {
    pub(super) fn read(name: &str) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Recording {
            txns: Vec<Transaction>,
            end_content: String,
        }
        #[derive(Deserialize)]
        struct Transaction {
            patches: Vec<(usize, usize, String)>,
        }

        let file = shared(&format!("traces/{name}.json.gz"))?;
        let reader = BufReader::new(flate2::read::GzDecoder::new(File::open(&file).unwrap()));
        let recording: Recording = serde_json::from_reader(reader).unwrap();
        let patches = recording.txns.into_iter().flat_map(|transaction| transaction.patches);
        let edits = patches.map(|(at, deleted, inserted)| Delta::replace(CharOffset(at), deleted, inserted));
        Some(Self { file, edits: edits.collect(), end: recording.end_content })
    }

    /// Types it in front of the text. The seat may send after every edit, so only its pacer merges.
    pub(super) fn play(&self, pair: &mut Pair) {
        pair.runtime.block_on(async {
            for edit in &self.edits {
                pair.sender.lock().edit(&pair.path, edit.clone()).unwrap();
                tokio::task::yield_now().await;
            }
        });
    }

    fn rate(&self, relay: &Server, plays: usize) -> f64 {
        let (mut pair, started) = (Pair::new(relay, ""), Instant::now());
        (0..plays).for_each(|_| self.play(&mut pair));
        pair.settle();
        let time = started.elapsed();
        assert!(pair.receiver.lock().text("a").unwrap().text == self.end.repeat(plays));
        (plays * self.edits.len()) as f64 / time.as_secs_f64()
    }

    /// Each edit is signed, sent, verified and applied alone.
    async fn unmerged_rate(&self, relay: &Server) -> f64 {
        let (mut sender, path) = (Unpaced::host(relay).await, room_path("a"));
        sender.seat.seed(&path, "");
        let (mut entered, mut arrivals) = pair::receive(sender.seat.link().unwrap().clone());
        let receiver = loop {
            tokio::select! {
                room = &mut entered => break room.unwrap(),
                message = sender.socket.next() => sender.take(message.unwrap().unwrap()).await,
                () = tokio::time::sleep(UNMERGED_GAP) => sender.send_after(UNMERGED_GAP).await,
            }
        };
        while arrivals.try_recv().is_ok() {}

        let started = Instant::now();
        for (index, edit) in self.edits.iter().enumerate() {
            sender.seat.edit(&path, edit.clone()).unwrap();
            sender.send_after(UNMERGED_GAP).await;
            assert!(!sender.seat.has_unsent(), "an edit was held back");
            if index >= IN_FLIGHT {
                arrivals.recv().await.unwrap();
            }
        }
        receiver.wait_for(|seat| (seat.text("a")?.text == self.end).then_some(())).await;
        self.edits.len() as f64 / started.elapsed().as_secs_f64()
    }
}

/// A seat on a real socket, whose clock runs ahead.
struct Unpaced {
    seat: Seat,
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    now: Instant,
}

impl Unpaced {
    async fn host(relay: &Server) -> Self {
        let now = Instant::now();
        let mut seat = Seat::new(now, Start::Mint(relay.addr.into()), pair::options());
        let Some(Output::Dial(url)) = seat.poll(now) else { panic!("the seat did not dial") };
        let (socket, _) = connect_async_with_config(url, None, true).await.unwrap();
        seat.handle(now, Input::Connected);
        let mut host = Self { seat, socket, now };
        host.send_after(Duration::ZERO).await;
        let seated = host.socket.next().await.unwrap().unwrap();
        host.take(seated).await;
        host
    }

    async fn take(&mut self, message: Message) {
        match message {
            Message::Text(text) => self.seat.handle(self.now, Input::Text(text.to_string())),
            Message::Binary(frame) => self.seat.handle(self.now, Input::Binary(frame)),
            _ => {}
        }
        self.send_after(UNMERGED_GAP).await;
    }

    async fn send_after(&mut self, time: Duration) {
        self.now += time;
        self.seat.handle(self.now, Input::Alive);
        while let Some(output) = self.seat.poll(self.now) {
            let message = match output {
                Output::Text(text) => Message::text(text),
                Output::Binary(frame) => Message::Binary(frame),
                _ => panic!("the seat lost its room: {}", self.seat.status()),
            };
            self.socket.send(message).await.unwrap();
        }
        while self.seat.next_event().is_some() {}
    }
}
