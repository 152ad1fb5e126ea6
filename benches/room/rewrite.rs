//! An agent's large edits, while two other seats type in another file.

use std::{
    io::{Read, Write},
    net::TcpStream,
    thread,
    time::{Duration, Instant},
};

use selvage_protocol::{
    Start,
    text::{CharOffset, Delta},
};
use serde_json::{Value, json};

use crate::{
    figure::{Target, figure, grouped, milliseconds, percentile},
    pair::Pair,
    source_text,
    support::{Agent, Kept, Sandbox, Server, host, serve},
};

const KEY_GAP: Duration = Duration::from_millis(10);
/// A wait that a typist does not notice.
const UNHINDERED_MS: f64 = 100.0;
const KIB: f64 = 1024.0;

pub(super) fn measure() {
    let (line, replace_all) =
        ("a old b\n", |old, new| json!({ "old_string": old, "new_string": new, "replace_all": true }));
    let mut earlier = None;
    for matches in [10_000, 100_000] {
        let (mut scene, changed) = (Scene::new(&line.repeat(matches)), matches * "oldnew".len());
        let cost = scene.call("edit_file", replace_all("old", "new"), &"a new b\n".repeat(matches));
        cost.print(format!("`replace_all` with {} matches", grouped(matches)), changed, earlier);
        if earlier.replace(cost.time).is_none() {
            // This is quadratic inside yrs, and with 100,000 it would outlast the agent's patience.
            let again = scene.call("edit_file", replace_all(" b", " c"), &"a new c\n".repeat(matches));
            figure("… again, in the text that it has cut up", again.time, "ms")
                .beside("the first", cost.time)
                .print(Target::None);
        }
    }

    let (mut random, mut earlier) = (fastrand::Rng::with_seed(1), None);
    for (size, bytes) in [("102 KiB", (1 << 20) / 10), ("1 MiB, the largest", 1 << 20)] {
        let [old, new] = [(); 2].map(|()| source_text(&mut random, bytes));
        let cost = Scene::new(&old).call("write_file", json!({ "content": new }), &new);
        cost.print(format!("Rewriting a file of {size}"), new.len(), None);
        if let Some(tenth) = earlier.replace(cost.time) {
            figure("… its time again", cost.time, "ms")
                .beside("a tenth", tenth)
                .print(Target::TimesAtMost(20.0));
        }
    }
}

/// A hosted folder with the agent's file, `large`, and the typists' file, `a`.
struct Scene {
    agent: Agent,
    typists: Pair,
    metrics: String,
    _hosted: Kept,
    _relay: Server,
    _sandbox: Sandbox,
}

struct Cost {
    /// Until the tool has answered, which it does once the host's disk has the text.
    time: f64,
    /// Until every seat has the text.
    keystrokes: Vec<Duration>,
    sent_bytes: f64,
}

impl Scene {
    fn new(text: &str) -> Self {
        let (sandbox, mut relay) = (Sandbox::new(), serve(&["--metrics", "127.0.0.1:0"]));
        let metrics = relay.process.stdout.take_through("metrics: ").split('/').nth(2).unwrap().to_owned();
        sandbox.write("project/large", text);
        sandbox.write("project/a", "typed\n");
        let hosted = host(&sandbox, "project", &["--server", &relay.url()]);
        let mut agent = Agent::join(&sandbox, &hosted.link, "agent");
        let mut typists = Pair::entering(Start::Join(hosted.link.parse().unwrap()));
        for path in ["large", "a"] {
            typists.runtime.block_on(typists.sender.open(&path.parse().unwrap())).unwrap();
        }
        typists.settle();
        agent.read("large");
        Self { agent, typists, metrics, _hosted: hosted, _relay: relay, _sandbox: sandbox }
    }

    fn call(&mut self, tool: &str, mut arguments: Value, expected: &str) -> Cost {
        arguments["path"] = "large".into();
        let Self { agent, typists, metrics, .. } = self;
        let sent_before = sent_bytes(metrics);
        let (time, keystrokes) = thread::scope(|scope| {
            let call = scope.spawn(|| {
                let started = Instant::now();
                agent.ok(tool, arguments);
                milliseconds(started.elapsed())
            });
            let rooms = [typists.sender.clone(), typists.receiver.clone()];
            let has_text =
                |room: &selvage_protocol::Room| room.lock().text("large").unwrap().text == *expected;
            let keystrokes = type_until(typists, || call.is_finished() && rooms.iter().all(has_text));
            (call.join().unwrap(), keystrokes)
        });
        Cost { time, keystrokes, sent_bytes: sent_bytes(metrics) - sent_before }
    }
}

impl Cost {
    /// `tenth` is the time of a tenth of the work, if this is ten times the usual size.
    fn print(&self, work: String, changed_bytes: usize, tenth: Option<f64>) {
        let time = figure(work, self.time, "ms");
        match tenth {
            Some(tenth) => time.beside("a tenth", tenth).print(Target::TimesAtMost(20.0)),
            None => time.print(Target::AtMost(500.0)),
        }
        figure("… the slowest keystroke of others meanwhile", percentile(&self.keystrokes, 100), "ms")
            .beside("their median", percentile(&self.keystrokes, 50))
            .print(if tenth.is_some() { Target::None } else { Target::AtMost(UNHINDERED_MS) });
        figure("… sent by all seats", self.sent_bytes / KIB, "KiB")
            .beside("the changed text", changed_bytes as f64 / KIB)
            .print(Target::TimesAtMost(10.0));
    }
}

/// Each keystroke is timed from when it was due, so a sender that is busy counts too.
fn type_until(pair: &mut Pair, is_over: impl Fn() -> bool) -> Vec<Duration> {
    pair.runtime.block_on(async {
        let mut times = Vec::new();
        while pair.arrivals.try_recv().is_ok() {}
        loop {
            let (due, is_last) = (Instant::now() + KEY_GAP, is_over());
            tokio::time::sleep_until(due.into()).await;
            pair.sender.lock().edit(&pair.path, Delta::replace(CharOffset(0), 0, "x")).unwrap();
            times.push(pair.arrivals.recv().await.unwrap() - due);
            if is_last {
                return times;
            }
        }
    })
}

fn sent_bytes(metrics: &str) -> f64 {
    let (mut stream, mut page) = (TcpStream::connect(metrics).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    stream.read_to_string(&mut page).unwrap();
    page.lines().find_map(|line| line.strip_prefix("selvage_received_bytes_total ")).unwrap().parse().unwrap()
}
