//! An agent whose host has gone, or is another Selvage client.

use std::fs;

use serde_json::json;

use crate::{
    grants::foreign::foreign_room,
    mcp::files::{on_disk, pair},
    support::{Agent, Finished, Sandbox, block_on, expect_text, replace, text_of, wait_until},
};

#[test]
fn editing_goes_on_while_the_host_is_down_and_merges_on_its_return() {
    let sandbox = Sandbox::new();
    let (mut host, mut guest) = pair(&sandbox, &[("a", "one\ntwo\n"), ("cold", "one\n")]);
    guest.read("a");
    host.process.kill();
    guest.until("session_status", json!({}), "live: false (offline");

    assert!(guest.edit("a", "one", "uno").contains("the host has not confirmed it (offline"));
    let read = guest.call("read_file", json!({"path": "a"}));
    assert!(read.text == "uno\ntwo\n" && read.notes[0].starts_with("(not live: "), "{read:?}");
    let found = guest.ok("search_files", json!({"pattern": "n", "glob": "*"}));
    assert!(found.starts_with("a:1: uno\n(only the files that are open"), "{found}");
    assert!(guest.refused("write_file", json!({"path": "new", "content": ""})).starts_with("room error: "));

    sandbox.write("project/a", "one\ndos\n");
    let _host = Agent::host(&sandbox, "project", "ada");
    guest.hear("room: live again");
    wait_until("the disk has both changes", || on_disk(&sandbox, "a") == "uno\ndos\n");
    wait_until("the edit is confirmed", || !guest.ok("session_status", json!({})).contains("unconfirmed"));
}

#[test]
fn leaving_with_edits_that_the_host_lacks_saves_them_as_a_patch() {
    let sandbox = Sandbox::new();
    let (mut host, mut guest) = pair(&sandbox, &[("a", "one\n")]);
    guest.read("a");
    host.process.kill();
    guest.edit("a", "one", "two");
    guest.edit("a", "two", "three");
    let answer = guest.ok("session_leave", json!({}));
    let patch = answer.rsplit_once("this: ").unwrap().1;
    assert!(fs::read_to_string(patch).unwrap().contains("-one\n+three\n"));
    Finished::run(sandbox.command("git").args(["-C", "project", "apply", patch])).success();
    assert_eq!(on_disk(&sandbox, "a"), "three\n");
}

#[test]
fn under_another_clients_host_editing_works_and_the_rest_says_why_not() {
    let (sandbox, (_relay, host, person)) = (Sandbox::new(), block_on(foreign_room()));
    let mut agent = Agent::join(&sandbox, &host.link, "bob");
    assert_eq!(agent.edit("poem.md", "one", "uno"), "edited poem.md: 1 replacement(s), 14 characters now");
    expect_text("the poem", "uno\ntwo\nthree\n", || text_of(&person, "poem.md"));
    replace(&person, "poem.md", "two", "dos");
    agent.hear("poem.md: changed (14 characters now) by ada");

    let found = agent.ok("search_files", json!({"pattern": "dos"}));
    assert!(found.starts_with("poem.md:2: dos\n(only the files that are open"), "{found}");
    assert!(agent.refused("write_file", json!({"path": "new", "content": ""})).starts_with("not granted: "));
    assert!(agent.refused("delete_file", json!({"path": "poem.md"})).contains("another Selvage client"));
    assert!(agent.refused("broadcast", json!({"message": "hello"})).starts_with("room error: "));
    assert!(agent.ok("get_session", json!({})).contains("ada (guest"));
    assert!(!agent.ok("session_leave", json!({})).contains("never confirmed"));
}
