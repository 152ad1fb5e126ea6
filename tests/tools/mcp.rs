//! The official TypeScript MCP client against the built binary.

use std::path::Path;

use serde_json::json;

use crate::support::{Agent, Finished, Process, Sandbox, host};

#[test]
fn two_agents_and_a_host_converge_in_both_directions_and_on_disk() {
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/node");
    let client = scripts.join("node_modules/@modelcontextprotocol/sdk");
    assert!(client.exists(), "the MCP client is missing: run `npm ci` in tests/node");

    let sandbox = Sandbox::new();
    sandbox.write("project/notes.txt", "title\r\nada 0;\r\nbob 0;\r\ndisk 0\r\n");
    let hosting = host(&sandbox, "project", &[]);

    let mut node = sandbox.command("node");
    node.arg(scripts.join("mcp-converge.mjs")).arg(&hosting.root).env("SELVAGE_INVITE", &hosting.link);
    assert_eq!(Finished::run(&mut node).success(), "converged");
}

#[test]
fn files_are_still_read_and_edited_once_another_clients_seat_has_capped_the_live_text() {
    let sandbox = Sandbox::new();
    let text = format!("head\n{}", format!("{}\n", "x".repeat(999)).repeat(1000));
    for number in 0..7 {
        sandbox.write(&format!("project/{number}"), &text);
    }
    let hosting = host(&sandbox, "project", &[]);
    let mut agent = Agent::join(&sandbox, &hosting.link, "bob");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/node/foreign-peer.mjs");
    let _foreign = Process::spawn(sandbox.command("node").arg(script).args(["guest", &hosting.link]));
    agent.hear("joined: ");

    for number in 0..7 {
        assert_eq!(agent.ok("read_file", json!({"path": number.to_string(), "limit": 1})), "head\n");
    }
    assert!(agent.edit("6", "head", "edited").starts_with("edited 6: "));
    hosting.expect_file("6", &text.replace("head", "edited"));
    assert!(agent.ok("session_status", json!({})).contains("open documents: 6"));
}
