//! The keeper's side of the team. A host decides; a mirror only passes requests on.

mod brief_file;
mod chat;
mod claims;
mod files;
mod ledger;
mod presence;
mod rate;

use std::time::{Duration, Instant};

use selvage_protocol::{Author, Event, Refusal, Role, RoomPath, Status};

use self::{
    brief_file::BriefFile,
    chat::Chat,
    claims::Claims,
    files::Files,
    ledger::Ledger,
    presence::{Presence, teammates},
};
use super::{
    AwaitDelivery, Briefing, CheckWrite, DecisionsFor, GetBriefing, News, Recall, Release, Remember, Say,
    TakeClaim, Teammate, WhoOwns,
    board::{GetBoard, Report},
    briefing::MAX_DECISIONS,
    code,
};
use crate::{
    keeper::service::{Applied, Context, Incoming, Service},
    messages::Changeset,
    store::StoreError,
};

const REQUEST_PREFIX: &str = "team.";
/// Gathers a burst of changes into one writing of the briefing.
const BRIEF_DELAY: Duration = Duration::from_millis(25);
/// Without a briefing, only a new name needs noticing, and cursors move all the time.
const ROSTER_DELAY: Duration = Duration::from_millis(500);

pub(crate) fn start(context: &Context) -> Result<Box<dyn Service>, StoreError> {
    if !context.is_host {
        return Ok(Box::new(Mirror));
    }
    let ledger = Ledger::open(context)?;
    let files = Files::open(context)?;
    Ok(Box::new(Host {
        presence: Presence::new(context, &ledger),
        brief_file: BriefFile::open(context, files.folder()),
        chat: Chat::default(),
        claims: Claims::default(),
        review_at: Some(context.now),
        ledger,
        files,
    }))
}

/// Refuses at once what would otherwise wait for an absent host.
struct Mirror;

impl Service for Mirror {
    fn call(&mut self, context: &Context, call: Incoming) -> Option<Incoming> {
        let status = context.room.lock().status();
        if !call.name.starts_with(REQUEST_PREFIX) || !matches!(status, Status::HostAway | Status::Offline(_))
        {
            return Some(call);
        }
        let why = format!("this needs the room's host ({status}); try again when `selvage status` says live");
        call.responder.send(Err::<(), _>(Refusal::new(code::HOST_AWAY, why)));
        None
    }
}

struct Host {
    ledger: Ledger,
    chat: Chat,
    claims: Claims,
    presence: Presence,
    files: Files,
    brief_file: Option<BriefFile>,
    /// When to look at the roster again, and bring the briefing file up to date.
    review_at: Option<Instant>,
}

impl Service for Host {
    fn call(&mut self, context: &Context, call: Incoming) -> Option<Incoming> {
        if !call.name.starts_with(REQUEST_PREFIX) {
            return Some(call);
        }
        self.claims.expire(context, &mut self.ledger);
        self.presence.review(context, &mut self.ledger, &self.files);
        self.presence.meet(context, &mut self.ledger, &call.from);
        // A seat sends these two by itself.
        if !call.is::<GetBoard>() && !call.is::<Report>() {
            self.claims.renew(context, &mut self.ledger, &call.from.id);
        }
        let unserved = self.serve(context, call);
        self.chat.answer_waiters(context, &self.ledger);
        self.review_soon(context);
        unserved
    }

    fn event(&mut self, context: &Context, event: &Event) {
        match event {
            Event::Changed(change) => self.note_write(context, &change.path, change.author.as_ref()),
            Event::Joined(_) | Event::Left(_) | Event::Status(_) => {
                self.presence.review(context, &mut self.ledger, &self.files);
                self.review_soon(context);
            }
            Event::Presence | Event::Resync => self.review_soon(context),
            _ => {}
        }
    }

    fn vet(&mut self, context: &Context, changeset: &Changeset, author: &Author) -> Result<(), Refusal> {
        let paths = changeset.files.iter().flat_map(|file| file.paths());
        self.claims.vet(context, &mut self.ledger, paths, author, changeset.force)
    }

    fn applied(&mut self, context: &Context, applied: &Applied) {
        for file in &applied.files {
            for path in file.moved_from.iter().chain([&file.path]) {
                self.note_write(context, path, Some(&applied.author));
            }
        }
    }

    fn credit(&mut self, path: &RoomPath) -> Option<Author> {
        self.files.take_credit(path)
    }

    fn deadline(&self) -> Option<Instant> {
        let deadlines =
            [self.chat.deadline(), self.claims.deadline(), self.presence.deadline(), self.files.deadline()];
        deadlines.into_iter().chain([self.review_at]).flatten().min()
    }

    fn tick(&mut self, context: &Context) {
        self.review_at = None;
        self.claims.expire(context, &mut self.ledger);
        self.files.tick(context, &mut self.ledger);
        self.presence.review(context, &mut self.ledger, &self.files);
        self.chat.answer_waiters(context, &self.ledger);
        if let Some(brief_file) = &mut self.brief_file {
            let people = teammates(context, &self.ledger.board);
            brief_file.show(
                context,
                &people,
                &self.ledger.board,
                &self.files.latest_decisions(MAX_DECISIONS),
            );
        }
    }

    fn stop(&mut self, context: &Context) {
        self.ledger.compact(context);
        if let Some(brief_file) = &mut self.brief_file {
            brief_file.remove(context);
        }
    }
}

