//! `selvage setup vim`: installs the plugin that fits this program.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};

use crate::{output::say, paths::in_home};

macro_rules! embedded {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../../vim/", $path))),)*]
    };
}

/// Each file of the plugin: its path in a package, and its text.
pub(crate) const FILES: &[(&str, &str)] = embedded![
    "autoload/selvage.vim",
    "autoload/selvage/apply.vim",
    "autoload/selvage/buffers.vim",
    "autoload/selvage/changes.vim",
    "autoload/selvage/commands.vim",
    "autoload/selvage/decisions.vim",
    "autoload/selvage/presence.vim",
    "autoload/selvage/server.vim",
    "autoload/selvage/tools.vim",
    "autoload/selvage/ui.vim",
    "autoload/selvage/write.vim",
    "doc/selvage.txt",
    "doc/tags",
    "plugin/selvage.vim",
];

/// Install the plugin into Vim's package path
///
/// Run it again after upgrading Selvage. To uninstall, delete the directory that it prints.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage setup vim")]
pub(super) struct Args {
    /// Install here instead, for a directory that you put on 'runtimepath' yourself
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    /// Accepted as for the other editors; this command always writes
    #[arg(long, hide = true)]
    write: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    super::plugin::install(&args.dir.map_or_else(plugin_directory, Ok)?, FILES)?;
    say("In Vim 9, use :SelvageHost or :SelvageJoin LINK, and see :help selvage.")?;
    Ok(())
}

/// Where Vim finds the plugin by itself. It looks in the XDG directory only if its vimrc is there.
pub(crate) fn plugin_directory() -> Result<PathBuf> {
    let home = env::home_dir().context("HOME is not set")?;
    let modern = in_home("XDG_CONFIG_HOME", ".config")?.join("vim");
    let has_classic_vimrc = [".vimrc", ".vim/vimrc"].iter().any(|name| home.join(name).exists());
    let own = if !has_classic_vimrc && modern.join("vimrc").exists() { modern } else { home.join(".vim") };
    Ok(own.join("pack/selvage/start/selvage"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn every_file_of_the_plugin_is_embedded() {
        let mut on_disk = Vec::new();
        for directory in ["autoload", "autoload/selvage", "doc", "plugin"] {
            let entries = fs::read_dir(format!("{}/vim/{directory}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let files = entries.map(Result::unwrap).filter(|entry| entry.path().is_file());
            on_disk.extend(files.map(|entry| format!("{directory}/{}", entry.file_name().display())));
        }
        on_disk.sort();
        assert_eq!(on_disk, FILES.iter().map(|(path, _)| *path).collect::<Vec<_>>());
    }
}
