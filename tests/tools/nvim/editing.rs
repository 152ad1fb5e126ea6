//! Changes in both directions, undo, and what a remote edit must leave alone.

use selvage_protocol::text::Delta;

use super::{Scene, Version, in_both_versions};
use crate::support::{Finished, expect_text, replace, room_path, text_of};

in_both_versions!(
    keys_reach_the_room,
    any_run_of_commands_syncs_exactly,
    the_room_reaches_the_buffer,
    a_remote_edit_leaves_my_place_alone,
    edits_wait_for_what_would_overwrite_them,
    undo_is_only_mine,
);

/// The file, the keys, and the file afterwards.
const TYPED: &[(&str, &str, &str)] = &[
    ("a\n", "Ab<CR>c<Esc>", "ab\nc\n"),
    ("a\nb\n", "jI<BS><Esc>", "ab\n"),
    ("a\nb\n", "Gdd", "a\n"),
    ("a\n", "dd", ""),
    ("a\n", "ddix<Esc>", "x\n"),
    ("a\n", "ddp", "\na\n"),
    ("a\n", "x", "\n"),
    ("a\nb\n", "ggdG", ""),
    ("", "ix<Esc>", "x\n"),
    ("", "o<Esc>", "\n\n"),
    ("\n", "dd", ""),
    ("a\nb\nc\n", "3J", "a b c\n"),
    ("a\nb\n", "Ox<Esc>Goy<Esc>", "x\na\nb\ny\n"),
    ("a a\nb a\n", ":%s/a/é/g<CR>", "é é\nb é\n"),
    ("a,b\nc\n", r":%s/,/\r/<CR>", "a\nb\nc\n"),
    ("a\nb\nc\n", r":%s/\n//<CR>", "abc\n"),
    ("x\na\nx\nb\nx\n", ":g/x/d<CR>", "a\nb\n"),
    ("a\nb\nc\n", ":g/^/m0<CR>", "c\nb\na\n"),
    ("c\na\nb\na\n", ":sort u<CR>", "a\nb\nc\n"),
    ("c\na\nb\n", ":%!sort<CR>", "a\nb\nc\n"),
    ("a\n", ":%!true<CR>", ""),
    ("", ":r !echo a<CR>", "\na\n"),
    ("a\n", r#":call append(1, "caf\351 \303\251")<CR>"#, "a\ncafé é\n"),
    ("ab\ncd\n", "<C-v>jI😀<Esc>", "😀ab\n😀cd\n"),
    ("ab\ncd\n", "<C-v>jd$p", "ba\ndc\n"),
    ("1\n2\n3\n", "qqA;<Esc>jq2@q", "1;\n2;\n3;\n"),
    ("a\n", "yy300p:2,$g/a/d<CR>", "a\n"),
    ("a\n", "A<Cmd>lua vim.api.nvim_paste('b\\nc', true, -1)<CR><Esc>", "ab\nc\n"),
    ("hello\n", "oh<C-n><C-y>!<Esc>", "hello\nhello!\n"),
    ("\n", "i<Cmd>lua vim.snippet.expand('f(${1:x})\\n$0')<CR>", "f(x)\n\n"),
    ("a  =1\nb\n", "<Cmd>lua vim.api.nvim_buf_set_lines(0, 0, -1, true, { 'a = 1', 'b' })<CR>", "a = 1\nb\n"),
    ("one two\n", ":setlocal tw=3<CR>gqq>>", "one\n\ttwo\n"),
    ("😀é漢\n", "r😁lgUl$x", "😁É\n"),
    ("e\u{301}x\n", "x", "x\n"),
    ("abc\n", "Rxy<BS><Esc>", "xbc\n"),
    ("a", "Ab<Esc>", "ab"),
    ("a", "o<Esc>", "a\n"),
    ("a\nb", "Gdd", "a"),
    ("a", ":set eol<CR>", "a\n"),
    ("a\n", ":set noeol<CR>", "a"),
    ("a\r\nb\r\n", "ox<Esc>", "a\r\nx\r\nb\r\n"),
    ("\u{feff}a\n", "Ib<Esc>", "\u{feff}ba\n"),
    ("a\r\nb\nc\r\n", "Ax<Esc>", "ax\r\nb\nc\r\n"),
];

fn keys_reach_the_room(version: Version) {
    let names: Vec<String> = (0..TYPED.len()).map(|index| format!("case {index}")).collect();
    let files: Vec<_> = names.iter().zip(TYPED).map(|(name, case)| (name.as_str(), case.0)).collect();
    let scene = Scene::new(version, &files);
    for (name, (before, keys, after)) in names.iter().zip(TYPED) {
        eprintln!("{before:?} {keys}");
        scene.switch_to(name);
        let in_room = |text: &str| selvage_protocol::text::to_room_text(text).into_owned();
        scene.nvim.expect_text(&in_room(before));
        scene.nvim.keys(keys);
        scene.nvim.keys("<Esc>");
        scene.expect_everywhere(name, &in_room(after));
        scene.nvim.command("write");
        scene.host.expect_file(name, after);
    }
    Finished::run(scene.sandbox.selvage(&["flush"]).current_dir(&scene.host.root)).success();
    for (name, (.., after)) in names.iter().zip(TYPED) {
        assert_eq!(scene.host.read(name).as_deref(), Some(*after), "{name}");
    }
}

/// Neovim's reports of changed lines have quirks, above all around empty buffers and its own undo.
fn any_run_of_commands_syncs_exactly(version: Version) {
    let commands = r"dd ggdG yyp yyP J gJ x D ccé<Esc> oab<Esc> O<Esc> i😀<CR><Esc> I<BS><Esc> A<Del><Esc> r<CR> >> j k G gg $
        vjd Vjp vlp <C-v>jAx<Esc> <C-v>jd <C-v>jyp yiwP dw 3ia<CR><Esc> Rz<CR>z<Esc> ~ . :m0<CR> :t.<CR> :sort<CR> :g/a/d<CR>
        :%s/b/\r/e<CR> :%s/\n//e<CR> :put<CR> :%!tac<CR> :undo<CR> :undo<CR> :redo<CR>";
    let commands: Vec<&str> = commands.split_whitespace().collect();
    let scene = Scene::new(version, &[("a", "ab\ncd\n")]);
    scene.nvim.command("set report=9999 nomore cmdheight=10");
    let mut random = fastrand::Rng::with_seed(version as u64);
    for _ in 0..300 {
        let keys: String =
            (0..random.usize(1..4)).map(|_| commands[random.usize(..commands.len())]).collect();
        let before = scene.nvim.text();
        scene.nvim.lua(&format!("vim.api.nvim_feedkeys(vim.keycode({keys:?}), 'ntx', false)"));
        let after = scene.nvim.text();
        expect_text(&format!("{before:?} after {keys}"), &after, || text_of(&scene.peer, "a"));
    }
}

fn the_room_reaches_the_buffer(version: Version) {
    let texts = ["a\n", "", "\n", "a", "\n\n", "a\nb\n", "b", "😀\n", "😁é\n\n", "x\na\ny\nb\nz", "a\rb\n"];
    let scene = Scene::new(version, &[("a", texts[0])]);
    let set = |text: &str| {
        let mut seat = scene.peer.lock();
        let delta = Delta::between(&seat.text("a").unwrap().text.to_string(), text);
        seat.edit(&room_path("a"), delta).unwrap();
        drop(seat);
        scene.nvim.expect_text(text);
    };
    for from in texts {
        for to in texts {
            set(from);
            set(to);
        }
    }
    // An echo of any of that would show by the time that a keystroke has come back.
    scene.nvim.keys("ggI!<Esc>");
    scene.expect_everywhere("a", "!a\rb\n");
    scene.host.expect_file("a", "!a\rb\n");
}

fn a_remote_edit_leaves_my_place_alone(version: Version) {
    let text: String = (1..=100).map(|number| format!("line {number} end\n")).collect();
    let scene = Scene::new(version, &[("a", &text)]);
    let (nvim, peer) = (&scene.nvim, &scene.peer);
    let remote = |old: &str, new: &str| {
        replace(peer, "a", old, new);
        nvim.expect(&format!("Text():find({new:?}, 1, true) ~= nil"), "true");
    };
    let places = "table.concat({ vim.fn.mode(), vim.fn.line('w0'), vim.fn.line('.'), vim.fn.col('.'), vim.fn.line('v'),
        vim.fn.col('v'), vim.fn.line(\"'a\"), vim.fn.col(\"'a\"), vim.fn.foldclosed(62), vim.fn.foldclosedend(62) }, ' ')";
    nvim.keys(":set scrolloff=0<CR>60Gzf4j50Gzt52G0wma53G0wvjw");
    assert_eq!(nvim.get::<String>(places), "v 50 54 9 53 6 52 6 60 64");
    remote("line 2 end", "new\nline 2 end");
    remote("line 52", "éline 52");
    remote("line 53", "xline 53");
    remote("line 54", "yyyline 54");
    remote("line 60 end", "line 60 end\ninside");
    assert_eq!(nvim.get::<String>(places), "v 51 55 12 54 7 53 8 61 66");

    // Select mode, in which a snippet leaves its placeholder.
    nvim.keys("<Esc>70G0wgh<Right>");
    assert_eq!(nvim.get::<String>("vim.fn.mode()"), "s");
    remote("line 68", "-line 68");
    nvim.keys("X");
    nvim.expect("vim.fn.getline(70)", "-line X end");

    nvim.keys("<Esc>gg0wiab");
    nvim.expect("vim.fn.getline(1)", "line ab1 end");
    remote("", "top\n😀");
    nvim.keys("c<Esc>G0.");
    nvim.expect("vim.fn.getline(2) .. '|' .. vim.fn.getline('$')", "😀line abc1 end|abcline 100 end");
    expect_text("the room", &nvim.text(), || text_of(peer, "a"));
}

fn edits_wait_for_what_would_overwrite_them(version: Version) {
    let scene = Scene::new(version, &[("a", "hello help\nx \ny \n")]);
    let nvim = &scene.nvim;
    nvim.lua(
        "local job = require('selvage.job')
         local send = job.send
         function job.send(op, message) Refused = Refused or op == 'refused' return send(op, message) end",
    );
    for (opening, old, new, closing, after) in [
        ("jAh<C-n>", "x ", "REMOTE x ", "<C-n><C-y><Esc>", "hello help\nREMOTE x help\ny \n"),
        (":%s/help/aid", "y ", "z\ny ", "<CR>", "hello aid\nREMOTE x aid\nz\ny \n"),
        ("gg0<C-v>jI-", "hello", "top\nhello", "<Esc>", "-top\nhello aid\n-REMOTE x aid\nz\ny \n"),
    ] {
        nvim.lua("Refused = false");
        nvim.keys(opening);
        nvim.text();
        // The peer's replica may lack the typing, so the place of its edit is what counts.
        replace(&scene.peer, "a", old, new);
        nvim.expect("Refused", "true");
        nvim.keys(closing);
        let is_either = |text: &String| text == after || *text == after.replace("-top\n", "top\n-");
        let merged = crate::support::wait_for(after, || Some(nvim.text()).filter(is_either));
        scene.expect_everywhere("a", &merged);
    }
}

fn undo_is_only_mine(version: Version) {
    let scene = Scene::new(version, &[("a", "one\n")]);
    let press = |keys: &str, text: &str| {
        scene.nvim.keys(keys);
        scene.expect_everywhere("a", text);
    };
    press("A two", "one two\n");
    replace(&scene.peer, "a", "one", "ONE");
    scene.nvim.expect_text("ONE two\n");
    press(" three<Esc>ofour<Esc>ofive<Esc>", "ONE two three\nfour\nfive\n");
    replace(&scene.peer, "a", "two", "twBOBo");
    scene.nvim.expect_text("ONE twBOBo three\nfour\nfive\n");
    press("u", "ONE twBOBo three\nfour\n");
    press("2u", "ONEtwBOBo\n");
    press("u3<C-r>", "ONE twBOBo three\nfour\nfive\n");
    press("uuggx", "NE twBOBo three\n");

    replace(&scene.peer, "a", "three", "3");
    scene.nvim.expect_text("NE twBOBo 3\n");
    press(":earlier 1h<CR>", "ONE twBOBo 3\n");
}
