//! Prints what the server costs. `SELVAGE_MEASURE` names the binary, which should be a release build.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use super::editor::{Editor, introduction};
use super::stage::{Stage, project};
use crate::support::{Finished, Sandbox};

const FILE: &str = "large.rs";
const KEYSTROKES: usize = 400;

fn editor_in(sandbox: &Sandbox) -> Editor {
    let binary = std::env::var_os("SELVAGE_MEASURE").map(|binary| std::path::absolute(binary).unwrap());
    let mut command = sandbox.command(binary.unwrap_or_else(|| env!("CARGO_BIN_EXE_selvage").into()));
    command.current_dir(sandbox.path("project")).env("SELVAGE_DISPLAY_NAME", "Ada");
    let mut editor = Editor::start(&mut command, introduction("helix"));
    editor.open(&sandbox.path("project").join(FILE));
    editor.barrier();
    editor
}

#[test]
#[ignore = "a measurement"]
fn keystroke_and_idle_memory() {
    let text: String = (0..2000)
        .map(|line| format!("    let value_{line:04} = compute(\"é\", {line:04}) + offsets;\n"))
        .collect();
    let sandbox = project(&[(FILE, &text)]);
    let idle = editor_in(&sandbox);
    std::thread::sleep(Duration::from_secs(1));
    let resident =
        Finished::run(Command::new("ps").args(["-o", "rss=", "-p", &idle.server.id().to_string()])).success();
    println!("idle outside a room: {:.1} MiB resident", resident.trim().parse::<f64>().unwrap() / 1024.0);
    drop(idle);

    let stage = Stage::host(sandbox, &[]);
    let mut editor = editor_in(&stage.sandbox);
    stage.wait_for_ada_in(FILE);
    let mut times = Vec::new();
    for _ in 0..KEYSTROKES {
        editor.change(editor.text.replacen("value_1000", "value_1000x", 1));
        let params = json!({ "textDocument": { "uri": editor.uri, "version": editor.version }, "contentChanges": [{ "text": editor.text }] });
        let message =
            json!({ "jsonrpc": "2.0", "method": "textDocument/didChange", "params": params }).to_string();
        let started = Instant::now();
        editor.send_bytes(message.as_bytes());
        editor.barrier();
        times.push(started.elapsed());
        std::thread::sleep(Duration::from_millis(10));
    }
    stage.wait_for_text(FILE, &editor.text);
    times.sort();
    let (median, slow) = (times[KEYSTROKES / 2], times[KEYSTROKES * 99 / 100]);
    println!(
        "a keystroke in {} kB, from writing it until it is published and the next request answered:",
        text.len() / 1000
    );
    println!("  median {median:.2?}, 99th percentile {slow:.2?}");
}
