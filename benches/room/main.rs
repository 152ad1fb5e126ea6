//! Each figure beside its baseline, from one run. `cargo bench --bench room -- NAME…` runs only
//! some parts. It needs Node, with `npm ci` run in `tests/node`, and ripgrep.
#![allow(clippy::panic, clippy::unwrap_used)]

mod agent;
mod crowd;
mod floor;
mod folder;
mod pair;
#[path = "../../tests/cli/support/mod.rs"]
mod support;
mod typing;

use std::{path::Path, process::Command, time::Duration};

const PARTS: [(&str, fn()); 8] = [
    ("keystroke", typing::keystroke),
    ("traces", typing::traces),
    ("agent", agent::start_and_join),
    ("rewrite", agent::large_edits),
    ("save", folder::save),
    ("listing", folder::listing),
    ("mirror", folder::mirror),
    ("crowd", crowd::hundred_seats),
];

fn main() {
    let asked: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in
        PARTS.iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|asked| asked == name))
    {
        println!("\n{name}");
        run();
    }
}

/// Prints a figure, and its ratio to a baseline in the same unit.
fn report(what: &str, value: f64, unit: &str, baseline: Option<(&str, f64)>) {
    let ratio = baseline.map(|(name, baseline)| format!("  {:.2}× {name}", value / baseline));
    println!("  {what:<52} {value:>10.2} {unit:<7}{}", ratio.unwrap_or_default());
}

/// In milliseconds.
fn percentile(times: &[Duration], percent: usize) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort();
    milliseconds(sorted[(sorted.len() - 1) * percent / 100])
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// A field of a process's status, such as `VmRSS`, in MiB.
fn memory(process: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/node").join(script));
    command
}

/// Lines that look like source code, and differ from each other.
fn source_text(random: &mut fastrand::Rng, bytes: usize) -> String {
    let mut text = String::new();
    while text.len() + 64 <= bytes {
        text += &format!(
            "    let value_{:x} = compute({}, \"{:x}\");\n",
            random.u32(..),
            random.u16(..),
            random.u32(..)
        );
    }
    text
}
