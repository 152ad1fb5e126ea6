//! Two people type in one function, each in a real editor with real language servers beside
//! Selvage, while both format on save, rename and undo.
//!
//! `SELVAGE_TEST_PAIRS` is `all`, or pairs such as `helix+emacs,neovim+helix` with the host's editor
//! first. Without it they are drawn so that each editor is in one, by `SELVAGE_TEST_SEED` if that is set.

mod driver;
mod emacs;
mod helix;
mod neovim;
mod speed;
mod vim;
mod vscode;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, fs, thread};

use driver::{Driver, FILE, Machine};

use crate::support::{Finished, Sandbox, expect_file, host, join, open, seat, wait_until};

type Start = fn(&Machine) -> Box<dyn Driver>;
type Editor = (&'static str, Start);

const EDITORS: &[Editor] = &[
    ("neovim", neovim::start),
    ("helix", helix::start),
    ("emacs", emacs::start),
    ("vim", vim::start),
    ("vscode", vscode::start),
];

const BEFORE: &str = "import sys
def report(items):
    total=sum(items)  # Ada:
    count=len(items)  # Bob:
    mean=total/max(count,1)  # Ada asks:
    print(total,count,mean,file=sys.stderr)  # Bob asks:
";
const AFTER: &str = "import sys


def report(items):
    best = sum(items)  # Ada: adds the prices up, tax and all
    size = len(items)  # Bob: one for each row, even if blank
    mean = best / max(size, 1)  # Ada asks: why not the median
    print(best, size, mean, file=sys.stderr)  # Bob asks: should it log?
";

#[test]
fn every_character_is_there_once() {
    let mut failed = Vec::new();
    for (hosts, guests) in chosen_pairs() {
        eprintln!("--- {}+{}", hosts.0, guests.0);
        if catch_unwind(AssertUnwindSafe(|| play(hosts.1, guests.1))).is_err() {
            failed.push(format!("{}+{}", hosts.0, guests.0));
        }
    }
    assert!(failed.is_empty(), "to run these again, set SELVAGE_TEST_PAIRS={}", failed.join(","));
}

fn chosen_pairs() -> Vec<(Editor, Editor)> {
    let seed = env::var("SELVAGE_TEST_SEED").map_or(15, |seed| seed.parse().unwrap());
    let (mut random, mut pairs) = (fastrand::Rng::with_seed(seed), Vec::new());
    for (index, one) in EDITORS.iter().enumerate() {
        let seated = |other: &Editor| if random.bool() { (*one, *other) } else { (*other, *one) };
        pairs.extend(EDITORS[index..].iter().map(seated));
    }
    let named = |name: &str| {
        *EDITORS.iter().find(|editor| editor.0 == name).unwrap_or_else(|| panic!("no editor is named {name}"))
    };
    match env::var("SELVAGE_TEST_PAIRS").as_deref() {
        Ok("all") => pairs,
        Ok(listed) => {
            let names = listed.split(',').map(|pair| pair.split_once('+').unwrap());
            names.map(|(hosts, guests)| (named(hosts), named(guests))).collect()
        }
        Err(_) => {
            let mut editors = EDITORS.to_vec();
            random.shuffle(&mut editors);
            editors.chunks(2).map(|pair| (pair[0], pair[pair.len() - 1])).collect()
        }
    }
}

fn play(start_hosts: Start, start_guests: Start) {
    let [adas, bobs] = ["Ada", "Bob"].map(Machine::new);
    adas.sandbox.write(&format!("project/{FILE}"), BEFORE);
    let hosted = host(&adas.sandbox, "project", &["--name", "Host"]);
    let _mirror = join(&bobs.sandbox, &hosted.link, "project", &["--name", "Mirror"]);
    let watcher = seat(&hosted.link, "Watcher");
    let (ada, bob) = (start_hosts(&adas), start_guests(&bobs));
    wait_until("both have the file open", || {
        let people = watcher.lock().participants();
        let is_in = |name| people.iter().any(|who| who.author.name == name && !who.holds.is_empty());
        is_in("Ada") && is_in("Bob")
    });
    let both_see = |text: &str| [&ada, &bob].map(|editor| editor.wait_for_text(text));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        // Both formatters have the same work to do, and each runs while the other person types.
        at_once(
            || (ada.append("# Ada:", " adds the"), ada.save(), ada.append("# Ada:", " prices up,")),
            || (bob.append("# Bob:", " one for"), bob.save(), bob.append("# Bob:", " each row,")),
        );
        at_once(|| ada.rename("total", "best"), || bob.append("# Bob:", " even if blank"));
        both_see("print(best,");
        at_once(|| ada.append("# Ada:", " tax and all"), || bob.rename("count", "size"));
        both_see("size,");

        for (undoer, typist, mistake, marker, kept) in [
            (&ada, &bob, "import sys", "# Bob asks:", " should it log"),
            (&bob, &ada, "def report", "# Ada asks:", " why not the median"),
        ] {
            undoer.append(mistake, "  # oops");
            both_see("oops");
            typist.append(marker, kept);
            both_see(kept);
            // On a busy machine the typing has pauses, and an editor may end a step at each.
            let line = |text: &str| text.lines().find(|line| line.starts_with(mistake)).map(str::to_owned);
            while let left = line(&open(&watcher, FILE))
                && left != line(AFTER)
            {
                undoer.undo();
                wait_until("the undo reaches the mistake", || line(&open(&watcher, FILE)) != left);
            }
        }
        // An editor may drop its formatter's answer if an earlier change is still on its way.
        bob.append("# Bob asks:", "?");
        both_see("log?");
        at_once(|| ada.save(), || bob.save());
        for machine in [&adas, &bobs] {
            expect_file(&machine.root().join(FILE), AFTER);
        }
        assert_eq!(open(&watcher, FILE), AFTER);
        both_see("mean = best / max(size, 1)");
    }));
    if let Err(panic) = outcome {
        eprintln!("--- the room's text\n{}", open(&watcher, FILE));
        std::panic::resume_unwind(panic);
    }
    assert_parses(&adas.sandbox, &fs::read_to_string(adas.root().join(FILE)).unwrap());
}

fn at_once<A: Send, B>(one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) {
    thread::scope(|scope| {
        scope.spawn(one);
        other();
    });
}

fn assert_parses(sandbox: &Sandbox, text: &str) {
    let file = sandbox.write("result.py", text);
    Finished::run(sandbox.command("ruff").args(["format", "--check", "--no-cache"]).arg(file)).success();
}
