//! Places in a text, in the three units that editors and the wire count in.
//!
//! Bytes and UTF-16 units are only ever columns. Conversions clamp, as editors do.

use ropey::{Rope, RopeSlice};
use serde::{Deserialize, Serialize};

macro_rules! offset {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub usize);
    };
}

offset! {
    /// A place counted in Unicode scalar values, the unit of every edit.
    CharOffset
}
offset! {
    /// A place counted in UTF-8 bytes.
    ByteOffset
}
offset! {
    /// A place counted in UTF-16 code units.
    Utf16Offset
}

/// A line and a column, both from zero. The column's type says what it counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineColumn<Column> {
    /// How many line feeds come before the place.
    pub line: usize,
    /// The distance from the start of the line.
    pub column: Column,
}

impl CharOffset {
    /// The line and character column of this place, or of the text's end if it lies beyond.
    pub fn to_line_char(self, text: &Rope) -> LineColumn<CharOffset> {
        self.to_line_column(text, |start| CharOffset(start.len_chars()))
    }

    /// The line and byte column of this place, or of the text's end if it lies beyond.
    pub fn to_line_byte(self, text: &Rope) -> LineColumn<ByteOffset> {
        self.to_line_column(text, |start| ByteOffset(start.len_bytes()))
    }

    /// The line and UTF-16 column of this place, or of the text's end if it lies beyond.
    pub fn to_line_utf16(self, text: &Rope) -> LineColumn<Utf16Offset> {
        self.to_line_column(text, |start| Utf16Offset(start.len_utf16_cu()))
    }

    /// The place at a character column. A column past its line means the end of the line, and a
    /// line past the text means the end of the text.
    pub fn from_line_char(text: &Rope, line: usize, column: CharOffset) -> Self {
        Self::within_line(text, line, |content| column.0.min(content.len_chars()))
    }

    /// Like [`Self::from_line_char`] for a byte column. Inside a character it rounds down.
    pub fn from_line_byte(text: &Rope, line: usize, column: ByteOffset) -> Self {
        Self::within_line(text, line, |content| content.byte_to_char(column.0.min(content.len_bytes())))
    }

    /// Like [`Self::from_line_char`] for a UTF-16 column. Inside a character it rounds down.
    pub fn from_line_utf16(text: &Rope, line: usize, column: Utf16Offset) -> Self {
        Self::within_line(text, line, |content| {
            content.utf16_cu_to_char(column.0.min(content.len_utf16_cu()))
        })
    }

    fn to_line_column<Column>(
        self,
        text: &Rope,
        measure: impl FnOnce(RopeSlice) -> Column,
    ) -> LineColumn<Column> {
        let at = self.0.min(text.len_chars());
        let line = text.char_to_line(at);
        let column = measure(text.slice(text.line_to_char(line)..at));
        LineColumn { line, column }
    }

    fn within_line(text: &Rope, line: usize, column: impl FnOnce(RopeSlice) -> usize) -> Self {
        if line >= text.len_lines() {
            return Self(text.len_chars());
        }
        let start = text.line_to_char(line);
        let line_feed = usize::from(line + 1 < text.len_lines());
        let end = text.line_to_char(line + 1) - line_feed;
        Self(start + column(text.slice(start..end)))
    }
}
