//! A seat whose texts differ from the host's.

use selvage_relay::{Config, Relay};

use super::stage::*;

#[test]
fn a_text_that_differs_under_the_same_ids_is_replaced_and_goes_to_the_hosts_trash() {
    let mut config = Config::default();
    (config.keepalive.awareness_renew_ms, config.keepalive.awareness_expire_ms) = (6000, 60_000);
    let relay = block_on(Relay::bind(([127, 0, 0, 1], 0).into(), config)).unwrap();
    let here = machine(&[("a", "text")]);
    let host = host(&here, "project", &["--server", &format!("ws://{}", relay.local_addr())]);
    let ada = seat(&host.link, "Ada");
    open(&ada, "a");
    // Client 0 writes one letter at the start of `a`, and the two replicas hear different letters.
    let update = |letter| [1, 1, 0, 0, 4, 1, 1, b'a', 1, letter, 0];
    ada.lock().restore(&update(b'A')).unwrap();
    ada.lock().adopt(&update(b'H'), None).unwrap();

    for words in ["differ from the host's", "`selvage trash`"] {
        wait_until(words, || ada.lock().problems().any(|problem| problem.contains(words)));
    }
    assert_eq!(text_of(&ada, "a").unwrap(), "Htext");
    host.expect_file("a", "Htext");
    let trash = |arguments: &[&str]| {
        let output = here.selvage(arguments).current_dir(&host.root).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let listed = trash(&["trash"]);
    assert!(listed.contains("Ada had a version that differed"), "{listed}");
    assert_eq!(trash(&["trash", "show", &listed[..10]]), "Atext");
}
