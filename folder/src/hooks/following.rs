//! An agent's cursor, and the files that have changed since it read them.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use selvage_protocol::{
    Change, Cursor, Event, Events, Origin, Room, RoomPath, Selection, Status,
    text::{Bias, CharOffset},
};
use tokio::time::timeout;

use super::{
    edit,
    step::{Errand, Moment, Tool},
};
use crate::{grants::Access, team::quoted};

const MAX_KNOWN_FILES: usize = 10_000;
const MAX_TOLD_FILES: usize = 8;
const MAX_TOLD_NAMES: usize = 3;

pub(super) struct Following {
    room: Room,
    /// Locked before the room, if both are.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The file that the cursor is in, which is held so that it is live.
    held: Option<RoomPath>,
    /// The line to go to once that file's text has arrived.
    awaited_line: Option<usize>,
    known: HashSet<RoomPath>,
    /// The known files that others have changed, with their names; none if it was removed.
    changed: BTreeMap<RoomPath, BTreeSet<String>>,
}

impl Following {
    pub(super) fn new(room: Room) -> Self {
        Self { room, state: Mutex::default() }
    }

    pub(super) async fn run(self: Arc<Self>, mut events: Events) {
        loop {
            match events.next().await {
                Event::Changed(change) => self.take_change(&change),
                Event::Listing { removed, .. } => {
                    let mut state = self.state.lock();
                    for path in removed.iter() {
                        if state.known.remove(path) {
                            state.changed.insert(path.clone(), BTreeSet::new());
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Goes where a tool reads or writes.
    pub(super) async fn follow_tool(&self, errand: &Errand, tool: &Tool, access: &Access) {
        let is_listed = |path: &RoomPath| self.room.lock().listing().contains(path.as_str());
        let visible = |file| errand.shared.get(file).filter(|path| access.may_read(path.as_str()));
        let written: Vec<_> = tool.written().filter_map(visible).collect();
        if let Moment::After(_) = errand.step.moment {
            let exists = |path: &&RoomPath| errand.root.join(path.as_str()).exists();
            for path in written.into_iter().filter(exists) {
                self.know(path);
                // A new file has no live text whose change would have brought the cursor.
                let is_new = self.room.lock().text(path.as_str()).is_none();
                if is_new {
                    self.go_to_line(path, 0);
                }
            }
            return;
        }
        // Its own moving or deleting of a file is no news to it.
        let going =
            tool.edits.iter().filter(|it| it.moved_to.is_some() || matches!(it.change, edit::Change::Delete));
        for path in going.filter_map(|edit| visible(&edit.file)) {
            self.state.lock().known.remove(path);
        }
        for (file, line) in &tool.reads {
            if let Some(path) = visible(file).filter(|path| is_listed(path)) {
                self.know(path);
                self.state.lock().changed.remove(path);
                self.go_to_line(path, *line);
            }
        }
        for path in written.into_iter().filter(|path| is_listed(path)) {
            // The host reads a file when it becomes live, and a diff needs the text from before.
            if self.room.lock().status() == Status::Live {
                timeout(errand.step.patience() / 2, self.room.open(path)).await.ok();
            }
        }
    }

    /// A short note on what others have changed of the files that the agent knows.
    pub(super) fn take_note(&self, access: &Access) -> Option<String> {
        let mut changed = std::mem::take(&mut self.state.lock().changed);
        changed.retain(|path, _| access.may_read(path.as_str()));
        let mut note = String::from("Since you read them, others have changed these files; read them again:");
        for (path, names) in changed.iter().take(MAX_TOLD_FILES) {
            let names: Vec<_> = names.iter().map(|name| quoted(name)).collect();
            let how =
                if names.is_empty() { "moved or deleted".into() } else { format!("by {}", names.join(", ")) };
            note += &format!("\n  {} {how}", quoted(path.as_str()));
        }
        if changed.len() > MAX_TOLD_FILES {
            note += &format!("\n  and {} more", changed.len() - MAX_TOLD_FILES);
        }
        (!changed.is_empty()).then_some(note)
    }

    fn know(&self, path: &RoomPath) {
        let known = &mut self.state.lock().known;
        if known.len() < MAX_KNOWN_FILES {
            known.insert(path.clone());
        }
    }

    fn take_change(&self, change: &Change) {
        let me = self.room.lock().me().id;
        let mut state = self.state.lock();
        if change.before.is_none() {
            let is_held = state.held.as_ref() == Some(&change.path);
            if let Some(line) = state.awaited_line.filter(|_| is_held) {
                self.point_at_line(&mut state, &change.path, line);
            }
        } else if change.author.as_ref().is_some_and(|author| author.id == me) {
            if let (Origin::Changeset(_), Some(end)) = (&change.origin, change.delta.end()) {
                let later = self.room.lock().changes_since(change.path.as_str(), &change.after);
                let end = later.map_or(end, |later| later.map(end, Bias::Before));
                self.point(&mut state, &change.path, Some(end));
            }
        } else if change.origin != Origin::Own && state.known.contains(&change.path) {
            let names = state.changed.entry(change.path.clone()).or_default();
            if names.len() < MAX_TOLD_NAMES {
                names.insert(change.author.as_ref().map_or("someone", |author| &author.name).to_owned());
            }
        }
    }

    fn go_to_line(&self, path: &RoomPath, line: usize) {
        self.point_at_line(&mut self.state.lock(), path, line);
    }

    fn point_at_line(&self, state: &mut State, path: &RoomPath, line: usize) {
        let snapshot = self.room.lock().text(path.as_str());
        let at = snapshot.map(|it| CharOffset(it.text.line_to_char(line.min(it.text.len_lines() - 1))));
        self.point(state, path, at);
        state.awaited_line = at.is_none().then_some(line);
    }

    fn point(&self, state: &mut State, path: &RoomPath, at: Option<CharOffset>) {
        let mut seat = self.room.lock();
        if state.held.as_ref() != Some(path) {
            seat.hold(path);
            state.held.replace(path.clone()).iter().for_each(|earlier| seat.release(earlier));
        }
        state.awaited_line = None;
        seat.set_cursor(Some(Cursor { path: path.clone(), selection: at.map(Selection::caret) }));
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        self.state.get_mut().held.iter().for_each(|path| self.room.lock().release(path));
    }
}
