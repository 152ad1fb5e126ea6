//! The commas and keys of JSON text, which may have comments.

use std::borrow::Cow;

use foldhash::HashSet;
use serde::de::IgnoredAny;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// White space or a byte order mark.
    Blank,
    Comment,
    Open,
    Close,
    Comma,
    Colon,
    /// A string, a number or a bare word.
    Scalar,
}

/// Cuts any text into tokens, which together are the text again.
fn tokens(mut rest: &str) -> impl Iterator<Item = (Kind, &str)> {
    let is_blank = |character| matches!(character, ' ' | '\t' | '\r' | '\n' | '\u{feff}');
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let (kind, length) = match first {
            '{' | '[' => (Kind::Open, Some(1)),
            '}' | ']' => (Kind::Close, Some(1)),
            ',' => (Kind::Comma, Some(1)),
            ':' => (Kind::Colon, Some(1)),
            '"' => (Kind::Scalar, string_length(rest)),
            '/' if rest.starts_with("//") => (Kind::Comment, rest.find('\n')),
            '/' if rest.starts_with("/*") => match rest[2..].find("*/") {
                Some(end) => (Kind::Comment, Some(end + 4)),
                None => (Kind::Scalar, None),
            },
            _ if is_blank(first) => (Kind::Blank, rest.find(|it| !is_blank(it))),
            _ => {
                let end = rest[first.len_utf8()..].find(|it| is_blank(it) || "{}[],:\"/".contains(it));
                (Kind::Scalar, end.map(|end| end + first.len_utf8()))
            }
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        Some((kind, token))
    })
}

fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let end = text.bytes().skip(1).position(|byte| {
        let ends = byte == b'\n' || byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    });
    end.map(|end| end + 2)
}

pub(super) fn parses(text: &str) -> bool {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // Python writes these three into notebooks, and reads them back.
    let plain = tokens(text).map(|token| match token {
        (Kind::Comment, _) => " ",
        (_, "NaN" | "Infinity" | "-Infinity") => "null",
        (_, token) => token,
    });
    serde_json::from_str::<IgnoredAny>(&plain.collect::<String>()).is_ok()
}

pub(super) fn repeats_a_key(text: &str) -> bool {
    let mut keys = HashSet::default();
    // Each open bracket by its place among the tokens.
    let (mut open, mut last_scalar) = (Vec::new(), "");
    tokens(text).enumerate().any(|(at, (kind, token))| {
        match kind {
            Kind::Open => open.push(at),
            Kind::Close => drop(open.pop()),
            Kind::Scalar => last_scalar = token,
            Kind::Colon => {
                let key = match serde_json::from_str::<&str>(last_scalar) {
                    Ok(key) => Cow::Borrowed(key),
                    Err(_) => serde_json::from_str(last_scalar).map_or(last_scalar.into(), Cow::Owned),
                };
                return !keys.insert((open.last().copied(), key));
            }
            Kind::Blank | Kind::Comment | Kind::Comma => {}
        }
        false
    })
}

/// The text without each comma that stands between a value and the end of its line.
pub(super) fn without_final_commas(text: &str) -> String {
    let mut bare = String::with_capacity(text.len());
    let (mut at, mut previous) = (0, Kind::Blank);
    for (kind, token) in tokens(text) {
        at += token.len();
        let follows_value = matches!(previous, Kind::Scalar | Kind::Close);
        if !(kind == Kind::Comma && follows_value && text[at..].starts_with(['\r', '\n'])) {
            bare.push_str(token);
        }
        previous = kind;
    }
    bare
}

/// The text with a comma between each two values, and nowhere else.
pub(super) fn with_commas_mended(text: &str) -> String {
    let mut mended = String::with_capacity(text.len() + text.len() / 8);
    // What has come since the last token that counts, and where its comma is.
    let (mut between, mut comma) = (String::new(), None);
    let mut follows_value = false;
    for (kind, token) in tokens(text) {
        match kind {
            Kind::Blank | Kind::Comment => between.push_str(token),
            Kind::Comma => comma = comma.or(Some(between.len())),
            _ => {
                if follows_value && matches!(kind, Kind::Scalar | Kind::Open) {
                    between.insert(comma.unwrap_or(0), ',');
                }
                mended.extend([&between, token]);
                between.clear();
                (comma, follows_value) = (None, matches!(kind, Kind::Scalar | Kind::Close));
            }
        }
    }
    mended + &between
}
