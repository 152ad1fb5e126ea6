//! Showing and answering the room's conflicts.

use selvage_protocol::{Refusal, RoomPath};

use super::{Host, plan::obstacles};
use crate::{
    keeper::{desk::Desk, service::Incoming},
    messages::{AnswerConflict, Changeset, ConflictSides, FileChange, RaiseConflict},
};

impl Host {
    pub(super) fn show_conflict(&mut self, desk: &mut Desk, id: &str) -> Result<ConflictSides, Refusal> {
        let path = desk.conflict(id)?.conflict.path;
        self.refresh(desk, [&path]);
        // That look may have found that the file has moved.
        let stored = desk.conflict(id)?;
        let path = &stored.conflict.path;
        let current = desk.ledger.known(path.as_str()).and_then(|_| Self::current_text(desk, path));
        Ok(stored.sides(current.as_deref()))
    }

    pub(super) fn answer_conflict(
        &mut self,
        desk: &mut Desk,
        AnswerConflict { id, take }: AnswerConflict,
        call: &Incoming,
    ) -> Result<(), Refusal> {
        let sides = self.show_conflict(desk, &id)?;
        let path = sides.conflict.path.clone();
        self.check_writer(desk, &path, call)?;
        if take {
            let clear = |path: &RoomPath| FileChange::Delete { path: path.clone(), base: None };
            let mut files: Vec<_> = obstacles(desk, &path).map(clear).collect();
            files.push(match (sides.kept.clone(), sides.other.clone()) {
                (base @ Some(_), Some(text)) => FileChange::Write { path, base, text, executable: None },
                (None, Some(_)) => {
                    // A new file keeps the line endings that it was written with.
                    let text = desk.conflict(&id)?.choice.other.unwrap_or_default();
                    FileChange::Write { path, base: None, text, executable: None }
                }
                (base, None) => FileChange::Delete { path, base: base.or(Some(String::new())) },
            });
            let mut changeset = Changeset::new(format!("took the other side of conflict {id}"), files);
            (changeset.strict, changeset.force) = (true, true);
            let outcome = self.receive(desk, changeset, call)?;
            if let Some(refusal) = outcome.files.into_iter().find_map(|file| file.refusal) {
                return Err(refusal);
            } else if outcome.revision.is_none() {
                return Err(Refusal::new(Refusal::BUSY, "the file changed at that very moment; try again"));
            }
        }
        desk.resolve(&sides, take)
    }

    pub(super) fn raise_for(
        &mut self,
        desk: &mut Desk,
        raised: RaiseConflict,
        call: &Incoming,
    ) -> Result<(), Refusal> {
        let is_listed = desk.ledger.known(raised.path.as_str()).is_some();
        let moved = (!is_listed).then(|| self.destination(desk, &raised.path)).flatten();
        let path = moved.unwrap_or_else(|| raised.path.clone());
        self.check_writer(desk, &path, call)?;
        self.require_listed(desk, &path)?;
        desk.raise(&path, &call.from, None, raised.into());
        Ok(desk.ledger.sync()?)
    }

    pub(super) fn check_writer(&self, desk: &Desk, path: &RoomPath, call: &Incoming) -> Result<(), Refusal> {
        if !call.role.is_writer() {
            return Err(Refusal::new(
                Refusal::READ_ONLY,
                "this seat is read-only; ask the host to let it write",
            ));
        }
        self.guard.check(desk, path, &call.sender)
    }
}
