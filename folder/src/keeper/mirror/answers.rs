//! The questions about conflicts that a mirror answers itself.
//!
//! Under another client's host there is nobody else to keep them, and while our own is away it still
//! knows which were open.

use selvage_protocol::{Refusal, Request, Status, text::Delta, unique_id};

use super::Mirror;
use crate::{
    keeper::{desk::Desk, refusals::missing, service::Incoming},
    messages::{AnswerConflict, ConflictSides, Conflicts, ListConflicts, RaiseConflict, ShowConflict},
};

impl Mirror {
    /// Takes a call, or gives it back to be passed on.
    pub(super) fn answer_for_host(&self, desk: &mut Desk, call: Incoming) -> Option<Incoming> {
        let (is_foreign, is_away) =
            (self.holding.is_some(), desk.context.room.lock().status() != Status::Live);
        match call.name.as_str() {
            ListConflicts::NAME if is_foreign => call.serve(|ListConflicts {}, _| Ok(desk.conflicts())),
            ListConflicts::NAME if is_away => {
                call.serve(|ListConflicts {}, _| Ok(Conflicts { open: self.conflicts.list().to_vec() }))
            }
            ShowConflict::NAME if is_foreign => call.serve(|ShowConflict { id }, _| show(desk, &id)),
            AnswerConflict::NAME if is_foreign => call.serve(|answer, call| answer_here(desk, &answer, call)),
            RaiseConflict::NAME if is_foreign => call.serve(|raised: RaiseConflict, call| {
                desk.raise(&raised.path.clone(), &call.from, None, raised.into());
                Ok(desk.ledger.sync()?)
            }),
            ShowConflict::NAME | AnswerConflict::NAME if is_away => {
                let why = "the host keeps the conflicts, and cannot be reached; try again when it is back";
                call.responder.refuse(Refusal::new(Refusal::BUSY, why));
                None
            }
            _ => Some(call),
        }
    }
}

fn show(desk: &Desk, id: &str) -> Result<ConflictSides, Refusal> {
    let stored = desk.conflict(id)?;
    Ok(stored.sides(desk.text(&stored.conflict.path).map(|live| live.text.to_string()).as_deref()))
}

fn answer_here(desk: &mut Desk, answer: &AnswerConflict, call: &Incoming) -> Result<(), Refusal> {
    let stored = desk.conflict(&answer.id)?;
    let (path, live) = (&stored.conflict.path, desk.text(&stored.conflict.path));
    let sides = stored.sides(live.as_ref().map(|live| live.text.to_string()).as_deref());
    if answer.take {
        let live = live.ok_or_else(|| missing(path))?;
        let [kept, other] = [&sides.kept, &sides.other].map(|side| side.as_deref().unwrap_or_default());
        desk.edit((&call.from, &unique_id()), path, (&live, &Delta::between(kept, other)), |_| {})?;
    }
    desk.resolve(&sides, answer.take)
}
