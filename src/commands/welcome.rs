//! `selvage` alone: what to do next.

use std::env;

use anyhow::Result;
use selvage_folder::{
    Local,
    messages::{GetStatus, Standing},
};
use selvage_protocol::{Request, Role, text::printable};

use crate::{output::say, paths::this_folder};

const FIRST_STEPS: &str = "  selvage host               share this folder, and get a link
  selvage join 'LINK'        work in a live copy of someone else's
  selvage setup --help       connect your editor
  selvage agent add claude   let an agent in";

const NEXT_STEPS: &str = "  selvage invite             print the link for a colleague
  selvage tui                watch who does what
  selvage setup --help       connect your editor
  selvage agent add claude   let an agent in
  selvage stop               stop, to resume later";

pub(crate) fn run() -> Result<()> {
    let (situation, steps) = match standing() {
        Some(standing) => {
            let kept = if standing.role == Some(Role::Host) { "is hosted" } else { "mirrors a room" };
            let names: Vec<&str> = standing.participants.iter().map(|seated| &*seated.who.name).collect();
            let (root, status) = (standing.root.display(), &standing.status);
            (format!("{root} {kept} ({status}). In the room: {}.", names.join(", ")), NEXT_STEPS)
        }
        None => (describe_idle(), FIRST_STEPS),
    };
    say(format!(
        "{}\n\n{steps}\n\n`selvage --help` lists every command, and `selvage doctor` checks your set-up.",
        printable(&situation)
    ))?;
    Ok(())
}

/// Where the current folder's room stands, if it has one and its process answers.
pub(super) fn standing() -> Option<Standing> {
    Local::ask_once(&env::current_dir().ok()?, &GetStatus {}, GetStatus::TIMEOUT).ok()
}

fn describe_idle() -> String {
    // Only a folder that has been hosted or mirrored has had a process to lock it.
    match this_folder().ok().filter(|state| state.path("lock").exists()) {
        Some(state) => format!(
            "{} is in no room now. The command that you used there before resumes it.",
            state.root().display()
        ),
        None => {
            "Selvage puts people and AI agents in one live room over a folder. This one is in none.".into()
        }
    }
}
