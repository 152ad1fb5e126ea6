//! One Neovim in one room: the loop that serves both.

use std::{
    collections::{HashMap, VecDeque},
    pin::Pin,
    time::Duration,
};

use selvage_folder::{
    editor::{Editor, News, Session, Sharing},
    grants::{ListProposals, Proposal, Proposals},
    history::History,
    messages::{Alert, Links},
    team::{Team, TeamEvent, Urgency},
};
use selvage_protocol::{
    Event, Status,
    reconcile::Version,
    text::{Rope, printable},
};
use serde_json::Value;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::{
    channel::{Channel, Outbox},
    lines,
    messages::{BufferId, Entry, Order, OwnCursor, Question, Report, RoomState, ShownCaret},
};

/// Carets and the roster are drawn no more often than this, and never ahead of a keystroke.
const DRAWING_DELAY: Duration = Duration::from_millis(15);

pub(crate) struct Seat {
    pub editor: Editor<BufferId>,
    pub outbox: Outbox,
    pub team: Team,
    pub history: History,
    pub buffers: HashMap<BufferId, Tracked>,
    pub cursor: Option<OwnCursor>,
    pub auto_save: bool,
    pub proposals: Vec<Proposal>,
    /// Until when to wait for somebody's place, to take the user there.
    pub landing: Option<Instant>,
    pub shown_room: Option<RoomState>,
    /// The questions that are being answered in the background.
    pub answering: JoinSet<()>,
    draw_at: Option<Instant>,
    listing_proposals: JoinSet<Option<Vec<Proposal>>>,
    has_been_live: bool,
    has_told_of_outage: bool,
}

/// What is known of a buffer besides its text.
#[derive(Default)]
pub(crate) struct Tracked {
    pub version: Version,
    /// Whether the view's last line feed is Neovim's `endofline`, rather than an empty last line.
    pub is_terminated: bool,
    /// Whether an edit has been sent, and not answered.
    pub is_awaiting: bool,
    /// Whether changes are being passed over until the whole text comes.
    pub is_out_of_step: bool,
    /// The block of Neovim's undo history that the user's last change belonged to.
    pub step: i64,
    /// The texts that language servers were asked about, oldest first.
    pub marks: VecDeque<(Version, Rope)>,
    /// Replies that must follow the next edit.
    pub replies: Vec<(u64, Value)>,
    pub clean_at: Option<Instant>,
    pub shown_sharing: Option<(Sharing, Option<String>)>,
    pub shown_carets: (Version, Vec<ShownCaret>),
    pub has_had_carets: bool,
    pub told_claim: Option<String>,
}

impl Seat {
    pub(crate) fn new(session: Session, entry: &Entry, outbox: Outbox) -> Self {
        let (team, history) = (Team::follow(session.room()), History::follow(session.room()));
        let mut seat = Self {
            editor: Editor::new(session, &format!("nvim {}", entry.pid), !entry.auto_save),
            outbox,
            team,
            history,
            buffers: HashMap::new(),
            cursor: None,
            auto_save: entry.auto_save,
            proposals: Vec::new(),
            landing: entry
                .landing_ms
                .and_then(|wait| Instant::now().checked_add(Duration::from_millis(wait))),
            shown_room: None,
            answering: JoinSet::new(),
            draw_at: Some(Instant::now()),
            listing_proposals: JoinSet::new(),
            has_been_live: false,
            has_told_of_outage: false,
        };
        seat.list_proposals();
        seat
    }

    pub(crate) async fn run(mut self, channel: &mut Channel, mut stop: Pin<&mut impl Future<Output = ()>>) {
        let mut team_events = self.team.subscribe();
        self.has_been_live = self.editor.session().room().lock().status() == Status::Live;
        let farewell = loop {
            let timers =
                self.buffers.values().map(|tracked| tracked.clean_at).chain([self.draw_at, self.landing]);
            let deadline = timers.flatten().min();
            tokio::select! {
                report = channel.next() => match report {
                    Some(Report::Ask { id, question: Question::Leave { closes } }) => break Some((id, closes)),
                    Some(report) => self.take_report(report),
                    None => break None,
                },
                news = self.editor.next() => self.take_news(news),
                event = team_events.next() => self.take_team_event(event),
                Some(listed) = self.listing_proposals.join_next() => self.proposals = listed.ok().flatten().unwrap_or_default(),
                Some(_) = self.answering.join_next() => {}
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    self.draw_at = None;
                    self.draw();
                    continue;
                }
                () = &mut stop => break None,
            }
            self.send_edits();
            self.draw_at.get_or_insert_with(|| Instant::now() + DRAWING_DELAY);
        };

