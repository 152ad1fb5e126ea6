//! `selvage setup nvim`: installs the plugin that fits this program.

use std::{env, path::PathBuf};

use anyhow::Result;
use selvage_nvim::PLUGIN_FILES;

use crate::{output::say, paths::in_home};

/// Install the plugin into Neovim's package path
///
/// Run it again after upgrading Selvage. To uninstall, delete the directory that it prints.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage setup nvim")]
pub(super) struct Args {
    /// Install here instead, for a directory that you put on 'runtimepath' yourself
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    /// Accepted as for the other editors; this command always writes
    #[arg(long, hide = true)]
    write: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    super::plugin::install(&args.dir.map_or_else(plugin_directory, Ok)?, PLUGIN_FILES)?;
    say("In Neovim 0.10 or later, use :SelvageHost or :SelvageJoin LINK, and see :help selvage.")?;
    Ok(())
}

/// Where Neovim finds the plugin by itself.
pub(crate) fn plugin_directory() -> Result<PathBuf> {
    let application = env::var("NVIM_APPNAME").ok().filter(|name| !name.is_empty());
    let data = in_home("XDG_DATA_HOME", ".local/share")?;
    Ok(data.join(application.as_deref().unwrap_or("nvim")).join("site/pack/selvage/start/selvage"))
}
