//! Changes that wait for a person, and the requests about them.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use selvage_protocol::{
    Author, Notice, Request, RoomPath,
    text::{printable, unified_patch},
};
use serde::{Deserialize, Serialize};

use crate::messages::{Changeset, Outcome};

pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// A change that waits for a person's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proposal {
    /// What to answer it by.
    pub id: String,
    /// Who proposes it, and is credited if it is approved.
    pub author: Author,
    /// What it is for, in the author's words; may be empty.
    pub message: String,
    /// When it was made.
    pub(crate) time: Timestamp,
    /// Every path that it changes.
    pub paths: Vec<RoomPath>,
    /// Lines added.
    pub added: usize,
    /// Lines removed.
    pub removed: usize,
    /// Whether it came from an agent on this machine, whose grant "always" can widen.
    pub is_local: bool,
}

/// What has become of a proposal. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// Nobody has answered, or it is approved and the host has yet to take it.
    Pending,
    /// It is in the room.
    Approved(Outcome),
    /// A person turned it down.
    Rejected {
        /// Their words.
        reason: Option<String>,
    },
    /// It was approved, but could not be applied. Nothing was changed.
    Unfit {
        /// What stood in the way.
        why: String,
    },
}

impl Answer {
    /// `pending`, `approved`, `rejected` or `unfit`.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved(_) => "approved",
            Self::Rejected { .. } => "rejected",
            Self::Unfit { .. } => "unfit",
        }
    }

    pub(super) fn of(outcome: Outcome) -> Self {
        if outcome.revision.is_some() && !outcome.is_all_refused() {
            return Self::Approved(outcome);
        }
        let obstacles = outcome.files.iter().filter_map(|file| {
            let lines: Vec<_> = file.overlaps.iter().take(5).map(ToString::to_string).collect();
            match &file.refusal {
                _ if !lines.is_empty() => Some(format!("{} has changed at {}", file.path, lines.join(", "))),
                refusal => Some(format!("{}: {}", file.path, refusal.as_ref()?)),
            }
        });
        Self::Unfit { why: obstacles.take(10).collect::<Vec<_>>().join("; ") }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending => write!(formatter, "pending: it has not been applied yet"),
            Self::Approved(outcome) => {
                let (added, removed) =
                    outcome.files.iter().fold((0, 0), |sum, file| (sum.0 + file.added, sum.1 + file.removed));
                write!(formatter, "approved and applied (+{added} -{removed})")?;
                let refusals = outcome.files.iter().filter_map(|file| file.refusal.as_ref());
                refusals
                    .take(10)
                    .try_for_each(|why| write!(formatter, "; except that {}", printable(&why.message)))
            }
            Self::Rejected { reason: None } => write!(formatter, "rejected"),
            Self::Rejected { reason: Some(reason) } => write!(formatter, "rejected: {reason:?}"),
            Self::Unfit { why } => write!(
                formatter,
                "approved, but it no longer fits, so nothing was changed ({}); it must be proposed afresh \
                 on the current text",
                printable(why)
            ),
        }
    }
}

/// Asks for the proposals that wait here, oldest first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListProposals {}

impl Request for ListProposals {
    const NAME: &'static str = "proposals";
    type Reply = Vec<Proposal>;
}

/// Pushed to a keeper's subscribers whenever the waiting proposals change.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proposals {
    /// Oldest first.
    pub pending: Vec<Proposal>,
}

impl Notice for Proposals {
    const NAME: &'static str = "proposals";
}

/// Asks what a waiting proposal would change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShowProposal {
    /// The proposal.
    pub id: String,
}

impl Request for ShowProposal {
    const NAME: &'static str = "show_proposal";
    type Reply = ProposalDiff;
}

/// A proposal with its texts.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProposalDiff {
    /// The proposal.
    pub proposal: Proposal,
    /// Its changes, in order.
    pub files: Vec<ProposedFile>,
}

/// One file as its proposer saw it and would leave it, with LF endings. A move has neither text.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProposedFile {
    /// The file.
    pub path: RoomPath,
    /// Where it is now, if it would move.
    pub moved_from: Option<RoomPath>,
    /// Absent for a new file.
    pub before: Option<String>,
    /// Absent for a deletion.
    pub after: Option<String>,
    /// What the executable bit would be set to.
    pub executable: Option<bool>,
}

impl ProposalDiff {
    /// A unified diff, for reading. It quotes the author's text, so make each line printable.
    pub fn patch(&self) -> String {
        let mut patch = String::new();
        for ProposedFile { path, moved_from, before, after, executable } in &self.files {
            if let Some(from) = moved_from {
                patch += &format!("diff --git a/{from} b/{path}\nrename from {from}\nrename to {path}\n");
            }
            if let Some(executable) = executable {
                let mode = if *executable { "755" } else { "644" };
                patch += &format!("diff --git a/{path} b/{path}\nnew mode 100{mode}\n");
            }
            patch += &unified_patch(path.as_str(), before.as_deref(), after.as_deref());
        }
        patch
    }
}

/// Merges a proposal onto the current text, as its author's. Only a person on this machine may.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approve {
    /// The proposal.
    pub(crate) id: String,
    /// Whether its author may write these paths without asking from now on.
    pub(crate) always: bool,
}

impl Approve {
    /// Approves the proposal `id`, and with `always`, its author's later writes to those paths.
    pub fn new(id: String, always: bool) -> Self {
        Self { id, always }
    }
}

impl Request for Approve {
    const NAME: &'static str = "approve";
    const TIMEOUT: Duration = Duration::from_secs(30);
    type Reply = Answer;
}

/// Turns a proposal down. Only a person on this machine may.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reject {
    /// The proposal.
    pub(crate) id: String,
    /// What to tell its author.
    pub(crate) reason: Option<String>,
}

impl Reject {
    /// Rejects the proposal `id`.
    pub fn new(id: String, reason: Option<String>) -> Self {
        Self { id, reason }
    }
}

impl Request for Reject {
    const NAME: &'static str = "reject";
    type Reply = Answer;
}

/// Leaves a changeset to wait, and answers the proposal's id.
#[derive(Serialize, Deserialize)]
pub(super) struct Propose {
    pub changeset: Changeset,
}

impl Request for Propose {
    const NAME: &'static str = "propose";
    type Reply = String;
}

#[derive(Serialize, Deserialize)]
pub(super) struct AwaitAnswer {
    pub id: String,
    pub patience_ms: u64,
}

impl Request for AwaitAnswer {
    const NAME: &'static str = "await_answer";
    const TIMEOUT: Duration = LONGEST_WAIT.saturating_add(Duration::from_secs(10));
    type Reply = Answer;
}

impl Outcome {
    /// Whether nothing was applied. A disk that fails can cause that after a revision was given.
    pub(crate) fn is_all_refused(&self) -> bool {
        !self.files.is_empty() && self.files.iter().all(|file| file.refusal.is_some())
    }
}
