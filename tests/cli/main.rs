//! End-to-end tests that need only Rust.
