//! One file a command, each with its `Args` and its `run`.
//!
//! A command builds only the runtime that it needs, so that the short ones start at once.

mod serve;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

/// The help of each command is the comment on its `Args`.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Serve(serve::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Serve(args) => serve::run(args),
        }
    }
}

/// Starts listening for Ctrl-C and SIGTERM, and gives a future that ends at the first of them.
/// Call it inside a runtime, before telling anyone that the command is ready.
fn stop_requested() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot listen for Ctrl-C")?;
    let mut terminate = signal(SignalKind::terminate()).context("cannot listen for SIGTERM")?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
