//! `selvage doctor`: looks at everything that Selvage depends on, and says how to mend it.

mod agents;
mod editors;
mod hooks;
mod machine;

use std::{fmt::Display, path::Path};

use anyhow::{Result, ensure};
use selvage_folder::{hooks::Client, team::counted};
use selvage_protocol::{Server, text::printable};

use crate::{output::say, paths::standing_at, programs};

/// Check this machine, the relay, your editors and your agents
///
/// It changes no setting, and contacts only a relay that you have named. The exit status is 1 if
/// something is broken; a tool that is merely not set up is only noted.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  selvage doctor\n  selvage doctor --server wss://relay.example.org")]
pub(crate) struct Args {
    /// Try this relay [default: $SELVAGE_SERVER_URL, then config.toml]
    #[arg(long, value_name = "URL")]
    server: Option<Server>,
}

/// What one check found. All but the first say what to do about it.
enum Finding {
    Fine(String),
    Note { what: String, remedy: String },
    Broken { what: String, remedy: String },
}

fn note(what: impl Display, remedy: impl Display) -> Finding {
    Finding::Note { what: what.to_string(), remedy: remedy.to_string() }
}

fn broken(what: impl Display, remedy: impl Display) -> Finding {
    Finding::Broken { what: what.to_string(), remedy: remedy.to_string() }
}

pub(super) fn run(args: Args) -> Result<()> {
    let standing = standing_at(Path::new("."));
    let mut broken_count = 0;
    let mut report = |subject: &str, found: Result<Option<Finding>>| {
        let (verdict, what, remedy) = match found {
            Ok(None) => return Ok(()),
            Ok(Some(Finding::Fine(what))) => ("ok", what, None),
            Ok(Some(Finding::Note { what, remedy })) => ("note", what, Some(remedy)),
            Ok(Some(Finding::Broken { what, remedy })) => ("BROKEN", what, Some(remedy)),
            Err(error) => ("BROKEN", format!("{error:#}"), None),
        };
        broken_count += usize::from(verdict == "BROKEN");
        say(format!("{verdict:<7}{subject}: {}", printable(&what)))?;
        remedy.iter().try_for_each(|remedy| say(format!("       -> {}", printable(remedy))))
    };
    report("configuration", Ok(Some(machine::configuration())))?;
    report("state directory", machine::state_directory().map(Some))?;
    report("watch limit", Ok(machine::watch_limit(standing.as_ref())))?;
    report("this folder", Ok(standing.as_ref().map(machine::room)))?;
    report("relay", machine::relay(args.server))?;
    report("Neovim", editors::neovim())?;
    report("Helix", editors::helix())?;
    report("Emacs", editors::emacs())?;
    report("Vim", editors::vim())?;
    report("VS Code", editors::vscode())?;
    report("Claude Code", agents::claude())?;
    report("Claude Code's hooks", hooks::check(Client::Claude))?;
    report("Codex", agents::codex())?;
    report("Codex's hooks", hooks::check(Client::Codex))?;
    report("grants", agents::grants())?;
    ensure!(broken_count == 0, "{} failed; see BROKEN above", counted(broken_count, "check"));
    Ok(())
}

/// For a tool that is set up to start `command`: whether that leads to this program.
fn starts(command: &str, settings: &Path) -> Finding {
    let own = programs::own_path().unwrap_or_default();
    match programs::find(command) {
        None => broken(
            format!("{} starts `{command}`, which is not found", settings.display()),
            format!("put {} on your PATH, or name it there", own.display()),
        ),
        Some(found) if found.canonicalize().is_ok_and(|found| found != own) => note(
            format!("starts {}, which is not this program", found.display()),
            format!("if that is an older Selvage, replace it with {}", own.display()),
        ),
        Some(_) => Finding::Fine(format!("set up in {}", settings.display())),
    }
}
