//! Listing and reading files.

use selvage_protocol::{
    RoomPath,
    text::{CharOffset, Rope},
};

use super::{Call, Effect, Kind, PATH, Parameter, Tool};
use crate::{
    answer::{Answer, Outcome, counted},
    session::{Opened, Session},
};

const DEFAULT_PATHS: usize = 100;

pub(super) const LIST_PATHS: Tool = Tool {
    name: "list_paths",
    title: "List files",
    description: "List the room's files, sorted, one path a line. Ignored, secret and binary files are never \
        in a room. To find files by their text, use search_files.",
    parameters: &[
        Parameter::optional(
            "prefix",
            Kind::Text,
            "Only paths that start with this, such as src/. Not a glob.",
        ),
        Parameter::optional("limit", Kind::Whole(1, 1000), "The most paths to give; 100 by default."),
    ],
    effect: Effect::Reads,
    run: |call| Box::pin(list(call)),
};

async fn list(call: Call) -> Outcome {
    let session = call.session().await?;
    let prefix = Some(session.relative(call.arguments.text("prefix"))).filter(|prefix| *prefix != ".");
    let prefix = prefix.unwrap_or_default().trim_start_matches('/');
    let limit = call.arguments.whole("limit").unwrap_or(DEFAULT_PATHS);
    let text = path_lines(&session.visible_paths(prefix), limit);
    Ok(Answer { notes: session.offline_note().into_iter().collect(), ..text.into() })
}

pub(crate) fn path_lines(paths: &[RoomPath], limit: usize) -> String {
    let text = paths.iter().take(limit).map(RoomPath::as_str).collect::<Vec<_>>().join("\n");
    match paths.len() {
        0 => "(no paths)".into(),
        count if count > limit => format!(
            "{text}\n(truncated: {limit} of {count} paths; narrow the prefix of list_paths, or raise its limit)"
        ),
        _ => text,
    }
}

pub(super) const READ_FILE: Tool = Tool {
    name: "read_file",
    title: "Read a file",
    description: "Read a file as the room has it now, with what people have typed and not yet saved. The answer \
        is the bare text, with no line numbers and always LF line endings. For a long file, pass offset \
        and limit.",
    parameters: &[
        PATH,
        Parameter::optional("offset", Kind::Whole(0, u32::MAX), "The first line to give, counted from 1."),
        Parameter::optional("limit", Kind::Whole(1, u32::MAX), "The most lines to give; all by default."),
    ],
    effect: Effect::Reads,
    run: |call| Box::pin(read(call)),
};

async fn read(call: Call) -> Outcome {
    let session = call.session().await?;
    let path = session.resolve(call.arguments.text("path"))?;
    let _turn = session.turn(&path).await;
    let opened = session.open(&path).await?;
    if matches!(opened, Opened::Absent) {
        return Err(session.no_such_file(&path));
    }
    let mut seat = session.room.lock();
    let text = Session::text_of(&seat, &path, &opened)?;
    let total = line_count(&text);
    let first = call.arguments.whole("offset").unwrap_or(1).saturating_sub(1).min(total);
    let end = call.arguments.whole("limit").map_or(total, |limit| total.min(first + limit));
    let characters = text.line_to_char(first)..text.line_to_char(end);
    session.point_at(&mut seat, &path, CharOffset(characters.start));
    drop(seat);

    let mut answer = Answer::from(text.slice(characters).to_string());
    if end - first == total {
        session.state().known.saw_whole(&path, text);
    } else {
        session.state().known.saw_part(&path, text);
        answer.notes.push(match first == end {
            true => format!("(offset is past the end: the file has {})", counted(total, "line")),
            false => format!("(lines {}-{end} of {total})", first + 1),
        });
    }
    answer.notes.extend(session.offline_note());
    Ok(answer)
}

/// A final newline starts no further line.
fn line_count(text: &Rope) -> usize {
    text.len_lines() - usize::from(text.line(text.len_lines() - 1).len_chars() == 0)
}
