//! Keeping an editor's buffer and the room's text equal while both change, and undoing only one's
//! own changes. Nothing here does I/O or knows any editor.

mod change;
mod crossing;
mod history;
mod reconciler;
mod stale;
#[cfg(test)]
mod tests;
mod tool;
mod undo;

pub use change::{EditorChange, distance};
pub use crossing::{Duplicate, ToolEdit, ToolEdits};
pub use reconciler::{Answer, Outcome, Reconciler, Version};
pub use tool::{Maker, carry_over};
pub use undo::{Undo, UndoMark};
