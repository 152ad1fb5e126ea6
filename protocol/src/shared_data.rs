//! The conformance vectors and typing traces, which are kept beside the repository.

use std::{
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
    // Unlike `eprintln!`, this is shown for a test that passes.
    writeln!(std::io::stderr(), "left out, as ../shared/{name} is missing").ok();
    None
}
