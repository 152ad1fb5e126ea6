//! Measurements, which assert no time:
//!
//! ```text
//! SELVAGE_BENCH_BINARY=$PWD/target/release/selvage cargo test --test tools nvim::speed -- --ignored --nocapture
//! ```

use std::fs;

use super::{Nvim, Version};
use crate::support::{Finished, Sandbox};

const KEYSTROKES: usize = 200;
const STARTS: usize = 31;

/// Notes the machine's monotonic clock at each change of the buffer.
const STOPWATCH: &str = "
    Times = {}
    vim.api.nvim_buf_attach(0, false, { on_lines = function() table.insert(Times, vim.uv.hrtime() / 1e6) end })";

#[test]
#[ignore = "a measurement"]
fn keystroke_latency_and_start_up() {
    let line = "The quick brown fox jumps over the lazy dog, again and again, 0\n";
    for (name, lines) in [("small", 50), ("1 MiB", ((1 << 20) - KEYSTROKES) / line.len())] {
        let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
        sandbox.write("project/a", line.repeat(lines));
        let ada = Nvim::start(Version::Newest, &sandbox, &sandbox.path("project"), "ada");
        let bob = Nvim::start(Version::Newest, &elsewhere, elsewhere.root(), "bob");
        if let Ok(binary) = std::env::var("SELVAGE_BENCH_BINARY") {
            [&ada, &bob].iter().for_each(|nvim| nvim.lua(&format!("vim.g.selvage_binary = {binary:?}")));
        }
        let link = ada.host();
        ada.edit("a");
        bob.command(&format!("SelvageJoin {link}"));
        bob.expect("Sharing()", "writable");
        ada.keys("50%A");
        ada.lua(STOPWATCH);
        bob.lua(STOPWATCH);
        for count in 1..=KEYSTROKES {
            ada.keys("x");
            // The pause is a fast typist's.
            bob.lua(&format!("vim.wait(60000, function() return #Times >= {count} end) vim.wait(40)"));
        }
        let times = |nvim: &Nvim| nvim.get::<Vec<f64>>("Times");
        let delays: Vec<f64> =
            times(&ada).iter().zip(times(&bob)).map(|(typed, seen)| seen - typed).collect();
        assert_eq!(delays.len(), KEYSTROKES);
        report(&format!("a keystroke between two Neovims, {name} file"), delays);
    }

    let sandbox = Sandbox::new();
    let log = sandbox.path("start-up");
    let start_up = |_| {
        fs::remove_file(&log).ok();
        let mut command = Version::Newest.command(&sandbox, sandbox.root(), "ada");
        Finished::run(command.args(["--headless", "+quit", "--startuptime"]).arg(&log)).success();
        let log = fs::read_to_string(&log).unwrap();
        let line = log.lines().find(|line| line.ends_with("plugin/selvage.lua")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    report("the plugin at start-up", (0..STARTS).map(start_up).collect());
}

fn report(what: &str, mut milliseconds: Vec<f64>) {
    milliseconds.sort_by(f64::total_cmp);
    let at = |percent: usize| milliseconds[milliseconds.len() * percent / 100];
    println!("{what}: median {:.2} ms, 95th percentile {:.2} ms", at(50), at(95));
}
