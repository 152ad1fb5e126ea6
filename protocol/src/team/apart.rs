//! What a seat typed while it was cut off, as two versions of each text.
//!
//! The document merges such typing letter by letter, and so can splice one word from two. The host gets
//! the versions too, and makes a conflict of that.

use std::{collections::BTreeMap, mem};

use serde::{Deserialize, Serialize};

use super::{Request, Seat, Ticket};
use crate::{RoomPath, Snapshot};

/// Tells the host what a text was when this seat was cut off, and what it had made of it on its return.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TypedApart {
    /// The file.
    pub path: RoomPath,
    /// Its text before.
    pub base: String,
    /// Its text after.
    pub text: String,
}

impl Request for TypedApart {
    const NAME: &'static str = "typed_apart";
    type Reply = ();
}

#[derive(Default)]
pub(super) struct Apart {
    /// Absent unless the two versions will account for all that waits to be sent.
    typed: Option<BTreeMap<RoomPath, (Snapshot, Snapshot)>>,
    untold: BTreeMap<RoomPath, (Snapshot, Snapshot)>,
    tickets: Vec<Ticket<()>>,
}

impl Apart {
    pub(super) fn begin(&mut self, has_unsent: bool) {
        (self.typed, self.untold) = ((!has_unsent).then(BTreeMap::new), BTreeMap::new());
    }

    pub(super) fn note_edit(&mut self, path: &RoomPath, before: &Snapshot, after: &Snapshot, is_own: bool) {
        match &mut self.typed {
            Some(typed) if is_own => {
                typed.entry(path.clone()).or_insert_with(|| (before.clone(), after.clone())).1 =
                    after.clone();
            }
            _ => self.typed = None,
        }
    }

    /// Call it on the return, before anything of the room's is applied.
    pub(super) fn end(&mut self, is_same_past: bool) {
        self.untold = self.typed.take().filter(|_| is_same_past).unwrap_or_default();
    }
}

impl Seat {
    /// Call it while live, so that the host has the typing first.
    pub(super) fn tell_what_was_typed_apart(&mut self) {
        for (path, (base, text)) in mem::take(&mut self.apart.untold) {
            let ticket = self.ask(&TypedApart { path, base: base.text.into(), text: text.text.into() });
            self.apart.tickets.push(ticket);
        }
        // An answer is kept until it is taken, and none calls for anything here.
        let mut tickets = mem::take(&mut self.apart.tickets);
        tickets.retain(|ticket| self.take_answer(ticket).is_none());
        self.apart.tickets = tickets;
    }
}
