//! The official TypeScript MCP client against the built binary.

use std::path::Path;

use crate::support::{Finished, Sandbox, host};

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
