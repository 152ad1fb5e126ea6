//! Everything in one run, and the clock that moves it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use selvage_protocol::{
    Link, RoomPath,
    text::{CharOffset, Delta, Rope},
};
use tempfile::TempDir;

use super::{
    editor::Editor,
    network::Network,
    process::Process,
    script::{EDITORS, FIRST_FILES, KEEPERS, PATHS, Step},
};

/// Past the slowest retry, and the request that a returning writer is owed.
const TIME_TO_REST: Duration = Duration::from_secs(36);
const MAX_TURNS_AT_ONE_TIME: usize = 10_000;

pub(super) struct World {
    pub keepers: Vec<Process>,
    pub editors: Vec<Editor>,
    pub network: Network,
    /// Every token that was written, with the name of whoever wrote it.
    pub written: BTreeMap<String, String>,
    /// The tokens that someone saw, and deleted.
    pub deleted: BTreeSet<String>,
    now: Instant,
    link: Option<Link>,
    _state: TempDir,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        selvage_protocol::simulate_randomness(move |bytes| random.fill(bytes));
        // Syncing a journal to a real disk would take most of the time.
        let state = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let now = Instant::now();
        let mut world = Self {
            keepers: (0..KEEPERS).map(|index| Process::new(index, state.path(), now)).collect(),
            editors: Vec::new(),
            network: Network::new(seed, KEEPERS + EDITORS),
            written: BTreeMap::new(),
            deleted: BTreeSet::new(),
            now,
            link: None,
            _state: state,
        };
        for path in PATHS[..FIRST_FILES].iter().flat_map(|path| [*path; 3]) {
            world.take(&Step::Save { keeper: 0, path, line: 0 });
        }
        world.keepers[1..]
            .iter_mut()
            .for_each(|mirror| mirror.restarts_at = Some(now + Duration::from_millis(100)));
        world.run(Duration::from_millis(99));
        let link = world.keepers[0].room.as_ref().unwrap().lock().link().unwrap().clone();
        world.network.keep_room(&link);
        world.editors = (0..EDITORS)
            .map(|index| Editor::new(index, world.now, link.clone(), index == EDITORS - 1))
            .collect();
        world.editors[0].room.lock().hold(&room_path(PATHS[0]));
        world.link = Some(link);
        world.run(Duration::from_millis(400));
        world
    }

    pub(super) fn take(&mut self, step: &Step) {
        let now = self.now;
        match *step {
            Step::Wait { milliseconds } => self.run(Duration::from_millis(milliseconds)),
            Step::Type { editor, path, line } => {
                let insert =
                    |text: &Rope| add_line(text, line, &mut self.written, format!("editor {editor}"));
                self.editors[editor].type_in(now, &room_path(path), insert);
            }
            Step::Erase { editor, path, line } => {
                self.editors[editor]
                    .type_in(now, &room_path(path), |text| remove_line(text, line, &mut self.deleted));
            }
            Step::Save { keeper, path, line } => {
                let insert =
                    |text: &Rope| add_line(text, line, &mut self.written, format!("keeper {keeper}"));
                save(&self.keepers[keeper], &room_path(path), insert);
            }
            Step::SaveWithout { keeper, path, line } => {
                save(&self.keepers[keeper], &room_path(path), |text| {
                    remove_line(text, line, &mut self.deleted)
                });
            }
            Step::Move { keeper, from, to } => {
                self.keepers[keeper].disk.0.lock().rename(&room_path(from), &room_path(to));
            }
            Step::Delete { keeper, path } => {
                let file = self.keepers[keeper].disk.0.lock().remove(&room_path(path));
                self.deleted.extend(file.iter().flat_map(|file| file.text.lines()).map(str::to_owned));
            }
            Step::SetWriter { editor, may_write } => self.set_writer(editor, may_write),
            Step::Drop { seat, for_milliseconds } => {
                self.network.cut(seat, now, Duration::from_millis(for_milliseconds))
            }
            Step::Crash { keeper, after_disk_steps, for_milliseconds } => {
                self.keepers[keeper].downtime = Duration::from_millis(for_milliseconds);
                self.keepers[keeper].disk.0.lock().fuse = Some(after_disk_steps);
                if after_disk_steps == 0 {
                    self.keepers[keeper].kill(now);
                    self.network.unplug(keeper, now);
                }
            }
            Step::CrashRelay => self.network.restart_relay(now, self.link.as_ref().unwrap()),
        }
    }

    /// Lets outages run their course, then mends everything and waits.
    pub(super) fn come_to_rest(&mut self) {
        self.run(Duration::from_secs(1));
        let restart = self.keepers.iter().filter_map(|keeper| keeper.restarts_at).max();
        self.keepers.iter().for_each(|keeper| keeper.disk.0.lock().fuse = None);
        self.run(restart.map_or(Duration::ZERO, |time| time.saturating_duration_since(self.now)));
        self.network.mend();
        self.run(Duration::from_secs(3));
        (0..EDITORS).for_each(|editor| self.set_writer(editor, true));
        self.run(TIME_TO_REST);
    }

    pub(super) fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        for turn in 0.. {
            assert!(turn < MAX_TURNS_AT_ONE_TIME * 10, "something never comes to rest");
            let has_settled = (0..MAX_TURNS_AT_ONE_TIME).any(|_| !self.turn());
            assert!(has_settled, "frames flow without end");
            let next = self.next_deadline().map_or(end, |deadline| deadline.clamp(self.now, end));
            if self.now == end {
                return;
            }
            self.now = next;
        }
    }

    /// Answers whether any frame moved.
    fn turn(&mut self) -> bool {
        let mut has_moved = false;
        for (seat, keeper) in self.keepers.iter_mut().enumerate() {
            if !keeper.work(self.now, self.link.as_ref()) {
                self.network.unplug(seat, self.now);
            }
            has_moved |= keeper.room.as_ref().is_some_and(|room| self.network.exchange(seat, room, self.now));
        }
        for (index, editor) in self.editors.iter_mut().enumerate() {
            editor.work(self.now);
            has_moved |= self.network.exchange(KEEPERS + index, &editor.room, self.now);
        }
        has_moved
    }

    fn next_deadline(&self) -> Option<Instant> {
        let rooms = self
            .keepers
            .iter()
            .flat_map(|keeper| &keeper.room)
            .chain(self.editors.iter().map(|editor| &editor.room));
        (rooms.map(|room| room.lock().deadline(self.now)))
            .chain(self.keepers.iter().map(Process::deadline))
            .chain(self.editors.iter().map(Editor::deadline))
            .chain([self.network.next_arrival()])
            .flatten()
            .min()
    }

    fn set_writer(&mut self, editor: usize, may_write: bool) {
        if let Some(host) = self.keepers[0].room.as_ref().filter(|_| editor < EDITORS - 1) {
            let id = self.editors[editor].room.lock().me().id;
            host.lock().set_writer(&id, may_write);
        }
    }
}

