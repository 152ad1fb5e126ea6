//! Tools' edits against a room that has moved on.

use super::*;

/// A buffer, and the room that it is tied to.
struct Pair {
    reconciler: Reconciler,
    room: Rope,
}

impl Pair {
    fn new(text: &str) -> Self {
        Self { reconciler: synced(text), room: text.into() }
    }

    fn room_becomes(&mut self, text: &str) {
        self.room_changed(&Delta::between(&self.room.to_string(), text));
    }

    fn room_changed(&mut self, delta: &Delta) {
        delta.apply(&mut self.room).unwrap();
        self.reconciler.room_changed(delta);
    }

    /// Someone types after `place`, and the buffer takes each key.
    fn partner_types(&mut self, place: &str, keys: &str) {
        let start = self.room.byte_to_char(self.room.to_string().find(place).unwrap() + place.len());
        for (index, key) in keys.chars().enumerate() {
            self.room_changed(&insert(start + index, &key.to_string()));
            self.settle();
        }
    }

    fn change(&mut self, change: EditorChange, maker: Maker, carets: &[CharOffset]) -> String {
        self.reconciler.changed_by(1, change, maker, carets).edit.apply(&mut self.room).unwrap();
        self.settle();
        self.room.to_string()
    }

    fn settle(&mut self) {
        if self.reconciler.next_edit().is_some() {
            assert!(self.reconciler.edit_answered(Answer::AppliedSilently(1)).is_empty());
        }
        assert_eq!(*self.reconciler.view(), self.room);
    }
}

#[test]
fn lines_that_a_server_read_from_the_disk_are_not_doubled() {
    let room = "a\n\n# first line above\n# second above\nval = 1\n";
    for (edited, maker) in [
        (room, Maker::Unknown),
        ("a\n\n# first line above\n# sec\nval = 1\n", Maker::Unknown),
        ("a\n\n# fi\nval = 1\n", Maker::Tool),
    ] {
        let mut pair = Pair::new("a\n\nval = 1\n");
        pair.room_becomes(room);
        assert_eq!(pair.change(EditorChange::Text(edited.into()), maker, &[]), room);
    }
}

#[test]
fn a_tools_edit_gives_way_to_what_the_buffer_has_not_had() {
    // The buffer, the room, what the tool makes of the buffer, and the result.
    for (buffer, room, edited, expected) in [
        ("max(1,2)\n", "max(1, 2)\n", "max(1, 2)\n", "max(1, 2)\n"),
        ("f(1,2)\ng(3,4)\n", "f(1, 2) # x\ng(3, 4)\n", "f(1, 2)\ng(3, 4)\n", "f(1, 2) # x\ng(3, 4)\n"),
        ("f(1,2)\n", "f(1, 5, 2)\n", "f(1, 2)\n", "f(1, 5, 2)\n"),
        (
            "a=1\ndef f():\n  b\n",
            "a = 1\n\n\ndef f():\n    b\n",
            "a = 1\n\n\ndef f():\n    b\n",
            "a = 1\n\n\ndef f():\n    b\n",
        ),
        ("a\n\n\n\n\nb,c\n", "a\n\n\nb, c!\n", "a\n\n\nb, c\n", "a\n\n\nb, c!\n"),
        ("x = 'é'\n", "x = \"é\"\ny\n", "x = \"é\"\n", "x = \"é\"\ny\n"),
        (
            "total = 1\nf(total)\n",
            "best = 1\nf(best + 1)\n",
            "best = 1\nf(best)\n",
            "best = 1\nf(best + 1)\n",
        ),
        ("item + item\n", "items + items\n", "items + items\n", "items + items\n"),
        (
            "total = 1\nf(total)\n",
            "import os\ntotal = 1\nf(total)\n",
            "best = 1\nf(best)\n",
            "import os\nbest = 1\nf(best)\n",
        ),
        ("totals\n", "totals + 1\n", "total\n", "total + 1\n"),
        ("total + total\n", "amount + amount\n", "best + best\n", "amount + amount\n"),
        ("import re\n", "import os\nimport re\nx\n", "import os\nimport re\n", "import os\nimport re\nx\n"),
        ("a\nf(1,2)\nb,c\n", "a\nb,c\n", "a\nf(1, 2)\nb, c\n", "a\nb, c\n"),
        ("a\nf(total)\ntotal\n", "a\ntotal\n", "a\nf(best)\nbest\n", "a\nbest\n"),
        ("x=1 \n", "x=1 + 2\n", "x = 1\n", "x = 1 + 2\n"),
        ("if a,b:\n    \n", "if a,b:\n    c\n", "if a, b:\n", "if a, b:\n    c\n"),
        ("# no", "# note", "# no\n", "# note\n"),
    ] {
        let whole = EditorChange::Edit(Delta::replace(CharOffset(0), buffer.chars().count(), edited));
        for change in [text(edited), whole] {
            let mut pair = Pair::new(buffer);
            pair.room_becomes(room);
            assert_eq!(pair.change(change, Maker::Tool, &[]), expected, "{buffer:?}");
        }
    }
}

#[test]
fn the_rooms_edit_may_be_cut_in_any_way() {
    let (before, after) = ("f(1,2)\ng(3,4)\n", "f(1, 2)\ng(3, 4)\n");
    for maker in [Maker::Tool, Maker::Command, Maker::Unknown] {
        let mut pair = Pair::new(before);
        pair.room_changed(&Delta::replace(CharOffset(0), before.len(), after));
        assert_eq!(pair.change(text(after), maker, &[]), after);
    }
}