        let Self { editor, outbox, team, history, answering, .. } = self;
        drop((team, history, answering));
        match farewell {
            Some((_, true)) => editor.close_room().await,
            _ => editor.leave().await,
        }
        if let Some((id, _)) = farewell {
            outbox.reply(id, Ok(Value::Null));
        }
    }

    fn send_edits(&mut self) {
        for (buffer, tracked) in &mut self.buffers {
            if tracked.is_awaiting {
                continue;
            }
            if !tracked.is_out_of_step
                && let Some((version, delta)) = self.editor.next_edit(buffer)
                && let Some(synced) = self.editor.buffer(buffer)
            {
                let view = synced.reconciler().view();
                self.outbox.send(Order::Edit(lines::edit(
                    *buffer,
                    version,
                    view,
                    tracked.is_terminated,
                    &delta,
                )));
                tracked.is_awaiting = true;
            }
            for (id, value) in tracked.replies.drain(..) {
                self.outbox.reply(id, Ok(value));
            }
        }
    }

    fn take_news(&mut self, news: News<BufferId>) {
        match news {
            News::Room(Event::Status(status)) => self.take_status(&status),
            News::Room(Event::Problem(problem)) => self.outbox.warn(printable(&problem)),
            News::Room(Event::Joined(who)) if !who.author.kind.is_keeper() => {
                self.outbox.tell(format!("{} joined", printable(&who.author.name)));
            }
            News::Room(Event::Left(who)) if !who.author.kind.is_keeper() => {
                self.outbox.tell(format!("{} left", printable(&who.author.name)));
            }
            News::Pushed(pushed) => {
                if let Some(Alert { message, .. }) = pushed.read() {
                    self.outbox.warn(printable(&message));
                } else if let Some(Proposals { pending, .. }) = pushed.read() {
                    self.proposals = pending;
                } else if pushed.read::<Links>().is_some() {
                    self.list_proposals();
                }
            }
            News::Sharing(buffer) => {
                self.show_sharing(buffer);
                self.publish_cursor();
            }
            News::Moved { key, file } => {
                self.outbox.send(Order::Moved { buffer: key, file });
                self.outbox.tell(format!("a file that you have open was moved to {}", self.name_of(key)));
            }
            News::Deleted(buffer) => {
                let name = self.name_of(buffer);
                self.outbox.send(Order::Orphaned { buffer });
                self.outbox
                    .warn(format!("{name} was deleted; its buffer keeps the text, and :w brings it back"));
            }
            News::Warning(sentence) | News::Announcement(sentence) => self.outbox.warn(sentence),
            News::Conflicts(new) => self.tell_of_conflicts(&new),
            News::Paused(Some(question)) => {
                self.outbox.warn(format!("paused: {question}; see :SelvageResume"))
            }
            News::Paused(None) => self.outbox.tell("no longer paused"),
            News::Follow(place) => self.outbox.send(Order::Follow(place.into())),
            News::FollowEnded(reason) => self.outbox.tell(reason),
            _ => {}
        }
    }

    /// One message when the room is lost, and one when it is back.
    fn take_status(&mut self, status: &Status) {
        let words = printable(&status.to_string()).into_owned();
        match status {
            Status::Live => {
                self.has_been_live = true;
                if std::mem::take(&mut self.has_told_of_outage) {
                    self.outbox.tell("back in the room");
                    self.list_proposals();
                }
                self.publish_cursor();
                self.buffers.values_mut().for_each(Tracked::clean_soon);
            }
            Status::Ended(_) => {
                self.has_told_of_outage = true;
                self.outbox.warn(format!("{words}; your buffers keep their text"));
            }
            Status::Offline(_) | Status::HostAway if self.has_been_live && !self.has_told_of_outage => {
                self.has_told_of_outage = true;
                self.outbox.warn(format!("{words}; keep typing, it merges on return"));
            }
            _ => {}
        }
    }

    fn take_team_event(&mut self, event: TeamEvent) {
        match event {
            TeamEvent::Message(message) => {
                let me = self.editor.session().room().lock().me();
                if message.from != me {
                    let is_urgent = message.urgency == Urgency::High || message.is_for(&me.id);
                    let (from, text) = (self.team.label(&message.from), message.text.clone());
                    self.outbox.send(Order::Chat { line: message.to_string(), from, text, is_urgent });
                    self.team.mark_read();
                }
            }
            TeamEvent::Returned(line) => self.outbox.tell(line),
            _ => {}
        }
    }

    fn list_proposals(&mut self) {
        if let Ok(local) = self.editor.session().attachment().local() {
            self.listing_proposals.spawn(async move { local.ask(&ListProposals {}).await.ok() });
        }
    }

    pub(crate) fn name_of(&self, buffer: BufferId) -> String {
        self.editor
            .buffer(&buffer)
            .map(|buffer| printable(buffer.path().as_str()).into_owned())
            .unwrap_or_default()
    }
}

impl Tracked {
    /// Longer than the folder's process takes to write a change back.
    const CLEAN_DELAY: Duration = Duration::from_millis(600);

    pub(crate) fn clean_soon(&mut self) {
        self.clean_at = Some(Instant::now() + Self::CLEAN_DELAY);
    }
}
