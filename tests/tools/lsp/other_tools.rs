//! Another server's edits, computed just before someone else adds a line above them.

use std::fs;

use super::stage::Stage;
use super::{Desk, EDITING_SERVER as SERVER, MODAL, emacs, from_the_manual};
use crate::support::wait_until;

const FILE: &str = "notes.txt";
const TEXT: &str = "total = max(1,2)\nprint(total,3)\n";

fn helix<'a>(stage: &'a Stage, file: &'a str) -> Desk<'a> {
    let gate = stage.sandbox.path("gate");
    let server = format!("[language-server.other]\ncommand = 'node'\nargs = ['{SERVER}', {gate:?}]\n");
    let language = "[[language]]\nname = 'markdown'\nfile-types = ['md', 'txt']\nauto-format = true\n\
                    language-servers = ['other']\n";
    stage.sandbox.write("home/.config/helix/languages.toml", server + language);
    stage.run(&["setup", "helix", "--write"]);
    let desk = Desk::open(stage, stage.command("hx"), file, MODAL);
    desk.terminal.type_text(" a");
    desk.terminal.wait_for_text("Show the room's link");
    desk.terminal.press(&["Escape"]);
    wait_until("the other server answers", || {
        desk.terminal.wait_for_screen("the menu closes", |screen| !screen.contains("room's link"));
        desk.terminal.type_text(" a");
        let has_answered = desk.terminal.wait_for_text("room's link").contains("Use min");
        desk.terminal.press(&["Escape"]);
        has_answered
    });
    desk.terminal.wait_for_screen("the menu closes", |screen| !screen.contains("room's link"));
    desk.enter(":lsp-workspace-command selvage.unfollow");
    desk
}

fn emacs(stage: &Stage) -> Desk<'_> {
    let gate = stage.sandbox.path("gate");
    let init = format!(
        "(require 'eglot)\n(push '(text-mode \"node\" \"{SERVER}\" {gate:?}) eglot-server-programs)\n\
         (setq eglot-sync-connect t)\n(add-hook 'before-save-hook #'eglot-format-buffer)"
    );
    let desk = emacs::emacs(stage, &init, true);
    desk.terminal.wait_for_text("eglot:");
    desk
}

/// Grace adds a line once the server has been asked, and it answers once the editor has been sent that.
fn while_the_server_works(desk: &Desk, line: &str, ask: impl FnOnce()) {
    let (gate, reached) = (desk.stage.sandbox.write("gate", ""), desk.stage.sandbox.path("gate.reached"));
    fs::remove_file(&reached).ok();
    ask();
    wait_until("the server is asked", || reached.exists());
    desk.stage.insert(FILE, "", &format!("{line}\n"));
    desk.wait_for_traffic(line);
    fs::remove_file(gate).unwrap();
}

#[test]
fn in_emacs_each_lands_where_it_was_meant() {
    let stage = Stage::new(&[(FILE, TEXT)]);
    let desk = emacs(&stage);
    desk.terminal.press(&["C-e"]);
    desk.terminal.type_text(" ze");
    desk.terminal.press(&["C-M-i"]);
    desk.terminal.wait_for_text("zenith");
    stage.insert(FILE, "", "import abc\n");
    desk.wait_for_traffic("import abc");
    desk.terminal.type_text("b");
    desk.terminal.press(&["C-M-i"]);
    stage.wait_for_text(FILE, "import abc\ntotal = max(1,2) zebra\nprint(total,3)\n");

    while_the_server_works(&desk, "import os", || desk.terminal.press(&["C-x", "C-s"]));
    stage.wait_for_text(FILE, "import os\nimport abc\ntotal = max(1, 2) zebra\nprint(total, 3)\n");
    while_the_server_works(&desk, "import re", || {
        emacs::run(&desk, "eglot-rename");
        desk.enter("best");
    });
    let imports = "import re\nimport os\nimport abc\n";
    stage.wait_for_text(FILE, &format!("{imports}best = max(1, 2) zebra\nprint(best, 3)\n"));

    desk.terminal.wait_for_text("import re");
    emacs::run(&desk, "eglot-code-actions");
    desk.terminal.wait_for_text("Pick an action");
    stage.insert(FILE, "", "import sys\n");
    desk.wait_for_traffic("import sys");
    desk.enter("Use min");
    let text = format!("import sys\n{imports}best = min(1, 2) zebra\nprint(best, 3)\n");
    stage.wait_for_text(FILE, &text);
    desk.terminal.wait_for_text("import sys");
    desk.save();
    assert_eq!(stage.hosts_text(FILE), text);
}

