//! Working out what one file's change would do, without making it.

use std::{collections::HashSet, ops::Bound};

use selvage_protocol::{
    Author, MAX_LISTED_PATHS, Refusal, RoomPath, Snapshot,
    text::{Delta, Merged, to_file_text, to_room_text},
};

use super::{Host, announce::is_reformatted};
use crate::{
    disk::{LeftOut, check_text},
    keeper::{
        conflicts::{Choice, Side},
        desk::Desk,
        likeness::Bag,
        refusals::{missing, not_shared},
        vanished::displacing_moves,
    },
    messages::{Changeset, ConflictKind, FileChange, code},
};

/// One file's change, merged and not yet made.
pub(super) struct Plan {
    pub step: Step,
    /// The file that it lands in, which may have moved since the change was made.
    pub path: RoomPath,
    pub merged: Merged,
    /// What is left for someone to choose.
    pub choice: Option<Choice>,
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
    /// A move that cannot be made. Changes that use its new name still reach the file.
    Alias {
        name: RoomPath,
        of: RoomPath,
    },
}

impl Plan {
    fn of(path: &RoomPath, step: Step, choice: Option<Choice>) -> Self {
        Self { step, path: path.clone(), merged: Merged::default(), choice }
    }
}

impl Host {
    pub(super) fn plan(
        &self,
        desk: &Desk,
        changeset: &Changeset,
        change: &FileChange,
        sender: &Author,
    ) -> Result<Plan, Refusal> {
        change.paths().try_for_each(|path| self.guard.check(desk, path, sender))?;
        match change {
            FileChange::Write { path, base, text, executable } => {
                let doubt = changeset.doubts.get(path).map(String::as_str);
                let moved = base.as_ref().and_then(|base| self.moved_away(desk, path, base));
                // The writer may have moved the file too, and made another in its place.
                let is_another =
                    moved.is_some() && base.as_ref().is_some_and(|base| is_another_file(base, text));
                let (path, base) =
                    if is_another { (path, None) } else { (moved.as_ref().unwrap_or(path), base.as_deref()) };
                self.guard.check(desk, path, sender)?;
                let side =
                    Side { base: base.unwrap_or_default(), text, doubt, may_repeat: changeset.may_repeat };
                check_text(text).map_err(|reason| not_shared(path, reason))?;
                match is_listed(desk, path) {
                    true => Self::plan_write(desk, changeset, path, (base.is_none(), side), *executable),
                    false => self.plan_creation(desk, changeset, path, (base.is_some(), text), *executable),
                }
            }
            FileChange::Delete { path, base } => self.plan_deletion(desk, changeset, path, base.as_deref()),
            FileChange::Move { from, to } => self.plan_move(desk, changeset, from, to),
        }
    }

    /// Where the file that held `base` is now, if it is no longer at `path`.
    fn moved_away(&self, desk: &Desk, path: &RoomPath, base: &str) -> Option<RoomPath> {
        let destination = self.destination(desk, path).filter(|destination| destination != path)?;
        let is_like = |path| {
            Self::current_text(desk, path).is_some_and(|it| Bag::lines(&it).resembles(&Bag::lines(base)))
        };
        (!is_listed(desk, path) || (is_like(&destination) && !is_like(path))).then_some(destination)
    }

    fn plan_deletion(
        &self,
        desk: &Desk,
        changeset: &Changeset,
        path: &RoomPath,
        base: Option<&str>,
    ) -> Result<Plan, Refusal> {
        let conflict = |path, text: &str| {
            let choice =
                Choice { kind: ConflictKind::Deletion, kept: Some(to_room_text(text).into()), other: None };
            Ok(Plan::of(path, Step::Nothing, Some(choice)))
        };
        match Self::current_text(desk, path).filter(|_| is_listed(desk, path)) {
            Some(text) if base.is_none_or(|base| to_room_text(base) == to_room_text(&text)) => {
                Ok(Plan::of(path, Step::Delete { path: path.clone(), text }, None))
            }
            Some(_) if changeset.strict => {
                Err(Refusal::new(code::OVERLAP, format!("{path} was changed in the room, and deleted here")))
            }
            Some(text) => conflict(path, &text),
            None if base.is_none() => {
                Err(self.require_listed(desk, path).err().unwrap_or_else(|| missing(path)))
            }
            None => match self.destination(desk, path).filter(|_| changeset.is_from_disk()) {
                Some(moved) => conflict(&moved, &Self::current_text(desk, &moved).unwrap_or_default()),
                // Whoever saw the file has the same deletion as someone else, which counts once.
                None => Ok(Plan::of(path, Step::Nothing, None)),
            },
        }
    }

