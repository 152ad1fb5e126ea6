//! Bringing the room's files down to a mirror's disk.

use std::{collections::BTreeMap, mem};

use selvage_protocol::{RoomPath, Status, text::to_file_text};

use super::{Mirror, RETRY, fetching::Fetching};
use crate::{
    disk::{DiskError, Expect},
    download::SMALL_DOWNLOAD_BYTES,
    keeper::{desk::Desk, ledger::Entry, write_back::Replacing},
    messages::{FilesChanged, OnDisk, Version},
    store::TextHash,
};

/// One download holds at most this much, which bounds memory and fits a new connection's burst.
const DOWNLOAD_BYTES: u64 = 32 << 20;
/// Up to this many files at once are each made to survive a power cut.
pub(super) const DURABLE_FILES: usize = 16;
/// Texts that came with notices and wait to be written, as on a paused mirror. Past this they are fetched.
const INLINE_BYTES: usize = 16 << 20;
/// What a notice does not say is assumed of a file's size.
const ASSUMED_SIZE: u64 = 16 << 10;

impl Mirror {
    pub(super) fn take_notice(&mut self, desk: &mut Desk, notice: FilesChanged) {
        match self.revision {
            Some(revision) if notice.revision <= revision => return,
            Some(revision) if notice.revision == revision + 1 => self.revision = Some(notice.revision),
            _ => return self.revision = None,
        }
        if self.inline.values().map(String::len).sum::<usize>() > INLINE_BYTES {
            self.inline.clear();
        }
        for file in notice.files {
            self.inline.remove(&file.path);
            if let Some(from) = file.moved_from {
                self.remote.remove(&from);
                self.follow_move(desk, &from, &file.path);
                self.stale.insert(from);
            }
            match file.after {
                Some(hash) => {
                    let size = file.text.as_ref().map_or(ASSUMED_SIZE, |text| text.len() as u64);
                    self.remote
                        .insert(file.path.clone(), Version { hash, size, executable: file.executable });
                }
                None => drop(self.remote.remove(&file.path)),
            }
            if let Some(text) = file.text {
                self.inline.insert(file.path.clone(), text);
            }
            if file.is_reformatted {
                self.reformatted.insert(file.path.clone());
            }
            self.stale.insert(file.path);
        }
    }

    /// Moving the file keeps its line endings, and saves fetching it.
    fn follow_move(&mut self, desk: &mut Desk, from: &RoomPath, to: &RoomPath) {
        let is_movable = self.question.is_none()
            && self.admits(desk, to)
            && ![from, to].iter().any(|path| self.asks_about(desk, path))
            && !self.is_unpublished(desk, from)
            && !self.is_unpublished(desk, to)
            && desk.ledger.known(to.as_str()).is_none();
        let Some(base) = desk.ledger.base(from.as_str()).filter(|_| is_movable) else { return };
        if desk.context.disk.read(from).ok().flatten().is_none_or(|file| file.text != base) {
            return;
        }
        desk.withhold_ignored(from);
        desk.withhold_ignored(to);
        desk.ledger.intend(to, &base);
        match desk.ledger.commit().ok().and_then(|()| desk.context.disk.rename(from, to).ok()) {
            Some(stat) => {
                desk.ledger.settle(to, &base, Some(stat), false);
                desk.forget(from);
                Self::note_received(desk, [from, to]);
                desk.defer(to, std::time::Duration::ZERO);
            }
            None => desk.ledger.record(Entry::Intend(to.clone(), None)),
        }
    }

    /// Git must not bring back, or clean away, what others have moved or deleted.
    pub(super) fn note_received<const N: usize>(desk: &mut Desk, paths: [&RoomPath; N]) {
        if desk.ledger.memory.checkout.head().is_some() {
            desk.ledger.record_all(paths.map(|path| Entry::Received(path.clone(), None)));
        }
    }

