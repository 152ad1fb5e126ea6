//! What the process that keeps the local folder has to say to its user.

use std::path::PathBuf;

use selvage_folder::{
    Local,
    grants::{ListProposals, Proposal, Proposals},
    messages::{Alert, GetStatus, Links, Paused, Standing, Subscribe},
};
use selvage_protocol::{Link, Refusal, Role};

use crate::{
    app::{App, Effect},
    jobs::{Jobs, Refresh, Updates},
};

pub(crate) struct Keeper {
    pub folder: Option<PathBuf>,
    /// Whether it is this very process.
    pub is_this_process: bool,
    pub is_host: bool,
    /// Absent while it is not running.
    pub local: Option<Local>,
    pub shared_link: Option<Link>,
    /// What it asks, while it is paused.
    pub question: Option<String>,
    pub proposals: Vec<Proposal>,
    /// Wanted when it may have come back; running for as long as it is connected.
    pub connection: Refresh,
    pub standing: Refresh,
}

impl Keeper {
    pub(super) fn new(folder: Option<PathBuf>, is_this_process: bool) -> Self {
        Self {
            folder,
            is_this_process,
            is_host: false,
            local: None,
            shared_link: None,
            question: None,
            proposals: Vec::new(),
            connection: Refresh::wanted(),
            standing: Refresh::wanted(),
        }
    }

    pub(crate) fn start_jobs(&mut self, jobs: &mut Jobs) {
        if let Some(folder) = &self.folder
            && let Some(rest) = self.connection.begin()
        {
            let folder = folder.clone();
            jobs.stream(|updates| async move {
                rest.await;
                // The status line already says when the keeper is away.
                listen(folder, &updates).await.ok();
                updates.send(|app| app.model.keeper.disconnect()).await;
            });
        }
        if let Some(local) = &self.local
            && let Some(rest) = self.standing.begin()
        {
            let local = local.clone();
            let work = async move {
                rest.await;
                local.ask(&GetStatus {}).await
            };
            jobs.spawn(work, take_standing);
        }
    }

    pub(crate) fn pause_title(&self) -> &'static str {
        if self.is_host { "This folder is paused" } else { "This mirror is paused" }
    }

    fn disconnect(&mut self) {
        (self.local, self.question, self.proposals) = (None, None, Vec::new());
        self.connection.end();
        self.standing.want();
    }
}

async fn listen(folder: PathBuf, updates: &Updates) -> Result<(), Refusal> {
    let (local, mut pushes) = Local::find(&folder).await?;
    let links = local.ask(&Subscribe {}).await?;
    let waiting = local.ask(&ListProposals {}).await.unwrap_or_default();
    let connect = move |app: &mut App| {
        (app.model.keeper.local, app.model.keeper.shared_link) = (Some(local), Some(links.shared));
        take_proposals(app, waiting);
    };
    updates.send(connect).await;

    while let Some(pushed) = pushes.next().await {
        let take = move |app: &mut App| {
            if let Some(links) = pushed.read::<Links>() {
                app.model.keeper.shared_link = Some(links.shared);
            } else if let Some(proposals) = pushed.read::<Proposals>() {
                take_proposals(app, proposals.pending);
            } else if let Some(Paused { question }) = pushed.read() {
                take_question(app, question);
                // An answer that is on its way may be from before this.
                app.model.keeper.standing.want();
            } else if let Some(alert) = pushed.read::<Alert>().filter(|alert| !alert.is_proposal) {
                app.model.report(alert.message);
                app.model.keeper.standing.want();
            }
        };
        updates.send(take).await;
    }
    Ok(())
}

fn take_proposals(app: &mut App, pending: Vec<Proposal>) {
    let known = &app.model.keeper.proposals;
    if pending.iter().any(|proposal| known.iter().all(|old| old.id != proposal.id)) {
        app.effects.push_back(Effect::Bell);
    }
    app.model.meet(pending.iter().map(|proposal| &proposal.author));
    app.model.keeper.proposals = pending;
}

fn take_standing(app: &mut App, standing: Result<Standing, Refusal>) {
    app.model.keeper.standing.end();
    let Ok(standing) = standing else { return };
    app.model.keeper.is_host = standing.role == Some(Role::Host);
    take_question(app, standing.question);
    app.model.disks.insert(app.model.me.id.clone(), standing.disk_behind);
}

fn take_question(app: &mut App, question: Option<String>) {
    if question.is_some() && app.model.keeper.question.is_none() {
        app.effects.push_back(Effect::Bell);
    }
    app.model.keeper.question = question;
}
