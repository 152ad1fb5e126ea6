//! A mirror's start: what to do with the files that were already there, and when it is complete.

use selvage_protocol::RoomPath;

use super::Mirror;
use crate::{
    KeeperError,
    disk::File,
    keeper::{desk::Desk, ledger::Entry, sameness::renew_stamp},
    messages::FolderFacts,
    store::TextHash,
};

pub(in crate::keeper) type Progress = Box<dyn Fn(usize, usize) + Send + Sync>;

pub(super) struct FirstCopy {
    /// The host's folder, while this one has yet to become its mirror.
    unplanned: Option<String>,
    may_replace: bool,
    progress: Progress,
    total: usize,
}

impl FirstCopy {
    pub(super) fn new(desk: &Desk, may_replace: bool, progress: Progress) -> Self {
        let seat = desk.context.room.lock();
        let folder = seat.fact::<FolderFacts>().map(|facts| facts.id).or(seat.lineage().map(str::to_owned));
        Self {
            unplanned: folder.filter(|id| desk.ledger.memory.folder_id.as_ref() != Some(id)),
            may_replace,
            progress,
            total: 0,
        }
    }
}

impl Mirror {
    /// Answers whether the disk may be touched yet.
    pub(super) fn plan_first_copy(&mut self, desk: &mut Desk) -> bool {
        let Some(FirstCopy { unplanned: Some(folder), may_replace, .. }) = &self.first_copy else {
            return true;
        };
        if self.started.is_some() || !self.is_current(desk) || self.is_holding() {
            return false;
        }
        let (folder, may_replace) = (folder.clone(), *may_replace);
        let scan = desk.context.disk.scan(None);
        let (shared, private): (Vec<_>, Vec<_>) = scan
            .files
            .into_iter()
            .map(|(path, _)| path)
            .partition(|path| self.remote.contains_key(path) && self.admits(desk, path));
        let read = |desk: &Desk, path: &RoomPath| desk.context.disk.read(path).ok().flatten();
        let differing: Vec<_> = shared
            .iter()
            .filter(|path| !self.asks_about(desk, path))
            .filter(|path| read(desk, path).is_some_and(|file| !self.is_same(desk, path, &file)))
            .cloned()
            .collect();
        if !differing.is_empty() && !may_replace {
            self.started = Some(Err(KeeperError::WouldReplace(differing)));
            return false;
        }

        let was_read_only = desk.ledger.memory.is_read_only;
        desk.ledger.record(Entry::Everything(Box::default()));
        desk.ledger.record(Entry::ReadOnly(was_read_only));
        for path in
            private.iter().map(RoomPath::to_string).chain(scan.left_out.into_iter().map(|(path, _)| path))
        {
            desk.ledger.record(Entry::Private(path, true));
        }
        for path in &shared {
            let Some(file) = read(desk, path) else {
                desk.ledger.record(Entry::Private(path.to_string(), true));
                continue;
            };
            if !self.is_same(desk, path, &file)
                && let Err(error) =
                    desk.put_in_trash(path, &file.text, "replaced by the room's text on joining")
            {
                self.started = Some(Err(error.into()));
                return false;
            }
            desk.ledger.settle(path, &file.text, Some(file.stat), false);
        }
        if !differing.is_empty() {
            desk.context.alert(format!(
                "replaced {} file(s) by the room's; `selvage trash` has what they held",
                differing.len()
            ));
        }
        desk.note_checkout(desk.git.checkout());
        Self::accept_host_branch(desk);
        desk.ledger.record(Entry::Folder(folder));
        Self::note_lineage(desk);
        if let Some(first_copy) = &mut self.first_copy {
            first_copy.unplanned = None;
        }
        desk.touched.insert(String::new());
        true
    }

    pub(super) fn is_planning(&self) -> bool {
        self.first_copy.as_ref().is_some_and(|first_copy| first_copy.unplanned.is_some())
    }

    fn is_same(&self, desk: &Desk, path: &RoomPath, file: &File) -> bool {
        let is_live_text = || {
            desk.text(path).is_some_and(|live| live.text == *selvage_protocol::text::to_room_text(&file.text))
        };
        self.remote.get(path).is_some_and(|version| version.hash == TextHash::of(&file.text))
            || is_live_text()
    }

    pub(super) fn report_first_copy(&mut self, desk: &mut Desk) {
        let waiting = self.stale.len() + self.fetching.as_ref().map_or(0, |fetching| fetching.files.len());
        let is_settled =
            self.revision.is_some() && !self.is_holding() && desk.ledger.memory.sending.is_none();
        let is_done = (self.question.is_some() && self.fetching.is_none()) || self.has_caught_up(desk);
        let Some(first_copy) = &mut self.first_copy else { return };
        first_copy.total = first_copy.total.max(self.remote.len());
        (first_copy.progress)(first_copy.total.saturating_sub(waiting), first_copy.total);
        if is_settled && is_done {
            desk.is_restored = false;
            renew_stamp(&desk.context.state, &mut desk.ledger);
            (self.first_copy, self.started) = (None, Some(Ok(())));
        }
    }

    /// The room's files that this mirror lacks on purpose, with why.
    pub(super) fn not_mirrored(&self, desk: &Desk) -> Vec<(RoomPath, String)> {
        let listing = desk.context.room.lock().listing().clone();
        let why = |path: &RoomPath| match desk.context.disk.admits(path) {
            Err(reason) => Some(format!("here it is {reason}")),
            Ok(()) if self.asks_about(desk, path) => {
                Some("tools run it without asking; `selvage approve` or --allow-config takes it".to_owned())
            }
            Ok(()) => (self.holding.is_some() && !self.remote.contains_key(path))
                .then(|| "not fetched; `selvage fetch` gets it".to_owned()),
        };
        let absent = listing.paths().iter().filter(|path| desk.ledger.known(path.as_str()).is_none());
        absent.filter_map(|path| Some((path.clone(), why(path)?))).collect()
    }
}
