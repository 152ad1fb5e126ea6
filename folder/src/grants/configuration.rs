//! Proposals that a keeper makes itself, of changes to files that tools run without asking.

use std::collections::BTreeSet;

use selvage_protocol::{Author, Refusal, RoomPath};

use super::{
    Action, Answer, Approvals,
    book::{Book, MAX_FILES, Stage, Subject},
    code,
};
use crate::{
    keeper::service::Context,
    messages::{Changeset, FileChange},
    store::TextHash,
};

/// Up to this many files are asked about one by one, and more than that together.
const SEPARATE_FILES: usize = 10;
const MESSAGE: &str = "Tools on this machine run these files without asking.";

/// How a change came, which decides what it does to its author's earlier proposals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// As whole files, which replace the earlier versions of them that still wait.
    Saved,
    /// As typing that has been taken out again, so that later typing does not include it.
    Typed,
}

/// Divides changes that do not depend on each other into what one proposal holds.
pub(crate) fn in_proposals(changes: &[FileChange]) -> impl Iterator<Item = &[FileChange]> {
    changes.chunks(if changes.len() <= SEPARATE_FILES { 1 } else { MAX_FILES })
}

impl Approvals {
    /// Leaves `files` to wait, and answers the proposal's id. The same change, offered again, is the
    /// same proposal, and is refused if it has been rejected.
    pub(crate) fn propose_configuration(
        &mut self,
        context: &Context,
        author: &Author,
        files: &[FileChange],
        arrival: Arrival,
    ) -> Result<String, Refusal> {
        let mut changeset = Changeset::new(MESSAGE, files.to_vec());
        (changeset.id, changeset.force) = (TextHash::of(&serde_json::to_string(files)?).to_string(), true);
        let id = Book::id_for(author, &changeset);
        match self.book.page(&id).map(|page| &page.stage) {
            Ok(Stage::Answered(answer @ Answer::Rejected { .. }, _)) => {
                return Err(Refusal::new(code::ANSWERED, format!("proposal {id} was {answer}")));
            }
            Ok(Stage::Waiting | Stage::Approved) => return Ok(id),
            Ok(Stage::Answered(..)) | Err(_) => {}
        }
        let paths: BTreeSet<_> = files.iter().flat_map(FileChange::paths).collect();
        let subject = match (context.is_host, arrival) {
            (false, _) => Subject::FromRoom,
            (true, Arrival::Saved) => Subject::SavedByGuest,
            (true, Arrival::Typed) => Subject::TypedByGuest,
        };
        if arrival == Arrival::Saved {
            self.book.withdraw(subject, |earlier| {
                earlier.author.id == author.id && earlier.paths.iter().all(|path| paths.contains(path))
            });
        }
        let proposal = self.book.add(author, false, subject, changeset)?;
        self.audit(context, &proposal, Action::Proposal, &proposal.message);
        self.announce(context, &proposal);
        Ok(id)
    }

    /// The files of the room's proposals that wait here.
    pub(crate) fn awaited_configuration(&self) -> Vec<RoomPath> {
        let waiting = self.book.at(&Stage::Waiting).into_iter();
        let is_from_room = |id: &str| self.book.page(id).is_ok_and(|page| page.subject == Subject::FromRoom);
        waiting.filter(|proposal| is_from_room(&proposal.id)).flat_map(|proposal| proposal.paths).collect()
    }

    /// Drops the room's proposals whose files all need no answer any more.
    pub(crate) fn withdraw_configuration(
        &mut self,
        context: &Context,
        is_settled: impl Fn(&RoomPath) -> bool,
    ) {
        if self.book.withdraw(Subject::FromRoom, |proposal| proposal.paths.iter().all(&is_settled)) {
            self.push(context);
        }
    }

    /// Whether this is a changeset that a person here has approved. Its id was chosen here, and is
    /// told to nobody before it is applied.
    pub(crate) fn has_approved(&self, changeset: &Changeset) -> bool {
        let approved = self.book.at(&Stage::Approved);
        let mut stored = approved.iter().filter_map(|proposal| self.book.changeset(&proposal.id).ok());
        stored.any(|stored| stored.id == changeset.id && stored.files == changeset.files)
    }
}
