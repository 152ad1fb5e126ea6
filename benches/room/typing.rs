//! Keystrokes, one at a time and as fast as a recording can be played.

use std::{
    fs::File,
    path::Path,
    time::{Duration, Instant},
};

use selvage_protocol::text::{CharOffset, Delta};
use serde::Deserialize;

use crate::{
    floor, node,
    pair::Pair,
    percentile, report, source_text,
    support::{Finished, room_path, serve, shared},
};

const KEYSTROKES: usize = 1000;
const GAP: Duration = Duration::from_millis(2);
/// Node sends each edit, which the reference limits would refuse.
const UNLIMITED: [&str; 2] = ["--inbound-bytes-per-sec", "1000000000"];
/// Node's rate is taken on a recording's first edits, where it is fastest.
const NODE_EDITS: usize = 5000;
const TRACES: [&str; 4] = ["sveltecomponent", "rustcode", "seph-blog1", "automerge-paper"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trace {
    txns: Vec<Transaction>,
    end_content: String,
}

#[derive(Deserialize)]
struct Transaction {
    patches: Vec<(usize, usize, String)>,
}

pub(super) fn keystroke() {
    let relay = serve(&[]);
    let floor = percentile(&floor::keystrokes(KEYSTROKES, GAP), 50);
    let printed =
        Finished::run(node("baseline.mjs").args(["keystroke", &relay.url(), &KEYSTROKES.to_string()]))
            .success();
    let times: Vec<_> =
        printed.lines().map(|line| Duration::from_secs_f64(line.parse::<f64>().unwrap() / 1e6)).collect();
    let in_node = percentile(&times, 50);
    let times = type_slowly(Pair::new(&relay, ""));
    let fresh = percentile(&times, 50);
    report("the floor, median", floor, "ms", None);
    report("Node, median", in_node, "ms", Some(("the floor", floor)));
    report("Selvage, median", fresh, "ms", Some(("the floor", floor)));
    report("Selvage, median", fresh, "ms", Some(("Node", in_node)));
    report("Selvage, 99th percentile", percentile(&times, 99), "ms", None);

    let compare =
        |what, pair| report(what, percentile(&type_slowly(pair), 50), "ms", Some(("a fresh room", fresh)));
    let mut random = fastrand::Rng::with_seed(1);
    compare("in a 1 MiB file", Pair::new(&relay, &source_text(&mut random, 1 << 20)));
    for (what, files) in [("with 5,000 live files", 5000), ("with 50,000 live files", 50_000)] {
        let pair = Pair::new(&relay, "");
        (0..files)
            .for_each(|index| pair.sender.lock().seed(&room_path(&format!("file {index}")), "some text\n"));
        compare(what, pair);
    }
    if let Some(file) = shared("traces/automerge-paper.json.gz") {
        let mut pair = Pair::new(&relay, "");
        play(&mut pair, &read(&file));
        compare("after 260,000 edits", pair);
    }
}

pub(super) fn traces() {
    let (relay, unlimited) = (serve(&[]), serve(&UNLIMITED));
    for name in TRACES {
        let Some(file) = shared(&format!("traces/{name}.json.gz")) else { return };
        let mut command = node("baseline.mjs");
        command.args(["trace", &unlimited.url()]).arg(&file).arg(NODE_EDITS.to_string());
        let in_node: f64 = Finished::run(&mut command).success().parse().unwrap();
        let (trace, mut pair) = (read(&file), Pair::new(&relay, ""));
        let edits: usize = trace.txns.iter().map(|transaction| transaction.patches.len()).sum();
        let started = Instant::now();
        play(&mut pair, &trace);
        report(name, edits as f64 / started.elapsed().as_secs_f64(), "edits/s", Some(("Node", in_node)));
    }
}

fn read(file: &Path) -> Trace {
    let reader = std::io::BufReader::new(flate2::read::GzDecoder::new(File::open(file).unwrap()));
    serde_json::from_reader(reader).unwrap()
}

/// The seat gets to send after every edit, so only its pacer merges them.
fn play(pair: &mut Pair, trace: &Trace) {
    pair.runtime.block_on(async {
        for (at, deleted, inserted) in trace.txns.iter().flat_map(|transaction| &transaction.patches) {
            pair.sender
                .lock()
                .edit(&pair.path, Delta::replace(CharOffset(*at), *deleted, inserted.as_str()))
                .unwrap();
            tokio::task::yield_now().await;
        }
    });
    pair.settle();
    assert!(pair.receiver.lock().text("a").unwrap().text == trace.end_content);
}

fn type_slowly(mut pair: Pair) -> Vec<Duration> {
    pair.settle();
    let middle = pair.sender.lock().text("a").unwrap().text.len_chars() / 2;
    pair.runtime.block_on(async {
        let mut times = Vec::new();
        for index in 0..KEYSTROKES {
            tokio::time::sleep(GAP).await;
            while pair.arrivals.try_recv().is_ok() {}
            let started = Instant::now();
            pair.sender.lock().edit(&pair.path, Delta::replace(CharOffset(middle + index), 0, "x")).unwrap();
            times.push(pair.arrivals.recv().await.unwrap().saturating_duration_since(started));
        }
        times
    })
}
