//! `selvage agent`: what each agent may do.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use selvage_folder::{
    disk::Folder,
    grants::{Grant, Grants, Writes},
    store::StateDir,
};
use selvage_protocol::text::printable;

use crate::{
    output::{self, confirm, say, warn},
    programs::client_instructions,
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
                warn("No agent has been added; `selvage agent add NAME` adds one.");
            }
            all.iter().try_for_each(|it| match json {
                true => say(output::json(it)?),
                false => say(printable(&format!("{}  {}  {}", it.name, it.folder.display(), it.grant))),
            })
        }
        Action::Remove { name, directory } => {
            // A folder that has been deleted can still be named.
            let resolve = |given: PathBuf| given.canonicalize().or_else(|_| std::path::absolute(given));
            let lost = grants.remove(&name, directory.map(resolve).transpose()?.as_deref())?;
            lost.iter().map(|folder| format!("removed {name} from {}", folder.display())).try_for_each(say)
        }
    }
}

fn add(state: &StateDir, Add { name, directory, read, write, writes, yes }: Add) -> Result<()> {
    let root = Folder::open(&directory)?.root().to_owned();
    ensure!(root.to_str().is_some(), "the path {} is not UTF-8; rename it first", root.display());
    let (grants, grant) = (Grants::of(state), Grant::new(read, write, writes)?);
    let earlier = grants.list()?.into_iter().filter(|it| it.name == name).collect::<Vec<_>>();

    say(format!("agent:  {name}\nfolder: {}\ngrant:  {}", root.display(), printable(&grant.to_string())))?;
    for other in &earlier {
        match other.folder == root {
            true => say(format!("was:    {}", printable(&other.grant.to_string()))),
            false => say(format!("keeps:  {}", other.folder.display())),
        }?;
    }
    let is_confirmed = yes || block_on(async { Ok(confirm("Grant this?").await) })?;
    ensure!(is_confirmed, "nothing was granted; answer y, or pass --yes to grant without asking");
    grants.add(&name, &root, grant)?;
    say("\nGranted. It takes its seat whenever this folder is hosted or mirrored.")?;
    if !earlier.is_empty() {
        say(format!("A client that already starts {name} needs no change."))?;
    }
    say(format!("\n{}", client_instructions(state, &name, None)?))?;
    Ok(())
}
