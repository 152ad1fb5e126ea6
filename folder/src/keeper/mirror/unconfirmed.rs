//! Typing that reached this disk while the host was away.
//!
//! Its typists may all have left by the time that the host returns, and this mirror may have been
//! restarted. So the ledger keeps their updates until the host has answered a question put after them.

use super::Mirror;
use crate::keeper::{desk::Desk, ledger::Entry};

impl Mirror {
    pub(super) fn send_unconfirmed(desk: &mut Desk) {
        let is_meant = Self::is_for_this_room(desk);
        let mut seat = desk.context.room.lock();
        if is_meant && seat.role().is_some_and(|role| role.is_writer()) {
            for update in &desk.ledger.unconfirmed {
                if let Err(error) = seat.adopt(update, None) {
                    seat.report(format!("a stored update was unusable: {error}"));
                }
            }
        }
    }

    /// Call it with the manifest that was asked for after [`Self::send_unconfirmed`].
    pub(super) fn drop_unconfirmed(&self, desk: &mut Desk) {
        if !desk.ledger.unconfirmed.is_empty() && !Self::is_for_this_room(desk) {
            for (path, text) in &desk.ledger.memory.live_bases {
                let hash = desk.ledger.known(path.as_str()).and_then(|known| known.hash);
                if hash != self.remote.get(path).map(|version| version.hash) {
                    desk.complain(desk.discard(
                        path,
                        text,
                        "typing from before the host's new room or branch may be lacking",
                    ));
                }
            }
        }
        let stored = desk.ledger.confirm();
        desk.complain(stored);
        Self::note_lineage(desk);
    }

    /// Whether the room still has the past, and the host the branch, that the typing was made in.
    fn is_for_this_room(desk: &Desk) -> bool {
        let (memory, branch) = (&desk.ledger.memory, Self::host_branch(desk));
        desk.context.room.lock().lineage() == memory.lineage.as_deref()
            && (memory.host_branch.is_none() || memory.host_branch == branch)
    }

    pub(super) fn note_lineage(desk: &mut Desk) {
        let lineage = desk.context.room.lock().lineage().map(str::to_owned);
        if let Some(lineage) = lineage.filter(|now| desk.ledger.memory.lineage.as_ref() != Some(now)) {
            desk.ledger.record(Entry::Lineage(lineage));
        }
    }
}
