//! One file a command, each with its `Args` and its `run`.
//!
//! A command builds only the runtime that it needs, so that the short ones start at once.

mod agent;
mod approve;
mod audit;
mod commit;
mod diff;
mod disk;
mod host;
mod invite;
mod join;
mod keep;
mod log;
mod lsp;
mod mcp;
mod nvim;
mod output;
mod pull;
mod reject;
mod room;
mod serve;
mod setup;
mod status;
mod stop;
mod team;
mod time;
mod trash;
mod tui;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

/// The help of each command is the comment on its `Args`, unless two commands share those.
#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Host(host::Args),
    Join(join::Args),
    Log(log::Args),
    Diff(diff::Args),
    Tui(tui::Args),
    Invite(invite::Args),
    Status(status::Args),
    /// Stop this folder's host or mirror; started again, it resumes
    #[command(after_help = "Example:\n  selvage stop ~/project")]
    Stop(stop::Args),
    /// End this folder's room for good
    #[command(after_help = "Example:\n  selvage close")]
    Close(stop::Args),
    Flush(disk::FlushArgs),
    Fetch(disk::FetchArgs),
    Resume(disk::ResumeArgs),
    Trash(trash::Args),
    Pull(pull::Args),
    Commit(commit::Args),
    Agent(agent::Args),
    Approve(approve::Args),
    Reject(reject::Args),
    Audit(audit::Args),
    #[command(flatten)]
    Team(team::Command),
    Serve(serve::Args),
    Lsp(lsp::Args),
    Nvim(nvim::Args),
    Setup(setup::Args),
    Mcp(mcp::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Host(args) => host::run(args),
            Self::Join(args) => join::run(args),
            Self::Log(args) => log::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Tui(args) => tui::run(args),
            Self::Invite(args) => invite::run(args),
            Self::Status(args) => status::run(&args),
            Self::Stop(args) => stop::run(&args, false),
            Self::Close(args) => stop::run(&args, true),
            Self::Flush(args) => disk::flush(&args),
            Self::Fetch(args) => disk::fetch(&args),
            Self::Resume(args) => disk::resume(&args),
            Self::Trash(args) => trash::run(args),
            Self::Pull(args) => pull::run(args),
            Self::Commit(args) => commit::run(args),
            Self::Agent(args) => agent::run(args),
            Self::Approve(args) => approve::run(args),
            Self::Reject(args) => reject::run(args),
            Self::Audit(args) => audit::run(args),
            Self::Lsp(args) => lsp::run(args),
            Self::Nvim(args) => nvim::run(args),
            Self::Setup(args) => setup::run(args),
            Self::Team(command) => team::run(command),
            Self::Serve(args) => serve::run(args),
            Self::Mcp(args) => mcp::run(args),
        }
    }
}

/// Starts listening for Ctrl-C and SIGTERM, and gives a future that ends at the
/// first of them. Call it inside a runtime, before telling anyone that the command is ready.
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
