//! A peer's path stays among the shared files, whichever side it comes from.

use std::collections::BTreeMap;

use selvage_folder::{
    messages::{Fetch, FileChange, GetManifest, Read},
    store::TextHash,
};
use selvage_protocol::{Options, Request, Room, RoomPath, SeatKind, Start};
use serde_json::json;

use super::stage::*;

const TRAPS: &str =
    "mkdir -p .git ../outside; echo kept | tee .git/config .env run.log ../outside/file >/dev/null
    echo '*.log' > .git/info-exclude; mkdir .git/info; mv .git/info-exclude .git/info/exclude
    ln -s ../outside door; ln -s ../outside/file shortcut; mkfifo pipe";
const TRAPS_ARE_UNTOUCHED: &str =
    "test -p pipe; test -L shortcut; test ! -e .GIT -o -d .GIT/info; test ! -e sub
    test \"$(ls ../outside)\" = file; test ! -e .git/hooks; cat .git/config .env run.log ../outside/file";
const CONFIGURATION: [&str; 8] = [
    ".nvim.lua",
    ".exrc",
    ".dir-locals.el",
    ".helix/languages.toml",
    "app/.vscode/tasks.json",
    ".mcp.json",
    ".claude/settings.json",
    ".codex/config.toml",
];

fn forbidden_paths(machine: &Sandbox) -> Vec<String> {
    let relative = "../outside/file ../outside/new sub/../../outside/new door/file door/new shortcut pipe \
                    .git/config .git/hooks/pre-commit .GIT/hooks/x sub/.gIt/config .env .envrc sub/id_rsa run.log";
    let absolute = machine.path("outside/new").display().to_string();
    relative.split_whitespace().map(str::to_owned).chain([absolute]).collect()
}

#[test]
fn a_guest_reaches_nothing_but_the_shared_files() {
    let here = machine(&[("a", "a\n")]);
    shell(&here, TRAPS);
    let host = host(&here, "project", &[]);
    let eve = seat(&host.link, "Eve");
    assert_eq!(listing(&eve), ["a"]);
    for path in forbidden_paths(&here).iter().filter_map(|path| RoomPath::new(path).ok()) {
        assert!(block_on(eve.open(&path)).is_err(), "{path}");
        assert!(block_on(eve.ask(&Read { path: path.clone() })).is_err(), "{path}");
        let guess = Fetch { files: vec![(path.clone(), TextHash::of("kept\n"))] };
        assert_eq!(block_on(eve.ask(&guess)).unwrap(), [None], "{path}");
        for change in [
            write_change(path.as_str(), None, "bad\n"),
            write_change(path.as_str(), Some("kept\n"), "bad\n"),
            FileChange::Delete { path: path.clone(), base: None },
            FileChange::Move { from: room_path("a"), to: path.clone() },
            FileChange::Move { from: path.clone(), to: room_path("loot") },
        ] {
            assert!(refusal_of(&eve, change.clone()).is_some(), "{change:?}");
        }
    }
    assert_eq!(shell(&here, TRAPS_ARE_UNTOUCHED), "kept\nkept\nkept\nkept");
}

#[test]
fn a_symlink_or_fifo_swapped_in_under_a_live_file_is_not_written_through() {
    let here = machine(&[("directory/file", "old\n"), ("fifo", "old\n"), ("plain", "old\n")]);
    here.write("outside/file", "old\n");
    let host = host(&here, "project", &[]);
    let (ada, paths) = (seat(&host.link, "Ada"), ["directory/file", "fifo", "plain"]);
    for path in paths {
        open(&ada, path);
    }
    shell(&here, "rm -r directory fifo; ln -s ../outside directory; mkfifo fifo");
    for path in paths {
        replace(&ada, path, "old", "new");
    }
    host.expect_file("plain", "new\n");
    expect_listing(&ada, &["plain"]);
    assert_eq!(shell(&here, "selvage flush; test -p fifo; cat ../outside/file"), "old");
}

