//! `selvage agent`: what each agent may do.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use selvage_folder::{
    disk::Folder,
    grants::{Grant, Grants, Writes},
    store::StateDir,
};
use selvage_protocol::text::printable;

use super::{
    output::{confirm, print_lines, say},
    room::block_on,
};

/// Decide what each agent may read and write
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    selvage agent add claude                                   reads this folder; its writes ask\n  \
    selvage agent add scribe --write 'docs/**' --writes allow  writes the docs, and nothing else\n  \
    selvage agent remove scribe")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Grant an agent a folder, or replace its grant there
    #[command(after_help = "Example:\n  selvage agent add scribe --write 'docs/**' --writes allow")]
    Add(Add),
    /// Show every agent's grants
    #[command(after_help = "Example:\n  selvage agent list --json")]
    List {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Take an agent's grants away; its next call is refused
    #[command(after_help = "Example:\n  selvage agent remove scribe")]
    Remove {
        /// The agent
        name: String,
        /// Only its grant for this folder
        #[arg(value_name = "DIR")]
        directory: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
struct Add {
    /// What to call it, such as claude or codex
    #[arg(value_parser = |name: &str| Grants::check_name(name).map(|()| name.to_owned()))]
    name: String,
    /// The folder
    #[arg(value_name = "DIR", default_value = ".")]
    directory: PathBuf,
    /// What it may read, from the folder's top [default: everything]
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    read: Vec<String>,
    /// What it may write, of what it may read [default: all of that]
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    write: Vec<String>,
    /// Whether those writes wait for your approval, go through, or are refused
    #[arg(long, value_name = "ask|allow|deny", default_value = "ask")]
    writes: Writes,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    let state = StateDir::locate()?;
    let grants = Grants::of(&state);
    match args.action {
        Action::Add(wish) => add(&state, wish),
        Action::List { json } => {
            let all = grants.list()?;
            if all.is_empty() && !json {
                eprintln!("No agent has been added; `selvage agent add NAME` adds one.");
            }
            print_lines(all.iter().map(|it| match json {
                true => serde_json::json!(it).to_string(),
                false => {
                    printable(&format!("{}  {}  {}", it.name, it.folder.display(), it.grant)).into_owned()
                }
            }))
        }
        Action::Remove { name, directory } => {
            // A folder that has been deleted can still be named.
            let resolve = |given: PathBuf| given.canonicalize().or_else(|_| std::path::absolute(given));
            let lost = grants.remove(&name, directory.map(resolve).transpose()?.as_deref())?;
            print_lines(lost.iter().map(|folder| format!("removed {name} from {}", folder.display())))
        }
    }
}

fn add(state: &StateDir, Add { name, directory, read, write, writes, yes }: Add) -> Result<()> {
    let root = Folder::open(&directory)?.root().to_owned();
    ensure!(root.to_str().is_some(), "the path {} is not UTF-8; rename it first", root.display());
    let (grants, grant) = (Grants::of(state), Grant::new(read, write, writes)?);
    let earlier = grants.list()?.into_iter().filter(|it| it.name == name).collect::<Vec<_>>();

    say(format!("agent:  {name}\nfolder: {}\ngrant:  {}", root.display(), printable(&grant.to_string())));
    for other in &earlier {
        match other.folder == root {
            true => say(format!("was:    {}", printable(&other.grant.to_string()))),
            false => say(format!("keeps:  {}", other.folder.display())),
        }
    }
    let is_confirmed = yes || block_on(async { Ok(confirm("Grant this?").await) })?;
    ensure!(is_confirmed, "nothing was granted; answer y, or pass --yes to grant without asking");
    grants.add(&name, &root, grant)?;
    say("\nGranted. It takes its seat whenever this folder is hosted or mirrored.");
    if !earlier.is_empty() {
        say(format!("A client that already starts {name} needs no change."));
    }
    say(format!("\n{}", client_instructions(state, &name)?));
    Ok(())
}

/// How to make each kind of MCP client start the agent `name`.
pub(super) fn client_instructions(state: &StateDir, name: &str) -> Result<String> {
    let program = program()?;
    let command = format!("{} mcp --agent {name}", shell_word(&program));
    // Clients start their servers with few of the user's variables.
    let variable = moved_state(state);
    let env_flag = variable.as_ref().map_or(String::new(), |it| format!(" --env {}", shell_word(it)));
    let env_line = variable.as_ref().map_or(String::new(), |it| format!("\n  env:     {it}"));
    // Claude Code's `--env` takes several values, so another option must come between it and the name.
    Ok(format!(
        "Claude Code:\n  claude mcp add{env_flag} --scope user selvage -- {command}\n\
         Codex:\n  codex mcp add selvage{env_flag} -- {command}\n\
         Any other MCP client, over standard input and output:\n  \
         command: {program}\n  args:    [\"mcp\", \"--agent\", \"{name}\"]{env_line}"
    ))
}

/// The assignment that names the state directory, if that is not in its usual place.
pub(super) fn moved_state(state: &StateDir) -> Option<String> {
    let is_moved = ["SELVAGE_STATE_DIR", "XDG_STATE_HOME"].iter().any(|it| env::var_os(it).is_some());
    is_moved.then(|| format!("SELVAGE_STATE_DIR={}", state.directory().display()))
}

/// `selvage` if that finds this very program, and otherwise its full path.
pub(super) fn program() -> Result<String> {
    let own = env::current_exe().and_then(|path| path.canonicalize()).context("cannot find this program")?;
    let directories = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&directories).find_map(|it| it.join("selvage").canonicalize().ok());
    Ok(if found.as_ref() == Some(&own) { Path::new("selvage") } else { &own }.display().to_string())
}

pub(super) fn shell_word(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-=+:@".contains(&byte));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
