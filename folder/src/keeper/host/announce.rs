//! Telling the room, and the keeper's services, what a changeset did.

use selvage_protocol::{
    Author, RoomPath,
    text::{line_counts, to_file_text, to_room_text},
};

use crate::{
    keeper::{
        desk::Desk,
        ledger::Entry,
        service::{Applied, AppliedFile},
    },
    messages::{ChangedFile, FilesChanged},
};

/// Texts up to this size in all travel in the notice, which saves mirrors a round trip.
const INLINE_BYTES: usize = 128 << 10;
/// Past this a changeset from the disk is announced in parts, which bounds memory.
const FULL_BYTES: usize = 64 << 20;
const FULL_FILES: usize = 10_000;

/// A changeset while it is being applied.
pub(super) struct Draft {
    pub id: String,
    pub author: Author,
    message: String,
    applied: Vec<AppliedFile>,
    changed: Vec<ChangedFile>,
    bytes: usize,
}

/// One file's change, in the file's own line endings.
#[derive(Default)]
pub(super) struct Done<'a> {
    pub moved_from: Option<&'a RoomPath>,
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
    pub is_new: bool,
    pub is_live: bool,
    pub executable: bool,
}

impl Draft {
    pub(super) fn new(id: String, author: Author, message: String) -> Self {
        Self { id, author, message, applied: Vec::new(), changed: Vec::new(), bytes: 0 }
    }

    pub(super) fn credit(&self) -> (&Author, &str) {
        (&self.author, &self.id)
    }

    pub(super) fn len(&self) -> usize {
        self.changed.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes > FULL_BYTES || self.changed.len() >= FULL_FILES
    }

    /// Answers the lines added and removed.
    pub(super) fn note(&mut self, desk: &mut Desk, path: &RoomPath, done: &Done) -> (usize, usize) {
        let [before, after] =
            [done.before, done.after].map(|text| text.map(|text| to_room_text(text).into_owned()));
        let (added, removed) =
            line_counts(before.as_deref().unwrap_or_default(), after.as_deref().unwrap_or_default());
        self.bytes += done.after.map_or(0, str::len);
        let needs_text = self.bytes <= INLINE_BYTES && (done.is_new || !done.is_live);
        self.changed.push(ChangedFile {
            path: path.clone(),
            moved_from: done.moved_from.cloned(),
            before: done.before.map(|text| desk.ledger.keep_version(text)),
            after: done.after.map(|text| desk.ledger.keep_version(text)),
            text: done.after.filter(|_| needs_text).map(str::to_owned),
            is_new: done.is_new,
            is_live: done.is_live,
            is_reformatted: done.is_live
                && done.before.zip(done.after).is_some_and(|(before, after)| is_reformatted(before, after)),
            executable: done.executable,
            added,
            removed,
        });
        let (path, moved_from) = (path.clone(), done.moved_from.cloned());
        self.applied.push(AppliedFile {
            path,
            moved_from,
            before,
            after,
            is_new: done.is_new,
            is_live: done.is_live,
        });
        (added, removed)
    }

    pub(super) fn announce(self, desk: &mut Desk) {
        let Self { id, author, message, applied, changed, .. } = self;
        if changed.is_empty() {
            return;
        }
        desk.note_displacing_moves(&applied);
        desk.note_slow_moves(&applied);
        let revision = desk.ledger.memory.revision + 1;
        desk.ledger.record(Entry::Revision(revision));
        desk.commit();
        let notice = FilesChanged { id, revision, author, message, files: changed };
        // A mirror that misses it sees the gap in the revisions, and asks for the manifest.
        desk.context.room.lock().tell(&notice).ok();
        let FilesChanged { id, author, message, .. } = notice;
        let applied = Applied { id, author, message, files: applied };
        for service in &mut desk.services {
            service.applied(&desk.context, &applied);
        }
    }
}

/// Whether a file's line endings or byte order mark changed, which its room text does not show.
pub(super) fn is_reformatted(before: &str, after: &str) -> bool {
    to_file_text(&to_room_text(after), before) != after
}
