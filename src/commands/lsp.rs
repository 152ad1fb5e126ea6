//! `selvage lsp`.

use anyhow::{Context, Result};

/// Be a language server that keeps an editor's buffers in the room
///
/// An editor starts this, and talks to it on standard input and output. In a folder that is hosted
/// or mirrored here it takes a seat by itself; elsewhere it stays idle.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage setup helix --write    have Helix start it")]
pub(crate) struct Args {
    /// Changes nothing; some editors pass it to every server
    #[arg(long)]
    stdio: bool,
}

pub(crate) fn run(_: Args) -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    runtime.block_on(async {
        selvage_lsp::serve(super::stop_requested()?).await.context("cannot talk to the editor")
    })
}
