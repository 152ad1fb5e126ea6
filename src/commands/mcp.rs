//! `selvage mcp`

use anyhow::{Context, Result};
use selvage_mcp::Config;

/// Serve an AI agent over the Model Context Protocol, on standard input and output
///
/// An agent's client starts this. The agent then joins a room by its link, or hosts a folder.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  claude mcp add selvage -- selvage mcp

Environment:
  SELVAGE_SERVER_URL      the relay for session_host; by default an embedded one
  SELVAGE_DISPLAY_NAME    the agent's name in the room
  SELVAGE_PUBLISH_CURSOR  1 to show the room where the agent reads and edits
  SELVAGE_NOTIFY_CHANGES  1 to send changes to the client as log messages")]
pub(crate) struct Args {}

pub(super) fn run(_args: Args) -> Result<()> {
    let config = Config::from_environment();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the runtime")?;
    let outcome = runtime.block_on(async { Ok(selvage_mcp::serve(config, super::stop_requested()?).await?) });
    // A write to a client that has stopped reading would hold up an orderly shutdown for ever.
    runtime.shutdown_background();
    outcome
}
