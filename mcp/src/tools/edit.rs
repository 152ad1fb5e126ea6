//! Changing a file's text.

use selvage_folder::messages::{FileChange, ReportBothKept};
use selvage_protocol::{
    RoomPath,
    text::{Merged, Overlap, Rope, Syntax, merge, to_file_text, to_room_text},
};

use super::{Call, Effect, FORCE, Kind, PATH, Parameter, Tool, approval::quick_answer};
use crate::{
    answer::{Answer, Cause, Failure, Outcome, some_of},
    replace::{numbered, replace},
    session::{Opened, Session, Turn, check_size},
};

/// A refusal shows a text up to this size whole, and of a longer one the lines in dispute.
const MOST_SHOWN_BYTES: usize = 32 << 10;

pub(super) const EDIT_FILE: Tool = Tool {
    name: "edit_file",
    title: "Edit a file",
    description: "Replace old_string with new_string in a file, live. This is the usual way to change a file: it \
        touches nothing else, so others can type in the same file meanwhile. old_string must match the \
        current text exactly, indentation included, and only once unless replace_all is set. new_string is \
        only what takes its place, never the rest of the file. If nothing matches, the answer shows the \
        closest text.",
    parameters: &[
        PATH,
        Parameter::required("old_string", Kind::Text, "The exact text to replace. Not empty."),
        Parameter::required("new_string", Kind::Text, "What takes its place; empty to delete it."),
        Parameter::optional("replace_all", Kind::Flag, "Replace every match; false by default."),
        FORCE,
    ],
    effect: Effect::Writes,
    run: |call| Box::pin(edit(call)),
};

async fn edit(call: Call) -> Outcome {
    let (session, arguments) = (call.session().await?, &call.arguments);
    let path = session.resolve(arguments.text("path"))?;
    let turn = session.turn(&path).await;
    let opened = session.open(&path).await?;
    if matches!(opened, Opened::Absent) {
        return Err(session.no_such_file(&path));
    }
    let mut count = 0;
    let plan = |text: &Rope| {
        let (old, new) = (arguments.text("old_string"), arguments.text("new_string"));
        let (delta, places) =
            replace(&text.to_string(), old, new, arguments.flag("replace_all") == Some(true))?;
        count = places;
        Ok(delta)
    };
    let written = session.change_text(&path, &opened, call.force(), plan).await?;
    if let Some(proposal) = written.proposal {
        drop(turn);
        return Ok(with_decisions(&session, &path, quick_answer(&call, &session, proposal).await?).await);
    }
    session.state().known.edited(&path, &written.before, &written.delta);
    drop(turn);

    let disk = session.disk_outcome(&path, &written).await;
    let text = match written.delta.is_empty() {
        true => format!("no change to {path}: new_string is the same as old_string{disk}"),
        false => format!(
            "edited {path}: {count} replacement(s), {} characters now{disk}",
            written.after.len_utf16_cu()
        ),
    };
    Ok(with_decisions(&session, &path, text.into()).await)
}

pub(super) const WRITE_FILE: Tool = Tool {
    name: "write_file",
    title: "Write a file",
    description: "Create a file, with any folders above it, or give an existing file a whole new text. What \
        others typed since you last read the file is kept and merged with yours. If they changed the same \
        words, nothing is written and the answer shows the current text. For part of a file, prefer \
        edit_file.",
    parameters: &[
        PATH,
        Parameter::required("content", Kind::Text, "The file's whole text, up to 1 MiB."),
        FORCE,
    ],
    effect: Effect::Writes,
    run: |call| Box::pin(write(call)),
};

async fn write(call: Call) -> Outcome {
    let (session, content) = (call.session().await?, call.arguments.text("content"));
    let path = session.resolve(call.arguments.text("path"))?;
    check_size(content.len())?;
    let turn = session.turn(&path).await;
    let answer = match session.open(&path).await? {
        Opened::Absent => create(&call, &session, &path, turn).await?,
        opened => rewrite(&call, &session, &path, &opened, turn).await?,
    };
    Ok(with_decisions(&session, &path, answer).await)
}

async fn rewrite(call: &Call, session: &Session, path: &RoomPath, opened: &Opened, turn: Turn) -> Outcome {
    let content = call.arguments.text("content");
    let (mut meant, mut shared_place) = (Rope::new(), None);
    let plan = |current: &Rope| {
        let text = current.to_string();
        let base = session.state().base(path).map_or_else(|| text.clone(), String::from);
        // Another client may have put CRLF in the room, and then every line would differ.
        let content = to_file_text(&to_room_text(content), &base);
        meant = content.as_str().into();
        let Merged { delta, overlaps, both_kept, .. } =
            merge(&base, &text, &content, Syntax::of(path.as_str()));
        shared_place = both_kept.into_iter().next();
        if overlaps.is_empty() { Ok(delta) } else { Err(overlap(session, path, current, &overlaps)) }
    };
    let written = session.change_text(path, opened, call.force(), plan).await?;
    if let Some(proposal) = written.proposal {
        drop(turn);
        return quick_answer(call, session, proposal).await;
    }
    let mut merged = String::new();
    if written.after != meant {
        merged += ", merged with others' changes since you last read it";
    }
    if let Some(place) = shared_place {
        merged += &format!(" (you and someone else both added text at {place}; both are kept)");
        ReportBothKept { path: path.clone(), place }.send(&session.room);
    }
    // Its next write may start from this same content, and must keep those changes too.
    session.state().known.saw_whole(path, meant);
    drop(turn);

    let disk = session.disk_outcome(path, &written).await;
    Ok(format!("wrote {path}: {} characters in the room{merged}{disk}", written.after.len_utf16_cu()).into())
}

async fn create(call: &Call, session: &Session, path: &RoomPath, turn: Turn) -> Outcome {
    let content = call.arguments.text("content");
    let change = FileChange::Write { path: path.clone(), base: None, text: content.into(), executable: None };
    if let Some(proposal) = session.change_file(change, call.force()).await? {
        drop(turn);
        return quick_answer(call, session, proposal).await;
    }
    let text = Rope::from(to_room_text(content));
    let length = text.len_utf16_cu();
    session.state().known.saw_whole(path, text);
    Ok(format!("wrote {path}: {length} characters in the room, as a new file{}", session.own_disk("written"))
        .into())
}

/// Adds the decisions about this file that the agent has not been told of.
async fn with_decisions(session: &Session, path: &RoomPath, mut answer: Answer) -> Answer {
    answer.notes.extend(session.team.decisions_for(path).await);
    answer
}

fn overlap(session: &Session, path: &RoomPath, current: &Rope, overlaps: &[Overlap]) -> Failure {
    let detail = format!(
        "someone changed {} of {path} since you last read it, and your content changes the same text, so \
         nothing was written.",
        some_of(overlaps, 10),
    );
    if current.len_bytes() <= MOST_SHOWN_BYTES {
        session.state().known.saw_whole(path, current.clone());
        return Cause::BadChange
            .because(detail + " Make your change again on the current text, which is:")
            .showing(current);
    }
    let text = current.to_string();
    let excerpts: Vec<_> =
        overlaps.iter().take(3).map(|overlap| numbered(&text, overlap.ours.clone())).collect();
    Cause::BadChange
        .because(
            detail + " Use edit_file, or read the whole file and write it again. The current text there is:",
        )
        .showing(excerpts.join("\n…\n"))
}
