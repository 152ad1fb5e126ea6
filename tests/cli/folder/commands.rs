//! What the folder's commands print, and how they fail.

use std::net::TcpListener;

use super::stage::*;

#[test]
fn each_common_mistake_gets_one_clear_sentence() {
    let here = machine(&[("a", "")]);
    let host = host(&here, "hosted", &[]);
    let (bare_link, fragment) = host.link.split_once('#').unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken_address = taken.local_addr().unwrap().to_string();
    let dead = Wire::to(&host.link);
    dead.cut();
    let dead_server = dead.link.split_once('?').unwrap().0;
    let mistakes: [(&[&str], &str); 9] = [
        (&["host", "project", "--listen", &taken_address], &taken_address),
        (&["join", bare_link, "copy"], "#"),
        (&["host", "project", "--server", dead_server], "cannot reach the relay"),
        (&["join", &dead.link, "copy"], "cannot reach the relay"),
        (&["host", "nowhere"], "does not exist"),
        (&["host", "project/a"], "is not a folder"),
        (&["status", "project"], "selvage host"),
        (&["invite", "project"], "selvage host"),
        (&["host"], "state directory"),
    ];
    for (arguments, cause) in mistakes {
        let failed = here.run(arguments);
        assert_eq!((failed.code, failed.stdout.as_str()), (Some(1), ""), "{failed:?}");
        assert!(failed.stderr.contains(cause) && failed.stderr.lines().count() == 1, "{failed:?}");
        assert!(!failed.stderr.contains(&fragment[2..20]) && !failed.stderr.contains("token="), "{failed:?}");
    }
    assert!(!here.path("copy").exists());
    assert_eq!(here.run(&["host", "--guests", "nonsense"]).code, Some(2));
}

#[test]
fn both_links_work_and_the_commands_take_no_seat() {
    let here = machine(&[("sub/a", "1\n"), (".env", "")]);
    let host = host(&here, "project", &["--name", "Hal"]);
    let page = host.process.stdout.find("page: ");
    assert_eq!(shell(&here, "cd sub; selvage invite"), format!("{page}\ninvite: {}", host.link));
    let ada = seat(page.trim_start_matches("page: "), "Ada");
    open(&ada, "sub/a");

    let said = shell(&here, "cd sub; selvage status");
    let lines =
        ["role: host", "files: 1 listed, 1 live", "secret: .env", "participants: 2", "Hal (", "Ada ("];
    assert!(lines.iter().all(|line| said.contains(line)), "{said}");
    assert!(!status(&here).to_string().contains(&host.link[host.link.len() - 20..]));
    assert_eq!(shell(&here, "LC_ALL=C ls -A; find ../state -perm /077 ! -type s"), ".env\nsub");
}

#[test]
fn the_server_may_come_from_the_environment() {
    let (relay, here) = (serve(&[]), machine(&[]));
    let host = Process::spawn(here.selvage(&["host", "project"]).env("SELVAGE_SERVER_URL", relay.url()));
    host.stdout.find(&format!("invite: {}?room=", relay.url()));
}

#[test]
fn invite_opens_another_address_without_a_restart() {
    let here = machine(&[("a", "1\n")]);
    let first = host(&here, "project", &[]);
    let ada = seat(&first.link, "Ada");
    open(&ada, "a");
    let mut events = ada.subscribe();
    let invite = |flags: &str| {
        shell(&here, &format!("selvage invite {flags}")).split_once("invite: ").unwrap().1.to_owned()
    };

    let listening = invite("--listen 127.0.0.1:0");
    assert_ne!(listening, first.link);
    replace(&seat(&listening, "Bo"), "a", "1", "2");
    expect_live(&ada, "a", "2\n");
    let tunnel = Wire::to(&first.link);
    assert_eq!(invite(&format!("--advertise {}", tunnel.link.split_once('?').unwrap().0)), tunnel.link);
    while let Some(event) = events.try_next() {
        assert!(!matches!(event, selvage_protocol::Event::Status(_)), "{event:?}");
    }

    shell(&here, "selvage stop");
    assert_eq!(host(&here, "project", &[]).link, tunnel.link);
}
