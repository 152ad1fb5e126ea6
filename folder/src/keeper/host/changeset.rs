//! Merging other seats' changesets, one at a time.

use std::{collections::BTreeSet, io::ErrorKind};

use selvage_protocol::{
    Author, Refusal, RoomPath,
    text::{Delta, Overlap, to_file_text, to_room_text},
};

use super::{
    Host,
    announce::{Done, Draft, is_reformatted},
    plan::{Plan, Step, check_shape},
};
use crate::{
    disk::{DiskError, Expect},
    keeper::{desk::Desk, ledger::Entry, refusals::disk_refusal, service::Incoming, write_back::Replacing},
    messages::{Changeset, FileChange, FileOutcome, Outcome},
};

const MAX_FILES: usize = 10_000;
const MAX_ID_BYTES: usize = 64;
const MAX_MESSAGE_CHARS: usize = 2000;
/// Up to this many files are each made to survive a power cut before the answer.
const DURABLE_FILES: usize = 64;
const ATTEMPTS: usize = 3;

impl Host {
    pub(super) fn receive(
        &mut self,
        desk: &mut Desk,
        mut changeset: Changeset,
        call: &Incoming,
    ) -> Result<Outcome, Refusal> {
        if let Some((_, outcome)) = desk.ledger.memory.answered.iter().find(|(id, _)| *id == changeset.id) {
            return Ok(outcome.clone());
        }
        let author = match changeset.author.take() {
            Some(claimed) if call.is_local() => claimed,
            Some(claimed) => desk.believe(&call.sender, claimed),
            None => call.from.clone(),
        };
        if let Err(refusal) = Self::vet(desk, &changeset, &author, call) {
            if let Some(change) = changeset.files.first() {
                desk.tell_refused(&author, change.path(), &refusal);
            }
            return Err(refusal);
        }
        desk.ledger.commit()?;
        self.refresh(desk, changeset.files.iter().flat_map(FileChange::paths));
        if changeset.strict {
            let rehearse = |change| {
                check_shape(desk, &changeset, change)?;
                Ok((self.plan(desk, change, &call.sender, true)?.overlaps, (0, 0)))
            };
            let files: Vec<_> =
                changeset.files.iter().map(|change| outcome(change, rehearse(change))).collect();
            if files.iter().any(|file| file.refusal.is_some() || !file.overlaps.is_empty()) {
                return Ok(report(desk, &author, Outcome { revision: None, files }));
            }
        }

        let message = changeset.message.chars().take(MAX_MESSAGE_CHARS).collect();
        let mut draft = Draft::new(changeset.id.clone(), author.clone(), message);
        let durable = changeset.files.len() <= DURABLE_FILES;
        let mut files = Vec::new();
        for (index, change) in changeset.files.iter().enumerate() {
            // Merging it again after a crash could double it, once others have typed beside it.
            let applied = match desk.ledger.memory.has_applied(&changeset.id, index) {
                true => Ok(Default::default()),
                false => self.apply(desk, &mut draft, (index, change), &call.sender, durable),
            };
            files.push(outcome(change, applied));
        }
        draft.announce(desk);
        let outcome = Outcome { revision: Some(desk.ledger.memory.revision), files };
        desk.ledger.record(Entry::Answered(changeset.id, outcome.clone()));
        let stored = desk.ledger.sync();
        desk.complain(stored);
        self.publish_listing(desk);
        Ok(report(desk, &author, outcome))
    }

    fn vet(desk: &mut Desk, changeset: &Changeset, author: &Author, call: &Incoming) -> Result<(), Refusal> {
        let paths: Vec<_> = changeset.files.iter().flat_map(FileChange::paths).collect();
        let fault = if !call.role.is_writer() {
            return Err(Refusal::new(
                Refusal::READ_ONLY,
                "this seat is read-only; ask the host to let it write",
            ));
        } else if changeset.files.len() > MAX_FILES {
            "a changeset holds at most 10,000 files; send it in parts"
        } else if changeset.id.is_empty() || changeset.id.len() > MAX_ID_BYTES {
            "a changeset's id is 1 to 64 bytes"
        } else if changeset.strict && paths.iter().collect::<BTreeSet<_>>().len() < paths.len() {
            "a strict changeset names each path once"
        } else {
            return desk
                .services
                .iter_mut()
                .try_for_each(|service| service.vet(&desk.context, changeset, author));
        };
        Err(Refusal::new(Refusal::BAD_REQUEST, fault))
    }

    fn apply(
        &mut self,
        desk: &mut Desk,
        draft: &mut Draft,
        (index, change): (usize, &FileChange),
        sender: &Author,
        durable: bool,
    ) -> Result<(Vec<Overlap>, (usize, usize)), Refusal> {
        if !desk.is_own(&sender.id) {
            for path in change.paths() {
                desk.withhold_ignored(path);
            }
        }
        for _ in 0..ATTEMPTS {
            let Plan { step, overlaps } = self.plan(desk, change, sender, false)?;
            let applied = Entry::Applied(draft.id.clone(), index);
            match self.take(desk, draft, step, &applied, durable) {
                Ok(counts) => {
                    desk.ledger.record(applied);
                    return Ok((overlaps, counts));
                }
                Err(DiskError::Changed) => self.refresh(desk, change.paths()),
                Err(error) => return Err(disk_refusal(change.path(), &error)),
            }
        }
        Err(disk_refusal(change.path(), &DiskError::Changed))
    }

