//! Losing the network loses nothing.

use selvage_relay::{Config, Relay};

use super::stage::*;

const POEM: &str = "one\ntwo\nthree\nfour\nfive\n";

#[test]
fn offline_work_merges_on_return() {
    let (here, there) = (machine(&[("cold", POEM), ("live", POEM), ("doomed", "x\n")]), machine(&[]));
    let host = host(&here, "project", &[]);
    let wire = Wire::to(&host.link);
    let (ada, mirror) = (seat(&wire.link, "Ada"), join(&there, &wire.link, "project", &[]));
    open(&ada, "live");
    wire.cut();
    replace(&ada, "live", "three", "typed");
    for path in ["cold", "live"] {
        host.write(path, POEM.replace("one", "host"));
        mirror.write(path, POEM.replace("five", "mirror"));
    }
    shell(&there, "rm doomed; echo born > born");
    expect_status(&there, "status: offline");
    expect_status(&there, "unsent: 4 files");
    mirror.process.stderr.find("changes are kept, and merge on return");

    wire.mend();
    for side in [&host, &mirror] {
        side.expect_file("cold", "host\ntwo\nthree\nfour\nmirror\n");
        side.expect_file("live", "host\ntwo\ntyped\nfour\nmirror\n");
        side.expect_file("born", "born\n");
        side.expect_absent("doomed");
    }
    mirror.process.stderr.find("back in the room");
}

#[test]
fn a_file_saved_again_before_the_host_has_answered_is_one_unsent_file() {
    let mut pair = Pair::new(&[("poem", POEM)]);
    pair.settle();
    wait_until("the mirror has sent everything", || status(&pair.there)["unsent"] == 0);
    pair.host.process.signal(rustix::process::Signal::STOP);
    pair.mirror.write("poem", POEM.replace("one", "first"));
    expect_status(&pair.there, "unsent: 1 file");
    pair.mirror.write("poem", POEM.replace("one", "second"));
    pair.mirror.write("title", "Counting\n");
    attempt(&pair.there, "selvage flush");
    assert_eq!(status(&pair.there)["unsent"], 2);
    pair.host.process.signal(rustix::process::Signal::CONT);
    pair.expect_both("poem", &POEM.replace("one", "second"));
}

#[test]
fn a_mirror_outlasts_the_protocols_windows() {
    let mut config = Config::default();
    (config.keepalive.awareness_renew_ms, config.keepalive.awareness_expire_ms) = (500, 1500);
    let relay = block_on(Relay::bind("127.0.0.1:0".parse().unwrap(), config)).unwrap();
    let (here, there) = (machine(&[("a", POEM)]), machine(&[]));
    let first = host(&here, "project", &["--server", &format!("ws://{}/session", relay.local_addr())]);
    let mirror = join(&there, &first.link, "project", &[]);
    shell(&here, "selvage stop");
    mirror.write("a", POEM.replace("one", "waited"));
    expect_status(&there, "offline, retrying");
    first.write("a", POEM.replace("five", "returned"));
    let second = host(&here, "project", &[]);
    assert_eq!(second.link, first.link);
    mirror.expect_file("a", "waited\ntwo\nthree\nfour\nreturned\n");
    second.expect_file("a", "waited\ntwo\nthree\nfour\nreturned\n");
}

#[test]
fn typing_that_only_a_stopped_mirror_has_reaches_the_host() {
    let relay = serve(&["--room-grace-ms", "600000"]);
    let (here, there) = (machine(&[("a", POEM)]), machine(&[]));
    let first = host(&here, "project", &["--server", &relay.url()]);
    let (ada, mut mirror) = (seat(&first.link, "Ada"), join(&there, &first.link, "project", &[]));
    open(&ada, "a");
    shell(&here, "selvage stop");
    replace(&ada, "a", "two", "typed");
    let typed = POEM.replace("two", "typed");
    mirror.expect_file("a", &typed);
    block_on(ada.leave());
    mirror.process.kill();

    let second = host(&here, "project", &[]);
    let mirror = join(&there, &second.link, "project", &[]);
    second.expect_file("a", &typed);
    settle(&second, &mirror);
    mirror.expect_file("a", &typed);
}
