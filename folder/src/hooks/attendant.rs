//! Attending to an agent's steps from its seat: what it may do, where it is, and what it hears.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use selvage_protocol::{EditError, Refusal, Room, RoomPath, Status, text::to_room_text};
use tokio::{task::JoinSet, time::timeout};

use super::{
    following::Following,
    place::open_door,
    step::{Attended, Errand, Moment, Tool, Verdict},
};
use crate::{
    Local,
    disk::{Disk, Folder},
    grants::{Access, Answer, Permit, code},
    messages::{Changeset, FileChange},
    store::StateDir,
    team::{Advisories, Team, quoted},
};

const ANSWER_WAIT: Duration = Duration::from_secs(300);
/// So that a patch to many files brings a bounded note.
const MAX_REMINDED_FILES: usize = 3;

pub(super) struct Attendant {
    pub team: Team,
    advisories: Advisories,
    room: Room,
    local: Local,
    following: Arc<Following>,
    proposals: Arc<Mutex<Proposals>>,
    has_arrived: bool,
    tasks: JoinSet<()>,
}

#[derive(Default)]
struct Proposals {
    pending: Vec<(String, Vec<FileChange>)>,
    untold_answers: Vec<String>,
}

impl Attendant {
    pub(super) fn new(room: Room, team: Team, advisories: Advisories, local: Local) -> Self {
        let (following, mut tasks) = (Arc::new(Following::new(room.clone())), JoinSet::new());
        tasks.spawn(Arc::clone(&following).run(room.subscribe()));
        Self {
            team,
            advisories,
            room,
            local,
            following,
            proposals: Arc::default(),
            has_arrived: false,
            tasks,
        }
    }

    pub(super) async fn attend(&mut self, errand: &Errand) -> Attended {
        let step = &errand.step;
        self.show(errand);
        let is_arriving =
            |status| matches!(status, Status::Connecting | Status::WaitingForHost | Status::Syncing);
        let status = self.room.lock().status();
        if !self.has_arrived && (status == Status::Live || is_arriving(status)) {
            let arrival = async {
                self.room.ready().await.ok();
                self.team.ready().await;
            };
            self.has_arrived = timeout(step.patience(), arrival).await.is_ok();
        }
        self.team.note_activity();

        let (mut verdict, mut has_briefed) = (Verdict::default(), false);
        match self.access(errand) {
            Ok(access) => {
                if let Moment::Before(tool) = &step.moment {
                    verdict.denial = self.judge(errand, tool, &access).await.err().map(|it| it.message);
                }
                if let Some(tool) = step.tool().filter(|_| verdict.denial.is_none()) {
                    let files = tool.files().filter_map(|file| errand.shared.get(file));
                    files.for_each(|path| self.advisories.note_file(path));
                    self.following.follow_tool(errand, tool, &access).await;
                }
                if step.hears {
                    has_briefed = self.tell(errand, &access, &mut verdict.context).await;
                }
            }
            Err(refusal) => {
                verdict.denial = matches!(step.moment, Moment::Before(_)).then_some(refusal.message)
            }
        }
        Attended { id: errand.id.clone(), author: self.room.lock().me(), verdict, has_briefed }
    }

    fn show(&self, Errand { step, branch, .. }: &Errand) {
        let mut seat = self.room.lock();
        let mut profile = seat.profile().clone();
        profile.activity = match step.moment {
            Moment::Start { is_working: false } | Moment::Asking | Moment::Stop => Some("waiting".into()),
            Moment::End => None,
            _ => Some("working".into()),
        };
        (profile.branch, profile.model) = (branch.clone(), step.model.clone().or(profile.model));
        if profile != *seat.profile() {
            seat.set_profile(profile);
        }
    }

    fn access(&self, errand: &Errand) -> Result<Access, Refusal> {
        let mut access = Access::new(self.room.clone());
        access.local = Some(self.local.clone());
        if let Some(name) = &errand.grant {
            let (_, grant) = open_door(&StateDir::locate()?, name, &errand.directory, &errand.root)?;
            self.team.limit_to(grant.read_globs());
            access.grant = Some(grant);
        }
        Ok(access)
    }

    /// Refuses whatever the client must not go on to do, which includes what has become a proposal.
    async fn judge(&mut self, errand: &Errand, tool: &Tool, access: &Access) -> Result<(), Refusal> {
        let refuse = |path: Option<&RoomPath>, refusal: Refusal| {
            access.report_refusal(path, &refusal);
            Err(refusal)
        };
        if let Some(command) = &tool.reserved {
            let why = format!("`selvage {command}` is for people; ask your user to run it");
            return refuse(None, Refusal::new(code::DENIED, why));
        }
        let mut read = tool.reads.iter().filter_map(|(file, _)| errand.shared.get(file));
        if let Some(path) = read.find(|path| !tool.is_command && !access.may_read(path.as_str())) {
            return refuse(Some(path), Refusal::new(code::DENIED, "that file is outside your grant"));
        }
        let written: Vec<_> = tool.written().filter_map(|file| errand.shared.get(file)).collect();
        let permit = access.permit(written.iter().copied());
        if let Permit::Deny(refusal) = permit {
            return Err(refusal);
        }
        // The host would take these from its own disk, so its owner's agents are stopped here.
        let is_read_only = |path: &str| self.room.lock().is_protected(path, "");
        if let Some(path) = written.iter().find(|path| is_read_only(path.as_str())) {
            return refuse(Some(path), Refusal::new(Refusal::READ_ONLY, EditError::Protected));
        }
        for path in written.iter().copied().chain(&errand.copies) {
            self.team.may_write(path.as_str()).or_else(|refusal| refuse(Some(path), refusal))?;
        }
        // Once the hook has given up, the client makes the edit itself.
        if matches!(permit, Permit::Allow) || errand.step.is_late() {
            return Ok(());
        }
        let id = self.propose(changes(errand, tool)?, access).await?;
        let why = format!(
            "your writes here need a person's approval, so this edit is now proposal {id}. It is made for you \
             if approved, and you will be told the answer. Do not repeat it or make it another way"
        );
        Err(Refusal::new(code::DENIED, why))
    }

