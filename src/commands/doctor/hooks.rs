//! The check of the hooks that make a client's agents members of the room.

use std::{env, path::PathBuf};

use anyhow::Result;
use selvage_folder::{hooks::Client, store::StateDir};
use serde_json::Value;

use super::{
    Finding,
    agents::{lacks_grant, read},
    broken, note, starts,
};
use crate::{
    commands::setup::hooks_file,
    programs::{self, HookCommand},
};

pub(super) fn check(client: Client) -> Result<Option<Finding>> {
    if programs::find(client.name()).is_none() {
        return Ok(None);
    }
    let files = settings_files(client)?.into_iter().map(|file| Ok((read(&file)?, file)));
    let files = files.collect::<Result<Vec<_>>>()?;
    let hook_at = |event: &str| {
        files.iter().find_map(|(settings, file)| Some((ours(client, &settings["hooks"][event])?, file)))
    };
    let setup = format!("selvage setup {} --write", client.name());
    let Some((command, file)) = client.events().into_iter().find_map(hook_at) else {
        return Ok(Some(note("not set up, so edits by its own tools are credited to the disk", setup)));
    };
    let setup = setup + &command.agent.as_ref().map(|agent| format!(" --agent {agent}")).unwrap_or_default();

    let missing: Vec<_> = client.events().into_iter().filter(|event| hook_at(event).is_none()).collect();
    if !missing.is_empty() {
        return Ok(Some(broken(format!("{} has no hook for {}", file.display(), missing.join(", ")), setup)));
    }
    if let Some((switch, file)) =
        files.iter().find_map(|(settings, file)| Some((turned_off(settings)?, file)))
    {
        return Ok(Some(note(
            format!("{} turns all hooks off", file.display()),
            format!("take `{switch}` out of it"),
        )));
    }
    if let Some(state) =
        command.state.as_ref().filter(|state| StateDir::locate().ok() != Some(StateDir::at(state)))
    {
        return Ok(Some(broken(
            format!("they look for rooms in {state}, which is not your state directory"),
            setup,
        )));
    }
    let lacking = lacks_grant(file, command.agent, command.state.as_deref())?;
    Ok(Some(lacking.unwrap_or_else(|| starts(&command.program, file))))
}

/// The client runs the hooks of all of these: the user's, and those of the project around here.
fn settings_files(client: Client) -> Result<Vec<PathBuf>> {
    let (own, here) = (hooks_file(client)?, env::current_dir()?);
    let (directory, names) = match client {
        Client::Codex => (".codex", ["hooks.json", "config.toml"]),
        _ => (".claude", ["settings.json", "settings.local.json"]),
    };
    let directories = own
        .parent()
        .map(PathBuf::from)
        .into_iter()
        .chain(here.ancestors().map(|above| above.join(directory)));
    Ok(directories.flat_map(|directory| names.map(|name| directory.join(name))).collect())
}

fn ours(client: Client, groups: &Value) -> Option<HookCommand> {
    let mut handlers = groups.as_array()?.iter().filter_map(|group| group["hooks"].as_array()).flatten();
    handlers.find_map(|handler| HookCommand::parse(client, handler["command"].as_str()?))
}

fn turned_off(settings: &Value) -> Option<&'static str> {
    let feature = ["hooks", "codex_hooks"].into_iter().find(|name| settings["features"][name] == false);
    feature.or((settings["disableAllHooks"] == true).then_some("disableAllHooks"))
}
