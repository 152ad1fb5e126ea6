//! A host and a guest, each of which seals and signs whatever it is given.

use std::time::Duration;

use super::fix_randomness;
use crate::{
    Event, Status,
    team::network::{HOST, Net, path},
    text::{CharOffset, Delta},
};

pub(super) const GUEST: usize = 1;

pub(super) fn seated() -> Net {
    fix_randomness();
    let mut net = Net::hosting("ab😀\ncd");
    net.join("guest");
    net
}

/// The low bit of a step's choice picks its sender, and the high bit lets some time pass after it.
pub(super) fn send(net: &mut Net, choice: u8, plaintext: Vec<u8>) {
    net[usize::from(choice & 1)].send_raw(plaintext);
    net.run(if choice < 0x80 { Duration::ZERO } else { Duration::from_secs(7) });
}

/// Both are still in the room, can type, and have reported changes that add up.
pub(super) fn assert_sound(net: &mut Net) {
    for index in [HOST, GUEST] {
        assert_eq!(net[index].status(), Status::Live);
        assert_eq!(net[index].participants().len(), 2);
        let typed = net[index].edit(&path("a"), Delta::replace(CharOffset(0), 0, "!"));
        assert!(typed.is_ok_and(|text| text.text.char(0) == '!'));
    }
    net.run(Duration::ZERO);
    for event in net.clients.iter().flat_map(|client| &client.events) {
        if let Event::Changed(change) = event {
            let mut text = change.before.as_ref().map(|before| before.text.clone()).unwrap_or_default();
            assert!(change.delta.apply(&mut text).is_ok() && text == change.after.text);
        }
    }
}
