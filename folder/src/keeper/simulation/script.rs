//! What happens in one run. A step carries its own choices, so dropping one leaves the rest alone.

use fastrand::Rng;

pub(super) const KEEPERS: usize = 3;
/// The last one only ever watches.
pub(super) const EDITORS: usize = 3;
pub(super) const PATHS: [&str; 5] = ["a", "b", "dir/c", "d", "dir/e"];
/// The rest do not exist at first.
pub(super) const FIRST_FILES: usize = 3;
const STEPS: usize = 40;

/// Keeper 0 is the host. `line` is taken modulo the number of lines.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    Wait {
        milliseconds: u64,
    },
    Type {
        editor: usize,
        path: &'static str,
        line: usize,
    },
    Erase {
        editor: usize,
        path: &'static str,
        line: usize,
    },
    /// Creates the file if need be.
    Save {
        keeper: usize,
        path: &'static str,
        line: usize,
    },
    SaveWithout {
        keeper: usize,
        path: &'static str,
        line: usize,
    },
    Move {
        keeper: usize,
        from: &'static str,
        to: &'static str,
    },
    Delete {
        keeper: usize,
        path: &'static str,
    },
    SetWriter {
        editor: usize,
        may_write: bool,
    },
    /// Loses whatever is in flight. Keepers are numbered first, then editors.
    Drop {
        seat: usize,
        for_milliseconds: u64,
    },
    /// At once, or just before or after one of its next writes to the disk.
    Crash {
        keeper: usize,
        after_disk_steps: usize,
        for_milliseconds: u64,
    },
    CrashRelay,
}

pub(super) fn draw(seed: u64) -> Vec<Step> {
    let mut random = Rng::with_seed(seed);
    (0..STEPS).map(|_| draw_step(&mut random)).collect()
}

fn draw_step(random: &mut Rng) -> Step {
    let (keeper, editor, line) = (random.usize(..KEEPERS), random.usize(..EDITORS), random.usize(..8));
    // Most of the work meets in one file.
    let path = PATHS[random.usize(..PATHS.len()).min(random.usize(..PATHS.len()))];
    let for_milliseconds = [0, 30, 300, 3000, 40_000][random.usize(..5)];
    match random.usize(..100) {
        ..30 => Step::Wait { milliseconds: [1, 4, 15, 60, 500][random.usize(..5)] },
        30..52 => Step::Type { editor, path, line },
        52..56 => Step::Erase { editor, path, line },
        56..74 => Step::Save { keeper, path, line },
        74..77 => Step::SaveWithout { keeper, path, line },
        77..82 => Step::Move { keeper, from: path, to: PATHS[random.usize(..PATHS.len())] },
        82..85 => Step::Delete { keeper, path },
        85..88 => Step::SetWriter { editor, may_write: random.bool() },
        88..93 => Step::Drop { seat: random.usize(..KEEPERS + EDITORS), for_milliseconds },
        93..99 => Step::Crash { keeper, after_disk_steps: random.usize(..4), for_milliseconds },
        _ => Step::CrashRelay,
    }
}
