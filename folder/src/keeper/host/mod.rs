//! The keeper of a hosted folder.

mod addresses;
mod announce;
mod answers;
mod changeset;
mod displaced;
mod door;
mod follow;
mod git_news;
mod guard;
mod late;
mod live;
mod pause;
mod plan;
mod screening;
mod search;
mod serve;
mod spliced;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

pub(super) use door::Door;
pub(super) use live::{restore, retire_document};
use selvage_protocol::{
    Event, Open, Options, Refusal, Request, RoomPath, SetAside, Status, TypedApart, unique_id,
};
use tokio::sync::Semaphore;

use super::{
    Inbox,
    desk::Desk,
    engine::Side,
    ledger::{Entry, Known},
    refusals::busy,
    service::{Incoming, Responder},
};
use crate::{
    KeeperError,
    disk::{LeftOut, Scan},
    messages::{
        AnswerConflict, Changeset, Fetch, FetchMore, GetManifest, LeftOutGroup, ListConflicts, OnDisk,
        OpenSideRoom, RaiseConflict, Read, ReportBothKept, Resume, Search, ShowConflict, Standing, WriteBack,
    },
};
use displaced::Displaced;
use git_news::GitNews;
use guard::Guard;
use late::Typist;
use pause::Pause;
use spliced::Returns;

/// A folder of up to this many files is read through before it is listed, so that its first listing
/// holds no file that turns out not to be text.
const READ_BEFORE_LISTING: usize = 5000;
const READING_SLICE: Duration = Duration::from_millis(10);
const LEFT_OUT_EXAMPLES: usize = 20;
const SEARCHES_AT_ONCE: usize = 2;
/// Each waiting search holds a list of the files that it is to read.
const MAX_OPEN_SEARCHES: usize = 64;
/// Requests for the manifest wait until a large folder has been read.
const MAX_AWAITED_MANIFESTS: usize = 256;
const SIDE_ROOMS_AT_ONCE: usize = 16;

pub(super) struct Host {
    left_out: BTreeMap<String, LeftOut>,
    /// Files that are listed, and were never read.
    unread: VecDeque<RoomPath>,
    is_listing_stale: bool,
    /// Set while a rewritten text is still on its way out, since its path must not be listed first.
    holds_listing_back: bool,
    /// Unlisted texts that have changed, with when to look at each.
    late: BTreeMap<RoomPath, Instant>,
    late_typists: BTreeMap<RoomPath, Typist>,
    pause: Pause,
    displaced: Displaced,
    returns: Returns,
    git_news: GitNews,
    guard: Guard,
    awaiting_manifest: Vec<Responder>,
    searches: Arc<Semaphore>,
    side_rooms: Arc<Semaphore>,
    /// What it takes to open a side room; a simulation has none.
    side_door: Option<(Options, Inbox)>,
    is_live: bool,
    /// Until then a large folder is left unread, since its links are being waited for.
    has_started: bool,
}

impl Host {
    pub(super) fn new(
        desk: &mut Desk,
        first_scan: Option<Scan>,
        allow_config: bool,
        side_door: Option<(Options, Inbox)>,
    ) -> Self {
        let mut host = Self {
            left_out: BTreeMap::new(),
            unread: VecDeque::new(),
            is_listing_stale: true,
            holds_listing_back: false,
            late: BTreeMap::new(),
            late_typists: BTreeMap::new(),
            pause: Pause::default(),
            displaced: Displaced::default(),
            returns: Returns::default(),
            git_news: GitNews::default(),
            guard: Guard::new(allow_config),
            awaiting_manifest: Vec::new(),
            searches: Arc::new(Semaphore::new(SEARCHES_AT_ONCE)),
            side_rooms: Arc::new(Semaphore::new(SIDE_ROOMS_AT_ONCE)),
            side_door,
            is_live: false,
            has_started: false,
        };
        if desk.ledger.memory.folder_id.is_none() {
            desk.ledger.record(Entry::Folder(unique_id()));
        }
        match first_scan {
            // Each is journalled when it is read. One that never was is new at the next start.
            Some(Scan { files, left_out }) => {
                let unread = files.into_iter().map(|(path, _)| (path, Known { hash: None, stat: None }));
                desk.ledger.memory.files = unread.collect();
                host.left_out = left_out.into_iter().collect();
            }
            None => drop(desk.touched.insert(String::new())),
        }
        let unread = desk.ledger.memory.files.iter().filter(|(_, known)| known.hash.is_none());
        host.unread = unread.map(|(path, _)| path.clone()).collect();
        host
    }

