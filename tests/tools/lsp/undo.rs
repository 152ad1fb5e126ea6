//! Each editor's own undo and redo keys, beside someone else's typing.

use super::stage::{Stage, project};
use super::{Desk, emacs, helix, neovim};
use crate::tmux::Terminal;

const FILE: &str = "notes.txt";
const FILES: [(&str, &str); 1] = [(FILE, "one\ntwo\nthree\n")];

/// Ada adds to the first two lines, and Grace to the last, after each of those.
fn take_turns(desk: &Desk, append: impl Fn(usize, &str)) {
    let stage = desk.stage;
    append(1, " first");
    stage.wait_for_text(FILE, "one first\ntwo\nthree\n");
    stage.insert(FILE, "three", " guest");
    desk.terminal.wait_for_text("three guest");
    append(2, " second");
    stage.wait_for_text(FILE, "one first\ntwo second\nthree guest\n");
    for (marker, key) in [("guest", "!"), ("!", "?")] {
        stage.insert(FILE, marker, key);
        desk.terminal.wait_for_text(&format!("{marker}{key}"));
    }
}

/// Presses a key, and waits until the room and the screen have these first two lines.
#[track_caller]
fn step(desk: &Desk, keys: &[&str], first: &str, second: &str) {
    desk.terminal.press(keys);
    desk.stage.wait_for_text(FILE, &format!("{first}\n{second}\nthree guest!?\n"));
    desk.terminal.wait_for_screen("the screen follows", |screen| {
        let has = |line: &str| screen.lines().any(|shown| shown.trim_end().ends_with(line));
        has(first) && has(second) && screen.contains("three guest!?")
    });
}

fn append_modally(desk: &Desk, line: usize, text: &str) {
    desk.terminal.type_text(&format!("{line}ggA{text}"));
    desk.terminal.wait_for_text(text);
    desk.escape();
}

fn assert_nothing_of_graces_was_removed(stage: &Stage, changes: &mut selvage_protocol::Events) {
    use futures_util::FutureExt;
    stage.hosts_text(FILE);
    let mut longest = 0;
    while let Some(event) = changes.next().now_or_never() {
        if let selvage_protocol::Event::Changed(change) = event {
            let length = change.after.text.line(2).len_chars();
            assert!(length >= longest, "{}", change.after.text);
            longest = length;
        }
    }
    assert_eq!(longest, "three guest!?\n".len());
}

#[test]
fn helix_walks_back_and_forth_through_its_users_changes() {
    let stage = Stage::new(&FILES);
    let desk = helix::helix(&stage, FILE, "");
    let mut changes = stage.grace.subscribe();
    take_turns(&desk, |line, text| append_modally(&desk, line, text));
    step(&desk, &["u"], "one first", "two");
    step(&desk, &["u"], "one", "two");
    desk.terminal.press(&["u"]);
    desk.terminal.wait_for_text("no change of yours to undo");
    step(&desk, &["U"], "one first", "two");
    step(&desk, &["U"], "one first", "two second");
    step(&desk, &["u", "u", "U"], "one first", "two");

    // With nothing of the room's between them, its steps are Helix's own.
    append_modally(&desk, 2, " a");
    append_modally(&desk, 2, " b");
    step(&desk, &["u"], "one first", "two a");
    step(&desk, &["u"], "one first", "two");
    assert_nothing_of_graces_was_removed(&stage, &mut changes);

    // Deleting what Grace has just typed is no undo.
    stage.insert(FILE, "?", "#");
    desk.terminal.wait_for_text("?#");
    desk.terminal.type_text("3gggld");
    stage.wait_for_text(FILE, "one first\ntwo\nthree guest!?\n");
}

#[test]
fn helix_with_its_keys_unbound_is_recognised() {
    let stage = Stage::new(&FILES);
    stage.run(&["setup", "helix", "--write"]);
    std::fs::remove_file(stage.sandbox.path("home/.config/helix/config.toml")).unwrap();
    let desk = Desk::open(&stage, stage.command("hx"), FILE, super::MODAL);
    let mut changes = stage.grace.subscribe();
    take_turns(&desk, |line, text| append_modally(&desk, line, text));
    step(&desk, &["u"], "one first", "two");
    step(&desk, &["u"], "one", "two");
    desk.terminal.press(&["u"]);
    desk.terminal.wait_for_text("no change of yours to undo");
    desk.terminal.wait_for_text("three guest!?");
    assert_nothing_of_graces_was_removed(&stage, &mut changes);
}

#[test]
fn neovims_own_client_walks_back_and_forth_through_its_users_changes() {
    let stage = Stage::new(&FILES);
    let desk = neovim::neovim(&stage, FILE, "nvim");
    let mut changes = stage.grace.subscribe();
    take_turns(&desk, |line, text| append_modally(&desk, line, text));
    step(&desk, &["u"], "one first", "two");
    step(&desk, &["u"], "one", "two");
    step(&desk, &["C-r"], "one first", "two");
    assert_nothing_of_graces_was_removed(&stage, &mut changes);
}

#[test]
fn emacs_walks_back_and_forth_through_its_users_changes() {
    let stage = Stage::new(&FILES);
    let desk = emacs::beside_eglot(&stage);
    let mut changes = stage.grace.subscribe();
    take_turns(&desk, |line, text| {
        desk.terminal.press(&[&["M-<"][..], &vec!["C-n"; line - 1], &["C-e"]].concat());
        desk.terminal.type_text(text);
    });
    step(&desk, &["C-x", "u"], "one first", "two");
    step(&desk, &["C-_"], "one", "two");
    step(&desk, &["C-M-_"], "one first", "two");
    // After any other command, undo first takes back the undos.
    step(&desk, &["C-a", "C-_"], "one first", "two second");
    step(&desk, &["C-_", "C-_"], "one", "two");
    assert_nothing_of_graces_was_removed(&stage, &mut changes);
}

#[test]
fn undo_works_outside_a_room_and_reaches_back_before_one() {
    let editors = [
        ("helix", &["hx"][..], "A early", &["Escape"][..], "u", "U"),
        ("emacs", &["emacs", "-nw", "--no-splash"], "\x05 early", &[], "C-_", "C-M-_"),
    ];
    for (name, program, typing, rest, undo, redo) in editors {
        let sandbox = project(&FILES);
        sandbox.run(&["setup", name, "--write"]).success();
        let mut command = sandbox.command(program[0]);
        command.args(&program[1..]).arg(FILE).current_dir(sandbox.path("project"));
        let terminal = Terminal::open(&sandbox, &command, 100, 20);
        terminal.wait_for_text("three");
        terminal.type_text(typing);
        terminal.wait_for_text("one early");
        terminal.press(rest);
        terminal.wait_for_screen("typing ends", |screen| !screen.contains(" INS "));
        terminal.press(&[undo]);
        terminal.wait_for_screen("it is undone", |screen| !screen.contains("early"));
        terminal.press(&[redo]);
        terminal.wait_for_text("one early");

        let stage = Stage::host(sandbox, &[]);
        stage.wait_for_text(FILE, "one early\ntwo\nthree\n");
        terminal.press(&[undo]);
        stage.wait_for_text(FILE, FILES[0].1);
    }
}
