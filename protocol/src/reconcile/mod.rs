//! Keeps an editor's buffer and the room's text equal while both change.
