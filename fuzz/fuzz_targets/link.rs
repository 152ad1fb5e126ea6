//! Links and relay addresses.

#![no_main]

use selvage_protocol::fuzzing::link::{check, seeds};

libfuzzer_sys::fuzz_target!(init: selvage_fuzz::plant(seeds()), |input: &[u8]| check(input));
