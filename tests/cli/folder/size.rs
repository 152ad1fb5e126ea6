//! Large rooms, on a relay with the reference limits.

use selvage_protocol::{Event, Options, Room, SeatKind, Start, Status};

use super::stage::*;

/// Text that compresses about as badly as text can.
fn noise(random: &mut fastrand::Rng, bytes: usize) -> String {
    (1..=bytes).map(|index| if index % 128 == 0 { '\n' } else { random.alphanumeric() }).collect()
}

#[test]
fn a_room_with_32_mib_of_live_text_admits_a_newcomer() {
    let (relay, here) = (serve(&[]), machine(&[]));
    let text = noise(&mut fastrand::Rng::with_seed(1), 1 << 20);
    let paths: Vec<_> = (0..32).map(|number| number.to_string()).collect();
    for path in &paths {
        here.write(&format!("project/{path}"), &text);
    }
    let host = host(&here, "project", &["--server", &relay.url()]);
    let ada = seat(&host.link, "Ada");
    for path in &paths {
        open(&ada, path);
    }
    let mut events = ada.subscribe();
    let options = Options::new("Bo", SeatKind::Editor).unwrap();
    let bo = block_on(async { Room::start(Start::Join(host.link.parse().unwrap()), options) });
    // How long it all takes depends on the machine's load, so each part has a deadline of its own.
    for part in 1..=8 {
        block_on(bo.wait_for(|seat| {
            let has_part = seat.live_bytes() >= part << 22;
            assert!(has_part || seat.status() != Status::Live, "live before its texts had come");
            has_part.then_some(())
        }));
    }
    block_on(bo.ready()).unwrap();
    assert_eq!(bo.lock().live_bytes(), 32 << 20);
    assert!(paths.iter().all(|path| text_of(&bo, path).unwrap() == text));
    replace(&bo, "0", "", "typed\n");
    wait_until("Ada has it", || ada.lock().live_bytes() == (32 << 20) + 6);
    while let Some(event) = events.try_next() {
        assert!(!matches!(event, Event::Left(_) | Event::Status(_)), "{event:?}");
    }
}

#[test]
fn three_mirrors_in_a_row_drop_nobody() {
    let (relay, here) = (serve(&[]), machine(&[]));
    // Together the copies are more than one connection's burst allowance.
    let mut random = fastrand::Rng::with_seed(2);
    let texts: Vec<_> = (0..200).map(|_| noise(&mut random, 120_000)).collect();
    for (number, text) in texts.iter().enumerate() {
        here.write(&format!("project/{number}"), text);
    }
    let host = host(&here, "project", &["--server", &relay.url()]);
    let ada = seat(&host.link, "Ada");
    let mut events = ada.subscribe();
    let machines = [machine(&[]), machine(&[]), machine(&[])];
    let mirrors = machines.each_ref().map(|there| join(there, &host.link, "project", &[]));
    for mirror in &mirrors {
        for (number, text) in texts.iter().enumerate() {
            assert!(mirror.read(&number.to_string()).as_ref() == Some(text), "file {number}");
        }
        assert!(!mirror.process.stderr.so_far().contains("interrupted"));
    }
    assert_eq!(status(&here)["participants"].as_array().unwrap().len(), 5);
    while let Some(event) = events.try_next() {
        assert!(!matches!(event, Event::Left(_) | Event::Status(_)), "{event:?}");
    }
}
