//! `selvage approve`: list, read and approve proposals.

use std::path::Path;

use anyhow::{Result, bail};
use selvage_folder::grants::{Answer, Approve, ListProposals, Proposal, ShowProposal};
use selvage_protocol::{Request, text::printable};

use super::output::print_lines;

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
            eprintln!("No proposal is waiting.");
        }
        return match args.diff {
            true => pending.iter().try_for_each(|proposal| show(&proposal.id)),
            false => print_lines(pending.iter().map(summary)),
        };
    };
    show(&id)?;
    if args.diff {
        return Ok(());
    }
    match ask(&Approve { id: id.clone(), always: args.always })? {
        answer @ Answer::Approved(_) => print_lines([format!("{id} {answer}")]),
        Answer::Pending => print_lines([format!("{id} approved; it is applied when the host answers")]),
        answer => bail!("{id} was {answer}"),
    }
}

pub(super) fn ask<R: Request>(request: &R) -> Result<R::Reply> {
    super::room::ask(Path::new("."), request)
}

fn show(id: &str) -> Result<()> {
    let diff = ask(&ShowProposal { id: id.to_owned() })?;
    let message = diff.proposal.message.lines().map(|line| format!("    {}", printable(line)));
    // Tabs are kept, since they are most of some files' indentation and do a terminal no harm.
    let safe = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    let patch = diff.patch();
    print_lines(
        [summary(&diff.proposal)].into_iter().chain(message).chain(patch.split_terminator('\n').map(safe)),
    )
}

fn summary(Proposal { id, author, paths, .. }: &Proposal) -> String {
    printable(&format!("{id}  {}  {}", author.name, path_list(paths, 0))).into_owned()
}

/// The first few paths, and a count of the others and of `unlisted` more.
pub(super) fn path_list(paths: &[selvage_protocol::RoomPath], unlisted: usize) -> String {
    let listed = paths.iter().take(LISTED_PATHS).map(|path| path.as_str()).collect::<Vec<_>>().join(", ");
    match paths.len().saturating_sub(LISTED_PATHS).saturating_add(unlisted) {
        0 => listed,
        rest => format!("{listed} and {rest} more"),
    }
}
