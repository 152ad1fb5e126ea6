//! A mirror's part in the questions about configuration that tools run without asking, and in
//! taking the secrets that were shared on purpose.
//!
//! The room's change to such a file waits here as a proposal. This disk's change waits with the
//! host, and meanwhile the file stays as its user left it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use selvage_protocol::{Author, Refusal, Role, RoomPath, SeatKind, Snapshot, text::to_file_text};

use super::Mirror;
use crate::{
    disk::{DiskError, Expect, LeftOut, Stat},
    grants::{self, Arrival, in_proposals},
    keeper::{desk::Desk, ledger::Entry, service::Incoming},
    messages::{ConfigurationRejected, FileChange, FileOutcome, Outcome, Released, TakeConfiguration, code},
    store::TextHash,
};

/// Typing becomes a proposal once it has paused. A guest's has been taken out again by then.
const TYPING_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Configuration {
    /// The room's changes that are yet to become proposals, with when each may.
    arrived: BTreeMap<RoomPath, (Instant, FileChange)>,
    /// The files whose text in the room is not the one on this disk.
    waiting: BTreeSet<RoomPath>,
    /// Set while an approved change is being written.
    is_approved: bool,
    /// This disk's changes that wait with the host.
    sent: BTreeMap<RoomPath, Sent>,
    /// The released files that have been dealt with, each with its hash in the room and here.
    released: BTreeMap<RoomPath, (TextHash, Option<TextHash>, bool)>,
    /// How often this disk's ignore rules had changed at the last step, once there has been one.
    rule_changes: Option<u64>,
}

struct Sent {
    /// Absent for a deletion.
    stat: Option<Stat>,
    /// The room's version when the host answered. Once that changes, the file is offered again.
    in_room: Option<TextHash>,
    is_current: bool,
    answer: String,
}

impl Mirror {
    pub(super) fn asks_about(&self, desk: &Desk, path: &RoomPath) -> bool {
        !self.allow_config && desk.context.disk.runs_unasked(path)
    }

    /// Whether writing `text`, or with none deleting the file, must wait for this machine's user.
    pub(super) fn must_ask(&mut self, desk: &Desk, path: &RoomPath, text: Option<&str>) -> bool {
        self.must_ask_after(desk, path, text, Duration::ZERO)
    }

    pub(super) fn must_ask_for_typing(&mut self, desk: &Desk, path: &RoomPath, live: &Snapshot) -> bool {
        self.asks_about(desk, path) && {
            let text =
                to_file_text(&live.text.to_string(), &desk.ledger.base(path.as_str()).unwrap_or_default());
            self.must_ask_after(desk, path, Some(&text), TYPING_PAUSE)
        }
    }

    fn must_ask_after(&mut self, desk: &Desk, path: &RoomPath, text: Option<&str>, wait: Duration) -> bool {
        if self.configuration.is_approved || !self.asks_about(desk, path) {
            return false;
        }
        let (base, was_executable) = on_disk(desk, path).unzip();
        let executable = self.executable_in_room(path).filter(|it| *it != was_executable.unwrap_or(false));
        let change = match text {
            Some(text) if base.as_deref() == Some(text) && executable.is_none() => return false,
            Some(text) => FileChange::Write { path: path.clone(), base, text: text.to_owned(), executable },
            None => FileChange::Delete { path: path.clone(), base },
        };
        self.configuration.waiting.insert(path.clone());
        self.configuration.arrived.insert(path.clone(), (desk.context.now + wait, change));
        true
    }

    fn executable_in_room(&self, path: &RoomPath) -> Option<bool> {
        self.remote.get(path).filter(|_| self.holding.is_none()).map(|version| version.executable)
    }

