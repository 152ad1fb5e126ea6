//! How long a keystroke in one editor takes to reach the screen of another. It asserts no time:
//!
//! ```text
//! cargo test --release --test tools pairs::speed -- --ignored --nocapture
//! ```
//!
//! `SELVAGE_BENCH_EDITORS`, such as `vim,helix`, chooses the editors to compare with Neovim.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{env, thread};

use serde_json::json;

use super::driver::{Driver, FILE, Machine, Screen};
use super::{AFTER, EDITORS, Start};
use crate::support::{Finished, host, join, wait_for};
use crate::tmux::Terminal;
use crate::vscode::Window;

/// Each key is another sign, so that it is known on a screen. None starts a completion.
const KEYS: std::ops::Range<char> = '∀'..'≐';
const WARM_UP: usize = 10;
/// A typist's pace, in milliseconds. It varies, so as not to keep step with any timer.
const GAPS: std::ops::Range<u64> = 100..200;

#[test]
#[ignore = "a measurement"]
fn keystroke_from_editor_to_editor() {
    let chosen = env::var("SELVAGE_BENCH_EDITORS").ok();
    let is_chosen =
        |name| name == "neovim" || chosen.as_ref().is_none_or(|it| it.split(',').any(|it| it == name));
    let mut baseline = None;
    for (name, start) in EDITORS.iter().filter(|(name, _)| is_chosen(*name)) {
        let [own, other] = measure(*start).map(|mut delays| {
            delays.sort();
            [50, 95].map(|percent| delays[delays.len() * percent / 100].as_secs_f64() * 1e3)
        });
        let ([median, high], [own, _]) = (other, own);
        let ratio = median / *baseline.get_or_insert(median);
        println!(
            "{name} to {name}: {median:.1} ms, {ratio:.2}× Neovim; 95th percentile {high:.1} ms; to its own screen {own:.1} ms"
        );
    }
}

/// Each key's delay until the typist's screen shows it, and until the other person's does.
fn measure(start: Start) -> [Vec<Duration>; 2] {
    let [adas, bobs] = ["Ada", "Bob"].map(Machine::new);
    adas.sandbox.write(&format!("project/{FILE}"), format!("{AFTER}\n\n# Keys:\n"));
    let hosted = host(&adas.sandbox, "project", &["--name", "Host"]);
    let _mirror = join(&bobs.sandbox, &hosted.link, "project", &["--name", "Mirror"]);
    let (ada, bob) = (start(&adas), start(&bobs));
    ada.append("# Keys:", " ready");
    bob.wait_for_text("Keys: ready");
    let probes = [Probe::attach(&adas, &*ada), Probe::attach(&bobs, &*bob)];
    if let Screen::Terminal { terminal, append_key: Some(key) } = ada.screen() {
        terminal.press(&[key]);
    }
    let (mut random, mut delays) = (fastrand::Rng::with_seed(15), [Vec::new(), Vec::new()]);
    for key in KEYS {
        let pressed = probes[0].press(key);
        thread::sleep(Duration::from_millis(random.u64(GAPS)));
        for (probe, delays) in probes.iter().zip(&mut delays) {
            let shown = wait_for(&format!("{key} shows"), || probe.shown_at(key));
            delays.push(shown.duration_since(pressed).unwrap_or_default());
        }
    }
    delays.map(|mut delays| delays.split_off(WARM_UP))
}

/// Presses keys in an editor, and knows when its screen first showed each.
enum Probe<'a> {
    Terminal { keyboard: File, shown: Arc<Mutex<HashMap<char, SystemTime>>> },
    Window(&'a Window),
}

const OBSERVER: &str = "globalThis.shown = {};
    const lines = document.querySelector('.editor-group-container.active .view-lines');
    new MutationObserver(() => {
      const now = Date.now();
      for (const key of lines.textContent) shown[key] ??= now;
    }).observe(lines, { childList: true, subtree: true, characterData: true })";

impl<'a> Probe<'a> {
    fn attach(machine: &Machine, editor: &'a dyn Driver) -> Self {
        match editor.screen() {
            Screen::Terminal { terminal, .. } => Self::tap(machine, terminal),
            Screen::Window(window) => {
                window.act(json!(["evaluate", OBSERVER]));
                Self::Window(window)
            }
        }
    }

    /// Starting a tmux client for each key would take longer than what is measured.
    fn tap(machine: &Machine, terminal: &Terminal) -> Self {
        let [input, output] = ["keys", "screen"].map(|name| machine.sandbox.path(name));
        Finished::run(machine.sandbox.command("mkfifo").args([&input, &output])).success();
        let tap = format!("cat '{}' & exec cat > '{}'", input.display(), output.display());
        terminal.tmux(["pipe-pane", "-I", "-O", &tap]);
        let (mut screen, shown) = (File::open(output).unwrap(), Arc::new(Mutex::new(HashMap::new())));
        let noted = Arc::clone(&shown);
        thread::spawn(move || {
            let (mut bytes, mut unread) = (vec![0; 1 << 16], Vec::new());
            while let Ok(count @ 1..) = screen.read(&mut bytes) {
                let (now, mut noted) = (SystemTime::now(), noted.lock().unwrap());
                unread.extend_from_slice(&bytes[..count]);
                for key in String::from_utf8_lossy(&unread).chars() {
                    noted.entry(key).or_insert(now);
                }
                // A key's three bytes may come in two reads.
                unread.drain(..unread.len().saturating_sub(2));
            }
        });
        Self::Terminal { keyboard: File::options().write(true).open(input).unwrap(), shown }
    }

    fn press(&self, key: char) -> SystemTime {
        let now = SystemTime::now();
        match self {
            Self::Terminal { keyboard, .. } => { keyboard }.write_all(key.to_string().as_bytes()).unwrap(),
            Self::Window(window) => drop(window.act(json!(["type", key, 0]))),
        }
        now
    }

    fn shown_at(&self, key: char) -> Option<SystemTime> {
        match self {
            Self::Terminal { shown, .. } => shown.lock().unwrap().get(&key).copied(),
            Self::Window(window) => {
                let milliseconds = window.act(json!(["evaluate", format!("shown['{key}']")])).as_f64()?;
                Some(SystemTime::UNIX_EPOCH + Duration::from_secs_f64(milliseconds / 1e3))
            }
        }
    }
}
