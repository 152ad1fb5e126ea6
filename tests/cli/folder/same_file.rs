//! Writing back keeps the file the same file, whatever other programs are doing with it.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::stage::*;

fn label(file: &Path) {
    setxattr(file, "user.label", b"reviewed", XattrFlags::empty()).expect("this needs extended attributes");
}

fn label_of(file: &Path) -> Vec<u8> {
    let mut value = [0; 64];
    let length = getxattr(file, "user.label", &mut value[..]).unwrap();
    value[..length].to_vec()
}

#[test]
fn links_attributes_and_the_owner_survive_typing_and_a_mirrors_save() {
    use std::os::unix::fs::{MetadataExt, chown};
    let pair = Pair::new(&[("typed.txt", "one\ntwo\n"), ("saved.txt", "one\ntwo\n")]);
    let names = ["typed.txt", "saved.txt"];
    let identities = || {
        let metadata = names.map(|name| pair.host.root.join(name).metadata().unwrap());
        metadata.map(|metadata| (metadata.ino(), metadata.uid(), metadata.gid(), metadata.mode()))
    };
    for name in names {
        fs::hard_link(pair.host.root.join(name), pair.here.path(name)).unwrap();
        label(&pair.host.root.join(name));
        if rustix::process::geteuid().is_root() {
            chown(pair.host.root.join(name), Some(1234), Some(4321)).unwrap();
        }
    }
    let (before, ada) = (identities(), seat(&pair.host.link, "Ada"));
    open(&ada, "typed.txt");
    for (old, new) in [("one", "a longer line"), ("a longer line", "1")] {
        replace(&ada, "typed.txt", old, new);
        pair.mirror.write("saved.txt", format!("{new}\ntwo\n"));
        names.iter().for_each(|name| expect_file(&pair.here.path(name), &format!("{new}\ntwo\n")));
    }
    assert_eq!(identities(), before);
    assert_eq!(names.map(|name| label_of(&pair.host.root.join(name))), [b"reviewed"; 2]);
}

#[test]
fn a_change_through_one_hard_link_reaches_the_mirrors_copy_of_the_other() {
    let here = machine(&[("AGENTS.md", "Be brief.\n")]);
    shell(&here, "ln AGENTS.md CLAUDE.md");
    let pair = Pair::on(here, machine(&[]));
    pair.mirror.write("AGENTS.md", "Be brief.\nBe exact.\n");
    pair.expect_both("CLAUDE.md", "Be brief.\nBe exact.\n");
}

#[test]
fn a_log_that_was_open_before_the_typing_goes_on_in_the_same_file() {
    let pair = Pair::new(&[("run.log", "started\n")]);
    let ada = seat(&pair.host.link, "Ada");
    open(&ada, "run.log");
    let mut logs = [&pair.host, &pair.mirror]
        .map(|side| File::options().append(true).open(side.root.join("run.log")).unwrap());
    let mut lines = "started\n".to_owned();
    for (log, (old, new)) in logs.iter_mut().zip([("", "# a long title\n"), ("a long ", "")]) {
        replace(&ada, "run.log", old, new);
        let title = text_of(&ada, "run.log").unwrap().lines().next().unwrap().to_owned();
        pair.expect_both("run.log", &format!("{title}\n{lines}"));
        log.write_all(b"still running\n").unwrap();
        lines += "still running\n";
        pair.expect_both("run.log", &format!("{title}\n{lines}"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_that_writes_at_its_own_offset_is_waited_for() {
    let pair = Pair::new(&[("build.txt", "")]);
    let mut output = File::create(pair.host.root.join("build.txt")).unwrap();
    output.write_all(b"compiling\n").unwrap();
    pair.expect_both("build.txt", "compiling\n");
    pair.mirror.write("build.txt", "# Tuesday's build\ncompiling\n");
    expect_status(&pair.here, "build.txt: another program is still writing it");
    output.write_all(b"linking\n").unwrap();
    drop(output);
    pair.expect_both("build.txt", "# Tuesday's build\ncompiling\nlinking\n");
}

#[test]
fn a_running_script_finishes_with_its_old_text() {
    let script = format!("echo started\nread -r line\n{}echo finished\n", "# a comment\n".repeat(2000));
    let pair = Pair::new(&[("deploy.sh", &script)]);
    label(&pair.host.root.join("deploy.sh"));
    let mut running = Process::spawn(pair.here.command("sh").arg("project/deploy.sh"));
    running.stdout.take_through("started");
    let edited = format!("set -e\n{}", script.replace("finished", "edited"));
    pair.mirror.write("deploy.sh", &edited);
    pair.expect_both("deploy.sh", &edited);
    running.stdin().write_all(b"\n").unwrap();
    assert!(running.wait().success());
    assert_eq!((running.stdout.whole().as_str(), running.stderr.whole().as_str()), ("started\nfinished", ""));
    assert_eq!(label_of(&pair.host.root.join("deploy.sh")), b"reviewed");
}

/// A limit on the size of a process's files stops its write at that offset. The next try kills it,
/// or fails as on a full disk if it ignores the signal.
#[cfg(target_os = "linux")]
mod cut_short {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    use super::*;

    fn limit(keeper: &Kept, bytes: Option<u64>) {
        let process = Pid::from_raw(keeper.process.id() as i32);
        prlimit(process, Resource::Core, Rlimit { current: Some(0), maximum: None }).unwrap();
        prlimit(process, Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
    }

    /// Two texts that first differ some way before offset 409,600, and go on past it.
    fn texts() -> (String, String) {
        let start = "the same opening line\n".repeat(18_400);
        let end: String = (0..1000).map(|number| format!("row {number}\n")).collect();
        (format!("{start}{end}"), format!("{start}a new heading\n{end}"))
    }

    #[test]
    fn a_host_killed_in_mid_write_loses_nothing_even_if_a_program_then_appends() {
        let (old, new) = texts();
        let mut pair = Pair::new(&[("table.txt", &old)]);
        let (file, before) = (pair.host.root.join("table.txt"), inode(&pair.host.root.join("table.txt")));
        limit(&pair.host, Some(409_600));
        pair.mirror.write("table.txt", &new);
        assert_eq!(pair.host.process.wait().code(), None);
        let torn = pair.host.read("table.txt").unwrap();
        assert!(torn != old && torn != new, "the write was to be cut short");

        shell(&pair.here, "echo appended >> table.txt");
        pair.host = host(&pair.here, "project", &[]);
        pair.expect_both("table.txt", &format!("{new}appended\n"));
        assert_eq!(inode(&file), before);
        wait_until("the record is gone", || shell(&pair.here, "ls -A") == "table.txt");
    }

    #[test]
    fn a_disk_that_fills_in_mid_write_leaves_the_old_text() {
        let (old, new) = texts();
        let (here, there) = (machine(&[("table.txt", &old)]), machine(&[]));
        let mut process =
            Process::spawn(here.command("sh").args(["-c", "trap '' XFSZ; exec selvage host project"]));
        let link = process.stdout.take_through("invite: ").replace("invite: ", "");
        let host = Kept { process, root: here.path("project"), link };
        let mirror = join(&there, &host.link, "project", &[]);
        limit(&host, Some(409_600));
        mirror.write("table.txt", &new);
        mirror.process.stderr.find("too large");
        host.expect_file("table.txt", &old);
        limit(&host, None);
        [&host, &mirror].into_iter().for_each(|side| side.expect_file("table.txt", &new));
    }
}
