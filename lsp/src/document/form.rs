//! Between a text as an editor reports it and as the room has it, and between their positions.

use selvage_protocol::text::{CharOffset, Delta, Rope, Utf16Offset, to_room_text};
use tower_lsp_server::ls_types::{Position, Range, TextDocumentContentChangeEvent, TextEdit};

use crate::dialect::Program;

/// How one buffer differs from the room's form, which has LF endings and no byte order mark.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Form {
    uses_crlf: bool,
    /// Editors leave the mark out of the text, as a rule.
    has_mark: bool,
    /// Whether a lone CR ends a line, as LSP says and none of the known editors does.
    breaks_at_cr: bool,
    end: End,
}

/// Neovim reports a final newline that no edit can remove, or address the far side of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum End {
    #[default]
    Literal,
    /// The fixed newline stands for the room's last character.
    Fixed,
    /// The fixed newline is not in the room.
    Padding,
}

impl Form {
    pub(super) fn of(reported: &str, program: Program) -> Self {
        let end = match reported {
            _ if program != Program::Neovim || !reported.ends_with('\n') => End::Literal,
            "\n" | "\r\n" => End::Padding,
            _ => End::Fixed,
        };
        Self {
            uses_crlf: reported.matches("\r\n").count() * 2 > reported.matches('\n').count(),
            has_mark: reported.starts_with('\u{feff}'),
            breaks_at_cr: program == Program::Other,
            end,
        }
    }

    /// A reported text in the room's form.
    pub(super) fn room_text(self, reported: &str) -> String {
        let mut text = to_room_text(reported).into_owned();
        if self.end == End::Padding && text.ends_with('\n') {
            text.pop();
        }
        text
    }

    /// Takes in that the buffer, which held `view`, now holds `reported`. An emptied buffer is an
    /// empty text, and the first thing typed into one gets its final newline.
    pub(super) fn follow(&mut self, reported: &str, view: &Rope) {
        self.has_mark = reported.starts_with('\u{feff}');
        if let Some(line_feed) = reported.find('\n').filter(|_| self.end != End::Literal) {
            self.uses_crlf = reported[..line_feed].ends_with('\r');
        }
        let is_empty = matches!(reported, "\n" | "\r\n");
        self.end = match self.end {
            _ if !reported.ends_with('\n') => End::Literal,
            End::Fixed if is_empty && *view != "\n" => End::Padding,
            End::Padding if !is_empty && view.len_bytes() == 0 => End::Fixed,
            end => end,
        };
    }

    /// What to send for the edit from `view` to `expected`, and the form once it is applied. There
    /// is nothing to send if only the meaning of the final newline changes.
    pub(super) fn edits(self, view: &Rope, delta: &Delta, expected: &Rope) -> (Vec<TextEdit>, Self) {
        let end = match self.end {
            End::Literal => End::Literal,
            _ if !ends_line(expected) => End::Padding,
            // That last empty line is the user's own, and their caret may be on it.
            End::Padding if ends_line(view) => End::Padding,
            _ => End::Fixed,
        };
        let (mut body, mut delta) = (view.clone(), delta.clone());
        if self.end == End::Fixed && ends_line(view) {
            body.remove(view.len_chars() - 1..);
            delta = Delta::replace(CharOffset(body.len_chars()), 0, "\n").compose(&delta);
        }
        let body_length = expected.len_chars() - usize::from(end == End::Fixed);
        if end == End::Fixed {
            delta = delta.compose(&Delta::replace(CharOffset(body_length), 1, ""));
        }
        if body == expected.slice(..body_length) {
            delta = Delta::default();
        }
        let edits = delta.hunks().iter().map(|hunk| TextEdit {
            range: Range::new(self.position(&body, hunk.at), self.position(&body, hunk.deleted_end())),
            new_text: if self.uses_crlf { hunk.insert.replace('\n', "\r\n") } else { hunk.insert.clone() },
        });
        (edits.collect(), Self { end, ..self })
    }

    /// The editor's position for a place in its buffer.
    pub(super) fn position(self, view: &Rope, place: CharOffset) -> Position {
        let mut position = position(view, place);
        if self.breaks_at_cr {
            let before = view.slice(..place.0.min(view.len_chars()));
            let returns: usize = before.chunks().map(|chunk| chunk.matches('\r').count()).sum();
            if returns > 0 {
                let line =
                    before.chars_at(before.len_chars()).reversed().take_while(|c| !"\r\n".contains(*c));
                let column = line.map(char::len_utf16).sum::<usize>();
                position = Position::new(position.line + returns as u32, column as u32);
            }
        }
        position.character += u32::from(self.has_mark && position.line == 0);
        position
    }
}

