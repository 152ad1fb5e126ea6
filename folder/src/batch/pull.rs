//! Bringing the room into a copy without discarding its work.

use std::collections::BTreeSet;

use selvage_protocol::{
    Refusal, RoomPath,
    text::{Syntax, merge_with_markers, to_file_text, to_room_text},
};

use super::{
    Counted, Failure, PrivateCopy, Problem, Report, code, foreign,
    ledger::Base,
    work::{LABELS, marked_lines},
};
use crate::{
    disk::{Disk, DiskError, Expect, File, WriteOptions, is_ignore_file},
    download::download,
    grants::Access,
    messages::{self, GetManifest, Read},
    store::TextHash,
};

/// A file that is being saved at that very moment is tried again.
const WRITE_ATTEMPTS: usize = 3;

/// What a pull did.
#[derive(Default)]
pub(super) struct Pulled {
    pub revision: Option<u64>,
    pub files: Vec<Counted>,
    /// Where the room and the copy's work disagree.
    pub conflicts: Vec<Problem>,
    /// Files that were not brought up to date.
    pub skipped: Vec<Problem>,
}

/// The room's version of a file, with its own line endings.
struct Theirs {
    text: String,
    /// Unknown under a foreign host.
    executable: Option<bool>,
}

impl PrivateCopy {
    /// Merges the room's current files into the copy. Where they overlap uncommitted work, the file
    /// gets conflict markers, and the pull fails with code `overlap` after doing all the rest.
    pub async fn pull(&mut self, access: &Access) -> Result<Report, Box<Failure>> {
        let outcome = async {
            self.check_origin(&access.room).await?;
            self.start_afresh_if_emptied();
            let mut report = self.settle_earlier(access).await?;
            let pulled = self.bring_in(access).await?;
            if !pulled.conflicts.is_empty() {
                let cause = "the room's changes overlap uncommitted work; everything else was pulled";
                return Err(Failure::of_files(cause, pulled.conflicts));
            }
            report.revision = pulled.revision;
            Ok(report.with(pulled))
        };
        let outcome = outcome.await;
        self.conclude(access, outcome)
    }

    pub(super) async fn bring_in(&mut self, access: &Access) -> Result<Pulled, Refusal> {
        let mut pulled = Pulled::default();
        // Without a ledger, the files of an interrupted first pull would pass for a stranger's.
        if self.ledger.files.is_empty() {
            self.save()?;
        }
        self.screened_scan()?;
        let outcome = match access.room.ask(&GetManifest {}).await {
            Ok(manifest) => {
                self.receive_released(access, &manifest);
                let outcome = self.bring_in_manifest(access, manifest.clone(), &mut pulled).await;
                // Only now is it known which of them hold keys.
                self.receive_released(access, &manifest);
                outcome
            }
            Err(refusal) if refusal.code == Refusal::FOREIGN_HOST => {
                self.bring_in_by_holding(access, &mut pulled).await;
                Ok(())
            }
            Err(refusal) => Err(refusal),
        };
        self.save()?;
        if pulled.files.iter().any(|file| is_ignore_file(file.path.as_str())) {
            self.screened_scan()?;
        }
        pulled.files.sort_by(|one, other| one.path.cmp(&other.path));
        outcome.map(|()| pulled)
    }

