//! Working out what one file's change would do, without making it.

use std::{collections::HashSet, ops::Bound};

use selvage_protocol::{
    Author, MAX_LISTED_PATHS, Refusal, RoomPath, Snapshot,
    text::{Delta, Overlap, merge, to_file_text, to_room_text},
};

use super::{Host, announce::is_reformatted};
use crate::{
    disk::{LeftOut, check_text},
    keeper::{
        desk::Desk,
        ledger::edited,
        refusals::{missing, not_shared},
    },
    messages::{Changeset, FileChange, code},
};

/// One file's change, merged and not yet made.
pub(super) struct Plan {
    pub step: Step,
    pub overlaps: Vec<Overlap>,
}

pub(super) enum Step {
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
    pub(super) fn plan(
        &self,
        desk: &Desk,
        change: &FileChange,
        sender: &Author,
        strict: bool,
    ) -> Result<Plan, Refusal> {
        change.paths().try_for_each(|path| self.guard.check(desk, path, sender))?;
        let is_listed = |path: &RoomPath| desk.ledger.known(path.as_str()).is_some();
        let step = match change {
            FileChange::Write { path, base, text, executable } => {
                let moved =
                    (base.is_some() && !is_listed(path)).then(|| self.destination(desk, path)).flatten();
                // The writer may have moved the file too, and made another in its place.
                if moved.is_some() && base.as_ref().is_some_and(|base| is_another_file(base, text)) {
                    return self.plan_write(desk, path, (None, text), *executable, strict);
                }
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
        // The text may come with the room's endings, so only its own base can show a change of them.
        let has_new_format = base.is_some_and(|base| is_reformatted(base, text));
        let after = if base == Some(&before) && snapshot.is_none() {
            text.to_owned()
        } else {
            to_file_text(&edited(&room_text, &merged.delta), if has_new_format { text } else { &before })
        };
        check_text(&after).map_err(|reason| not_shared(path, reason))?;
        let keeps_mode = executable.is_none() || executable == known.stat.map(|stat| stat.executable);
        let step = match after == before && keeps_mode {
            true => Step::Nothing,
            false => put(Some(before), after, snapshot.map(|snapshot| (snapshot, merged.delta))),
        };
        Ok(Plan { step, overlaps: merged.overlaps })
    }
}

/// Refuses a new file where a directory is, or below another file, unless the changeset clears those away.
pub(super) fn check_shape(desk: &Desk, changeset: &Changeset, change: &FileChange) -> Result<(), Refusal> {
    let (path, files) = (change.path().as_str(), &desk.ledger.memory.files);
    if matches!(change, FileChange::Delete { .. }) || files.contains_key(path) {
        return Ok(());
    }
    let stays = |listed: &&str| {
        !changeset.files.iter().any(|other| {
            matches!(other, FileChange::Delete { path, .. } | FileChange::Move { from: path, .. } if path.as_str() == *listed)
        })
    };
    let directory = format!("{path}/");
    let from_directory = files.range::<str, _>((Bound::Included(directory.as_str()), Bound::Unbounded));
    let below =
        from_directory.map(|(listed, _)| listed.as_str()).take_while(|listed| listed.starts_with(&directory));
    let above =
        path.match_indices('/').map(|(end, _)| &path[..end]).filter(|above| files.contains_key(*above));
    match above.chain(below).find(stays) {
        Some(obstacle) => {
            Err(Refusal::new(code::NOT_A_FILE, format!("{path} cannot be a file while {obstacle} is one")))
        }
        None => Ok(()),
    }
}

/// Whether `text` has words, and keeps no line of `base`; or no word, if that was a single line.
fn is_another_file(base: &str, text: &str) -> bool {
    fn pieces(text: &str, by_words: bool) -> HashSet<&str> {
        let pieces = text.split(|at: char| at == '\n' || (by_words && !at.is_alphanumeric()));
        pieces.map(str::trim).filter(|piece| piece.contains(char::is_alphanumeric)).collect()
    }
    let by_words = pieces(base, false).len() < 2;
    let (old, new) = (pieces(base, by_words), pieces(text, by_words));
    !old.is_empty() && !new.is_empty() && old.is_disjoint(&new)
}

fn exists(path: &RoomPath) -> Refusal {
    Refusal::new(code::EXISTS, format!("the room already has a file {path}"))
}
