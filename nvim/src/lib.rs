//! The Neovim seat of a Selvage room.
