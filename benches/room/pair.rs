//! Two seats on a real relay, each on a thread of its own as it would be in a process of its own.

use std::{thread, time::Instant};

use selvage_protocol::{Event, Link, Options, Room, RoomPath, Seat, SeatKind, Start};
use tokio::{
    runtime::{Builder, Runtime},
    sync::{mpsc, oneshot},
};

use crate::support::{Server, room_path};

/// When a receiver was told of each change to one text.
pub(super) type Arrivals = mpsc::UnboundedReceiver<Instant>;

pub(super) struct Pair {
    pub runtime: Runtime,
    pub sender: Room,
    pub receiver: Room,
    pub path: RoomPath,
    pub arrivals: Arrivals,
}

impl Pair {
    /// In a room of their own, whose one text is named `a`.
    pub(super) fn new(relay: &Server, text: &str) -> Self {
        let pair = Self::entering(Start::Mint(relay.addr.into()));
        pair.sender.lock().seed(&pair.path, text);
        pair
    }

    pub(super) fn entering(start: Start) -> Self {
        let runtime = one_thread();
        let sender = runtime.block_on(Room::enter(start, options())).unwrap();
        let (entered, arrivals) = receive(sender.lock().link().unwrap().clone());
        let receiver = runtime.block_on(entered).unwrap();
        Self { runtime, sender, receiver, path: room_path("a"), arrivals }
    }

    /// Waits until the receiver has all that the sender has.
    pub(super) fn settle(&mut self) {
        let bytes = self.sender.lock().live_bytes();
        let text = self.sender.lock().text("a").unwrap().text;
        let has_all =
            |seat: &mut Seat| (seat.live_bytes() == bytes && seat.text("a")?.text == text).then_some(());
        self.runtime.block_on(self.receiver.wait_for(has_all));
    }
}

/// Seats a receiver of the text `a`, which stays until its arrivals are dropped.
pub(super) fn receive(link: Link) -> (oneshot::Receiver<Room>, Arrivals) {
    let ((entered, receiver), (arrived, arrivals)) = (oneshot::channel(), mpsc::unbounded_channel());
    thread::spawn(move || {
        one_thread().block_on(async {
            let room = Room::enter(Start::Join(link), options()).await.unwrap();
            let mut events = room.subscribe();
            entered.send(room).ok();
            while !arrived.is_closed() {
                if matches!(events.next().await, Event::Changed(change) if change.path.as_str() == "a") {
                    arrived.send(Instant::now()).ok();
                }
            }
        });
    });
    (receiver, arrivals)
}

pub(super) fn options() -> Options {
    Options::new("seat", SeatKind::Editor).unwrap()
}

pub(super) fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}
