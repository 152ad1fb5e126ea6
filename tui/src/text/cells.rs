//! Which cells each character takes. No character reaches the terminal except through here,
//! so none can act as an escape.

use std::{borrow::Cow, ops::Range};

use ratatui::{
    buffer::{Buffer, CellWidth},
    layout::Rect,
    style::Style,
};
use selvage_protocol::text::printable;
use unicode_segmentation::UnicodeSegmentation;

const TAB_STOP: usize = 4;
/// A longer cluster is a pile of marks that would spill over its neighbours.
const MAX_CLUSTER_BYTES: usize = 64;

/// What a reader sees as one character.
pub(crate) struct Glyph<'a> {
    /// Counted from the start of the text that was laid out.
    pub characters: Range<usize>,
    pub column: usize,
    pub width: usize,
    /// A space, for a tab.
    pub symbol: Cow<'a, str>,
}

/// Lays out one line from column zero.
pub(crate) fn glyphs(text: &str) -> impl Iterator<Item = Glyph<'_>> {
    let (mut rest, mut character, mut column) = (text, 0, 0);
    std::iter::from_fn(move || {
        let cluster = match rest.as_bytes() {
            [first] | [first, 0..0x80, ..] if first.is_ascii() => &rest[..1],
            _ => rest.graphemes(true).next()?,
        };
        rest = &rest[cluster.len()..];
        let (symbol, width) = shape(cluster, column);
        let characters = character..character + cluster.chars().count();
        character = characters.end;
        column += width;
        Some(Glyph { characters, column: column - width, width, symbol })
    })
}

fn shape(cluster: &str, column: usize) -> (Cow<'_, str>, usize) {
    match cluster.as_bytes() {
        [b' '..=b'~'] => return (cluster.into(), 1),
        b"\t" => return (" ".into(), TAB_STOP - column % TAB_STOP),
        _ => {}
    }
    let symbol = printable(&cluster[..cluster.floor_char_boundary(MAX_CLUSTER_BYTES)]);
    match usize::from(symbol.cell_width()) {
        // A lone mark or an invisible character still needs a cell, for a caret to stand on.
        0 => ("◌".into(), 1),
        width => (symbol, width),
    }
}

/// The column of the glyph that holds this character, or of the line's end.
pub(crate) fn column_of(text: &str, character: usize) -> usize {
    let before = glyphs(text).take_while(|glyph| glyph.characters.end <= character);
    before.last().map_or(0, |glyph| glyph.column + glyph.width)
}

/// The first character of the glyph that covers this column, or the line's length.
pub(crate) fn character_at(text: &str, column: usize) -> usize {
    let before = glyphs(text).take_while(|glyph| glyph.column + glyph.width <= column);
    before.last().map_or(0, |glyph| glyph.characters.end)
}

/// Draws the part of `text` from column `left` in the top row of `area`, and answers the column at
/// which the text ended, or one beyond the area if it goes on.
pub(crate) fn paint(
    buffer: &mut Buffer,
    area: Rect,
    text: &str,
    left: usize,
    mut style_of: impl FnMut(&Glyph) -> Style,
) -> usize {
    let right = left + usize::from(area.width);
    let mut end = 0;
    for glyph in glyphs(text) {
        end = glyph.column + glyph.width;
        if glyph.column >= right {
            break;
        }
        if end <= left {
            continue;
        }
        let style = style_of(&glyph);
        let is_whole = glyph.column >= left && end <= right;
        for column in glyph.column.max(left)..end.min(right) {
            if let Some(cell) = buffer.cell_mut((area.x + (column - left) as u16, area.y)) {
                let symbol = if is_whole && column == glyph.column { &glyph.symbol } else { " " };
                cell.set_symbol(symbol).set_style(style);
            }
        }
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn carets_land_on_the_cell_of_their_character() {
        let cases = [
            ("a\tb", 2, 4),
            ("日本語x", 3, 6),
            ("e\u{301}x", 1, 0),
            ("e\u{301}x", 2, 1),
            ("👩\u{200d}💻x", 3, 2),
            ("❤\u{fe0f}x", 2, 2),
            ("\u{1b}[0m", 1, 1),
            ("\u{200b}x", 1, 1),
            ("ab", 9, 2),
        ];
        for (text, character, column) in cases {
            assert_eq!(column_of(text, character), column, "{text:?}");
        }
        assert_eq!([2, 3, 4, 9].map(|column| character_at("日本語", column)), [1, 1, 2, 3]);
    }

    #[test]
    fn a_wide_character_is_never_drawn_by_half() {
        let mut buffer = Buffer::empty(Rect::new(0, 0, 5, 1));
        paint(&mut buffer, Rect::new(0, 0, 4, 1), "日a\u{7}本", 1, |_| Style::new());
        assert_eq!(buffer, Buffer::with_lines([" a␇  "]));
    }
}
