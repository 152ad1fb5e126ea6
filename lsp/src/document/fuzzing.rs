//! What the `editor_patch` fuzz target checks of LSP's changes, and the inputs that it starts from.
//!
//! An input is steps divided by a byte that no UTF-8 holds. Each is a choice, the four numbers of a
//! range, and a text.

use selvage_protocol::reconcile::{Answer, EditorChange, Reconciler};
use selvage_protocol::text::{CharOffset, Delta, Rope};
use tower_lsp_server::ls_types::{Position, Range, TextDocumentContentChangeEvent};

use super::form::{self, Form};
use crate::dialect::Program;

const TYPE: u8 = 0;
const REPLACE_ALL: u8 = 1;
const ROLL_BACK: u8 = 2;
const EDIT_IN_ROOM: u8 = 3;
const SEND: u8 = 4;

/// Whatever an editor reports, what is published fits the room, and the two end up equal.
pub fn check(input: &[u8]) {
    let mut steps = input.split(|byte| *byte == 0xfe).filter_map(<[u8]>::split_first_chunk::<5>).take(24);
    let Some((&[program, ..], text)) = steps.next() else { return };
    let program = [Program::Helix, Program::Neovim, Program::Emacs, Program::Other][usize::from(program % 4)];
    let mut reported = String::from_utf8_lossy(text).into_owned();
    let mut form = Form::of(&reported, program);
    let mut room = Rope::from(form.room_text(&reported));
    let mut reconciler = Reconciler::new(0, &form.room_text(&reported));

    for (&[choice, a, b, c, d], text) in steps {
        let text = String::from_utf8_lossy(text).into_owned();
        let number = |byte: u8| if byte == u8::MAX { u32::MAX } else { byte.into() };
        let range = Range::new(Position::new(number(a), number(b)), Position::new(number(c), number(d)));
        match choice % 5 {
            EDIT_IN_ROOM => {
                let (start, end) = (form::place(&room, range.start), form::place(&room, range.end));
                let delta = Delta::replace(start, end.0.saturating_sub(start.0), text);
                delta.apply(&mut room).expect("a place is inside its text");
                reconciler.room_changed(&delta);
            }
            SEND => reported = send(&mut reconciler, &mut form, &reported, &mut room),
            choice => {
                let range = (choice == TYPE).then_some(range);
                let change = TextDocumentContentChangeEvent { range, range_length: None, text };
                let Some(changed) = form::changed(Some(reported.clone()), vec![change]) else { continue };
                reported = changed;
                form.follow(&reported, reconciler.view());
                let report =
                    if choice == ROLL_BACK { EditorChange::PossibleRollback } else { EditorChange::Text };
                let published = reconciler.editor_changed(0, report(form.room_text(&reported)));
                published.apply(&mut room).expect("what is published fits the room");
                assert_eq!(*reconciler.view(), form.room_text(&reported));
            }
        }
    }
    send(&mut reconciler, &mut form, &reported, &mut room);
    assert_eq!(*reconciler.view(), room);
    form.position(&room, CharOffset(room.len_chars()));
}

/// Brings the editor up to the room, and answers what it then holds.
fn send(reconciler: &mut Reconciler, form: &mut Form, reported: &str, room: &mut Rope) -> String {
    let Some((_, delta)) = reconciler.next_edit() else { return reported.to_owned() };
    let (view, mut expected) = (reconciler.view().clone(), reconciler.view().clone());
    delta.apply(&mut expected).expect("the edit was made for this view");
    assert_eq!(expected, *room);
    let edits;
    (edits, *form) = form.edits(&view, &delta, &expected);
    assert!(reconciler.edit_answered(Answer::AppliedSilently(0)).is_empty());
    let changes = edits.into_iter().rev().map(|edit| TextDocumentContentChangeEvent {
        range: Some(edit.range),
        range_length: None,
        text: edit.new_text,
    });
    let applied = form::changed(Some(reported.to_owned()), changes.collect());
    // Editors disagree about a lone CR or a stray mark, so no one result is right for those.
    let is_plain = |text: &str| !text.contains(['\r', '\u{feff}']);
    let is_predictable = is_plain(&view.to_string()) && is_plain(&room.to_string());
    if is_predictable && !reported.contains('\u{feff}') {
        assert_eq!(form.room_text(applied.as_deref().expect("the edits are inside the text")), *room);
    }
    applied.filter(|_| is_predictable).unwrap_or_else(|| {
        *form = Form::default();
        room.to_string()
    })
}

/// Typing and the room's edits in turn, for each kind of editor.
pub fn seeds() -> Vec<Vec<u8>> {
    let step = |head: [u8; 5], text: &str| [&head, text.as_bytes()].concat();
    let seed = |program| {
        let steps = [
            step([program, 0, 0, 0, 0], ["one\ntwo 😀\n", "one\r\ntwo\r\n"][usize::from(program / 2)]),
            step([EDIT_IN_ROOM, 0, 1, 1, 0], "é\n"),
            step([TYPE, 1, 0, 1, 2], "x"),
            step([SEND, 0, 0, 0, 0], ""),
            step([REPLACE_ALL, 0, 0, 0, 0], "one two\n"),
            step([ROLL_BACK, 0, 0, 0, 0], "one\ntwo 😀\n"),
        ];
        steps.join(&0xfe)
    };
    (0..4).map(seed).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_check_passes_its_seeds_cut_anywhere() {
        for seed in super::seeds() {
            (0..=seed.len()).for_each(|length| super::check(&seed[..length]));
        }
    }
}
