//! The briefing, the decisions and the files, as MCP resources.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::{
    ErrorData,
    model::{Resource, ResourceTemplate},
};
use selvage_folder::team::Recall;
use selvage_protocol::RoomPath;

use crate::{
    agent::Agent,
    answer::{Cause, Failure},
    session::Session,
};

pub(crate) const BRIEFING: &str = "selvage://briefing";
pub(crate) const DECISIONS: &str = "selvage://decisions";
pub(crate) const FILES: &str = "selvage://files";
const FILE_PREFIX: &str = "selvage://files/";
pub(crate) const PLAIN_TEXT: &str = "text/plain";

/// Clients fetch the whole list at every change. The template reaches the rest.
const MOST_LISTED_FILES: usize = 1000;
const MOST_INDEXED_FILES: usize = 10_000;
const LATEST_DECISIONS: usize = 50;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(crate) async fn list(agent: &Agent) -> Vec<Resource> {
    let fixed = [
        (
            BRIEFING,
            "briefing",
            "Who is here and on what, their claims, recent decisions and unread messages.",
        ),
        (DECISIONS, "decisions", "The team's latest recorded decisions."),
        (FILES, "files", "The path of each file in the room."),
    ];
    let fixed = fixed.map(|(uri, name, description)| Resource::new(uri, name).with_description(description));
    let paths = agent.session().await.map(|session| session.visible_paths("")).unwrap_or_default();
    let files = paths.iter().take(MOST_LISTED_FILES).map(|path| Resource::new(file_uri(path), path.as_str()));
    fixed.into_iter().chain(files).map(|resource| resource.with_mime_type(PLAIN_TEXT)).collect()
}

pub(crate) fn templates() -> Vec<ResourceTemplate> {
    let file = ResourceTemplate::new(format!("{FILE_PREFIX}{{+path}}"), "file");
    vec![file.with_description("One file, as the room has it now.").with_mime_type(PLAIN_TEXT)]
}

pub(crate) async fn read(agent: &Agent, uri: &str) -> Result<String, ErrorData> {
    let text = async { text(&*agent.session().await?, uri).await }.await;
    text.map_err(|failure| match failure.cause {
        Cause::RoomError | Cause::TimedOut | Cause::Busy => {
            ErrorData::internal_error(failure.to_string(), None)
        }
        _ => ErrorData::resource_not_found(failure.to_string(), None),
    })
}

async fn text(session: &Session, uri: &str) -> Result<String, Failure> {
    match uri {
        BRIEFING => Ok(session.team.peek_briefing().await?.to_string()),
        DECISIONS => {
            let mut latest = Recall::new("");
            latest.limit = LATEST_DECISIONS;
            Ok(session.team.recall(latest).await?.to_string())
        }
        FILES => Ok(crate::tools::path_lines(&session.visible_paths(""), MOST_INDEXED_FILES)),
        _ => {
            let unknown = || Cause::Missing.because("there is no such resource; resources/list has them");
            session.peek(&session.resolve(&path_in(uri).ok_or_else(unknown)?)?).await
        }
    }
}

pub(crate) fn file_uri(path: &RoomPath) -> String {
    format!("{FILE_PREFIX}{}", utf8_percent_encode(path.as_str(), ESCAPED))
}

/// The one spelling under which a resource's updates are announced, if it is one of ours.
pub(crate) fn canonical(uri: &str) -> Option<String> {
    match uri {
        BRIEFING | DECISIONS | FILES => Some(uri.to_owned()),
        _ => Some(file_uri(&RoomPath::new(&path_in(uri)?).ok()?)),
    }
}

fn path_in(uri: &str) -> Option<String> {
    Some(percent_decode_str(uri.strip_prefix(FILE_PREFIX)?).decode_utf8().ok()?.into_owned())
}
