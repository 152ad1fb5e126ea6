//! Agents that use their own file tools, as members of the room.
//!
//! A client runs `selvage hook` around each of an agent's steps. That process only translates, and
//! makes one call to the folder's keeper ([`answer`]). The keeper brings the disk up to date, notes
//! whom to credit, and has the step attended to from the agent's seat. That seat is one that the
//! keeper holds, unless the agent's MCP process already has one and lends it ([`lend_seat`]).

mod attendant;
mod credit;
mod edit;
mod following;
mod lending;
mod member;
mod patch;
mod payload;
mod place;
mod service;
mod shell;
mod step;
#[cfg(test)]
mod tests;

use std::{env, path::PathBuf};

use serde_json::json;

pub(crate) use self::service::Hooks;
pub use self::{lending::lend_seat, payload::Client};
use self::{payload::Payload, step::Verdict};
use crate::Local;

/// What to print for one event of a client, given as its JSON. Nothing, if there is nothing to say
/// or anything at all goes wrong. It blocks for three seconds at most.
pub fn answer(client: Client, agent: Option<String>, input: &[u8]) -> Option<String> {
    let payload: Payload = serde_json::from_slice(input).ok()?;
    let step = payload.step(client, agent)?;
    let main_tree = std::iter::once_with(|| Some(place::Worktree::around(&step.directory)?.counterpart));
    // An agent may have wandered out of the folder that it started in, or reach into it from outside.
    let files = step.tool().into_iter().flat_map(|tool| tool.files().next()).cloned().map(Some);
    let project = env::var_os("CLAUDE_PROJECT_DIR").filter(|_| client == Client::Claude).map(PathBuf::from);
    let places = [Some(step.directory.clone())].into_iter().chain(main_tree).chain(files).chain([project]);
    let mut outcomes = places.flatten().map(|place| Local::ask_once(&place, &step, step.time_left()));
    let outcome = outcomes.find(|it| !it.as_ref().is_err_and(|refusal| refusal.code == Local::NOT_RUNNING));
    render(&payload.hook_event_name, outcome?.ok()?)
}

/// Both clients take this shape. It never holds `allow`, which would skip the client's own question.
fn render(event: &str, Verdict { denial, context }: Verdict) -> Option<String> {
    if denial.is_none() && context.is_empty() {
        return None;
    }
    let mut output = json!({ "hookEventName": event });
    if let Some(reason) = denial {
        output["permissionDecision"] = "deny".into();
        output["permissionDecisionReason"] = format!("Selvage: {reason}").into();
    }
    if !context.is_empty() {
        output["additionalContext"] = context.join("\n\n").into();
    }
    Some(json!({ "hookSpecificOutput": output }).to_string())
}
