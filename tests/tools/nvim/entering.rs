//! Taking a seat unasked, and choosing a mirror's folder.

use super::{Nvim, Version, in_both_versions};
use crate::support::{Sandbox, expect_file, host, open, replace, seat};

in_both_versions!(
    it_takes_its_seat_in_a_shared_folder,
    it_takes_its_seat_when_the_folder_is_hosted_later,
    it_stays_out_elsewhere_and_when_told_to,
    a_link_may_be_followed_by_a_folder,
);

/// Runs after everything that opening a file has scheduled.
fn has_started_a_process(nvim: &Nvim) -> bool {
    nvim.lua("Idle = false vim.schedule(function() Idle = true end)");
    nvim.expect("Idle", "true");
    nvim.get("package.loaded['selvage.job'] ~= nil and require('selvage.job').is_running()")
}

fn it_takes_its_seat_in_a_shared_folder(version: Version) {
    let sandbox = Sandbox::new();
    let file = sandbox.write("project/src/a", "one\ntwo\n");
    let host = host(&sandbox, "project", &[]);
    let nvim =
        Nvim::spawn(version.command(&sandbox, &sandbox.path("home"), "ada"), &[file.to_str().unwrap()]);
    nvim.expect("vim.v.vim_did_enter", "1");
    nvim.keys("A host<Esc>");
    let peer = seat(&host.link, "bob");
    open(&peer, "src/a");
    replace(&peer, "src/a", "two", "two guest");
    nvim.expect_text("one host\ntwo guest\n");
    nvim.keys(":w<CR>");
    host.expect_file("src/a", "one host\ntwo guest\n");
    assert_eq!(nvim.get::<String>("vim.fn.getcwd()"), sandbox.path("home").to_str().unwrap());
    assert_eq!(nvim.told().len(), nvim.times_told("bob joined"), "{:?}", nvim.told());

    let bare = Nvim::start(version, &sandbox, &host.root.join("src"), "cy");
    bare.expect("(require('selvage').session() or {}).status", "live");
    bare.command("SelvageJoin");
    bare.expect_told("joined, in");
    bare.command("SelvageLeave");
    bare.command("edit a");
    assert!(!has_started_a_process(&bare));
    bare.command("SelvageJoin");
    bare.expect("Sharing()", "writable");
}

fn it_takes_its_seat_when_the_folder_is_hosted_later(version: Version) {
    let sandbox = Sandbox::new();
    sandbox.write("project/a", "one\ntwo\n");
    let nvim = Nvim::start(version, &sandbox, &sandbox.path("project"), "ada");
    nvim.keys(":e a<CR>A before");
    assert!(!has_started_a_process(&nvim));
    let host = host(&sandbox, "project", &[]);
    nvim.expect("Sharing()", "writable");
    nvim.keys(" and after");
    host.expect_file("a", "one before and after\ntwo\n");
}

fn it_stays_out_elsewhere_and_when_told_to(version: Version) {
    let sandbox = Sandbox::new();
    sandbox.write("project/a", "one\n");
    let message = sandbox.write("project/.git/COMMIT_EDITMSG", "\n");
    let host = host(&sandbox, "project", &[]);
    for (directory, arguments) in [
        (&sandbox.path("home"), ["--cmd", "", "notes"]),
        (&host.root, ["--cmd", "let g:selvage_auto_join = 0", "a"]),
        (&host.root, ["--cmd", "", message.to_str().unwrap()]),
    ] {
        let nvim = Nvim::spawn(version.command(&sandbox, directory, "ada"), &arguments);
        nvim.expect("vim.v.vim_did_enter", "1");
        assert!(!has_started_a_process(&nvim), "{arguments:?}");
    }
}

fn a_link_may_be_followed_by_a_folder(version: Version) {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let file = sandbox.write("project/a", "one\n");
    let host = host(&sandbox, "project", &[]);
    let nvim = Nvim::start(version, &elsewhere, elsewhere.root(), "ada");
    nvim.keys(&format!(":SelvageJoin '{}' ~/our work/é<CR>", host.link));
    nvim.expect("Sharing()", "writable");
    nvim.keys("A!<Esc>");
    expect_file(&file, "one!\n");
    expect_file(&elsewhere.path("home/our work/é/a"), "one!\n");
    assert_eq!(nvim.get::<String>("vim.fn.histget(':')"), "SelvageJoin");
}
