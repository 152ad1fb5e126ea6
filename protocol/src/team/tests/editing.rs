use super::*;
use crate::{EditError, frame::stream::Message};

#[test]
fn a_joiner_is_live_at_once_and_a_lone_keystroke_waits_for_nothing() {
    let mut net = Net::hosting("😀");
    let ada = net.join("ada");
    assert_eq!((net[ada].status(), net[ada].role()), (Status::Live, Some(Role::Guest)));
    assert_eq!(net.credits(ada), [("😀".to_owned(), None)]);
    net.credits(HOST);

    net.insert(ada, 1, "!");
    net.run(Duration::ZERO);
    assert_eq!((net.text(HOST), net.credits(HOST)), ("😀!".to_owned(), vec![credit("!", "ada")]));
}

#[test]
fn an_edit_straight_after_a_seed_is_still_credited() {
    let mut net = Net::hosting("");
    let ada = net.join("ada");
    net.credits(ada);
    net[HOST].seed(&path("b"), "seed");
    net[HOST].edit(&path("b"), Delta::replace(CharOffset(4), 0, "edit")).unwrap();
    net.run(Duration::ZERO);
    assert_eq!(net.credits(ada), [("seed".to_owned(), None), credit("edit", "host")]);
}

#[test]
fn a_text_that_has_not_arrived_cannot_be_written() {
    let mut net = Net::hosting("");
    let ada = net.join("ada");
    assert_eq!(net.text(ada), "");
    let refusal = net[ada].edit(&path("b"), Delta::replace(CharOffset(0), 0, "x")).unwrap_err();
    assert_eq!(refusal, EditError::NotArrived);
    assert!(net[ada].text("b").is_none());

    net[ada].hold(&path("b"));
    net.run(Duration::ZERO);
    assert!(
        net.clients[HOST]
            .events
            .iter()
            .any(|event| matches!(event, Event::Wanted(paths) if **paths == [path("b")]))
    );
}

#[test]
fn a_burst_stays_inside_the_reference_relays_bounds() {
    let mut net = Net::hosting("");
    let ada = net.join("ada");
    for index in 0..6000 {
        net.insert(ada, index, "x");
        net.run(Duration::from_micros(20));
    }
    net.run(SECOND);
    assert_eq!(net.text(HOST), "x".repeat(6000));
    let sent = &net.clients[ada].sent;
    assert!(sent.len() < 200, "{} frames", sent.len());
    assert!(sent.windows(32).all(|frames| frames[31].0 - frames[0].0 >= Duration::from_millis(15)));
}

#[test]
fn history_past_one_frame_comes_in_pieces_and_guests_do_not_repeat_it() {
    let mut net = Net::hosting("");
    let ada = net.join("ada");
    let text = "0123456789abcde\n".repeat(40_000);
    for index in 0..14 {
        net[HOST].seed(&path(&format!("big{index}")), &text);
    }
    net.run(SECOND * 5);
    let bob = net.join("bob");
    assert_eq!(net[bob].status(), Status::Syncing);
    net.run(SECOND * 20);

    assert_eq!((net[bob].status(), net[bob].live_bytes()), (Status::Live, text.len() * 14));
    assert!(net.clients[HOST].sent.iter().all(|(_, bytes)| *bytes < (1 << 20) + (64 << 10)));
    assert!(net.clients[ada].sent.iter().map(|(_, bytes)| bytes).sum::<usize>() < 20_000);
    assert!(net.credits(bob).iter().all(|(_, author)| author.is_none()));
}

#[test]
fn an_update_that_has_to_wait_keeps_its_author() {
    let mut net = Net::hosting("");
    let (ada, bob) = (net.join("ada"), net.join("bob"));
    net.run(SECOND * 20);
    net.credits(HOST);
    net.clients[HOST].is_deaf = true;
    net.insert(ada, 0, "first");
    net.run(Duration::ZERO);
    net.insert(bob, 2, "second");
    net.run(Duration::ZERO);
    net.clients[HOST].inbox.make_contiguous().reverse();
    net.clients[HOST].is_deaf = false;
    net.run(Duration::ZERO);
    assert_eq!(net.credits(HOST), [credit("first", "ada"), credit("second", "bob")]);
}

