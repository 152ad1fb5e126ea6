//! Keeping guests from the files that are not theirs to change.
//!
//! Our own seats refuse such an edit. Another client's arrives all the same, so it is taken out of
//! the text again, and the text is not written while it holds anything unchecked.

use std::collections::BTreeMap;

use selvage_protocol::{
    Admission, Author, Change, Glob, Origin, Refusal, RoomPath, SeatKind, Snapshot,
    text::{Bias, Delta, to_room_text},
    unique_id,
};

use crate::{
    disk::{RUNS_UNASKED, runs_unasked},
    keeper::desk::Desk,
};

/// The globs of the paths that guests may not change.
pub(super) fn protected_globs(
    read_only_paths: &[String],
    allow_config: bool,
) -> Result<Vec<String>, Refusal> {
    let refuse = |why: String| Refusal::new(Refusal::BAD_REQUEST, format!("--read-only-paths: {why}"));
    let most = Admission::MAX_PROTECTED - 1;
    if read_only_paths.len() > most {
        return Err(refuse(format!("give at most {most}; name their folder, or put the glob in quotes")));
    }
    // As in an ignore file, whatever names a directory covers its files.
    let with_contents = |given: &String| {
        let glob =
            Glob::at_any_depth(given).and_then(|glob| Glob::new(&format!("{}{{,/**}}", glob.as_str())));
        glob.map(String::from).map_err(|error| refuse(format!("{given:?}: {error}")))
    };
    let configuration = (!allow_config).then(|| Ok(format!("**/{{{}}}", RUNS_UNASKED.join(","))));
    read_only_paths.iter().map(with_contents).chain(configuration).collect()
}

pub(super) struct Guard {
    allow_config: bool,
    watched: BTreeMap<RoomPath, Watched>,
}

struct Watched {
    /// The text as far as its changes have been inspected.
    inspected: Snapshot,
    /// From there to the text without what was not allowed.
    cure: Delta,
    culprit: Option<(Author, Refusal)>,
}

impl Guard {
    pub(super) fn new(allow_config: bool) -> Self {
        Self { allow_config, watched: BTreeMap::new() }
    }

    pub(super) fn check(&self, desk: &Desk, path: &RoomPath, writer: &Author) -> Result<(), Refusal> {
        let why = if desk.is_own(&writer.id) {
            return Ok(());
        } else if !self.allow_config && runs_unasked(path.as_str()) {
            "editors and agents run it unasked, and the host did not pass --allow-config"
        } else if desk.context.room.lock().is_protected(path.as_str(), &writer.id) {
            "the host has made it read-only for guests"
        } else {
            return Ok(());
        };
        Err(Refusal::new(Refusal::READ_ONLY, format!("{path} cannot be changed: {why}")))
    }

    fn covers(&self, desk: &Desk, path: &RoomPath) -> bool {
        (!self.allow_config && runs_unasked(path.as_str()))
            || desk.context.room.lock().is_protected(path.as_str(), "")
    }

    /// The host's own changesets were checked before they were applied.
    pub(super) fn inspect(&mut self, desk: &mut Desk, change: &Change) {
        let is_typed = change.before.is_some() && matches!(change.origin, Origin::Peer | Origin::History);
        let writer = || change.author.clone().unwrap_or_else(nobody);
        if is_typed && !desk.is_own(&writer().id) {
            desk.withhold_ignored(&change.path);
        }
        if !self.covers(desk, &change.path) || !desk.ledger.memory.live_bases.contains_key(&change.path) {
            return;
        }
        let watched =
            self.watched.entry(change.path.clone()).or_insert_with(|| Watched::clean(&change.after));
        if change.after.revision() < watched.inspected.revision() {
            return;
        }
        let refusal = is_typed.then(|| self.check(desk, &change.path, &writer()).err()).flatten();
        let Some(watched) = self.watched.get_mut(&change.path) else { return };
        watched.cure = match refusal.zip(change.before.as_ref()) {
            Some((refusal, before)) => {
                watched.culprit = Some((writer(), refusal));
                change.delta.invert(&before.text).compose(&watched.cure)
            }
            None => watched.cure.transform(&change.delta, Bias::Before),
        };
        watched.inspected = change.after.clone();
    }

    /// When changes have gone uninspected, only what is on the disk can be trusted.
    pub(super) fn review(&mut self, desk: &Desk, path: &RoomPath) {
        let base = desk.ledger.memory.live_bases.get(path).filter(|_| self.covers(desk, path));
        let Some((base, snapshot)) = base.zip(desk.text(path)) else { return };
        let text = snapshot.text.to_string();
        let cure = Delta::between(&text, &to_room_text(base));
        if !cure.is_empty() {
            desk.complain(desk.discard(
                path,
                &text,
                "it is read-only for guests, and it is unknown who changed it",
            ));
        }
        self.watched.insert(path.clone(), Watched { cure, ..Watched::clean(&snapshot) });
    }

    pub(super) fn has_passed(&self, desk: &Desk, path: &RoomPath, snapshot: &Snapshot) -> bool {
        let is_clean = |watched: &Watched| {
            watched.cure.is_empty() && watched.inspected.revision() == snapshot.revision()
        };
        self.watched.get(path).map_or_else(|| !self.covers(desk, path), is_clean)
    }

    /// Answers the files in which something was put back, with why.
    pub(super) fn put_back(&mut self, desk: &mut Desk) -> BTreeMap<RoomPath, Refusal> {
        let mut refusals = BTreeMap::new();
        for (path, watched) in self.watched.iter_mut().filter(|(_, watched)| !watched.cure.is_empty()) {
            // Later changes are still to be inspected, and bring it here again.
            if desk.text(path).is_none_or(|now| now.revision() != watched.inspected.revision()) {
                continue;
            }
            let host = desk.context.room.lock().me();
            if desk.edit((&host, &unique_id()), path, (&watched.inspected, &watched.cure), |_| {}).is_err() {
                continue;
            }
            watched.cure = Delta::default();
            if let Some((author, refusal)) = watched.culprit.take() {
                desk.context.alert(format!("put back an edit by {}: {refusal}", author.name));
                desk.tell_refused(&author, path, &refusal);
                refusals.insert(path.clone(), refusal);
            }
        }
        refusals
    }
}

impl Watched {
    fn clean(snapshot: &Snapshot) -> Self {
        Self { inspected: snapshot.clone(), cure: Delta::default(), culprit: None }
    }
}

pub(super) fn nobody() -> Author {
    Author { id: String::new(), name: "someone".into(), kind: SeatKind::Other }
}