    /// Makes proposals of what has arrived, and drops those that the disk has caught up with.
    pub(super) fn propose_arrivals(&mut self, desk: &mut Desk) {
        let is_settled = |path: &RoomPath| {
            let (known, version) = (desk.ledger.known(path.as_str()), self.remote.get(path));
            let has_mode = |stat: Stat| self.executable_in_room(path).is_none_or(|it| it == stat.executable);
            let live = desk.text(path).filter(|_| version.is_some());
            let in_room = match live.and_then(|live| Some((live, desk.ledger.base(path.as_str())?))) {
                Some((live, base)) => Some(TextHash::of(&to_file_text(&live.text.to_string(), &base))),
                None => version.map(|version| version.hash),
            };
            known.and_then(|known| known.hash) == in_room
                && known.and_then(|known| known.stat).is_none_or(has_mode)
        };
        if self.is_current(desk) && self.configuration.waiting.iter().any(is_settled) {
            let settled: BTreeSet<_> =
                self.configuration.waiting.iter().filter(|it| is_settled(it)).cloned().collect();
            let Configuration { waiting, arrived, .. } = &mut self.configuration;
            waiting.retain(|path| !settled.contains(path));
            for (path, (_, change)) in arrived.extract_if(.., |path, _| settled.contains(path)) {
                // It may have been typed on this machine, and the host may yet reject it.
                if let FileChange::Write { text, .. } = change
                    && desk.ledger.base(path.as_str()).is_some_and(|base| base != text)
                {
                    desk.complain(
                        desk.put_in_trash(&path, &text, "typed in the room, and taken out again").map(drop),
                    );
                }
            }
            desk.with_approvals(|approvals, context| {
                approvals.withdraw_configuration(context, |path| settled.contains(path));
            });
        }
        // What one download brings is asked about together.
        if self.fetching.is_some() {
            return;
        }
        let due = self.configuration.arrived.extract_if(.., |_, (due, _)| *due <= desk.context.now);
        let changes: Vec<_> = due.map(|(_, (_, change))| change).collect();
        for part in in_proposals(&changes) {
            let host = host_of(desk);
            let outcome = desk
                .with_approvals(|it, context| it.propose_configuration(context, &host, part, Arrival::Saved));
            if let Some(Err(refusal)) =
                outcome.filter(|it| it.as_ref().is_err_and(|it| it.code != grants::code::ANSWERED))
            {
                desk.context.alert(format!("the room's change to configuration is not taken: {refusal}"));
            }
        }
    }

    pub(super) fn next_proposal(&self) -> Option<Instant> {
        self.configuration.arrived.values().map(|(due, _)| *due).min().filter(|_| self.fetching.is_none())
    }

    /// Writes exactly what was approved. If the room has moved on since, that is the next proposal.
    pub(super) fn take_configuration(&mut self, desk: &mut Desk, call: Incoming) -> Option<Incoming> {
        call.serve(|TakeConfiguration { changeset }, call| {
            if !call.is_local() || desk.with_approvals(|it, _| it.has_approved(&changeset)) != Some(true) {
                return Err(Refusal::new(
                    grants::code::DENIED,
                    "only this machine's user approves configuration",
                ));
            }
            self.configuration.is_approved = true;
            let files = changeset.files.iter().map(|change| {
                let refusal = self.take_approved(desk, change).err();
                self.stale.insert(change.path().clone());
                FileOutcome::of_change(change, refusal)
            });
            let files = files.collect();
            self.configuration.is_approved = false;
            Ok(Outcome { revision: Some(self.revision.unwrap_or_default()), files })
        })
    }

    fn take_approved(&mut self, desk: &mut Desk, change: &FileChange) -> Result<(), Refusal> {
        let (path, base, text, executable) = match change {
            FileChange::Write { path, base, text, executable } => (path, base, Some(text), *executable),
            FileChange::Delete { path, base } => (path, base, None, None),
            FileChange::Move { .. } => {
                return Err(Refusal::new(Refusal::BAD_REQUEST, "the room proposes no moves"));
            }
        };
        let (now, was_executable) = on_disk(desk, path).unzip();
        let executable = executable.or(was_executable).unwrap_or(false);
        if self.is_unpublished(desk, path) || (now != *base && now.as_ref() != text) {
            return Err(Refusal::new(code::OVERLAP, "it has been changed on this disk"));
        } else if text.is_some() == self.remote.contains_key(path)
            && self.executable_in_room(path).is_none_or(|it| it == executable)
        {
            match text {
                Some(text) => self.write(desk, path, text, true),
                None => self.remove(desk, path, desk.ledger.stat(path).map_or(Expect::Absent, Expect::Stat)),
            }
        } else {
            return Err(Refusal::new(code::OVERLAP, "it has been changed in the room"));
        }
        match desk.ledger.base(path.as_str()).as_ref() == text {
            true => Ok(()),
            false => Err(Refusal::new(code::DISK, "it could not be written; `selvage status` says why")),
        }
    }

    /// The host has not taken this change, and asks its own user first.
    pub(super) fn note_proposed(
        &mut self,
        desk: &Desk,
        change: &FileChange,
        stats: &BTreeMap<RoomPath, Stat>,
        answer: &str,
    ) {
        for path in change.paths() {
            let sent = Sent {
                stat: stats.get(path).copied().filter(|stat| *stat != Stat::default()),
                in_room: self.remote.get(path).map(|version| version.hash),
                is_current: true,
                answer: answer.to_owned(),
            };
            if self
                .configuration
                .sent
                .insert(path.clone(), sent)
                .is_none_or(|earlier| earlier.answer != answer)
            {
                desk.context.alert(format!("{path} stays as you left it on this disk: {answer}"));
            }
            self.unsendable.insert(path.clone());
        }
    }

