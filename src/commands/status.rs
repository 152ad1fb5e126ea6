//! `selvage status`.

use std::path::PathBuf;

use anyhow::Result;
use selvage_folder::{
    messages::{GetStatus, Standing},
    team::counted,
};
use selvage_protocol::{Role, text::printable};

use super::{
    conflicts::summary,
    keep::{describe_left_out, describe_pause},
};
use crate::{
    output::{json, say},
    room::ask,
};

const LISTED_CONFLICTS: usize = 10;
const NAMED_HELD: usize = 200;

/// Say where things stand in this folder's room
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage status --json | jq .participants")]
pub(crate) struct Args {
    /// The folder, or anywhere inside it
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let standing = ask(&args.dir, &GetStatus {})?;
    if args.json {
        say(json(&standing)?)
    } else {
        lines(&standing).iter().map(|line| printable(line)).try_for_each(say)
    }
}

fn lines(standing: &Standing) -> Vec<String> {
    let role = |role: Option<Role>| role.map_or("waiting", Role::as_str);
    let mut lines = vec![
        format!("folder: {} (process {})", standing.root.display(), standing.pid),
        format!("room: {} on {}", standing.room, standing.server),
        format!("role: {}", role(standing.role)),
        format!("status: {}", standing.status),
    ];
    if let Some(head) = standing.folder.as_ref().and_then(|folder| folder.head.as_ref()) {
        let commit: String = head.commit.as_deref().unwrap_or("no commit yet").chars().take(13).collect();
        lines.push(format!("host's checkout: {} at {commit}", head.branch.as_deref().unwrap_or("detached")));
    }
    lines.push(format!("files: {} listed, {} live", standing.files, standing.live_files));
    lines.extend(describe_left_out(&standing.left_out).map(|line| format!("left out: {line}")));
    lines.extend(
        standing.held.iter().take(NAMED_HELD).map(|held| format!("held: {}: {}", held.path, held.reason)),
    );
    if standing.held.len() > NAMED_HELD {
        lines.push(format!("held: {} more; --json lists them", standing.held.len() - NAMED_HELD));
    }
    if !standing.held.is_empty() {
        lines.push("  `selvage share PATH` lets a held file go".to_owned());
    }
    lines.extend(standing.proposed.iter().map(|(path, why)| format!("only on this disk: {path}: {why}")));
    if !standing.not_mirrored.is_empty() {
        lines.push(format!(
            "not mirrored: {}; --json lists them",
            counted(standing.not_mirrored.len(), "file")
        ));
    }
    lines.extend(standing.disk_behind.files.iter().map(|(path, why)| format!("disk behind: {path}: {why}")));
    if standing.unsent > 0 {
        lines.push(format!("unsent: {} changed here", counted(standing.unsent, "file")));
    }
    lines.extend(standing.question.as_deref().map(describe_pause));
    let conflicts = standing.conflicts.iter().take(LISTED_CONFLICTS);
    lines.extend(conflicts.map(|conflict| format!("conflict: {}", summary(conflict))));
    if !standing.conflicts.is_empty() {
        lines.push(format!(
            "conflicts: {} open; `selvage conflicts show ID` has both sides",
            standing.conflicts.len()
        ));
    }
    lines.extend(standing.notes.iter().map(|note| format!("note: {note}")));
    lines.push(format!("participants: {}", standing.participants.len()));
    for seated in &standing.participants {
        let place = seated.path.as_ref().map(|path| format!(" in {path}")).unwrap_or_default();
        let mut marks = vec![role(seated.role).to_owned(), seated.who.kind.to_string()];
        marks.dedup();
        lines.push(format!("  {} ({}){place}", seated.who.name, marks.join(", ")));
    }
    lines.extend(standing.problems.iter().map(|problem| format!("problem: {problem}")));
    lines
}
