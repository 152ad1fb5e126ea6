//! One running agent, in the keeper: its identity, its seat, and its steps in order.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use selvage_protocol::{Author, Notice, Options, Refusal, SeatKind, unique_id};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

use super::{
    attendant::Attendant,
    credit::Use,
    place::{Worktree, open_door},
    service::Shared,
    step::{Attended, Errand, Moment, Step, Tool, Verdict},
};
use crate::{
    Attachment,
    attachment::room_path_under,
    git,
    grants::Door,
    keeper::service::Responder,
    messages::Flush,
    os,
    team::{Advisories, AgentSlot, Team},
};

pub(super) const SILENCE: Duration = Duration::from_secs(30 * 60);
const LIFE_CHECK_GAP: Duration = Duration::from_secs(5);

pub(super) struct Member {
    shared: Arc<Shared>,
    identity: Option<Identity>,
    /// Absent while its MCP process lends one.
    seat: Option<(Attachment, Attendant)>,
    is_briefed: bool,
}

struct Identity {
    label: String,
    author: Author,
    options: Options,
    _slot: AgentSlot,
}

/// The signs that an agent is still there.
pub(super) struct Life {
    last_step: Instant,
    process: Option<u32>,
    /// Whether that process has outlived a hook, and so is no mere wrapper around it.
    is_client: bool,
}

