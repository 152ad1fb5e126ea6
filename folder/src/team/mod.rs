//! People and agents as a team: identity, chat, claims, shared memory and the briefing.
//!
//! The host arbitrates all of it. A seat keeps up through a [`Team`]; a program without a seat puts
//! the same requests to the folder's process with [`Local::ask`](crate::Local::ask).
//!
//! Every answer's `Display` is bounded, and safe for a terminal and for an agent: what others wrote
//! appears only as [`quoted`] strings.

mod advisories;
mod board;
mod briefing;
mod chat;
mod claims;
mod follow;

mod host;
mod memory;
mod news;
mod overhear;
mod scopes;
mod sight;
mod slot;
mod words;

pub use advisories::Advisories;
pub(crate) use briefing::Teammate;
pub use briefing::{Briefing, GetBriefing};
pub use chat::{AwaitDelivery, Delivery, Message, Quote, Say, Sent, Urgency};
pub use claims::{CheckWrite, Claim, Claimed, Ownership, Release, Released, TakeClaim, WhoOwns};
pub use follow::{Team, TeamEvent, TeamEvents};

pub(crate) use host::start;
pub use memory::{Decision, Memory, Recall, Recalled, Remember};
pub(crate) use memory::{DecisionsFor, Reminder};
pub use news::News;
pub use overhear::Overheard;
pub(crate) use overhear::Overhearing;
pub use scopes::Scope;
use selvage_protocol::{Glob, Refusal};
pub use slot::AgentSlot;
pub use words::{counted, quoted};

/// The codes of the team's own refusals.
pub mod code {
    /// Someone else has claimed the path.
    pub const CLAIMED: &str = "claimed";
    /// The asker has sent too much lately, or a bounded list is full.
    pub const LIMIT: &str = "limit";
    /// Nobody of that name can be addressed.
    pub const UNKNOWN_MEMBER: &str = "unknown_member";
    /// The host, which arbitrates, cannot be reached just now.
    pub const HOST_AWAY: &str = "host_away";
}

fn bad_request(message: impl std::fmt::Display) -> Refusal {
    Refusal::new(Refusal::BAD_REQUEST, message)
}

/// Reads a pattern that a member gave. A refusal names it, in a form that is safe to show.
pub(crate) fn read_glob(pattern: &str) -> Result<Glob, Refusal> {
    Glob::new(pattern).map_err(|error| bad_request(format!("{}: {error}", words::word(pattern))))
}

/// Refuses a text of more than `limit` characters.
fn check_length(what: &str, text: &str, limit: usize) -> Result<(), Refusal> {
    match text.chars().count() {
        length if length > limit => {
            Err(bad_request(format!("{what} has {length} characters, and the limit is {limit}; shorten it")))
        }
        _ => Ok(()),
    }
}
