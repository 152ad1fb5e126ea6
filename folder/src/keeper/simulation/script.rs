//! What happens in one run. A step carries its own choices, so dropping one leaves the rest alone.

use fastrand::Rng;

/// Seats are numbered: the host, two mirrors, a person's editor, an agent, and one who only watches.
pub(super) const HOST: usize = 0;
pub(super) const KEEPERS: usize = 3;
pub(super) const AGENT: usize = 4;
pub(super) const WATCHER: usize = 5;
pub(super) const SEATS: usize = 6;
/// These are not there at first.
pub(super) const LATECOMERS: [usize; 2] = [2, WATCHER];
pub(super) const PATHS: [&str; 5] = ["a", "b", "dir/c", "d", "dir/e"];
/// The rest do not exist at first.
pub(super) const FIRST_FILES: usize = 3;
const STEPS: usize = 40;

type Path = &'static str;
/// Taken modulo the number of lines.
type Line = usize;
type Milliseconds = u64;

/// The first number of each but `Wait` and `CrashRelay` is a seat.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    Wait(Milliseconds),
    Join(usize),
    /// In a buffer. Without one, it opens the file.
    Type(usize, Path, Line),
    Erase(usize, Path, Line),
    /// To the disk of the keeper on its machine, with a receipt.
    SaveBuffer(usize, Path),
    /// By another program on a keeper's disk. It creates the file if need be.
    Save(usize, Path, Line),
    SaveWithout(usize, Path, Line),
    Move(usize, Path, Path),
    Delete(usize, Path),
    /// Sends a changeset.
    Submit(usize, Path, Line),
    Claim(usize, Path),
    Release(usize),
    SetWriter(usize, bool),
    /// Loses whatever is in flight.
    Drop(usize, Milliseconds),
    Crash(usize, Milliseconds),
    /// After this many more steps of writing to its journal or its folder.
    CrashInMidWrite(usize, Milliseconds, usize),
    CrashRelay(Milliseconds),
}

pub(super) fn draw(seed: u64) -> Vec<Step> {
    let mut random = Rng::with_seed(seed);
    // Each run leaves some kinds out, so that the rest meet more often and excuse less.
    let [reshapes, demotes, claims, saves_buffers] = [(); 4].map(|()| random.bool());
    let is_wanted = |step: &Step| match step {
        Step::Move(..) | Step::Delete(..) => reshapes,
        Step::SetWriter(..) => demotes,
        Step::Claim(..) | Step::Release(..) => claims,
        Step::SaveBuffer(..) => saves_buffers,
        _ => true,
    };
    let failures = [8, 16, 32][random.usize(..3)];
    let mut steps: Vec<_> =
        std::iter::repeat_with(|| draw_step(&mut random, failures)).filter(is_wanted).take(STEPS).collect();
    for seat in LATECOMERS {
        steps.insert(random.usize(..STEPS).saturating_sub(STEPS / 2), Step::Join(seat));
    }
    steps
}

/// `failures` weighs drops and crashes against 116 for all else.
fn draw_step(random: &mut Rng, failures: usize) -> Step {
    let (keeper, line) = (random.usize(..KEEPERS), random.usize(..8));
    let editor = [KEEPERS, KEEPERS, AGENT, AGENT, WATCHER][random.usize(..5)];
    // Most of the work meets in one file.
    let path = PATHS[random.usize(..PATHS.len()).saturating_sub(random.usize(..3))];
    let outage = [0, 0, 30, 30, 300, 300, 3000, 40_000][random.usize(..8)];
    match random.usize(..116 + failures) {
        ..32 => Step::Wait([1, 4, 15, 60, 60, 500, 2500][random.usize(..7)]),
        32..52 => Step::Type(editor, path, line),
        52..56 => Step::Erase(editor, path, line),
        56..74 => Step::Save(keeper, path, line),
        74..77 => Step::SaveWithout(keeper, path, line),
        77..84 => Step::Move(keeper, path, PATHS[random.usize(..PATHS.len())]),
        84..88 => Step::Delete(keeper, path),
        88..93 => Step::Submit(editor.max(AGENT), path, line),
        93..100 => Step::Claim(editor, path),
        100..102 => Step::Release(editor),
        102..108 => Step::SetWriter(random.usize(1..WATCHER), random.usize(..3) == 0),
        108..116 => Step::SaveBuffer(editor.min(AGENT), path),
        _ => match random.usize(..16) {
            ..5 => Step::Drop(random.usize(..SEATS), outage),
            5..7 => Step::Crash(keeper, outage),
            7..15 => Step::CrashInMidWrite(keeper, outage, random.usize(..12)),
            _ => Step::CrashRelay(outage),
        },
    }
}