    fn plan_move(
        &self,
        desk: &Desk,
        changeset: &Changeset,
        from: &RoomPath,
        to: &RoomPath,
    ) -> Result<Plan, Refusal> {
        let alias = |choice| Ok(Plan::of(to, Step::Alias { name: to.clone(), of: from.clone() }, choice));
        let text = |path| Self::current_text(desk, path).map(|text| to_room_text(&text).into_owned());
        if !is_listed(desk, from) && self.destination(desk, from).as_ref() == Some(to) {
            return Ok(Plan::of(to, Step::Nothing, None));
        } else if !is_listed(desk, from) && changeset.is_from_disk() && self.require_free(desk, to).is_ok() {
            return alias(None);
        }
        self.require_listed(desk, from)?;
        if is_listed(desk, to) && changeset.is_from_disk() {
            return alias(Some(Choice { kind: ConflictKind::Text, kept: text(to), other: text(from) }));
        } else if is_listed(desk, to) {
            return Err(exists(to));
        }
        self.require_free(desk, to)?;
        if changeset.is_from_disk() && obstacles(desk, to).next().is_some() {
            return alias(Some(Choice { kind: ConflictKind::FileAndFolder, kept: None, other: text(from) }));
        }
        Ok(Plan::of(to, Step::Move { from: from.clone(), to: to.clone() }, None))
    }

    fn plan_creation(
        &self,
        desk: &Desk,
        changeset: &Changeset,
        path: &RoomPath,
        (has_base, text): (bool, &str),
        executable: Option<bool>,
    ) -> Result<Plan, Refusal> {
        self.require_free(desk, path)?;
        if desk.ledger.memory.files.len() >= MAX_LISTED_PATHS {
            return Err(not_shared(path, LeftOut::ListingFull));
        }
        let conflict = |kind| Ok(Plan::of(path, Step::Nothing, Some(Choice::of_absent(kind, text))));
        match (has_base, changeset.is_from_disk()) {
            (true, true) => conflict(ConflictKind::EditOfDeleted),
            (true, false) => {
                Err(Refusal::new(Refusal::MISSING, format!("{path} has been deleted from the room")))
            }
            (false, true) if obstacles(desk, path).next().is_some() => conflict(ConflictKind::FileAndFolder),
            (false, _) => {
                let put = Step::Put {
                    path: path.clone(),
                    before: None,
                    after: text.into(),
                    executable,
                    live: None,
                };
                Ok(Plan::of(path, put, None))
            }
        }
    }

    /// With `is_new`, its writer knew of no file there.
    fn plan_write(
        desk: &Desk,
        changeset: &Changeset,
        path: &RoomPath,
        (is_new, side): (bool, Side),
        executable: Option<bool>,
    ) -> Result<Plan, Refusal> {
        let Side { base, text, .. } = side;
        let snapshot = desk.text(path).filter(|_| desk.ledger.memory.live_bases.contains_key(path));
        let before = match (&snapshot, desk.ledger.memory.live_bases.get(path)) {
            (Some(snapshot), Some(on_disk)) => to_file_text(&snapshot.text.to_string(), on_disk),
            _ => Self::current_text(desk, path).ok_or_else(|| missing(path))?,
        };
        let room_text = snapshot
            .as_ref()
            .map_or_else(|| to_room_text(&before).into_owned(), |live| live.text.to_string());
        if is_new && room_text != to_room_text(text) {
            if changeset.strict {
                return Err(exists(path));
            }
            if !side.may_repeat && !may_be_joined(path, &room_text, text) {
                let other = Some(to_room_text(text).into_owned());
                let choice = Choice { kind: ConflictKind::Text, kept: Some(room_text), other };
                return Ok(Plan::of(path, Step::Nothing, Some(choice)));
            }
        }
        let (merged, choice) = side.merge_into(path, &room_text);
        // The text may come with the room's endings, so only its own base can show a change of them.
        let has_new_format = !is_new && is_reformatted(base, text);
        let after = if !is_new && base == before && snapshot.is_none() {
            text.to_owned()
        } else {
            to_file_text(&merged.text, if has_new_format { text } else { &before })
        };
        check_text(&after).map_err(|reason| not_shared(path, reason))?;
        let keeps_mode =
            executable.is_none() || executable == desk.ledger.stat(path).map(|stat| stat.executable);
        let live = snapshot.map(|snapshot| (snapshot, merged.delta.clone()));
        let step = match after == before && keeps_mode {
            true => Step::Nothing,
            false => Step::Put { path: path.clone(), before: Some(before), after, executable, live },
        };
        Ok(Plan { step, path: path.clone(), merged, choice })
    }
}

