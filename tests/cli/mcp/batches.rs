//! `notes_pull` and `notes_commit`.

use std::{fs, path::PathBuf};

use serde_json::json;

use crate::{
    mcp::files::{on_disk, pair},
    mcp::grants::proposal,
    mcp::team::{host, in_project},
    support::{Agent, Sandbox, wait_until},
};

fn directory_in(answer: &str) -> PathBuf {
    answer.lines().find_map(|line| line.strip_prefix("directory: ")).unwrap().into()
}

#[test]
fn a_copy_is_private_until_committed_and_an_overlap_publishes_nothing() {
    let sandbox = Sandbox::new();
    let (mut ada, mut bob) = pair(&sandbox, &[("a", "one\ntwo\n"), ("old", "o\n")]);
    assert!(bob.refused("notes_pull", json!({"path": "a"})).contains("a is a file in the room"));
    let copy = directory_in(&bob.ok("notes_pull", json!({})));
    fs::write(copy.join("a"), "uno\ntwo\n").unwrap();
    fs::write(copy.join("new"), "n\n").unwrap();
    fs::remove_file(copy.join("old")).unwrap();
    ada.edit("a", "two", "dos");
    assert_eq!(on_disk(&sandbox, "a"), "one\ndos\n");

    let report = bob.ok("notes_commit", json!({"message": "translate"}));
    assert!(report.starts_with("OK revision ") && report.contains("published 3 files, +2 -2"), "{report}");
    assert_eq!(fs::read_to_string(copy.join("a")).unwrap(), "uno\ndos\n");
    ada.hear("old: disappeared by bob");
    wait_until("it is on disk", || on_disk(&sandbox, "a") == "uno\ndos\n");

    fs::write(copy.join("a"), "eins\ndos\n").unwrap();
    ada.edit("a", "uno", "un");
    let failure = bob.refused("notes_commit", json!({"path": copy, "message": "again"}));
    assert!(failure.starts_with("FAILED overlap: ") && directory_in(&failure) == copy, "{failure}");
    assert!(
        bob.refused("notes_commit", json!({"message": "again"})).starts_with("FAILED conflict_markers: ")
    );
    assert_eq!(on_disk(&sandbox, "a"), "un\ndos\n");
}

#[test]
fn a_granted_agents_copies_stay_under_the_workspace_root_and_its_commits_ask() {
    let sandbox = Sandbox::new();
    sandbox.write("project/docs/a", "a\n");
    sandbox.write("project/locked", "l\n");
    in_project(&sandbox, &["agent", "add", "claude", "--write", "docs/**", "--yes"]);
    let _hosting = host(&sandbox, &[]);
    let mut command = sandbox.selvage(&["mcp", "--agent", "claude", "--workspace-root"]);
    let mut agent = Agent::spawn(command.arg(sandbox.path("space")).current_dir(sandbox.path("project")));
    for path in [sandbox.path("outside"), "../outside".into()] {
        assert!(agent.refused("notes_pull", json!({"path": path})).contains("must be under"));
    }
    assert!(!sandbox.path("outside").exists());
    assert_eq!(
        directory_in(&agent.ok("notes_pull", json!({"path": "second"}))),
        sandbox.path("space/second")
    );

    let pulled = agent.ok("notes_pull", json!({}));
    let copy = directory_in(&pulled);
    assert!(copy.starts_with(sandbox.path("space")) && pulled.ends_with("read-only:\n  locked"), "{pulled}");
    fs::write(copy.join("docs/a"), "batch\n").unwrap();
    let commit = agent.begin("notes_commit", json!({"message": "a batch"}));
    let id = proposal(&sandbox, "claude-1");
    assert_eq!(on_disk(&sandbox, "docs/a"), "a\n");
    in_project(&sandbox, &["approve", &id]);
    assert!(!agent.finish(commit).is_error);
    wait_until("it is on disk", || on_disk(&sandbox, "docs/a") == "batch\n");
}

#[test]
fn a_file_that_the_host_cannot_make_stays_as_work_in_the_copy() {
    let sandbox = Sandbox::new();
    let (_ada, mut bob) = pair(&sandbox, &[("a", "a\n")]);
    let copy = directory_in(&bob.ok("notes_pull", json!({})));
    fs::create_dir_all(sandbox.path("project/taken/empty")).unwrap();
    fs::write(copy.join("taken"), "precious\n").unwrap();
    fs::write(copy.join("a"), "changed\n").unwrap();
    let answer = bob.call("notes_commit", json!({"message": "both"})).text;
    assert!(answer.contains("\n  taken: ") && !answer.contains("taken +1"), "{answer}");
    bob.ok("notes_pull", json!({}));
    assert_eq!(fs::read_to_string(copy.join("taken")).unwrap(), "precious\n");
}
