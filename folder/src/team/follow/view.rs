//! A seat's copy of the board, and what it has yet to tell the host.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use selvage_protocol::{Event, Events, Glob, Role, RoomPath, Status};
use tokio::sync::broadcast;

use super::TeamEvent;
use crate::team::{
    Claim, News,
    board::{Board, Change, Copied, Report, Serial, Update},
    news::Absence,
    sight::Sight,
};

const MAX_HELD_UPDATES: usize = 4096;
const MAX_AWAITED_RECEIPTS: usize = 20;
/// Below this, a difference between clocks is only the answer's journey.
const NOTABLE_SKEW: SignedDuration = SignedDuration::from_secs(5);

pub(super) struct View {
    pub me: String,
    pub board: Board,
    pub readable: Option<Vec<Glob>>,
    /// Whether the board must be asked for again.
    pub is_stale: bool,
    /// Whether the first asking has had its answer, or failed.
    pub is_ready: bool,
    /// The paths whose decisions have been asked for since those last changed.
    pub reminded: HashSet<RoomPath>,
    pub forced: Vec<RoomPath>,
    pub is_active: bool,
    /// This seat's messages whose delivery its agent has yet to be told of.
    awaited: Vec<u64>,
    read_through: u64,
    told_absence: Option<Timestamp>,
    /// Whether those two may be ahead of the host's.
    has_unreported: bool,
    serial: Option<Serial>,
    /// The updates that came while the board was being asked for.
    held: Option<Vec<Update>>,
    /// How far the host's clock is ahead.
    skew: SignedDuration,
    room_events: Events,
    pub listeners: broadcast::Sender<TeamEvent>,
}

impl View {
    pub(super) fn new(me: String, room_events: Events) -> Self {
        Self {
            me,
            board: Board::default(),
            readable: None,
            is_stale: true,
            is_ready: false,
            reminded: HashSet::new(),
            forced: Vec::new(),
            is_active: false,
            awaited: Vec::new(),
            read_through: 0,
            told_absence: None,
            has_unreported: false,
            serial: None,
            held: None,
            skew: SignedDuration::ZERO,
            room_events,
            listeners: broadcast::Sender::new(1024),
        }
    }

    /// Takes in what the room has heard, so that a reading is never older than an answer.
    pub(super) fn catch_up(&mut self) {
        while let Some(event) = self.room_events.try_next() {
            match event {
                Event::Heard(heard) => {
                    heard.read_from_host().into_iter().for_each(|update| self.update(update))
                }
                Event::Joined(who) if who.role == Some(Role::Host) => self.is_stale = true,
                Event::Status(Status::Live) | Event::Resync | Event::Reset => self.is_stale = true,
                _ => {}
            }
        }
    }

    /// Whether to ask for the board now. If so, [`Self::finish_copy`] must follow.
    pub(super) fn start_copy(&mut self) -> bool {
        let starts = self.is_stale && self.held.is_none();
        if starts {
            (self.is_stale, self.held) = (false, Some(Vec::new()));
        }
        starts
    }

    pub(super) fn finish_copy(&mut self, copied: Option<Copied>) {
        let held = self.held.take().unwrap_or_default();
        self.is_ready = true;
        if let Some(Copied { board, serial, now }) = copied {
            let is_same_past = board.history == self.board.history;
            let known = self.board.last_message();
            let absence = self.absence();
            if !is_same_past {
                (self.read_through, self.awaited) = (0, Vec::new());
            }
            self.skew = Some(now.duration_since(Timestamp::now()))
                .filter(|skew| skew.abs() > NOTABLE_SKEW)
                .unwrap_or_default();
            self.board = board;
            self.has_unreported = self.read_through > 0 || self.told_absence.is_some();
            self.reminded.clear();
            self.tell_of_absence(absence);
            let news_after = if is_same_past { known } else { self.read_through() };
            for message in self.board.messages.iter().filter(|message| message.id > news_after) {
                self.emit(TeamEvent::Message(self.sight().message(message)));
            }
            let is_later =
                |update: &Update| update.serial.run == serial.run && update.serial.number > serial.number;
            self.serial = Some(serial.clone());
            held.into_iter().filter(is_later).for_each(|update| self.update(update));
        }
        self.emit(TeamEvent::Changed);
    }

