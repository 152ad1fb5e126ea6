mod crossing;
mod race;
mod tools;

use fastrand::Rng;

use super::*;
use crate::text::tests::applied;
use crate::text::{Bias, CharOffset, Delta, Rope};

fn insert(at: usize, text: &str) -> Delta {
    Delta::replace(CharOffset(at), 0, text)
}

fn text(text: &str) -> EditorChange {
    EditorChange::Text(text.into())
}

fn synced(text: &str) -> Reconciler {
    Reconciler::new(0, text)
}

#[test]
fn a_viewers_typing_is_put_back() {
    let mut reconciler = synced("abc");
    reconciler.room_changed(&insert(0, "X"));
    let unpublished = reconciler.editor_changed(1, text("a mine"));
    reconciler.put_back(&unpublished, &"Xabc".into());
    assert_eq!(applied("a mine", &reconciler.next_edit().unwrap().1), "Xabc");
}

#[test]
fn the_caret_places_a_repeated_letter() {
    for (typed, expected) in [("aaaa", "aaXaa"), ("aa", "Xaa")] {
        let mut reconciler = synced("aaa");
        reconciler.caret_moved(CharOffset(1));
        reconciler.room_changed(&insert(1, "X"));
        assert_eq!(applied("aXaa", &reconciler.editor_changed(1, text(typed))), expected);
    }
}

#[test]
fn a_refused_edit_waits_for_a_change_or_a_retry() {
    let mut reconciler = synced("");
    reconciler.room_changed(&insert(0, "X"));
    for refusals in 1..3 {
        assert_eq!(reconciler.next_edit(), Some((0, insert(0, "X"))));
        assert!(reconciler.edit_answered(Answer::Refused).is_empty());
        assert_eq!((reconciler.next_edit(), reconciler.refusals()), (None, Some(refusals)));
        reconciler.retry();
    }
}

#[test]
fn retyping_the_same_text_sends_nothing() {
    let mut reconciler = synced("same");
    reconciler.room_changed(&Delta::replace(CharOffset(0), 4, "same"));
    assert_eq!(reconciler.next_edit(), None);
    assert!(reconciler.is_settled());
}

#[test]
fn a_change_that_does_not_fit_asks_for_the_whole_text() {
    let lines = EditorChange::Lines { replaced: 0..9, with: Vec::new() };
    for misfit in [EditorChange::Edit(insert(9, "x")), lines] {
        let mut reconciler = synced("a");
        assert!(reconciler.editor_changed(1, misfit).is_empty());
        assert!(reconciler.editor_changed(2, EditorChange::Edit(insert(0, "y"))).is_empty());
        assert!(reconciler.needs_whole_text());
        assert_eq!(reconciler.editor_changed(2, text("ya")), insert(0, "y"));
        assert!(reconciler.is_settled());
    }
}

#[test]
fn lines_are_replaced_at_every_edge() {
    for (before, replaced, with, after) in [
        ("a\nb\n", 1..2, &[][..], "a\n"),
        ("a\nb\n", 2..2, &["c"], "a\nb\nc\n"),
        ("a\nb", 1..2, &[], "a"),
        ("a\nb", 1..2, &["é", "c"], "a\né\nc"),
        ("a\nb", 2..2, &["c"], "a\nb\nc"),
        ("a", 0..1, &[], ""),
        ("", 0..1, &["a", ""], "a\n"),
    ] {
        let with = with.iter().map(|&line| line.to_owned()).collect();
        let published = synced(before).editor_changed(1, EditorChange::Lines { replaced, with });
        assert_eq!(applied(before, &published), after);
    }
}

