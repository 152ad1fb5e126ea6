//! The room as the panes see it. Reading it takes no lock, so a frame never waits for the network.

mod keeper;
mod motion;
mod record;

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::{Duration, Instant},
};

use jiff::{Timestamp, ZonedDateTime};
use ratatui::{style::Style, text::Span};
use selvage_folder::{
    OpenConflicts,
    messages::{DiskBehind, FolderFacts},
    team::{Claim, Team},
};
use selvage_protocol::{Author, Link, Listing, Participant, Role, Room, RoomPath, Seat, Status};

pub(crate) use self::{
    keeper::Keeper,
    motion::{Motion, Spot},
    record::{Record, Summary},
};
use crate::{
    Viewer,
    settings::{Colour, Ink, Keymap},
    theme::Theme,
};

const KEPT_PROBLEMS: usize = 50;
/// More than the feed and a full room show together. Past it, authors are met afresh.
const KEPT_AUTHORS: usize = 16 << 10;
const TOAST_TIME: Duration = Duration::from_secs(4);
const ANNOUNCEMENT_TIME: Duration = Duration::from_secs(30);
/// Without colours, these tell authors apart.
const SHAPES: [&str; 20] =
    ["●", "■", "▲", "◆", "★", "○", "□", "△", "◇", "☆", "▼", "◐", "♠", "♣", "♥", "▽", "◑", "§", "¤", "¶"];

pub(crate) struct Model {
    pub theme: Theme,
    pub keys: Keymap,
    /// The time of the frame being drawn.
    pub now: Instant,
    pub today: ZonedDateTime,
    pub room: Room,
    pub me: Author,
    pub status: Status,
    pub role: Option<Role>,
    pub facts: Option<FolderFacts>,
    pub listing: Listing,
    pub people: Vec<Person>,
    pub motion: Motion,
    pub record: Record,
    pub keeper: Keeper,
    pub team: Team,
    pub claims: Vec<Claim>,
    pub conflicts: OpenConflicts,
    /// What the host's disk and this machine's lack, by the id of the seat that keeps each.
    pub disks: BTreeMap<String, DiskBehind>,
    pub problems: VecDeque<(Timestamp, String)>,
    pub unread_problems: usize,
    pub toast: Option<Toast>,
    /// The host's latest, while it is in a banner.
    pub announcement: Option<Toast>,
    seat_link: Option<Link>,
    /// Each author's colour, and their place in the order of meeting.
    met: HashMap<String, (u32, usize)>,
}

pub(crate) struct Person {
    pub seat: Participant,
    /// The line of their caret, from zero.
    pub line: Option<usize>,
}

/// A sentence that takes the place of the hints for a moment.
pub(crate) struct Toast {
    pub text: String,
    pub ink: Ink,
    pub until: Instant,
}

impl Model {
    pub(crate) fn new(viewer: Viewer, theme: Theme) -> Self {
        let Viewer { room, folder, is_keeper, settings } = viewer;
        let (me, problems) = {
            let seat = room.lock();
            (
                seat.me(),
                seat.problems()
                    .map(|problem| (Timestamp::now(), problem.to_owned()))
                    .collect::<VecDeque<_>>(),
            )
        };
        Self {
            theme,
            keys: settings.keys,
            now: Instant::now(),
            today: ZonedDateTime::now(),
            me,
            status: Status::Connecting,
            role: None,
            facts: None,
            listing: Listing::default(),
            people: Vec::new(),
            motion: Motion::default(),
            record: Record::new(&room),
            keeper: Keeper::new(folder, is_keeper),
            team: Team::follow(&room),
            claims: Vec::new(),
            conflicts: OpenConflicts::new(&room),
            disks: BTreeMap::new(),
            unread_problems: problems.len(),
            problems,
            toast: None,
            announcement: None,
            seat_link: None,
            met: HashMap::new(),
            room,
        }
    }

