//! `selvage setup emacs`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use selvage_lsp::EMACS_CLIENT;

use super::config_file;
use crate::{
    output::{say, warn},
    paths::in_home,
};

const CLIENT_FILE: &str = "selvage-lsp.el";

/// Connect Emacs to Selvage, beside the servers that Eglot runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage setup emacs --write")]
pub(super) struct Args {
    /// Save it beside your init file and load it from there, instead of printing it
    #[arg(long)]
    write: bool,
}

pub(super) fn run(Args { write }: Args) -> Result<()> {
    if !write {
        say(EMACS_CLIENT.trim_end())?;
        warn("Load that from your init file, or pass --write to have it done.");
        return Ok(());
    }
    let (client, init) = places()?;
    config_file::write(&client, EMACS_CLIENT)?;
    say(format!("Wrote {}.", client.display()))?;

    let before = config_file::read(&init)?;
    if !before.contains(CLIENT_FILE) {
        let newline = if before.contains("\r\n") { "\r\n" } else { "\n" };
        let gap = if before.is_empty() || before.ends_with('\n') { "" } else { newline };
        let quoted = client.display().to_string().replace('\\', "\\\\").replace('"', "\\\"");
        config_file::write(&init, &format!("{before}{gap}(load \"{quoted}\" 'noerror 'nomessage){newline}"))?;
    }
    say(format!("{} loads it. Restart Emacs; M-x selvage lists what you can do in a room.", init.display()))?;
    Ok(())
}

/// Where the client goes, and the init file that loads it.
pub(crate) fn places() -> Result<(PathBuf, PathBuf)> {
    let (directory, init) =
        find_init(&std::env::home_dir().context("HOME is not set")?, &in_home("XDG_CONFIG_HOME", ".config")?);
    Ok((directory.join(CLIENT_FILE), init))
}

/// Emacs's own directory and its init file, by its order of preference. A new file in the wrong
/// place would hide the one that the user has.
fn find_init(home: &Path, config_home: &Path) -> (PathBuf, PathBuf) {
    let dotfile = [".emacs.el", ".emacs"].map(|name| home.join(name)).into_iter().find(|file| file.exists());
    let (classic, modern) = (home.join(".emacs.d"), config_home.join("emacs"));
    let directory = if dotfile.is_none() && !classic.exists() && modern.exists() { modern } else { classic };
    let init = dotfile.unwrap_or_else(|| directory.join("init.el"));
    (directory, init)
}