    /// `applied` goes in the same record as an edit to a live text.
    fn take(
        &mut self,
        desk: &mut Desk,
        draft: &mut Draft,
        step: Step,
        applied: &Entry,
        durable: bool,
    ) -> Result<(usize, usize), DiskError> {
        match step {
            Step::Nothing => Ok((0, 0)),
            Step::Put { path, before, after, executable, live } => {
                let was_executable = desk.ledger.stat(&path).is_some_and(|stat| stat.executable);
                let is_live = match &live {
                    Some((snapshot, delta)) => {
                        let base = desk.ledger.base(path.as_str()).unwrap_or_default();
                        // The file is given its new mode and endings first, and its text as typing would.
                        let is_reformatted =
                            before.as_ref().is_some_and(|before| is_reformatted(before, &after));
                        if is_reformatted || executable.is_some_and(|executable| executable != was_executable)
                        {
                            let base = if is_reformatted {
                                to_file_text(&to_room_text(&base), &after)
                            } else {
                                base
                            };
                            desk.replace(&path, &base, Replacing { is_live: true, executable, durable })?;
                        }
                        desk.edit(draft.credit(), &path, (snapshot, delta), |ledger| {
                            ledger.record(applied.clone())
                        })
                        .map_err(std::io::Error::other)?;
                        self.write_back(desk, &path, false);
                        true
                    }
                    None => self.put(desk, draft, &path, &after, executable, durable)?,
                };
                let (is_new, executable) = (before.is_none(), executable.unwrap_or(was_executable));
                let done = Done {
                    moved_from: None,
                    before: before.as_deref(),
                    after: Some(&after),
                    is_new,
                    is_live,
                    executable,
                };
                Ok(draft.note(desk, &path, &done))
            }
            Step::Delete { path, text } => {
                let reason = format!("deleted by {}", draft.author.name);
                desk.put_in_trash(&path, &text, &reason).map_err(std::io::Error::other)?;
                desk.context
                    .disk
                    .remove(&path, desk.ledger.stat(&path).map_or(Expect::Absent, Expect::Stat))?;
                self.delist(desk, &path, Some(&text), None);
                Ok(draft.note(desk, &path, &Done { before: Some(&text), ..Done::default() }))
            }
            Step::Move { from, to } => {
                let stat = desk.context.disk.rename(&from, &to)?;
                self.carry_over(desk, draft, &from, &to, stat);
                // The file may have been written between the last look and the move.
                desk.defer(&to, std::time::Duration::ZERO);
                Ok((0, 0))
            }
        }
    }

    /// Writes a cold file. If the disk will not take it, it is made live instead, so that its text
    /// stays in the room. Answers whether that was needed.
    pub(super) fn put(
        &mut self,
        desk: &mut Desk,
        draft: &Draft,
        path: &RoomPath,
        text: &str,
        executable: Option<bool>,
        durable: bool,
    ) -> Result<bool, DiskError> {
        use ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, ResourceBusy, StorageFull};
        let known = desk.ledger.known(path.as_str());
        self.is_listing_stale |= known.is_none();
        let error = match desk.replace(path, text, Replacing { is_live: false, executable, durable }) {
            Ok(_) => {
                self.revive(desk, path, text);
                return Ok(false);
            }
            Err(error) => error,
        };
        let may_pass = |kind| {
            matches!(kind, StorageFull | QuotaExceeded | PermissionDenied | ReadOnlyFilesystem | ResourceBusy)
        };
        if !matches!(&error, DiskError::ReadOnly)
            && !matches!(&error, DiskError::Io(error) if may_pass(error.kind()))
        {
            return Err(error);
        }
        let base = desk.ledger.base(path.as_str()).unwrap_or_default();
        let (room_base, stat) = (to_room_text(&base), known.and_then(|known| known.stat));
        let seeded =
            self.make_live(desk, path, &room_base, (&base, stat), None).ok().and_then(|()| desk.text(path));
        let delta = Delta::between(&room_base, &to_room_text(text));
        seeded
            .and_then(|seed| desk.edit(draft.credit(), path, (&seed, &delta), |_| {}).ok())
            .map(|()| true)
            .ok_or(error)
    }
}

fn outcome(change: &FileChange, result: Result<(Vec<Overlap>, (usize, usize)), Refusal>) -> FileOutcome {
    let refusal = result.as_ref().err().cloned();
    let (overlaps, (added, removed)) = result.unwrap_or_default();
    FileOutcome { path: change.path().clone(), refusal, overlaps, added, removed }
}

fn report(desk: &mut Desk, author: &Author, outcome: Outcome) -> Outcome {
    for file in &outcome.files {
        if let Some(refusal) = &file.refusal {
            desk.tell_refused(author, &file.path, refusal);
        }
    }
    outcome
}
