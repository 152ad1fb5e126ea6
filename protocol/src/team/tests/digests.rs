//! Replicas that really differ, and replicas that only seem to.

use super::*;

const DIFFERS: &str = "this seat's texts differ from the host's; mending that now";
const AGREES: &str = "this seat's texts agree with the host's again";

/// A host and two guests, with no request owed any more.
fn settled(text: &str) -> (Net, usize, usize) {
    let mut net = Net::hosting(text);
    let (ada, bob) = (net.join("ada"), net.join("bob"));
    net.run(SECOND * 60);
    (net, ada, bob)
}

fn problems(net: &Net, index: usize) -> Vec<&str> {
    net[index].problems().collect()
}

/// How many frames the room sends in a minute.
fn frames_in_a_minute(net: &mut Net) -> usize {
    net.clients.iter_mut().for_each(|client| client.sent.clear());
    net.run(SECOND * 60);
    net.clients.iter().map(|client| client.sent.len()).sum()
}

/// Has `writer` make an edit that never reaches `loser`.
fn lose(net: &mut Net, writer: usize, loser: usize, delta: Delta) {
    net.clients[loser].is_deaf = true;
    net[writer].edit(&path("a"), delta).unwrap();
    net.run(Duration::ZERO);
    net.clients[loser].inbox.clear();
    net.clients[loser].is_deaf = false;
}

#[test]
fn agreeing_costs_one_frame_and_then_nothing() {
    let (mut net, ada, _) = settled("text");
    let idle = frames_in_a_minute(&mut net);
    assert_eq!(idle, 3 * 4, "each seat renews its awareness four times");
    net.insert(ada, 0, "x");
    assert_eq!(frames_in_a_minute(&mut net), idle + 2);
    assert_eq!(frames_in_a_minute(&mut net), idle);
}

#[test]
fn a_lost_insertion_or_deletion_is_noticed_reported_and_fetched() {
    for (delta, expected) in [((4, 0, "!"), "text!"), ((0, 2, ""), "xt")] {
        for host_lacks_it in [false, true] {
            let (mut net, ada, bob) = settled("text");
            let loser = if host_lacks_it { HOST } else { bob };
            lose(&mut net, ada, loser, Delta::replace(CharOffset(delta.0), delta.1, delta.2));
            assert_eq!(net.text(loser), "text");
            net.run(SECOND * 60);
            assert_eq!([HOST, ada, bob].map(|index| net.text(index)), [expected; 3]);
            assert_eq!(problems(&net, bob), [DIFFERS, AGREES]);
            assert!(problems(&net, HOST)[0].contains("differ from the host's"));
            assert_eq!(frames_in_a_minute(&mut net), 3 * 4);
        }
    }
}

#[test]
fn of_two_texts_under_one_id_the_hosts_stands_and_the_other_is_set_aside() {
    let (mut net, ada, bob) = settled("");
    for (index, letter) in [(HOST, b'H'), (ada, b'A'), (bob, b'H')] {
        net[index].restore(&[1, 1, 7, 0, 4, 1, 1, b'a', 1, letter, 0]).unwrap();
    }
    // A request just made keeps the next one waiting, which leaves time to type during the repair.
    net[ada].peer.ask_again();
    while problems(&net, ada).is_empty() {
        net.run(SECOND / 2);
    }
    net.insert(ada, 1, " typed meanwhile");
    net.run(Duration::ZERO);
    net.credits(ada);
    net.run(SECOND * 20);
    assert_eq!([HOST, ada, bob].map(|index| net.text(index)), ["H typed meanwhile"; 3]);
    assert_eq!(net.credits(ada), [("H".to_owned(), None)]);

    let call = net[HOST].next_call().unwrap();
    let kept: SetAside = serde_json::from_str(call.body.get()).unwrap();
    assert_eq!((call.name.as_str(), kept.text.as_str()), (SetAside::NAME, "A typed meanwhile"));
    net[HOST].answer(&call.id, Ok(()));
    net.insert(ada, 0, ">");
    net.run(SECOND * 60);
    assert_eq!(net.text(bob), ">H typed meanwhile");
    assert!(problems(&net, ada).iter().any(|problem| problem.contains("`selvage trash`")));
    assert!(problems(&net, ada).contains(&AGREES) && problems(&net, bob).is_empty());
}

#[test]
fn what_cannot_be_mended_is_said_once_and_the_room_falls_quiet() {
    let (mut net, ada, bob) = settled("");
    let viewers = ["eve", "fay"]
        .map(|name| net.add(Start::Watch(net.link()), Options::new(name, SeatKind::Terminal).unwrap()));
    // A viewer cannot pass on what only it has.
    for index in viewers {
        net[index].restore(&[1, 1, 7, 0, 4, 1, 1, b'a', 1, b'V', 0]).unwrap();
    }
    net.run(SECOND * 300);
    for index in viewers {
        assert!(problems(&net, index).last().unwrap().contains("could not be mended"));
    }
    assert!(problems(&net, ada).is_empty() && problems(&net, bob).is_empty());
    assert_eq!(frames_in_a_minute(&mut net), 5 * 4);
}

#[test]
fn edits_in_flight_raise_no_alarm_however_long_they_take() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut net, ..) = settled("text");
        for _ in 0..40 {
            let (writer, slow) = (random.usize(..3), random.usize(..3));
            net.clients[slow].is_deaf = true;
            for _ in 0..2 {
                if random.bool() {
                    net.insert(writer, 0, "x");
                }
                net.run(Duration::from_millis(random.u64(..12_000)));
            }
            net.clients[slow].is_deaf = false;
            net.run(Duration::from_millis(random.u64(..3000)));
        }
        net.run(SECOND * 60);
        assert!((0..3).all(|index| problems(&net, index).is_empty()), "seed {seed}");
    }
}