    /// Copies what the panes need from the seat.
    pub(crate) fn read(&mut self, seat: &mut Seat) {
        (self.status, self.role, self.facts) = (seat.status(), seat.role(), seat.fact());
        (self.listing, self.seat_link) = (seat.listing().clone(), seat.link().cloned());
        self.people.clear();
        for participant in seat.participants() {
            let line = participant.cursor.as_ref().and_then(|cursor| {
                Some(cursor.selection?.head.to_line_char(&seat.text(cursor.path.as_str())?.text).line)
            });
            // A seat that is not yet let in has no lasting id to keep a colour for.
            if participant.role.is_some() {
                self.note_colour(&participant.author, participant.colour);
            }
            self.people.push(Person { seat: participant, line });
        }
    }

    /// Gives a colour to each author who has none. It may lock the room.
    pub(crate) fn meet<'a>(&mut self, authors: impl IntoIterator<Item = &'a Author>) {
        for author in authors {
            if !self.met.contains_key(&author.id) {
                let colour = self.room.lock().colour_of(&author.id);
                self.note_colour(author, colour);
            }
        }
    }

    fn note_colour(&mut self, author: &Author, colour: u32) {
        if self.met.len() >= KEPT_AUTHORS {
            self.met.clear();
        }
        let rank = self.met.len();
        self.met.entry(author.id.clone()).or_insert((colour, rank));
    }

    pub(crate) fn colour_of(&self, author: Option<&Author>) -> Colour {
        let met = author.and_then(|author| self.met.get(&author.id));
        met.map_or(self.theme.colour(Ink::Muted), |&(colour, _)| self.theme.seat_colour(colour))
    }

    pub(crate) fn style_of(&self, author: Option<&Author>) -> Style {
        Style::new().fg(self.colour_of(author).into())
    }

    /// One cell that stands for an author: `symbol` in their colour, or else a shape of their own.
    pub(crate) fn mark(&self, author: Option<&Author>, symbol: &'static str) -> Span<'static> {
        let shape = author
            .and_then(|author| self.met.get(&author.id))
            .map_or("?", |met| SHAPES[met.1 % SHAPES.len()]);
        Span::styled(if self.theme.has_colour() { symbol } else { shape }, self.style_of(author))
    }

    /// An author's mark and name.
    pub(crate) fn name(&self, author: Option<&Author>) -> Vec<Span<'static>> {
        let name = author.map_or_else(|| "unknown".into(), |author| self.team.label(author));
        vec![self.mark(author, "●"), Span::styled(format!(" {name}"), self.style_of(author).bold())]
    }

    pub(crate) fn others(&self) -> impl Iterator<Item = &Person> {
        self.people.iter().filter(|person| !person.seat.is_self)
    }

    pub(crate) fn is_hosted_here(&self) -> bool {
        self.role == Some(Role::Host) || self.keeper.is_host
    }

    /// The link to give to others.
    pub(crate) fn link(&self) -> Option<&Link> {
        self.keeper.shared_link.as_ref().or(self.seat_link.as_ref())
    }

    /// Why a disk lacks this file's text, if one does.
    pub(crate) fn disk_behind(&self, path: &RoomPath) -> Option<&str> {
        self.disks.values().find_map(|disk| disk.files.get(path)).map(String::as_str)
    }

    pub(crate) fn tell(&mut self, text: impl Into<String>) {
        self.toast = Some(Toast { text: text.into(), ink: Ink::Accent, until: Instant::now() + TOAST_TIME });
    }

    pub(crate) fn warn(&mut self, text: impl ToString) {
        self.toast =
            Some(Toast { text: text.to_string(), ink: Ink::Warning, until: Instant::now() + 2 * TOAST_TIME });
    }

    /// Warns, and keeps the words for the list of problems.
    pub(crate) fn report(&mut self, text: String) {
        self.warn(&text);
        self.keep(text);
    }

    /// Shows what the host tells everyone, and keeps it for the list of alerts.
    pub(crate) fn announce(&mut self, text: String) {
        let until = Instant::now() + ANNOUNCEMENT_TIME;
        self.announcement = Some(Toast { text: text.clone(), ink: Ink::Accent, until });
        self.keep(text);
    }

    fn keep(&mut self, text: String) {
        if self.problems.back().is_none_or(|(_, last)| *last != text) {
            self.problems.drain(..(self.problems.len() + 1).saturating_sub(KEPT_PROBLEMS));
            self.problems.push_back((Timestamp::now(), text));
            self.unread_problems = self.problems.len().min(self.unread_problems + 1);
        }
    }
}
