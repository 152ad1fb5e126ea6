//! Searching the room's files.

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;
use selvage_folder::messages::{Found, FoundLine, Search};
use selvage_protocol::Status;

use super::{Call, Effect, Kind, Parameter, Tool};
use crate::{
    answer::{Cause, Failure, Outcome},
    changes::shortened,
    session::Session,
};

const DEFAULT_LINES: usize = 100;
const MOST_CHARS: usize = 300;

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
    let (pattern, limit) =
        (call.arguments.text("pattern"), call.arguments.whole("limit").unwrap_or(DEFAULT_LINES));
    let glob = call.arguments.filled("glob").map(|glob| as_glob(&session, glob));
    let glob = glob.as_deref();
    let has_team_host = session.room.lock().has_team_host() == Some(true);
    let status = session.status();

    let (found, caveat) = if has_team_host && status == Status::Live {
        let globs = glob.into_iter().map(str::to_owned).collect();
        (
            session
                .room
                .ask(&Search { pattern: pattern.into(), globs, within: session.visible_globs(), limit })
                .await?,
            None,
        )
    } else {
        let why = if has_team_host {
            format!("the room is not live ({status})")
        } else {
            "its host is another Selvage client".into()
        };
        let caveat = format!(
            "(only the files that are open in the room were searched, because {why}; read_file opens one)"
        );
        (search_live(&session, pattern, glob, limit)?, Some(caveat))
    };

    let lines = found.lines.iter().filter(|line| session.sees(line.path.as_str()));
    let line = |found: &FoundLine| {
        format!("{}:{}: {}", found.path, found.line, shortened(&found.text, 0, 2 * MOST_CHARS))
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

/// A folder stands for all that is in it.
fn as_glob(session: &Session, given: &str) -> String {
    let given = session.relative(given);
    match given.trim_matches('/') {
        "" | "." => "**".into(),
        folder if !session.visible_paths(&format!("{folder}/")).is_empty() => {
            format!("{}/**", globset::escape(folder))
        }
        _ => given.into(),
    }
}

fn search_live(session: &Session, pattern: &str, glob: Option<&str>, limit: usize) -> Result<Found, Failure> {
    let pattern = Regex::new(pattern).map_err(|error| Cause::BadChange.because(error))?;
    let glob = glob.map(matcher).transpose()?;
    let seat = session.room.lock();
    let paths = seat.listing().paths().iter().filter(|path| session.sees(path.as_str()));
    let paths = paths.filter(|path| glob.as_ref().is_none_or(|glob| glob.is_match(path.as_str())));
    let texts: Vec<_> = paths.filter_map(|path| Some((path.clone(), seat.text(path.as_str())?))).collect();
    drop(seat);

    let mut found = Found::default();
    for (path, snapshot) in texts {
        for (index, line) in snapshot.text.to_string().lines().enumerate() {
            let Some(place) = pattern.find(line) else { continue };
            if found.lines.len() == limit {
                return Ok(Found { is_cut: true, ..found });
            }
            let text = shortened(line, line[..place.start()].chars().count(), MOST_CHARS).into_owned();
            found.lines.push(FoundLine { path: path.clone(), line: index + 1, text });
        }
    }
    Ok(found)
}

/// As for the host, a glob without `/` matches at any depth.
fn matcher(glob: &str) -> Result<GlobMatcher, Failure> {
    let glob = if glob.contains('/') { glob.trim_start_matches('/').into() } else { format!("**/{glob}") };
    let glob = GlobBuilder::new(&glob).literal_separator(true).build();
    Ok(glob.map_err(|error| Cause::BadChange.because(error))?.compile_matcher())
}
