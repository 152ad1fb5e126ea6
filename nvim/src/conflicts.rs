//! Listing, showing and answering the room's conflicts.

use selvage_folder::messages::{AnswerConflict, Conflict, ShowConflict};
use selvage_protocol::{Refusal, text::printable};
use serde_json::{Value, json};

use crate::{answers::shown_lines, seat::Seat};

impl Seat {
    /// One message, however many have come.
    pub(crate) fn tell_of_conflicts(&self, new: &[Conflict]) {
        match new {
            [] => {}
            [only] => self.outbox.warn(format!("{}; see :SelvageConflicts", summary(only))),
            several => {
                self.outbox.warn(format!("{} conflicts are open; see :SelvageConflicts", several.len()))
            }
        }
    }

    pub(crate) fn list_conflicts(&self) -> Value {
        let choice = |conflict: &Conflict| json!({ "id": conflict.id, "line": summary(conflict) });
        self.editor.conflicts().iter().map(choice).collect()
    }

    pub(crate) fn show_conflict(&mut self, id: u64, conflict: String) -> Result<Option<Value>, Refusal> {
        let room = self.editor.session().room().clone();
        self.later(id, async move {
            let sides = room.ask(&ShowConflict { id: conflict }).await?;
            let [kept, other] = [&sides.kept, &sides.other].map(|side| side.as_deref().map(shown_lines));
            let (line, path) = (summary(&sides.conflict), sides.conflict.path);
            Ok(json!({ "line": line, "path": path, "kept": kept, "other": other }))
        })
    }

    pub(crate) fn answer_conflict(
        &mut self,
        id: u64,
        answer: AnswerConflict,
    ) -> Result<Option<Value>, Refusal> {
        let room = self.editor.session().room().clone();
        self.later(id, async move { room.ask(&answer).await })
    }
}

fn summary(conflict: &Conflict) -> String {
    printable(&conflict.to_string()).into_owned()
}
