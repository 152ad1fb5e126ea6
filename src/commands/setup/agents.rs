//! `selvage setup claude` and `selvage setup codex`

use std::path::PathBuf;

use anyhow::{Context, Result};
use selvage_folder::{grants::Grants, hooks::Client, store::StateDir};
use serde_json::Value;

use super::{
    config_file,
    json::{Json, Object},
};
use crate::{
    output::say,
    paths::in_home,
    programs::{HookCommand, client_instructions},
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Merge the hooks into the client's configuration, rather than show them
    #[arg(long)]
    write: bool,
    /// Take them out again
    #[arg(long, conflicts_with_all = ["write", "agent"])]
    remove: bool,
    /// Have the hooks insist on the grant of the agent NAME
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Grants::check_name(name).map(|()| name.to_owned()))]
    agent: Option<String>,
}

pub(super) fn run(client: Client, Args { write, remove, agent }: Args) -> Result<()> {
    let (state, name) = (StateDir::locate()?, client.name());
    let file = hooks_file(client)?;
    let place = file.display();
    let command = HookCommand::new(client, &state, agent.clone())?.to_string();

    let before = if write || remove { config_file::read(&file)? } else { String::new() };
    let after = revised(&before, client, (!remove).then_some(&command))
        .with_context(|| format!("{place} is left as it is; mend it, or change its hooks by hand"))?;
    if let Some(text) = after.as_ref().filter(|_| write || remove) {
        config_file::write(&file, text)?;
    }
    match after {
        Some(_) if remove => say(format!("Took the hooks out of {place}.")),
        None if remove => say(format!("{place} has no hooks of Selvage.")),
        Some(_) if write => {
            say(format!("Wrote the hooks to {place}. They apply from the client's next start."))
        }
        Some(text) => {
            say(format!("These hooks belong in {place}; --write merges them in:\n\n{}", text.trim_end()))
        }
        None => say(format!("{place} has the hooks already.")),
    }?;
    if remove {
        say(format!("`{name} mcp remove selvage` takes out the MCP server, if you added it."))?;
        return Ok(());
    }
    if client == Client::Codex {
        say("Codex runs new hooks only once you have trusted them, under /hooks.")?;
    }
    let agent = agent.as_deref().unwrap_or(name);
    if !Grants::of(&state).list()?.iter().any(|granted| granted.name == agent) {
        say(format!(
            "\nTo decide what it may read and write, run `selvage agent add {agent}` in the folder."
        ))?;
    }
    let line = client_instructions(&state, agent, Some(client))?;
    say(format!("\nUnder its grant, an MCP server lets it talk, claim and remember too:\n{line}"))
}

/// The file of the user's own hooks, for every project.
pub(crate) fn hooks_file(client: Client) -> Result<PathBuf> {
    Ok(match client {
        Client::Codex => in_home("CODEX_HOME", ".codex")?.join("hooks.json"),
        _ => in_home("CLAUDE_CONFIG_DIR", ".claude")?.join("settings.json"),
    })
}

/// The settings with our hooks set to `command`, or taken out. None if that changes nothing.
fn revised(text: &str, client: Client, command: Option<&String>) -> Result<Option<String>> {
    let text = text.trim_start_matches('\u{feff}');
    let before = Json::Object(serde_json::from_str(if text.trim().is_empty() { "{}" } else { text })?);
    let mut settings = before.clone();
    match command {
        Some(command) => add(&mut settings, client, command).context("its `hooks` has an unknown form")?,
        None => take_out(&mut settings, client),
    }
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let after = (serde_json::to_string_pretty(&settings)? + "\n").replace('\n', ending);
    Ok((settings != before).then_some(after))
}

fn add(settings: &mut Json, client: Client, command: &str) -> Option<()> {
    let text = |text: &str| Json::Plain(text.into());
    let events = settings.member_or("hooks", Json::object([]))?;
    for event in client.events() {
        let groups = events.member_or(event, Json::Array(Vec::new()))?.items()?;
        let handlers = groups.iter_mut().filter_map(|group| group.member("hooks")?.items()).flatten();
        match handlers.filter_map(|handler| our_command(handler, client)).next() {
            Some(earlier) => *earlier = command.to_owned(),
            None => {
                let handler = Json::object([("type", text("command")), ("command", text(command))]);
                groups.push(Json::object([("hooks", Json::Array(vec![handler]))]));
            }
        }
    }
    Some(())
}

/// Also takes out whatever held nothing but our hooks.
fn take_out(settings: &mut Json, client: Client) {
    fn empties<T>(items: &mut Vec<T>, mut is_ours: impl FnMut(&mut T) -> bool) -> bool {
        items.extract_if(.., |item| is_ours(item)).count() > 0 && items.is_empty()
    }
    let is_our_group = |group: &mut Json| {
        let handlers = group.member("hooks").and_then(Json::items);
        handlers.is_some_and(|handlers| empties(handlers, |it| our_command(it, client).is_some()))
    };
    let Json::Object(Object(members)) = settings else { return };
    members.retain_mut(|(name, value)| match value {
        Json::Object(Object(events)) if name == "hooks" => {
            !empties(events, |(_, groups)| groups.items().is_some_and(|groups| empties(groups, is_our_group)))
        }
        _ => true,
    });
}

fn our_command(handler: &mut Json, client: Client) -> Option<&mut String> {
    let Json::Plain(Value::String(command)) = handler.member("command")? else { return None };
    HookCommand::parse(client, command).map(|_| command)
}
