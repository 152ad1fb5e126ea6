//! The files in the state directory.

#![no_main]

use selvage_folder::fuzzing::{check, seeds};

libfuzzer_sys::fuzz_target!(init: selvage_fuzz::plant(seeds()), |input: &[u8]| check(input));
