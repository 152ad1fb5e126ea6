//! Answering the plugin's commands.

use std::time::Duration;

use selvage_folder::{
    Local,
    grants::{Approve, ListProposals, Proposal, Reject, ShowProposal},
    history::{FileDiff, Query},
    messages::FetchMore,
    team::{Quote, Say},
};
use selvage_protocol::{Refusal, Request, RoomPath, text::printable};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    messages::{Completion, Destination, Question, Quoted, Verdict},
    seat::Seat,
};

const MOST_CHOICES: usize = 200;
const MOST_ACTIVITY: usize = 1000;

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
            Question::PrepareSave { buffer } => return self.prepare_save(id, buffer),
            Question::Save { buffer, format } => self.save(buffer, format).into(),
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
            Question::FindFiles { path } => json!(self.find_files(&path)?),
            Question::Locate { path } => {
                let file =
                    self.editor.file_of(&path).ok_or_else(|| missing("that file is not shared here"))?;
                json!(Destination { file, line: None, column: None })
            }
            Question::Roster => json!(self.roster()),
            Question::PlaceOf { name } => {
                let who = self.editor.find_person(&name)?;
                let nowhere = || missing(format!("{} is in no shared file", printable(&who.author.name)));
                json!(Destination::from(self.editor.place_of(&who).ok_or_else(nowhere)?))
            }
            Question::Follow { name } => {
                self.editor.follow(Some(&self.editor.find_person(&name)?));
                Value::Null
            }
            Question::Conversation => json!(self.conversation()),
            Question::Complete { kind, lead } => json!(self.complete(&kind, &lead)),
            Question::Fetch { path, timeout_ms } => return self.fetch(id, path, timeout_ms),
            Question::Diff { name } => return self.diff(id, name),
            Question::Activity => return self.activity(id),
            Question::Say { text, quote } => return self.say(id, text, quote),
            Question::Proposals => {
                let local = self.local()?;
                let choice = |proposal: &Proposal| json!({ "id": proposal.id, "line": summary(proposal) });
                return self.later(id, async move {
                    Ok(local.ask(&ListProposals {}).await?.iter().map(choice).collect::<Vec<_>>())
                });
            }
            Question::Proposal { id: proposal } => {
                let local = self.local()?;
                return self.later(id, async move {
                    let shown = local.ask(&ShowProposal { id: proposal }).await?;
                    Ok([vec![summary(&shown.proposal), String::new()], shown_lines(&shown.patch())].concat())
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

    /// The file with this path, else those whose paths end so, else those that hold it.
    fn find_files(&self, wanted: &str) -> Result<Vec<RoomPath>, Refusal> {
        let (listing, suffix) = (self.editor.session().room().lock().listing().clone(), format!("/{wanted}"));
        let rules: [&dyn Fn(&str) -> bool; 3] =
            [&|path| path == wanted, &|path| path.ends_with(&suffix), &|path| path.contains(wanted)];
        let matching = |rule: &dyn Fn(&str) -> bool| {
            listing.paths().iter().filter(|path| rule(path.as_str())).cloned().collect::<Vec<_>>()
        };
        let found = rules.into_iter().map(matching).find(|found| !found.is_empty());
        found.ok_or_else(|| missing(format!("the room has no file like {:?}", printable(wanted))))
    }

    fn roster(&self) -> Vec<String> {
        let room = self.room_state();
        let own_role = if room.is_hosting {
            "host"
        } else if room.is_viewer {
            "viewer"
        } else {
            "guest"
        };
        let people = room.people.iter().map(|person| {
            let role = if person.is_host { "host" } else { person.role };
            let kind = if person.kind == role { String::new() } else { format!(", {}", person.kind) };
            let path = person.path.as_ref().map(|path| format!(" in {}", printable(path.as_str())));
            let task = person.task.as_ref().map(|task| format!(": {task}"));
            format!("{} ({role}{kind}){}{}", person.name, path.unwrap_or_default(), task.unwrap_or_default())
        });
        let claims = self.team.claims().into_iter().map(|claim| claim.to_string());
        [format!("{} ({own_role}, you), {}", room.name, room.status)]
            .into_iter()
            .chain(people)
            .chain(claims)
            .chain(self.editor.pause().map(|question| format!("paused: {question}")))
            .collect()
    }

    fn conversation(&self) -> Vec<String> {
        let me = self.editor.session().room().lock().me();
        let mut lines = Vec::new();
        for message in self.team.messages() {
            lines.push(format!("{} {message}", clock_time(message.at)));
            let quoted = message.quote.iter().flat_map(|quote| shown_lines(&quote.text));
            lines.extend(quoted.map(|line| format!("      | {line}")));
            if message.from == me {
                lines.push(format!("      ({})", self.team.delivery(&message)));
            }
        }
        self.team.mark_read();
        lines
    }

    fn complete(&self, kind: &Completion, lead: &str) -> Vec<String> {
        let names = || self.editor.people().into_iter().map(|who| who.author.name);
        let mut choices: Vec<String> = match kind {
            Completion::Paths => {
                let listing = self.editor.session().room().lock().listing().clone();
                let found = match listing.with_prefix(lead) {
                    [] => self.find_files(lead).unwrap_or_default(),
                    found => found.to_vec(),
                };
                return found.iter().take(MOST_CHOICES).map(RoomPath::to_string).collect();
            }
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

    fn fetch(&mut self, id: u64, path: String, timeout_ms: Option<u64>) -> Result<Option<Value>, Refusal> {
        let listing = self.editor.session().room().lock().listing().clone();
        if listing.with_prefix(&path).is_empty() && !path.is_empty() {
            return Err(missing(format!("the room has nothing at {:?}", printable(&path))));
        }
        if self.editor.session().room().lock().has_team_host() == Some(true) {
            return Ok(Some("every file of the room is here already".into()));
        }
        let (local, patience) = (self.local()?, timeout_ms.map_or(FetchMore::TIMEOUT, Duration::from_millis));
        let request = FetchMore { paths: Some(path).into_iter().filter(|path| !path.is_empty()).collect() };
        self.later(id, async move {
            let too_slow = |_| Refusal::new(Refusal::TIMED_OUT, "the files are still on their way");
            match tokio::time::timeout(patience, local.ask(&request)).await.map_err(too_slow)??.as_slice() {
                [] => Ok("fetched"),
                [first, rest @ ..] => Err(missing(format!(
                    "the host never sent {} and {} more",
                    printable(first.as_str()),
                    rest.len()
                ))),
            }
        })
    }

    fn diff(&mut self, id: u64, name: String) -> Result<Option<Value>, Refusal> {
        let (history, mut query) = (self.history.clone(), Query::default());
        query.author = Some(name).filter(|name| !name.is_empty());
        self.later(id, async move {
            history.load(&query).await?;
            Ok(shown_lines(&history.diff(&query).iter().map(FileDiff::patch).collect::<String>()))
        })
    }

    /// Quickfix items, newest first.
    fn activity(&mut self, id: u64) -> Result<Option<Value>, Refusal> {
        let (history, root) = (self.history.clone(), self.editor.session().root().to_owned());
        let room = self.editor.session().room().clone();
        self.later(id, async move {
            history.load(&Query::default()).await?;
            let (listing, mut items) = (room.lock().listing().clone(), Vec::new());
            for entry in history.latest_entries(MOST_ACTIVITY).iter().rev() {
                let text = format!("{} {} {}", clock_time(entry.time), printable(entry.name()), entry.summary());
                let is_here = |path: &str| listing.contains(path) && selvage_folder::disk::admits_name(path).is_ok();
                let before = items.len();
                for file in entry.files.iter().filter(|file| is_here(file.path.as_str())).take(MOST_CHOICES) {
                    items.push(json!({ "filename": root.join(file.path.as_str()).to_string_lossy(), "lnum": file.line, "text": text }));
                }
                if items.len() == before {
                    items.push(json!({ "text": text }));
                }
            }
            Ok(items)
        })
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

fn summary(proposal: &Proposal) -> String {
    let paths: Vec<&str> = proposal.paths.iter().map(RoomPath::as_str).collect();
    let Proposal { id, author, added, removed, message, .. } = proposal;
    let line = format!("{id} {}: {} +{added} -{removed} {message}", author.name, paths.join(", "));
    printable(line.trim_end()).into_owned()
}

/// Lines for a buffer, which shows control characters harmlessly by itself.
pub(crate) fn shown_lines(text: &str) -> Vec<String> {
    text.split_terminator('\n').map(str::to_owned).collect()
}

fn clock_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%H:%M").to_string()
}

fn missing(message: impl std::fmt::Display) -> Refusal {
    Refusal::new(Refusal::MISSING, message)
}

fn bad_request(message: impl std::fmt::Display) -> Refusal {
    Refusal::new(Refusal::BAD_REQUEST, message)
}
