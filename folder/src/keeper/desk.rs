//! What a host and a mirror both work with.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use selvage_protocol::{
    Author, Participant, Refusal, RoomPath, SeatKind, Snapshot,
    text::{Bias, Delta},
};

use super::{
    ledger::Ledger,
    refusals::missing,
    replaced::Replaced,
    saves::Saves,
    service::{Context, Service},
    vanished::Departed,
};
use crate::{
    disk::{Accesses, Unobserved},
    git::{Git, NoGit},
    local::ClientId,
    messages::{DiskBehind, Editing, code},
    os,
    store::{StoreError, Trash},
};

const MAX_AUTHOR_BYTES: usize = 400;

pub(super) struct Desk {
    pub context: Context,
    pub ledger: Ledger,
    pub services: Vec<Box<dyn Service>>,
    /// Files and directories to look at; the empty string is everything.
    pub touched: BTreeSet<String>,
    /// Files to look at again later.
    pub deferred: BTreeMap<RoomPath, Instant>,
    pub saves: Saves,
    /// Live files that are missing, with until when each may still come back.
    pub awaited_returns: HashMap<RoomPath, Instant>,
    /// Live files that may differ from their text, with when to write each.
    pub dirty: BTreeMap<RoomPath, Instant>,
    pub next_writes: HashMap<RoomPath, Instant>,
    pub behind: DiskBehind,
    pub editors: HashMap<ClientId, Editing>,
    pub replaced: Replaced,
    pub departed: Departed,
    pub git: Arc<dyn Git>,
    pub accesses: Arc<dyn Accesses>,
    /// What Git has answered during this look at the disk.
    pub untouched_files: Option<HashSet<String>>,
    pub sparse_files: Option<HashSet<String>>,
    /// Known files that are off the disk without having been deleted, as under a sparse checkout.
    pub absent: BTreeSet<RoomPath>,
    /// Whether the state is from a backup, so that the disk may hold what the room already has.
    pub is_restored: bool,
    pub writes_read_only: bool,
    pub has_told_of_withholding: bool,
    /// Absent in a simulation, whose disk has no private files.
    pub privacy: Option<crate::disk::Privacy>,
    trash: Trash,
    machine: String,
}

impl Desk {
    pub(super) fn new(context: Context, ledger: Ledger) -> Self {
        Self {
            trash: Trash::at(context.state.path("trash")),
            context,
            ledger,
            services: Vec::new(),
            touched: BTreeSet::new(),
            deferred: BTreeMap::new(),
            saves: Saves::default(),
            awaited_returns: HashMap::new(),
            dirty: BTreeMap::new(),
            next_writes: HashMap::new(),
            behind: DiskBehind::default(),
            editors: HashMap::new(),
            replaced: Replaced::default(),
            departed: Departed::default(),
            git: Arc::new(NoGit),
            accesses: Arc::new(Unobserved),
            untouched_files: None,
            sparse_files: None,
            absent: BTreeSet::new(),
            is_restored: false,
            writes_read_only: false,
            has_told_of_withholding: false,
            privacy: None,
            machine: os::machine_name(),
        }
    }

    pub(super) fn text(&self, path: &RoomPath) -> Option<Snapshot> {
        self.context.room.lock().text(path.as_str())
    }

    /// Whom an outside write to `path` is credited to.
    pub(super) fn writer_of(&mut self, path: &RoomPath) -> Author {
        self.services
            .iter_mut()
            .find_map(|service| service.credit(path))
            .unwrap_or_else(|| self.disk_author())
    }

    pub(super) fn disk_author(&self) -> Author {
        let side = if self.context.is_host { "host" } else { "mirror" };
        let id = format!("disk:{}:{side}", self.context.room.lock().me().id);
        Author { id, name: format!("disk ({side} on {})", self.machine), kind: SeatKind::Disk }
    }

    /// Whether the author with this id is the host's user, or one of that user's agents.
    pub(super) fn is_own(&self, author_id: &str) -> bool {
        let seat = self.context.room.lock();
        seat.me().id == author_id || seat.admission().own.contains(author_id)
    }

