//! End-to-end tests that need only Rust.
#![allow(clippy::panic, clippy::unwrap_used)]

mod support;
