//! Telling a move from a deletion and a creation.

use std::{collections::HashMap, time::Duration};

use selvage_protocol::RoomPath;

use super::desk::Desk;
use crate::{disk::File, store::TextHash};

/// How long an editor may take between moving a file away and creating it again.
const RETURN_WAIT: Duration = Duration::from_secs(1);

/// The known files that are gone, until it is clear which of them have moved.
#[derive(Default)]
pub(super) struct Vanished {
    paths: Vec<Option<RoomPath>>,
    by_hash: HashMap<TextHash, Vec<usize>>,
    /// A move keeps both, which a new file that happens to reuse the inode does not.
    by_inode_and_time: HashMap<(u64, i64), usize>,
}

impl Vanished {
    pub(super) fn add(&mut self, desk: &Desk, path: RoomPath) {
        let Some(known) = desk.ledger.known(path.as_str()) else { return };
        if let Some((hash, stat)) = known.hash.zip(known.stat) {
            self.by_inode_and_time.insert((stat.inode, stat.mtime_ns), self.paths.len());
            // Empty files are all alike.
            self.by_hash.entry(hash).or_default().extend((stat.size > 0).then_some(self.paths.len()));
        }
        self.paths.push(Some(path));
    }

    /// The file that `file` was before it moved.
    pub(super) fn take(&mut self, file: &File) -> Option<RoomPath> {
        if self.paths.is_empty() {
            return None;
        }
        let same_file = self.by_inode_and_time.get(&(file.stat.inode, file.stat.mtime_ns)).copied();
        let same_text = self.by_hash.get_mut(&TextHash::of(&file.text));
        let mut candidates = same_file
            .into_iter()
            .chain(same_text.into_iter().flat_map(|same| std::iter::from_fn(|| same.pop())));
        candidates.find_map(|index| self.paths[index].take())
    }

    pub(super) fn len(&self) -> usize {
        self.paths.len()
    }

    pub(super) fn rest(self) -> impl Iterator<Item = RoomPath> {
        self.paths.into_iter().flatten()
    }
}

impl Desk {
    /// Puts off a live file that has gone. It may be half of a move or of an editor's save, and taking
    /// it for a deletion would send everyone's typing to the trash.
    pub(super) fn awaits_return(&mut self, path: &RoomPath) -> bool {
        let now = self.context.now;

        let until = match self.awaited_returns.get(path) {
            Some(until) => *until,
            None if self.ledger.memory.live_bases.contains_key(path) => now + RETURN_WAIT,
            None => return false,
        };
        if until > now {
            self.awaited_returns.insert(path.clone(), until);
            self.deferred.insert(path.clone(), until);
        }
        until > now
    }
}
