//! Moving and deleting files.

use selvage_folder::messages::FileChange;
use selvage_protocol::RoomPath;

use super::{Call, Effect, FORCE, Kind, PATH, Parameter, Tool, approval::quick_answer};
use crate::{
    answer::{Cause, Failure, Outcome},
    session::Session,
};

pub(super) const MOVE_FILE: Tool = Tool {
    name: "move_file",
    title: "Move a file",
    description: "Move or rename one file, making any folders that its new path needs. What others are typing \
        in it goes with it. It never replaces a file that exists.",
    parameters: &[
        Parameter::required("from", Kind::Text, "The file's path now."),
        Parameter::required("to", Kind::Text, "Its whole new path, file name included."),
        FORCE,
    ],
    effect: Effect::Writes,
    run: |call| Box::pin(move_file(call)),
};

async fn move_file(call: Call) -> Outcome {
    let session = call.session().await?;
    let (from, to) =
        (session.resolve(call.arguments.text("from"))?, session.resolve(call.arguments.text("to"))?);
    if from == to {
        return Err(Cause::BadChange.because("from and to are the same path"));
    }
    // Always in one order, or two opposite moves would wait for each other.
    let turns = (session.turn((&from).min(&to)).await, session.turn((&from).max(&to)).await);
    check_listed(&session, &from)?;
    let change = FileChange::Move { from: from.clone(), to: to.clone() };
    if let Some(proposal) = session.change_file(change, call.force()).await? {
        drop(turns);
        return quick_answer(&call, &session, proposal).await;
    }
    Ok(format!("moved {from} to {to}{}", session.own_disk("written")).into())
}

pub(super) const DELETE_FILE: Tool = Tool {
    name: "delete_file",
    title: "Delete a file",
    description: "Delete one file for everyone. Its text goes to the host's trash. It is refused if someone \
        has changed the file since you last read it.",
    parameters: &[PATH, FORCE],
    effect: Effect::Writes,
    run: |call| Box::pin(delete(call)),
};

async fn delete(call: Call) -> Outcome {
    let session = call.session().await?;
    let path = session.resolve(call.arguments.text("path"))?;
    let turn = session.turn(&path).await;
    check_listed(&session, &path)?;
    let base = session.state().known.last_read(&path).map(String::from);
    let change = FileChange::Delete { path: path.clone(), base };
    if let Some(proposal) = session.change_file(change, call.force()).await? {
        drop(turn);
        return quick_answer(&call, &session, proposal).await;
    }
    Ok(format!("deleted {path}: its text is in the host's trash{}", session.own_disk("written")).into())
}

fn check_listed(session: &Session, path: &RoomPath) -> Result<(), Failure> {
    let is_listed = session.room.lock().listing().contains(path.as_str());
    if is_listed { Ok(()) } else { Err(session.no_such_file(path)) }
}
