//! What the user can do: the commands, and the code actions that offer them.

use std::io::Write;

use selvage_folder::editor::Editor;
use selvage_folder::store::StateDir;
use selvage_protocol::Participant;
use selvage_protocol::text::printable;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::{CodeAction, CodeActionOrCommand, Command, Range, Uri};

use crate::bridge::{Bridge, Seat};
use crate::dialect::Program;
use crate::document::Direction;
use crate::{MARK_COMMAND, uri};

pub(crate) const COMMANDS: [&str; 20] = [
    "selvage.host",
    "selvage.join",
    "selvage.leave",
    "selvage.link",
    "selvage.goto",
    "selvage.follow",
    "selvage.unfollow",
    "selvage.undo",
    "selvage.redo",
    "selvage.endChange",
    MARK_COMMAND,
    "selvage.say",
    "selvage.send",
    "selvage.review",
    "selvage.approve",
    "selvage.reject",
    "selvage.showConflict",
    "selvage.takeConflict",
    "selvage.dismissConflict",
    "selvage.resume",
];

impl Bridge {
    /// Outside a room there are none, so that no editor shows a light bulb for us.
    pub(crate) fn actions(&mut self, uri: &Uri, range: Range) -> Vec<CodeActionOrCommand> {
        self.selected(uri, range);
        let mut actions = [self.conflict_actions(uri, range), self.team_actions(uri, range)].concat();
        let Some(Seat { editor, .. }) = &self.seat else { return actions };
        if let Some(followed) = editor.following() {
            actions.push(action(&format!("Stop following {}", followed.author.name), "selvage.unfollow", []));
        }
        for who in editor.people() {
            let Some(place) = editor.place_of(&who) else { continue };
            let (name, line) = (&who.author.name, place.at.map(|at| format!(":{}", at.line + 1)));
            let title = format!("Go to {name} ({}{})", place.path, line.unwrap_or_default());
            actions.push(action(&title, "selvage.goto", [json!(who.seat)]));
            if editor.following().is_none_or(|followed| followed.seat != who.seat) {
                actions.push(action(&format!("Follow {name}"), "selvage.follow", [json!(who.seat)]));
            }
        }
        if editor.buffer(uri).is_some() {
            actions.push(action("Undo my last change", "selvage.undo", [json!(uri)]));
            actions.push(action("Redo my last change", "selvage.redo", [json!(uri)]));
        }
        actions.push(action("Show the room's link", "selvage.link", []));
        actions
    }

    /// Starts a command, without waiting for whatever it asks of the room.
    pub(crate) fn execute(&mut self, command: &str, arguments: &[Value]) -> Result<Option<Value>, String> {
        let text =
            |index: usize| arguments.get(index).and_then(Value::as_str).filter(|text| !text.is_empty());
        self.menu_until = None;
        match command {
            "selvage.host" => self.host(text(0))?,
            "selvage.join" => self.join(text(0), text(1))?,
            "selvage.leave" => {
                self.leave();
                self.client.tell("left the room; selvage.join goes back");
            }
            "selvage.link" => return self.show_link().map(|link| Some(link.into())),
            "selvage.goto" => {
                let editor = &self.seated()?.editor;
                let who = find(editor, text(0))?;
                let place = editor.place_of(&who);
                self.go_to(&place.ok_or_else(|| format!("{} is in no file", printable(&who.author.name)))?);
            }
            "selvage.follow" => {
                let editor = &mut self.seated()?.editor;
                editor.follow(Some(&find(editor, text(0))?));
            }
            "selvage.unfollow" => self.seated()?.editor.follow(None),
            "selvage.undo" => return self.step(text(0), Direction::Undo).map(Some),
            "selvage.redo" => return self.step(text(0), Direction::Redo).map(Some),
            "selvage.endChange" => {
                let uri = self.named_or_latest(text(0))?;
                self.end_change(&uri);
            }
            MARK_COMMAND => self.mark(text(0), text(1))?,
            "selvage.say" => self.say(text(0).ok_or("give the message as the argument")?, None)?,
            "selvage.send" => self.send_selection(arguments)?,
            "selvage.review" => self.review(text(0))?,
            "selvage.approve" => self.approve(text(0), arguments.get(1) == Some(&Value::Bool(true)))?,
            "selvage.reject" => self.reject(text(0), text(1))?,
            "selvage.showConflict" => self.show_conflict(text(0))?,
            "selvage.takeConflict" => self.answer_conflict(text(0), true)?,
            "selvage.dismissConflict" => self.answer_conflict(text(0), false)?,
            "selvage.resume" => self.resume(text(0))?,
            _ => return Err(format!("no such command; there are {}", COMMANDS.join(", "))),
        }
        Ok(None)
    }

    pub(crate) fn seated(&mut self) -> Result<&mut Seat, String> {
        self.seat
            .as_mut()
            .ok_or_else(|| "not in a room; run selvage.host, or selvage.join with a link".to_owned())
    }

    pub(crate) fn show_link(&mut self) -> Result<String, String> {
        let link = self.seated()?.editor.session().attachment().links().shared.page();
        self.client.tell(&link);
        // Helix cuts a message at the window's edge, and keeps no list of them.
        if self.dialect.program == Program::Helix {
            self.show_text("link.txt", &format!("{link}\n"))?;
        }
        Ok(link)
    }

    /// Opens a text in the editor, as a private file that lasts as long as the seat.
    pub(crate) fn show_text(&mut self, name: &str, text: &str) -> Result<(), String> {
        let state = StateDir::locate().map_err(|error| error.to_string())?;
        let file = tempfile::Builder::new()
            .prefix("shown-")
            .suffix(&format!("-{name}"))
            .tempfile_in(state.directory());
        let file = file.and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
        let file =
            file.map_err(|error| format!("cannot write in {}: {error}", state.directory().display()))?;
        if let Some(uri) = uri::from_path(file.path()) {
            self.client.show_document(&uri, None);
        }
        self.seated()?.shown.push(file.into_temp_path());
        Ok(())
    }
}

pub(crate) fn action<const COUNT: usize>(
    title: &str,
    command: &str,
    arguments: [Value; COUNT],
) -> CodeActionOrCommand {
    let title = printable(title).into_owned();
    let command = Some(Command::new(title.clone(), command.to_owned(), Some(arguments.into())));
    CodeAction { title, command, ..CodeAction::default() }.into()
}

/// Someone by their seat, as a code action gives it, or by their name.
fn find(editor: &Editor<Uri>, name: Option<&str>) -> Result<Participant, String> {
    let seated = editor.people().into_iter().find(|who| Some(who.seat.as_str()) == name);
    seated.map_or_else(|| editor.find_person(name.unwrap_or_default()).map_err(|refusal| refusal.message), Ok)
}
