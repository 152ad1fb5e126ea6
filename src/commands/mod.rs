//! One file a command, each with its `Args` and its `run`.
//!
//! A command builds only the runtime that it needs, so that the short ones start at once.

mod agent;
mod approve;
mod audit;
mod commit;
mod completions;
mod conflicts;
mod diff;
mod disk;
mod doctor;
pub(crate) mod hook;
mod host;
mod invite;
mod join;
mod keep;
mod log;
mod lsp;
mod manual;
mod mcp;
mod nvim;
mod pull;
mod reject;
mod serve;
mod setup;
mod share;
mod status;
mod stop;
mod team;
mod trash;
mod tui;
pub(crate) mod welcome;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use selvage_folder::{Config, os};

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
    Share(share::Args),
    /// Stop this folder's host or mirror; started again, it resumes
    #[command(after_help = "Example:\n  selvage stop ~/project")]
    Stop(stop::Args),
    /// End this folder's room for good
    #[command(after_help = "Example:\n  selvage close")]
    Close(stop::Args),
    Flush(disk::FlushArgs),
    Fetch(disk::FetchArgs),
    Resume(disk::ResumeArgs),
    Conflicts(conflicts::Args),
    Trash(trash::Args),
    Pull(pull::Args),
    Commit(commit::Args),
    Agent(agent::Args),
    Approve(approve::Args),
    Reject(reject::Args),
    Audit(audit::Args),
    #[command(flatten)]
    Team(team::Command),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Manual(manual::Args),
    Serve(serve::Args),
    Lsp(lsp::Args),
    Nvim(nvim::Args),
    Setup(setup::Args),
    Mcp(mcp::Args),
    Hook(hook::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        if matches!(self, Self::Host(_) | Self::Join(_) | Self::Tui(_)) {
            // A mistake in the viewer's settings is named before anything is started or copied.
            Config::<selvage_tui::Settings>::load()?;
        }
        match self {
            Self::Host(args) => host::run(args),
            Self::Join(args) => join::run(args),
            Self::Log(args) => log::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Tui(args) => tui::run(args),
            Self::Invite(args) => invite::run(args),
            Self::Status(args) => status::run(&args),
            Self::Share(args) => share::run(&args),
            Self::Stop(args) => stop::run(&args, false),
            Self::Close(args) => stop::run(&args, true),
            Self::Flush(args) => disk::flush(&args),
            Self::Fetch(args) => disk::fetch(&args),
            Self::Resume(args) => disk::resume(&args),
            Self::Conflicts(args) => conflicts::run(args),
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
            Self::Doctor(args) => doctor::run(args),
            Self::Completions(args) => completions::run(&args),
            Self::Manual(args) => manual::run(&args),
            Self::Team(command) => team::run(command),
            Self::Serve(args) => serve::run(args),
            Self::Mcp(args) => mcp::run(args),
            Self::Hook(args) => hook::run(args),
        }
    }
}

/// Ends at Ctrl-C or SIGTERM. Call it inside a runtime, before telling anyone that the command is ready.
fn stop_requested() -> Result<impl Future<Output = ()>> {
    os::stop_requested().context("cannot listen for Ctrl-C")
}

/// For a server that would otherwise sit silent on the terminal of someone who is trying it.
fn explain_to_a_person(advice: &str) {
    if io::stdin().is_terminal() {
        crate::output::warn(format!("selvage: {advice}. Waiting for messages; Ctrl-C ends it"));
    }
}
