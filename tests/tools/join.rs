//! `selvage join` on a terminal: its progress, and the two questions that it may ask.

use std::fs;

use rustix::process::Signal;

use crate::{
    support::{Finished, Kept, Sandbox, host, join, wait_until},
    tmux::Terminal,
};

const FILES: usize = 40;

fn host_files(sandbox: &Sandbox) -> Kept {
    for number in 0..FILES {
        sandbox.write(&format!("project/notes/{number}"), "the room's\n");
    }
    sandbox.write("project/kept", "kept\n");
    host(sandbox, "project", &[])
}

fn join_on_terminal(sandbox: &Sandbox, host: &Kept) -> Terminal {
    Terminal::open(sandbox, &sandbox.selvage(&["join", &host.link, "copy", "--headless"]), 160, 24)
}

#[test]
fn it_shows_its_wait_and_its_progress_and_leaves_neither_behind() {
    let (here, there) = (Sandbox::new(), Sandbox::new());
    let mut host = host_files(&here);
    // The shell waits, so that the recording misses nothing.
    let mut shell = there.command("sh");
    shell.args(["-c", r#"read go; exec selvage join "$0" copy --headless"#, &host.link]);
    let terminal = Terminal::open(&there, &shell, 160, 24);
    let recording = there.path("recording");
    terminal.tmux(["pipe-pane", &format!("cat > '{}'", recording.display())]);
    terminal.press(&["Enter"]);
    let screen = terminal.wait_for_text("mirror: ");
    assert!(!screen.contains("copying") && !screen.contains("waiting"), "{screen}");
    wait_until("the bar was drawn", || {
        String::from_utf8_lossy(&fs::read(&recording).unwrap_or_default())
            .contains(&format!("/{} files", FILES + 1))
    });

    // A host that is suspended takes the connection, and never answers.
    host.process.signal(Signal::STOP);
    let elsewhere = Sandbox::new();
    let stalled = join_on_terminal(&elsewhere, &host);
    stalled.wait_for_screen("it waits, or has given up", |screen| {
        screen.contains("waiting for the host") || screen.contains("selvage: ")
    });
    stalled.press(&["C-c"]);
    assert_eq!(stalled.wait_for_exit(), 1);
}

#[test]
fn it_replaces_a_file_that_differs_only_after_a_yes() {
    let (here, there) = (Sandbox::new(), Sandbox::new());
    let host = host_files(&here);
    let mine = there.write("copy/notes/7", "mine\n");
    for (keys, farewell) in [(&["Enter"][..], "nothing was changed"), (&["C-c"], "stopped before")] {
        let terminal = join_on_terminal(&there, &host);
        assert!(terminal.wait_for_text("take the room's? [y/N]").contains("\n  notes/7\n"));
        terminal.press(keys);
        assert_eq!(terminal.wait_for_exit(), 1);
        terminal.wait_for_text(&format!("\nselvage: {farewell}"));
        assert_eq!(fs::read_to_string(&mine).unwrap(), "mine\n");
        assert!(!there.path("copy/kept").exists());
    }

    let terminal = join_on_terminal(&there, &host);
    terminal.wait_for_text("[y/N]");
    terminal.press(&["y", "Enter"]);
    terminal.wait_for_text("mirror: ");
    assert_eq!(fs::read_to_string(&mine).unwrap(), "the room's\n");
    let mut trashed = there.selvage(&["trash", "show", "7"]);
    assert_eq!(Finished::run(trashed.current_dir(there.path("copy/notes"))).success(), "mine");
}

#[test]
fn it_publishes_many_deletions_only_after_a_yes() {
    let (here, there) = (Sandbox::new(), Sandbox::new());
    let host = host_files(&here);
    join(&there, &host.link, "copy", &[]).process.interrupt();
    fs::remove_dir_all(there.path("copy/notes")).unwrap();
    let question = format!("{FILES} files were deleted here. Publish that to everyone in the room? [y/N]");

    let declined = join_on_terminal(&there, &host);
    declined.wait_for_text(&question);
    declined.press(&["n", "Enter"]);
    declined.wait_for_text("selvage resume --discard");
    declined.press(&["C-c"]);
    assert_eq!(declined.wait_for_exit(), 0);
    assert!(host.read("notes/7").is_some());

    let accepted = join_on_terminal(&there, &host);
    accepted.wait_for_text(&question);
    accepted.press(&["y", "Enter"]);
    assert!(!accepted.wait_for_text("mirror: ").contains("paused"));
    host.expect_absent("notes/7");
}
