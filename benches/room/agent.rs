//! `selvage mcp`, as its client sees it.

use std::{
    io::Write,
    process::Command,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    memory, milliseconds, node, percentile, report, source_text,
    support::{Agent, Process, Sandbox, host},
};

const RUNS: usize = 11;

pub(super) fn start_and_join() {
    let sandbox = Sandbox::new();
    let (node_time, node_memory) = start(&mut node("baseline-mcp.mjs"));
    let (time, idle) = start(&mut sandbox.selvage(&["mcp"]));
    report("to the answer to initialize", time, "ms", Some(("Node", node_time)));
    report("memory when idle", idle, "MiB", Some(("Node", node_memory)));

    (0..RUNS).for_each(|run| drop(sandbox.write(&format!("project/{run}.txt"), "text\n")));
    let hosted = host(&sandbox, "project", &[]);
    let join_and_read = |run| {
        let (mut agent, started) = (Agent::start(&sandbox, &[]), Instant::now());
        agent.ok("session_join", json!({ "invite": hosted.link }));
        agent.read(&format!("{run}.txt"));
        started.elapsed()
    };
    let times: Vec<_> = (0..RUNS).map(join_and_read).collect();
    report(
        "joining and reading a first file",
        percentile(&times, 50),
        "ms",
        Some(("Node's start", node_time)),
    );
}

pub(super) fn large_edits() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    for (file, matches) in [("some.txt", 10_000), ("many.txt", 100_000)] {
        sandbox.write(&format!("project/{file}"), "a old b\n".repeat(matches));
    }
    sandbox.write("project/large.txt", source_text(&mut random, 1 << 20));
    let hosted = host(&sandbox, "project", &[]);
    let mut agent = Agent::join(&sandbox, &hosted.link, "agent");
    let mut timed = |tool, arguments: serde_json::Value| {
        agent.ok("read_file", json!({ "path": arguments["path"] }));
        let started = Instant::now();
        agent.ok(tool, arguments);
        milliseconds(started.elapsed())
    };
    let replace_all =
        |path| json!({ "path": path, "old_string": "old", "new_string": "new", "replace_all": true });
    let usual = timed("edit_file", replace_all("some.txt"));
    report("replace_all with 10,000 matches, to the host's disk", usual, "ms", None);
    report("with 100,000", timed("edit_file", replace_all("many.txt")), "ms", Some(("10,000", usual)));
    let rewrite = json!({ "path": "large.txt", "content": source_text(&mut random, 1 << 20) });
    report("rewriting a 1 MiB file", timed("write_file", rewrite), "ms", None);
}

/// The median time to initialize, and the memory afterwards.
fn start(command: &mut Command) -> (f64, f64) {
    let client = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "bench", "version": "0" } });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client });
    let run = |_| {
        let started = Instant::now();
        let mut process = Process::spawn(command);
        writeln!(process.stdin(), "{request}").unwrap();
        process.stdout.take_through("serverInfo");
        (started.elapsed(), memory(process.id(), "VmRSS"))
    };
    let (times, sizes): (Vec<Duration>, Vec<f64>) = (0..RUNS).map(run).unzip();
    (percentile(&times, 50), sizes.into_iter().fold(0.0, f64::max))
}
