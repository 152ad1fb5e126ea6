//! What happens in one run. A step carries its own choices, so dropping one leaves the rest alone.

use fastrand::Rng;

use super::git::Command;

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

/// What holds throughout a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Setting {
    /// The text looks like source code.
    Source,
    /// Keepers know which files are read, as on Linux.
    KnownReads,
    /// Keepers record the history. It goes by the real clock, so no seed draws this.
    History,
}

/// The first number of each but `Wait`, `Answer` and `CrashRelay` is a seat.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    /// It counts from the start.
    With(Setting),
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
    /// Deletes a line, as `sed -i` does.
    Filter(usize, Path, Line),
    /// Changes a word in the same way.
    Reword(usize, Path, Line),
    /// A script reads the file. The seat's next such step has it write that back, with a new line.
    Script(usize, Path, Line),
    /// If a run has any, every folder is a clone from the start.
    Git(usize, Command),
    /// Ends a pause by taking the room's files.
    Discard(usize),
    /// Takes or dismisses one of the open conflicts.
    Answer(usize, bool),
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
    let [is_source, knows_reads, has_scripts, answers, uses_git] = [(); 5].map(|()| random.bool());
    let is_wanted = |step: &Step| match step {
        // Typing merges key by key, so erasing a line that a disk is changing may leave part of a word.
        Step::Erase(..) => !is_source,
        Step::Reword(..) => is_source,
        Step::Script(..) => has_scripts,
        Step::Answer(..) => answers,
        Step::Git(..) | Step::Discard(..) => uses_git,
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
    let settings = [(is_source, Setting::Source), (knows_reads, Setting::KnownReads)];
    settings.into_iter().filter(|(holds, _)| *holds).map(|(_, it)| Step::With(it)).chain(steps).collect()
}

/// `failures` weighs drops and crashes against 166 for all else.
fn draw_step(random: &mut Rng, failures: usize) -> Step {
    let (keeper, line) = (random.usize(..KEEPERS), random.usize(..8));
    let editor = [KEEPERS, KEEPERS, AGENT, AGENT, WATCHER][random.usize(..5)];
    // Most of the work meets in one file.
    let path = PATHS[random.usize(..PATHS.len()).saturating_sub(random.usize(..3))];
    let outage = [0, 0, 30, 30, 300, 300, 3000, 40_000][random.usize(..8)];
    match random.usize(..166 + failures) {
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
        116..119 => Step::Filter(keeper, path, line),
        119..133 => Step::Reword(keeper, path, line),
        133..145 => Step::Script(keeper, path, line),
        145..151 => Step::Answer(line, random.bool()),
        151..154 => Step::Discard(keeper),
        154..166 => Step::Git(keeper, draw_command(random, path)),
        _ => match random.usize(..16) {
            ..5 => Step::Drop(random.usize(..SEATS), outage),
            5..7 => Step::Crash(keeper, outage),
            7..15 => Step::CrashInMidWrite(keeper, outage, random.usize(..12)),
            _ => Step::CrashRelay(outage),
        },
    }
}

fn draw_command(random: &mut Rng, path: Path) -> Command {
    match random.usize(..16) {
        ..3 => Command::Restore(path),
        3..5 => Command::Clean,
        5..8 => Command::Stash,
        8..11 => Command::Pop,
        11..13 => Command::Switch,
        13..15 => Command::Sparse(random.usize(..3) > 0),
        _ => Command::Commit,
    }
}
