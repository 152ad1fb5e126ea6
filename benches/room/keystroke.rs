//! One keystroke at a time, from seat to seat.

use std::time::{Duration, Instant};

use selvage_protocol::{
    Cursor, Selection,
    text::{CharOffset, Delta},
};

use crate::{
    figure::{Target, figure, grouped, percentile},
    floor, node,
    pair::Pair,
    source_text,
    support::{Finished, room_path, serve},
    traces::Trace,
};

/// What is compared takes turns, so that a change in the machine's pace touches both alike.
const TURNS: usize = 10;
const KEYS_A_TURN: usize = 100;
const GAP: Duration = Duration::from_millis(2);
/// A text may be 8 MiB, and this leaves room for the typing.
const LARGEST_TEXT: usize = (8 << 20) - 4096;

pub(super) fn in_a_fresh_room() {
    let relay = serve(&[]);
    let count = (TURNS * KEYS_A_TURN).to_string();
    let printed = Finished::run(node("baseline.mjs").args(["keystroke", &relay.url(), &count])).success();
    let microseconds = printed.lines().map(|line| line.parse::<f64>().unwrap());
    let in_node: Vec<_> = microseconds.map(|time| Duration::from_secs_f64(time / 1e6)).collect();

    let (mut pair, mut floor, mut ours) = (Pair::new(&relay, ""), Vec::new(), Vec::new());
    for _ in 0..TURNS {
        floor.extend(floor::keystrokes(KEYS_A_TURN, GAP));
        ours.extend(type_slowly(&mut pair, KEYS_A_TURN));
    }
    let median = || figure("A keystroke, seat to seat", percentile(&ours, 50), "ms");
    median().beside("the floor", percentile(&floor, 50)).print(Target::TimesAtMost(1.5));
    median().beside("Node", percentile(&in_node, 50)).print(Target::TimesAtMost(0.5));
    figure("… 99th percentile", percentile(&ours, 99), "ms")
        .beside("the floor's", percentile(&floor, 99))
        .print(Target::AtMost(2.0));
}

pub(super) fn in_large_rooms() {
    let relay = serve(&[]);
    let compare = |work: String, pair: &mut Pair| {
        let (mut fresh_pair, mut fresh, mut large) = (Pair::new(&relay, ""), Vec::new(), Vec::new());
        for _ in 0..TURNS / 4 {
            fresh.extend(type_slowly(&mut fresh_pair, KEYS_A_TURN));
            large.extend(type_slowly(pair, KEYS_A_TURN));
        }
        figure(format!("A keystroke {work}"), percentile(&large, 50), "ms")
            .beside("a fresh room", percentile(&fresh, 50))
            .print(Target::TimesAtMost(2.0));
    };
    let mut random = fastrand::Rng::with_seed(1);
    for (size, bytes) in [("1 MiB", 1 << 20), ("8 MiB, the largest", LARGEST_TEXT)] {
        compare(format!("in a file of {size}"), &mut Pair::new(&relay, &source_text(&mut random, bytes)));
    }
    for files in [5000, 50_000] {
        let mut pair = Pair::new(&relay, "");
        for index in 0..files {
            pair.sender.lock().seed(&room_path(&format!("file {index}")), "some text\n");
        }
        compare(format!("with {} live files", grouped(files)), &mut pair);
    }
    let Some(trace) = Trace::read("automerge-paper") else { return };
    let (mut pair, mut edits) = (Pair::new(&relay, ""), 0);
    for plays in [1, 9] {
        (0..plays).for_each(|_| trace.play(&mut pair));
        edits += plays * trace.edits.len();
        compare(format!("after {} edits", grouped(edits)), &mut pair);
    }
}

/// Types in the middle of the text, and moves the cursor along as an editor does.
fn type_slowly(pair: &mut Pair, keys: usize) -> Vec<Duration> {
    pair.settle();
    let middle = pair.sender.lock().text("a").unwrap().text.len_chars() / 2;
    pair.runtime.block_on(async {
        let mut times = Vec::new();
        for at in middle..middle + keys {
            tokio::time::sleep(GAP).await;
            while pair.arrivals.try_recv().is_ok() {}
            let started = Instant::now();
            {
                let mut seat = pair.sender.lock();
                seat.edit(&pair.path, Delta::replace(CharOffset(at), 0, "x")).unwrap();
                let selection = Some(Selection::caret(CharOffset(at + 1)));
                seat.set_cursor(Some(Cursor { path: pair.path.clone(), selection }));
            }
            times.push(pair.arrivals.recv().await.unwrap().saturating_duration_since(started));
        }
        times
    })
}
