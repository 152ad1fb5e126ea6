//! Answering the plugin's commands.

use std::time::Duration;

use selvage_folder::{
    Local,
    editor::{patch_by, proposal_line},
    grants::{Approve, ListProposals, Proposal, Reject, ShowProposal},
    messages::{FetchMore, Resume},
    team::{Quote, Say},
};
use selvage_protocol::{Refusal, Request, RoomPath, text::printable};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    messages::{Completion, Destination, Question, Quoted, Verdict},
    seat::Seat,
};

impl Seat {
    pub(crate) fn answer(&mut self, id: u64, question: Question) {
        if let Some(outcome) = self.answer_now(id, question).transpose() {
            self.outbox.reply(id, outcome);
        }
    }

    /// The answer, unless it will be sent later.
    fn answer_now(&mut self, id: u64, question: Question) -> Result<Option<Value>, Refusal> {
        Ok(Some(match question {
            Question::Leave { .. } => Value::Null,
            Question::CatchUp { buffer } => {
                self.reply_when_current(id, buffer, Value::Null);
                return Ok(None);
            }
            Question::CarryOver(edits) => return self.carry_over(id, &edits),
            Question::Conflicts => self.list_conflicts(),
            Question::Conflict { id: conflict } => return self.show_conflict(id, conflict),
            Question::AnswerConflict(answer) => return self.answer_conflict(id, answer),
            Question::PrepareSave { buffer } => return self.later(id, self.editor.prepare_save(&buffer)),
            Question::Save { buffer, format } => self.editor.write_file(&buffer, format).into(),
            Question::Undo { buffer, count } | Question::Redo { buffer, count } => {
                self.step_through(id, buffer, count, matches!(question, Question::Undo { .. }));
                return Ok(None);
            }
            Question::Invite => {
                let link = self.editor.session().attachment().links().shared;
                json!({ "link": link.page(), "is_loopback": link.server().is_loopback() })
            }
            Question::Rename { name } => {
                json!(self.editor.session().room().lock().rename(&name).map_err(bad_request)?)
            }
            Question::FindFiles { path } => json!(self.editor.find_files(&path)?),
            Question::Locate { path } => {
                let file =
                    self.editor.file_of(&path).ok_or_else(|| missing("that file is not shared here"))?;
                json!(Destination { file, line: None, column: None })
            }
            Question::Roster => json!(self.editor.roster(&self.team)),
            Question::PlaceOf { name } => {
                let who = self.editor.find_person(&name)?;
                let nowhere = || missing(format!("{} is in no shared file", printable(&who.author.name)));
                json!(Destination::from(self.editor.place_of(&who).ok_or_else(nowhere)?))
            }
            Question::Follow { name } => {
                self.editor.follow(Some(&self.editor.find_person(&name)?));
                Value::Null
            }
            Question::Conversation => {
                json!(
                    self.editor
                        .conversation(&self.team)
                        .iter()
                        .flat_map(|line| shown_lines(line))
                        .collect::<Vec<_>>()
                )
            }
            Question::Complete { kind, lead } => json!(self.complete(&kind, &lead)),
            Question::Fetch { path, timeout_ms } => {
                let patience = timeout_ms.map_or(FetchMore::TIMEOUT, Duration::from_millis);
                return self.later(id, self.editor.fetch(path, patience));
            }
            Question::Diff { name } => {
                let patch = patch_by(self.history.clone(), name);
                return self.later(id, async move { Ok(shown_lines(&patch.await?)) });
            }
            Question::Activity => return self.later(id, self.editor.activity(self.history.clone())),
            Question::Resume { publish } => {
                let local = self.local()?;
                return self.later(id, async move { local.ask(&Resume { publish }).await });
            }
            Question::Say { text, quote } => return self.say(id, text, quote),
            Question::Proposals => {
                let local = self.local()?;
                let choice =
                    |proposal: &Proposal| json!({ "id": proposal.id, "line": proposal_line(proposal) });
                return self.later(id, async move {
                    Ok(local.ask(&ListProposals {}).await?.iter().map(choice).collect::<Vec<_>>())
                });
            }
            Question::Proposal { id: proposal } => {
                let local = self.local()?;
                return self.later(id, async move {
                    let shown = local.ask(&ShowProposal { id: proposal }).await?;
                    Ok([vec![proposal_line(&shown.proposal), String::new()], shown_lines(&shown.patch())]
                        .concat())
                });
            }
            Question::Answer { id: proposal, verdict, reason } => {
                let local = self.local()?;
                return self.later(id, async move {
                    let answer = match verdict {
                        Verdict::Approve => local.ask(&Approve::new(proposal, false)).await?,
                        Verdict::Always => local.ask(&Approve::new(proposal, true)).await?,
                        Verdict::Reject => local.ask(&Reject::new(proposal, reason)).await?,
                    };
                    Ok(printable(&answer.to_string()).into_owned())
                });
            }
        }))
    }

    /// Answers in the background, so that typing goes on.
    pub(crate) fn later<T: Serialize>(
        &mut self,
        id: u64,
        answer: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    ) -> Result<Option<Value>, Refusal> {
        let outbox = self.outbox.clone();
        self.answering.spawn(async move { outbox.reply(id, answer.await.map(|value| json!(value))) });
        Ok(None)
    }

    fn local(&self) -> Result<Local, Refusal> {
        self.editor.session().attachment().local()
    }

    fn complete(&self, kind: &Completion, lead: &str) -> Vec<String> {
        let names = || self.editor.people().into_iter().map(|who| who.author.name);
        let mut choices: Vec<String> = match kind {
            Completion::Paths => return self.editor.complete_path(lead),
            Completion::People => names().collect(),
            Completion::Mentions => names().map(|name| format!("@{name}")).collect(),
            Completion::Authors => {
                self.history.authors().into_iter().map(|who| who.name).chain(names()).collect()
            }
            Completion::Conflicts => self.editor.conflicts().iter().map(|open| open.id.clone()).collect(),
            Completion::Proposals => self.proposals.iter().map(|proposal| proposal.id.clone()).collect(),
        };
        choices.retain(|choice| choice.to_lowercase().starts_with(&lead.to_lowercase()));
        choices.sort();
        choices.dedup();
        choices
    }

    fn say(&mut self, id: u64, text: String, quoted: Option<Quoted>) -> Result<Option<Value>, Refusal> {
        let (team, mut say) = (self.team.clone(), Say::new(text));
        if let Some(Quoted { buffer, first, last }) = quoted {
            let is_listed = |path: &RoomPath| self.editor.file_of(path).is_some();
            let synced = self.editor.buffer(&buffer).filter(|synced| is_listed(synced.path()));
            let synced = synced.ok_or_else(|| missing("only lines of a shared file can be quoted"))?;
            let lines = synced.reconciler().view().lines().take(last).skip(first.saturating_sub(1));
            let lines: String = lines.map(String::from).collect();
            say.quote =
                Some(Quote::new(synced.path().clone(), first, lines.strip_suffix('\n').unwrap_or(&lines)));
        }
        self.later(id, async move { Ok(team.say(say).await?.to_string()) })
    }
}

/// Lines for a buffer, which shows control characters harmlessly by itself.
pub(crate) fn shown_lines(text: &str) -> Vec<String> {
    text.split_terminator('\n').map(str::to_owned).collect()
}

fn missing(message: impl std::fmt::Display) -> Refusal {
    Refusal::new(Refusal::MISSING, message)
}

fn bad_request(message: impl std::fmt::Display) -> Refusal {
    Refusal::new(Refusal::BAD_REQUEST, message)
}
