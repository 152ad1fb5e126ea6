//! Recognising what `rm` and Git do to a whole folder, on a host and on a mirror alike.

use std::{collections::BTreeSet, time::Duration};

use selvage_protocol::RoomPath;

use super::{desk::Desk, ledger::Entry, sameness::Directories};
use crate::git::Checkout;

/// The longest between a shell's expanding `*` and the deletions.
const GLOB_TO_DELETION: Duration = Duration::from_millis(250);
/// The longest between Git's reading its index and the deletions of `git clean`, in a small folder.
const INDEX_TO_DELETION: Duration = Duration::from_secs(1);
const INDEX_TO_DELETION_PER_FILE: Duration = Duration::from_micros(100);

impl Desk {
    /// Whether losing these files leaves nothing that `rm -r *` would have left. Two may have been named.
    pub(super) fn is_emptied_by(&self, gone: &BTreeSet<RoomPath>) -> bool {
        let was_named = |path: &RoomPath| {
            let removal = self.accesses.how_removed(path.as_str());
            removal.is_some_and(|it| it.since_listing.is_none_or(|time| time > GLOB_TO_DELETION))
        };
        let stays = |path: &RoomPath| !gone.contains(path) && !self.absent.contains(path);
        let is_visible = |path: &&RoomPath| !path.as_str().starts_with('.');
        (gone.len() > 2 || (gone.len() == 2 && !gone.iter().all(was_named)))
            && gone.iter().any(|path| is_visible(&path))
            && !self.ledger.memory.files.keys().filter(is_visible).any(stays)
    }

    /// Whether `git clean` may be what deleted a file that has others' work and that no commit has.
    pub(super) fn may_be_cleaned(&self, path: &RoomPath) -> bool {
        let memory = &self.ledger.memory;
        let files = u32::try_from(memory.files.len()).unwrap_or(u32::MAX);
        let patience = INDEX_TO_DELETION + INDEX_TO_DELETION_PER_FILE * files;
        let may_be_git = || {
            let removal = self.accesses.how_removed(path.as_str());
            removal.is_none_or(|it| it.since_git.is_some_and(|time| time < patience))
        };
        memory.checkout.head().is_some()
            && memory.received.contains_key(path)
            && may_be_git()
            && self.git.committed(path).is_none()
    }

    /// Whether a sparse checkout is why a file is missing. Git is asked at most once in a look at the disk.
    pub(super) fn is_sparse(&mut self, path: &RoomPath) -> bool {
        self.sparse_files.get_or_insert_with(|| self.git.sparse_files()).contains(path.as_str())
    }

    /// Accepts where Git stands, and which directories these are.
    pub(super) fn note_checkout(&mut self, checkout: Checkout) {
        let directories = Directories::read(self.context.state.root());
        let is_first = self.ledger.memory.directories.is_none();
        let has_head_moved = checkout.head() != self.ledger.memory.checkout.head();
        if (is_first && !self.context.is_host) || (has_head_moved && !self.ledger.memory.received.is_empty())
        {
            self.review_received(is_first);
        }
        if checkout != self.ledger.memory.checkout {
            self.ledger.record(Entry::Checkout(checkout));
        }
        if let Some(directories) = directories.filter(|now| Some(*now) != self.ledger.memory.directories) {
            self.ledger.record(Entry::Directories(directories));
        }
    }

    /// What is committed is safe from Git. At first it is unknown whose work the rest is.
    fn review_received(&mut self, is_first: bool) {
        let Some(uncommitted) = self.git.uncommitted_files() else { return };
        let memory = &self.ledger.memory;
        let is_safe = |path: &RoomPath| uncommitted.binary_search(path).is_err();
        let safe = memory.received.iter().filter(|(path, first)| first.is_none() && is_safe(path));
        let is_unknown =
            |path: &&RoomPath| memory.files.contains_key(*path) && !memory.received.contains_key(*path);
        let unknown = uncommitted.iter().filter(|_| is_first).filter(is_unknown);
        let entries: Vec<_> = (safe.map(|(path, _)| Entry::Committed(path.clone())))
            .chain(unknown.map(|path| Entry::Received(path.clone(), None)))
            .collect();
        self.ledger.record_all(entries);
    }
}
