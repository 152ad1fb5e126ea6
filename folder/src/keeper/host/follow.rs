//! Bringing what other programs do to the host's disk into the room.

use std::time::Duration;

use selvage_protocol::{
    MAX_LISTED_PATHS, Refusal, RoomPath,
    text::{to_file_text, to_room_text},
    unique_id,
};

use super::{
    Host,
    announce::{Done, Draft},
    guard::nobody,
};
use crate::{
    disk::{DiskError, File, LeftOut},
    keeper::{
        conflicts::{Choice, Side},
        desk::Desk,
        evidence::Basis,
        ledger::{Entry, Ledger},
        outside::{Outside, Written, is_under},
        refusals::{missing, not_shared},
        vanished::{Arrival, Vanished},
    },
    messages::ConflictKind,
};

impl Host {
    /// Everything that one look at the disk finds is one changeset for each writer.
    ///
    /// Unless it `is_urgent`, a file that has only just gone is given a moment to come back.
    pub(super) fn follow_disk(&mut self, desk: &mut Desk, is_urgent: bool) {
        let Some(survey) = self.survey_unless_paused(desk) else { return };
        for (place, left_out) in survey.left_out {
            let stale = self.left_out.range(place.clone()..).take_while(|(path, _)| path.starts_with(&place));
            for path in
                stale.map(|(path, _)| path.clone()).filter(|path| is_under(path, &place)).collect::<Vec<_>>()
            {
                self.left_out.remove(&path);
            }
            self.left_out.extend(left_out);
        }
        // Known files come first, so that a new one can be recognised as a deleted one that moved.
        let (known, new): (Vec<_>, Vec<_>) =
            survey.suspects.into_iter().partition(|path| desk.ledger.known(path.as_str()).is_some());
        let mut drafts = Vec::new();
        let mut vanished = Vanished::default();
        for path in known.iter().chain(&new) {
            if desk.ledger.memory.is_private(path.as_str()) {
                desk.note_withheld(path);
                self.left_out.insert(path.to_string(), LeftOut::Ignored);
                continue;
            }
            match desk.examine(path) {
                Some(Outside::Gone { path, reason: None }) => vanished.add(desk, path),
                Some(Outside::Gone { path, reason: Some(reason) }) => {
                    let draft = draft_for(&mut drafts, desk, &path);
                    self.take_deletion(desk, draft, &path, Some(reason));
                }
                Some(Outside::Written(written)) => {
                    let is_new = desk.ledger.known(path.as_str()).is_none();
                    if let Some(arrival) =
                        if is_new { vanished.match_exactly(written) } else { Some((written, None)) }
                    {
                        let draft = draft_for(&mut drafts, desk, path);
                        self.take_write(desk, draft, arrival);
                    }
                }
                // It may be our own write from before a crash, at a path whose old text is still there.
                None if desk.text(path).is_some() => self.note_change(desk, path),
                None => {}
            }
            announce_full(&mut drafts, desk);
        }
        for arrival in vanished.match_changed(desk) {
            let draft = draft_for(&mut drafts, desk, &arrival.0.path);
            self.take_write(desk, draft, arrival);
            announce_full(&mut drafts, desk);
        }
        let mut is_git_busy = None;
        for path in vanished.rest() {
            if !is_urgent && desk.awaits_return(&path) {
                continue;
            }
            // Git replaces a file by deleting it and making it again, and we may have looked in between.
            let is_git_busy = *is_git_busy.get_or_insert_with(|| desk.git.is_busy());
            if !is_urgent && (is_git_busy || matches!(desk.context.disk.read(&path), Ok(Some(_)))) {
                desk.defer(&path, Duration::from_millis(50));
                continue;
            }
            let draft = draft_for(&mut drafts, desk, &path);
            self.take_deletion(desk, draft, &path, None);
            announce_full(&mut drafts, desk);
        }
        for draft in drafts {
            self.git_news.note_changes(draft.len(), desk.context.now);
            draft.announce(desk);
        }
    }

    /// Reads a file that has only been listed so far. Nobody has seen it, so this is no change.
    pub(super) fn read_first(&mut self, desk: &mut Desk, path: &RoomPath) {
        if desk.ledger.known(path.as_str()).is_none_or(|known| known.hash.is_some()) {
            return;
        }
        match desk.context.disk.read(path) {
            Ok(Some(file)) => desk.ledger.settle(path, &file.text, Some(file.stat), false),
            Ok(None) => desk.forget(path),
            Err(DiskError::Changed) => desk.defer(path, Duration::from_millis(50)),
            Err(error) => {
                let reason =
                    if let DiskError::LeftOut(reason) = error { reason } else { LeftOut::Unreadable };
                self.left_out.insert(path.to_string(), reason);
                desk.forget(path);
            }
        }
    }