    async fn bring_in_manifest(
        &mut self,
        access: &Access,
        manifest: messages::Manifest,
        pulled: &mut Pulled,
    ) -> Result<(), Refusal> {
        pulled.revision = Some(manifest.revision);
        let is_waiting = |path| self.ledger.sent.as_ref().is_some_and(|sent| sent.files.contains_key(path));
        let known =
            self.ledger.files.keys().filter(|path| access.may_read(path.as_str()) && !is_waiting(*path));
        let gone: Vec<_> = known.filter(|path| !manifest.files.contains_key(*path)).cloned().collect();
        let mut missing = self.with_work(&gone, &manifest);
        let undecided = missing.iter().map(|file| &file.path);
        let wanted = self.drop_all_but(access, manifest.files.keys().chain(undecided), pulled);
        let versions = wanted.into_iter().filter_map(|path| Some((*manifest.files.get(&path)?, path)));
        let stale = versions.filter(|(version, path)| {
            let base = self.ledger.files.get(path);
            base.is_none_or(|base| (base.hash, base.executable) != (version.hash, version.executable))
        });
        let (stale, mut moved_on) = (stale.map(|(version, path)| (path, version)).collect(), Vec::new());
        download(&access.room, stale, |path, version, text| match text {
            Some(text) => {
                self.follow_move(&mut missing, &path, &text);
                self.take(&path, Some(Theirs { text, executable: Some(version.executable) }), pulled)
            }
            None => moved_on.push((path, version)),
        })
        .await?;

        // These changed again before they were fetched, so their present text is taken instead.
        for (path, version) in moved_on {
            match access.room.ask(&Read { path: path.clone() }).await {
                Ok(text) => {
                    self.follow_move(&mut missing, &path, &text);
                    let earlier = self.ledger.files.get(&path).and_then(|base| self.texts.get(base.hash));
                    let text = to_file_text(&text, &earlier.unwrap_or_default());
                    self.take(&path, Some(Theirs { text, executable: Some(version.executable) }), pulled);
                }
                Err(refusal) => pulled.skipped.push(Problem::of_refusal(&path, &refusal)),
            }
        }
        missing.iter().for_each(|file| self.take(&file.path, None, pulled));
        Ok(())
    }

    async fn bring_in_by_holding(&mut self, access: &Access, pulled: &mut Pulled) {
        let listing = access.room.lock().listing().clone();
        let wanted = self.drop_all_but(access, listing.paths().iter(), pulled);
        for (path, text) in foreign::read_all(&access.room, wanted).await {
            match text {
                Ok(text) if self.ledger.files.get(&path).is_some_and(|it| it.hash == TextHash::of(&text)) => {
                }
                Ok(text) => self.take(&path, Some(Theirs { text, executable: None }), pulled),
                Err(refusal) => pulled.skipped.push(Problem::of_refusal(&path, &refusal)),
            }
        }
    }

