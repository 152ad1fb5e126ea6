//! The checks of each agent's client, read from its own settings, and of the grants.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use selvage_folder::{grants::Grants, store::StateDir};
use serde_json::Value;

use super::{Finding, broken, note, starts};
use crate::{
    paths::in_home,
    programs::{self, granted_name, shell_word},
};

pub(super) fn claude() -> Result<Option<Finding>> {
    if programs::find("claude").is_none() {
        return Ok(None);
    }
    let here = env::current_dir()?;
    let user_file = in_home("CLAUDE_CONFIG_DIR", "")?.join(".claude.json");
    let user = read(&user_file)?;
    // In the client's own order: this user in this project, the project, this user anywhere.
    let mut places = Vec::new();
    for project in here.ancestors() {
        let (file, mine) = (project.join(".mcp.json"), &user["projects"][&*project.to_string_lossy()]);
        let shared = read(&file)?;
        places
            .extend([(user_file.clone(), mine["mcpServers"].clone()), (file, shared["mcpServers"].clone())]);
    }
    places.push((user_file, user["mcpServers"].clone()));
    judge("claude", &places).map(Some)
}

pub(super) fn codex() -> Result<Option<Finding>> {
    if programs::find("codex").is_none() {
        return Ok(None);
    }
    let file = in_home("CODEX_HOME", ".codex")?.join("config.toml");
    let settings = read(&file)?;
    judge("codex", &[(file, settings["mcp_servers"].clone())]).map(Some)
}

pub(super) fn grants() -> Result<Option<Finding>> {
    let Some(state) = StateDir::locate().ok().filter(|state| state.directory().is_dir()) else {
        return Ok(None);
    };
    let all = Grants::of(&state).list()?;
    if let Some(stale) = all.iter().find(|granted| !granted.folder.is_dir()) {
        let (name, folder) = (&stale.name, stale.folder.display());
        let remedy = format!("selvage agent remove {name} {}", shell_word(&folder.to_string()));
        return Ok(Some(note(format!("{name} is granted {folder}, which has gone"), remedy)));
    }
    Ok((!all.is_empty()).then(|| Finding::Fine(format!("{}; `selvage agent list` shows them", all.len()))))
}

/// Looks for Selvage among the MCP servers that each file lists.
fn judge(client: &str, places: &[(PathBuf, Value)]) -> Result<Finding> {
    let mut servers = places.iter().flat_map(|(file, servers)| {
        servers.as_object().into_iter().flatten().map(move |(name, server)| (file, name, server))
    });
    let is_ours = |name: &str, server: &Value| {
        name == "selvage" || server["command"].as_str().is_some_and(|it| Path::new(it).ends_with("selvage"))
    };
    let Some((file, _, server)) = servers.find(|(_, name, server)| is_ours(name, server)) else {
        return Ok(note(
            "not set up",
            format!("selvage agent add {client}, and run the line that it prints"),
        ));
    };
    let agent = granted_name(server["args"].as_array().into_iter().flatten().filter_map(Value::as_str));
    let lacking = lacks_grant(file, agent, server["env"]["SELVAGE_STATE_DIR"].as_str())?;
    Ok(lacking.unwrap_or_else(|| starts(server["command"].as_str().unwrap_or_default(), file)))
}

/// What is wrong if `file` names an agent that has no grant in the state directory that it names.
pub(super) fn lacks_grant(
    file: &Path,
    agent: Option<String>,
    state: Option<&str>,
) -> Result<Option<Finding>> {
    let Some(name) = agent else { return Ok(None) };
    let state = state.map(StateDir::at).map_or_else(StateDir::locate, Ok)?;
    let is_granted = Grants::of(&state).list()?.iter().any(|granted| granted.name == name);
    let what = format!("{} starts the agent {name}, which has no grant", file.display());
    Ok((!is_granted)
        .then(|| broken(what, format!("selvage agent add {name}, in the folder that it should work on"))))
}

/// Reads JSON or TOML. No error quotes the file, which may hold the client's secrets.
pub(super) fn read(file: &Path) -> Result<Value> {
    let parse = |text: &str| match file.extension() {
        _ if text.trim().is_empty() => Some(Value::Null),
        Some(extension) if extension == "toml" => toml_edit::de::from_str(text).ok(),
        _ => serde_json::from_str(text).ok(),
    };
    if !file.exists() {
        return Ok(Value::Null);
    }
    let parsed = fs::read_to_string(file).ok().and_then(|text| parse(text.trim_start_matches('\u{feff}')));
    parsed.with_context(|| format!("cannot read {}; correct its syntax or its mode", file.display()))
}
