//! Many seats in one room, all in this process.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use selvage_protocol::{
    Room, Start,
    text::{CharOffset, Delta},
};

use crate::{
    figure::{Target, figure},
    pair::options,
    support::{block_on, room_path, serve},
    usage::processor_seconds,
};

/// One seat in so many types.
const SEATS_A_TYPIST: usize = 5;
const KEYS: usize = 50;
const KEY_GAP: Duration = Duration::from_millis(100);
const TYPING_SECONDS: f64 = KEY_GAP.as_secs_f64() * KEYS as f64;

struct Cost {
    seating: f64,
    converging: f64,
    /// Processor time, for each seat.
    seconds_used: f64,
}

/// Every seat verifies every keystroke, so a thousand seats would need twenty cores. The growth is
/// taken from ten seats to a hundred instead.
pub(super) fn measure() {
    let (few, many) = (crowd(10), crowd(100));
    figure("Seating 100, one after another", many.seating, "s").print(Target::None);
    figure("20 of them type 10 keys a second, until all converge", many.converging, "s")
        .beside("the typing", TYPING_SECONDS)
        .print(Target::None);
    figure("… what a seat uses of a core", many.seconds_used / TYPING_SECONDS * 100.0, "%")
        .print(Target::AtMost(10.0));
    let a_key = |cost: &Cost, seats| cost.seconds_used * 1e6 / (KEYS * seats / SEATS_A_TYPIST) as f64;
    figure("… what a seat uses for each keystroke", a_key(&many, 100), "µs")
        .beside("among 10 seats", a_key(&few, 10))
        .print(Target::TimesAtMost(2.0));
}

fn crowd(seats: usize) -> Cost {
    let (relay, path, typists) = (serve(&[]), room_path("a"), seats / SEATS_A_TYPIST);
    let enter = |start| block_on(Room::enter(start, options())).unwrap();
    let mut rooms = vec![enter(Start::Mint(relay.addr.into()))];
    rooms[0].lock().seed(&path, &"\n".repeat(typists));
    let link = rooms[0].lock().link().unwrap().clone();
    let started = Instant::now();
    rooms.extend((1..seats).map(|_| enter(Start::Join(link.clone()))));
    let seating = started.elapsed().as_secs_f64();
    wait_for_quiet();

    let (started, used) = (Instant::now(), processor_seconds(std::process::id()));
    let typing = rooms[..typists].iter().enumerate().map(async |(line, room)| {
        let mut keys = tokio::time::interval(KEY_GAP);
        for _ in 0..KEYS {
            keys.tick().await;
            let mut seat = room.lock();
            let at = CharOffset(seat.text("a").unwrap().text.line_to_char(line + 1) - 1);
            seat.edit(&path, Delta::replace(at, 0, "x")).unwrap();
        }
    });
    block_on(join_all(typing));
    let expected = format!("{}\n", "x".repeat(KEYS)).repeat(typists);
    block_on(join_all(
        rooms.iter().map(|room| room.wait_for(|seat| (seat.text("a")?.text == expected).then_some(()))),
    ));
    let seconds_used = (processor_seconds(std::process::id()) - used) / seats as f64;
    let converging = started.elapsed().as_secs_f64();
    // With the relay gone first, the seats do not tell each other of a hundred departures.
    drop(relay);
    Cost { seating, converging, seconds_used }
}

/// The seats go on greeting each other after the last is in, which is no cost of typing.
fn wait_for_quiet() {
    const GLANCE: Duration = Duration::from_millis(300);
    for _ in 0..100 {
        let used = processor_seconds(std::process::id());
        std::thread::sleep(GLANCE);
        if processor_seconds(std::process::id()) - used < GLANCE.as_secs_f64() / 10.0 {
            return;
        }
    }
}
