//! End-to-end tests that need other programs. `tests/run` installs those, and then runs these.
#![allow(clippy::panic, clippy::unwrap_used)]

mod everyone;
mod foreign;
mod hooks;
mod join;
mod lsp;
mod mcp;
mod networks;
mod nginx;
mod nvim;
mod pairs;
#[path = "../cli/lsp/stage.rs"]
mod stage;
#[path = "../cli/support/mod.rs"]
mod support;
mod tmux;
mod tui;
mod vim;
mod vscode;
