//! The keeper's part: holding proposals, and knowing its owner's agents.

use std::{
    collections::BTreeSet,
    sync::mpsc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use selvage_protocol::{Author, EditError, Event, Refusal, Request, Role, RoomPath, text::printable};
use serde::{Deserialize, Serialize};

use super::{
    Action, Answer, Approve, Audited, Grants, ListProposals, Proposal, Proposals, Reject, ShowProposal,
    audit::{Report, clipped},
    auditor::Auditor,
    book::{Book, Stage, Subject},
    code,
    proposal::{AwaitAnswer, LONGEST_WAIT, Propose},
};
use crate::{
    Local,
    disk::{LeftOut, has_secret_name},
    keeper::service::{Applied, Context, Incoming, Responder, Service},
    local::call_once,
    messages::{self, Alert, Changeset, ConfigurationRejected, FileChange, TakeConfiguration},
    store::{FolderState, StoreError},
};

/// How long an approver waits for the host before being told that the change is on its way.
const APPLY_WAIT: Duration = Duration::from_secs(20);
const RESEND_GAP: Duration = Duration::from_secs(1);
const MAX_WAITERS: usize = 4096;

/// Where proposals wait.
pub(crate) struct Approvals {
    grants: Grants,
    pub(super) book: Book,
    auditor: Auditor,
    waiters: Vec<Waiter>,
    /// What became of the approved proposals that tasks have submitted.
    results: (mpsc::Sender<Submitted>, mpsc::Receiver<Submitted>),
}

/// A proposal's id, and what the host made of it.
type Submitted = (String, Answer);

struct Waiter {
    id: String,
    until: Instant,
    responder: Responder,
}

/// Has a keeper catch up with what other threads and processes have done, and write its audit out.
#[derive(Serialize, Deserialize)]
pub(super) struct Refresh {}

impl Request for Refresh {
    const NAME: &'static str = "refresh_grants";
    type Reply = ();
}

impl Refresh {
    /// A folder with no keeper has nothing to catch up.
    pub(super) fn now(state: &FolderState, patience: Duration) {
        call_once(state, Self::NAME, serde_json::json!({}), patience).ok();
    }
}

impl Approvals {
    pub(crate) fn start(context: &Context) -> Result<Self, StoreError> {
        let (book, unreadable) = Book::open(context.state.path("proposals"));
        unreadable.iter().for_each(|error| context.alert(format!("a proposal was passed over: {error}")));
        let (grants, auditor) = (Grants::of(&context.user_state), Auditor::open(context)?);
        let approvals = Self { grants, book, auditor, waiters: Vec::new(), results: mpsc::channel() };
        approvals.admit_own_agents(context);
        approvals.book.at(&Stage::Approved).iter().for_each(|proposal| approvals.submit(context, proposal));
        Ok(approvals)
    }

    /// Has the host count its owner's seats and granted agents as its own.
    fn admit_own_agents(&self, context: &Context) {
        if !context.is_host {
            return;
        }
        let mut own = self.grants.members_in(context.state.root()).unwrap_or_else(|error| {
            context.alert(format!("no agent counts as yours: {error}"));
            BTreeSet::new()
        });
        // The host's own identity is not its owner's when an agent started it.
        own.extend(crate::identity(&context.user_state, "person").map(|key| key.public().to_string()));
        let mut seat = context.room.lock();
        if seat.admission().own != own {
            let mut admission = seat.admission().clone();
            admission.own = own;
            seat.set_admission(admission);
        }
    }

    fn propose(
        &mut self,
        context: &Context,
        call: &Incoming,
        changeset: Changeset,
    ) -> Result<String, Refusal> {
        let id = Book::id_for(&call.from, &changeset);
        if self.book.page(&id).is_ok() {
            return Ok(id);
        }
        let paths: Vec<RoomPath> = changeset.files.iter().flat_map(FileChange::paths).cloned().collect();
        let added = check_proposer(context, call, &paths).and_then(|()| {
            self.book.add(&call.from, call.is_local(), Subject::Asked, with_deleted_texts(context, changeset))
        });
        let proposal = added.inspect_err(|refusal| {
            self.auditor.record_limited(context, &call.from, Audited::refusal(&call.from, paths, refusal));
        })?;
        self.audit(context, &proposal, Action::Proposal, &proposal.message);
        self.announce(context, &proposal);
        Ok(id)
    }

    pub(super) fn announce(&self, context: &Context, proposal: &Proposal) {
        let id = &proposal.id;
        // Agents' seats hear alerts too, so this one names no path.
        let message = format!(
            "{} proposes a change (+{} -{}); see it with `selvage approve {id} --diff`",
            printable(&proposal.author.name),
            proposal.added,
            proposal.removed
        );
        context.push(&Alert { message, is_proposal: true });
        self.push(context);
    }

    fn approve(&mut self, context: &Context, call: &Incoming) -> Result<(String, Duration), Refusal> {
        let Approve { id, always } = call.read()?;
        let proposal = self.book.unanswered(&id)?.clone();
        if always {
            self.grants.allow_always(&proposal.author.id, context.state.root(), &proposal.paths)?;
        }
        self.book.advance(&id, Stage::Approved)?;
        let scope = if always { ", always for these paths" } else { "" };
        self.audit(context, &proposal, Action::Approval, &format!("by {}{scope}", call.from.name));
        self.submit(context, &proposal);
        self.push(context);
        Ok((id, APPLY_WAIT))
    }

    fn reject(&mut self, context: &Context, by: &Author, request: Reject) -> Result<Answer, Refusal> {
        let proposal = self.book.unanswered(&request.id)?.clone();
        let reason = request.reason.map(|reason| clipped(reason.trim(), 2000)).filter(|it| !it.is_empty());
        let detail =
            format!("by {}{}", by.name, reason.as_ref().map_or(String::new(), |it| format!(": {it}")));
        let answer = Answer::Rejected { reason: reason.clone() };
        self.settle(&request.id, &answer)?;
        if self.book.page(&request.id).is_ok_and(|page| page.subject == Subject::SavedByGuest) {
            context.room.lock().tell(&ConfigurationRejected { id: request.id, reason }).ok();
        }
        self.audit(context, &proposal, Action::Rejection, &detail);
        self.push(context);
        Ok(answer)
    }

    /// Sends an approved proposal through the keeper's own socket, like any agent's changeset.
    fn submit(&self, context: &Context, proposal: &Proposal) {
        let (state, results, changeset) =
            (context.state.clone(), self.results.0.clone(), self.book.changeset(&proposal.id));
        let Proposal { id, author, .. } = proposal.clone();
        let is_from_room = self.book.page(&id).is_ok_and(|page| page.subject == Subject::FromRoom);
        tokio::spawn(async move {
            loop {
                if let Ok((local, _pushes)) = Local::connect(&state).await {
                    let outcome = match &changeset {
                        Ok(changeset) if is_from_room => {
                            local.ask(&TakeConfiguration { changeset: changeset.clone() }).await
                        }
                        Ok(changeset) => local.ask_as(&author, changeset).await,
                        Err(refusal) => Err(refusal.clone()),
                    };
                    if !outcome.as_ref().is_err_and(leaves_doubt) {
                        let unfit = |refusal: Refusal| Answer::Unfit { why: refusal.message };
                        results.send((id, outcome.map_or_else(unfit, Answer::of))).ok();
                        local.ask(&Refresh {}).await.ok();
                        return;
                    }
                }
                tokio::time::sleep(RESEND_GAP).await;
            }
        });
    }

    fn take_results(&mut self, context: &Context) {
        while let Ok((id, answer)) = self.results.1.try_recv() {
            if let (Answer::Unfit { why }, Ok(page)) = (&answer, self.book.page(&id)) {
                let proposal = page.proposal.clone();
                self.audit(context, &proposal, Action::Refusal, &format!("it no longer fits: {why}"));
            }
            if let Err(refusal) = self.settle(&id, &answer) {
                context.alert(format!("cannot record the answer to proposal {id}: {refusal}"));
            }
        }
    }

    fn settle(&mut self, id: &str, answer: &Answer) -> Result<(), Refusal> {
        self.book.advance(id, Stage::Answered(answer.clone(), Timestamp::now()))?;
        for waiter in self.waiters.extract_if(.., |waiter| waiter.id == id) {
            waiter.responder.send(Ok(answer));
        }
        Ok(())
    }

    /// An answer names paths, so it is for the proposal's author alone.
    fn awaited(&self, call: &Incoming) -> Result<(String, Duration), Refusal> {
        let AwaitAnswer { id, patience_ms } = call.read()?;
        let author = &self.book.page(&id)?.proposal.author.id;
        if *author != call.from.id && !self.grants.are_one_agent(author, &call.from.id) {
            return Err(Book::unknown());
        }
        Ok((id, Duration::from_millis(patience_ms).min(LONGEST_WAIT)))
    }

    fn wait(&mut self, context: &Context, responder: Responder, wish: Result<(String, Duration), Refusal>) {
        match wish.and_then(|(id, patience)| Ok((self.book.page(&id)?.stage.clone(), id, patience))) {
            Err(refusal) => responder.send(Err::<(), _>(refusal)),
            Ok((Stage::Answered(answer, _), ..)) => responder.send(Ok(answer)),
            Ok((_, id, patience)) if !patience.is_zero() && self.waiters.len() < MAX_WAITERS => {
                self.waiters.push(Waiter { id, until: context.now + patience, responder });
            }
            Ok(_) => responder.send(Ok(Answer::Pending)),
        }
    }

    pub(super) fn audit(&mut self, context: &Context, proposal: &Proposal, action: Action, detail: &str) {
        let mut entry = Audited::new(&proposal.author, action, proposal.paths.iter().cloned(), detail);
        entry.proposal = Some(proposal.id.clone());
        self.auditor.share(context, entry);
    }

    pub(super) fn push(&self, context: &Context) {
        context.push(&Proposals { pending: self.book.at(&Stage::Waiting) });
    }

    /// Takes a request that only a person at this machine may make.
    fn review(&mut self, context: &Context, call: Incoming) -> Option<Incoming> {
        if !call.is_local() || call.on_behalf {
            let why = "only the folder's owner reviews proposals, on the machine where they wait";
            let refusal = Refusal::new(code::DENIED, why);
            self.auditor.record_limited(context, &call.from, Audited::refusal(&call.from, [], &refusal));
            call.responder.send(Err::<(), _>(refusal));
            None
        } else if call.is::<Approve>() {
            let wish = self.approve(context, &call);
            self.wait(context, call.responder, wish);
            None
        } else if call.is::<Reject>() {
            call.serve(|request: Reject, call| self.reject(context, &call.from, request))
        } else if call.is::<ShowProposal>() {
            call.serve(|ShowProposal { id }, _| self.book.diff(&id))
        } else {
            call.serve(|ListProposals {}, _| Ok(self.book.at(&Stage::Waiting)))
        }
    }
}

impl Service for Approvals {
    fn call(&mut self, context: &Context, call: Incoming) -> Option<Incoming> {
        match call.name.as_str() {
            Approve::NAME | Reject::NAME | ShowProposal::NAME | <ListProposals as Request>::NAME => {
                self.review(context, call)
            }
            Propose::NAME => call.serve(|Propose { changeset }, call| self.propose(context, call, changeset)),
            AwaitAnswer::NAME => {
                let wish = self.awaited(&call);
                self.wait(context, call.responder, wish);
                None
            }
            Report::NAME => call.serve(|report: Report, call| self.auditor.take(context, call, report)),
            Refresh::NAME if call.is_local() => call.serve(|Refresh {}, _| {
                self.admit_own_agents(context);
                self.take_results(context);
                self.auditor.end_bursts(context, None);
                Ok(())
            }),
            _ => Some(call),
        }
    }

    fn approvals(&mut self) -> Option<&mut Approvals> {
        Some(self)
    }

    fn event(&mut self, context: &Context, event: &Event) {
        if matches!(event, Event::Joined(_)) {
            self.admit_own_agents(context);
        }
        self.auditor.event(context, event);
    }

    fn applied(&mut self, context: &Context, applied: &Applied) {
        self.auditor.applied(context, applied);
    }

    fn refused(&mut self, context: &Context, author: &Author, path: &RoomPath, refusal: &Refusal) {
        self.auditor.record_limited(context, author, Audited::refusal(author, [path.clone()], refusal));
    }

    fn deadline(&self) -> Option<Instant> {
        self.waiters.iter().map(|waiter| waiter.until).chain(self.auditor.deadline()).min()
    }

    fn tick(&mut self, context: &Context) {
        for waiter in self.waiters.extract_if(.., |waiter| waiter.until <= context.now) {
            waiter.responder.send(Ok(Answer::Pending));
        }
        self.auditor.end_bursts(context, Some(context.now));
    }

    fn stop(&mut self, context: &Context) {
        self.take_results(context);
        self.waiters.drain(..).for_each(|waiter| waiter.responder.send(Ok(Answer::Pending)));
        self.auditor.end_bursts(context, None);
    }
}

/// Whether a changeset that met this refusal may have been applied, or may yet be.
pub(crate) fn leaves_doubt(refusal: &Refusal) -> bool {
    [Refusal::TIMED_OUT, Refusal::BUSY, Refusal::ENDED, Local::NOT_RUNNING].contains(&refusal.code.as_str())
}

/// From the room, only those whom the host keeps from writing may propose: not one who chose to watch.
fn check_proposer(context: &Context, call: &Incoming, paths: &[RoomPath]) -> Result<(), Refusal> {
    let seat = context.room.lock();
    let admission = seat.admission();
    let is_kept_out =
        admission.roles.get(&call.from.id).map_or(admission.guests_read_only, |role| *role == Role::Viewer);
    if !call.is_local() && !is_kept_out {
        return Err(Refusal::new(Refusal::READ_ONLY, "this seat joined only to watch; join again to write"));
    }
    let is_held =
        |path: &&RoomPath| has_secret_name(path.as_str()) && !seat.listing().contains(path.as_str());
    if let Some(path) = paths.iter().find(is_held) {
        let why = format!("{path} is not shared: it is {}", LeftOut::Secret);
        return Err(Refusal::new(messages::code::NOT_SHARED, why));
    }
    match paths.iter().find(|path| seat.is_protected(path.as_str(), &call.from.id)) {
        Some(path) => Err(Refusal::new(Refusal::READ_ONLY, format!("{path}: {}", EditError::Protected))),
        None => Ok(()),
    }
}

/// Gives each blind deletion the text that it deletes, so that the person sees it, and so that what
/// is typed there before the approval is not deleted unseen.
fn with_deleted_texts(context: &Context, mut changeset: Changeset) -> Changeset {
    for change in changeset.files.iter_mut().take(super::book::MAX_FILES) {
        if let FileChange::Delete { path, base: base @ None } = change {
            let live = context.room.lock().text(path.as_str()).map(|snapshot| snapshot.text.to_string());
            *base = live.or_else(|| Some(context.disk.read(path).ok()??.text));
        }
    }
    changeset
}
