//! Git's ignore files: `.git/info/exclude`, then each `.gitignore` from the root down.

use std::{
    collections::HashMap,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use cap_std::fs::{Dir, Metadata};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;

use super::{
    Stat,
    names::IGNORE_FILE,
    place::{open_file, unless_absent},
};
use crate::{git::Repository, os};

const MAX_IGNORE_FILE_BYTES: u64 = 4 << 20;

/// The ignore files that bind one directory, innermost first.
#[derive(Clone, Default)]
pub(super) struct Ignores(Option<Arc<Layer>>);

struct Layer {
    patterns: Arc<Gitignore>,
    /// How much of a path leads to the directory that the patterns are relative to.
    prefix_length: usize,
    outer: Ignores,
}

impl Ignores {
    /// Whether `path`, an entry of the directory that these bind, is ignored.
    pub(super) fn matches(&self, path: &str, is_directory: bool) -> bool {
        std::iter::successors(self.0.as_deref(), |layer| layer.outer.0.as_deref())
            .map(|layer| layer.patterns.matched(&path[layer.prefix_length..], is_directory))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }

    fn with(&self, patterns: Arc<Gitignore>, prefix_length: usize) -> Self {
        Self(Some(Arc::new(Layer { patterns, prefix_length, outer: self.clone() })))
    }
}

/// Compiled ignore files. Each use checks the file's [`Stat`], so a file is protected from the
/// moment that it is ignored, not from when the watcher has said so.
#[derive(Default)]
pub(super) struct IgnoreCache(Mutex<HashMap<String, (Stat, Arc<Gitignore>)>>);

impl IgnoreCache {
    /// What binds the root before its own `.gitignore` does.
    pub(super) fn outermost(&self, root: &Path) -> io::Result<Ignores> {
        let Some(path) = Repository::at(root).map(|repository| repository.exclude_file()) else {
            return Ok(Ignores::default());
        };
        let Some(metadata) = std::fs::metadata(&path).ok().filter(|metadata| metadata.is_file()) else {
            return Ok(Ignores::default());
        };
        let stat = os::stat_of(&Metadata::from_just_metadata(metadata));
        let patterns = self.compiled(".git", stat, || Ok(os::read_tail(&path, MAX_IGNORE_FILE_BYTES)?.1))?;
        Ok(Ignores::default().with(patterns, 0))
    }

    /// Adds the `.gitignore` of `directory`, whose entries' paths start with `prefix`.
    pub(super) fn enter(&self, outer: &Ignores, directory: &Dir, prefix: &str) -> io::Result<Ignores> {
        let Some(metadata) =
            unless_absent(directory.symlink_metadata(IGNORE_FILE))?.filter(Metadata::is_file)
        else {
            return Ok(outer.clone());
        };
        let patterns = self.compiled(prefix, os::stat_of(&metadata), || {
            let mut bytes = Vec::new();
            open_file(directory, IGNORE_FILE)?.take(MAX_IGNORE_FILE_BYTES).read_to_end(&mut bytes)?;
            Ok(bytes)
        });
        Ok(unless_absent(patterns)?
            .map_or_else(|| outer.clone(), |patterns| outer.with(patterns, prefix.len())))
    }

    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    fn compiled(
        &self,
        key: &str,
        stat: Stat,
        read: impl FnOnce() -> io::Result<Vec<u8>>,
    ) -> io::Result<Arc<Gitignore>> {
        if let Some((_, patterns)) = self.0.lock().get(key).filter(|(known, _)| *known == stat) {
            return Ok(Arc::clone(patterns));
        }
        let mut builder = GitignoreBuilder::new(".");
        builder.case_insensitive(!cfg!(target_os = "linux")).map_err(io::Error::other)?;
        for line in String::from_utf8_lossy(&read()?).trim_start_matches('\u{feff}').lines() {
            // Git also skips a pattern that it cannot parse.
            let _ = builder.add_line(None, &with_plain_braces(line));
        }
        let patterns = Arc::new(builder.build().map_err(io::Error::other)?);
        self.0.lock().insert(key.to_owned(), (stat, Arc::clone(&patterns)));
        Ok(patterns)
    }
}

/// Git has no `{a,b}`, but the library that matches its patterns does.
fn with_plain_braces(pattern: &str) -> String {
    let (mut plain, mut is_escaped) = (String::new(), false);
    for character in pattern.chars() {
        if matches!(character, '{' | '}') && !is_escaped {
            plain.push('\\');
        }
        is_escaped = character == '\\' && !is_escaped;
        plain.push(character);
    }
    plain
}
