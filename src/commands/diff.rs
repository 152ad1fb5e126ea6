//! `selvage diff`: a room's changes as a patch.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use selvage_folder::history::{History, Query, Scope, folder_patch};
use selvage_protocol::{RoomPath, text::printable};

use crate::{
    output::{say_patch, warn},
    paths::{this_folder, within},
    room::block_on,
};

/// Print what has changed in this folder's room, as a patch for `git apply`
///
/// It starts from when the room began, unless told otherwise, and works with no room running. Paths
/// in the patch are relative to the shared folder.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  selvage diff --author claude --since 10m\n  selvage diff src > work.patch"
)]
pub(crate) struct Args {
    /// Only this person's or agent's changes, as far as they survive
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// Start from: 10m, 2h, 3d, 14:30, 2026-01-31, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = crate::time::parse)]
    since: Option<Timestamp>,
    /// Start from Git's HEAD
    #[arg(long, conflicts_with = "since")]
    head: bool,
    /// Only these files and directories
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(args: Args) -> Result<()> {
    let state = this_folder()?;
    let paths = args.paths.iter().map(|path| within(state.root(), path)).collect::<Result<Vec<_>>>()?;
    let is_asked = |path: &RoomPath| {
        paths.is_empty() || paths.iter().any(|asked| Path::new(path.as_str()).starts_with(asked))
    };
    let scope = if args.head { Scope::Head } else { args.since.map_or(Scope::All, Scope::Since) };
    block_on(async {
        let history = History::of_folder(&state).await?;
        let query = Query::new(scope, args.author.map(|name| known_author(&history, name)));
        say_patch(&folder_patch(&state, &history, &query, is_asked).await?)
    })
}

/// The author that `name` means, whatever its letter case. An unknown one has an empty diff.
fn known_author(history: &History, name: String) -> String {
    let authors = history.authors();
    let query = Query::new(Scope::All, Some(name.clone()));
    if query.names(None) || authors.iter().any(|who| query.names(Some(who))) {
        return name;
    }
    if let Some(who) = authors.iter().find(|who| who.name.to_lowercase() == name.to_lowercase()) {
        return who.name.clone();
    }
    let mut names: Vec<_> = authors.iter().map(|who| printable(&who.name)).collect();
    names.sort();
    names.dedup();
    let known = if names.is_empty() { String::new() } else { format!("; try one of: {}", names.join(", ")) };
    warn(format!("selvage: nobody named {name:?} has changed anything here{known}"));
    name
}
