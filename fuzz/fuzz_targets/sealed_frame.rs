//! Sealed frames, and the states, holds and announcements inside them.

#![no_main]

use selvage_protocol::fuzzing::sealed_frame::{check, seeds};

libfuzzer_sys::fuzz_target!(init: selvage_fuzz::plant(seeds()), |input: &[u8]| check(input));
