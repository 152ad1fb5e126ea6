//! The terminal viewer of a Selvage room.
