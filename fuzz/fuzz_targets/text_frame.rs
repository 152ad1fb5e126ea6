//! Text frames at both ends, and the relay's HTTP head and WebSocket framing.

#![no_main]

use selvage_protocol::fuzzing::text_frame as client;
use selvage_relay::fuzzing as relay;

libfuzzer_sys::fuzz_target!(
    init: selvage_fuzz::plant([client::seeds(), relay::seeds()].concat()),
    |input: &[u8]| {
        client::check(input);
        relay::check(input);
    }
);
