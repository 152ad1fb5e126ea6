//! `selvage approve`: list, read and approve proposals.

use std::path::Path;

use anyhow::{Result, bail};
use selvage_folder::grants::{Answer, Approve, ListProposals, Proposal, ShowProposal};
use selvage_protocol::{Request, RoomPath, text::printable};

use crate::output::{keeping_tabs, say, say_patch, warn};

const LISTED_PATHS: usize = 10;

/// List the proposals that wait in this folder, or approve one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    selvage approve                      one a line: id, agent, paths\n  \
    selvage approve 3f9a1c07be --diff    read it first\n  \
    selvage approve 3f9a1c07be")]
pub(crate) struct Args {
    /// The proposal
    id: Option<String>,
    /// Only show what it would change; with no ID, what each would
    #[arg(long)]
    diff: bool,
    /// Also let its agent write these paths without asking from now on
    #[arg(long, requires = "id", conflicts_with = "diff")]
    always: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    let Some(id) = args.id else {
        let pending = ask(&ListProposals {})?;
        if pending.is_empty() {
            warn("No proposal is waiting.");
        }
        return match args.diff {
            true => pending.iter().try_for_each(|proposal| show(&proposal.id)),
            false => pending.iter().map(summary).try_for_each(say),
        };
    };
    show(&id)?;
    if args.diff {
        return Ok(());
    }
    match ask(&Approve::new(id.clone(), args.always))? {
        answer @ Answer::Approved(_) => say(format!("{id} {answer}")),
        Answer::Pending => say(format!("{id} approved; it is applied when the host answers")),
        answer => bail!("{id} was {answer}"),
    }
}

pub(super) fn ask<R: Request>(request: &R) -> Result<R::Reply> {
    crate::room::ask(Path::new("."), request)
}

fn show(id: &str) -> Result<()> {
    let diff = ask(&ShowProposal { id: id.to_owned() })?;
    say(summary(&diff.proposal))?;
    diff.proposal.message.lines().try_for_each(|line| say(format!("    {}", keeping_tabs(line))))?;
    // It is for reading, and may be piped to a pager.
    say_patch(&diff.patch().split_terminator('\n').map(|line| keeping_tabs(line) + "\n").collect::<String>())
}

fn summary(Proposal { id, author, paths, .. }: &Proposal) -> String {
    printable(&format!("{id}  {}  {}", author.name, path_list(paths, 0))).into_owned()
}

/// The first few paths, and a count of the others and of `unlisted` more.
pub(super) fn path_list(paths: &[RoomPath], unlisted: usize) -> String {
    let listed = paths.iter().take(LISTED_PATHS).map(|path| path.as_str()).collect::<Vec<_>>().join(", ");
    match paths.len().saturating_sub(LISTED_PATHS).saturating_add(unlisted) {
        0 => listed,
        rest => format!("{listed} and {rest} more"),
    }
}
