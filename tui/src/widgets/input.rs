//! One line of typing.

use crossterm::event::{Event, KeyCode, KeyModifiers};
use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
    style::Style,
};
use unicode_segmentation::UnicodeSegmentation;

use crate::text::{cells, width};

const MAX_BYTES: usize = 16 << 10;

#[derive(Debug, Default)]
pub(crate) struct Input {
    text: String,
    /// In bytes.
    cursor: usize,
}

impl Input {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn insert(&mut self, text: &str) {
        let text = &text[..text.floor_char_boundary(MAX_BYTES.saturating_sub(self.text.len()))];
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
    }

    /// Takes the keys that a shell's prompt would, and pasted text.
    pub(crate) fn handle(&mut self, event: &Event) {
        let key = match event {
            Event::Paste(text) => return self.insert(&text.replace("\r\n", "\n").replace('\r', "\n")),
            Event::Key(key) => key,
            _ => return,
        };
        let (before, after) = self.text.split_at(self.cursor);
        let previous = self.cursor - before.graphemes(true).next_back().map_or(0, str::len);
        let next = self.cursor + after.graphemes(true).next().map_or(0, str::len);
        let word_start =
            before.trim_end().trim_end_matches(|character: char| !character.is_whitespace()).len();
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char(character), false) => self.insert(character.encode_utf8(&mut [0; 4])),
            (KeyCode::Left, _) => self.cursor = previous,
            (KeyCode::Right, _) => self.cursor = next,
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => self.cursor = 0,
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => self.cursor = self.text.len(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => self.delete(previous, self.cursor),
            (KeyCode::Delete, _) => self.delete(self.cursor, next),
            (KeyCode::Char('w'), true) => self.delete(word_start, self.cursor),
            (KeyCode::Char('u'), true) => self.delete(0, self.cursor),
            (KeyCode::Char('k'), true) => self.delete(self.cursor, self.text.len()),
            _ => {}
        }
    }

    /// Answers where the terminal's cursor belongs.
    pub(crate) fn draw(&self, buffer: &mut Buffer, area: Rect) -> Option<Position> {
        let last_column = usize::from(area.width).checked_sub(1).filter(|_| area.height > 0)?;
        let column = width(&self.text[..self.cursor]);
        cells::paint(buffer, area, &self.text, column.saturating_sub(last_column), |_| Style::new());
        Some(Position::new(area.x + column.min(last_column) as u16, area.y))
    }

    fn delete(&mut self, from: usize, to: usize) {
        self.text.drain(from..to);
        self.cursor = from;
    }
}
