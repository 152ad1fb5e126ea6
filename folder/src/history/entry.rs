//! One line of the activity feed.

use std::fmt::{self, Write};

use jiff::Timestamp;
use selvage_protocol::{Author, RoomPath, text::printable};
use serde::{Deserialize, Serialize};

/// A changeset of more files than this is told of as a whole.
pub(super) const FEW_FILES: usize = 20;

/// A burst of typing, a changeset, an arrival or a departure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Rises with each entry, from one.
    pub id: u64,
    /// When it began, by the host's clock.
    pub time: Timestamp,
    /// When it ended.
    pub until: Timestamp,
    /// What happened to all its files alike, else [`Kind::Changeset`].
    pub kind: Kind,
    /// Absent when nobody can be credited.
    pub who: Option<Author>,
    /// A changeset's message; may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The files that it changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<EntryFile>,
    /// Whether it may still grow. Its counts are final once it cannot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_open: bool,
    /// Rises each time that any entry is added or revised.
    pub(super) sequence: u64,
}

/// One file's part in an [`Entry`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EntryFile {
    /// The file, by its name at the time.
    pub path: RoomPath,
    /// What happened to it.
    pub kind: Kind,
    /// Where it was, if it moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<RoomPath>,
    /// Lines added.
    pub added: usize,
    /// Lines removed.
    pub removed: usize,
    /// The first line changed, counted from one.
    pub line: usize,
    /// Absent when its text was never known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) trail: Option<u64>,
}

/// What an entry tells of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// Text changed.
    Edit,
    /// A file appeared.
    Create,
    /// A file moved.
    Move,
    /// A file was deleted.
    Delete,
    /// A file is still there, but no longer shared.
    Unshare,
    /// Someone came.
    Join,
    /// Someone went.
    Leave,
    /// Several of these at once, or something that this version does not know.
    #[serde(other)]
    Changeset,
}

/// Lines added and removed. It displays as `+3 -1`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// Lines added.
    pub added: usize,
    /// Lines removed.
    pub removed: usize,
}

/// The last change to a line.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Touch {
    /// Absent when nobody can be credited.
    pub who: Option<Author>,
    /// When it was made.
    pub time: Timestamp,
}

impl Entry {
    /// Its author's name, or `unknown`.
    pub fn name(&self) -> &str {
        self.who.as_ref().map_or("unknown", |who| &who.name)
    }

    /// The lines added and removed in all its files.
    pub fn counts(&self) -> Counts {
        self.files.iter().fold(Counts::default(), |sum, file| sum.plus(file.counts()))
    }

    /// Whether it has too many files to name each.
    pub fn is_bulk(&self) -> bool {
        self.files.len() > FEW_FILES
    }

    /// What its author did, as one line that is safe to print: `edited src/a.rs +3 -1`.
    pub fn summary(&self) -> String {
        let mut summary = self.kind.verb().to_owned();
        let name = |file: &EntryFile| match &file.moved_from {
            Some(from) => format!("{from} to {}", file.path),
            None => file.path.to_string(),
        };
        if self.is_bulk() {
            write!(summary, " {} files", self.files.len()).ok();
        } else if !self.files.is_empty() {
            write!(summary, " {}", self.files.iter().map(name).collect::<Vec<_>>().join(", ")).ok();
        }
        if self.counts() != Counts::default() {
            write!(summary, " {}", self.counts()).ok();
        }
        if let Some(subject) = self.message.lines().next() {
            write!(summary, ": {subject}").ok();
        }
        printable(&summary).into_owned()
    }

    pub(super) fn new(id: u64, time: Timestamp, kind: Kind, who: Option<Author>) -> Self {
        let (message, files) = Default::default();
        Self { id, time, until: time, kind, who, message, files, is_open: false, sequence: 0 }
    }

    /// Roughly its size in bytes.
    pub(super) fn weight(&self) -> usize {
        256 + self.message.len() + self.files.iter().map(|file| 96 + file.path.as_str().len()).sum::<usize>()
    }
}

impl EntryFile {
    pub(super) fn new(path: RoomPath, kind: Kind, trail: Option<u64>) -> Self {
        Self { path, kind, moved_from: None, added: 0, removed: 0, line: 1, trail }
    }

    pub(super) fn counts(&self) -> Counts {
        Counts { added: self.added, removed: self.removed }
    }
}

impl Kind {
    fn verb(self) -> &'static str {
        match self {
            Self::Edit => "edited",
            Self::Create => "created",
            Self::Move => "moved",
            Self::Delete => "deleted",
            Self::Unshare => "stopped sharing",
            Self::Join => "joined",
            Self::Leave => "left",
            Self::Changeset => "changed",
        }
    }
}

impl Counts {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            added: self.added.saturating_add(other.added),
            removed: self.removed.saturating_add(other.removed),
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "+{} -{}", self.added, self.removed)
    }
}
