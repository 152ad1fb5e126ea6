//! The team, as a seat follows it.

mod view;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use selvage_protocol::{Author, Glob, Refusal, Room, RoomPath, Status, text::printable};
use tokio::{
    sync::{Notify, broadcast},
    task::{AbortHandle, JoinSet},
    time::timeout,
};

use self::view::View;
use super::{
    Briefing, CheckWrite, Claim, Claimed, Decision, DecisionsFor, Delivery, GetBriefing, Message, Ownership,
    Recall, Recalled, Release, Released, Remember, Say, Scope, Sent, TakeClaim, WhoOwns,
    board::{GetBoard, Report},
};

/// How long something that is only a courtesy may hold up a seat.
const SHORT_WAIT: Duration = Duration::from_secs(3);
const ACTIVITY_GAP: Duration = Duration::from_secs(1);
const MAX_REMINDED_PATHS: usize = 10_000;

/// A seat's handle on messages, claims and scopes, which it keeps current through reconnects and
/// the host's restarts. Cheap to clone.
///
/// The methods that do not wait never lock the room, so they may be called while it is locked.
/// Under a foreign host they find nothing, and the others are refused at once.
#[derive(Clone)]
pub struct Team(Arc<Owner>);

struct Owner {
    shared: Arc<Shared>,
    task: AbortHandle,
}

struct Shared {
    room: Room,
    view: Mutex<View>,
    /// Wakes the task when there is something for the host.
    errands: Notify,
    last_active: Mutex<Option<Instant>>,
}

/// Something to show.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum TeamEvent {
    /// A message that is new to this seat, its own included.
    Message(Arc<Message>),
    /// One printable line about what happened since this member left.
    Returned(String),
    /// The decisions changed.
    Decided,
    /// Claims, scopes, receipts or the history may have changed.
    Changed,
}

/// One reader's queue of [`TeamEvent`]s.
pub struct TeamEvents(broadcast::Receiver<TeamEvent>);

impl TeamEvents {
    /// Waits for the next event; cancelling loses none. Once the team is dropped it waits for ever.
    pub async fn next(&mut self) -> TeamEvent {
        match self.0.recv().await {
            Ok(event) => event,
            Err(broadcast::error::RecvError::Lagged(_)) => TeamEvent::Changed,
            Err(broadcast::error::RecvError::Closed) => std::future::pending().await,
        }
    }
}

impl Team {
    /// Starts following, on the current tokio runtime. The room must not be locked.
    pub fn follow(room: &Room) -> Self {
        let view = Mutex::new(View::new(room.lock().me().id, room.subscribe()));
        let shared = Arc::new(Shared {
            room: room.clone(),
            view,
            errands: Notify::new(),
            last_active: Mutex::new(None),
        });
        let task = tokio::spawn(Arc::clone(&shared).run()).abort_handle();
        Self(Arc::new(Owner { shared, task }))
    }

    /// Waits, for a few seconds at most, until the claims and messages have first arrived.
    pub async fn ready(&self) {
        timeout(SHORT_WAIT, self.wait_until(|view| view.is_ready)).await.ok();
    }

    /// The events from now on. The first subscriber should come before any `await`.
    pub fn subscribe(&self) -> TeamEvents {
        TeamEvents(self.view().listeners.subscribe())
    }

    /// Keeps every path outside a read grant out of what this handle answers.
    pub fn limit_to(&self, readable: Option<Vec<Glob>>) {
        self.view().readable = readable;
    }

    /// The latest messages, oldest first.
    pub fn messages(&self) -> Vec<Arc<Message>> {
        let view = self.view();
        view.board.messages.iter().map(|message| view.sight().message(message)).collect()
    }

    /// Others' messages that this member has yet to see, oldest first.
    pub fn unread(&self) -> Vec<Arc<Message>> {
        let view = self.view();
        view.board
            .unread(&view.me, view.read_through())
            .map(|message| view.sight().message(message))
            .collect()
    }

    /// Says that every message so far has been shown, which their senders then see.
    pub fn mark_read(&self) {
        self.errand(|view| view.mark_read(view.board.last_message()));
    }

