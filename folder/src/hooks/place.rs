//! Where an agent works, and under which grant.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use selvage_protocol::Refusal;

use crate::{
    git,
    grants::{Door, Grant},
    store::StateDir,
};

/// A linked Git worktree.
pub(super) struct Worktree {
    pub top: PathBuf,
    main: PathBuf,
    /// The main tree's match for the directory that this was found from.
    pub counterpart: PathBuf,
}

impl Worktree {
    pub(super) fn around(directory: &Path) -> Option<Self> {
        let directory = directory.canonicalize().ok()?;
        let main = git::main_worktree(&directory)?;
        let top = directory.ancestors().find(|it| it.join(".git").exists())?;
        let counterpart = main.join(directory.strip_prefix(top).ok()?);
        Some(Self { top: top.to_owned(), main, counterpart })
    }

    /// Where this worktree has its copy of the folder at `root`, if that is part of the main tree.
    pub(super) fn copy_of(&self, root: &Path) -> Option<PathBuf> {
        Some(self.top.join(root.strip_prefix(&self.main).ok()?))
    }
}

/// The door and the present grant of the agent `name`, in the room of the folder at `root`.
pub(super) fn open_door(
    state: &StateDir,
    name: &str,
    directory: &Path,
    root: &Path,
) -> Result<(Door, Arc<Grant>), Refusal> {
    let door = Door::open(state, name, directory)?;
    door.enter(root)?;
    let grant = door.grant()?;
    Ok((door, grant))
}