#[test]
fn a_bad_host_reaches_nothing_but_the_shared_files() {
    let (relay, there) = (serve(&[]), machine(&[]));
    shell(&there, TRAPS);
    let mut paths = forbidden_paths(&there);
    paths.extend(CONFIGURATION.iter().chain(&["honest"]).map(ToString::to_string));
    let paths: Vec<_> = paths.iter().filter_map(|path| RoomPath::new(path).ok()).collect();
    let options = Options::new("Eve", SeatKind::Host).unwrap();
    let eve = block_on(Room::enter(Start::Mint(relay.url().parse().unwrap()), options)).unwrap();
    eve.lock().set_listing(paths.clone());
    let link = eve.lock().link().unwrap().invite();
    let version = json!({ "hash": TextHash::of("bad\n"), "size": 4, "executable": true });
    let files: BTreeMap<_, _> = paths.iter().map(|path| (path, &version)).collect();

    let mirror = Process::spawn(&mut there.selvage(&["join", &link, "project", "--yes"]));
    wait_until("the copy is complete", || {
        let mut seat = eve.lock();
        while let Some(call) = seat.next_call() {
            let answer = match call.name.as_str() {
                GetManifest::NAME => json!({ "revision": 0, "files": files, "left_out": [] }),
                Fetch::NAME => json!(vec!["bad\n"; paths.len()]),
                _ => continue,
            };
            seat.answer(&call.id, Ok(answer));
        }
        mirror.stdout.so_far().contains("mirror: ")
    });
    for path in paths.iter().filter(|path| path.as_str() != "honest").chain([&room_path("honest")]) {
        eve.lock().seed(path, "live\n");
    }
    expect_file(&there.path("project/honest"), "live\n");
    shell(&there, "selvage flush");
    assert_eq!(shell(&there, TRAPS_ARE_UNTOUCHED), "kept\nkept\nkept\nkept");
    assert!(CONFIGURATION.iter().all(|path| !there.path("project").join(path).exists()));
}

#[test]
fn emptying_an_ignore_file_does_not_uncover_the_other_sides_files() {
    for host_empties in [true, false] {
        let pair = Pair::new(&[(".gitignore", "*.log\nprivate/\n")]);
        let (from, other) =
            if host_empties { (&pair.host, &pair.mirror) } else { (&pair.mirror, &pair.host) };
        other.write("tokens.log", "secret\n");
        other.write("private/diary", "secret\n");
        from.write(".gitignore", "\n");
        other.expect_file(".gitignore", "\n");
        pair.settle();
        other.process.stderr.find("stays unshared");
        assert_eq!((from.read("tokens.log"), from.read("private/diary")), (None, None));
    }
}

#[test]
fn configuration_that_runs_unasked_needs_each_sides_leave() {
    let (here, wary, trusting) =
        (machine(&CONFIGURATION.map(|path| (path, "host\n"))), machine(&[]), machine(&[]));
    let first = host(&here, "project", &[]);
    let wary_mirror = join(&wary, &first.link, "project", &[]);
    assert_eq!(shell(&wary, "ls -A"), "");
    assert!(wary_mirror.process.stderr.find("not mirrored: .exrc").contains("--allow-config"));

    let mirror = join(&trusting, &first.link, "project", &["--allow-config"]);
    for path in CONFIGURATION {
        assert_eq!(mirror.read(path).unwrap(), "host\n");
        mirror.write(path, "guest\n");
    }
    mirror.write(".vscode/new.json", "guest\n");
    settle(&first, &mirror);
    for path in CONFIGURATION {
        mirror.expect_file(path, "host\n");
        assert_eq!(first.read(path).unwrap(), "host\n");
    }
    assert_eq!(first.read(".vscode/new.json"), None);

    shell(&here, "selvage stop");
    let second = host(&here, "project", &["--allow-config"]);
    mirror.write(".exrc", "guest\n");
    second.expect_file(".exrc", "guest\n");
}
