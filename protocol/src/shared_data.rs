//! The conformance vectors and typing traces, which are kept beside the repository.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

/// A path in `../shared`. If it is missing this says so, except with `CI=true`, when it fails.
pub(crate) fn shared(name: &str) -> Option<PathBuf> {
    // The end-to-end tests include this file too, from the package at the top.
    let top = if env!("CARGO_PKG_NAME") == "selvage" { "." } else { ".." };
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(top).join("../shared").join(name);
    if path.exists() {
        return Some(path);
    }
    assert!(!std::env::var("CI").is_ok_and(|value| value == "true"), "CI needs ../shared/{name}");
    let note = format!("left out, as ../shared/{name} is missing\n");
    // Unlike `eprintln!`, both are shown for a test that passes: the file by `tests/limited`.
    match std::env::var_os("TEST_NOTES").and_then(|notes| File::options().append(true).open(notes).ok()) {
        Some(mut notes) => notes.write_all(note.as_bytes()).ok(),
        None => std::io::stderr().write_all(note.as_bytes()).ok(),
    };
    None
}