/// Where the sender has moved a file and given its name to another, takes the room's edits along with it.
pub(super) fn carry_edits_along(desk: &Desk, changes: &mut [FileChange]) {
    let texts = changes.iter().map(|change| match change {
        FileChange::Write { base, text, .. } => (base.as_deref(), Some(text.as_str())),
        FileChange::Delete { base, .. } => (base.as_deref(), None),
        FileChange::Move { .. } => (None, None),
    });
    for (from, to) in displacing_moves(&texts.collect::<Vec<_>>()) {
        let Ok([source, FileChange::Write { text, .. }]) = changes.get_disjoint_mut([from, to]) else {
            continue;
        };
        let (FileChange::Write { path, base: Some(base), .. }
        | FileChange::Delete { path, base: Some(base) }) = source
        else {
            continue;
        };
        let is_edited = |now: &String| now != base && Bag::lines(now).resembles(&Bag::lines(base));
        let Some(now) = Host::current_text(desk, path).filter(is_edited) else { continue };
        let (merged, choice) = Side::new(base, text).merge_into(path, &to_room_text(&now));
        // Should the other half be refused, the edits are nowhere else.
        if choice.is_none() && desk.put_in_trash(path, &now, "moved, and another file took its name").is_ok()
        {
            (*text, *base) = (to_file_text(&merged.text, text), now);
        }
    }
}

fn is_listed(desk: &Desk, path: &RoomPath) -> bool {
    desk.ledger.known(path.as_str()).is_some()
}

/// The files that keep `path` from being one: those below it, and one that has a directory's name above it.
pub(super) fn obstacles<'a>(desk: &'a Desk, path: &'a RoomPath) -> impl Iterator<Item = &'a RoomPath> {
    let (path, files) = (path.as_str(), &desk.ledger.memory.files);
    let directory = format!("{path}/");
    let from_directory = files.range::<str, _>((Bound::Included(directory.as_str()), Bound::Unbounded));
    let below = from_directory.take_while(move |(listed, _)| listed.as_str().starts_with(&directory));
    let above = path.match_indices('/').filter_map(|(end, _)| files.get_key_value(&path[..end]));
    above.chain(below).map(|(listed, _)| listed)
}

/// Refuses a new file where a directory is, or below another file, unless the changeset clears those away.
pub(super) fn check_shape(desk: &Desk, changeset: &Changeset, change: &FileChange) -> Result<(), Refusal> {
    let path = change.path();
    if matches!(change, FileChange::Delete { .. }) || is_listed(desk, path) {
        return Ok(());
    }
    let stays = |listed: &&RoomPath| {
        !changeset.files.iter().any(|other| {
            matches!(other, FileChange::Delete { path, .. } | FileChange::Move { from: path, .. } if path == *listed)
        })
    };
    match obstacles(desk, path).find(stays) {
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

/// Whether two versions of one new file make sense one after the other. Two programs would not.
fn may_be_joined(path: &RoomPath, one: &str, other: &str) -> bool {
    let name = path.as_str().rsplit('/').next().unwrap_or_default().trim_start_matches('.').to_lowercase();
    let is_prose = match name.rsplit_once('.') {
        Some((_, extension)) => ["txt", "md", "markdown", "rst", "adoc", "org", "log"].contains(&extension),
        None => !name.ends_with("file") && !one.starts_with("#!") && !other.starts_with("#!"),
    };
    one.is_empty() || other.is_empty() || (is_prose && Bag::lines(one).shared_with(&Bag::lines(other)) == 0)
}

fn exists(path: &RoomPath) -> Refusal {
    Refusal::new(code::EXISTS, format!("the room already has a file {path}"))
}
