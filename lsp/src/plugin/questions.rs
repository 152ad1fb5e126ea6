//! Answering a plugin's commands.

use selvage_folder::Local;
use selvage_folder::editor::{Editor, patch_by};
use selvage_folder::grants::{Approve, ProposalDiff, ProposedFile, Reject, ShowProposal};
use selvage_folder::messages::{AnswerConflict, ConflictSides, FetchMore, Resume, ShowConflict};
use selvage_folder::team::{Quote, Say};
use selvage_protocol::text::{printable, unified_patch};
use selvage_protocol::{Participant, Refusal, Request, RoomPath};
use serde::Serialize;
use serde_json::{Value, json};
use tower_lsp_server::jsonrpc::Id;
use tower_lsp_server::ls_types::Uri;

use super::buffers::key;
use super::layout::Layout;
use super::messages::{Comparison, Completion, Destination, Question, Quoted, RoomQuestion, Sides, Steps};
use crate::bridge::{Bridge, Seat};

/// The answer, unless it will be sent later.
type Outcome = Result<Option<Value>, Refusal>;

impl Bridge {
    pub(super) fn answer_question(&mut self, layout: Layout, id: Id, question: Question) {
        if let Some(outcome) = self.answer_anywhere(layout, id.clone(), question).transpose() {
            self.plugin.reply(id, outcome);
        }
    }

    fn answer_anywhere(&mut self, layout: Layout, id: Id, question: Question) -> Outcome {
        match question {
            Question::Host { directory, server } => {
                self.dialect.settings.server = server;
                self.host(Some(&directory)).map_err(bad_request)?;
                // The plugin learns how it went from the status, so that must never be skipped.
                self.draw(layout);
            }
            Question::Join { link, directory } => {
                self.join(link.as_deref(), directory.as_deref()).map_err(bad_request)?;
                self.draw(layout);
            }
            Question::Leave { closes } => {
                let editor = self.stand();
                self.leave();
                self.draw(layout);
                return self.later(id, async move {
                    match editor {
                        Some(editor) if closes => editor.close_room().await,
                        Some(editor) => editor.leave().await,
                        None => {}
                    }
                    Ok(())
                });
            }
            Question::IsKept { file } => {
                let directory = file.parent().unwrap_or(&file).to_owned();
                return self.later(id, async move { Ok(Local::find(&directory).await.is_ok()) });
            }
            Question::Rename { name } => {
                let renamed =
                    self.seat.as_ref().map(|seat| seat.editor.session().room().lock().rename(&name));
                renamed.transpose().map_err(bad_request)?;
                self.dialect.settings.name = Some(name);
            }
            Question::Undo(steps) => return Ok(Some(self.stepped(layout, steps, true))),
            Question::Redo(steps) => return Ok(Some(self.stepped(layout, steps, false))),
            Question::CatchUp { buffer, version } => {
                self.renumber(buffer, version);
                return Ok(Some(json!(self.next_edit(layout, buffer))));
            }
            Question::Save { buffer, version, format } => {
                self.renumber(buffer, version);
                let size = self.seat.as_mut().and_then(|seat| seat.editor.write_file(&key(buffer), format));
                return Ok(Some(json!(size)));
            }
            Question::WillWrite { buffer } => {
                self.will_write(id, buffer);
                return Ok(None);
            }
            Question::Hold { is_held } => {
                self.hold_files(id, is_held);
                return Ok(None);
            }
            Question::InRoom(question) => return self.answer_in_room(layout, id, question),
        }
        Ok(Some(Value::Null))
    }

    /// The edit that an undo or a redo comes to, or nothing if there was no step.
    fn stepped(&mut self, layout: Layout, steps: Steps, is_undo: bool) -> Value {
        let buffer = steps.buffer;
        json!(self.step_through(steps, is_undo).then(|| self.next_edit(layout, buffer)))
    }

