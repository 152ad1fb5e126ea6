//! Team messages, between two seats.

#![no_main]

use selvage_protocol::fuzzing::team_message::{check, seeds};

libfuzzer_sys::fuzz_target!(init: selvage_fuzz::plant(seeds()), |input: &[u8]| check(input));
