//! The language-server seat of a Selvage room: it keeps any editor's buffers and the room equal
//! through standard LSP alone.
//!
//! One task reads the editor's messages in order and hands each to the `Bridge`, which never waits
//! for the editor. The buffers themselves are kept by [`selvage_folder::editor`]; this crate knows
//! only what LSP and its clients add to that.

mod actions;
mod bridge;
mod client;
mod conflicts;
mod dialect;
mod document;
mod entering;
mod plugin;
mod presence;
mod progress;
mod renaming;
mod saves;
mod server;
mod team;
mod transport;
mod undo;
mod uri;
mod workspace;

#[cfg(any(test, fuzzing))]
pub use document::fuzzing;
pub use renaming::{PLAIN_EXTENSIONS, PLAIN_NAMES, PLAIN_TEXT};
pub use server::serve;
pub use undo::MARK_COMMAND;

/// The Emacs Lisp that connects Emacs, beside whichever server Eglot runs.
pub const EMACS_CLIENT: &str = include_str!("../editors/selvage-lsp.el");