    pub(super) fn may_write_live(&self, desk: &Desk) -> bool {
        let status = desk.context.room.lock().status();
        let is_planned = desk.ledger.memory.folder_id.is_some() && !self.is_planning();
        is_planned
            && self.question.is_none()
            && (status == Status::HostAway
                || self.is_current(desk)
                || matches!(status, Status::Offline(_) | Status::Ended(_)))
    }

    pub(super) fn bring_down(&mut self, desk: &mut Desk, flushes: bool) {
        if self.is_current(desk) {
            self.take_small_download(desk);
            self.update_stale(desk);
        }
        if !self.may_write_live(desk) {
            return;
        }

        for path in desk.take_dirty(flushes) {
            let is_mirrored = self.remote.contains_key(&path) && desk.ledger.known(path.as_str()).is_some();
            if self.is_unpublished(desk, &path) {
                self.stale.insert(path);
            } else if let Some(snapshot) =
                desk.text(&path).filter(|_| is_mirrored && !self.unseeded.contains(&path))
                && !self.must_ask_for_typing(desk, &path, &snapshot)
            {
                desk.write_back(&path, &snapshot, flushes);
            }
        }
    }

    fn update_stale(&mut self, desk: &mut Desk) {
        let is_downloading = self.fetching.as_ref().is_some_and(Fetching::is_large);
        if self.stale.is_empty()
            || self.retry.is_some()
            || (is_downloading && self.stale.len() > DURABLE_FILES)
        {
            return;
        }
        let durable = self.stale.len() <= DURABLE_FILES;
        // Deletions come first, since a file may be taking the place of a directory.
        let (offered, withdrawn): (Vec<_>, Vec<_>) =
            mem::take(&mut self.stale).into_iter().partition(|path| self.is_offered(desk, path));
        let (mut wanted, mut wanted_bytes) = (BTreeMap::new(), 0);
        for path in withdrawn.into_iter().chain(offered) {
            let is_fetching =
                self.fetching.as_ref().is_some_and(|fetching| fetching.files.contains_key(&path));
            if is_fetching || self.is_unpublished(desk, &path) {
                self.stale.insert(path);
            } else if let Some(version) = self.update(desk, &path, durable) {
                if self.fetching.is_none() && wanted_bytes < DOWNLOAD_BYTES {
                    wanted_bytes += version.size + 64;
                    wanted.insert(path, version);
                } else {
                    self.stale.insert(path);
                }
            }
        }
        if !wanted.is_empty() {
            self.start_fetching(desk, wanted, wanted_bytes <= SMALL_DOWNLOAD_BYTES);
        }
    }

    /// Answers the version to fetch, if that is what it takes.
    fn update(&mut self, desk: &mut Desk, path: &RoomPath, durable: bool) -> Option<Version> {
        let (known, inline) = (desk.ledger.known(path.as_str()), self.inline.remove(path));
        if !self.admits(desk, path) {
            if known.is_some() {
                desk.forget(path);
            }
            return None;
        }
        if !self.is_offered(desk, path) {
            if let Some(known) = known {
                self.remove(desk, path, known.stat.map_or(Expect::Absent, Expect::Stat));
            }
            return None;
        }
        let version = *self.remote.get(path)?;
        let live =
            desk.text(path).filter(|_| !self.unseeded.contains(path) && !self.reformatted.contains(path));
        let is_mode_right = self.holding.is_some()
            || known.and_then(|known| known.stat).is_some_and(|stat| stat.executable == version.executable);
        let text = match (known, live) {
            (Some(_), Some(_)) if is_mode_right => {
                desk.mark_dirty(path);
                return None;
            }
            (Some(known), None) if known.hash == Some(version.hash) && is_mode_right => {
                self.resume_typing(desk, path);
                return None;
            }
            (Some(_), Some(live)) => Some(to_file_text(
                &live.text.to_string(),
                &desk.ledger.base(path.as_str()).unwrap_or_default(),
            )),
            (None, Some(live)) if self.holding.is_some() => Some(live.text.to_string()),
            _ => inline
                .filter(|text| TextHash::of(text) == version.hash)
                .or_else(|| desk.ledger.version(version.hash)),
        };
        match text {
            Some(text) => self.write(desk, path, &text, durable),
            None => return self.holding.is_none().then_some(version),
        }
        None
    }