impl Member {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, identity: None, seat: None, is_briefed: false }
    }

    pub(super) async fn run(mut self, mut steps: mpsc::Receiver<(Step, Responder)>) {
        let (mut lenders, mut life) = (self.shared.lenders.subscribe(), Life::new(Instant::now()));
        while !life.is_over(Instant::now()) {
            tokio::select! {
                next = steps.recv() => {
                    let Some((step, responder)) = next else { break };
                    life.note(Instant::now(), step.process);
                    let is_last = matches!(step.moment, Moment::End);
                    let verdict = self.take(step).await;
                    if is_last {
                        steps.close();
                        self.leave().await;
                        return responder.send(verdict);
                    }
                    responder.send(verdict);
                }
                _ = lenders.changed() => self.make_way().await,
                () = sleep(LIFE_CHECK_GAP) => {}
            }
        }
        steps.close();
        self.leave().await;
    }

    async fn take(&mut self, step: Step) -> Result<Verdict, Refusal> {
        let (mut errand, is_in_worktree) = self.locate(step);
        let name = errand.step.agent.as_deref().unwrap_or(errand.step.client.name());
        let door = match open_door(&self.shared.user_state, name, &errand.directory, &errand.root) {
            Ok((door, _)) => Some(door),
            Err(_) if errand.step.agent.is_none() => None,
            Err(refusal) => {
                self.leave().await;
                let is_denied = matches!(&errand.step.moment, Moment::Before(tool)
                    if tool.reserved.is_some() || !errand.shared.is_empty());
                return Ok(Verdict { denial: is_denied.then_some(refusal.message), context: Vec::new() });
            }
        };
        let (author, options) = self.identify(&errand.step, door.as_ref()).await?;
        self.is_briefed &= !matches!(errand.step.moment, Moment::Start { .. });
        (errand.grant, errand.needs_briefing) = (door.as_ref().map(|it| it.name().into()), !self.is_briefed);

        match &errand.step.moment {
            Moment::Before(tool) => {
                self.begin(&errand, tool, &author, tool.is_command && !is_in_worktree).await;
                if !errand.shared.is_empty() || !is_in_worktree && (tool.is_command || tool.is_search) {
                    self.flush(&errand).await;
                }
            }
            Moment::After(tool) => {
                self.shared.credits.lock().end(&author.id, Some(&tool.id), errand.step.sent);
                if tool.written().any(|file| errand.shared.contains_key(file)) {
                    self.flush(&errand).await;
                }
                self.shared.tool_ended.notify_waiters();
            }
            // A new prompt is the only sign that a tool was interrupted.
            Moment::Prompt | Moment::Stop | Moment::End => {
                self.shared.credits.lock().end(&author.id, None, errand.step.sent);
            }
            Moment::Start { .. } | Moment::Asking => {}
        }

        let attended = self.have_attended(&errand, &author, options, door).await?;
        self.is_briefed |= attended.has_briefed;
        let mut credits = self.shared.credits.lock();
        if let Some(tool) = errand.step.tool()
            && attended.verdict.denial.is_some()
            && !errand.step.time_left().is_zero()
        {
            credits.withdraw(&author.id, &tool.id);
            self.shared.tool_ended.notify_waiters();
        }
        if let Some(identity) = self.identity.as_mut().filter(|it| it.author != attended.author) {
            credits.rename(&attended.author);
            identity.author = attended.author;
        }
        Ok(attended.verdict)
    }

    /// Works out which of a step's files are the room's, and whether it is taken in a worktree.
    fn locate(&self, step: Step) -> (Errand, bool) {
        let root = self.shared.state.root();
        let worktree = Worktree::around(&step.directory).filter(|tree| !root.starts_with(&tree.top));
        let copy = worktree.as_ref().and_then(|tree| tree.copy_of(root));
        let admitted =
            |root, file| room_path_under(root, file).filter(|it| self.shared.disk.admits(it).is_ok());
        let (files, written) =
            (step.tool().into_iter().flat_map(Tool::files), step.tool().map(Tool::written));
        let shared = files.filter_map(|file| Some((file.clone(), admitted(root, file)?))).collect();
        let copies =
            written.into_iter().flatten().filter_map(|file| admitted(copy.as_ref()?, file)).collect();
        let directory = worktree.as_ref().map_or(&step.directory, |tree| &tree.counterpart).canonicalize();
        let errand = Errand {
            id: unique_id(),
            root: root.to_owned(),
            directory: directory.ok().filter(|it| it.starts_with(root)).unwrap_or_else(|| root.to_owned()),
            grant: None,
            branch: worktree.as_ref().and_then(|tree| git::head(&tree.top)?.branch),
            shared,
            copies,
            needs_briefing: false,
            step,
        };
        (errand, worktree.is_some())
    }

    /// Takes a numbered slot at the first step, and another if the agent's grant has come or gone.
    async fn identify(&mut self, step: &Step, door: Option<&Door>) -> Result<(Author, Options), Refusal> {
        let name = door.map_or(step.client.name(), Door::name);
        let label = door.map_or_else(|| AgentSlot::label_of(name), |door| door.key_label().to_owned());
        if let Some(known) = self.identity.as_ref().filter(|known| known.label == label) {
            return Ok((known.author.clone(), known.options.clone()));
        }
        self.leave().await;
        let slot =
            AgentSlot::take_for_hooks(&self.shared.user_state, name, &label, step.process, &step.session)?;
        let options = slot.options(None).map_err(|error| Refusal::new(Refusal::BAD_REQUEST, error))?;
        let id = options.identity.public().to_string();
        let author = Author { id, name: slot.name().to_owned(), kind: SeatKind::Agent };
        self.identity =
            Some(Identity { label, author: author.clone(), options: options.clone(), _slot: slot });
        Ok((author, options))
    }

    /// Notes what a tool may write. Two agents' edits of one file take turns, so that neither works
    /// from a text that the other is replacing, and each is credited with its own.
    async fn begin(&self, errand: &Errand, tool: &Tool, author: &Author, is_command: bool) {
        let marked = tool.edits.iter().flat_map(|edit| match &edit.moved_to {
            Some(target) => vec![(&edit.file, None), (target, edit.change.mark())],
            None => vec![(&edit.file, edit.change.mark())],
        });
        let files: Vec<_> =
            marked.filter_map(|(file, mark)| Some((errand.shared.get(file)?.clone(), mark))).collect();
        if files.is_empty() && !is_command {
            return;
        }
        let (id, mut has_patience) = (tool.id.clone(), true);
        let mut new =
            Use { author: author.clone(), id, began: errand.step.sent, ended: None, files, is_command };
        let until = tokio::time::Instant::now() + errand.step.patience() / 2;
        loop {
            let ended = self.shared.tool_ended.notified();
            new.began = Timestamp::now().min(errand.step.expires);
            {
                let mut credits = self.shared.credits.lock();
                if !has_patience || !credits.is_contested(&new) {
                    return credits.begin(new);
                }
            }
            has_patience = tokio::time::timeout_at(until, ended).await.is_ok();
        }
    }

    /// A disk that cannot be brought up in time holds up no verdict.
    async fn flush(&self, errand: &Errand) {
        let flush = Flush { touched: errand.shared.values().cloned().collect() };
        timeout(errand.step.patience(), async { self.shared.local().await?.ask(&flush).await }).await.ok();
    }

    async fn have_attended(
        &mut self,
        errand: &Errand,
        author: &Author,
        options: Options,
        door: Option<Door>,
    ) -> Result<Attended, Refusal> {
        let silent = || Refusal::new(Refusal::TIMED_OUT, "the agent's seat did not answer");
        let lender = self.shared.lenders.borrow().get(&author.id).cloned();
        if let Some(lender) = lender {
            let (body, (sender, answer)) = (serde_json::to_value(errand)?, oneshot::channel());
            self.shared.awaited.lock().insert(errand.id.clone(), sender);
            lender.push(Errand::NAME, body);
            let attended = timeout(errand.step.time_left(), answer).await;
            self.shared.awaited.lock().remove(&errand.id);
            return attended.ok().and_then(Result::ok).ok_or_else(silent);
        }
        if self.seat.is_none() && !matches!(errand.step.moment, Moment::End) {
            let attachment = match door {
                Some(door) => door.attach(options).await?,
                None => Attachment::find(&errand.root, options).await?,
            };
            let room = attachment.room();
            let advisories = Advisories::follow(room);
            advisories.follow_keeper(self.shared.state.clone());
            let attendant = Attendant::new(
                room.clone(),
                Team::follow(room),
                advisories,
                self.shared.local().await?.clone(),
            );
            self.seat = Some((attachment, attendant));
        }
        Ok(self.seat.as_mut().ok_or_else(silent)?.1.attend(errand).await)
    }

    /// Gives up its own seat once its MCP process has one. Its claims stay, as the member does.
    async fn make_way(&mut self) {
        let is_lent =
            self.identity.as_ref().is_some_and(|it| self.shared.lenders.borrow().contains_key(&it.author.id));
        if let Some((attachment, _)) = self.seat.take_if(|_| is_lent) {
            attachment.room().leave().await;
        }
    }

    async fn leave(&mut self) {
        if let Some((attachment, attendant)) = self.seat.take() {
            attendant.team.leave().await;
            attachment.room().leave().await;
        }
        if let Some(identity) = self.identity.take() {
            self.shared.credits.lock().end(&identity.author.id, None, Timestamp::now());
        }
        self.is_briefed = false;
    }
}

impl Life {
    pub(super) fn new(now: Instant) -> Self {
        Self { last_step: now, process: None, is_client: false }
    }

    pub(super) fn note(&mut self, now: Instant, process: u32) {
        let is_client = self.process == Some(process) && os::is_running(process);
        *self = Self { last_step: now, process: Some(process), is_client };
    }

    pub(super) fn is_over(&self, now: Instant) -> bool {
        let has_died = self.is_client && self.process.is_some_and(|process| !os::is_running(process));
        has_died || now >= self.last_step + SILENCE
    }
}
