//! `selvage commit`: publish a private copy's changes.

use std::path::PathBuf;

use anyhow::Result;
use selvage_folder::store::StateDir;

use super::pull::{Common, existing_copy};

/// Publish all of a private copy's changes as one entry, and bring in everyone else's
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage commit draft -m 'Tidy the notes'")]
pub(crate) struct Args {
    /// The copy, or a directory in it
    #[arg(value_name = "DIR", default_value = ".")]
    directory: PathBuf,
    /// What the changes are for
    #[arg(long, short, value_name = "TEXT")]
    message: String,
    #[command(flatten)]
    common: Common,
}

pub(super) fn run(Args { directory, message, common }: Args) -> Result<()> {
    let copy = existing_copy(&StateDir::locate()?, &directory);
    common.in_room(copy, None, async |copy, access| copy.commit(access, &message).await)
}
