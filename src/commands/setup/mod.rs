//! `selvage setup`: getting each tool ready to take a seat.

mod agents;
mod config_file;
mod emacs;
mod helix;
pub(super) mod helix_settings;
mod json;
mod nvim;
mod plugin;
pub(super) mod vim;
pub(super) mod vscode;

use anyhow::Result;
use selvage_folder::hooks::Client;

pub(super) use self::{
    agents::hooks_file, emacs::places as emacs_places, helix::languages_file, nvim::plugin_directory,
};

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
    Vim(vim::Args),
    Vscode(vscode::Args),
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
        Tool::Vim(args) => vim::run(args),
        Tool::Vscode(args) => vscode::run(args),
        Tool::Claude(args) => agents::run(Client::Claude, args),
        Tool::Codex(args) => agents::run(Client::Codex, args),
    }
}
