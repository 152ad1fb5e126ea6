//! Getting in and out, finding people, and installing.

use selvage_protocol::{Cursor, Ending, Selection, Status, text::CharOffset};
use serde_json::json;

use super::{Nvim, Scene, Version, in_both_versions};
use crate::{
    foreign::Foreign,
    support::{Sandbox, expect_file, open, replace, room_path, seat, serve, wait_until},
};

in_both_versions!(
    one_hosts_and_another_joins,
    people_are_shown_found_and_followed,
    history_goes_to_a_patch_and_the_quickfix_list,
    it_edits_and_fetches_under_a_foreign_host,
    the_chosen_relay_is_remembered_and_used,
    setup_installs_the_plugin,
    a_wrong_program_or_link_gets_one_message,
);

impl Nvim {
    /// Hosts the working directory, and answers the link.
    pub(super) fn host(&self) -> String {
        self.command("SelvageHost");
        self.expect("vim.fn.bufname()", "selvage://invite");
        let link = self.get("vim.fn.getline(1)");
        self.keys("q");
        link
    }
}

fn one_hosts_and_another_joins(version: Version) {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    sandbox.write("project/README.md", "read me\n");
    let file = sandbox.write("project/src/main.rs", "one\ntwo\n");
    let ada = Nvim::start(version, &sandbox, &sandbox.path("project"), "ada");
    let link = ada.host();
    ada.edit("src/main.rs");
    ada.keys("jl");

    let bob = Nvim::start(version, &elsewhere, elsewhere.root(), "bob");
    bob.command(
        "let g:events = [] | autocmd User SelvageJoined,SelvageLeft call add(g:events, expand('<amatch>'))",
    );
    assert!(link.contains('#') && link.contains('&'));
    bob.keys(&format!(":SelvageJoin {link}<CR>"));
    bob.expect(
        "vim.fn.expand('%:.') .. ' ' .. vim.fn.line('.') .. ' ' .. Sharing()",
        "src/main.rs 2 writable",
    );
    assert_eq!(
        bob.get::<String>("vim.fn.histget(':') .. '|' .. vim.fn.getreg(':')"),
        "SelvageJoin|SelvageJoin"
    );
    assert_eq!(bob.get::<String>("vim.fn.readfile('README.md')[1]"), "read me");
    bob.keys("A bob<Esc>");
    ada.expect_text("one\ntwo bob\n");
    expect_file(&file, "one\ntwo bob\n");

    bob.command("SelvageDisplayName %{bobby}");
    ada.expect("require('selvage').statusline()", "Selvage ada (host) ％{bobby}");
    assert_eq!(bob.get::<Vec<String>>("vim.fn.getcompletion('SelvageOpen mai', 'cmdline')"), ["src/main.rs"]);
    bob.command("SelvageOpen README.md");
    bob.expect_text("read me\n");
    bob.command("SelvageFetch src");
    bob.expect_told("here already");
    bob.command("SelvageLeave");
    assert_eq!(bob.get::<Vec<String>>("vim.g.events"), ["SelvageJoined", "SelvageLeft"]);
    assert_eq!(
        bob.get::<String>("require('selvage').statusline() .. vim.fn.maparg('u') .. vim.wo.winbar"),
        ""
    );

    bob.keys(":buffer main.rs<CR>GA!<Esc>:w<CR>");
    bob.expect("vim.fn.readfile(vim.fn.expand('%:p'))[2]", "two bob!");

    let peer = seat(&link, "cy");
    ada.command("SelvageLeave!");
    wait_until("the room ends", || peer.lock().status() == Status::Ended(Ending::Closed));
}

