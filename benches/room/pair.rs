//! Two seats on a real relay, each on a thread of its own as it would be in a process of its own.

use std::{thread, time::Instant};

use selvage_protocol::{Event, Options, Room, RoomPath, SeatKind, Start};
use tokio::{
    runtime::{Builder, Runtime},
    sync::{mpsc, oneshot},
};

use crate::support::{Server, room_path};

pub(super) struct Pair {
    pub runtime: Runtime,
    pub sender: Room,
    pub receiver: Room,
    pub path: RoomPath,
    /// When the receiver was told of each change.
    pub arrivals: mpsc::UnboundedReceiver<Instant>,
}

impl Pair {
    pub(super) fn new(relay: &Server, text: &str) -> Self {
        let runtime = || Builder::new_current_thread().enable_all().build().unwrap();
        let enter = |start| Room::enter(start, Options::new("seat", SeatKind::Editor).unwrap());
        let (own_runtime, path) = (runtime(), room_path("a"));
        let sender = own_runtime.block_on(enter(Start::Mint(relay.addr.into()))).unwrap();
        sender.lock().seed(&path, text);
        let link = sender.lock().link().unwrap().clone();
        let ((entered, receiver), (arrived, arrivals)) = (oneshot::channel(), mpsc::unbounded_channel());
        thread::spawn(move || {
            runtime().block_on(async {
                let room = enter(Start::Join(link)).await.unwrap();
                let mut events = room.subscribe();
                entered.send(room).ok();
                while !arrived.is_closed() {
                    if matches!(events.next().await, Event::Changed(_)) {
                        arrived.send(Instant::now()).ok();
                    }
                }
            });
        });
        let receiver = own_runtime.block_on(receiver).unwrap();
        Self { runtime: own_runtime, sender, receiver, path, arrivals }
    }

    /// Waits until the receiver has all that the sender has.
    pub(super) fn settle(&mut self) {
        let bytes = self.sender.lock().live_bytes();
        let text = self.sender.lock().text("a").unwrap().text;
        let has_all = |seat: &mut selvage_protocol::Seat| {
            (seat.live_bytes() == bytes && seat.text("a")?.text == text).then_some(())
        };
        self.runtime.block_on(self.receiver.wait_for(has_all));
    }
}
