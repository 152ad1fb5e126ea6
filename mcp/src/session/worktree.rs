//! Telling when the agent works in a linked Git worktree of the room's folder.

use std::path::{Path, PathBuf};

use selvage_folder::{Local, git, messages::GetStatus};
use selvage_protocol::Room;

use super::Place;

/// The worktree that the agent runs in, if the room's files are that repository's main tree. The
/// room is then told its branch.
pub(super) async fn notice(room: &Room, place: &Place) -> Option<PathBuf> {
    let directory = std::env::current_dir().ok()?;
    let main = git::main_worktree(&directory)?;
    let worktree = directory.ancestors().find(|it| it.join(".git").exists())?;
    let is_main_tree = match place.root() {
        Some(root) => !root.starts_with(worktree) && (root.starts_with(&main) || main.starts_with(root)),
        None => is_kept_at(room, &main.join(directory.strip_prefix(worktree).ok()?)).await,
    };
    is_main_tree.then(|| {
        let mut seat = room.lock();
        let mut profile = seat.profile().clone();
        profile.branch = git::head(worktree).and_then(|head| head.branch);
        seat.set_profile(profile);
        worktree.to_owned()
    })
}

async fn is_kept_at(room: &Room, directory: &Path) -> bool {
    let directory = directory.ancestors().find(|it| it.exists()).unwrap_or(directory);
    let Ok((local, _)) = Local::find(directory).await else { return false };
    let Ok(standing) = local.ask(&GetStatus {}).await else { return false };
    room.lock().link().is_some_and(|link| link.room_id() == standing.room)
}
