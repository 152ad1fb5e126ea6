//! The language-server seat of a Selvage room: it keeps any editor's buffers and the room equal
//! through standard LSP alone.
//!
//! One task reads the editor's messages in order and hands each to the `Bridge`, which never waits
//! for the editor. The buffers themselves are kept by [`selvage_folder::editor`]; this crate knows
//! only what LSP and its clients add to that.

mod actions;
mod bridge;
mod client;
mod dialect;
mod document;
mod entering;
mod presence;
mod progress;
mod server;
mod team;
mod transport;
mod uri;

#[cfg(any(test, fuzzing))]
pub use document::fuzzing;
pub use server::serve;

/// The Emacs Lisp that connects Emacs, beside whichever server Eglot runs.
pub const EMACS_CLIENT: &str = include_str!("../editors/selvage-lsp.el");
