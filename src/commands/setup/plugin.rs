//! Writing a plugin's files where Vim or Neovim finds them.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};

use crate::output::say;

/// Each of `files` is a path under `directory`, and its text.
pub(super) fn install(directory: &Path, files: &[(&str, &str)]) -> Result<()> {
    ensure!(
        !directory.join(".git").exists() && !directory.join("Cargo.toml").exists(),
        "{} is a checkout; update it with Git, or move it away",
        directory.display()
    );
    for (path, text) in files {
        let file = directory.join(path);
        let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, text));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    say(format!("Installed the plugin in {}", directory.display()))
}
