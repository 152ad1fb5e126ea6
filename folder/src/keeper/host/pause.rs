//! Asking first, when the host's folder has been emptied or made anew.
//!
//! Meanwhile the room keeps its files, and nothing on the disk is taken in.

use std::collections::BTreeSet;

use selvage_protocol::{Refusal, RoomPath};

use super::Host;
use crate::{
    keeper::{desk::Desk, ledger::Entry, outside::Survey, refusals::disk_refusal, write_back::Replacing},
    store::TextHash,
    team::counted,
};

/// Deleting this many files asks first, if they are also most of the folder.
const MANY_DELETIONS: usize = 20;

#[derive(Default)]
pub(super) struct Pause {
    pub question: Option<String>,
    /// Set until a folder that was made anew has been accepted.
    pub is_replaced: bool,
    is_confirmed: bool,
}

impl Host {
    /// Looks at the disk. Nothing, for as long as what is there needs an answer.
    pub(super) fn survey_unless_paused(&mut self, desk: &mut Desk) -> Option<Survey> {
        let is_reviewing = self.pause.question.is_some() || self.pause.is_replaced;
        if is_reviewing && desk.touched.is_empty() {
            desk.deferred.clear();
            return None;
        } else if is_reviewing {
            desk.touched.insert(String::new());
        }
        let mut survey = desk.survey();
        survey.lost.retain(|path| !desk.is_sparse(path));
        let is_confirmed = std::mem::take(&mut self.pause.is_confirmed);
        self.pause.question = if is_confirmed { None } else { self.doubt(desk, &survey, is_reviewing) };
        if self.pause.question.is_some() {
            return None;
        }
        if std::mem::take(&mut self.pause.is_replaced) {
            desk.note_checkout(desk.git.checkout());
        }
        Some(survey)
    }

    fn doubt(
        &self,
        desk: &Desk,
        Survey { lost, suspects, .. }: &Survey,
        is_reviewing: bool,
    ) -> Option<String> {
        let is_most = lost.len() >= MANY_DELETIONS && lost.len() * 2 > desk.ledger.memory.files.len();
        if !is_reviewing && !is_most && !desk.is_emptied_by(lost) {
            return None;
        }
        if !self.pause.is_replaced && is_gits_doing(desk, lost) {
            return None;
        }
        let differing = suspects.iter().filter(|path| !lost.contains(*path) && differs(desk, path)).count();
        match (self.pause.is_replaced, lost.len()) {
            (_, 0) if differing == 0 => None,
            (false, lost) if differing == 0 => {
                Some(format!("{} were deleted here, and the room still has them", counted(lost, "file")))
            }
            (_, lost) => Some(format!(
                "this folder was emptied or made anew, and {} of the room's are missing or different",
                counted(lost + differing, "file")
            )),
        }
    }

    pub(super) fn resume(&mut self, desk: &mut Desk, publish: bool) -> Result<(), Refusal> {
        if self.pause.question.is_none() {
            return Err(Refusal::new(Refusal::BAD_REQUEST, "this folder is not paused"));
        }
        if !publish {
            desk.touched.insert(String::new());
            for path in desk.survey().suspects {
                self.put_room_back(desk, &path)?;
            }
        }
        self.pause.is_confirmed = true;
        desk.touched.insert(String::new());
        self.follow_disk(desk, true);
        Ok(())
    }

    /// Gives the disk the room's file again. One that the room lacks stays, unshared.
    fn put_room_back(&mut self, desk: &mut Desk, path: &RoomPath) -> Result<(), Refusal> {
        if desk.ledger.known(path.as_str()).is_none() {
            desk.ledger.record(Entry::Private(path.to_string(), true));
            return Ok(());
        }
        let (Some(text), Ok(found)) = (Self::current_text(desk, path), desk.context.disk.read(path)) else {
            return Ok(());
        };
        let is_live = desk.ledger.memory.live_bases.contains_key(path);
        let executable = desk.ledger.stat(path).map(|stat| stat.executable);
        match found {
            None if desk.is_sparse(path) => return Ok(()),
            None => drop(desk.absent.insert(path.clone())),
            Some(_) if !differs(desk, path) => return Ok(()),
            Some(file) => {
                desk.put_in_trash(path, &file.text, "discarded when the host was resumed")?;
                desk.ledger.settle(path, &file.text, Some(file.stat), is_live);
            }
        }
        let how = Replacing { is_live, executable, durable: false };
        desk.replace(path, &text, how).map(drop).map_err(|error| disk_refusal(path, &error))
    }
}

/// Git has moved to a commit that lacks these files.
fn is_gits_doing(desk: &Desk, lost: &BTreeSet<RoomPath>) -> bool {
    let (now, then) = (desk.git.checkout(), &desk.ledger.memory.checkout);
    (now.disturbance_since(then).is_some() || now.head() != then.head())
        && desk.git.uncommitted_files().is_some_and(|changed| !changed.iter().any(|path| lost.contains(path)))
}

fn differs(desk: &Desk, path: &RoomPath) -> bool {
    let hash = desk.ledger.known(path.as_str()).and_then(|known| known.hash);
    let file = || desk.context.disk.read(path).ok().flatten();
    hash.is_some_and(|hash| file().is_some_and(|file| TextHash::of(&file.text) != hash))
}
