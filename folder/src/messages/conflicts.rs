//! Changes that could not be merged, and that wait for someone to choose.

use std::fmt;

use jiff::Timestamp;
use selvage_protocol::{Author, Notice, Request, Room, RoomPath, text::Overlap};
use serde::{Deserialize, Serialize};

/// A change that is not in its file, because the room had another. It lasts until it is answered.
///
/// It displays as a sentence without a full stop, which may quote names from the room.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    /// What to answer it by.
    pub id: String,
    /// The file.
    pub path: RoomPath,
    /// What met what.
    pub kind: ConflictKind,
    /// Whose change was set aside.
    pub author: Author,
    /// The first line of the file that is in question, counted from one, as the file was then.
    pub line: Option<usize>,
    /// When it arose.
    pub time: Timestamp,
}

/// Why a change was set aside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConflictKind {
    /// Both sides changed the same text.
    Text,
    /// A write lacks what others had just typed, and may or may not have meant to remove it.
    StaleWrite,
    /// The other side deleted a file that the room had changed.
    Deletion,
    /// The other side changed a file that the room had deleted.
    EditOfDeleted,
    /// One side has a file where the other has a folder.
    FileAndFolder,
    /// It was written for a branch that the host has since left.
    OtherBranch,
}

impl fmt::Display for Conflict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, name) = (&self.path, &self.author.name);
        let place = self.line.map(|line| format!("{path}:{line}")).unwrap_or_else(|| path.to_string());
        match self.kind {
            ConflictKind::Text => {
                write!(formatter, "{place}: a change by {name} met another to the same text")
            }
            ConflictKind::StaleWrite => {
                write!(formatter, "{place}: a write by {name} lacked newer text, which the file keeps")
            }
            ConflictKind::Deletion => write!(formatter, "{path}: {name} deleted it, but it had been changed"),
            ConflictKind::EditOfDeleted => {
                write!(formatter, "{path}: {name} changed it, but it had been deleted")
            }
            ConflictKind::FileAndFolder => {
                write!(
                    formatter,
                    "{path}: {name} made this file, but a file and a folder cannot share a name"
                )
            }
            ConflictKind::OtherBranch => {
                write!(formatter, "{place}: {name} wrote this for a branch that the host has left")
            }
        }
    }
}

/// Asks for the open conflicts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListConflicts {}

impl Request for ListConflicts {
    const NAME: &'static str = "list_conflicts";
    type Reply = Conflicts;
}

/// The open conflicts. The host also tells this whenever it changes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflicts {
    /// Oldest first.
    pub open: Vec<Conflict>,
}

impl Notice for Conflicts {
    const NAME: &'static str = "conflicts";
}

/// Asks for both sides of a conflict.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShowConflict {
    /// Its id.
    pub id: String,
}

impl Request for ShowConflict {
    const NAME: &'static str = "show_conflict";
    type Reply = ConflictSides;
}

/// The two answers to a conflict, each as the whole file with LF endings. An absent side has no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConflictSides {
    /// The conflict.
    pub conflict: Conflict,
    /// The file as it is now, which dismissing keeps.
    pub kept: Option<String>,
    /// The file as taking the other side would make it.
    pub other: Option<String>,
}

/// Ends a conflict. Only a seat that may write the file can.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AnswerConflict {
    /// Its id.
    pub id: String,
    /// Whether to put the other side in. Otherwise the file stays as it is.
    pub take: bool,
}

impl Request for AnswerConflict {
    const NAME: &'static str = "answer_conflict";
    type Reply = ();
}

/// Has the host keep what a seat's own merge set aside.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RaiseConflict {
    /// The file.
    pub path: RoomPath,
    /// What met what.
    pub kind: ConflictKind,
    /// The merged text, which has the room's side of each region in question.
    pub kept: String,
    /// The same text with this seat's side of those regions.
    pub other: String,
}

impl Request for RaiseConflict {
    const NAME: &'static str = "raise_conflict";
    type Reply = ();
}

/// Has the host tell both authors that a seat's own merge kept two insertions at one place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportBothKept {
    /// The file.
    pub path: RoomPath,
    /// The first such place.
    pub place: Overlap,
}

impl Request for ReportBothKept {
    const NAME: &'static str = "report_both_kept";
    type Reply = ();
}

impl ReportBothKept {
    /// Sends it without waiting. It needs a runtime.
    pub fn send(self, room: &Room) {
        let room = room.clone();
        // The text is whole whether or not anyone can be told.
        tokio::spawn(async move { room.ask(&self).await.ok() });
    }
}

/// Something that the host tells everyone, such as that it has changed branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Announcement {
    /// A sentence, which may quote names from the room. Agents under a grant hear it too, so it names
    /// no file but `path`.
    pub message: String,
    /// The one file that it is about, if it is. It then concerns those who have worked on that file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<RoomPath>,
}

impl Notice for Announcement {
    const NAME: &'static str = "announcement";
}