impl Host {
    fn serve(&mut self, context: &Context, call: Incoming) -> Option<Incoming> {
        let Self { ledger, chat, claims, presence, files, .. } = self;
        if call.is::<Say>() {
            call.serve(|say: Say, call| chat.say(context, ledger, say, call))
        } else if call.is::<AwaitDelivery>() {
            chat.await_delivery(context, call);
            None
        } else if call.is::<TakeClaim>() {
            files.read_scopes(context, ledger);
            call.serve(|claim: TakeClaim, call| {
                check_writer(call, "claim files")?;
                claims.take(context, ledger, claim, call)
            })
        } else if call.is::<Release>() {
            call.serve(|release: Release, call| claims.release(context, ledger, &release, &call.from))
        } else if call.is::<WhoOwns>() {
            files.read_scopes(context, ledger);
            let warnings = files.scope_warnings().to_vec();
            call.serve(|who: WhoOwns, call| claims::who_owns(context, &ledger.board, &who, call, warnings))
        } else if call.is::<CheckWrite>() {
            call.serve(|check: CheckWrite, call| {
                claims.vet(context, ledger, [&check.path], &call.from, check.force)
            })
        } else if call.is::<Remember>() {
            call.serve(|remember: Remember, call| {
                check_writer(call, "record decisions")?;
                files.remember(context, ledger, remember, call)
            })
        } else if call.is::<Recall>() {
            call.serve(|recall: Recall, _| files.memory(context, ledger).recall(&recall))
        } else if call.is::<DecisionsFor>() {
            call.serve(|edit: DecisionsFor, call| {
                Ok(files.remind(
                    context,
                    ledger,
                    edit.path,
                    &call.from.id,
                    presence.arrival_of(&call.from.id),
                ))
            })
        } else if call.is::<GetBoard>() {
            call.serve(|_: GetBoard, _| Ok(ledger.copy()))
        } else if call.is::<Report>() {
            call.serve(|report: Report, call| {
                if report.is_active {
                    claims.renew(context, ledger, &call.from.id);
                }
                presence.take_report(context, ledger, &report, &call.from.id);
                Ok(())
            })
        } else if call.is::<GetBriefing>() {
            call.serve(|request: GetBriefing, call| Ok(self.briefing(context, call, request.marks_read)))
        } else {
            Some(call)
        }
    }

    fn news(&mut self, context: &Context, reader: &str, marks_read: bool) -> News {
        let board = &self.ledger.board;
        let Some(member) = board.members.get(reader) else { return News::default() };
        let news = News::gather(board, reader, member.read_through, member.absence.clone());
        if marks_read {
            let report = Report {
                history: board.history.clone(),
                read_through: news.last_message(),
                told_absence: news.absence.as_ref().map(|absence| absence.from),
                ..Report::default()
            };
            self.presence.take_report(context, &mut self.ledger, &report, reader);
        }
        news
    }

    fn briefing(&mut self, context: &Context, call: &Incoming, marks_read: bool) -> Briefing {
        self.files.read_scopes(context, &mut self.ledger);
        let mut warnings = self.files.memory(context, &mut self.ledger).warnings().to_vec();
        warnings.extend_from_slice(self.files.scope_warnings());
        let news = self.news(context, &call.from.id, marks_read);
        let board = &self.ledger.board;
        let mut others = teammates(context, board);
        let seated =
            others.iter().position(|other| other.author.id == call.from.id).map(|at| others.remove(at));
        let (profile, path) = seated.map(|me| (me.profile, me.path)).unwrap_or_default();
        Briefing {
            me: Teammate {
                author: board.labelled(&call.from),
                role: Some(call.role),
                profile,
                path,
                is_foreign: false,
            },
            others,
            claims: board.claims.iter().map(|claim| board.shown(claim)).collect(),
            scopes: board.scopes.clone(),
            decisions: self.files.latest_decisions(MAX_DECISIONS),
            news,
            warnings,
        }
    }

    fn note_write(&mut self, context: &Context, path: &RoomPath, author: Option<&Author>) {
        if context.brief.as_ref() == Some(path) {
            // Our own rewriting of it is nobody's work; a checkout may have taken the block away.
            self.brief_file.iter_mut().for_each(BriefFile::doubt);
            return self.review_soon(context);
        }
        let is_ours = self.files.note_write(context, path);
        if let Some(author) = author {
            // Someone who works with their own tools is active through their machine's disk.
            let disk_owner = author.id.strip_prefix("disk:").and_then(|rest| rest.split(':').next());
            self.claims.renew(context, &mut self.ledger, disk_owner.unwrap_or(&author.id));
            if !is_ours {
                self.ledger.note_write(path, author);
            }
        }
    }

    fn review_soon(&mut self, context: &Context) {
        let delay = if self.brief_file.is_some() { BRIEF_DELAY } else { ROSTER_DELAY };
        self.review_at.get_or_insert(context.now + delay);
    }
}

fn check_writer(call: &Incoming, what: &str) -> Result<(), Refusal> {
    let refusal = || {
        Refusal::new(
            Refusal::READ_ONLY,
            format!("a viewer may chat but not {what}; ask the host to let you write"),
        )
    };
    (call.role != Role::Viewer).then_some(()).ok_or_else(refusal)
}
