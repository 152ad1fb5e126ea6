//! Three-way merges of text, JSON and TOML.

#![no_main]

use selvage_protocol::fuzzing::merge::{check, seeds};

libfuzzer_sys::fuzz_target!(init: selvage_fuzz::plant(seeds()), |input: &[u8]| check(input));