    /// Looks at these files now, rather than when the watcher reports them.
    pub(super) fn refresh<'a>(&mut self, desk: &mut Desk, paths: impl IntoIterator<Item = &'a RoomPath>) {
        for path in paths {
            let was_listed = desk.ledger.known(path.as_str()).is_some();
            self.read_first(desk, path);
            self.is_listing_stale |= was_listed && desk.ledger.known(path.as_str()).is_none();
            // A peer's path is no place to scan unless it could be a shared file.
            if was_listed || matches!(desk.context.disk.read(path), Ok(Some(_))) {
                desk.look_again(path);
            }
        }
        self.follow_disk(desk, true);
    }

    /// Says why a path is not in the room, if it is not.
    pub(super) fn require_listed(&self, desk: &Desk, path: &RoomPath) -> Result<(), Refusal> {
        if desk.ledger.known(path.as_str()).is_some() {
            return Ok(());
        }
        self.require_free(desk, path)?;
        Err(missing(path))
    }

    /// Says why no new file may be put at an unlisted path, if none may.
    pub(super) fn require_free(&self, desk: &Desk, path: &RoomPath) -> Result<(), Refusal> {
        let reason = match desk.context.disk.read(path) {
            _ if desk.ledger.memory.is_private(path.as_str()) => LeftOut::Ignored,
            Err(DiskError::LeftOut(reason)) => reason,
            _ if self.left_out.get(path.as_str()) == Some(&LeftOut::ListingFull) => LeftOut::ListingFull,
            _ => return Ok(()),
        };
        Err(not_shared(path, reason))
    }

    fn take_write(&mut self, desk: &mut Desk, draft: &mut Draft, (written, moved_from): Arrival) {
        let Written { path, basis, file } = written;
        let path = &path;
        let is_new = desk.ledger.known(path.as_str()).is_none();
        if is_new && moved_from.is_none() && desk.ledger.memory.files.len() >= MAX_LISTED_PATHS {
            self.left_out.insert(path.to_string(), LeftOut::ListingFull);
            return;
        }
        desk.release_withheld(path, basis.base.as_deref().unwrap_or_default(), &file.text);
        self.left_out.remove(path.as_str());
        self.is_listing_stale |= is_new;
        if let Some(from) = moved_from {
            let base = desk.ledger.base(from.as_str()).unwrap_or_default();
            self.carry_over(desk, draft, &from, path, file.stat);
            if base != file.text {
                let basis = Basis { base: Some(base), ..Basis::default() };
                self.take_write(desk, draft, (Written { path: path.clone(), basis, file }, None));
            }
            return;
        }
        if let Some(text) = basis.is_by_git.then(|| Self::current_text(desk, path)).flatten()
            && (basis.lacks_received || desk.git.checkout().head() == desk.ledger.memory.checkout.head())
            && (desk.git.committed(path).is_some_and(|it| to_room_text(&it) == to_room_text(&file.text))
                || (basis.lacks_received && !desk.git.has_indexed_since(&file.stat)))
        {
            self.git_news.keep_displaced(desk, path, &text);
        }
        if desk.ledger.memory.live_bases.contains_key(path) {
            self.merge_into_live(desk, draft, path, &basis, &file);
        } else {
            self.take_cold_write(desk, draft, path, &basis, &file);
            if is_new {
                self.revive(desk, path, &file.text);
            }
        }
    }

    fn take_cold_write(
        &mut self,
        desk: &mut Desk,
        draft: &mut Draft,
        path: &RoomPath,
        basis: &Basis,
        file: &File,
    ) {
        let (is_new, before) = (desk.ledger.known(path.as_str()).is_none(), desk.ledger.base(path.as_str()));
        desk.accept(path, &file.text, Some(file.stat), false);
        let mut after = file.text.clone();
        // The writer missed a changeset that had been written, so the two are merged.
        if let (Some(base), Some(before)) = (&basis.base, &before)
            && base != before
        {
            let side = Side { doubt: basis.doubt.as_deref(), ..Side::new(base, &file.text) };
            let (merged, choice) = side.merge_into(path, &to_room_text(before));
            let mut entries = desk.conflict_entries(path, &draft.author, Some(base), choice);
            // Until the merge is on the disk, the journal is the only place that has it.
            let (kept, other) = (Some(to_room_text(&file.text).into_owned()), Some(merged.text.clone()));
            let meanwhile =
                Some(Choice { kind: ConflictKind::Text, kept, other }).filter(|it| it.kept != it.other);
            let meanwhile = desk.conflict_entries(path, &nobody(), None, meanwhile);
            entries.extend(meanwhile.iter().filter_map(|entry| match entry {
                Entry::Conflict(stored) => Some(Entry::Resolved(stored.conflict.id.clone())),
                _ => None,
            }));
            desk.ledger.record_all(meanwhile);
            let text = to_file_text(&merged.text, &file.text);
            if self.put(desk, draft, path, (&text, None), &entries, true).is_ok() {
                desk.tell_both_kept(path, &draft.author, &merged);
                after = text;
            }
        }
        let executable = file.stat.executable;
        draft.note(
            desk,
            path,
            &Done { before: before.as_deref(), after: Some(&after), is_new, executable, ..Done::default() },
        );
    }

    fn merge_into_live(
        &mut self,
        desk: &mut Desk,
        draft: &mut Draft,
        path: &RoomPath,
        basis: &Basis,
        file: &File,
    ) {
        let Some(snapshot) = desk.text(path) else { return };
        let room_text = snapshot.text.to_string();
        let base = basis.base.as_deref().unwrap_or_default();
        let side =
            Side { base, text: &file.text, doubt: basis.doubt.as_deref(), may_repeat: desk.is_restored };
        let (merged, choice) = side.merge_into(path, &room_text);
        let entries = desk.conflict_entries(path, &draft.author, Some(base), choice);
        let note = |ledger: &mut Ledger| {
            ledger.settle(path, &file.text, Some(file.stat), true);
            ledger.record_all(entries);
        };
        let (was_executable, overwritten) =
            (desk.ledger.stat(path).map(|stat| stat.executable), desk.ledger.base(path.as_str()));
        if desk.edit(draft.credit(), path, (&snapshot, &merged.delta), note).is_err() {
            return desk.defer(path, Duration::from_secs(1));
        }
        desk.note_overwritten(path, &overwritten.unwrap_or_default());
        desk.tell_both_kept(path, &draft.author, &merged);
        let (before, after) = (to_file_text(&room_text, base), to_file_text(&merged.text, &file.text));
        let executable = file.stat.executable;
        if before != after || was_executable != Some(executable) {
            draft.note(
                desk,
                path,
                &Done {
                    before: Some(&before),
                    after: Some(&after),
                    is_live: true,
                    executable,
                    ..Done::default()
                },
            );
        }
    }

    fn take_deletion(
        &mut self,
        desk: &mut Desk,
        draft: &mut Draft,
        path: &RoomPath,
        reason: Option<LeftOut>,
    ) {
        if let Some(reason) = reason.filter(|reason| *reason != LeftOut::Temporary && !self.is_covered(path))
        {
            self.left_out.insert(path.to_string(), reason);
        }
        if desk.ledger.known(path.as_str()).is_none() {
            return;
        }
        let (base, text) = (desk.ledger.base(path.as_str()), Self::current_text(desk, path));
        let has_others_work = desk.ledger.memory.received.contains_key(path);
        let kept = match &text {
            Some(text) if base.as_ref() != Some(text) && reason.is_none() => {
                desk.raise(path, &nobody(), None, Choice::of_absent(ConflictKind::EditOfDeleted, text));
                Ok(())
            }
            Some(text) if base.as_ref() != Some(text) => {
                desk.discard(path, text, "it left the room with typing that was not yet on the disk")
            }
            Some(text) if reason.is_none() && desk.may_be_cleaned(path) => {
                self.git_news.keep_displaced(desk, path, text);
                Ok(())
            }
            Some(text) if reason.is_none() && (desk.text(path).is_some() || has_others_work) => {
                desk.put_in_trash(path, text, "deleted on the host's disk").map(drop)
            }
            _ => Ok(()),
        };
        desk.complain(kept);
        let before = text.as_deref().filter(|_| reason.is_none());
        draft.note(desk, path, &Done { before, ..Done::default() });
        self.delist(desk, path, text.as_deref(), None);
    }

    /// Whether a directory above it is already counted as left out.
    fn is_covered(&self, path: &RoomPath) -> bool {
        path.as_str().match_indices('/').any(|(end, _)| self.left_out.contains_key(&path.as_str()[..end]))
    }
}

fn announce_full(drafts: &mut Vec<Draft>, desk: &mut Desk) {
    for draft in drafts.extract_if(.., |draft| draft.is_full()) {
        draft.announce(desk);
    }
}

fn draft_for<'a>(drafts: &'a mut Vec<Draft>, desk: &mut Desk, path: &RoomPath) -> &'a mut Draft {
    let author = desk.writer_of(path);
    let index = drafts.iter().position(|draft| draft.author == author).unwrap_or_else(|| {
        drafts.push(Draft::new(unique_id(), author, String::new()));
        drafts.len() - 1
    });
    &mut drafts[index]
}
