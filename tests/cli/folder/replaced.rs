//! A folder, or its state, that is not the one that was there before.

use super::stage::*;

const FILES: [(&str, &str); 3] = [("README", "hello\n"), ("src/a.py", "A = 1\n"), ("src/b.py", "B = 2\n")];

#[test]
fn a_mirror_that_was_deleted_is_filled_again() {
    let mut pair = Pair::new(&FILES);
    shell(&pair.there, "selvage stop; cd ..; rm -rf project");
    pair.mirror = join(&pair.there, &pair.host.link, "project", &[]);
    pair.settle();
    FILES.iter().for_each(|(path, text)| pair.expect_both(path, text));
}

#[test]
fn a_fresh_clone_is_a_first_join() {
    let mut pair = Pair::of_clones(&FILES);
    shell(&pair.here, "echo more >> README; echo plan > plan.txt");
    pair.mirror.expect_file("plan.txt", "plan\n");
    pair.mirror.expect_file("README", "hello\nmore\n");
    let origin = pair.here.path("project");
    shell(
        &pair.there,
        &format!("selvage stop; cd ..; rm -rf project; git clone -q {} project", origin.display()),
    );
    let refused = pair.there.run(&["join", &pair.host.link, "project"]);
    assert!(refused.stderr.contains("--yes"), "{refused:?}");
    pair.mirror = join(&pair.there, &pair.host.link, "project", &["--yes"]);
    pair.settle();
    pair.expect_both("README", "hello\nmore\n");
    pair.expect_both("plan.txt", "plan\n");
}

#[test]
fn a_folder_that_leaves_its_path_says_so_and_is_not_written() {
    let mut pair = Pair::new(&FILES);
    shell(&pair.here, "cd ..; mv project old; cp -r old project");
    expect_status(&pair.here, "paused: this folder was moved, replaced or deleted");
    pair.mirror.write("README", "hello\nmore\n");
    pair.mirror.process.stderr.find("the folder has been moved or replaced");

    shell(&pair.here, "selvage stop");
    let link = pair.host.link.clone();
    pair.host = host(&pair.here, "project", &[]);
    assert_eq!(pair.host.link, link);
    pair.expect_both("README", "hello\nmore\n");
    expect_file(&pair.here.path("old/README"), "hello\n");
}

#[test]
fn a_folder_that_was_moved_says_so_at_both_paths_and_can_be_stopped() {
    let pair = Pair::new(&FILES);
    let script = "cd ..; mv project new; selvage status $PWD/project; (cd new; selvage status 2>&1 || true)
        selvage stop project; mv new project";
    let said = shell(&pair.here, script);
    assert!(said.contains("paused: this folder was moved") && said.contains("was moved from /"), "{said}");
    assert!(attempt(&pair.here, "selvage status").stderr.contains("nothing is hosting"));
}

#[test]
fn a_host_that_was_cloned_again_asks_before_the_room_loses_its_work() {
    let mut pair = Pair::of_clones(&FILES);
    pair.mirror.write("README", "hello\nmore\n");
    pair.host.expect_file("README", "hello\nmore\n");
    shell(&pair.here, "selvage stop; cd ..; mv project old; git clone -q old project");
    pair.host = host(&pair.here, "project", &[]);
    expect_status(&pair.here, "paused: this folder was emptied or made anew");
    shell(&pair.here, "selvage resume --discard");
    pair.settle();
    pair.expect_both("README", "hello\nmore\n");
}

#[test]
fn another_project_at_the_same_path_gets_a_new_link_and_no_past() {
    let other = "echo private > README; echo secret > plans.txt";
    let repository = "git init -qb main; git add .; git commit -qm first";
    for (first, second) in [
        ("true", format!("cd ..; rm -rf project; mkdir project; cd project; {other}")),
        ("true", format!("rm -rf ./*; {other}")),
        (repository, format!("rm -rf .git README; {other}; {repository}")),
    ] {
        let here = machine(&FILES);
        shell(&here, first);
        let earlier = host(&here, "project", &[]);
        shell(&here, &format!("selvage say about the first project; selvage stop; {second}"));
        let later = host(&here, "project", &[]);
        assert_ne!(later.link, earlier.link, "{second}");
        expect_status(&here, "another project was hosted at this path");
        assert!(!shell(&here, "selvage log --no-follow").contains("first project"));
    }
}

#[test]
fn a_state_from_a_backup_doubles_nothing() {
    for put_back in ["rm -r ../state; mv ../backup ../state", "cp -a ../backup/. ../state"] {
        let here = machine(&FILES);
        let first = host(&here, "project", &[]);
        let ada = seat(&first.link, "Ada");
        open(&ada, "README");
        shell(&here, "cp -a ../state ../backup; find ../backup -type s -delete");
        replace(&ada, "README", "\n", "\nonce\n");
        first.expect_file("README", "hello\nonce\n");
        shell(&here, &format!("selvage stop; {put_back}"));
        expect_offline(&ada);

        let second = host(&here, "project", &[]);
        assert_eq!(second.link, first.link);
        block_on(ada.ready()).unwrap();
        open(&ada, "README");
        replace(&ada, "README", "hello", "hi");
        second.expect_file("README", "hi\nonce\n");
    }
}
