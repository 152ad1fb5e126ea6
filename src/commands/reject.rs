//! `selvage reject`: turn a proposal down.

use anyhow::Result;
use selvage_folder::grants::Reject;

use crate::output::say;

/// Turn down a proposal that waits in this folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  selvage reject 3f9a1c07be --reason 'keep the old name'")]
pub(crate) struct Args {
    /// The proposal, as `selvage approve` lists it
    id: String,
    /// What to tell its agent
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub(super) fn run(Args { id, reason }: Args) -> Result<()> {
    let answer = super::approve::ask(&Reject::new(id.clone(), reason))?;
    say(format!("{id} {answer}"))
}
