//! `selvage setup`: getting each tool ready to take a seat.

mod agents;
mod config_file;
mod emacs;
mod helix;
mod json;
mod nvim;

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use selvage_folder::hooks::Client;

pub(super) use self::{emacs::places as emacs_places, helix::languages_file, nvim::plugin_directory};

/// Get an editor or an agent ready to use Selvage
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  selvage setup nvim\n  selvage setup helix --write")]
pub(crate) struct Args {
    #[command(subcommand)]
    tool: Tool,
}

#[derive(clap::Subcommand)]
enum Tool {
    Nvim(nvim::Args),
    Helix(helix::Args),
    Emacs(emacs::Args),
    /// Show or write the hooks that make Claude Code's agents members of the room
    #[command(after_help = "Example:\n  selvage setup claude --write")]
    Claude(agents::Args),
    /// Show or write the hooks that make Codex's agents members of the room
    #[command(after_help = "Example:\n  selvage setup codex --write")]
    Codex(agents::Args),
}

pub(crate) fn run(args: Args) -> Result<()> {
    match args.tool {
        Tool::Nvim(args) => nvim::run(args),
        Tool::Helix(args) => helix::run(args),
        Tool::Emacs(args) => emacs::run(args),
        Tool::Claude(args) => agents::run(Client::Claude, args),
        Tool::Codex(args) => agents::run(Client::Codex, args),
    }
}

/// The directory that an `XDG_*_HOME` variable names, else its usual place in the home directory.
fn xdg_home(variable: &str, usual: &str) -> Result<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let found = absolute(variable).or_else(|| Some(absolute("HOME")?.join(usual)));
    found.with_context(|| format!("cannot tell where the home directory is; set HOME or {variable}"))
}
