//! What the server says to the editor, and asks of it.

use std::collections::HashMap;

use selvage_protocol::text::printable;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::{MessageType, Range, TextEdit, Uri};

use crate::transport::Output;

/// The editor. Nothing here waits: answers come back through the input, in their turn.
pub(crate) struct Client {
    output: Output,
    last_id: i64,
    asked: HashMap<i64, Question>,
    /// Only the newest place to show waits for the answer about the one before.
    next_place: Option<Value>,
}

/// What an answer will be about.
#[derive(Debug, PartialEq)]
pub(crate) enum Question {
    Edit(Uri),
    /// An edit that must be refused.
    Probe,
    Rename,
    Progress,
    Hints,
    Show,
    Registration,
}

impl Client {
    pub(crate) fn new(output: Output) -> Self {
        Self { output, last_id: 0, asked: HashMap::new(), next_place: None }
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        self.output.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    pub(crate) fn ask(&mut self, question: Question, method: &str, params: Option<Value>) {
        self.last_id += 1;
        self.asked.insert(self.last_id, question);
        let mut request = json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method });
        if let Some(params) = params {
            request["params"] = params;
        }
        self.output.send(&request);
    }

    pub(crate) fn is_asking(&self, question: &Question) -> bool {
        self.asked.values().any(|asked| asked == question)
    }

    /// The question that the answer with this id is about.
    pub(crate) fn answered(&mut self, id: i64) -> Option<Question> {
        let question = self.asked.remove(&id)?;
        if let Some(place) = self.next_place.take_if(|_| question == Question::Show) {
            self.ask(Question::Show, "window/showDocument", Some(place));
        }
        Some(question)
    }

    pub(crate) fn apply_edit(&mut self, question: Question, uri: &Uri, version: i64, edits: &[TextEdit]) {
        let change = json!({ "textDocument": { "uri": uri, "version": version }, "edits": edits });
        self.ask(question, "workspace/applyEdit", Some(json!({ "edit": { "documentChanges": [change] } })));
    }

    /// Editors do this without advertising it, so the capability is not checked.
    pub(crate) fn show_document(&mut self, uri: &Uri, selection: Option<Range>) {
        let mut place = json!({ "uri": uri, "takeFocus": true });
        if let Some(selection) = selection {
            place["selection"] = json!(selection);
        }
        if self.is_asking(&Question::Show) {
            self.next_place = Some(place);
        } else {
            self.ask(Question::Show, "window/showDocument", Some(place));
        }
    }

    pub(crate) fn tell(&self, message: impl ToString) {
        self.show_message(MessageType::INFO, &message.to_string());
    }

    pub(crate) fn warn(&self, message: impl ToString) {
        self.show_message(MessageType::WARNING, &message.to_string());
    }

    pub(crate) fn output(&self) -> Output {
        self.output.clone()
    }

    pub(crate) fn is_backed_up(&self) -> bool {
        self.output.is_backed_up()
    }

    fn show_message(&self, kind: MessageType, message: &str) {
        if !self.is_backed_up() {
            let message = format!("Selvage: {}", printable(message));
            self.notify("window/showMessage", json!({ "type": kind, "message": message }));
        }
    }
}