#[test]
fn two_people_who_type_the_same_get_it_twice() {
    for maker in [Maker::Typing, Maker::Command, Maker::Unknown] {
        for (typed, expected) in [("a b", "a  b"), ("axb", "axxb"), ("a\nb", "a\n\nb"), ("ahib", "ahihib")] {
            let mut pair = Pair::new("ab");
            pair.room_becomes(typed);
            assert_eq!(pair.change(text(typed), maker, &[]), expected);
        }
    }
}

#[test]
fn white_space_stays_where_someone_is_typing() {
    let mut pair = Pair::new("x=1 \ny=2 \n");
    assert_eq!(pair.change(text("x = 1\ny = 2\n"), Maker::Unknown, &[CharOffset(4)]), "x = 1 \ny = 2\n");
}

const CODE: &str = "total = max(1,2)\nprint(total,3)\n# note\n";
const FORMATTED: &str = "total = max(1, 2)\nprint(total, 3)\n# note\n";

#[test]
fn a_late_replacement_keeps_what_arrived_since() {
    let renamed = CODE.replace("total", "best");
    for maker in [Maker::Replacement, Maker::Unknown] {
        for (result, place, keys) in [
            (FORMATTED, "# note", " of the total, é and more"),
            (FORMATTED, "# note", "s"),
            (FORMATTED, "", "import os\n"),
            (FORMATTED, "3)\n", "print(4)\n"),
            (&renamed, "", "import os\n"),
        ] {
            let mut pair = Pair::new(CODE);
            pair.partner_types(place, keys);
            let expected = result.replacen(place, &format!("{place}{keys}"), 1);
            assert_eq!(pair.change(text(result), maker, &[]), expected, "{maker:?}");
        }
    }
}

#[test]
fn a_late_replacement_is_read_against_the_very_text_that_the_tool_saw() {
    let mut pair = Pair::new(CODE);
    pair.partner_types("# note", " a,b and after");
    let result = FORMATTED.replace("note", "note a, b an");
    assert_eq!(pair.change(text(&result), Maker::Replacement, &[]), result.replace("an\n", "and after\n"));

    // One that found nothing to change, and one that brings a deleted line back.
    let mut pair = Pair::new(CODE);
    pair.partner_types("# note", " more");
    assert_eq!(pair.change(text(CODE), Maker::Replacement, &[]), CODE.replace("note", "note more"));
    let mut pair = Pair::new(CODE);
    pair.room_becomes(&CODE.replace("# note\n", ""));
    pair.settle();
    assert_eq!(pair.change(text(FORMATTED), Maker::Unknown, &[]), FORMATTED.replace("# note\n", ""));
}

#[test]
fn what_saw_the_latest_typing_may_change_or_remove_it() {
    for (keys, result, makers) in [
        ("\ny = total", CODE.replace("note", "note\ny = total").replace("total", "best"), 2),
        ("\ny = total", CODE.replace("note", "note\ny = total").replace("total", "n"), 2),
        ("\ny = 'a'", FORMATTED.replace("note", "note\ny = \"a\""), 2),
        ("\ny = (a)", FORMATTED.replace("note", "note\ny = a"), 2),
        (" more", String::new(), 2),
        (" more", FORMATTED.replace("# note\n", ""), 2),
        (" more", CODE.to_owned(), 1),
    ] {
        for maker in [Maker::Unknown, Maker::Replacement].into_iter().take(makers) {
            let mut pair = Pair::new(CODE);
            pair.partner_types("# note", keys);
            assert_eq!(pair.change(text(&result), maker, &[]), result, "{maker:?}");
        }
    }
}

#[test]
fn any_tools_edit_converges_and_keeps_the_rooms_new_words() {
    let pieces = ["total", "best", " ", "  ", "\n", ",", "(", "é", "x"];
    for seed in 0..2000 {
        let mut random = Rng::with_seed(seed);
        let mut vary = |text: &str, count: usize| {
            let mut text = Rope::from(text);
            for _ in 0..count {
                let at = random.usize(..=text.len_chars());
                text.remove(at..(at + random.usize(..3) * random.usize(..2)).min(text.len_chars()));
                text.insert(at, pieces[random.usize(..pieces.len())]);
            }
            text.to_string()
        };
        let start = vary("", 12);
        let (shared, mut pair) = (vary(&start, 2), Pair::new(&start));
        let (mine, theirs) = (vary(&shared, 2), vary(&shared, 1));
        pair.room_becomes(&theirs);
        pair.room_changed(&insert(random.usize(..=theirs.chars().count()), "Ж"));
        let maker = [Maker::Tool, Maker::Replacement, Maker::Unknown][random.usize(..3)];
        assert_eq!(pair.change(text(&mine), maker, &[]).matches('Ж').count(), 1, "seed {seed}");
    }
}

#[test]
fn a_disowned_step_is_passed_over() {
    let (mut undo, mut room) = (Undo::default(), Rope::from("total"));
    for (delta, name) in [(insert(5, " mine"), None), (Delta::replace(CharOffset(0), 5, "n"), Some(7))] {
        match name {
            Some(name) => undo.record_apart(&delta, &room, name),
            None => undo.record(&delta, &room),
        }
        delta.apply(&mut room).unwrap();
    }
    undo.disown(7);
    undo.undo(&room).unwrap().apply(&mut room).unwrap();
    assert_eq!((room, undo.undo(&Rope::new())), ("n".into(), None));
}
