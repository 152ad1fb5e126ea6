//! What a client's file tool is about to do to one file.

use std::path::PathBuf;

use selvage_protocol::text::to_room_text;
use serde::{Deserialize, Serialize};

use super::patch::{self, Hunk};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Edit {
    pub file: PathBuf,
    pub moved_to: Option<PathBuf>,
    pub change: Change,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Change {
    Whole(String),
    Replace(Vec<Replacement>),
    Patch(Vec<Hunk>),
    Delete,
    /// Only the client can tell the result.
    Unknown,
}

/// As Claude Code's `Edit` gives it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Replacement {
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

impl Change {
    /// The room text that it leaves in place of `before`; none for a file that is not there. The
    /// error says why that cannot be told.
    pub(super) fn apply(&self, before: Option<&str>) -> Result<Option<String>, &'static str> {
        const MISSING: &str = "there is no such file";
        match self {
            Self::Whole(text) => Ok(Some(to_room_text(text).into_owned())),
            Self::Replace(replacements) => {
                let start = before.unwrap_or_default().to_owned();
                replacements.iter().try_fold(start, |text, replacement| replacement.apply(&text)).map(Some)
            }
            Self::Patch(hunks) => patch::apply(before.ok_or(MISSING)?, hunks).map(Some),
            Self::Delete => before.map(|_| None).ok_or(MISSING),
            Self::Unknown => Err("this tool's result cannot be worked out beforehand; write the whole file"),
        }
    }

    /// A line that it adds, by which its write can be told from another's.
    pub(super) fn mark(&self) -> Option<String> {
        let added = |old: &str, new: &str| {
            let lines = new.lines().map(str::trim).filter(|line| !line.is_empty());
            // Comparing every line of a long replacement with the old text would be quadratic.
            lines
                .take(200)
                .filter(|line| !old.contains(line))
                .max_by_key(|line| line.len())
                .map(str::to_owned)
        };
        match self {
            Self::Whole(text) => added("", text),
            Self::Replace(all) => all.iter().rev().find_map(|it| added(&it.old_string, &it.new_string)),
            Self::Patch(hunks) => hunks.iter().find_map(|it| added(&it.old.join("\n"), &it.new.join("\n"))),
            Self::Delete | Self::Unknown => None,
        }
    }
}

impl Replacement {
    fn apply(&self, text: &str) -> Result<String, &'static str> {
        let (old, new) = (self.old_string.replace("\r\n", "\n"), self.new_string.replace("\r\n", "\n"));
        if old.is_empty() {
            return if text.is_empty() { Ok(new) } else { Err("the file is not empty") };
        }
        match text.matches(&old).count() {
            0 => Err("the text to replace is not in the file; read it again"),
            2.. if !self.replace_all => Err("the text to replace occurs more than once; give more of it"),
            count if count.saturating_mul(new.len()) > 16 << 20 => Err("the result is too large to share"),
            _ => Ok(text.replace(&old, &new)),
        }
    }
}