    /// How far a message has come.
    pub fn delivery(&self, message: &Message) -> Delivery {
        self.view().board.delivery(message)
    }

    /// Everyone's claims, oldest first.
    pub fn claims(&self) -> Vec<Claim> {
        let view = self.view();
        let claims = view.board.claims_at(view.now()).filter(|claim| view.sight().has_part_of(&claim.glob));
        claims.map(|claim| view.on_own_clock(claim)).collect()
    }

    /// The standing scopes.
    pub fn scopes(&self) -> Vec<Scope> {
        let view = self.view();
        view.board.scopes.iter().filter(|scope| view.sight().has_part_of(&scope.glob)).cloned().collect()
    }

    /// The claim on a file, whoever has it.
    pub fn claim_on(&self, path: &str) -> Option<Claim> {
        let view = self.view();
        view.board.claim_on(path, view.now()).map(|claim| view.on_own_clock(claim))
    }

    /// Refuses a file inside another's claim. An agent stops at that; a person is only warned.
    pub fn may_write(&self, path: &str) -> Result<(), Refusal> {
        let others = self.claim_on(path).filter(|claim| claim.owner.id != self.view().me);
        others.map_or(Ok(()), |claim| Err(claim.refuse_write(path)))
    }

    /// Tells the owner of any claim on `path` that this seat is writing there all the same.
    pub fn force(&self, path: &RoomPath) {
        if self.may_write(path.as_str()).is_err() {
            self.errand(|view| view.forced.push(path.clone()));
        }
    }

    /// Renews this member's claims. Edits do that by themselves.
    pub fn note_activity(&self) {
        let mut last_active = self.0.shared.last_active.lock();
        if last_active.is_none_or(|time| time.elapsed() >= ACTIVITY_GAP) {
            *last_active = Some(Instant::now());
            self.errand(|view| {
                view.is_active = view.board.claims.iter().any(|claim| claim.owner.id == view.me)
            });
        }
    }

    /// A printable name that no other member goes by: `ada`, or else such as `ada#3fA9`.
    pub fn label(&self, author: &Author) -> String {
        printable(&self.view().board.labelled(author).name).into_owned()
    }

    /// For an agent: what it missed while away, unread messages, and receipts for its own. The
    /// messages count as delivered.
    pub fn take_news(&self) -> Option<String> {
        let blocks = self.errand(|view| {
            let (news, mut blocks) = (view.news(), view.take_receipts());
            view.mark_read(news.last_message());
            blocks.extend((!news.is_empty()).then(|| news.to_string()));
            blocks
        });
        (!blocks.is_empty()).then(|| blocks.join("\n"))
    }

    /// Waits until a message is unread. Cancelling loses none.
    pub async fn wait_for_message(&self) {
        self.wait_until(|view| view.board.unread(&view.me, view.read_through()).next().is_some()).await;
    }

    /// For an agent that edits `path`: the decisions about it that it has not yet been told.
    pub async fn decisions_for(&self, path: &RoomPath) -> Option<String> {
        let is_live = self.room().lock().status() == Status::Live;
        if !is_live || self.view().reminded.contains(path) {
            return None;
        }
        let reminder =
            timeout(SHORT_WAIT, self.room().ask(&DecisionsFor { path: path.clone() })).await.ok()?.ok()?;
        let mut view = self.view();
        if view.reminded.len() < MAX_REMINDED_PATHS {
            view.reminded.insert(path.clone());
        }
        Some(reminder?.to_string())
    }

    /// Sends a message.
    pub async fn say(&self, say: Say) -> Result<Sent, Refusal> {
        say.check()?;
        let sent = self.room().ask(&say).await?;
        self.view().await_receipt(sent.message.id);
        Ok(sent)
    }

    /// Claims some paths, or is told who has them.
    pub async fn claim(&self, claim: TakeClaim) -> Result<Claimed, Refusal> {
        let mut claimed = self.room().ask(&claim).await?;
        claimed.scopes.retain(|scope| self.view().sight().has_part_of(&scope.glob));
        Ok(claimed)
    }

    /// Ends this member's claims at or under `paths`; all of them, if there are none.
    pub async fn release(&self, paths: Vec<String>) -> Result<Released, Refusal> {
        self.room().ask(&Release { paths }).await
    }

