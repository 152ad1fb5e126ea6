//! Document updates and state vectors.

#![no_main]

use selvage_protocol::fuzzing::update::{check, seeds};

libfuzzer_sys::fuzz_target!(init: selvage_fuzz::plant(seeds()), |input: &[u8]| check(input));
