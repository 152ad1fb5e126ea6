//! `selvage flush`, `fetch` and `resume`: looking after the disk.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use selvage_folder::{
    messages::{FetchMore, Flush, GetStatus, Rescan, Resume},
    team::counted,
};
use selvage_protocol::text::printable;

use crate::{output::warn, paths::within, room::ask};

/// Bring the disk up to the room now, files that an editor has open included
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage flush && cargo test")]
pub(crate) struct FlushArgs {
    /// The folder, or anywhere inside it
    #[arg(default_value = ".")]
    dir: PathBuf,
}

/// Fetch more files into a mirror whose host is another Selvage client
///
/// Such a host sends a file only when asked, and a mirror asks for 4 MiB by itself. Under `selvage
/// host` a mirror is always complete.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage fetch src/parser docs/guide.md")]
pub(crate) struct FetchArgs {
    /// Files or directories [default: everything]
    paths: Vec<PathBuf>,
}

/// Answer a folder that has paused, rather than undo others' work by what Git or `rm` did to it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git switch - && selvage resume --discard")]
#[group(skip)]
#[command(group = clap::ArgGroup::new("answer").required(true))]
pub(crate) struct ResumeArgs {
    /// The folder, or anywhere inside it
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Send this disk's changes to everyone in the room
    #[arg(long, group = "answer")]
    publish: bool,
    /// Take the room's files again; what differs here goes to the trash
    #[arg(long, group = "answer")]
    discard: bool,
}

pub(super) fn flush(args: &FlushArgs) -> Result<()> {
    ask(&args.dir, &Rescan {})?;
    let behind = ask(&args.dir, &Flush::default())?.files;
    behind.iter().for_each(|(path, why)| warn(format!("{}: {}", printable(path.as_str()), printable(why))));
    if !behind.is_empty() {
        bail!(
            "{} could not be written; the text stays in the room until it can be",
            counted(behind.len(), "file")
        );
    }
    Ok(())
}

pub(super) fn fetch(args: &FetchArgs) -> Result<()> {
    let here = Path::new(".");
    let root = ask(here, &GetStatus {})?.root;
    let paths = args
        .paths
        .iter()
        .map(|path| Ok(within(&root, path)?.display().to_string()))
        .collect::<Result<_>>()?;
    let missing = ask(here, &FetchMore { paths })?;
    missing.iter().for_each(|path| warn(printable(path.as_str())));
    if !missing.is_empty() {
        bail!(
            "the host did not send {}; it sends none that is binary, empty or too large",
            counted(missing.len(), "file")
        );
    }
    Ok(())
}

pub(super) fn resume(args: &ResumeArgs) -> Result<()> {
    ask(&args.dir, &Resume { publish: args.publish })
}
