//! What each agent may do in a folder, the proposals that wait for a person, and the audit of both.
//!
//! A user keeps [`Grants`]. An agent's process holds a [`Door`], and for each call makes an
//! [`Access`], which says what is allowed and carries a proposal to whoever decides it. People
//! answer with [`Approve`] and [`Reject`], over the folder's socket only.

mod access;
mod approvals;
mod audit;
mod auditor;
mod book;
mod configuration;
mod door;
mod grant;
mod proposal;
mod stored;
#[cfg(test)]
mod tests;

pub use self::{
    access::Access,
    audit::{Action, Audited, read_audit},
    door::{Changes, Door},
    grant::{Grant, Permit, Writes},
    proposal::{
        Answer, Approve, ListProposals, Proposal, ProposalDiff, Proposals, ProposedFile, Reject, ShowProposal,
    },
    stored::{Granted, Grants},
};
pub(crate) use self::{
    approvals::{Approvals, leaves_doubt},
    configuration::{Arrival, in_proposals},
    grant::read_sight,
};

/// The codes of the refusals that concern grants.
pub mod code {
    /// The user has not added this agent, or not for this folder, or has removed it.
    pub const NOT_GRANTED: &str = "not_granted";
    /// The agent's grant does not allow it.
    pub const DENIED: &str = "denied";
    /// No proposal with this id is known, or it is somebody else's.
    pub const NO_PROPOSAL: &str = "no_proposal";
    /// The proposal has been answered already.
    pub(crate) const ANSWERED: &str = "answered";
}
