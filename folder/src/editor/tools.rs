//! Edits that formatters, renames and other tools make beside people who are typing.

use std::{collections::HashMap, hash::Hash, time::Duration};

use selvage_protocol::{
    Change, EditError, Event, Origin, Role, Seat, Snapshot, Status,
    reconcile::{Outcome, ToolEdit, carry_over},
    text::{Bias, CharOffset, Delta, Rope},
};
use tokio::time::Instant;

use super::{Buffer, Editor};

/// After this long, white space that someone left at their caret may be tidied away.
const TYPING_PAUSE: Duration = Duration::from_secs(30);

/// The latest change that each other person made to a text, by their id.
#[derive(Default)]
pub(super) struct Typists(HashMap<String, Typed>);

struct Typed {
    delta: Delta,
    after: Snapshot,
    time: Instant,
}

impl Typists {
    fn note(&mut self, change: &Change) {
        self.0.retain(|_, typed| typed.time.elapsed() < TYPING_PAUSE);
        if let (Some(author), Origin::Peer, [_]) = (&change.author, &change.origin, change.delta.hunks()) {
            let typed =
                Typed { delta: change.delta.clone(), after: change.after.clone(), time: Instant::now() };
            self.0.insert(author.id.clone(), typed);
        }
    }
}

impl Buffer {
    /// Where others are in the middle of typing, in the room's text: at the end of what they last
    /// changed, unless their caret has left it.
    pub(super) fn typing_carets(&self, seat: &mut Seat) -> Vec<CharOffset> {
        if self.typists.0.is_empty() || !self.is_synced() {
            return Vec::new();
        }
        let mut carets = Vec::new();
        for who in seat.participants().into_iter().filter(|who| !who.is_self) {
            if let Some(typed) = self.typists.0.get(&who.author.id)
                && typed.time.elapsed() < TYPING_PAUSE
                && let Some(selection) =
                    who.cursor.filter(|it| it.path == self.path).and_then(|it| it.selection)
                && let Some(later) = seat.changes_since(self.path.as_str(), &typed.after)
                && let (Some(hunk), Some(end)) = (typed.delta.hunks().first(), typed.delta.end())
            {
                let (start, end) = (later.map(hunk.at, Bias::Before), later.map(end, Bias::Before));
                // A new line may have been reported with its line feed last, behind the caret.
                let is_in_new_line = hunk.insert.ends_with('\n') && (start..end).contains(&selection.head);
                carets.extend((selection.head == end || is_in_new_line).then_some(selection.head));
            }
        }
        carets
    }

    fn remove_duplicates(&mut self, seat: &mut Seat, theirs: &ToolEdit) -> Result<(), EditError> {
        while let Some(duplicate) = self.tool_edits.heard(seat, theirs) {
            self.edit(seat, &duplicate.removal, None)?;
            self.reconciler.room_changed(&duplicate.removal);
            self.undo.others_changed(&duplicate.removal);
            self.undo.disown(duplicate.revision);
        }
        Ok(())
    }
}

impl<Key: Clone + Eq + Hash> Editor<Key> {
    /// Makes a tool's edit that the editor has not made, because the buffer has moved on from
    /// `base`, which the tool turned into `edited`. The buffer gets it as it does the room's edits.
    pub fn carry_over(&mut self, key: &Key, base: &Rope, edited: &str) {
        self.update(key, |buffer, seat| {
            let edit = carry_over(base, edited, &buffer.text, &buffer.typing_carets(seat));
            let outcome = Outcome { edit, is_tools: Some(true) };
            if !outcome.edit.is_empty() {
                buffer.edit_as_own(seat, &outcome)?;
                buffer.reconciler.room_changed(&outcome.edit);
            }
            Ok(())
        });
    }

    pub(super) fn note_for_tools(&mut self, event: &Event) {
        match event {
            Event::Changed(change) => {
                let concerned = self.buffers.values_mut().filter(|buffer| buffer.path == change.path);
                concerned.for_each(|buffer| buffer.typists.note(change));
            }
            Event::Status(Status::Live) | Event::Resync => {
                let mut seat = self.session.room().lock();
                let synced = self.buffers.values().filter(|buffer| buffer.is_synced());
                synced.for_each(|buffer| buffer.tool_edits.repeat(&mut seat));
            }
            Event::Heard(heard) if heard.role != Role::Viewer => {
                let Some(theirs) = heard.read::<ToolEdit>() else { return };
                for key in self.keys() {
                    if self.buffers.get(&key).is_some_and(|buffer| buffer.path == theirs.path) {
                        self.update(&key, |buffer, seat| {
                            if buffer.is_synced() { buffer.remove_duplicates(seat, &theirs) } else { Ok(()) }
                        });
                    }
                }
            }
            _ => {}
        }
    }
}
