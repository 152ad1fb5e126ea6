//! End-to-end tests that need only Rust.
#![allow(clippy::panic, clippy::unwrap_used)]

mod batch;
mod batch_agents;
mod grants;
mod grants_fixture;
mod grants_proposals;
mod history;
mod mcp_batches;
mod mcp_files;
mod mcp_grants;
mod mcp_offline;
mod mcp_protocol;
mod mcp_team;
mod mcp_waits;
mod relay_embedded;
mod relay_http;
mod relay_limits;
mod relay_rooms;
mod support;
mod team_chat;
mod team_claims;
mod team_files;
mod team_seatless;
mod team_support;
mod wire_vectors;
mod wire_vectors_pattern;