    /// Whether the file is as it was when the host made a proposal of it, and so is not sent again.
    pub(super) fn is_still_proposed(&mut self, desk: &Desk, path: &RoomPath) -> bool {
        let Some(sent) = self.configuration.sent.get_mut(path) else { return false };
        sent.is_current &=
            desk.context.disk.read(path).is_ok_and(|file| file.map(|file| file.stat) == sent.stat);
        if sent.is_current {
            self.unsendable.insert(path.clone());
        }
        sent.is_current
    }

    pub(super) fn note_rejection(
        &mut self,
        desk: &Desk,
        ConfigurationRejected { id, reason }: ConfigurationRejected,
    ) {
        let reason = reason.map(|reason| format!(": {reason:?}")).unwrap_or_default();
        let named = format!("proposal {id}");
        for (path, sent) in
            self.configuration.sent.iter_mut().filter(|(_, sent)| sent.answer.ends_with(&named))
        {
            sent.answer = format!("{named} was rejected{reason}");
            desk.context.alert(format!("{path} stays as you left it on this disk: {}", sent.answer));
        }
    }

    /// This disk's changes that the host has not taken, with what it said.
    pub(super) fn proposed(&self) -> Vec<(RoomPath, String)> {
        let current = self.configuration.sent.iter().filter(|(_, sent)| sent.is_current);
        current.map(|(path, sent)| (path.clone(), sent.answer.clone())).collect()
    }

    /// Follows what the host has approved, what it shares although it looks like a secret, and what
    /// this disk has stopped ignoring.
    pub(super) fn follow_permissions(&mut self, desk: &mut Desk) {
        let rule_changes = desk.privacy.as_ref().map_or(0, |privacy| privacy.rule_changes);
        match self.configuration.rule_changes.replace(rule_changes) {
            None => {
                let awaited = desk.with_approvals(|approvals, _| approvals.awaited_configuration());
                self.configuration.waiting.extend(awaited.unwrap_or_default());
            }
            Some(earlier) if earlier != rule_changes => {
                let absent = self.remote.keys().filter(|path| desk.ledger.known(path.as_str()).is_none());
                self.stale.extend(absent.cloned());
            }
            Some(_) => {}
        }
        for (path, sent) in self.configuration.sent.iter_mut().filter(|(_, sent)| sent.is_current) {
            if self.remote.get(path).map(|version| version.hash) != sent.in_room {
                sent.is_current = false;
                self.changed.insert(path.clone());
            }
        }
        let released = desk.context.room.lock().fact::<Released>().unwrap_or_default().paths;
        for (path, version) in released.iter().filter_map(|path| Some((path, self.remote.get(path)?))) {
            let is_there = desk.context.state.root().join(path.as_str()).symlink_metadata().is_ok();
            let state =
                (version.hash, desk.ledger.known(path.as_str()).and_then(|known| known.hash), is_there);
            if self.configuration.released.insert(path.clone(), state) != Some(state) {
                take_released(desk, path, version.hash);
                self.stale.insert(path.clone());
            }
        }
    }
}

/// The text and the executable bit that a change from the room would replace.
fn on_disk(desk: &Desk, path: &RoomPath) -> Option<(String, bool)> {
    match desk.ledger.base(path.as_str()) {
        Some(base) => Some((base, desk.ledger.stat(path).is_some_and(|stat| stat.executable))),
        None => desk.context.disk.read(path).ok()?.map(|file| (file.text, file.stat.executable)),
    }
}

fn take_released(desk: &mut Desk, path: &RoomPath, hash: TextHash) {
    let Some(privacy) = &mut desk.privacy else { return };
    if let Some(base) = desk.ledger.base(path.as_str()) {
        privacy.receive_text(path, &base);
    } else if let Err(DiskError::LeftOut(reason)) = desk.context.disk.read(path)
        && (reason.is_held() || reason == LeftOut::Ignored)
        && privacy.receive(path, hash)
        && let Ok(Some(file)) = desk.context.disk.read(path)
    {
        // This disk has the very same file, as a clone may.
        desk.ledger.record(Entry::Private(path.to_string(), false));
        desk.ledger.settle(path, &file.text, Some(file.stat), false);
    }
    desk.save_privacy();
}

/// Whom the room's changes are put down to. The id is fixed, so that a rejection outlasts a new link.
fn host_of(desk: &Desk) -> Author {
    let seats = desk.context.room.lock().participants();
    let host = seats.into_iter().find(|seat| seat.role == Some(Role::Host));
    Author {
        id: "room".into(),
        name: host.map_or("the host".into(), |it| it.author.name),
        kind: SeatKind::Host,
    }
}
