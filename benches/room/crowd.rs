//! Many seats in one room, all in this process.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use selvage_protocol::{
    Options, Room, SeatKind, Start,
    text::{CharOffset, Delta},
};

use crate::{
    report,
    support::{block_on, room_path, serve},
};

const SEATS: usize = 100;
const TYPISTS: usize = 20;
const KEYS: usize = 50;
const KEY_GAP: Duration = Duration::from_millis(100);
const CLOCK_TICKS_A_SECOND: f64 = 100.0;

pub(super) fn hundred_seats() {
    let (relay, path) = (serve(&[]), room_path("a"));
    let enter =
        |start| block_on(Room::enter(start, Options::new("seat", SeatKind::Editor).unwrap())).unwrap();
    let mut rooms = vec![enter(Start::Mint(relay.addr.into()))];
    rooms[0].lock().seed(&path, &"\n".repeat(TYPISTS));
    let link = rooms[0].lock().link().unwrap().clone();
    let started = Instant::now();
    rooms.extend((1..SEATS).map(|_| enter(Start::Join(link.clone()))));
    report("seating 100, one after another", started.elapsed().as_secs_f64(), "s", None);

    let (started, used) = (Instant::now(), processor_seconds());
    let typing = rooms[..TYPISTS].iter().enumerate().map(async |(line, room)| {
        let mut keys = tokio::time::interval(KEY_GAP);
        for _ in 0..KEYS {
            keys.tick().await;
            let mut seat = room.lock();
            let at = CharOffset(seat.text("a").unwrap().text.line_to_char(line + 1) - 1);
            seat.edit(&path, Delta::replace(at, 0, "x")).unwrap();
        }
    });
    block_on(join_all(typing));
    let expected = format!("{}\n", "x".repeat(KEYS)).repeat(TYPISTS);
    block_on(join_all(
        rooms.iter().map(|room| room.wait_for(|seat| (seat.text("a")?.text == expected).then_some(()))),
    ));
    let typed_for = KEY_GAP.as_secs_f64() * KEYS as f64;
    report(
        "20 type 10 keys a second, until all converge",
        started.elapsed().as_secs_f64(),
        "s",
        Some(("the typing", typed_for)),
    );
    report(
        "a seat's share of a core meanwhile",
        (processor_seconds() - used) / typed_for / SEATS as f64 * 100.0,
        "%",
        None,
    );
}

fn processor_seconds() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let user_and_system = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / CLOCK_TICKS_A_SECOND
}
