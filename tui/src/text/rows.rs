//! Cutting a text into the rows of a screen, in time that depends on the screen and not the text.

use std::ops::Range;

use selvage_protocol::text::Rope;

use super::cells::glyphs;

/// A longer line is handled in stretches of this many characters, each of which starts a row.
pub(crate) const STRETCH: usize = 2048;

/// One row of the screen.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Row {
    pub line: usize,
    /// Offsets in the whole text, without the line feed.
    pub characters: Range<usize>,
    /// How many cells it is set in by, as the continuation of a line.
    pub indent: usize,
    pub starts_line: bool,
    pub ends_line: bool,
}

/// A text, and the width at which it wraps, if it does.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub text: &'a Rope,
    pub wrap: Option<usize>,
}

impl Rows<'_> {
    /// The row that holds this offset, or the last.
    pub(crate) fn at(self, offset: usize) -> Row {
        let offset = offset.min(self.text.len_chars());
        let mut rows = self.stretch_at(offset);
        rows.swap_remove(rows.iter().rposition(|row| row.characters.start <= offset).unwrap_or(0))
    }

    /// The row that holds this offset, and those below.
    pub(crate) fn downward(self, offset: usize) -> impl Iterator<Item = Row> {
        let start = self.at(offset).characters.start;
        let stretches = std::iter::successors(Some(self.stretch_at(start)), move |rows| {
            let last = rows.last()?;
            let next = last.characters.end + usize::from(last.ends_line);
            (next <= self.text.len_chars()).then(|| self.stretch_at(next))
        });
        stretches.flatten().skip_while(move |row| row.characters.start < start)
    }

    /// The row that holds this offset, and those above.
    pub(crate) fn upward(self, offset: usize) -> impl Iterator<Item = Row> {
        let offset = offset.min(self.text.len_chars());
        let stretches = std::iter::successors(Some(self.stretch_at(offset)), move |rows| {
            Some(self.stretch_at(rows.first()?.characters.start.checked_sub(1)?))
        });
        stretches.flat_map(|rows| rows.into_iter().rev()).skip_while(move |row| row.characters.start > offset)
    }

    /// The row so many below or above this offset's, or the last or first.
    pub(crate) fn moved(self, offset: usize, by: isize) -> Row {
        let count = by.unsigned_abs() + 1;
        let row = if by < 0 {
            self.upward(offset).take(count).last()
        } else {
            self.downward(offset).take(count).last()
        };
        row.unwrap_or_else(|| self.at(offset))
    }

    /// The rows of one stretch; at least one.
    fn stretch_at(self, offset: usize) -> Vec<Row> {
        let line = self.text.char_to_line(offset);
        let whole = line_range(self.text, line);
        let row = |characters: Range<usize>, indent| Row {
            line,
            indent: if characters.start == whole.start { 0 } else { indent },
            starts_line: characters.start == whole.start,
            ends_line: characters.end == whole.end,
            characters,
        };
        let Some(width) = self.wrap else { return vec![row(whole.clone(), 0)] };
        let within = (offset - whole.start).min(whole.len().saturating_sub(1));
        let start = whole.start + within / STRETCH * STRETCH;
        let stretch = self.text.slice(start..whole.end.min(start + STRETCH)).to_string();
        let indent = if whole.len() > STRETCH { 0 } else { hanging_indent(&stretch, width) };
        breaks(&stretch, width, indent)
            .into_iter()
            .map(|part| row(start + part.start..start + part.end, indent))
            .collect()
    }
}

/// A line's offsets, without its line feed.
pub(crate) fn line_range(text: &Rope, line: usize) -> Range<usize> {
    let line_feed = usize::from(line + 1 < text.len_lines());
    text.line_to_char(line)..text.line_to_char(line + 1) - line_feed
}

/// How far to set in the later rows of an indented line, so that code keeps its shape.
pub(crate) fn hanging_indent(line: &str, width: usize) -> usize {
    let first = glyphs(line).find(|glyph| glyph.symbol != " ").filter(|glyph| glyph.column > 0);
    first.map_or(0, |glyph| (glyph.column + 2).min(width / 3))
}

/// Cuts one line into ranges of characters that fit `width`, after a space where there is one. All
/// but the first are narrower by `indent`.
pub(crate) fn breaks(line: &str, width: usize, indent: usize) -> Vec<Range<usize>> {
    let (mut parts, mut rest, mut start) = (Vec::new(), line, 0);
    loop {
        let width = if start == 0 { width } else { width - indent };
        let (mut fitting, mut after_space, mut overflows, mut has_word) = (0, None, false, false);
        for glyph in glyphs(rest) {
            overflows = glyph.column + glyph.width > width && fitting > 0;
            if overflows {
                break;
            }
            fitting = glyph.characters.end;
            has_word |= glyph.symbol != " ";
            if glyph.symbol == " " && has_word && glyph.column >= width / 3 {
                after_space = Some(fitting);
            }
        }
        let taken = after_space.filter(|_| overflows).unwrap_or(fitting);
        parts.push(start..start + taken);
        if !overflows {
            return parts;
        }
        start += taken;
        rest = &rest[rest.char_indices().nth(taken).map_or(rest.len(), |(byte, _)| byte)..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_cover_the_text_once_in_both_directions() {
        let source = format!(
            "    one two three\n\n日本語日本語\t\tx\n{}\n{}",
            "ab ".repeat(1500),
            "x".repeat(STRETCH)
        );
        let text = Rope::from_str(&source);
        for wrap in [None, Some(1), Some(9), Some(80)] {
            let rows = Rows { text: &text, wrap };
            let down: Vec<Row> = rows.downward(0).collect();
            let mut up: Vec<Row> = rows.upward(usize::MAX).collect();
            up.reverse();
            assert_eq!(down, up);
            let shown = down.iter().map(|row| {
                format!("{}{}", text.slice(row.characters.clone()), if row.ends_line { "\n" } else { "" })
            });
            assert_eq!(shown.collect::<String>(), format!("{source}\n"));
        }
        assert_eq!(breaks("one two three", 9, 0), [0..8, 8..13]);
    }
}
