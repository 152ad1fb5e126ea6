//! The VS Code extension in real code-server, driven by keys. A window is costly, so each test does much.

mod window;

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use selvage_folder::team::{Say, Team};
use selvage_protocol::text::CharOffset;
use selvage_protocol::{Cursor, Selection};
use serde_json::json;
pub(crate) use window::{NOTICES, SEATED, STATUS, Window};

use crate::lsp::race::{Stop, edit_meanwhile};
use crate::stage::{Stage, path};
use crate::support::{block_on, expect_file, wait_until};

fn open(stage: &Stage, file: &str) -> Window {
    let window = Window::open(&stage.sandbox, &stage.command("code"), &stage.file(""), json!({}));
    window.wait_for_start(SEATED);
    edit(stage, &window, file);
    window
}

fn edit(stage: &Stage, window: &Window, file: &str) {
    window.edit(file);
    stage.wait_for_ada_in(file);
    wait_until("Ada's caret is in the file", || {
        let people = stage.grace.lock().participants();
        people.iter().any(|who| {
            who.author.name == "Ada" && who.cursor.as_ref().is_some_and(|it| it.path == path(file))
        })
    });
}

fn save(window: &Window) {
    window.press(&["Control+s"]);
    window.wait_for_element(".tab.active:not(.dirty)");
    assert!(!window.text(NOTICES).contains("newer"));
}

#[test]
fn typing_undo_saves_and_moves() {
    let stage = Stage::new(&[("a.txt", "one\r\ntwo\r\n"), ("b.txt", "hidden\n")]);
    let window = open(&stage, "a.txt");

    window.type_text("é😀 ");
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
    save(&window);

    // A saved document is reloaded when another program writes its file.
    fs::write(stage.file("a.txt"), "one\r\ntwo and\r\nthree!\r\nfour\r\n").unwrap();
    stage.wait_for_text("a.txt", "one\ntwo and\nthree!\nfour\n");
    window.expect_lines("one\ntwo and\nthree!\nfour\n");

    edit(&stage, &window, "b.txt");
    stage.insert("a.txt", "four", " unseen");
    window.wait_for_element(".tab.dirty[data-resource-name='a.txt']");
    window.press(&["End"]);
    window.type_text(" no more");
    stage.wait_for_text("b.txt", "hidden no more\n");
    expect_file(&stage.file("b.txt"), "hidden no more\n");

    fs::rename(stage.file("b.txt"), stage.file("c.txt")).unwrap();
    wait_until("the tab has the new name", || window.text(".tab") == "a.txt\nc.txt");
    window.type_text(", moved");
    stage.wait_for_text("c.txt", "hidden no more, moved\n");
    save(&window);
    assert!(!stage.file("b.txt").exists());

    window.edit("a.txt");
    window.expect_lines("one\ntwo and\nthree!\nfour unseen\n");
    assert_eq!(stage.text("a.txt"), "one\ntwo and\nthree!\nfour unseen\n");
}

#[test]
fn every_character_survives_a_race_with_saves_and_a_hidden_tab() {
    let stage = Stage::new(&[("a.txt", "one\ntwo\n"), ("b.txt", "other\n")]);
    let window = open(&stage, "b.txt");
    edit(&stage, &window, "a.txt");
    let typed: Vec<char> = (0..90).map(|index| char::from_u32(0x4e00 + index).unwrap()).collect();
    let is_typing = AtomicBool::new(true);
    let (kept, made) = std::thread::scope(|scope| {
        let other = scope.spawn(|| edit_meanwhile(&stage, "a.txt", 7, &is_typing));
        let _stops = Stop(&is_typing);
        let mut random = fastrand::Rng::with_seed(8);
        for (index, character) in typed.iter().enumerate() {
            window.type_text(&character.to_string());
            if random.u8(..4) == 0 {
                window.press(&[random
                    .choice(["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Enter"])
                    .unwrap()]);
            }
            match index % 30 {
                5 => window.press(&["Control+s"]),
                15 => window.run("File: Save without Formatting"),
                25 => ["b.txt", "a.txt"].iter().for_each(|name| window.edit(name)),
                _ => {}
            }
        }
        is_typing.store(false, Ordering::Relaxed);
        other.join().unwrap()
    });
    wait_until("the last key is in the room", || stage.text("a.txt").contains(typed[typed.len() - 1]));
    save(&window);
    wait_until("the disk has the room's text", || stage.on_disk("a.txt") == stage.text("a.txt"));
    crate::lsp::race::count(&stage.text("a.txt"), &typed, &kept, made);
}

#[test]
fn people_carets_and_chat() {
    let stage = Stage::new(&[("a.txt", "one\ntwo words\nthree\n"), ("b.txt", "elsewhere\n")]);
    let window = open(&stage, "a.txt");
    let selection = Some(Selection { anchor: CharOffset(4), head: CharOffset(11) });
    stage.grace.lock().set_cursor(Some(Cursor { path: path("a.txt"), selection }));
    let labels = "[...document.querySelectorAll('.view-line span')].map(it => getComputedStyle(it, '::after').content).join()";
    wait_until("Grace's caret has her name", || {
        window.act(json!(["evaluate", labels])).to_string().contains("Grace")
    });
    window.click("#selvage\\.selvage\\.room");
    window.wait_for_text(".pane-body", "Grace");
    window.photograph("carets");

    window.run("Selvage: Follow Someone");
    window.wait_for_text(STATUS, "following Grace");
    stage.insert("b.txt", "else", "-");
    window.expect_lines("else-where\n");
    window.press(&["ArrowLeft"]);
    wait_until("following ends", || !window.text(STATUS).contains("following"));

    window.run("Selvage: Show the Conversation");
    let say = Say::new("see [this](command:workbench.action.closeAllEditors)");
    block_on(async { Team::follow(&stage.grace).say(say).await }).unwrap();
    window.wait_for_text(NOTICES, "command:workbench");
    window.run("Selvage: Say Something");
    window.wait_for_text(".quick-input-title", "Say to the room");
    window.type_text("looks right\n");
    window.wait_for_text(".view-line", "looks right");
    window.photograph("chat");
}
