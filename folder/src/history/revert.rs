//! Taking changes back.

use selvage_protocol::{
    EditError, Refusal, Room, RoomPath,
    text::{Bias, Delta, Rope, to_file_text},
};

use super::{
    FileDiff, Query, Scope, Shared,
    query::{delta_between, pair_by_path},
    state::{State, present, side},
};
use crate::messages::{Changeset, FileChange, code};

/// What a revert does to the room.
#[derive(Default)]
pub(super) struct Plan {
    /// For live texts that stay where they are: the text that each edit was made for, and the edit.
    pub edits: Vec<(RoomPath, Rope, Delta)>,
    /// For the rest, from the present to the past.
    pub files: Vec<FileDiff>,
}

/// Reverts what `query` names, which has been loaded. If the host refuses any file, none changes.
pub(super) async fn revert(shared: &Shared, room: &Room, query: &Query) -> Result<Vec<RoomPath>, Refusal> {
    let live: std::collections::HashSet<RoomPath> = room.lock().live_paths().cloned().collect();
    let (Plan { edits, files }, message) = {
        let state = shared.state.lock();
        (Plan::new(&state, query, |path| live.contains(path)), message(&state, query)?)
    };
    let refused = |path: &RoomPath, error: EditError| {
        Refusal::new(Refusal::READ_ONLY, format!("cannot revert {path}: {error}"))
    };
    for (path, ..) in &edits {
        room.lock().check_write(path.as_str()).map_err(|error| refused(path, error))?;
    }

    let mut changed: Vec<RoomPath> = files.iter().map(|file| file.path.clone()).collect();
    if !files.is_empty() {
        let forms = shared.state.lock().ledger().deleted_forms();
        let files = files.into_iter().flat_map(|file| file_changes(forms.get(&file.path), file));
        let mut changeset = Changeset::new(message, files.collect());
        changeset.strict = true;
        let outcome = room.ask(&changeset).await?;
        if outcome.revision.is_none()
            && let Some(file) =
                outcome.files.iter().find(|file| file.refusal.is_some() || !file.overlaps.is_empty())
        {
            let overlap = Refusal::new(code::OVERLAP, "someone has just changed the same text; try again");
            let why = file.refusal.as_ref().unwrap_or(&overlap);
            return Err(Refusal::new(
                &why.code,
                format!("nothing was reverted, because of {}: {why}", file.path),
            ));
        }
    }
    for (path, base, delta) in edits {
        let mut seat = room.lock();
        let Some(now) = seat.text(path.as_str()) else { continue };
        let delta = delta.transform(&delta_between(&base, &now.text), Bias::Before);
        seat.edit(&path, delta).map_err(|error| refused(&path, error))?;
        changed.push(path);
    }
    changed.sort();
    Ok(changed)
}

impl Plan {
    pub(super) fn new(state: &State, query: &Query, is_live: impl Fn(&RoomPath) -> bool) -> Self {
        let (mut edits, mut files) = (Vec::new(), Vec::new());
        for (trail, undone) in state.reversals(query) {
            match trail.path().filter(|path| undone.path.as_ref() == Some(path) && is_live(path)) {
                Some(_) if trail.text_after(&undone.delta) == trail.text => {}
                Some(path) => edits.push((path.clone(), trail.text.clone(), undone.delta)),
                None => files.push((present(trail), side(trail, undone))),
            }
        }
        Self { edits, files: pair_by_path(files) }
    }
}

fn message(state: &State, query: &Query) -> Result<String, Refusal> {
    let ledger = state.ledger();
    match (query.scope, &query.author) {
        (Scope::Head, _) => Err(Refusal::new(
            Refusal::BAD_REQUEST,
            "cannot revert to Git's HEAD; use `git restore` on the host",
        )),
        (Scope::Entry(id), _) => match ledger.entries.get(&id).filter(|_| id >= ledger.floor) {
            Some(entry) => Ok(format!("Revert: {} {}", entry.name(), entry.summary())),
            None => Err(Refusal::new(Refusal::MISSING, "that change is older than the history that is kept")),
        },
        (_, Some(author)) => {
            let named = ledger
                .entries
                .values()
                .rev()
                .find_map(|entry| entry.who.as_ref().filter(|who| who.id == *author));
            Ok(format!("Revert the changes of {}", named.map_or(author, |who| &who.name)))
        }
        (_, None) => Ok("Revert everyone's changes".to_owned()),
    }
}

/// A deleted file comes back in the `form` that it had.
fn file_changes(form: Option<&String>, file: FileDiff) -> impl Iterator<Item = FileChange> + use<> {
    let FileDiff { path, moved_from, old, new } = file;
    let form = form.filter(|_| old.is_none()).map_or("", String::as_str);
    let moved = moved_from.map(|from| FileChange::Move { from, to: path.clone() });
    let (is_changed, base) = (old != new, old.map(String::from));
    let changed = is_changed.then(|| match new {
        Some(text) => {
            FileChange::Write { path, base, text: to_file_text(&String::from(text), form), executable: None }
        }
        None => FileChange::Delete { path, base },
    });
    moved.into_iter().chain(changed)
}
