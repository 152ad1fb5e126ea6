//! A Selvage room on disk: hosting, mirroring and the folder's local socket.

pub mod disk;
pub mod git;
pub mod local;
pub mod os;
pub mod store;
