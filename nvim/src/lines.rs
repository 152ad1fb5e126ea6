//! Between a text and Neovim's lines.
//!
//! A buffer is its lines joined by line feeds, and a flag for whether one more follows. That last
//! line feed has no position in the buffer, so an edit of it becomes a change of the flag.

use selvage_protocol::{
    Selection,
    reconcile::Version,
    text::{ByteOffset, CharOffset, Delta, Rope},
};

use crate::messages::{BufferId, Edit, OwnCursor, Position, Replacement, Shape};

pub(crate) fn joined(lines: &[String], is_terminated: bool) -> String {
    lines.join("\n") + if is_terminated { "\n" } else { "" }
}

pub(crate) fn offset_of(view: &Rope, (row, column): Position) -> CharOffset {
    CharOffset::from_line_byte(view, row, ByteOffset(column))
}

pub(crate) fn position_of(view: &Rope, place: CharOffset) -> Position {
    let place = place.to_line_byte(view);
    (place.line, place.column.0)
}

/// The last place that the buffer has.
pub(crate) fn end_of(view: &Rope, is_terminated: bool) -> CharOffset {
    CharOffset(view.len_chars().saturating_sub(usize::from(is_terminated)))
}

/// What Neovim must do to its lines for `delta` to happen to `view`.
pub(crate) fn edit(
    buffer: BufferId,
    version: Version,
    view: &Rope,
    was_terminated: bool,
    delta: &Delta,
) -> Edit {
    let mut after = view.clone();
    delta.apply(&mut after).ok();
    let is_terminated = after.len_chars().checked_sub(1).is_some_and(|last| after.char(last) == '\n');
    let add_ending = Delta::replace(end_of(view, was_terminated), 0, if was_terminated { "\n" } else { "" });
    let drop_ending = Delta::replace(end_of(&after, is_terminated), usize::from(is_terminated), "");
    let of_lines = add_ending.compose(delta).compose(&drop_ending);
    let hunks = of_lines.hunks().iter().rev().map(|hunk| Replacement {
        from: position_of(view, hunk.at),
        to: position_of(view, hunk.deleted_end()),
        lines: hunk.insert.split('\n').map(str::to_owned).collect(),
    });
    Edit { buffer, version, hunks: hunks.collect(), is_terminated, is_empty: after.len_chars() == 0 }
}

/// Vim's selections include the character or line at their far end; the room's do not.
pub(crate) fn selection_of(view: &Rope, cursor: &OwnCursor) -> Selection {
    let (first, last) = (cursor.anchor.min(cursor.head), cursor.anchor.max(cursor.head));
    let (start, end) = match cursor.shape {
        Shape::Caret => return Selection::caret(offset_of(view, cursor.head)),
        Shape::Characters => {
            (offset_of(view, first), CharOffset((offset_of(view, last).0 + 1).min(view.len_chars())))
        }
        Shape::Lines => (offset_of(view, (first.0, 0)), offset_of(view, (last.0, usize::MAX >> 1))),
    };
    if cursor.head < cursor.anchor {
        Selection { anchor: end, head: start }
    } else {
        Selection { anchor: start, head: end }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_line_feed_is_a_flag() {
        type Replaced = (Position, Position, &'static str);
        // Before, after, then each replacement and the flag.
        let cases: [(&str, &str, &[Replaced], bool); 7] = [
            ("a\n", "a\nb\n", &[((0, 1), (0, 1), "\nb")], true),
            ("a\nb\n", "a\n", &[((0, 1), (1, 1), "")], true),
            ("a\n", "a", &[], false),
            ("a", "a\n", &[], true),
            ("a\n", "a\né", &[((0, 1), (0, 1), "\né")], false),
            ("é\n", "", &[((0, 0), (0, 2), "")], false),
            ("", "\n", &[], true),
        ];
        for (before, after, hunks, is_terminated) in cases {
            let made =
                edit(1, 1, &Rope::from(before), before.ends_with('\n'), &Delta::between(before, after));
            let found: Vec<_> =
                made.hunks.iter().map(|hunk| (hunk.from, hunk.to, hunk.lines.join("\n"))).collect();
            let wanted: Vec<_> =
                hunks.iter().map(|(from, to, text)| (*from, *to, (*text).to_owned())).collect();
            assert_eq!((found, made.is_terminated), (wanted, is_terminated), "{before:?} to {after:?}");
            assert_eq!(made.is_empty, after.is_empty());
        }
    }
}
