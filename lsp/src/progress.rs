//! One line of progress, for joining and for being offline.

use selvage_protocol::text::printable;
use serde_json::{Value, json};

use crate::client::{Client, Question};

#[derive(Default)]
pub(crate) struct Progress {
    token: u32,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Hidden,
    Asked,
    Allowed,
    Showing(String),
    Refused,
}

impl Progress {
    /// Brings the editor a step nearer to showing `wanted`, or nothing.
    pub(crate) fn show(&mut self, client: &mut Client, wanted: Option<String>) {
        match (&self.stage, wanted.map(|wanted| printable(&wanted).into_owned())) {
            (Stage::Hidden, Some(_)) => {
                (self.token, self.stage) = (self.token + 1, Stage::Asked);
                let params = json!({ "token": self.token() });
                client.ask(Question::Progress, "window/workDoneProgress/create", Some(params));
            }
            (Stage::Allowed, Some(wanted)) => {
                self.send(client, json!({ "kind": "begin", "title": "Selvage", "message": wanted }));
                self.stage = Stage::Showing(wanted);
            }
            (Stage::Showing(shown), Some(wanted)) if *shown != wanted && !client.is_backed_up() => {
                self.send(client, json!({ "kind": "report", "message": wanted }));
                self.stage = Stage::Showing(wanted);
            }
            (Stage::Showing(_), None) => {
                self.send(client, json!({ "kind": "end" }));
                self.stage = Stage::Hidden;
            }
            _ => {}
        }
    }

    /// Takes the answer to the request for a token.
    pub(crate) fn answered(&mut self, is_allowed: bool) {
        self.stage = if is_allowed { Stage::Allowed } else { Stage::Refused };
    }

    fn token(&self) -> String {
        format!("selvage-{}", self.token)
    }

    fn send(&self, client: &Client, value: Value) {
        client.notify("$/progress", json!({ "token": self.token(), "value": value }));
    }
}