    /// Takes in what happened while no keeper ran. A folder that `is_replaced` asks first if it differs.
    pub(super) fn catch_up(&mut self, desk: &mut Desk, is_replaced: bool) {
        self.pause.is_replaced = is_replaced && !desk.touched.is_empty();
        self.review_texts(desk);
        while (1..=READ_BEFORE_LISTING).contains(&self.unread.len()) {
            self.read_some(desk);
        }
        self.step(desk, false);
        self.git_moved(desk);
    }

    fn read_some(&mut self, desk: &mut Desk) {
        let started = Instant::now();
        while started.elapsed() < READING_SLICE
            && let Some(path) = self.unread.pop_front()
        {
            self.read_first(desk, &path);
            // A large folder's listing is megabytes, so what the reading drops waits for its end.
            self.is_listing_stale |= self.unread.is_empty();
        }
    }

    fn publish_listing(&mut self, desk: &Desk) {
        let mut seat = desk.context.room.lock();
        seat.set_era(desk.ledger.memory.era);
        self.holds_listing_back &= seat.has_unsent() && seat.status() == Status::Live;
        if self.is_listing_stale && !self.holds_listing_back {
            self.is_listing_stale = false;
            seat.set_listing(desk.ledger.memory.files.keys().cloned().collect());
        }
    }

    fn write_back(&mut self, desk: &mut Desk, path: &RoomPath, overrides_pause: bool) -> Option<OnDisk> {
        let snapshot = desk.text(path).filter(|_| desk.ledger.memory.live_bases.contains_key(path))?;
        if self.pause.question.is_some() {
            return Some(OnDisk::Refused("the host is paused; `selvage status` there says why".into()));
        }
        self.guard
            .has_passed(desk, path, &snapshot)
            .then(|| desk.write_back(path, &snapshot, overrides_pause))?
    }

    fn write_now(&mut self, desk: &mut Desk, path: &RoomPath) -> Result<OnDisk, Refusal> {
        if let Some(refusal) = self.guard.put_back(desk, true).remove(path) {
            return Ok(OnDisk::Refused(refusal.message));
        }
        for _ in 0..3 {
            if !desk.ledger.memory.live_bases.contains_key(path) {
                return self.require_listed(desk, path).map(|()| OnDisk::Written);
            }
            if let Some(outcome) = self.write_back(desk, path, false) {
                return Ok(outcome);
            }
            self.follow_disk(desk, false);
        }
        Ok(OnDisk::Refused("another program is writing it; it is written when that has finished".into()))
    }

    fn left_out_groups(&self) -> Vec<LeftOutGroup> {
        let mut groups = BTreeMap::new();
        for (path, &reason) in &self.left_out {
            let group =
                groups.entry(reason).or_insert(LeftOutGroup { reason, count: 0, examples: Vec::new() });
            group.count += 1;
            if group.count <= LEFT_OUT_EXAMPLES {
                group.examples.push(path.clone());
            }
        }
        groups.into_values().collect()
    }
}

impl Side for Host {
    fn event(&mut self, desk: &mut Desk, event: &Event) {
        match event {
            Event::Changed(change) => {
                self.guard.inspect(desk, change);
                self.take_out_displaced(desk, change);
                self.note_change(desk, &change.path);
                self.note_late_typist(change);
            }
            Event::Wanted(paths) => {
                for path in paths.iter() {
                    if desk.ledger.known(path.as_str()).is_some() {
                        // A bare hold has nobody to tell why not; `Open` does.
                        self.open(desk, path).ok();
                    }
                }
            }
            Event::Status(status) => self.is_live |= *status == Status::Live,
            Event::Resync => self.review_texts(desk),
            _ => {}
        }
    }

