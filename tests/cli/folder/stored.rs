//! What a released version stored still opens.
//!
//! `stored-1` is a throwaway room as format 1 left it: a host, a mirror and a private copy. It is
//! never written again. A new format gets a folder of its own beside it.

use std::{fs, path::Path};

use sha2::{Digest, Sha256};

use super::stage::*;

const FOLDERS: [&str; 3] = ["project", "mirror", "copy"];

#[test]
fn format_1_opens_whole_and_its_bases_merge_what_changed_since() {
    let here = restored("stored-1");
    let stored_room = fs::read_to_string(here.path(&format!("{}/room.json", state_of(&here, "project"))));
    expect_trashed(&here, "gone.txt", "kept in the trash\n");
    assert!(shell(&here, "selvage agent list").contains("helper"));
    assert!(shell(&here, "selvage audit").contains("c2b255a2d8"));
    assert!(shell(&here, "selvage diff --author robot").contains("-one\n+uno\n"));

    here.write("project/cold.txt", "A\r\nb\r\nc\r\nd\r\ne\r\n");
    here.write("mirror/cold.txt", "a\r\nb\r\nC\r\nd\r\ne\r\n");
    here.write("copy/cold.txt", "a\r\nb\r\nc\r\nd\r\nE\r\n");
    here.write("mirror/live.txt", "uno\ntwo\nthree\nfour\ncinco\n");
    let host = host(&here, "project", &["--listen", "127.0.0.1:0"]);
    let (_, room_and_keys) = host.link.split_once('?').unwrap();
    assert!(stored_room.unwrap().contains(room_and_keys));

    let mirror = join(&here, &host.link, "mirror", &[]);
    shell(&here, &format!("selvage pull '{}' ../copy; selvage commit ../copy -m kept", host.link));
    shell(&here, "selvage approve c2b255a2d8");
    for kept in [&host, &mirror] {
        kept.expect_file("cold.txt", "A\r\nb\r\nC\r\nd\r\nE\r\n");
        kept.expect_file("live.txt", "uno\ntwo\ntres\nfour\ncinco\n");
    }
    let briefing = Agent::granted(&here, "project", "helper").ok("get_session", serde_json::json!({}));
    assert!(briefing.contains("a stored decision") && briefing.contains("Since you left"), "{briefing}");
    assert!(shell(&here, "selvage say again").contains("message 2"));
}

/// State is found by a folder's path, so it is put where this sandbox's paths lead.
fn restored(name: &str) -> Sandbox {
    let (here, stored) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/folder"));
    let copy = |from: &str, to: &str| {
        fs::create_dir_all(here.path(to).parent().unwrap()).unwrap();
        Finished::run(here.command("cp").arg("-R").arg(stored.join(name).join(from)).arg(to)).success();
    };
    copy("state", "state");
    for folder in FOLDERS {
        copy(folder, folder);
        copy(&format!("folder-states/{folder}"), &state_of(&here, folder));
    }
    let grants = fs::read_to_string(here.path("state/grants/agents.json")).unwrap();
    here.write("state/grants/agents.json", grants.replace("SANDBOX", here.root().to_str().unwrap()));
    Finished::run(here.command("chmod").args(["-R", "go=", "state"])).success();
    here
}

fn state_of(here: &Sandbox, folder: &str) -> String {
    let hash = Sha256::digest(here.path(folder).as_os_str().as_encoded_bytes());
    format!("state/folders/{}", hex::encode(&hash[..10]))
}