    fn answer_in_room(&mut self, layout: Layout, id: Id, question: RoomQuestion) -> Outcome {
        let seat = self.seat.as_mut().ok_or_else(|| missing("not in a room; host or join one first"))?;
        let Seat { editor, team, history, .. } = seat;
        let (room, local) = (editor.session().room().clone(), editor.session().attachment().local());
        Ok(Some(match question {
            RoomQuestion::Invite => {
                let link = editor.session().attachment().links().shared;
                json!({ "link": link.page(), "is_loopback": link.server().is_loopback() })
            }
            RoomQuestion::Roster => json!(editor.roster(team)),
            RoomQuestion::PlaceOf { name } => {
                let who = find(editor, &name)?;
                let place = editor.place_of(&who).and_then(|place| self.destination(layout, &place));
                json!(place.ok_or_else(|| missing(format!("{} is in no shared file", who.author.name)))?)
            }
            RoomQuestion::Follow { name } => {
                editor.follow(name.map(|name| find(editor, &name)).transpose()?.as_ref());
                Value::Null
            }
            RoomQuestion::FindFiles { path } => json!(editor.find_files(&path)?),
            RoomQuestion::Locate { path } => {
                let file = editor.file_of(&path).ok_or_else(|| missing("that file is not shared here"))?;
                json!(Destination { file: file.to_string_lossy().into_owned(), at: None })
            }
            RoomQuestion::Complete { kind, lead } => json!(complete(seat, &kind, &lead)),
            RoomQuestion::Conversation => {
                json!(editor.conversation(team).iter().flat_map(|line| shown_lines(line)).collect::<Vec<_>>())
            }
            RoomQuestion::PrepareSave { buffer } => {
                let prepared = editor.prepare_save(&key(buffer));
                return self.later(id, prepared);
            }
            RoomQuestion::Fetch { path } => {
                let fetched = editor.fetch(path, FetchMore::TIMEOUT);
                return self.later(id, fetched);
            }
            RoomQuestion::Diff { name } => {
                let patch = patch_by(history.clone(), name);
                return self.later(id, async move { Ok(shown_lines(&patch.await?)) });
            }
            RoomQuestion::Activity => {
                let activity = editor.activity(history.clone());
                return self.later(id, activity);
            }
            RoomQuestion::Say { text, quote } => {
                let (team, mut say) = (team.clone(), Say::new(text));
                say.quote = quote.map(|quoted| quote_of(editor, &quoted)).transpose()?;
                return self.later(id, async move { Ok(sentence(team.say(say).await?)) });
            }
            RoomQuestion::Proposal { id: proposal } => {
                let request = ShowProposal { id: proposal };
                return self.later(id, async move { Ok(Comparison::from(local?.ask(&request).await?)) });
            }
            RoomQuestion::Approve { id: proposal, always } => {
                let request = Approve::new(proposal, always);
                return self.later(id, async move { Ok(sentence(local?.ask(&request).await?)) });
            }
            RoomQuestion::Reject { id: proposal, reason } => {
                let request = Reject::new(proposal, reason.filter(|reason| !reason.is_empty()));
                return self.later(id, async move { Ok(sentence(local?.ask(&request).await?)) });
            }
            RoomQuestion::Conflict { id: conflict } => {
                let request = ShowConflict { id: conflict };
                return self.later(id, async move { Ok(Comparison::from(room.ask(&request).await?)) });
            }
            RoomQuestion::AnswerConflict { id: conflict, take } => {
                let outcome = if take { "the other side is in the file" } else { "the file stays as it is" };
                let request = AnswerConflict { id: conflict, take };
                return self.later(id, async move { room.ask(&request).await.map(|()| outcome) });
            }
            RoomQuestion::Resume { publish } => {
                return self.later(id, async move { local?.ask(&Resume { publish }).await });
            }
        }))
    }

    fn later<T: Serialize + Send + 'static>(
        &mut self,
        id: Id,
        answer: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    ) -> Outcome {
        self.plugin
            .after(answer, |bridge, outcome| bridge.plugin.reply(id, outcome.map(|value| json!(value))));
        Ok(None)
    }
}

impl From<ProposalDiff> for Comparison {
    fn from(diff: ProposalDiff) -> Self {
        let patch = shown_lines(&diff.patch());
        let sides = |ProposedFile { path, moved_from, before, after, executable, .. }| {
            let moved = moved_from.map(|from| format!("moved from {from}"));
            let mode =
                executable.map(|is_set| format!("made {}executable", if is_set { "" } else { "not " }));
            Sides::new(&path, moved.into_iter().chain(mode).collect(), before, after)
        };
        Self { patch, files: diff.files.into_iter().map(sides).collect() }
    }
}

impl From<ConflictSides> for Comparison {
    fn from(ConflictSides { conflict, kept, other }: ConflictSides) -> Self {
        let patch = shown_lines(&unified_patch(conflict.path.as_str(), kept.as_deref(), other.as_deref()));
        Self { patch, files: vec![Sides::new(&conflict.path, Vec::new(), kept, other)] }
    }
}

impl Sides {
    fn new(path: &RoomPath, mut notes: Vec<String>, before: Option<String>, after: Option<String>) -> Self {
        match (&before, &after) {
            (None, Some(_)) => notes.push("new".to_owned()),
            (Some(_), None) => notes.push("deleted".to_owned()),
            _ => {}
        }
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        Self { path: sentence(path), note: sentence(notes.join(", ")), before, after }
    }
}

/// Someone by their seat, as a list gives it, or by their name.
fn find(editor: &Editor<Uri>, name: &str) -> Result<Participant, Refusal> {
    editor.people().into_iter().find(|who| who.seat == name).map_or_else(|| editor.find_person(name), Ok)
}

fn complete(Seat { editor, history, .. }: &Seat, kind: &Completion, lead: &str) -> Vec<String> {
    let names = editor.people().into_iter().map(|who| who.author.name);
    let mut choices: Vec<String> = match kind {
        Completion::Paths => return editor.complete_path(lead).into_iter().map(sentence).collect(),
        Completion::People => names.collect(),
        Completion::Mentions => names.map(|name| format!("@{name}")).collect(),
        Completion::Authors => history.authors().into_iter().map(|who| who.name).chain(names).collect(),
    };
    choices.retain(|choice| choice.to_lowercase().starts_with(&lead.to_lowercase()));
    choices.sort();
    choices.dedup();
    choices.into_iter().map(sentence).collect()
}

fn quote_of(editor: &Editor<Uri>, Quoted { buffer, first, last }: &Quoted) -> Result<Quote, Refusal> {
    let synced = editor.buffer(&key(*buffer)).filter(|synced| editor.file_of(synced.path()).is_some());
    let synced = synced.ok_or_else(|| missing("only lines of a shared file can be quoted"))?;
    let lines = synced.reconciler().view().lines().take(last.saturating_add(1)).skip(*first);
    let lines: String = lines.map(String::from).collect();
    Ok(Quote::new(synced.path().clone(), first.saturating_add(1), lines.strip_suffix('\n').unwrap_or(&lines)))
}

fn shown_lines(text: &str) -> Vec<String> {
    let shown = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    text.split_terminator('\n').map(shown).collect()
}

fn sentence(text: impl ToString) -> String {
    printable(&text.to_string()).into_owned()
}

fn missing(message: impl std::fmt::Display) -> Refusal {
    Refusal::new(Refusal::MISSING, message)
}

fn bad_request(message: impl std::fmt::Display) -> Refusal {
    Refusal::new(Refusal::BAD_REQUEST, message)
}