/// The position of a place in a text that has the room's form.
pub(crate) fn position(text: &Rope, place: CharOffset) -> Position {
    let at = place.to_line_utf16(text);
    Position::new(at.line as u32, at.column.0 as u32)
}

/// The place nearest to a position.
pub(crate) fn place(text: &Rope, position: Position) -> CharOffset {
    CharOffset::from_line_utf16(text, position.line as usize, Utf16Offset(position.character as usize))
}

fn ends_line(text: &Rope) -> bool {
    text.len_bytes().checked_sub(1).is_some_and(|last| text.byte(last) == b'\n')
}

/// The text after these changes, unless it cannot be known. We ask for whole texts, but not every
/// client listens.
pub(super) fn changed(text: Option<String>, changes: Vec<TextDocumentContentChangeEvent>) -> Option<String> {
    changes.into_iter().fold(text, |text, change| {
        let Some(range) = change.range else { return Some(change.text) };
        let mut text = text?;
        let (start, end) = (byte_at(&text, range.start)?, byte_at(&text, range.end)?);
        (start <= end).then(|| text.replace_range(start..end, &change.text))?;
        Some(text)
    })
}

/// A column past its line means the line's end, and the start of the line after the last the text's.
fn byte_at(text: &str, position: Position) -> Option<usize> {
    let mut starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let Some(start) = starts.nth(position.line as usize) else {
        let is_just_past = position == Position::new(text.matches('\n').count() as u32 + 1, 0);
        return is_just_past.then_some(text.len());
    };
    let line = text[start..].lines().next().unwrap_or_default();
    let mut left = position.character as usize;
    for (at, character) in line.char_indices() {
        if left == 0 {
            return Some(start + at);
        }
        left = left.checked_sub(character.len_utf16())?;
    }
    Some(start + line.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(reported: &str, edits: Vec<TextEdit>) -> String {
        let change = |edit: TextEdit| TextDocumentContentChangeEvent {
            range: Some(edit.range),
            range_length: None,
            text: edit.new_text,
        };
        changed(Some(reported.to_owned()), edits.into_iter().rev().map(change).collect()).unwrap()
    }

    #[test]
    fn any_edit_in_any_form_gives_the_expected_text() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut text = || -> String {
            (0..random.usize(..5)).map(|_| random.choice(['a', '😀', '\n', '\u{301}']).unwrap()).collect()
        };
        for round in 0..4000 {
            let program = [Program::Neovim, Program::Helix, Program::Other][round % 3];
            let mut reported = text().replace('\n', ["\n", "\r\n"][round % 2]);
            if round % 5 == 0 && program == Program::Other {
                reported.insert(0, '\u{feff}');
            }
            let mut form = Form::of(&reported, program);
            for _ in 0..4 {
                let (view, expected) = (form.room_text(&reported), text());
                let delta = Delta::between(&view, &expected);
                let (edits, next) = form.edits(&view.into(), &delta, &expected.as_str().into());
                if form.end != End::Literal {
                    let lines = reported.matches('\n').count() as u32;
                    assert!(edits.iter().all(|edit| edit.range.end.line < lines), "{reported:?} {edits:?}");
                }
                (reported, form) = (applied(&reported, edits), next);
                assert_eq!(form.room_text(&reported), expected);
            }
        }
    }

    #[test]
    fn a_lone_return_ends_a_line_only_for_an_unknown_editor() {
        let position = |program| Form::of("", program).position(&"a\r😀b".into(), CharOffset(3));
        assert_eq!(position(Program::Other), Position::new(1, 2));
        assert_eq!(position(Program::Helix), Position::new(0, 4));
    }

    #[test]
    fn a_position_outside_the_text_or_inside_a_character_is_nowhere() {
        let at = |line, column| byte_at("😀\r\nb", Position::new(line, column));
        assert_eq!([at(0, 2), at(0, 9), at(2, 0)], [Some(4), Some(4), Some(7)]);
        assert_eq!([at(0, 1), at(2, 1), at(u32::MAX, 0)], [None; 3]);
    }
}