    async fn propose(&mut self, files: Vec<FileChange>, access: &Access) -> Result<String, Refusal> {
        if let Some((id, _)) = self.proposals.lock().pending.iter().find(|(_, pending)| *pending == files) {
            return Ok(id.clone());
        }
        let mut changeset = Changeset::new("", files.clone());
        changeset.strict = true;
        let id = access.propose(changeset).await?;
        self.proposals.lock().pending.push((id.clone(), files));
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(await_answer(access.clone(), id.clone(), Arc::clone(&self.proposals)));
        Ok(id)
    }

    /// Adds what the agent has yet to hear, and answers whether that includes the briefing.
    async fn tell(&self, errand: &Errand, access: &Access, context: &mut Vec<String>) -> bool {
        let step = &errand.step;
        let mut has_briefed = false;
        if errand.needs_briefing && self.has_arrived && !step.is_late() {
            let briefing = timeout(step.patience(), self.team.briefing()).await.ok();
            if let Some(briefing) = briefing.filter(|it| it.as_ref().err().is_none_or(is_lasting)) {
                context.push(introduction(&self.room.lock().me().name, errand));
                context.extend(briefing.ok().map(|briefing| briefing.to_string()));
                has_briefed = true;
            }
        }
        if let Moment::After(tool) = &step.moment {
            let written = tool.written().filter_map(|file| errand.shared.get(file)).chain(&errand.copies);
            for path in written.take(MAX_REMINDED_FILES).collect::<Vec<_>>() {
                context.extend(timeout(step.patience(), self.team.decisions_for(path)).await.ok().flatten());
            }
        }
        if !step.is_late() {
            context.append(&mut self.proposals.lock().untold_answers);
            context.extend(self.following.take_note(access));
            let (advisories, grant) = (&self.advisories, access.grant.as_deref());
            context.extend(if has_briefed {
                advisories.take_all(grant)
            } else {
                advisories.take_news(grant)
            });
            // A briefing has brought its share of the messages.
            context.extend((!has_briefed).then(|| self.team.take_news()).flatten());
        }
        has_briefed
    }
}

/// Another client's host never has a briefing to give.
fn is_lasting(refusal: &Refusal) -> bool {
    refusal.code == Refusal::FOREIGN_HOST
}

fn introduction(name: &str, errand: &Errand) -> String {
    let how = match &errand.branch {
        Some(_) => {
            "You work in a Git worktree, whose files stay out of the room; its chat and claims reach you."
        }
        None => {
            "Others see your edits at once, and may change files while you work. Use your tools as usual."
        }
    };
    format!("This project is shared live in a Selvage room, where you are {}. {how}", quoted(name))
}

/// What the tool would have done, as changes to the files as they are now.
fn changes(errand: &Errand, tool: &Tool) -> Result<Vec<FileChange>, Refusal> {
    let unfit = |why: &dyn std::fmt::Display| {
        let why =
            format!("your writes here need a person's approval, and this one cannot be proposed: {why}");
        Refusal::new(Refusal::BAD_REQUEST, why)
    };
    let mixed = || unfit(&"it also changes files that are not shared; change those separately");
    let shared = |file| errand.shared.get(file).cloned().ok_or_else(mixed);
    let folder = Folder::open(&errand.root).map_err(|error| unfit(&error))?;
    let mut changes = Vec::new();
    for edit in &tool.edits {
        let path = shared(&edit.file)?;
        let file = folder.read(&path).map_err(|error| unfit(&error))?;
        let base = file.map(|file| to_room_text(&file.text).into_owned());
        let text = edit.change.apply(base.as_deref()).map_err(|why| unfit(&why))?;
        match (text, edit.moved_to.as_ref().map(shared).transpose()?) {
            (None, _) => changes.push(FileChange::Delete { path, base }),
            (Some(text), None) => changes.push(FileChange::Write { path, base, text, executable: None }),
            (text, Some(to)) if text == base => changes.push(FileChange::Move { from: path, to }),
            (Some(text), Some(to)) => changes.extend([
                FileChange::Write { path: to, base: None, text, executable: None },
                FileChange::Delete { path, base },
            ]),
        }
    }
    Ok(changes)
}

async fn await_answer(access: Access, id: String, proposals: Arc<Mutex<Proposals>>) {
    let answer = loop {
        match access.wait_for_answer(&id, ANSWER_WAIT).await {
            Ok(Answer::Pending) => {}
            Ok(answer) => break answer.to_string(),
            Err(refusal) => break format!("its answer cannot be learned ({refusal}); read the file to see"),
        }
    };
    let mut proposals = proposals.lock();
    proposals.pending.retain(|(pending, _)| *pending != id);
    proposals.untold_answers.push(format!("Your proposal {id}: {answer}"));
}
