//! The keeper's part in holding private files back, and in letting them go.

use std::collections::BTreeSet;

use selvage_protocol::{Refusal, RoomPath};

use super::{
    desk::Desk,
    ledger::{Entry, Ledger},
    outside::is_under,
    service::Incoming,
};
use crate::{
    disk::{LeftOut, Privacy, Scan, Shared},
    grants::{self, Approvals},
    keeper::service::Context,
    messages::{FileChange, Held, Released, Share},
    store::TextHash,
};

/// `status` reads this many of the files that a mirror had before it joined, to say which hold keys.
const LOCAL_FILES_READ: usize = 2000;

impl Shared for Ledger {
    fn inode(&self, path: &str) -> Option<u64> {
        // A file that we were about to write when we were killed is the room's.
        let intended = || self.memory.intents.contains_key(path).then_some(0);
        self.known(path).map(|known| known.stat.map_or(0, |stat| stat.inode)).or_else(intended)
    }

    fn has_text(&self, hash: TextHash) -> bool {
        self.version(hash).is_some()
    }

    fn keeps_back(&self, path: &str) -> bool {
        self.memory.is_private(path)
    }
}

impl Desk {
    /// Scans `place`, where the empty string is everything, holding back what has been uncovered there.
    pub(super) fn screened_scan(&mut self, place: &str) -> Scan {
        let mut scan = self.context.disk.scan(Some(place).filter(|place| !place.is_empty()));
        self.screen(place, &mut scan);
        scan
    }

    pub(super) fn screen(&mut self, place: &str, scan: &mut Scan) {
        let Some(privacy) = &mut self.privacy else { return };
        let screened = privacy.screen(place, scan, &self.ledger);
        self.touched.extend(screened.rescan);
        // Agents' seats hear alerts too, so this one names no file.
        if screened.has_held {
            self.context.alert(
                "a move or a changed ignore file has uncovered a private file, which stays unshared; \
                 `selvage status` names it, and `selvage share` lets it go",
            );
        }
        self.save_privacy();
    }

    pub(super) fn save_privacy(&mut self) {
        if let Some(Err(error)) = self.privacy.as_mut().map(Privacy::save) {
            let problem = format!("{error}; which files are private may be forgotten at a restart");
            let is_new = !self.context.room.lock().problems().any(|told| told == problem);
            if is_new {
                self.context.alert(problem);
            }
        }
    }

    /// Tells the room which of the host's files are shared on purpose, though they look like secrets.
    pub(super) fn publish_released(&self) {
        let paths = self.privacy.as_ref().map(Privacy::released).unwrap_or_default();
        let mut seat = self.context.room.lock();
        if self.context.is_host && seat.fact::<Released>().unwrap_or_default().paths != paths {
            seat.set_fact(&Released { paths });
        }
    }

    /// Those of these files that this machine shares on purpose.
    pub(super) fn released_among(&self, files: &[FileChange]) -> BTreeSet<RoomPath> {
        self.privacy.as_ref().map(|privacy| privacy.released_among(files)).unwrap_or_default()
    }

    pub(super) fn share(
        &mut self,
        Share { paths }: Share,
        call: &Incoming,
    ) -> Result<Vec<RoomPath>, Refusal> {
        let why = "only the folder's owner shares a held file, with `selvage share`";
        let privacy = self.privacy.as_mut().filter(|_| call.is_local() && !call.on_behalf);
        let shared =
            privacy.ok_or_else(|| Refusal::new(grants::code::DENIED, why))?.release(&paths, &self.ledger)?;
        let memory = &self.ledger.memory;
        let covers_one = |place: &&String| shared.iter().any(|path| is_under(path.as_str(), place));
        let private =
            memory.private.iter().filter(covers_one).map(|it| (it.clone(), Entry::Private as fn(_, _) -> _));
        let withheld = memory
            .withheld
            .iter()
            .filter(covers_one)
            .map(|it| (it.clone(), Entry::Withheld as fn(_, _) -> _));
        for (place, entry) in private.chain(withheld).collect::<Vec<_>>() {
            // The rest of a directory stays as it was.
            let Scan { files, left_out } = self.context.disk.scan(Some(&place));
            let others = files.into_iter().filter(|(path, _)| shared.binary_search(path).is_err());
            self.ledger.record(entry(place, false));
            for other in
                others.map(|(path, _)| path.to_string()).chain(left_out.into_iter().map(|(path, _)| path))
            {
                self.ledger.record(entry(other, true));
            }
        }
        self.touched.extend(shared.iter().map(RoomPath::to_string));
        self.publish_released();
        Ok(shared)
    }

    /// The files that `selvage share` would let go, but for a mirror's own from before it joined.
    pub(super) fn held(&self) -> Vec<Held> {
        let Some(privacy) = &self.privacy else { return Vec::new() };
        let memory = &self.ledger.memory;
        for path in memory.private.iter().take(LOCAL_FILES_READ).filter_map(|path| RoomPath::new(path).ok()) {
            privacy.folder().reason_held(&path);
        }
        let mut held = privacy.held();
        for (path, _) in memory.withheld.iter().flat_map(|place| self.context.disk.scan(Some(place)).files) {
            if memory.is_withheld(path.as_str()) {
                held.insert(path.to_string(), LeftOut::WasPrivate);
            }
        }
        held.into_iter().map(|(path, reason)| Held { path, reason }).collect()
    }

    /// Does something with the proposals that wait here.
    pub(super) fn with_approvals<T>(&mut self, act: impl FnOnce(&mut Approvals, &Context) -> T) -> Option<T> {
        let approvals = self.services.iter_mut().find_map(|service| service.approvals())?;
        Some(act(approvals, &self.context))
    }
}
