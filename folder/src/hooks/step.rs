//! One step of an agent, in terms that no longer depend on its client.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use jiff::Timestamp;
use selvage_protocol::{Author, Notice, Request, RoomPath};
use serde::{Deserialize, Serialize};

use super::{Client, edit::Edit};

/// The time that an answer needs to get back to the hook.
const WAY_BACK: Duration = Duration::from_millis(200);

/// What a hook tells the keeper.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Step {
    pub client: Client,
    /// The grant named by `--agent`.
    pub agent: Option<String>,
    pub session: String,
    /// The client's process.
    pub process: u32,
    pub directory: PathBuf,
    pub model: Option<String>,
    /// Whether the client takes context in answer to this event.
    pub hears: bool,
    pub sent: Timestamp,
    /// When the hook stops waiting, and the client goes ahead.
    pub expires: Timestamp,
    pub moment: Moment,
}

impl Request for Step {
    const NAME: &'static str = "hooks.step";
    type Reply = Verdict;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Moment {
    /// Its context is new, or has been compacted in the middle of a turn.
    Start {
        is_working: bool,
    },
    Prompt,
    Before(Tool),
    After(Tool),
    /// It has put a question to its user.
    Asking,
    /// Its turn is over.
    Stop,
    End,
}

/// One use of a tool.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Tool {
    pub id: String,
    /// The files that it reads, each with its first line, from 0.
    pub reads: Vec<(PathBuf, usize)>,
    pub edits: Vec<Edit>,
    pub is_search: bool,
    pub is_command: bool,
    /// The `selvage` command in it that only a person may run.
    pub reserved: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Verdict {
    pub denial: Option<String>,
    pub context: Vec<String>,
}

/// A step with what the keeper knows of it, for whoever has the agent's seat.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Errand {
    pub id: String,
    pub step: Step,
    pub root: PathBuf,
    /// Where the agent is, or would be in the main tree.
    pub directory: PathBuf,
    /// The grant that it works under.
    pub grant: Option<String>,
    pub branch: Option<String>,
    /// The step's files that are the room's.
    pub shared: BTreeMap<PathBuf, RoomPath>,
    /// Those that are a worktree's copies of the room's.
    pub copies: Vec<RoomPath>,
    pub needs_briefing: bool,
}

impl Notice for Errand {
    const NAME: &'static str = "hooks.errand";
}

/// What came of an [`Errand`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Attended {
    pub id: String,
    /// The seat, under the name that it has now.
    pub author: Author,
    pub verdict: Verdict,
    pub has_briefed: bool,
}

impl Request for Attended {
    const NAME: &'static str = "hooks.attended";
    type Reply = ();
}

impl Step {
    pub(super) fn tool(&self) -> Option<&Tool> {
        match &self.moment {
            Moment::Before(tool) | Moment::After(tool) => Some(tool),
            _ => None,
        }
    }

    pub(super) fn time_left(&self) -> Duration {
        Duration::try_from(self.expires.duration_since(Timestamp::now())).unwrap_or_default()
    }

    /// How long one wait may take, so that some time is always left for the verdict.
    pub(super) fn patience(&self) -> Duration {
        self.time_left().saturating_sub(WAY_BACK) / 2
    }

    /// Whether an answer would come too late. Nothing may then be marked as told, or proposed.
    pub(super) fn is_late(&self) -> bool {
        self.time_left() <= WAY_BACK
    }
}

impl Tool {
    /// Every file that it may change.
    pub(super) fn written(&self) -> impl Iterator<Item = &PathBuf> {
        self.edits.iter().flat_map(|edit| [&edit.file].into_iter().chain(&edit.moved_to))
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.written().chain(self.reads.iter().map(|(file, _)| file))
    }
}