fn room_path(path: &str) -> RoomPath {
    RoomPath::new(path).unwrap()
}

fn save(keeper: &Process, path: &RoomPath, edit: impl FnOnce(&Rope) -> Delta) {
    let mut disk = keeper.disk.0.lock();
    let mut text = Rope::from(disk.files.get(path).map_or("", |file| &file.text));
    edit(&text).apply(&mut text).unwrap();
    disk.put(path, text.into());
}

/// A token is one line of two characters that no other token has, so that a torn one shows.
fn add_line(text: &Rope, line: usize, written: &mut BTreeMap<String, String>, writer: String) -> Delta {
    let token: String = [0x4e00, 0x2_0000]
        .into_iter()
        .filter_map(|first| char::from_u32(first + written.len() as u32))
        .collect();
    let delta =
        Delta::replace(CharOffset(text.line_to_char(line % text.len_lines())), 0, format!("{token}\n"));
    written.insert(token, writer);
    delta
}

fn remove_line(text: &Rope, line: usize, deleted: &mut BTreeSet<String>) -> Delta {
    let line = line % text.len_lines();
    let removed = text.line(line).to_string();
    deleted.insert(removed.trim_end().to_owned());
    Delta::replace(CharOffset(text.line_to_char(line)), removed.chars().count(), "")
}