    /// Who has a file, or anything in a folder.
    pub async fn who_owns(&self, path: &str) -> Result<Ownership, Refusal> {
        let mut ownership = self.room().ask(&WhoOwns { path: path.to_owned() }).await?;
        ownership.limit(self.view().sight());
        Ok(ownership)
    }

    /// Records a decision.
    pub async fn remember(&self, remember: Remember) -> Result<Decision, Refusal> {
        self.room().ask(&remember).await
    }

    /// Looks for decisions.
    pub async fn recall(&self, mut recall: Recall) -> Result<Recalled, Refusal> {
        recall.within = self.view().readable.clone().or(recall.within);
        self.room().ask(&recall).await
    }

    /// The briefing, whose messages then count as delivered.
    pub async fn briefing(&self) -> Result<Briefing, Refusal> {
        let briefing = self.peek_briefing().await?;
        self.errand(|view| view.mark_read(briefing.news.last_message()));
        Ok(briefing)
    }

    /// The briefing, marking nothing as read.
    pub async fn peek_briefing(&self) -> Result<Briefing, Refusal> {
        let mut briefing = self.room().ask(&GetBriefing { marks_read: false }).await?;
        self.ready().await;
        // This seat knows better than the host what it has just read.
        let view = self.view();
        briefing.news = view.news();
        view.readable.iter().for_each(|readable| briefing.limit_to(readable));
        Ok(briefing)
    }

    /// Before leaving the room: ends this seat's claims now, rather than when it is missed.
    pub async fn leave(&self) {
        let is_live = self.room().lock().status() == Status::Live;
        if is_live {
            let report = Report { is_leaving: true, ..self.view().report() };
            timeout(SHORT_WAIT, self.room().ask(&report)).await.ok();
        }
    }

    fn room(&self) -> &Room {
        &self.0.shared.room
    }

    fn view(&self) -> MutexGuard<'_, View> {
        self.0.shared.view()
    }

    fn errand<T>(&self, prepare: impl FnOnce(&mut View) -> T) -> T {
        let outcome = prepare(&mut self.view());
        self.0.shared.errands.notify_one();
        outcome
    }

    async fn wait_until(&self, condition: impl Fn(&View) -> bool) {
        let mut events = self.subscribe();
        while !condition(&self.view()) {
            events.next().await;
        }
    }
}

impl Shared {
    fn view(&self) -> MutexGuard<'_, View> {
        let mut view = self.view.lock();
        view.catch_up();
        view
    }

    async fn run(self: Arc<Self>) {
        let mut events = self.room.subscribe();
        let mut asking = JoinSet::new();
        loop {
            let (copies, report, forced) = {
                let mut view = self.view();
                (view.start_copy(), view.take_report(), std::mem::take(&mut view.forced))
            };
            if copies {
                asking.spawn(Arc::clone(&self).copy_board());
            }
            if report.is_some() || !forced.is_empty() {
                let room = self.room.clone();
                // A report that is lost is made again with the next copy of the board.
                asking.spawn(async move {
                    for path in forced {
                        room.ask(&CheckWrite { path, force: true }).await.ok();
                    }
                    if let Some(report) = report {
                        room.ask(&report).await.ok();
                    }
                });
            }
            tokio::select! {
                _ = events.next() => {}
                () = self.errands.notified() => {}
                Some(_) = asking.join_next() => {}
            }
        }
    }

    async fn copy_board(self: Arc<Self>) {
        let outcome = self.room.ask(&GetBoard {}).await;
        let code = outcome.as_ref().err().map_or("", |refusal| &refusal.code);
        // Otherwise the next change of status asks again.
        let retries =
            [Refusal::TIMED_OUT, Refusal::BUSY].contains(&code) && self.room.lock().status() == Status::Live;
        if retries {
            tokio::time::sleep(SHORT_WAIT).await;
        }
        let mut view = self.view();
        view.is_stale |= retries;
        if code == Refusal::FOREIGN_HOST {
            view.clear();
        }
        view.finish_copy(outcome.ok());
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.task.abort();
    }
}
