//! `selvage diff`: a room's changes as a patch.

use std::{
    io::IsTerminal,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use selvage_folder::history::{History, Query, Scope, folder_patch};
use selvage_protocol::{RoomPath, text::printable};

use super::log::{enclosing_folder, print};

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
    #[arg(long, value_name = "TIME", value_parser = super::time::parse)]
    since: Option<Timestamp>,
    /// Start from Git's HEAD
    #[arg(long, conflicts_with = "since")]
    head: bool,
    /// Only these files and directories
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(args: Args) -> Result<()> {
    let state = enclosing_folder()?.context(
        "this folder has never been hosted or mirrored; run `selvage host` or `selvage join` first",
    )?;
    let paths = args.paths.iter().map(|path| within(state.root(), path)).collect::<Result<Vec<_>>>()?;
    let is_asked = |path: &RoomPath| {
        paths.is_empty() || paths.iter().any(|asked| Path::new(path.as_str()).starts_with(asked))
    };
    let scope = if args.head { Scope::Head } else { args.since.map_or(Scope::All, Scope::Since) };
    super::room::block_on(async {
        let history = History::of_folder(&state).await?;
        let query = Query { scope, author: args.author.map(|name| known_author(&history, name)) };
        let patch = folder_patch(&state, &history, &query, is_asked).await?;
        print(if std::io::stdout().is_terminal() { for_terminal(&patch) } else { patch }).await.map(drop)
    })
}

/// The author that `name` means, whatever its letter case. An unknown one has an empty diff.
fn known_author(history: &History, name: String) -> String {
    let authors = history.authors();
    if name == "unknown" || authors.iter().any(|who| who.name == name || who.id == name) {
        return name;
    }
    if let Some(who) = authors.iter().find(|who| who.name.to_lowercase() == name.to_lowercase()) {
        return who.name.clone();
    }
    let mut names: Vec<_> = authors.iter().map(|who| printable(&who.name)).collect();
    names.sort();
    names.dedup();
    let known = if names.is_empty() { String::new() } else { format!("; try one of: {}", names.join(", ")) };
    eprintln!("selvage: nobody named {name:?} has changed anything here{known}");
    name
}

/// A path from the command line, relative to the shared folder. It need not exist any more.
fn within(root: &Path, given: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(given).with_context(|| format!("cannot use the path {given:?}"))?;
    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    let inside = resolved.strip_prefix(root).ok().map(Path::to_owned);
    inside.with_context(|| format!("{} is outside the shared folder {}", given.display(), root.display()))
}

/// The patch with its control characters drawn, and in colour unless `NO_COLOR` is set.
fn for_terminal(patch: &str) -> String {
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut is_in_header = false;
    let lines = patch.lines().map(|line| {
        is_in_header = line.starts_with("diff ") || is_in_header && !line.starts_with('@');
        let style = match line.chars().next() {
            _ if is_in_header => Some(1),
            Some('-') => Some(31),
            Some('+') => Some(32),
            Some('@') => Some(36),
            _ => None,
        };
        let line = line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
        match style.filter(|_| has_colour) {
            Some(style) => format!("\x1b[{style}m{line}\x1b[m\n"),
            None => line + "\n",
        }
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_terminal_gets_no_escape_from_the_room() {
        let shown = super::for_terminal(" a\t\x1b]0;title\x07\rb\u{9b}\r\n");
        assert_eq!(shown, " a\t␛]0;title␇␍b\u{fffd}\n");
    }
}