    fn call(&mut self, desk: &mut Desk, call: Incoming) -> Option<Incoming> {
        match call.name.as_str() {
            Open::NAME => call.serve(|Open { path }, _| self.open_with_late_typing(desk, &path)),
            Changeset::NAME => call.serve(|changeset, call| self.receive(desk, changeset, call)),
            WriteBack::NAME => call.serve(|WriteBack { path }, _| self.write_now(desk, &path)),
            Read::NAME => call.serve(|Read { path }, _| self.read(desk, &path)),
            SetAside::NAME => call.serve(|SetAside { path, text, .. }, call| {
                if !call.role.is_writer() {
                    return Err(Refusal::new(
                        Refusal::READ_ONLY,
                        "the host keeps no text for a read-only seat",
                    ));
                }
                let reason = format!("{} had a version that differed from the room's", call.from.name);
                desk.discard(&path, &text, &reason)
                    .map_err(|error| Refusal::new(crate::messages::code::DISK, error))
            }),
            TypedApart::NAME => call.serve(|typed: TypedApart, call| {
                self.take_out_spliced(desk, &typed, call);
                Ok(())
            }),
            Fetch::NAME => call.serve(|Fetch { files }, _| Ok(serve::fetch(desk, &files))),
            FetchMore::NAME => call.serve(|_: FetchMore, _| Ok(Vec::new())),
            Resume::NAME if call.is_local() && !call.on_behalf => {
                call.serve(|Resume { publish }, _| self.resume(desk, publish))
            }
            ListConflicts::NAME => call.serve(|ListConflicts {}, _| Ok(desk.conflicts())),
            ShowConflict::NAME => call.serve(|ShowConflict { id }, _| self.show_conflict(desk, &id)),
            AnswerConflict::NAME => call.serve(|answer, call| self.answer_conflict(desk, answer, call)),
            RaiseConflict::NAME => call.serve(|raised, call| self.raise_for(desk, raised, call)),
            ReportBothKept::NAME => call.serve(|ReportBothKept { path, place }, call| {
                self.check_writer(desk, &path, call)?;
                self.require_listed(desk, &path)?;
                desk.announce_both_kept(&path, &call.from, &place);
                Ok(())
            }),
            GetManifest::NAME if self.awaiting_manifest.len() >= MAX_AWAITED_MANIFESTS => {
                call.serve(|_: GetManifest, _| {
                    Err(busy(MAX_AWAITED_MANIFESTS, "requests for its list of files"))
                })
            }
            GetManifest::NAME => {
                self.awaiting_manifest.push(call.responder);
                None
            }
            OpenSideRoom::NAME => self.open_side_room(desk, call),
            Search::NAME if Arc::strong_count(&self.searches) > MAX_OPEN_SEARCHES => {
                call.serve(|_: Search, _| Err(busy(MAX_OPEN_SEARCHES, "searches")))
            }
            Search::NAME => search::start(desk, &self.searches, call),
            _ => Some(call),
        }
    }

    fn git_moved(&mut self, desk: &mut Desk) {
        self.note_git_moved(desk);
    }

    fn step(&mut self, desk: &mut Desk, flushes: bool) {
        self.guard.put_back(desk, flushes);
        self.follow_disk(desk, flushes);
        self.settle_late_edits(desk, flushes);

        self.tell_git_news(desk);
        if self.pause.question.is_none() {
            for path in desk.take_dirty(flushes) {
                self.write_back(desk, &path, flushes);
            }
        }
        if self.has_started {
            self.read_some(desk);
        }
        self.publish_listing(desk);
        if self.unread.is_empty() {
            self.guard.tell_of_keys(desk);
            self.answer_manifests(desk);
        }
    }

    fn deadline(&self, desk: &Desk) -> Option<Instant> {
        let now = desk.context.now;
        let reading = (self.has_started && !self.unread.is_empty()).then_some(now);
        let listing = self.is_listing_stale.then_some(now + Duration::from_millis(2));
        let writing = desk.dirty.values().min().copied().filter(|_| self.pause.question.is_none());
        self.late
            .values()
            .copied()
            .chain(
                [writing, reading, listing, self.git_news.due, self.guard.deadline()].into_iter().flatten(),
            )
            .min()
    }

    fn startup(&mut self) -> Option<Result<(), KeeperError>> {
        self.has_started = self.is_live;
        self.is_live.then_some(Ok(()))
    }

    fn question(&self) -> Option<&str> {
        self.pause.question.as_deref()
    }

    fn describe(&self, _desk: &Desk, standing: &mut Standing) {
        standing.left_out = self.left_out_groups();
    }
}
