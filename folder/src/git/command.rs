//! Questions that only the `git` command can answer.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use selvage_protocol::RoomPath;

/// Git's `user.name`, as it is set for `directory`.
pub(crate) fn user_name(directory: &Path) -> Option<String> {
    line(directory, &["config", "user.name"])
}

/// Whether Git tracks the file at `path` under `root`.
pub(crate) fn is_tracked(root: &Path, path: &str) -> bool {
    output(root, &["ls-files", "--error-unmatch", "--", path]).is_some()
}

/// The text of `path` under `root` in the last commit, with the line endings that Git stored.
pub(crate) fn show_head(root: &Path, path: &str) -> Option<String> {
    String::from_utf8(output(root, &["cat-file", "blob", &format!("HEAD:./{path}")])?).ok()
}

/// The files under `root` that differ from the last commit: changed, deleted or new, and not
/// ignored. `None` when Git cannot tell.
pub(crate) fn changed_from_head(root: &Path) -> Option<Vec<RoomPath>> {
    let prefix = line(root, &["rev-parse", "--show-prefix"]).unwrap_or_default();
    let status =
        output(root, &["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--", "."])?;
    let mut paths: Vec<RoomPath> = status
        .split(|byte| *byte == 0)
        .filter_map(|entry| str::from_utf8(entry.get(3..)?).ok()?.strip_prefix(&prefix))
        .filter(|path| !path.ends_with('/'))
        .filter_map(|path| RoomPath::new(path).ok())
        .collect();
    paths.sort();
    paths.dedup();
    Some(paths)
}

pub(super) fn line(directory: &Path, arguments: &[&str]) -> Option<String> {
    let text = String::from_utf8(output(directory, arguments)?).ok()?;
    text.lines().next().filter(|line| !line.is_empty()).map(str::to_owned)
}

pub(super) fn output(directory: &Path, arguments: &[&str]) -> Option<Vec<u8>> {
    let mut command = Command::new("git");
    // Inside a Git hook these would point at another repository.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        command.env_remove(variable);
    }
    let output = command
        .args(["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"])
        .args(arguments)
        // A partial clone would otherwise go to the network for a missing file.
        .env("GIT_NO_LAZY_FETCH", "1")
        .current_dir(directory)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output.status.success().then_some(output.stdout)
}
