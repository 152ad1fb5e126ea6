//! Each file as the agent believes it to be, which is what its next `write_file` started from.

use std::collections::HashMap;

use selvage_protocol::{
    RoomPath,
    text::{Bias, Delta, Rope},
};

#[derive(Default)]
pub(crate) struct Known {
    /// As last read or written whole, with the agent's own edits since.
    read: HashMap<RoomPath, Rope>,
    /// For a file that it has not read: as it was before others' changes of which it was not told.
    unread: HashMap<RoomPath, Rope>,
}

impl Known {
    pub(super) fn base(&self, path: &RoomPath) -> Option<Rope> {
        self.read.get(path).or(self.unread.get(path)).cloned()
    }

    pub(crate) fn last_read(&self, path: &RoomPath) -> Option<Rope> {
        self.read.get(path).cloned()
    }

    pub(crate) fn saw_whole(&mut self, path: &RoomPath, text: Rope) {
        self.unread.remove(path);
        self.read.insert(path.clone(), text);
    }

    /// What changed in the other lines since an earlier reading is still unknown to it.
    pub(crate) fn saw_part(&mut self, path: &RoomPath, text: Rope) {
        self.unread.remove(path);
        self.read.entry(path.clone()).or_insert(text);
    }

    pub(crate) fn was_told(&mut self, path: &RoomPath) {
        self.unread.remove(path);
    }

    /// Takes `before` as the picture of a file that it has none of, as that file is about to change.
    pub(super) fn assume(&mut self, path: &RoomPath, before: &Rope) {
        if !self.read.contains_key(path) {
            self.unread.entry(path.clone()).or_insert_with(|| before.clone());
        }
    }

    /// Makes the agent's edit of the room's text in its own picture too.
    pub(crate) fn edited(&mut self, path: &RoomPath, before: &Rope, delta: &Delta) {
        self.assume(path, before);
        let Some(known) = self.read.get_mut(path).or(self.unread.get_mut(path)) else { return };
        let unseen = match known == before {
            true => Delta::default(),
            false => Delta::between(&before.to_string(), &known.to_string()),
        };
        // It fits, being transformed for this very text.
        delta.transform(&unseen, Bias::Before).apply(known).ok();
    }

    pub(super) fn moved(&mut self, from: &RoomPath, to: &RoomPath) {
        for texts in [&mut self.read, &mut self.unread] {
            if let Some(text) = texts.remove(from) {
                texts.insert(to.clone(), text);
            }
        }
    }

    /// What the agent read stays, since its next write may have started from that.
    pub(super) fn deleted(&mut self, path: &RoomPath) {
        self.unread.remove(path);
    }

    /// Someone else made the file, so all of it is theirs.
    pub(super) fn others_created(&mut self, path: &RoomPath) {
        self.read.remove(path);
        self.unread.insert(path.clone(), Rope::new());
    }
}
