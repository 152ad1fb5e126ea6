//! `edit_file` as a pure function: from a text and two strings to an edit, or to why there is none.

mod closest;
mod repeat;
#[cfg(test)]
mod tests;

use std::ops::Range;

use selvage_protocol::text::{CharOffset, Delta, Hunk};

use crate::answer::{Cause, Failure, some_of};

const NAMED_MATCHES: usize = 10;

/// The smallest edit that replaces `old` with `new`, and how many places that is.
pub(crate) fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<(Delta, usize), Failure> {
    if old.is_empty() {
        return Err(Cause::BadChange.because(
            "old_string is empty; give the text to replace, or use write_file for a new or empty file",
        ));
    }
    let (old, new) = in_endings_of(text, old, new);
    let starts: Vec<usize> = text.match_indices(&old).map(|(start, _)| start).collect();
    let Some(&first) = starts.first() else { return Err(absent(text, &old, &new)) };
    if !all {
        check_unique(text, &old, &starts)?;
    }
    if let Some(lines) = repeat::pasted_back(text, first..first + old.len(), &new) {
        return Err(Cause::BadChange.because(format!(
            "new_string repeats {} of the file, outside old_string, so the file would hold that text twice. \
             Give only what replaces old_string; to replace the whole file, or to repeat text on purpose, \
             use write_file",
            line_span(lines),
        )));
    }

    let within = Delta::between(&old, &new);
    let (mut hunks, mut byte, mut character) = (Vec::new(), 0, 0);
    let inserted: usize = within.hunks().iter().map(|hunk| hunk.insert.len()).sum();
    crate::session::check_size(inserted.saturating_mul(starts.len()))?;
    for &start in &starts {
        character += text[byte..start].chars().count();
        byte = start;
        let shifted = |hunk: &Hunk| Hunk { at: CharOffset(character + hunk.at.0), ..hunk.clone() };
        hunks.extend(within.hunks().iter().map(shifted));
    }
    Ok((Delta::from_hunks(hunks), starts.len()))
}

/// The room's text has LF endings, unless another client put CRLF there. Either spelling matches.
fn in_endings_of(text: &str, old: &str, new: &str) -> (String, String) {
    let [old, new] = [old, new].map(|part| part.replace("\r\n", "\n"));
    let [old_crlf, new_crlf] = [&old, &new].map(|part| part.replace('\n', "\r\n"));
    if text.contains("\r\n") && text.contains(&old_crlf) { (old_crlf, new_crlf) } else { (old, new) }
}

fn check_unique(text: &str, old: &str, starts: &[usize]) -> Result<(), Failure> {
    // `starts` leaves out matches that overlap an earlier one, and those are just as ambiguous.
    let past_first = starts[0] + old.chars().next().map_or(0, char::len_utf8);
    let Some(second) = text[past_first..].find(old) else { return Ok(()) };
    let overlapping = [starts[0], past_first + second];
    let starts = if starts.len() > 1 { starts } else { &overlapping };
    let mut lines: Vec<_> =
        starts.iter().take(NAMED_MATCHES).map(|&start| line_of(text, start) + 1).collect();
    lines.dedup();
    Err(Cause::BadChange.because(format!(
        "old_string matches {} times (at line {}{}); add the text around the one that you mean, or set \
         replace_all",
        starts.len(),
        some_of(&lines, NAMED_MATCHES),
        if starts.len() > NAMED_MATCHES { ", …" } else { "" },
    )))
}

fn absent(text: &str, old: &str, new: &str) -> Failure {
    let mut detail =
        "old_string was not found; someone may have changed the file since you read it.".to_owned();
    if let Some(start) = text.find(new).filter(|_| new.trim().len() >= 12) {
        detail += &format!(" new_string is already there, at line {}.", line_of(text, start) + 1);
    }
    let Some(lines) = closest::closest(text, old) else {
        return Cause::BadChange.because(detail + " Nothing in it is close; call read_file");
    };
    let found: Vec<&str> = text.lines().skip(lines.start).take(lines.len()).collect();
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let is_spacing = squeezed(&found.concat()).contains(&squeezed(old));
    let how = if is_spacing { ", which differs only in white space" } else { "" };
    Cause::BadChange
        .because(format!("{detail} The closest match is {}{how}:", line_span(lines.clone())))
        .showing(numbered(text, lines))
}

/// These lines, counted from zero, each after its number and a tab. Too many are cut.
pub(crate) fn numbered(text: &str, lines: Range<usize>) -> String {
    const MOST_LINES: usize = 60;
    const MOST_CHARS: usize = 500;
    let chosen = text.lines().enumerate().skip(lines.start).take(lines.len().min(MOST_LINES));
    let mut shown: Vec<_> = chosen
        .map(|(index, line)| format!("{:>4}\t{}", index + 1, crate::changes::shortened(line, 0, MOST_CHARS)))
        .collect();
    if lines.len() > MOST_LINES {
        shown.push(format!("(truncated: {} more lines)", lines.len() - MOST_LINES));
    }
    shown.join("\n")
}

fn line_of(text: &str, byte: usize) -> usize {
    text[..byte].matches('\n').count()
}

fn line_span(lines: Range<usize>) -> String {
    match lines.len() {
        0 | 1 => format!("line {}", lines.start + 1),
        _ => format!("lines {}-{}", lines.start + 1, lines.end),
    }
}
