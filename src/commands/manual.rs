//! `selvage manual`: what a package installs beside the program.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::CommandFactory;

/// Write a man page for every command
#[derive(clap::Args)]
#[command(hide = true, after_help = "Example:\n  selvage manual ~/.local/share/man/man1")]
pub(crate) struct Args {
    /// Where to put them
    dir: PathBuf,
    /// Also write the licences of the viewer's syntax definitions to this file
    #[arg(long, value_name = "FILE")]
    notices: Option<PathBuf>,
}

pub(super) fn run(Args { dir, notices }: &Args) -> Result<()> {
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(crate::Cli::command(), dir))
        .with_context(|| format!("cannot write to {}", dir.display()))?;
    if let Some(file) = notices {
        fs::write(file, two_face::acknowledgement::listing().to_md())
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}