    /// The room's host has no team layer.
    pub(super) fn clear(&mut self) {
        (self.board, self.serial, self.read_through) = (Board::default(), None, 0);
    }

    fn update(&mut self, update: Update) {
        if let Some(held) = &mut self.held {
            self.is_stale |= held.len() == MAX_HELD_UPDATES;
            return held.extend((held.len() < MAX_HELD_UPDATES).then_some(update));
        }
        match self
            .serial
            .as_ref()
            .filter(|serial| serial.run == update.serial.run)
            .map(|serial| serial.number)
        {
            Some(number) if update.serial.number <= number => return,
            Some(number) if update.serial.number - 1 == number => self.serial = Some(update.serial),
            _ => return self.is_stale = true,
        }
        let event = match &update.change {
            Change::Said(message) => TeamEvent::Message(self.sight().message(message)),
            Change::Decided => {
                self.reminded.clear();
                TeamEvent::Decided
            }
            _ => TeamEvent::Changed,
        };
        let absence = self.absence();
        self.board.apply(update.change);
        self.tell_of_absence(absence);
        self.emit(event);
    }

    fn tell_of_absence(&self, known: Option<Absence>) {
        if let Some(absence) = self.absence().filter(|absence| known.as_ref() != Some(absence)) {
            self.emit(TeamEvent::Returned(absence.to_string()));
        }
    }

    fn emit(&self, event: TeamEvent) {
        // Having no listener is no fault.
        self.listeners.send(event).ok();
    }

    pub(super) fn sight(&self) -> Sight<'_> {
        Sight(self.readable.as_deref())
    }

    /// The time on the host's clock.
    pub(super) fn now(&self) -> Timestamp {
        Timestamp::now().checked_add(self.skew).unwrap_or(Timestamp::MAX)
    }

    /// The claim with its end on this machine's clock.
    pub(super) fn on_own_clock(&self, claim: Claim) -> Claim {
        Claim { expires: claim.expires.checked_sub(self.skew).unwrap_or(claim.expires), ..claim }
    }

    pub(super) fn read_through(&self) -> u64 {
        let on_host = self.board.members.get(&self.me).map(|member| member.read_through);
        on_host.unwrap_or(self.board.last_message()).max(self.read_through)
    }

    fn absence(&self) -> Option<Absence> {
        let absence = self.board.members.get(&self.me)?.absence.as_ref()?;
        (self.told_absence != Some(absence.from)).then(|| absence.clone().within(self.sight()))?
    }

    pub(super) fn news(&self) -> News {
        let mut news = News::gather(&self.board, &self.me, self.read_through(), self.absence());
        self.readable.iter().for_each(|readable| news.limit_to(readable));
        news
    }

    /// Marks the messages up to this one as read, and any absence as told.
    pub(super) fn mark_read(&mut self, through: u64) {
        let absence = self.absence().map(|absence| absence.from);
        if through > self.read_through() || absence.is_some() {
            self.read_through = self.read_through().max(through);
            self.told_absence = absence.or(self.told_absence);
            self.has_unreported = true;
            self.emit(TeamEvent::Changed);
        }
    }

    pub(super) fn await_receipt(&mut self, message: u64) {
        if self.awaited.len() == MAX_AWAITED_RECEIPTS {
            self.awaited.remove(0);
        }
        self.awaited.push(message);
    }

    /// A line for each awaited message that has been delivered since.
    pub(super) fn take_receipts(&mut self) -> Vec<String> {
        let mut receipts = Vec::new();
        self.awaited.retain(|id| {
            let Some(message) = self.board.message(*id) else { return *id > self.board.last_message() };
            let delivery = self.board.delivery(message);
            receipts.extend(delivery.is_done(message).then(|| format!("Your message {id}: {delivery}.")));
            !delivery.is_done(message)
        });
        receipts
    }

    pub(super) fn report(&self) -> Report {
        Report {
            history: self.board.history.clone(),
            read_through: self.read_through,
            told_absence: self.told_absence,
            is_active: self.is_active,
            is_leaving: false,
        }
    }

    pub(super) fn take_report(&mut self) -> Option<Report> {
        let report = (self.has_unreported || self.is_active).then(|| self.report());
        (self.has_unreported, self.is_active) = (false, false);
        report
    }
}
