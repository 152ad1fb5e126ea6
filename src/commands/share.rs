//! `selvage share`: let a held file into the room.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use selvage_folder::{
    batch::PrivateCopy,
    messages::{GetStatus, Share},
    store::StateDir,
};
use selvage_protocol::text::printable;

use crate::{
    output::{say, warn},
    paths::{standing_at, within},
    room::ask,
};

/// Share a file that is held back as private, from now on
///
/// `selvage status` names the held files: those named like secrets, those with a private key in them,
/// and those that were private until Git or a move uncovered them. Everyone in the room can then read
/// the file, and whatever is written in it later.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage share .env.development tests/keys")]
pub(crate) struct Args {
    /// Files, or directories whose held files are all meant
    #[arg(required = true)]
    paths: Vec<PathBuf>,
}

pub(super) fn run(Args { paths }: &Args) -> Result<()> {
    let first = std::path::absolute(paths.first().map_or(Path::new("."), PathBuf::as_path))?;
    let directory = first.ancestors().find(|above| above.is_dir()).unwrap_or(&first);
    let places = |root: &Path| {
        let place = |path: &PathBuf| {
            let name = within(root, path)?.into_os_string().into_string().ok();
            name.with_context(|| format!("{} cannot be shared: its name is not UTF-8", path.display()))
        };
        paths.iter().map(place).collect::<Result<Vec<_>>>()
    };
    let copy = PrivateCopy::find(&StateDir::locate()?, directory)?;
    // A copy may be inside a shared folder, or around one. The nearer of the two is meant.
    let kept = standing_at(directory).map(|standing| standing.root);
    let shared = match copy.filter(|copy| kept.as_ref().is_none_or(|root| copy.directory().starts_with(root)))
    {
        Some(mut copy) => copy.share(&places(copy.directory())?)?,
        None => {
            let root = kept.map_or_else(|| ask(Path::new("."), &GetStatus {}).map(|it| it.root), Ok)?;
            ask(&root, &Share { paths: places(&root)? })?
        }
    };
    if shared.is_empty() {
        warn("Nothing there was held back.");
    }
    shared.iter().try_for_each(|path| say(format!("shared: {}", printable(path.as_str()))))
}
