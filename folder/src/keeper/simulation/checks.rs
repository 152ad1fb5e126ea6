//! What must hold once everything has come to rest.

use std::{collections::BTreeMap, time::Duration};

use selvage_protocol::{RoomPath, Status};

use super::{
    script::{EDITORS, KEEPERS},
    world::World,
};
use crate::store::Trash;

type Files = BTreeMap<RoomPath, String>;

pub(super) fn at_rest(world: &mut World) -> Result<(), String> {
    let files = everything_agrees(world)?;
    every_token_is_there_once(world, &files)?;
    credit_is_right(world)?;
    traffic_has_stopped(world)
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    holds.then_some(()).ok_or_else(fault)
}

/// A keeper's files, split into the shared ones and those that it told its user it keeps back.
fn files_of(world: &World, keeper: usize) -> (Files, Files) {
    let process = &world.keepers[keeper];
    let is_private =
        |path: &RoomPath| process.engine.as_ref().unwrap().desk.ledger.memory.is_private(path.as_str());
    let files = process.disk.0.lock().files.clone();
    files.into_iter().map(|(path, file)| (path, file.text)).partition(|(path, _)| !is_private(path))
}

fn everything_agrees(world: &World) -> Result<Files, String> {
    let (files, _) = files_of(world, 0);
    for keeper in 1..KEEPERS {
        let (theirs, _) = files_of(world, keeper);
        require(theirs == files, || format!("keeper {keeper} has {theirs:?}, and the host {files:?}"))?;
    }
    let rooms = world
        .keepers
        .iter()
        .flat_map(|keeper| &keeper.room)
        .chain(world.editors.iter().map(|editor| &editor.room));
    for seat in rooms.map(|room| room.lock()) {
        let name = seat.me().name;
        require(seat.status() == Status::Live, || format!("{name} is {}", seat.status()))?;
        require(seat.listing().paths().iter().eq(files.keys()), || {
            format!("{name} lists {:?}", seat.listing())
        })?;
        for (path, text) in &files {
            let live = seat.text(path.as_str()).map(|live| live.text.to_string());
            require(live.as_ref().is_none_or(|live| live == text), || {
                format!("{name} has {live:?} in {path}, not {text:?}")
            })?;
        }
    }
    let host = world.keepers[0].room.as_ref().unwrap().lock();
    for (index, editor) in world.editors.iter().enumerate() {
        for path in host.live_paths() {
            let (buffer, live) =
                (editor.buffers.get(path).map(|buffer| &buffer.text), host.text(path.as_str()).unwrap().text);
            require(buffer == Some(&live), || {
                format!("editor {index} shows {buffer:?} in {path}, not {live:?}")
            })?;
        }
    }
    Ok(files)
}

/// Text in a file that left the room may instead be in a trash, or kept back on its own disk.
fn every_token_is_there_once(world: &World, files: &Files) -> Result<(), String> {
    let mut put_aside = String::new();
    for (index, keeper) in world.keepers.iter().enumerate() {
        let trash = Trash::at(keeper.state.path("trash"));
        put_aside.extend(trash.list().unwrap().iter().map(|entry| trash.get(&entry.id).unwrap().unwrap().1));
        put_aside.extend(files_of(world, index).1.into_values());
    }
    for (token, writer) in &world.written {
        let counts: Vec<_> = files.values().map(|text| text.matches(token).count()).collect();
        let is_anywhere = counts.contains(&1) || put_aside.contains(token);
        require(counts.iter().all(|count| *count <= 1), || {
            format!("{token} of {writer} is doubled in {files:?}")
        })?;
        if world.editors.iter().flat_map(|editor| &editor.refused).any(|refused| refused.contains(token)) {
            require(!is_anywhere, || format!("{token} got out, though {writer} was a viewer"))?;
        } else if !world.deleted.iter().any(|line| line.contains(token)) {
            require(*writer != format!("editor {}", EDITORS - 1), || {
                format!("{token} of the viewer was taken")
            })?;
            require(is_anywhere, || format!("{token} of {writer} is lost from {files:?}"))?;
        }
    }
    Ok(())
}

fn credit_is_right(world: &World) -> Result<(), String> {
    for (inserted, credited) in world.editors.iter().flat_map(|editor| &editor.credits) {
        for (token, writer) in world.written.iter().filter(|(token, _)| inserted.contains(*token)) {
            let is_right = credited == writer || credited == "someone" || credited.starts_with("disk");
            require(is_right, || format!("{token} of {writer} is credited to {credited}"))?;
        }
    }
    Ok(())
}

/// In one renewal a seat sends its awareness and its holds, and nothing else.
fn traffic_has_stopped(world: &mut World) -> Result<(), String> {
    world.network.sent.clear();
    world.run(Duration::from_secs(15));
    let sent = &world.network.sent;
    require(sent.len() <= KEEPERS + EDITORS * 2, || format!("frames of {sent:?} bytes are still sent"))
}
