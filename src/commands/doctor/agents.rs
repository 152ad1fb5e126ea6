//! The checks of each agent's client, read from its own settings, and of the grants.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use selvage_folder::{grants::Grants, store::StateDir};
use serde_json::Value;

use super::{Finding, broken, find_program, note, starts};

pub(super) fn claude() -> Result<Option<Finding>> {
    if find_program("claude").is_none() {
        return Ok(None);
    }
    let here = env::current_dir()?;
    let user_file = directory_or_home("CLAUDE_CONFIG_DIR", "")?.join(".claude.json");
    let user = read(&user_file, |text| serde_json::from_str(text).ok())?;
    // In the client's own order: this user in this project, the project, this user anywhere.
    let mut places = Vec::new();
    for project in here.ancestors() {
        let (file, mine) = (project.join(".mcp.json"), &user["projects"][&*project.to_string_lossy()]);
        let shared = read(&file, |text| serde_json::from_str(text).ok())?;
        places
            .extend([(user_file.clone(), mine["mcpServers"].clone()), (file, shared["mcpServers"].clone())]);
    }
    places.push((user_file, user["mcpServers"].clone()));
    judge("claude", &places).map(Some)
}

pub(super) fn codex() -> Result<Option<Finding>> {
    if find_program("codex").is_none() {
        return Ok(None);
    }
    let file = directory_or_home("CODEX_HOME", ".codex")?.join("config.toml");
    let settings = read(&file, |text| toml_edit::de::from_str(text).ok())?;
    judge("codex", &[(file, settings["mcp_servers"].clone())]).map(Some)
}

pub(super) fn grants() -> Result<Option<Finding>> {
    let Some(state) = StateDir::locate().ok().filter(|state| state.directory().is_dir()) else {
        return Ok(None);
    };
    let all = Grants::of(&state).list()?;
    if let Some(stale) = all.iter().find(|granted| !granted.folder.is_dir()) {
        let (name, folder) = (&stale.name, stale.folder.display());
        let remedy = format!("selvage agent remove {name} '{folder}'");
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
    let mut arguments = server["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(name) = arguments.find(|argument| *argument == "--agent").and_then(|_| arguments.next()) {
        let moved = server["env"]["SELVAGE_STATE_DIR"].as_str().map(StateDir::at);
        let state = moved.map_or_else(StateDir::locate, Ok)?;
        if !Grants::of(&state).list()?.iter().any(|granted| granted.name == name) {
            let what = format!("{} starts the agent {name}, which has no grant", file.display());
            return Ok(broken(
                what,
                format!("selvage agent add {name}, in the folder that it should work on"),
            ));
        }
    }
    Ok(starts(server["command"].as_str().unwrap_or_default(), file))
}

fn directory_or_home(variable: &str, in_home: &str) -> Result<PathBuf> {
    let chosen = env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(env::home_dir()?.join(in_home))).context("HOME is not set; set it")
}

/// No error quotes the file, which may hold the client's secrets.
fn read(file: &Path, parse: impl Fn(&str) -> Option<Value>) -> Result<Value> {
    if !file.exists() {
        return Ok(Value::Null);
    }
    let parsed = fs::read_to_string(file).ok().and_then(|text| parse(text.trim_start_matches('\u{feff}')));
    parsed.with_context(|| format!("cannot read {}; correct its syntax or its mode", file.display()))
}
