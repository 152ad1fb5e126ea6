//! The keeper of a mirror.
//!
//! Each file has three versions: on the disk, in the room, and the base that the two last shared.
//! A disk that differs from the base is published, a room that differs is brought down, and a file
//! is never brought down while it has something to publish.

mod answers;
mod configuration;
mod fetching;
mod first_copy;
mod foreign;
pub(crate) mod foreign_changeset;
mod forwarding;
mod incoming;
mod outcome;
mod pause;
mod publish;
mod unconfirmed;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use selvage_protocol::{Event, Origin, Request, Role, RoomPath, Status, Ticket};

use super::{
    Inbox,
    desk::Desk,
    engine::{Download, Side},
    ledger::Entry,
    service::Incoming,
};
use crate::{
    KeeperError, MirrorOptions, OpenConflicts,
    messages::{
        Changeset, ConfigurationRejected, FetchMore, FilesChanged, GetManifest, LeftOutGroup, Manifest,
        Outcome, Resume, Standing, TakeConfiguration, Version,
    },
};
use fetching::Fetching;
use first_copy::FirstCopy;
pub(super) use first_copy::Progress;
use foreign::Holding;
use pause::Question;

const RETRY: Duration = Duration::from_secs(2);
/// A text this long may arrive in two updates, and half of it must not be written.
const LONG_TEXT_BYTES: usize = 512 << 10;

pub(super) struct Mirror {
    /// What the host has. For a live file its text in the room counts instead.
    remote: BTreeMap<RoomPath, Version>,
    /// Of `remote`. Absent while a notice may have been missed.
    revision: Option<u64>,
    /// Nothing is brought down before the notice of this mirror's own last changeset is in.
    awaited_revision: u64,
    manifest: Option<Ticket<Manifest>>,
    left_out: Vec<LeftOutGroup>,
    /// Files that may differ from the room's.
    stale: BTreeSet<RoomPath>,
    /// Texts that came with a notice, and are not yet written.
    inline: BTreeMap<RoomPath, String>,
    fetching: Option<Fetching>,
    /// Files that may differ from their base.
    changed: BTreeSet<RoomPath>,
    /// Files that have stopped being text here. They are neither sent nor replaced until they are again.
    unsendable: BTreeSet<RoomPath>,
    /// Live files to be taken whole from the host, for the sake of their new line endings.
    reformatted: BTreeSet<RoomPath>,
    sending: Option<Ticket<Outcome>>,
    /// Texts that a guest created, and that the host has not yet replaced by the file's own.
    unseeded: BTreeSet<RoomPath>,
    question: Option<Question>,
    /// Whether something has happened that may have ended the pause.
    may_resume: bool,
    /// Files that cannot be written while something unshared is in their way.
    blocked: BTreeSet<RoomPath>,
    conflicts: OpenConflicts,
    is_confirmed: bool,
    recent_deletions: VecDeque<Instant>,
    /// When to accept what Git last did, if it turns out to have changed no file.
    git_settles: Option<Instant>,
    retry: Option<Instant>,
    /// Set under a foreign host, which sends a file only to whoever holds it.
    holding: Option<Holding>,
    first_copy: Option<FirstCopy>,
    started: Option<Result<(), KeeperError>>,
    allow_config: bool,
    configuration: configuration::Configuration,
    /// Where downloads are delivered; a simulation has none, and fetches in the room itself.
    inbox: Option<Inbox>,
}

impl Mirror {
    pub(super) fn new(
        desk: &mut Desk,
        options: &MirrorOptions,
        progress: Progress,
        inbox: Option<Inbox>,
    ) -> Self {
        let first_copy = FirstCopy::new(desk, options.replace, progress);
        desk.touched.insert(String::new());
        let is_foreign = desk.context.room.lock().has_team_host() == Some(false);
        Self {
            remote: BTreeMap::new(),
            revision: None,
            awaited_revision: 0,
            manifest: None,
            left_out: Vec::new(),
            stale: BTreeSet::new(),
            inline: BTreeMap::new(),
            fetching: None,
            changed: BTreeSet::new(),
            unsendable: BTreeSet::new(),
            reformatted: BTreeSet::new(),
            sending: None,
            unseeded: BTreeSet::new(),
            question: None,
            may_resume: false,
            blocked: BTreeSet::new(),
            conflicts: OpenConflicts::new(&desk.context.room),
            is_confirmed: false,
            recent_deletions: VecDeque::new(),
            git_settles: None,
            retry: None,
            holding: is_foreign.then(|| Holding::new(desk)),
            first_copy: Some(first_copy),
            started: None,
            allow_config: options.allow_config,
            configuration: Default::default(),
            inbox,
        }
    }

