//! Text in VS Code while someone else works on it too.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::window::NOTICES;
use super::{SEATED, Window, edit};
use crate::lsp::EDITING_SERVER;
use crate::lsp::race::{Stop, count, edit_meanwhile};
use crate::stage::Stage;
use crate::support::{Finished, expect_file, wait_until};

#[test]
fn no_text_is_lost_or_misplaced() {
    let stage = Stage::new(&[
        ("a.txt", "one\r\ntwo\r\n"),
        ("b.txt", "hidden\n"),
        ("race.txt", "one\ntwo\n"),
        ("sum.py", "total = max(1,2)\nprint(total,3)\n"),
    ]);
    // Extensions get the PATH of a login shell.
    let node = Finished::run(stage.command("node").args(["-p", "process.execPath"])).success();
    let server = json!([node, EDITING_SERVER, stage.sandbox.path("gate")]);
    let settings = json!({ "editor.formatOnSave": true, "servers.command": server });
    let window = Window::open(&stage.sandbox, &stage.command("code"), &stage.file(""), settings);
    window.wait_for_start(SEATED);
    typing_undo_and_saves(&stage, &window);
    a_hidden_tab_a_move_and_a_deletion(&stage, &window);
    a_formatter_and_a_rename(&stage, &window);
    a_race_with_saves(&stage, &window);
}

fn typing_undo_and_saves(stage: &Stage, window: &Window) {
    edit(stage, window, "a.txt");
    window.paste("é😀 ");
    stage.wait_for_text("a.txt", "é😀 one\ntwo\n");
    stage.insert("a.txt", "two", " and\nthree");
    window.expect_lines("é😀 one\ntwo and\nthree\n");
    expect_file(&stage.file("a.txt"), "é😀 one\r\ntwo and\r\nthree\r\n");

    window.press(&["Control+z"]);
    stage.wait_for_text("a.txt", "one\ntwo and\nthree\n");
    window.expect_lines("one\ntwo and\nthree\n");
    window.press(&["Control+Shift+z"]);
    window.expect_lines("é😀 one\ntwo and\nthree\n");
    // The menu's undo is VS Code's own, which takes back the latest change, whoever made it.
    stage.insert("a.txt", "three", "!");
    window.expect_lines("é😀 one\ntwo and\nthree!\n");
    window.run("Undo");
    stage.wait_for_text("a.txt", "one\ntwo and\nthree!\n");
    window.expect_lines("one\ntwo and\nthree!\n");
    window.save();

    // A saved document is reloaded when another program writes its file.
    fs::write(stage.file("a.txt"), "one\r\ntwo and\r\nthree!\r\nfour\r\n").unwrap();
    stage.wait_for_text("a.txt", "one\ntwo and\nthree!\nfour\n");
    window.expect_lines("one\ntwo and\nthree!\nfour\n");
}

fn a_hidden_tab_a_move_and_a_deletion(stage: &Stage, window: &Window) {
    edit(stage, window, "b.txt");
    stage.insert("a.txt", "four", " unseen");
    window.press(&["End"]);
    window.type_text(" no more");
    expect_file(&stage.file("b.txt"), "hidden no more\n");

    fs::rename(stage.file("b.txt"), stage.file("c.txt")).unwrap();
    wait_until("the tab has the new name", || window.text(".tab .label-name") == "a.txt\nc.txt");
    window.type_text(", moved");
    stage.wait_for_text("c.txt", "hidden no more, moved\n");
    window.save();
    assert!(!stage.file("b.txt").exists());

    fs::remove_file(stage.file("c.txt")).unwrap();
    window.wait_for_text(NOTICES, "c.txt was deleted");
    window.type_text(" and back");
    window.save();
    expect_file(&stage.file("c.txt"), "hidden no more, moved and back\n");
    wait_until("the room has the file again", || stage.grace.lock().listing().contains("c.txt"));
    stage.wait_for_text("c.txt", "hidden no more, moved and back\n");

    window.edit("a.txt");
    window.expect_lines("one\ntwo and\nthree!\nfour unseen\n");
    assert_eq!(stage.text("a.txt"), "one\ntwo and\nthree!\nfour unseen\n");
}

/// Grace adds a line at the top after the other server has been asked, and before it answers.
fn a_formatter_and_a_rename(stage: &Stage, window: &Window) {
    let while_the_server_works = |line: &str, ask: &dyn Fn()| {
        let (gate, reached) = (stage.sandbox.write("gate", ""), stage.sandbox.path("gate.reached"));
        fs::remove_file(&reached).ok();
        ask();
        wait_until("the server is asked", || reached.exists());
        stage.insert("sum.py", "", line);
        wait_until("the host has kept the line from the disk", || stage.run(&["status"]).contains("behind"));
        fs::remove_file(gate).unwrap();
    };
    edit(stage, window, "sum.py");
    // The palette offers this only once the other server has started.
    while_the_server_works("import os\n", &|| {
        window.run("Rename Symbol");
        window.wait_for_element(".rename-input:focus");
        stage.insert("sum.py", "", "import re\n");
        window.rename_to("best");
    });
    window.expect_lines("import os\nimport re\nbest = max(1,2)\nprint(best,3)\n");

    while_the_server_works("import sys\n", &|| window.press(&["Control+s"]));
    let formatted = "import sys\nimport os\nimport re\nbest = max(1, 2)\nprint(best, 3)\n";
    window.expect_lines(formatted);
    expect_file(&stage.file("sum.py"), formatted);
    assert_eq!(stage.text("sum.py"), formatted);
    window.assert_no_save_failed();
}

fn a_race_with_saves(stage: &Stage, window: &Window) {
    const FILE: &str = "race.txt";
    edit(stage, window, FILE);
    let typed: Vec<char> = (0..60).map(|index| char::from_u32(0x4e00 + index).unwrap()).collect();
    let is_typing = AtomicBool::new(true);
    let (kept, made) = std::thread::scope(|scope| {
        let other = scope.spawn(|| edit_meanwhile(stage, FILE, 7, &is_typing));
        let _stops = Stop(&is_typing);
        let mut random = fastrand::Rng::with_seed(8);
        for (index, character) in typed.iter().enumerate() {
            window.type_text(&character.to_string());
            if random.u8(..4) == 0 {
                let keys = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Enter"];
                window.press(&[random.choice(keys).unwrap()]);
            }
            match index {
                5 | 35 | 45 => window.press(&["Control+s"]),
                15 => window.run("File: Save without Formatting"),
                25 => ["a.txt", FILE].iter().for_each(|name| window.edit(name)),
                _ => {}
            }
            window.assert_no_save_failed();
        }
        is_typing.store(false, Ordering::Relaxed);
        other.join().unwrap()
    });
    wait_until("the last key is in the room", || stage.text(FILE).contains(typed[typed.len() - 1]));
    stage.insert(FILE, "", "the end\n");
    window.press(&["Control+Home"]);
    wait_until("the editor has caught up", || window.lines().starts_with("the end"));
    window.save();
    wait_until("the disk has the room's text", || stage.on_disk(FILE) == stage.text(FILE));
    count(&stage.text(FILE), &typed, &kept, made);
}
