//! Making a change: as typing in a live text, or as a changeset for the host.

use std::time::Duration;

use selvage_folder::{
    disk::MAX_FILE_BYTES,
    messages::{Changeset, FileChange, OnDisk, code},
};
use selvage_protocol::{
    Refusal, RoomPath, Status,
    text::{Delta, Rope},
};
use tokio::time::timeout;

use super::{Opened, Session, gate::Route};
use crate::answer::{Cause, Failure};

/// A listing follows its changeset at once, except in a huge folder.
const LISTING_WAIT: Duration = Duration::from_secs(5);

/// A change that was made, or found to be needless.
pub(crate) struct Written {
    pub before: Rope,
    pub delta: Delta,
    pub after: Rope,
    /// Whether it was typed, and so is yet to be confirmed.
    pub is_live: bool,
    /// Set if the change is not made yet, but waits for a person.
    pub proposal: Option<Proposal>,
}

/// The id of a change that waits for a person's approval.
#[must_use]
pub(crate) struct Proposal(pub String);

impl Session {
    /// Changes an opened file by the edit that `plan` makes of its text. No other change can come
    /// between the two.
    pub(crate) async fn change_text(
        &self,
        path: &RoomPath,
        opened: &Opened,
        force: bool,
        plan: impl FnOnce(&Rope) -> Result<Delta, Failure>,
    ) -> Result<Written, Failure> {
        let route = self.gate(&[path], force)?;
        let is_live = matches!(opened, Opened::Live) && route == Route::Direct;
        let mut written = {
            let mut seat = self.room.lock();
            let before = Self::text_of(&seat, path, opened)?;
            let delta = plan(&before)?;
            let after = edited(&before, &delta)?;
            if let Some(end) = delta.end().filter(|_| is_live) {
                let snapshot = seat.edit(path, delta.clone())?;
                self.point_at(&mut seat, path, end);
                self.state().unconfirmed.add(path, &before, snapshot);
                self.team.force(path);
            }
            Written { before, delta, after, is_live, proposal: None }
        };
        if !is_live && !written.delta.is_empty() {
            let (base, text) = (Some(written.before.to_string()), written.after.to_string());
            let change = FileChange::Write { path: path.clone(), base, text, executable: None };
            written.proposal = self.submit(change, route, force).await?;
        }
        Ok(written)
    }

    /// Has the host create, rewrite, move or delete a file, and waits until the listing shows it.
    pub(crate) async fn change_file(
        &self,
        change: FileChange,
        force: bool,
    ) -> Result<Option<Proposal>, Failure> {
        let route = self.gate(&change.paths().collect::<Vec<_>>(), force)?;
        if let FileChange::Write { text, .. } = &change {
            check_size(text.len())?;
            check_text(text)?;
        }
        self.check_not_folder(change.path())?;
        self.submit(change, route, force).await
    }

    async fn submit(
        &self,
        change: FileChange,
        route: Route,
        force: bool,
    ) -> Result<Option<Proposal>, Failure> {
        let (path, stays) = (change.path().clone(), !matches!(change, FileChange::Delete { .. }));
        let mut changeset = Changeset::new("", vec![change]);
        (changeset.strict, changeset.force) = (true, force);
        if route == Route::Proposal {
            return Ok(Some(Proposal(self.access().propose(changeset).await?)));
        }
        self.need_host("creating, moving or deleting a file").await?;
        let outcome = self.room.ask(&changeset).await.map_err(|refusal| match refusal.code.as_str() {
            Refusal::FOREIGN_HOST => Cause::NotGranted.because(
                "this room's host is another Selvage client, which lets guests edit the files in its \
                 listing but not create, move or delete any; ask its user to",
            ),
            _ => refusal.into(),
        })?;
        // The host's disk may fail after the changeset has been given its revision.
        match outcome.files.into_iter().find_map(|file| file.refusal) {
            Some(refusal) if refusal.code != code::OVERLAP => return Err(refusal.into()),
            None if outcome.revision.is_some() => {}
            _ => return Err(changed_meanwhile(&path)),
        }
        let listed =
            self.room.wait_for(|seat| (seat.listing().contains(path.as_str()) == stays).then_some(()));
        timeout(LISTING_WAIT, listed).await.ok();
        Ok(None)
    }

    /// How an answer about a change ends. A host is always told what its disk did, and a guest only
    /// when the host's disk lacks the change.
    pub(crate) async fn disk_outcome(&self, path: &RoomPath, written: &Written) -> String {
        let (remark, outcome) = match written {
            Written { delta, .. } if delta.is_empty() => (None, "unchanged"),
            Written { is_live: false, .. } => (None, "written"),
            _ => match self.confirm(path).await {
                Ok(OnDisk::Written) => (None, "written"),
                Ok(OnDisk::Paused) => (
                    Some("an editor has the file open, and writes it when its user saves".into()),
                    "unchanged",
                ),
                Ok(OnDisk::Refused(why)) => (
                    Some(format!("the text stays in the room until the host can write it ({why})")),
                    "refused",
                ),
                Err(refusal) if refusal.code == Refusal::FOREIGN_HOST => return String::new(),
                Err(refusal) => {
                    let status = self.status();
                    let why = if status == Status::Live { refusal.message } else { status.to_string() };
                    return format!(
                        "; the host has not confirmed it ({why}). The edit is kept and reaches the host by \
                         itself, so do not repeat it"
                    );
                }
            },
        };
        match remark {
            Some(remark) => format!("; {remark}; disk: {outcome}"),
            None => self.own_disk(outcome),
        }
    }

    pub(crate) fn own_disk(&self, outcome: &str) -> String {
        if self.is_host() { format!("; disk: {outcome}") } else { String::new() }
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<(), Failure> {
    if bytes as u64 > MAX_FILE_BYTES {
        return Err(
            Cause::TooLarge.because("the file would be over 1 MiB, the most that a room shares; split it")
        );
    }
    Ok(())
}

fn check_text(text: &str) -> Result<(), Failure> {
    if text.contains('\0') {
        return Err(Cause::Binary.because("the text holds a NUL character, and a room shares only text"));
    }
    Ok(())
}

fn edited(before: &Rope, delta: &Delta) -> Result<Rope, Failure> {
    delta.hunks().iter().try_for_each(|hunk| check_text(&hunk.insert))?;
    let mut after = before.clone();
    delta.apply(&mut after).map_err(|error| Cause::BadChange.because(error))?;
    // A text that others have typed past the limit may still be cut down.
    if after.len_bytes() > before.len_bytes() {
        check_size(after.len_bytes())?;
    }
    Ok(after)
}

fn changed_meanwhile(path: &RoomPath) -> Failure {
    Cause::BadChange.because(format!(
        "someone changed {path} since you last read it, so nothing was done; read it, then try again"
    ))
}