#[test]
fn in_helix_each_lands_where_it_was_meant() {
    let stage = Stage::new(&[(FILE, TEXT)]);
    let desk = helix(&stage, FILE);
    while_the_server_works(&desk, "import os", || desk.enter(":w"));
    desk.terminal.wait_for_text("import os");
    desk.terminal.wait_for_text("written");
    desk.enter(":w");
    stage.wait_for_text(FILE, "import os\ntotal = max(1, 2)\nprint(total, 3)\n");

    while_the_server_works(&desk, "import re", || {
        desk.terminal.type_text(" r");
        desk.terminal.wait_for_text("rename-to:");
        desk.terminal.press(&["C-u"]);
        desk.enter("best");
    });
    stage.wait_for_text(FILE, "import re\nimport os\nbest = max(1, 2)\nprint(best, 3)\n");

    desk.terminal.wait_for_text("import re");
    desk.terminal.type_text(" a");
    desk.terminal.wait_for_text("Use min");
    stage.insert(FILE, "", "import sys\n");
    stage.hosts_text(FILE);
    desk.wait_for_silence();
    desk.terminal.press(&["Enter"]);
    stage.wait_for_text(FILE, "import sys\nimport re\nimport os\nbest = min(1, 2)\nprint(best, 3)\n");
}

#[test]
fn in_neovims_own_client_each_lands_where_it_was_meant() {
    let (stage, snippet) = (Stage::new(&[(FILE, TEXT)]), from_the_manual("lua"));
    let gate = stage.sandbox.path("gate");
    let init = format!(
        "{snippet}
        vim.lsp.config('other', {{ cmd = {{ 'node', '{SERVER}', {gate:?} }}, filetypes = {{ 'text' }},
          on_attach = function() vim.wo.statusline = 'the other server is ready' end }})
        vim.lsp.enable('other')
        vim.api.nvim_create_autocmd('BufWritePre', {{ callback = function()
          vim.lsp.buf.format({{ timeout_ms = 60000 }})
        end }})"
    );
    stage.sandbox.write("home/.config/nvim/init.lua", init);
    let desk = Desk::open(&stage, stage.command("nvim"), FILE, MODAL);
    desk.terminal.wait_for_text("the other server is ready");
    while_the_server_works(&desk, "import os", || desk.enter(":w"));
    stage.wait_for_text(FILE, "import os\ntotal = max(1, 2)\nprint(total, 3)\n");
    desk.terminal.wait_for_text("import os");
    while_the_server_works(&desk, "import re", || desk.enter(":lua vim.lsp.buf.rename('best')"));
    stage.wait_for_text(FILE, "import re\nimport os\nbest = max(1, 2)\nprint(best, 3)\n");
}

#[test]
fn what_a_server_makes_of_our_renames_is_never_published() {
    let stage = Stage::new(&[("first.txt", TEXT), ("notes.md", TEXT)]);
    let desk = helix(&stage, "first.txt");
    desk.enter(":open notes.md");
    desk.wait_for_traffic("link/notes.md");
    desk.wait_for_silence();
    stage.insert("notes.md", "3)\n", "done\n");
    assert!(!desk.terminal.wait_for_text("done").contains("moved to"));
    assert_eq!(stage.hosts_text("notes.md"), format!("{TEXT}done\n"));
    desk.enter(":w");
    desk.terminal.wait_for_text("written");
    desk.wait_for_silence();
    let traffic = fs::read_to_string(stage.sandbox.path("traffic")).unwrap();
    assert_eq!(traffic.matches("link/notes.md").count(), 2, "one rename names it twice");
}
