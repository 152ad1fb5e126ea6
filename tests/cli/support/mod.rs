//! What the end-to-end tests share: a throwaway home, guarded processes, and patient waiting.
//!
//! Both test targets include this module, and each uses only part of it.
#![allow(dead_code, unused_imports)]

mod agent;
pub(crate) mod foreign;
mod hooked;
mod process;
mod room;
mod sandbox;
pub(crate) mod socket;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub(crate) use agent::{Agent, Answer};
pub(crate) use hooked::{Hooked, run_hook};
pub(crate) use process::{Lines, Process};
pub(crate) use room::*;
pub(crate) use sandbox::{Finished, Sandbox, Server, serve};

/// How long any one wait may take. Only a failing test waits this long, so it is generous.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

/// Waits until `condition` holds, and fails the test if it never does.
#[track_caller]
pub(crate) fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    wait_for(description, || condition().then_some(()));
}

/// Waits until `probe` gives a value, and fails the test if it never does.
#[track_caller]
pub(crate) fn wait_for<T>(description: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < DEADLINE, "gave up waiting until {description}");
        let pause = (started.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(200));
        std::thread::sleep(pause);
    }
}

/// A path in `../shared`, where the conformance vectors and typing traces are kept. If it is
/// missing this says so and gives `None`, except with `CI=true`, when it fails the test.
pub(crate) fn shared(relative: &str) -> Option<PathBuf> {
    use std::io::Write;

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(relative);
    if path.exists() {
        return Some(path);
    }
    let is_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    assert!(!is_ci, "{} is missing, and CI=true requires it", path.display());
    // Written directly, since the test runner hides what a passing test prints with `eprintln!`.
    let _ = writeln!(std::io::stderr(), "left out: the checks that need {}", path.display());
    None
}