#[test]
fn places_and_saves_are_known_while_an_edit_is_in_flight() {
    let mut reconciler = synced("a");
    assert!(!reconciler.editor_changed(1, text("ab")).is_empty());
    reconciler.room_changed(&insert(0, "XX"));
    assert!(reconciler.next_edit().is_some());
    reconciler.room_changed(&insert(0, "Y"));
    assert_eq!(reconciler.to_room(CharOffset(1), Bias::Before), CharOffset(4));
    let places = [1, 4, 99].map(|at| reconciler.to_view(CharOffset(at), Bias::Before).0);
    assert_eq!(places, [0, 1, 2]);
    let known = ["a", "ab", "XXab", "YXXab"].map(|text| reconciler.held_recently(text));
    assert_eq!(known, [true, true, true, false]);
}

#[test]
fn undo_goes_by_steps_and_forgets_the_oldest() {
    let (mut undo, mut room) = (Undo::default(), Rope::new());
    for typed in 0..20_010 {
        undo.record(&insert(typed, "a"), &room);
        room.insert(typed, "a");
        if typed % 2 == 1 {
            undo.end_step();
        }
    }
    while let Some(edit) = undo.undo(&room) {
        assert_eq!(edit.hunks()[0].delete, 2);
        edit.apply(&mut room).unwrap();
    }
    assert_eq!(room.len_chars(), 10);
    undo.record(&insert(0, "b"), &room);
    assert_eq!(undo.redo(&room), None);
}

#[test]
fn undo_takes_a_formatters_layout_along_and_leaves_anyones_words() {
    for (typed, changed, left) in [
        ("ox=['a','b']\n", "ox = [\"a\", \"b\"]\n", ""),
        ("x=f(1,'b')\n", "x = f(\n    1,\n    \"b\",\n)\n", ""),
        ("'a'", "\"a\"", ""),
        ("f(1,2)", "f(1,extra 2)", "extra "),
    ] {
        for is_key_by_key in [false, true] {
            let (mut undo, mut room) = (Undo::default(), Rope::from("a, b\nz\n"));
            let mark = undo.mark();
            for (index, key) in typed.chars().enumerate() {
                undo.record(&insert(5 + index, &key.to_string()), &room);
                room.insert_char(5 + index, key);
                if is_key_by_key {
                    undo.end_step();
                }
            }
            let after = format!("a, b\n{changed}z\n");
            undo.others_changed(&Delta::typed_between(&room.to_string(), &after));
            room = after.as_str().into();
            assert!(!is_key_by_key || undo.join_since(mark));
            undo.undo(&room).unwrap().apply(&mut room).unwrap();
            assert_eq!(room, format!("a, b\n{left}z\n"));
            undo.redo(&room).unwrap().apply(&mut room).unwrap();
            assert_eq!(room, after);
        }
    }
}

#[test]
fn undoing_everything_leaves_exactly_what_others_typed() {
    let sorted = |text: &Rope| {
        let mut characters: Vec<char> = text.chars().collect();
        characters.sort_unstable();
        characters
    };
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let (mut undo, mut room, mut theirs) = (Undo::default(), Rope::new(), Vec::new());
        for character in ('😀'..).take(60) {
            let at = random.usize(..=room.len_chars());
            let mut edit = insert(at, &character.to_string());
            match random.u8(..8) {
                0..=1 => {
                    theirs.push(character);
                    undo.others_changed(&edit);
                }
                2 => edit = undo.undo(&room).unwrap_or_default(),
                3 => edit = undo.redo(&room).unwrap_or_default(),
                4 => {
                    edit = Delta::replace(CharOffset(at), (room.len_chars() - at).min(2), "");
                    undo.record(&edit, &room);
                }
                _ => undo.record(&edit, &room),
            }
            edit.apply(&mut room).unwrap();
            if random.bool() {
                undo.end_step();
            }
        }
        let (before, mut steps) = (room.clone(), 0);
        while let Some(edit) = undo.undo(&room) {
            edit.apply(&mut room).unwrap();
            steps += 1;
        }
        assert_eq!(sorted(&room), theirs, "seed {seed}");
        for _ in 0..steps {
            undo.redo(&room).unwrap().apply(&mut room).unwrap();
        }
        assert_eq!(room, before, "seed {seed}");
    }
}
