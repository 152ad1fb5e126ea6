use super::*;
use crate::{Cursor, Selection};

fn find(net: &mut Net, index: usize, name: &str) -> Participant {
    net[index].participants().into_iter().find(|participant| participant.author.name == name).unwrap()
}

#[test]
fn a_selection_follows_its_text_and_a_newcomer_sees_it_at_once() {
    let mut net = Net::hosting("😀 word end");
    let ada = net.join("ada");
    let backwards = |anchor, head| Some(Selection { anchor: CharOffset(anchor), head: CharOffset(head) });
    net[ada].hold(&path("a"));
    net[ada].set_cursor(Some(Cursor { path: path("a"), selection: backwards(6, 2) }));
    net.run(SECOND);
    net.insert(HOST, 0, "🎉🎉");
    let bob = net.join("bob");
    net.run(Duration::from_millis(50));

    for seat in [HOST, ada, bob] {
        let seen = find(&mut net, seat, "ada");
        assert_eq!((seen.cursor.unwrap().selection, seen.holds), (backwards(8, 4), vec![path("a")]));
    }
}

#[test]
fn a_silent_seat_loses_its_cursor_and_holds_but_not_its_place() {
    let mut net = Net::hosting("text");
    let ada = net.join("ada");
    net[ada].hold(&path("a"));
    net[ada].set_cursor(Some(Cursor { path: path("a"), selection: None }));
    net.run(SECOND * 100);
    assert!(find(&mut net, HOST, "ada").cursor.is_some());

    net.clients[ada].is_mute = true;
    net.run(SECOND * 46);
    let seen = find(&mut net, HOST, "ada");
    assert_eq!((seen.cursor, seen.holds, seen.role), (None, Vec::new(), Some(Role::Guest)));
}

#[test]
fn an_identity_outlasts_its_name_and_two_of_one_name_differ() {
    let mut net = Net::hosting("");
    let (ada, other) = (net.join("ada"), net.join("ada"));
    let id = net[ada].me().id;
    assert_ne!(id, net[other].me().id);
    net[ada].rename("first").unwrap();
    net[ada].rename("lovelace").unwrap();
    net.run(SECOND);
    let before = find(&mut net, other, "lovelace");

    net.cut(ada);
    net.clients[ada].is_cut_off = false;
    net.run(SECOND);
    let after = find(&mut net, other, "lovelace");
    assert_ne!(before.seat, after.seat);
    assert_eq!((after.author.id, after.colour, after.author.kind), (id, before.colour, SeatKind::Editor));
}

#[test]
fn seats_that_come_at_once_are_each_labelled_with_their_own_key() {
    let mut net = Net::hosting("");
    net.clients[HOST].is_deaf = true;
    let seats: Vec<_> = (0..6).map(|index| net.join(&format!("seat {index}"))).collect();
    net.clients[HOST].is_deaf = false;
    net.run(SECOND);
    for seat in seats {
        let me = net[seat].me();
        assert_eq!((net[seat].status(), find(&mut net, HOST, &me.name).author), (Status::Live, me));
    }
    assert_eq!(net.clients[HOST].events.iter().filter(|event| matches!(event, Event::Joined(_))).count(), 6);
}

#[test]
fn an_idle_room_sends_only_its_renewals() {
    let mut net = Net::hosting("text");
    let ada = net.join("ada");
    net.join("bob");
    net.run(SECOND * 60);
    net.clients.iter_mut().for_each(|client| client.sent.clear());
    net.run(SECOND * 150);
    assert_eq!([net.clients[HOST].sent.len(), net.clients[ada].sent.len()], [10, 10]);
}