fn people_are_shown_found_and_followed(version: Version) {
    let scene = Scene::new(version, &[("a", "😀 one\ntwo\n"), ("b", "x\né y\n")]);
    let (nvim, peer) = (&scene.nvim, &scene.peer);
    let go = |path, anchor, head| {
        let selection = Some(Selection { anchor: CharOffset(anchor), head: CharOffset(head) });
        peer.lock().set_cursor(Some(Cursor { path: room_path(path), selection }));
    };
    nvim.lua(
        "function Marks()
           local marks = vim.api.nvim_buf_get_extmarks(0, vim.api.nvim_create_namespace('selvage'), 0, -1, { details = true })
           local described = vim.tbl_map(function(mark)
             local what = mark[4].hl_group and mark[4].hl_group:gsub('%d', '') or mark[4].virt_text[#mark[4].virt_text][1]
             return ('%d:%d-%s %s'):format(mark[2], mark[3], mark[4].end_col or '', vim.trim(what))
           end, marks)
           table.sort(described)
           return table.concat(described, ', ')
         end",
    );
    go("a", 2, 5);
    nvim.expect("Marks()", "0:5-8 SelvageSelection, 0:7- bob, 0:7-8 SelvagePeer");
    for (keys, anchor, head) in [("w", 2, 2), ("vl", 2, 4), ("o", 4, 2), ("Vj", 0, 9)] {
        nvim.keys(keys);
        let wanted = Some(Selection { anchor: CharOffset(anchor), head: CharOffset(head) });
        scene.expect_at_peer(keys, |seat| {
            seat.participants()
                .iter()
                .any(|who| !who.is_self && who.cursor.as_ref().is_some_and(|at| at.selection == wanted))
        });
    }

    let place = "vim.fn.expand('%:t') .. vim.fn.line('.') .. ':' .. vim.fn.col('.')";
    open(peer, "b");
    go("b", 4, 4);
    nvim.expect("Marks()", "");
    nvim.keys("<Esc>:SelvageGoTo B<CR>");
    nvim.expect(place, "b2:4");
    nvim.keys(":SelvageFollow<CR>");
    nvim.expect("vim.g.selvage_following", "bob");
    go("a", 7, 7);
    nvim.expect(place, "a2:2");
    replace(peer, "a", "", "top\n");
    nvim.expect(place, "a3:2");
    go("a", 1, 1);
    nvim.expect(place, "a1:2");
    nvim.keys("j");
    nvim.expect("vim.g.selvage_following", "nil");
    nvim.command("SelvageGoTo zed");
    nvim.expect_told("nobody here is called zed; choose from bob");
    nvim.command("SelvagePeers");
    nvim.expect("vim.fn.execute('messages'):find('bob (guest, editor) in a', 1, true) ~= nil", "true");
}

fn history_goes_to_a_patch_and_the_quickfix_list(version: Version) {
    let scene = Scene::new(version, &[("a", "one\ntwo\nthree\n")]);
    let nvim = &scene.nvim;
    nvim.keys("A ada<Esc>");
    scene.expect_everywhere("a", "one ada\ntwo\nthree\n");
    replace(&scene.peer, "a", "three", "three bob");
    scene.host.expect_file("a", "one ada\ntwo\nthree bob\n");
    nvim.command("SelvageDiff bob");
    nvim.expect("vim.bo.filetype", "diff");
    assert!(nvim.text().contains("+three bob\n") && !nvim.text().contains("+one ada"), "{}", nvim.text());
    nvim.keys("q:SelvageActivity<CR>");
    nvim.expect("vim.bo.filetype", "qf");
    assert!(
        nvim.text().lines().any(|line| line.starts_with("a|3|") && line.contains("bob edited")),
        "{}",
        nvim.text()
    );
}

fn it_edits_and_fetches_under_a_foreign_host(version: Version) {
    let (relay, sandbox) = (serve(&[]), Sandbox::new());
    let (mut host, link) = Foreign::host(&sandbox, &relay, &json!({}));
    // More than a mirror fetches unasked.
    let filler = (10..50).map(|name| (format!("large/{name}"), json!("x\n".repeat(100 << 10))));
    let small = [("README", "one\ntwo\n"), ("z", "last\n")].map(|(path, text)| (path.into(), json!(text)));
    host.call(json!(["setFiles", filler.chain(small).collect::<serde_json::Map<_, _>>()]));
    let nvim = Nvim::start(version, &sandbox, sandbox.root(), "ada");
    nvim.keys(&format!(":SelvageJoin {link}<CR>"));
    nvim.expect("vim.fn.expand('%:.') .. ' ' .. Sharing()", "README writable");
    nvim.keys("A ada<Esc>");
    host.expect_text("README", "one ada\ntwo\n");
    host.call(json!(["replace", "README", "two", "two 😀"]));
    nvim.expect_text("one ada\ntwo 😀\n");
    nvim.keys(":w<CR>");
    nvim.expect("vim.fn.readfile('README')[2]", "two 😀");

    assert_eq!(nvim.get::<u8>("vim.fn.filereadable('z')"), 0);
    nvim.command("SelvageFetch z");
    nvim.expect_told("fetched");
    assert_eq!(nvim.get::<Vec<String>>("vim.fn.readfile('z')"), ["last"]);
    host.expect_text("README", "one ada\ntwo 😀\n");
}

fn the_chosen_relay_is_remembered_and_used(version: Version) {
    let (relay, sandbox) = (serve(&[]), Sandbox::new());
    sandbox.write("project/a", "one\n");
    let start = || Nvim::start(version, &sandbox, &sandbox.path("project"), "ada");
    start().command(&format!("SelvageChangeServer {}", relay.url()));
    let nvim = start();
    let relays_link = format!("http://{}/", relay.addr);
    assert!(nvim.host().starts_with(&relays_link));
    nvim.command("SelvageLeave!");
    nvim.command("SelvageChangeServer none");
    assert!(!nvim.host().starts_with(&relays_link));
}

fn setup_installs_the_plugin(version: Version) {
    let sandbox = Sandbox::new();
    sandbox.run(&["setup", "nvim"]).success();
    let bare = sandbox.command(version.command(&sandbox, sandbox.root(), "ada").get_program());
    let nvim = Nvim::spawn(bare, &[]);
    assert!(nvim.get::<bool>("vim.fn.exists(':SelvageJoin') == 2 and package.loaded['selvage.job'] == nil"));
    for command in nvim.get::<Vec<String>>("vim.fn.getcompletion('Selvage', 'command')") {
        nvim.command(&format!("help :{command}"));
        assert!(nvim.get::<String>("vim.fn.getline('.')").contains(&format!("*:{command}*")));
    }
    nvim.command("checkhealth selvage");
    assert!(nvim.text().contains("OK selvage "), "{}", nvim.text());
}

fn a_wrong_program_or_link_gets_one_message(version: Version) {
    let sandbox = Sandbox::new();
    let nvim = Nvim::start(version, &sandbox, &sandbox.path("home"), "ada");
    for (preparation, command, words) in [
        ("", "SelvageJoin", "this folder is in no room"),
        ("", "SelvageJoin nonsense#k=SECRET", "not a Selvage"),
        ("", "SelvageDiff", "not in a room"),
        ("require('selvage.job').PROTOCOL = 0", "SelvageHost", "does not fit this plugin"),
        ("vim.g.selvage_binary = 'absent'", "SelvageHost", "cannot find the program `absent`"),
    ] {
        nvim.lua(&format!("Told = {{}} {preparation}"));
        nvim.command(command);
        nvim.expect_told(words);
        assert!(nvim.told().len() == 1 && nvim.times_told("SECRET") == 0, "{:?}", nvim.told());
    }
}
