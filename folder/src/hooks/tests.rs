use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use selvage_protocol::{Author, RoomPath, SeatKind};

use super::{
    credit::{Credits, Use},
    member::{Life, SILENCE},
    patch,
    shell::Script,
};

#[test]
fn only_real_calls_of_reserved_commands_are_caught() {
    for (command, caught) in [
        ("selvage approve 3", Some("approve")),
        ("cd x && A=1 timeout 5 /usr/bin/selvage 'invite' | cat", Some("invite")),
        ("bash -lc \"selvage agent add me --yes\"", Some("agent")),
        ("echo \"link: $(selvage invite)\"", Some("invite")),
        ("for id in 1 2; do selvage \\\n approve $id; done", Some("approve")),
        ("cat <<'EOF' >notes\nselvage agent\nEOF\nselvage invite", Some("invite")),
        ("git commit -m 'Explain `selvage approve`' # selvage agent", None),
        ("git commit -m \"$(cat <<'EOF'\nselvage invite is new\nEOF\n)\"", None),
        ("grep -r selvage agent; selvage say approve", None),
        ("echo 'never closed \"$( <<", None),
    ] {
        assert_eq!(Script::parse(command).reserved_command().as_deref(), caught, "{command}");
    }
    let script = Script::parse("nl -ba 'a b.rs' | sed -n '40,80p'; ls src");
    assert_eq!(script.reads().collect::<Vec<_>>(), [("a b.rs", 39)]);
}

#[test]
fn patches_give_the_text_that_codex_would_write() {
    for (before, body, after) in [
        (None, "*** Add File: a\n+one\n+\n+two", Ok(Some("one\n\ntwo\n"))),
        (Some("x\n"), "*** Delete File: a", Ok(None)),
        (Some("f\nx\ng\nx\n"), "*** Update File: a\n@@ g\n-x\n+y", Ok(Some("f\nx\ng\ny\n"))),
        (Some("x\nk\nx"), "*** Update File: a\n@@\n-x\n+y\n*** End of File", Ok(Some("x\nk\ny\n"))),
        (Some("a  \n\nb\nc\n"), "*** Update File: a\n a\n\n-b\n@@\n c\n+d", Ok(Some("a  \n\nc\nd\n"))),
        (Some("a\n"), "*** Update File: a\n@@\n+z", Ok(Some("a\nz\n"))),
        (Some("a"), "*** Update File: a\n*** Move to: b", Ok(Some("a"))),
        (Some("a\n"), "*** Update File: a\n@@\n-b\n+c", Err(())),
        (None, "*** Update File: a\n@@\n-b\n+c", Err(())),
    ] {
        let edits =
            patch::parse(&format!("*** Begin Patch\n{body}\n*** End Patch\n"), |it| PathBuf::from(it));
        assert_eq!(edits.len(), 1, "{body}");
        assert_eq!(
            edits[0].change.apply(before).map_err(drop),
            after.map(|it| it.map(str::to_owned)),
            "{body}"
        );
    }
}

#[test]
fn a_write_is_credited_only_when_one_agent_can_have_made_it() {
    let at = |seconds| Timestamp::from_second(seconds).unwrap();
    let path = RoomPath::new("a.rs").unwrap();
    let mut credits = Credits::default();
    for (name, began, ended, mark) in [
        ("one", 10, 20, None),
        ("two", 15, 30, None),
        ("three", 25, 40, Some("3")),
        ("four", 35, 45, Some("4")),
    ] {
        credits.begin(Use {
            author: Author { id: name.into(), name: name.into(), kind: SeatKind::Agent },
            id: String::new(),
            began: at(began),
            ended: Some(at(ended)),
            files: mark.map(|mark| (path.clone(), Some(mark.to_owned()))).into_iter().collect(),
            is_command: mark.is_none(),
        });
    }
    for (time, text, writer) in [
        (5, "", None),
        (12, "", Some("one")),
        (17, "", None),
        (27, "3", Some("three")),
        (27, "", Some("two")),
        (37, "4", Some("four")),
        (37, "3 4", None),
        (50, "4", None),
    ] {
        let found = credits.writer(&path, at(time), || text.to_owned());
        assert_eq!(found.map(|author| author.name).as_deref(), writer, "at {time} with {text:?}");
    }
}

#[test]
fn an_agent_is_gone_after_silence_or_with_its_client_but_not_with_a_wrapper() {
    let now = Instant::now();
    let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
    let (mut wrapped, mut direct) = (Life::new(now), Life::new(now));
    wrapped.note(now, child.id());
    direct.note(now, child.id());
    direct.note(now, child.id());
    assert!(!direct.is_over(now));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(direct.is_over(now));
    assert!(!wrapped.is_over(now + SILENCE - Duration::from_secs(1)));
    assert!(wrapped.is_over(now + SILENCE));
}
