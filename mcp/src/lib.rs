//! The agent seat of a Selvage room, over the Model Context Protocol.