    /// Takes in the deletions, which may free a name for a directory, and answers what to fetch.
    fn drop_all_but<'a>(
        &mut self,
        access: &Access,
        offered: impl Iterator<Item = &'a RoomPath>,
        pulled: &mut Pulled,
    ) -> Vec<RoomPath> {
        let offered: BTreeSet<_> = offered.filter(|path| access.may_read(path.as_str())).collect();
        // The files of a waiting proposal keep the bases that it was made on.
        let waiting = self.ledger.sent.as_ref().map(|sent| sent.files.clone()).unwrap_or_default();
        let is_gone = |path: &&RoomPath| !offered.contains(path) && !waiting.contains_key(*path);
        for path in self.ledger.files.keys().filter(is_gone).cloned().collect::<Vec<_>>() {
            let mut untold = Pulled::default();
            self.take(&path, None, if access.may_read(path.as_str()) { pulled } else { &mut untold });
        }

        let mut wanted = Vec::new();
        for path in offered.into_iter().filter(|path| !waiting.contains_key(*path)) {
            if self.folder.runs_unasked(path) && !self.ledger.allows_config {
                let why =
                    "tools run such configuration without asking; `selvage pull --allow-config` takes it";
                pulled.skipped.push(Problem::new(path, code::CONFIG, why));
            } else {
                wanted.push(path.clone());
            }
        }
        // These decide which of the others may be written.
        wanted.sort_by_key(|path| !is_ignore_file(path.as_str()));
        wanted
    }

    /// Makes `theirs` the file's base, and merges it in. On failure the old base stays.
    fn take(&mut self, path: &RoomPath, theirs: Option<Theirs>, pulled: &mut Pulled) {
        let mut store = || -> Result<_, Refusal> {
            let earlier = self.ledger.files.get(path).map(|base| self.text(base.hash)).transpose()?;
            Ok((earlier, theirs.as_ref().map(|theirs| self.texts.put(&theirs.text)).transpose()?))
        };
        let (earlier, hash) = match store() {
            Ok(texts) => texts,
            Err(refusal) => return pulled.skipped.push(Problem::of_refusal(path, &refusal)),
        };
        let mut outcome = Err(DiskError::Changed);
        for _ in 0..WRITE_ATTEMPTS {
            if matches!(outcome, Err(DiskError::Changed)) {
                outcome = self.folder.read(path).and_then(|own| match theirs.as_ref().zip(hash) {
                    Some((theirs, hash)) => self.merge_in(path, earlier.as_deref(), own, theirs, hash),
                    None => self.delete(path, earlier.as_deref(), own),
                });
            }
        }
        match outcome {
            Ok((base, conflict)) => {
                self.ledger.set_base(path, base);
                if is_ignore_file(path.as_str()) {
                    self.privacy.note_foreign_change(path.as_str());
                }
                pulled.conflicts.extend(conflict);
                pulled.files.push(Counted::between(
                    path,
                    earlier.as_deref(),
                    theirs.as_ref().map(|it| &*it.text),
                ));
            }
            Err(error) => pulled.skipped.push(Problem::of_disk(path, &error)),
        }
    }

    fn merge_in(
        &self,
        path: &RoomPath,
        earlier: Option<&str>,
        own: Option<File>,
        theirs: &Theirs,
        hash: TextHash,
    ) -> Result<(Option<Base>, Option<Problem>), DiskError> {
        let was_executable = self.ledger.files.get(path).is_some_and(|base| base.executable);
        let executable = theirs.executable.unwrap_or(was_executable);
        let conflict = |why: &str| Problem::new(path, messages::code::OVERLAP, why);
        let (merged, conflict) = match &own {
            None => {
                let why =
                    "you deleted it while the room changed it; it is back, so delete it again or keep it";
                (None, earlier.map(|_| conflict(why)))
            }
            Some(own) if Some(&*own.text) == earlier || own.text == theirs.text => (None, None),
            Some(own) => {
                let sides = [earlier.unwrap_or_default(), &theirs.text, &own.text].map(to_room_text);
                let (merged, overlaps) =
                    merge_with_markers(&sides[0], &sides[1], &sides[2], Syntax::of(path.as_str()), LABELS);
                let why = "the room changed the same lines; both versions are there, between markers";
                let lines = marked_lines(&merged, "");
                let conflict = (!overlaps.is_empty()).then(|| Problem { lines, ..conflict(why) });
                (Some(to_file_text(&merged, &own.text)), conflict)
            }
        };
        let options = WriteOptions {
            modified: None,
            executable: (own.is_none() || executable != was_executable).then_some(executable),
            expect: own.as_ref().map_or(Expect::Absent, |own| Expect::Stat(own.stat)),
            // Uncommitted work is nowhere else.
            durable: merged.is_some(),
            read_only: false,
        };
        let stat = self.folder.write(path, merged.as_ref().unwrap_or(&theirs.text), options)?;
        let is_clean = merged.is_none() && (options.executable.is_some() || stat.executable == executable);
        Ok((Some(Base { hash, executable, stat: is_clean.then_some(stat) }), conflict))
    }

    fn delete(
        &self,
        path: &RoomPath,
        earlier: Option<&str>,
        own: Option<File>,
    ) -> Result<(Option<Base>, Option<Problem>), DiskError> {
        match own {
            Some(own) if Some(&*own.text) != earlier => {
                let why = "the room deleted or moved it while you changed it; yours is kept, and a commit \
                           creates it again";
                Ok((None, Some(Problem::new(path, messages::code::OVERLAP, why))))
            }
            Some(own) => self.folder.remove(path, Expect::Stat(own.stat)).map(|()| (None, None)),
            None => Ok((None, None)),
        }
    }
}
