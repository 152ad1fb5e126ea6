//! Where a user stopped reading a folder's history.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Entry, recent::FIRST_UNCONFIRMED};
use crate::store::{StateDir, StoreError, TextHash, read_json, write_json};

const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Seen {
    mark: Option<Mark>,
    file: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Mark {
    epoch: String,
    first_unseen: u64,
    /// By this machine's clock. It decides where ids cannot.
    time: Timestamp,
}

impl Seen {
    /// Reads the mark for the folder with this id. A damaged one is as good as none.
    pub(super) fn load(&mut self, state: &StateDir, folder: &str) {
        let file = state.path("seen").join(format!("{}.json", TextHash::of(folder)));
        if self.file.as_ref() != Some(&file) {
            self.mark = read_json(&file, VERSION).ok().flatten();
            self.file = Some(file);
        }
    }

    /// Moves the mark, which holds for this run even if it cannot be stored.
    pub(super) fn set(&mut self, epoch: &str, first_unseen: u64, time: Timestamp) -> Result<(), StoreError> {
        let mark = self.mark.insert(Mark { epoch: epoch.to_owned(), first_unseen, time });
        self.file.as_ref().map_or(Ok(()), |file| write_json(file, VERSION, mark))
    }

    pub(super) fn time(&self) -> Option<Timestamp> {
        self.mark.as_ref().map(|mark| mark.time)
    }

    /// Whether the entry came after the mark.
    pub(super) fn lacks(&self, epoch: &str, entry: &Entry) -> bool {
        self.mark.as_ref().is_none_or(|mark| {
            let ids_compare = mark.epoch == epoch && entry.id < FIRST_UNCONFIRMED;
            if ids_compare { entry.id >= mark.first_unseen } else { entry.until > mark.time }
        })
    }
}