    /// Another machine may speak for its disk and its agents, never for a person or for the host.
    pub(super) fn believe(&self, sender: &Author, claimed: Author) -> Author {
        if *sender == claimed || self.is_own(&sender.id) {
            return claimed;
        }
        let is_someone_else =
            |seated: &Participant| seated.author.id == claimed.id && seated.author.kind != claimed.kind;
        let is_credible = match claimed.kind {
            SeatKind::Disk => claimed.id.starts_with(&format!("disk:{}:", sender.id)),
            SeatKind::Agent => {
                !self.is_own(&claimed.id)
                    && !self.context.room.lock().participants().iter().any(is_someone_else)
            }
            _ => false,
        };
        if is_credible && claimed.id.len() + claimed.name.len() <= MAX_AUTHOR_BYTES {
            claimed
        } else {
            sender.clone()
        }
    }

    /// Makes `delta`, which was worked out on `since`, and journals it before it can be sent. `note`
    /// adds what belongs in the same record.
    pub(super) fn edit(
        &mut self,
        (author, changeset): (&Author, &str),
        path: &RoomPath,
        (since, delta): (&Snapshot, &Delta),
        note: impl FnOnce(&mut Ledger),
    ) -> Result<(), Refusal> {
        self.check_journal()?;
        let mut seat = self.context.room.lock();
        let typed_meanwhile = seat.changes_since(path.as_str(), since).ok_or_else(|| missing(path))?;
        seat.edit_for(author, changeset, path, delta.transform(&typed_meanwhile, Bias::After))
            .map_err(|error| Refusal::new(Refusal::ENDED, error))?;
        note(&mut self.ledger);
        self.ledger.take_updates(&mut seat);
        let stored = self.ledger.sync();
        drop(seat);
        self.complain(stored);
        self.mark_dirty(path);
        Ok(())
    }

    /// A seed or a merge that was sent and then forgotten would be made again, and its text doubled.
    pub(super) fn check_journal(&mut self) -> Result<(), Refusal> {
        let stored = self.ledger.probe();
        let refusal = stored.as_ref().err().map(|error| Refusal::new(code::DISK, error));
        self.complain(stored);
        refusal.map_or(Ok(()), Err)
    }

    /// Journals what is new, and keeps the stored state small.
    pub(super) fn commit(&mut self) {
        self.ledger.take_updates(&mut self.context.room.lock());
        let stored = self.ledger.commit().and_then(|()| self.ledger.collect_versions());
        self.complain(stored);
        if self.ledger.is_due_for_compaction() {
            let mut seat = self.context.room.lock();
            self.ledger.take_updates(&mut seat);
            let document =
                if self.context.is_host { seat.compacted_journal() } else { self.ledger.unconfirmed.clone() };
            drop(seat);
            let stored = self.ledger.compact(document);
            self.complain(stored);
        }
    }

    pub(super) fn tell_refused(&mut self, author: &Author, path: &RoomPath, refusal: &Refusal) {
        for service in &mut self.services {
            service.refused(&self.context, author, path, refusal);
        }
    }

    pub(super) fn complain(&self, outcome: Result<(), StoreError>) {
        if let Err(error) = outcome {
            self.context.alert(format!("{error}; files are not written until that is mended"));
        }
    }

    /// Keeps text that is about to be lost, without telling anyone.
    pub(super) fn put_in_trash(
        &self,
        path: &RoomPath,
        text: &str,
        reason: &str,
    ) -> Result<String, StoreError> {
        self.trash.put(path, text, reason)
    }

    /// Keeps text that is about to be lost, and tells the user.
    pub(super) fn discard(&self, path: &RoomPath, text: &str, reason: &str) -> Result<(), StoreError> {
        let id = self.put_in_trash(path, text, reason)?;
        self.context.alert(format!("{path}: {reason}; `selvage trash show {id}` has the text"));
        Ok(())
    }

    pub(super) fn defer(&mut self, path: &RoomPath, delay: Duration) {
        self.deferred.insert(path.clone(), self.context.now + delay);
    }

    pub(super) fn is_paused(&self, path: &RoomPath) -> bool {
        self.editors.values().any(|editing| editing.pauses_write_back && editing.paths.contains(path))
    }
}