    /// Whether this side takes and sends such a file at all.
    fn admits(&self, desk: &Desk, path: &RoomPath) -> bool {
        desk.context.disk.admits(path).is_ok()
    }

    fn is_offered(&self, desk: &Desk, path: &RoomPath) -> bool {
        let seat = desk.context.room.lock();
        // An editor that hosts may list nothing for a moment.
        let is_listed = || seat.listing().contains(path.as_str()) || seat.listing().paths().is_empty();
        self.remote.contains_key(path) || (self.holding.is_some() && is_listed())
    }

    /// Whether the disk holds something that the room may not have.
    fn is_unpublished(&self, desk: &Desk, path: &RoomPath) -> bool {
        let is_sent =
            || desk.ledger.memory.sending.as_ref().is_some_and(|sending| sending.stats.contains_key(path));
        self.changed.contains(path)
            || self.unsendable.contains(path)
            || desk.deferred.contains_key(path)
            || desk.absent.contains(path)
            || is_sent()
    }

    /// Whether the disk has all of the room's files that it can take.
    fn has_caught_up(&self, desk: &Desk) -> bool {
        let is_stuck = |path| {
            desk.behind.files.contains_key(path)
                || self.unsendable.contains(path)
                || desk.absent.contains(path)
        };
        self.fetching.is_none() && self.stale.iter().all(is_stuck)
    }

    fn is_current(&self, desk: &Desk) -> bool {
        self.revision >= Some(self.awaited_revision) && desk.context.room.lock().status() == Status::Live
    }

    /// Asks what the host has, whenever something may have been missed.
    fn catch_up(&mut self, desk: &mut Desk) {
        if self.revision.is_some()
            || self.retry.is_some()
            || desk.context.room.lock().status() != Status::Live
        {
            return;
        }
        if self.holding.is_some() {
            return self.list_foreign(desk);
        }
        if self.manifest.is_none() {
            Self::send_unconfirmed(desk);
            self.manifest = Some(desk.context.room.lock().ask(&GetManifest {}));
        }
    }

    /// Called in the order of events, so that the notices after a manifest are applied after it.
    fn take_manifest(&mut self, desk: &mut Desk) {
        let answer = self.manifest.as_ref().and_then(|ticket| desk.context.room.lock().take_answer(ticket));
        let Some(answer) = answer else { return };
        self.manifest = None;
        match answer {
            Ok(Manifest { revision, files, left_out }) => {
                self.stale.extend(files.keys().chain(desk.ledger.memory.files.keys()).cloned());
                (self.remote, self.revision, self.left_out) = (files, Some(revision), left_out);
                self.inline.clear();
                self.awaited_revision = 0;
                self.drop_unconfirmed(desk);
            }
            Err(refusal) => self.try_later(desk, &format!("cannot list the room's files: {refusal}")),
        }
    }

    fn try_later(&mut self, desk: &Desk, problem: &str) {
        desk.context.alert(problem);
        self.retry = Some(desk.context.now + RETRY);
    }

    fn follow_role(&mut self, desk: &mut Desk) {
        let is_viewer = desk.context.room.lock().role() == Some(Role::Viewer);
        desk.writes_read_only = is_viewer;
        if desk.ledger.memory.is_read_only != is_viewer {
            for path in desk.ledger.memory.files.keys() {
                // The change of mode is then seen like any other, and the text found unchanged.
                desk.context.disk.set_read_only(path, is_viewer).ok();
            }
            desk.ledger.record(Entry::ReadOnly(is_viewer));
            desk.touched.insert(String::new());
        }
    }
}

