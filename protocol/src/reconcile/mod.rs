//! Keeping an editor's buffer and the room's text equal while both change, and undoing only one's
//! own changes. Nothing here does I/O or knows any editor.

mod change;
mod history;
mod reconciler;
#[cfg(test)]
mod tests;
mod undo;

pub use change::{EditorChange, distance};
pub use reconciler::{Answer, Reconciler, Version};
pub use undo::Undo;
