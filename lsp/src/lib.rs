//! The language-server seat of a Selvage room.
