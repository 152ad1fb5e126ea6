//! An MCP process attending to its agent's hooks, so that the agent has one seat rather than two.

use std::{env, path::PathBuf};

use selvage_protocol::{Refusal, Request, Room};
use serde::{Deserialize, Serialize};

use super::{
    attendant::Attendant,
    place::Worktree,
    step::{Errand, Moment},
};
use crate::{
    Local,
    local::Beacon,
    store::StateDir,
    team::{Advisories, Team},
};

/// Asks for the errands of the member with this identity, for as long as the connection lasts.
#[derive(Serialize, Deserialize)]
pub(super) struct Lend {
    pub identity: String,
    /// The id of the room that the seat is in.
    pub room: String,
}

impl Request for Lend {
    const NAME: &'static str = "hooks.lend";
    type Reply = ();
}

/// Offers this seat to the keeper of `folder`, or else of the current directory, for the hooks of
/// the same agent, and has `advisories` follow that keeper. It ends at once if that directory is not kept for the seat's room.
pub async fn lend_seat(room: Room, team: Team, advisories: Advisories, folder: Option<PathBuf>) {
    let mut is_kept = folder.is_some();
    let here = || {
        let directory = env::current_dir().ok()?;
        Some(Worktree::around(&directory).map_or(directory, |tree| tree.counterpart))
    };
    let (Some(directory), Ok(state)) = (folder.or_else(here), StateDir::locate()) else { return };
    let mut beacon = None;
    loop {
        match (attend(&room, &team, &advisories, &directory).await, &beacon) {
            (Ok(()), _) => (is_kept, beacon) = (true, None),
            (Err(_), _) if !is_kept => return,
            // It looks once more, as the keeper may have started before the watch did.
            (Err(_), None) => beacon = Some(Beacon::new(&state)),
            (Err(refusal), Some(beacon)) if refusal.code == Local::NOT_RUNNING => beacon.flash().await,
            // The keeper is in a new room, and the seat has yet to follow.
            (Err(_), Some(beacon)) => {
                let earlier = room.lock().link().cloned();
                let moved = room.wait_for(|seat| (seat.link() != earlier.as_ref()).then_some(()));
                tokio::select! { () = moved => {}, () = beacon.flash() => {} }
            }
        }
    }
}

/// Runs errands until the keeper goes.
async fn attend(
    room: &Room,
    team: &Team,
    advisories: &Advisories,
    directory: &std::path::Path,
) -> Result<(), Refusal> {
    let (local, mut pushes) = Local::find(directory).await?;
    let lend = {
        let seat = room.lock();
        Lend {
            identity: seat.me().id,
            room: seat.link().map(|it| it.room_id().to_owned()).unwrap_or_default(),
        }
    };
    local.ask(&lend).await?;
    advisories.follow_keeper(local.state().clone());
    let mut attendant = None;
    while let Some(pushed) = pushes.next().await {
        let Some(errand) = pushed.read::<Errand>() else { continue };
        let start = || Attendant::new(room.clone(), team.clone(), advisories.clone(), local.clone());
        let attended = attendant.get_or_insert_with(start).attend(&errand).await;
        local.ask(&attended).await.ok();
        attendant.take_if(|_| matches!(errand.step.moment, Moment::End));
    }
    Ok(())
}