impl Side for Mirror {
    fn event(&mut self, desk: &mut Desk, event: &Event) {
        self.conflicts.note(&desk.context.room, event);
        match event {
            Event::Changed(change) => {
                let path = &change.path;
                match (&change.before, &change.origin) {
                    (None, Origin::Peer) if self.holding.is_none() => {
                        self.unseeded.insert(path.clone());
                    }
                    (_, Origin::Changeset(_)) => drop(self.unseeded.remove(path)),
                    _ => {}
                }
                if change.before.is_none() && change.after.text.len_bytes() > LONG_TEXT_BYTES {
                    desk.next_writes.insert(path.clone(), desk.context.now + RETRY);
                }
                desk.mark_dirty(path);
                self.note_foreign_arrival(desk, path);
            }
            Event::Heard(heard) => {
                if let Some(notice) = heard.read_from_host::<FilesChanged>() {
                    self.take_notice(desk, notice);
                } else if let Some(notice) = heard.read_from_host::<ConfigurationRejected>() {
                    self.note_rejection(desk, notice);
                }
            }
            Event::Answered => self.take_manifest(desk),
            Event::Listing { .. } if self.holding.is_some() => self.revision = None,
            Event::Status(_) | Event::Reset | Event::Resync => {
                self.revision = None;
                if let Some(ticket) = self.manifest.take() {
                    desk.context.room.lock().withdraw(&ticket);
                }
            }
            _ => {}
        }
    }

    fn call(&mut self, desk: &mut Desk, call: Incoming) -> Option<Incoming> {
        match call.name.as_str() {
            Resume::NAME => call.serve(|Resume { publish }, _| self.resume(desk, publish)),
            TakeConfiguration::NAME => self.take_configuration(desk, call),
            FetchMore::NAME => self.fetch_more(desk, call),
            Changeset::NAME if self.holding.is_some() => foreign_changeset::apply_here(desk, call),
            _ => {
                let call = self.answer_for_host(desk, call)?;
                forwarding::forward(desk, call);
                None
            }
        }
    }

    fn git_moved(&mut self, desk: &mut Desk) {
        self.git_settles = Some(desk.context.now + publish::GIT_SETTLING);
        self.may_resume = true;
    }

    fn downloaded(&mut self, desk: &mut Desk, download: Download) {
        match download {
            Download::File(path, version, text) => self.take_fetched(desk, &path, version, text),
            Download::Finished(outcome) => self.finish_fetching(desk, outcome),
        }
    }

    fn step(&mut self, desk: &mut Desk, flushes: bool) {
        self.retry.take_if(|time| flushes || *time <= desk.context.now);
        self.catch_up(desk);
        self.hold_more(desk);
        if !self.plan_first_copy(desk) {
            desk.touched.clear();
            return;
        }
        self.follow_role(desk);
        let is_touched = !desk.touched.is_empty();
        let suspects = desk.survey().suspects;
        self.may_resume |= is_touched || !suspects.is_empty();
        self.changed.extend(suspects);
        if is_touched {
            self.stale.append(&mut self.blocked);
        }
        self.follow_permissions(desk);
        if self.is_current(desk) {
            self.publish(desk);
        }
        if self.question.is_none() {
            self.bring_down(desk, flushes);
        }
        let has_nothing_to_send =
            self.changed.is_empty() && desk.deferred.is_empty() && desk.ledger.memory.sending.is_none();
        if has_nothing_to_send && self.question.is_none() && self.is_current(desk) && self.has_caught_up(desk)
        {
            Self::accept_host_branch(desk);
        }
        self.propose_arrivals(desk);
        self.report_first_copy(desk);
    }

    fn deadline(&self, desk: &Desk) -> Option<Instant> {
        let writing = desk.dirty.values().min().copied().filter(|_| self.may_write_live(desk));
        let settling = self
            .git_settles
            .filter(|_| self.question.is_none() && self.is_current(desk) && self.is_ready_to_publish(desk));
        let holding = self.holding.as_ref().and_then(Holding::deadline);
        [writing, self.retry, settling, holding, self.next_proposal()].into_iter().flatten().min()
    }

    fn startup(&mut self) -> Option<Result<(), KeeperError>> {
        self.started.take()
    }

    fn question(&self) -> Option<&str> {
        self.question.as_ref().map(Question::text)
    }

    fn describe(&self, desk: &Desk, standing: &mut Standing) {
        standing.left_out.clone_from(&self.left_out);
        standing.conflicts.extend_from_slice(self.conflicts.list());
        let is_own = |path: &&RoomPath| !desk.ledger.memory.is_private(path.as_str());
        // A file that is saved again while its last change awaits an answer is still one file.
        let sent = desk.ledger.memory.sending.iter().flat_map(|sending| sending.stats.keys());
        standing.unsent = self.changed.iter().filter(is_own).chain(sent).collect::<BTreeSet<_>>().len();
        standing.proposed = self.proposed();
        standing.not_mirrored = self.not_mirrored(desk);
    }
}