#[test]
fn only_the_host_can_credit_someone_else() {
    let mut net = Net::hosting("");
    let (ada, bob) = (net.join("ada"), net.join("bob"));
    net.credits(bob);
    let disk = Author { id: "disk:x".into(), name: "disk".into(), kind: SeatKind::Disk };
    for seat in [HOST, ada] {
        net[seat].edit_for(&disk, "id", &path("a"), Delta::replace(CharOffset(0), 0, "x")).unwrap();
        net.run(SECOND);
    }
    assert_eq!(net.credits(bob), [credit("x", "disk"), credit("x", "ada")]);
}

#[test]
fn a_viewer_cannot_edit_and_a_demoted_writers_edit_waits_for_its_promotion() {
    let mut net = Net::hosting("");
    let eve = net.add(Start::Watch(net.link()), Options::new("eve", SeatKind::Terminal).unwrap());
    assert_eq!(net[eve].check_write("a"), Err(EditError::ReadOnly));

    let ada = net.join("ada");
    let id = net[ada].me().id;
    net.clients[ada].is_deaf = true;
    net[HOST].set_writer(&id, false);
    net.run(SECOND);
    net.insert(ada, 0, "in flight");
    net.run(SECOND);
    net.clients[ada].is_deaf = false;
    net.run(SECOND * 40);
    assert_eq!((net.text(HOST), net[ada].check_write("a")), (String::new(), Err(EditError::ReadOnly)));
    assert!(net[HOST].refused_frames().contains(&"unauthorised_content".to_owned()));

    net[HOST].set_writer(&id, true);
    net.run(SECOND);
    assert_eq!([net.text(HOST), net.text(eve)], ["in flight"; 2]);
}

#[test]
fn a_role_given_by_a_connections_key_binds_all_seats_of_its_identity() {
    let mut net = Net::hosting("");
    let ada = net.join("ada");
    let also_ada = net.add(Start::Join(net.link()), net[ada].options.clone());
    net.run(SECOND);
    let key = net[ada].peer.session().unwrap().key.to_string();
    net[HOST].set_writer(&key, false);
    net.run(SECOND);
    assert_eq!([net[ada].role(), net[also_ada].role()], [Some(Role::Viewer); 2]);
}

#[test]
fn read_only_guests_and_protected_paths_spare_the_hosts_own_seats() {
    let mut net = Net::hosting("");
    net[HOST].set_admission(Admission { protected: vec!["a".into()], ..Admission::default() });
    let ada = net.join("ada");
    assert_eq!((net[ada].check_write("a"), net[ada].check_write("b")), (Err(EditError::Protected), Ok(())));

    net[HOST].set_admission(Admission {
        guests_read_only: true,
        protected: vec!["a".into()],
        ..Admission::default()
    });
    let (bob, own) = (net.join("bob"), net.add(Start::Join(net.link()), net[HOST].options.clone()));
    net.run(SECOND);
    assert_eq!((net[bob].role(), net[own].check_write("a")), (Some(Role::Viewer), Ok(())));
}

#[test]
fn a_malformed_update_is_recorded_and_the_room_goes_on() {
    let mut net = Net::hosting("a");
    let ada = net.join("ada");
    let huge_count = [0xff, 0xff, 0xff, 0x7f];
    for message in
        [Message::Update(&huge_count), Message::SyncStep1(&huge_count), Message::Awareness(&huge_count)]
    {
        net[ada].send_raw(message.encode(&[100, 2, 7, 0xff]));
    }
    net.insert(ada, 1, "b");
    net.run(SECOND);
    assert_eq!(net.text(HOST), "ab");
    assert!(net[HOST].problems().any(|problem| problem.starts_with("refused an update")));
}

#[test]
fn changes_since_a_snapshot_are_exact_and_survive_the_log_running_out() {
    let mut net = Net::hosting("aaaa");
    let start = net[HOST].text("a").unwrap();
    net.insert(HOST, 1, "a");
    assert_eq!(net[HOST].changes_since("a", &start), Some(Delta::replace(CharOffset(1), 0, "a")));
    for _ in 0..5000 {
        net.insert(HOST, 0, "b");
    }
    let mut text = start.text.clone();
    net[HOST].changes_since("a", &start).unwrap().apply(&mut text).unwrap();
    assert_eq!(text, net.text(HOST));
}
