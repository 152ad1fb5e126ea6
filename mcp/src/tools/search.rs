//! Searching the room's files.

use selvage_folder::messages::{Found, FoundLine, Search};
use selvage_protocol::{Glob, GlobError, RoomPath, Status};

use super::{Call, Effect, Kind, Parameter, Tool};
use crate::{
    answer::{Cause, Failure, Outcome},
    changes::shortened,
    session::Session,
};

const DEFAULT_LINES: usize = 100;
/// Only a host that ignores the search's own limit sends longer lines.
const MOST_CHARS: usize = 600;

pub(super) const SEARCH_FILES: Tool = Tool {
    name: "search_files",
    title: "Search files",
    description: "Search the text of every file in the room, like grep. Each match is one line of the answer: \
        path:line: text. It sees what people have typed and not yet saved.",
    parameters: &[
        Parameter::required(
            "pattern",
            Kind::Text,
            "A regular expression, matched within one line. Start with (?i) to ignore case, and put \\ before \
             ( [ { . * + ? to mean them literally. No look-around.",
        ),
        Parameter::optional("glob", Kind::Text, "Only these files, such as *.rs, src/ or src/**/*.{ts,tsx}."),
        Parameter::optional("limit", Kind::Whole(1, 1000), "The most lines to give; 100 by default."),
    ],
    effect: Effect::Reads,
    run: |call| Box::pin(search(call)),
};

async fn search(call: Call) -> Outcome {
    let session = call.session().await?;
    let limit = call.arguments.whole("limit").unwrap_or(DEFAULT_LINES);
    let mut search = Search::new(call.arguments.text("pattern"), limit);
    let glob = call.arguments.filled("glob").map(|glob| as_glob(&session, glob));
    search.glob = glob.transpose().map_err(|error| Cause::BadChange.because(error))?;
    search.within = session.visible_globs();
    let has_team_host = session.room.lock().has_team_host() == Some(true);
    let status = session.status();

    let (found, caveat) = if has_team_host && status == Status::Live {
        (session.room.ask(&search).await?, None)
    } else {
        let why = if has_team_host {
            format!("the room is not live ({status})")
        } else {
            "its host is another Selvage client".into()
        };
        let caveat = format!(
            "(only the files that are open in the room were searched, because {why}; read_file opens one)"
        );
        (search_live(&session, &search)?, Some(caveat))
    };

    let lines = found.lines.iter().filter(|line| session.sees(line.path.as_str()));
    let line = |found: &FoundLine| {
        format!("{}:{}: {}", found.path, found.line, shortened(&found.text, 0, MOST_CHARS))
    };
    let mut lines: Vec<_> = lines.take(limit).map(line).collect();
    if found.is_cut {
        lines.push("(truncated: there may be more; narrow pattern or glob, or raise limit)".into());
    } else if lines.is_empty() {
        lines.push("no matches".into());
    }
    lines.extend(caveat);
    Ok(lines.join("\n").into())
}

/// A folder that is there stands for all that is in it, and not for its namesakes further down.
fn as_glob(session: &Session, given: &str) -> Result<Glob, GlobError> {
    let given = session.relative(given);
    let folder = given.trim_matches('/');
    if folder.is_empty() || !session.visible_paths(&format!("{folder}/")).is_empty() {
        Glob::new("**")?.under(folder)
    } else {
        Glob::at_any_depth(given)
    }
}

fn search_live(session: &Session, search: &Search) -> Result<Found, Failure> {
    let read = |path: &RoomPath| {
        let live = session.room.lock().text(path.as_str());
        live.map(|live| live.text.to_string())
    };
    Ok(search.run(&session.visible_paths(""), read)?)
}