    /// The file has the host's version, to which whatever has been typed since is still to be added.
    fn resume_typing(&mut self, desk: &mut Desk, path: &RoomPath) {
        self.reformatted.remove(path);
        if desk.text(path).is_some() {
            desk.mark_dirty(path);
        }
    }

    pub(super) fn write(&mut self, desk: &mut Desk, path: &RoomPath, text: &str, durable: bool) {
        if self.must_ask(desk, path, Some(text)) {
            return;
        }
        let executable =
            self.remote.get(path).filter(|_| self.holding.is_none()).map(|version| version.executable);
        let how = Replacing { is_live: false, executable, durable };
        let written = self.keep_what_is_there(desk, path, text).and_then(|()| desk.replace(path, text, how));
        let outcome = match written {
            Ok(_) => {
                self.resume_typing(desk, path);
                OnDisk::Written
            }
            Err(DiskError::Changed) => {
                self.changed.insert(path.clone());
                self.stale.insert(path.clone());
                desk.look_again(path);
                return;
            }
            Err(DiskError::LeftOut(reason)) => OnDisk::Refused(format!("what is there is {reason}")),
            Err(error) if error.is_in_the_way() => {
                self.blocked.insert(path.clone());
                OnDisk::Refused("a file and a folder here would have the same name".to_owned())
            }
            Err(error) => {
                self.stale.insert(path.clone());
                self.retry = Some(desk.context.now + RETRY);
                OnDisk::Refused(error.to_string())
            }
        };
        desk.note_on_disk(path, &outcome);
    }

    /// A private file, or typing that this room's past lacks, is about to be replaced unmerged.
    fn keep_what_is_there(&self, desk: &mut Desk, path: &RoomPath, text: &str) -> Result<(), DiskError> {
        let was_live = desk.ledger.memory.live_bases.contains_key(path) && desk.text(path).is_none();
        if !was_live && !desk.ledger.memory.is_private(path.as_str()) {
            return Ok(());
        }
        let Some(file) = desk.context.disk.read(path)? else { return Ok(()) };
        if was_live && desk.ledger.known(path.as_str()).and_then(|known| known.stat) != Some(file.stat) {
            return Err(DiskError::Changed);
        }
        if file.text != text {
            let kept = match was_live {
                true => desk.put_in_trash(path, &file.text, "replaced by the text of a new room").map(drop),
                false => desk.discard(
                    path,
                    &file.text,
                    "the room now has a file of this name, which replaced yours",
                ),
            };
            kept.map_err(std::io::Error::other)?;
        }
        desk.ledger.settle(path, &file.text, Some(file.stat), false);
        Ok(())
    }

    pub(super) fn remove(&mut self, desk: &mut Desk, path: &RoomPath, expect: Expect) {
        if self.must_ask(desk, path, None) {
            return;
        }
        desk.withhold_ignored(path);
        let kept =
            desk.ledger.base(path.as_str()).map(|text| desk.put_in_trash(path, &text, "deleted in the room"));
        let removed = kept.transpose().map_err(|error| DiskError::Io(std::io::Error::other(error)));
        match removed.and_then(|_| desk.context.disk.remove(path, expect)) {
            Ok(()) | Err(DiskError::LeftOut(_)) => {
                desk.forget(path);
                Self::note_received(desk, [path]);
                self.stale.append(&mut self.blocked);
            }
            Err(DiskError::Changed) => {
                self.changed.insert(path.clone());
                self.stale.insert(path.clone());
                desk.touched.insert(path.to_string());
            }
            Err(error) => {
                self.stale.insert(path.clone());
                self.retry = Some(desk.context.now + RETRY);
                desk.note_on_disk(path, &OnDisk::Refused(error.to_string()));
            }
        }
    }
}
