//! A diff as a model reads it: short, and with a number on every line.

use std::borrow::Cow;

use selvage_protocol::text::{LineHunk, LineKind, line_hunks};

use crate::answer::{counted, some_of};

const CONTEXT_LINES: usize = 3;
const MOST_LINES: usize = 30;
const MOST_CHARS: usize = 200;
/// Leaves room in a report for other files.
const MOST_BYTES: usize = 8 << 10;

/// Every hunk that fits, and whether anything was left out.
pub(super) fn render(old: &str, new: &str) -> (String, bool) {
    let hunks = line_hunks(old, new, CONTEXT_LINES);
    let (mut lines, mut bytes, mut is_cut) = (Vec::new(), 0, false);
    for (index, hunk) in hunks.iter().enumerate() {
        let shown = render_one(hunk, MOST_BYTES - bytes);
        let is_whole = shown.len() == hunk.lines.len();
        if index > 0 && shown.len() < hunk.lines.len().min(MOST_LINES) {
            let starts: Vec<_> = hunks[index..].iter().map(|hunk| hunk.new.start + 1).collect();
            let count = counted(starts.len(), "more hunk");
            lines.push(format!(
                "(truncated: {count}, from line {}; read_file shows them)",
                some_of(&starts, 20)
            ));
            return (lines.join("\n"), true);
        }
        let missing = counted(hunk.lines.len() - shown.len(), "more line");
        bytes += shown.iter().map(|line| line.len() + 1).sum::<usize>();
        lines.push(hunk.header());
        lines.extend(shown);
        if !is_whole {
            is_cut = true;
            lines.push(format!("(truncated: {missing}; the hunk ends at line {})", hunk.new.end));
        }
    }
    (lines.join("\n"), is_cut)
}

fn render_one(hunk: &LineHunk, mut bytes_left: usize) -> Vec<String> {
    let of_kind = |kind| hunk.lines.iter().filter(move |line| line.kind == kind);
    let first_difference = of_kind(LineKind::Removed)
        .zip(of_kind(LineKind::Added))
        .next()
        .map(|(old, new)| old.text.chars().zip(new.text.chars()).take_while(|(old, new)| old == new).count());
    // A long removal must not crowd out what took its place.
    let not_removed = hunk.lines.len() - of_kind(LineKind::Removed).count();
    let mut removals_left = MOST_LINES.saturating_sub(not_removed).max(MOST_LINES / 3);
    let mut shown = Vec::new();
    for line in &hunk.lines {
        if line.kind == LineKind::Removed {
            let Some(left) = removals_left.checked_sub(1) else { continue };
            removals_left = left;
        }
        let focus = first_difference.filter(|_| line.kind != LineKind::Context).unwrap_or(0);
        let number = line.new.or(line.old).unwrap_or_default() + 1;
        let text = format!("{}{number:>4} {}", line.kind.sign(), shortened(&line.text, focus, MOST_CHARS));
        let Some(left) = bytes_left.checked_sub(text.len() + 1).filter(|_| shown.len() < MOST_LINES) else {
            break;
        };
        bytes_left = left;
        shown.push(text);
    }
    shown
}

/// At most `most` characters of a line, among them the one at `focus`. What some readers take for
/// the end of a line becomes a space, so that a file's text never starts a line of an answer.
pub(crate) fn shortened(line: &str, focus: usize, most: usize) -> Cow<'_, str> {
    let breaks_line =
        |character| matches!(character, '\r' | '\x0b' | '\x0c' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let length = line.chars().count();
    if length <= most {
        return if line.contains(breaks_line) { line.replace(breaks_line, " ").into() } else { line.into() };
    }
    let start = if focus + most / 4 < most { 0 } else { (focus - most / 4).min(length - most) };
    let kept = line.chars().enumerate().skip(start).take(most).map(|(index, character)| {
        let is_cut = (index == start && start > 0) || (index + 1 == start + most && index + 1 < length);
        match character {
            _ if is_cut => '…',
            _ if breaks_line(character) => ' ',
            _ => character,
        }
    });
    kept.collect()
}
