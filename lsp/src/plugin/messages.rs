//! What a plugin and the server say to each other. Lines and columns count from zero.

use std::path::PathBuf;

use selvage_folder::editor::{FileFormat, Person};
use selvage_protocol::RoomPath;
use selvage_protocol::reconcile::Version;
use serde::{Deserialize, Serialize};

/// The plugin's own number for a buffer, which outlasts a change of name.
pub(super) type BufferId = u64;
/// A line and a column: bytes for Vim, and UTF-16 units for VS Code.
pub(super) type Point = (usize, usize);

/// The parameters of the notification `selvage/report`.
#[derive(Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub(super) enum Report {
    /// A file was opened outside a room, and one may start around it.
    Near {
        file: PathBuf,
    },
    Open(Opened),
    Change(Changed),
    /// The edit was made, and left the buffer at this version.
    Applied {
        buffer: BufferId,
        version: Version,
    },
    Refused {
        buffer: BufferId,
    },
    /// The editor has written the file itself.
    Written {
        buffer: BufferId,
    },
    Close {
        buffer: BufferId,
    },
    Cursor(Cursor),
}

#[derive(Deserialize)]
pub(super) struct Opened {
    /// The [`RoomState::seat`] that this is meant for.
    pub seat: u32,
    pub buffer: BufferId,
    pub version: Version,
    pub file: PathBuf,
    pub text: Text,
    pub is_modified: bool,
    /// What a modified buffer held when it was last read, written or shared.
    pub loaded: Option<Text>,
}

#[derive(Deserialize)]
pub(super) struct Changed {
    pub buffer: BufferId,
    pub version: Version,
    pub text: Text,
    pub cause: Cause,
    /// Changes with the same number are undone together.
    pub step: i64,
}

/// What standard LSP leaves a server to guess.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cause {
    Typing,
    /// A command of the editor's.
    Command,
    /// A formatter, a rename or the like, which saw the buffer as it is.
    Tool,
    /// Any of those three.
    Unknown,
    /// The file was read again, or a tool's edit is not to count.
    Reload,
    /// The editor's own undo or redo, which knows nothing of whose text it removes.
    Undo,
    Redo,
}

/// A whole buffer.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Text {
    Whole(String),
    Lines { lines: Vec<String>, is_terminated: bool },
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Cursor {
    pub buffer: BufferId,
    pub anchor: Point,
    pub head: Point,
    #[serde(default)]
    pub shape: Shape,
}

/// Vim's selections include the character or line at their far end; the room's do not.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shape {
    #[default]
    Exact,
    Characters,
    Lines,
}

/// The parameters of the request `selvage/ask`. It has no `Debug`, since a link is a secret.
#[derive(Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub(super) enum Question {
    Host {
        directory: String,
        server: Option<String>,
    },
    Join {
        link: Option<String>,
        directory: Option<String>,
    },
    Leave {
        closes: bool,
    },
    /// Whether a folder around this file is hosted or mirrored now.
    IsKept {
        file: PathBuf,
    },
    Rename {
        name: String,
    },

    /// These four raise the buffer's version, and so void any edit that is on its way.
    Undo(Steps),
    Redo(Steps),
    CatchUp {
        buffer: BufferId,
        version: Version,
    },
    Save {
        buffer: BufferId,
        version: Version,
        format: Option<FileFormat>,
    },
    /// The editor is about to write the file itself.
    WillWrite {
        buffer: BufferId,
    },
    /// Whether another tool is at work on the buffers, so that their files must not change either.
    Hold {
        is_held: bool,
    },
    #[serde(untagged)]
    InRoom(RoomQuestion),
}

/// The questions that are refused outside a room.
#[derive(Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub(super) enum RoomQuestion {
    Invite,
    PrepareSave { buffer: BufferId },
    Roster,
    PlaceOf { name: String },
    Follow { name: Option<String> },
    FindFiles { path: String },
    Locate { path: RoomPath },
    Fetch { path: String },
    Complete { kind: Completion, lead: String },
    Diff { name: String },
    Activity,
    Conversation,
    Say { text: String, quote: Option<Quoted> },
    Proposal { id: String },
    Approve { id: String, always: bool },
    Reject { id: String, reason: Option<String> },
    Conflict { id: String },
    AnswerConflict { id: String, take: bool },
    Resume { publish: bool },
}

#[derive(Deserialize)]
pub(super) struct Steps {
    pub buffer: BufferId,
    pub version: Version,
    pub count: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Completion {
    Paths,
    People,
    Mentions,
    Authors,
}

/// Lines of a buffer, of which `last` is included.
#[derive(Deserialize)]
pub(super) struct Quoted {
    pub buffer: BufferId,
    pub first: usize,
    pub last: usize,
}

/// The parameters of the notification `selvage/order`.
#[derive(Serialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub(super) enum Order<'a> {
    Room(&'a RoomState),
    Edit(Edit),
    Sharing {
        buffer: BufferId,
        sharing: &'static str,
        claim: Option<&'a str>,
    },
    Carets {
        buffer: BufferId,
        version: Version,
        carets: &'a [Caret],
    },
    Moved {
        buffer: BufferId,
        file: &'a str,
    },
    /// Where the person being followed is now.
    Follow(Destination),
    /// Where people are, for someone who has just joined.
    Land(Destination),
}

/// It is dropped without an answer if the buffer has left its version.
#[derive(Serialize)]
pub(super) struct Edit {
    pub buffer: BufferId,
    pub version: Version,
    /// Last first.
    pub hunks: Vec<Replacement>,
    /// Vim's `endofline` afterwards.
    pub is_terminated: bool,
    /// Where the caret belongs afterwards, if this is an undo or a redo.
    pub caret: Option<Point>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Replacement {
    pub from: Point,
    pub to: Point,
    pub lines: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Caret {
    pub name: String,
    pub colour: u32,
    pub head: Point,
    pub selection: Option<(Point, Point)>,
}

#[derive(Serialize)]
pub(super) struct Destination {
    pub file: String,
    pub at: Option<Point>,
}

/// Every text in it is printable.
#[derive(Clone, Default, PartialEq, Serialize)]
pub(super) struct RoomState {
    /// Counts the seats taken, and is 0 outside a room. Buffers are opened afresh for each.
    pub seat: u32,
    pub root: String,
    /// The connection, or how hosting or joining is going. It is empty when there is neither.
    pub status: String,
    pub is_live: bool,
    pub is_hosting: bool,
    pub name: String,
    pub following: Option<String>,
    /// What the folder's keeper asks before it shares this disk's changes again.
    pub pause: Option<String>,
    pub people: Vec<Person>,
    pub proposals: Vec<Pending>,
    pub conflicts: Vec<Pending>,
    /// Changes whenever the conversation has.
    pub last_message: u64,
}

/// A proposal or a conflict.
#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Pending {
    pub id: String,
    pub line: String,
}

/// What answering a proposal or a conflict with yes would do.
#[derive(Serialize)]
pub(super) struct Comparison {
    pub patch: Vec<String>,
    pub files: Vec<Sides>,
}

#[derive(Serialize)]
pub(super) struct Sides {
    pub path: String,
    /// What the texts cannot show, such as a move.
    pub note: String,
    pub before: String,
    pub after: String,
}
