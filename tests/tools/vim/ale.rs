//! ALE's fixers and language servers, while someone else types.

use std::fs;

use super::{ALE, Vim};
use crate::stage::Stage;
use crate::support::{expect_file, wait_until};

const CODE: &str = "total = max(1,2)\nprint(total,3)\n# note\n";

/// Opens `a.py` with the stub server. That and the formatter hold their answers while `gate` exists.
fn open(stage: &Stage, settings: &str) -> Vim {
    let stub = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/nvim/stub-server.mjs");
    let (gate, root) = (stage.sandbox.path("gate"), stage.file(""));
    let (gate, root) = (gate.display(), root.display());
    let settings = format!(
        "{ALE}{settings}
         let g:ale_linters = {{'python': ['stub']}}
         call ale#linter#Define('python', {{'name': 'stub', 'lsp': 'stdio', 'executable': 'node',
           \\ 'command': 'node {stub} {gate}', 'project_root': '{root}'}})
         autocmd User ALELSPStarted call writefile([], '{gate}.started')
         let g:before_ruff = 'if [ -e {gate} ]; then printf asked > {gate}; fi; while [ -e {gate} ]; do sleep .02; done; '"
    );
    let vim = Vim::open(stage, "a.py", &settings);
    wait_until("the server has started", || stage.sandbox.path("gate.started").exists());
    vim
}

/// Grace adds a line and a word while a tool works.
fn type_meanwhile(stage: &Stage, start: impl FnOnce()) {
    let gate = stage.sandbox.write("gate", "");
    start();
    expect_file(&gate, "asked");
    stage.insert("a.py", "", "import os\n");
    stage.insert("a.py", "# note", " typed");
    wait_until("the typing has arrived", || stage.on_disk("a.py").contains("typed"));
    fs::remove_file(gate).unwrap();
}

#[test]
fn fixing_on_save_keeps_the_partners_typing() {
    let stage = Stage::new(&[("a.py", CODE)]);
    let vim = open(&stage, "");
    type_meanwhile(&stage, || vim.keys(":w\r"));
    let after = "import os\ntotal = max(1, 2)\nprint(total, 3)\n# note typed\n";
    stage.wait_for_text("a.py", after);
    expect_file(&stage.file("a.py"), after);
    vim.shows("note typed");
    assert!(!vim.shows("fixes:1").contains("[+]"));
    vim.keys("u");
    stage.wait_for_text("a.py", &after.replace(", ", ","));
    assert_eq!(stage.run(&["conflicts", "--json"]), "[]");
}

#[test]
fn a_code_action_lands_where_it_was_meant() {
    let stage = Stage::new(&[("a.py", CODE)]);
    let vim = open(&stage, "");
    type_meanwhile(&stage, || vim.keys(":ALECodeAction\r"));
    vim.shows("2) Rename");
    vim.keys("1\r");
    stage.wait_for_text("a.py", "import os\ntotal = max(1,2)\nimport os\nprint(total,3)\n# note typed\n");
}

#[test]
fn a_rename_lands_in_every_file() {
    // Without 'hidden', ALE writes each file that it changes.
    for settings in ["set hidden", "set nohidden | let g:ale_fix_on_save = 0"] {
        let stage = Stage::new(&[("a.py", CODE), ("closed.py", CODE)]);
        let vim = open(&stage, settings);
        type_meanwhile(&stage, || vim.keys(":ALERename\r\x15best\r"));
        let renamed = CODE.replace("total", "best");
        stage.wait_for_text("a.py", &format!("import os\n{}", renamed.replace("note", "note typed")));
        expect_file(&stage.file("closed.py"), &renamed);
        vim.shows("note typed");
    }
}

#[test]
fn a_moved_file_keeps_its_server_and_is_fixed_on_save() {
    let stage = Stage::new(&[("a.py", CODE)]);
    let vim = open(&stage, "");
    vim.keys("GA on");
    expect_file(&stage.file("a.py"), &CODE.replace("note", "note on"));
    expect_file(&stage.sandbox.path("gate.open"), "a.py");
    fs::rename(stage.file("a.py"), stage.file("b.py")).unwrap();
    expect_file(&stage.sandbox.path("gate.open"), "b.py");
    vim.keys("ce");
    stage.wait_for_text("b.py", &CODE.replace("note", "note once"));
    vim.escape();
    vim.keys(":w\r");
    expect_file(&stage.file("b.py"), "total = max(1, 2)\nprint(total, 3)\n# note once\n");
}
