//! Merging other seats' changesets, one at a time.

use std::{collections::BTreeSet, io::ErrorKind};

use selvage_protocol::{
    Author, MAX_LISTED_PATHS, Refusal, RoomPath, Snapshot,
    text::{Delta, Overlap, merge, to_file_text, to_room_text},
};

use super::{
    Host,
    announce::{Done, Draft},
};
use crate::{
    disk::{DiskError, Expect, LeftOut, check_text, is_ignore_file},
    keeper::{
        desk::{Desk, disk_refusal, missing, not_shared},
        ledger::{Entry, edited},
        service::Incoming,
        write_back::Replacing,
    },
    messages::{Changeset, FileChange, FileOutcome, Outcome, code},
};

const MAX_FILES: usize = 10_000;
const MAX_ID_BYTES: usize = 64;
const MAX_MESSAGE_CHARS: usize = 2000;
/// Up to this many files are each made to survive a power cut before the answer.
const DURABLE_FILES: usize = 64;
const ATTEMPTS: usize = 3;

/// One file's change, merged and not yet made.
struct Plan {
    step: Step,
    overlaps: Vec<Overlap>,
}

enum Step {
    Nothing,
    Put {
        path: RoomPath,
        before: Option<String>,
        after: String,
        executable: Option<bool>,
        live: Option<(Snapshot, Delta)>,
    },
    Delete {
        path: RoomPath,
        text: String,
    },
    Move {
        from: RoomPath,
        to: RoomPath,
    },
}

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
            changeset
                .files
                .iter()
                .take(1)
                .for_each(|change| tell_services(desk, &author, change.path(), &refusal));
            return Err(refusal);
        }
        desk.ledger.commit()?;
        self.refresh(desk, changeset.files.iter().flat_map(FileChange::paths));
        if changeset.strict {
            let plans =
                changeset.files.iter().map(|change| (change, self.plan(desk, change, &call.sender, true)));
            let files: Vec<_> = plans
                .map(|(change, plan)| outcome(change, plan.map(|plan| (plan.overlaps, (0, 0)))))
                .collect();
            if files.iter().any(|file| file.refusal.is_some() || !file.overlaps.is_empty()) {
                return Ok(report(desk, &author, Outcome { revision: None, files }));
            }
        }

        let message = changeset.message.chars().take(MAX_MESSAGE_CHARS).collect();
        let mut draft = Draft::new(changeset.id.clone(), author.clone(), message);
        let durable = changeset.files.len() <= DURABLE_FILES;
        let mut files = Vec::new();
        for change in &changeset.files {
            let applied = self.apply(desk, &mut draft, change, &call.sender, durable);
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
        change: &FileChange,
        sender: &Author,
        durable: bool,
    ) -> Result<(Vec<Overlap>, (usize, usize)), Refusal> {
        self.guard.must_withhold =
            change.paths().any(|path| is_ignore_file(path.as_str())) && !desk.is_own(&sender.id);
        self.guard.withhold_ignored(desk, &self.left_out);
        for _ in 0..ATTEMPTS {
            let Plan { step, overlaps } = self.plan(desk, change, sender, false)?;
            match self.take(desk, draft, step, durable) {
                Ok(counts) => return Ok((overlaps, counts)),
                Err(DiskError::Changed) => self.refresh(desk, change.paths()),
                Err(error) => return Err(disk_refusal(change.path(), &error)),
            }
        }
        Err(disk_refusal(change.path(), &DiskError::Changed))
    }

    fn plan(&self, desk: &Desk, change: &FileChange, sender: &Author, strict: bool) -> Result<Plan, Refusal> {
        change.paths().try_for_each(|path| self.guard.check(desk, path, sender))?;
        let is_listed = |path: &RoomPath| desk.ledger.known(path.as_str()).is_some();
        let step = match change {
            FileChange::Write { path, base, text, executable } => {
                let moved =
                    (base.is_some() && !is_listed(path)).then(|| self.destination(desk, path)).flatten();
                let path = moved.as_ref().unwrap_or(path);
                self.guard.check(desk, path, sender)?;
                return self.plan_write(desk, path, (base.as_deref(), text), *executable, strict);
            }
            FileChange::Delete { path, base } => match Self::current_text(desk, path)
                .filter(|_| is_listed(path))
            {
                Some(text)
                    if strict
                        && base.as_ref().is_some_and(|base| to_room_text(base) != to_room_text(&text)) =>
                {
                    return Err(Refusal::new(
                        code::OVERLAP,
                        format!("{path} was changed in the room, and deleted here"),
                    ));
                }
                Some(text) => Step::Delete { path: path.clone(), text },
                // Whoever saw the file has the same deletion as someone else, which counts once.
                None if base.is_some() => Step::Nothing,
                None => return Err(self.require_listed(desk, path).err().unwrap_or_else(|| missing(path))),
            },
            FileChange::Move { from, to }
                if !is_listed(from) && self.destination(desk, from).as_ref() == Some(to) =>
            {
                Step::Nothing
            }
            FileChange::Move { from, to } => {
                self.require_listed(desk, from)?;
                if is_listed(to) {
                    return Err(exists(to));
                }
                self.require_free(desk, to)?;
                Step::Move { from: from.clone(), to: to.clone() }
            }
        };
        Ok(Plan { step, overlaps: Vec::new() })
    }

    fn plan_write(
        &self,
        desk: &Desk,
        path: &RoomPath,
        (base, text): (Option<&str>, &str),
        executable: Option<bool>,
        strict: bool,
    ) -> Result<Plan, Refusal> {
        check_text(text).map_err(|reason| not_shared(path, reason))?;
        let put = |before, after, live| Step::Put { path: path.clone(), before, after, executable, live };
        let Some(known) = desk.ledger.known(path.as_str()) else {
            self.require_free(desk, path)?;
            if desk.ledger.memory.files.len() >= MAX_LISTED_PATHS {
                return Err(not_shared(path, LeftOut::ListingFull));
            }
            return match base {
                Some(_) => {
                    Err(Refusal::new(Refusal::MISSING, format!("{path} has been deleted from the room")))
                }
                None => Ok(Plan { step: put(None, text.to_owned(), None), overlaps: Vec::new() }),
            };
        };

        let snapshot = desk.text(path).filter(|_| desk.ledger.memory.live_bases.contains_key(path));
        let before = match (&snapshot, desk.ledger.memory.live_bases.get(path)) {
            (Some(snapshot), Some(on_disk)) => to_file_text(&snapshot.text.to_string(), on_disk),
            _ => Self::current_text(desk, path).ok_or_else(|| missing(path))?,
        };
        let room_text = snapshot
            .as_ref()
            .map_or_else(|| to_room_text(&before).into_owned(), |live| live.text.to_string());
        if strict && base.is_none() && room_text != to_room_text(text) {
            return Err(exists(path));
        }
        let merged = merge(&to_room_text(base.unwrap_or_default()), &room_text, &to_room_text(text));
        let after = match base == Some(&before) && snapshot.is_none() {
            true => text.to_owned(),
            false => to_file_text(&edited(&room_text, &merged.delta), &before),
        };
        check_text(&after).map_err(|reason| not_shared(path, reason))?;
        let keeps_mode = executable.is_none() || executable == known.stat.map(|stat| stat.executable);
        let step = match after == before && keeps_mode {
            true => Step::Nothing,
            false => put(Some(before), after, snapshot.map(|snapshot| (snapshot, merged.delta))),
        };
        Ok(Plan { step, overlaps: merged.overlaps })
    }

    fn take(
        &mut self,
        desk: &mut Desk,
        draft: &mut Draft,
        step: Step,
        durable: bool,
    ) -> Result<(usize, usize), DiskError> {
        let stat_of =
            |desk: &Desk, path: &RoomPath| desk.ledger.known(path.as_str()).and_then(|known| known.stat);
        match step {
            Step::Nothing => Ok((0, 0)),
            Step::Put { path, before, after, executable, live } => {
                let was_executable = stat_of(desk, &path).is_some_and(|stat| stat.executable);
                let is_live = match &live {
                    Some((snapshot, delta)) => {
                        if executable.is_some_and(|executable| executable != was_executable) {
                            let base = desk.ledger.base(path.as_str()).unwrap_or_default();
                            desk.replace(&path, &base, Replacing { is_live: true, executable, durable })?;
                        }
                        desk.edit(draft.credit(), &path, (snapshot, delta), |_| {})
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
                desk.context.disk.remove(&path, stat_of(desk, &path).map_or(Expect::Absent, Expect::Stat))?;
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
        use ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        let known = desk.ledger.known(path.as_str());
        self.is_listing_stale |= known.is_none();
        let error = match desk.replace(path, text, Replacing { is_live: false, executable, durable }) {
            Ok(_) => {
                self.revive(desk, path, text);
                return Ok(false);
            }
            Err(error) => error,
        };
        let may_pass =
            |kind| matches!(kind, StorageFull | QuotaExceeded | PermissionDenied | ReadOnlyFilesystem);
        if !matches!(&error, DiskError::ReadOnly)
            && !matches!(&error, DiskError::Io(error) if may_pass(error.kind()))
        {
            return Err(error);
        }
        let base = desk.ledger.base(path.as_str()).unwrap_or_default();
        let (room_base, stat) = (to_room_text(&base), known.and_then(|known| known.stat));
        let seeded =
            self.make_live(desk, path, &room_base, (&base, stat)).ok().and_then(|()| desk.text(path));
        let delta = Delta::between(&room_base, &to_room_text(text));
        seeded
            .and_then(|seed| desk.edit(draft.credit(), path, (&seed, &delta), |_| {}).ok())
            .map(|()| true)
            .ok_or(error)
    }
}

fn exists(path: &RoomPath) -> Refusal {
    Refusal::new(code::EXISTS, format!("the room already has a file {path}"))
}

fn outcome(change: &FileChange, result: Result<(Vec<Overlap>, (usize, usize)), Refusal>) -> FileOutcome {
    let refusal = result.as_ref().err().cloned();
    let (overlaps, (added, removed)) = result.unwrap_or_default();
    FileOutcome { path: change.path().clone(), refusal, overlaps, added, removed }
}

fn report(desk: &mut Desk, author: &Author, outcome: Outcome) -> Outcome {
    for file in &outcome.files {
        file.refusal.iter().for_each(|refusal| tell_services(desk, author, &file.path, refusal));
    }
    outcome
}

fn tell_services(desk: &mut Desk, author: &Author, path: &RoomPath, refusal: &Refusal) {
    desk.services.iter_mut().for_each(|service| service.refused(&desk.context, author, path, refusal));
}
