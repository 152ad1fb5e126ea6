//! Conflicts, pauses and the host's Git news, on a real terminal. Vim has the same keys and words.

use std::process::Command;

use super::{Version, in_both_versions};
use crate::{
    support::{Finished, Sandbox, expect_file, host, join},
    tmux::Terminal,
};

in_both_versions!(what_needs_a_decision_is_shown_and_answered);

fn what_needs_a_decision_is_shown_and_answered(version: Version) {
    play(|sandbox| version.command(sandbox, &sandbox.path("project"), "ada"));
}

/// Plays it in an editor that runs in a mirror.
pub(crate) fn play(editor: impl FnOnce(&Sandbox) -> Command) {
    let (there, here) = (Sandbox::new(), Sandbox::new());
    let names = ["limits.py", "ports.py", "a", "b", "c", "d", "e", "f"];
    names.iter().for_each(|name| drop(there.write(&format!("project/{name}"), "LIMIT = 30\n")));
    shell(&there, "git init -q -b main; git add .; git commit -qm start");
    let host = host(&there, "project", &[]);
    let mut mirror = join(&here, &host.link, "project", &[]);
    shell(&here, "selvage stop; sed -i s/30/45/ *.py");
    mirror.process.wait();
    shell(&there, "sed -i s/30/60/ *.py; selvage flush");
    let mirror = join(&here, &host.link, "project", &[]);

    let terminal = Terminal::open(&here, editor(&here).arg("limits.py"), 150, 24);
    let is_gone = |text: &str| terminal.wait_for_screen(text, |screen| !screen.contains(text));
    let expect_sides = || {
        let is_both = |line: &str| line.contains("LIMIT = 60") && line.contains("LIMIT = 45");
        terminal.wait_for_screen("both sides show", |screen| screen.lines().any(is_both));
    };
    terminal.wait_for_text("2 conflicts");
    let listed: Vec<serde_json::Value> =
        serde_json::from_str(&shell(&here, "selvage conflicts --json")).unwrap();
    let id = &listed.iter().find(|conflict| conflict["path"] == "limits.py").unwrap()["id"];
    terminal.type_text(":SelvageConflicts\r");
    terminal.wait_for_screen("both are listed", |screen| {
        screen.contains("limits.py:1: a change") && screen.contains("ports.py:1: a change")
    });
    terminal.press(&["C-c"]);
    for key in ["q", "t"] {
        terminal.type_text(&format!(":SelvageConflicts {}\r", id.as_str().unwrap()));
        expect_sides();
        terminal.type_text(key);
        is_gone("The other side.");
    }
    host.expect_file("limits.py", "LIMIT = 45\n");
    terminal.wait_for_text("1 conflict");
    terminal.type_text(":SelvageConflicts\r");
    expect_sides();
    terminal.type_text("d");
    is_gone("The other side.");
    is_gone("1 conflict");
    assert_eq!(host.read("ports.py").unwrap(), "LIMIT = 60\n");

    shell(&there, "git stash -q");
    terminal.wait_for_text("the host stashed");
    terminal.wait_for_text("LIMIT = 30");
    mirror.expect_file("ports.py", "LIMIT = 30\n");

    shell(&here, "rm a b c d e f");
    terminal.wait_for_text("paused: ");
    terminal.type_text(":SelvageResume\r");
    terminal.wait_for_text("iscard them");
    terminal.type_text("d");
    expect_file(&mirror.root.join("f"), "LIMIT = 30\n");
}

#[track_caller]
fn shell(sandbox: &Sandbox, script: &str) -> String {
    let mut command = sandbox.command("sh");
    command.args(["-ec", script]).current_dir(sandbox.path("project")).env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.org");
    }
    Finished::run(&mut command).success()
}
