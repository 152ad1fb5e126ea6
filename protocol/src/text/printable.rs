//! Making text from the room safe to print.

use std::borrow::Cow;

/// The text with each control or bidirectional character replaced by a visible stand-in.
///
/// ASCII controls, line feed and tab included, become their pictures (`␛`), and the others `�`.
/// Each character stays one character, so character offsets still hold.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.chars().all(|character| stand_in(character).is_none()) {
        return Cow::Borrowed(text);
    }
    let visible = |character| stand_in(character).unwrap_or(character);
    Cow::Owned(text.chars().map(visible).collect())
}

fn stand_in(character: char) -> Option<char> {
    match character {
        '\0'..='\x1f' => char::from_u32(u32::from('␀') + u32::from(character)),
        '\x7f' => Some('␡'),
        '\u{80}'..='\u{9f}'
        | '\u{61c}'
        | '\u{200e}'..='\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}' => Some(char::REPLACEMENT_CHARACTER),
        _ => None,
    }
}
