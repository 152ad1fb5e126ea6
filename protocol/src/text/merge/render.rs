//! Writing out a merge whose regions are decided.

use std::borrow::Cow;
use std::ops::Range;

use super::lines::{BASE, OURS, THEIRS, Versions, indentation, is_blank, opposite};
use super::resolve::{Outcome, Region};
use crate::text::align::has_words;

/// The merged text with our side of each conflict, and with theirs.
pub(super) struct Draft {
    pub text: String,
    pub other: Option<String>,
    pub marks: Vec<Mark>,
}

/// The lines of a conflict, or of two insertions at one place.
pub(super) struct Mark {
    pub is_conflict: bool,
    pub ours: Range<usize>,
    pub theirs: Range<usize>,
    pub merged: Range<usize>,
}

/// Which versions lacked a final line feed. It is merged by itself, so that adding a line after the
/// last is no edit of that one.
#[derive(Clone, Copy)]
pub(super) struct FinalNewlines {
    ending: &'static str,
    was_missing: [bool; 3],
}

impl FinalNewlines {
    pub(super) fn add(texts: [&str; 3]) -> (Self, [Cow<'_, str>; 3]) {
        let ending = if texts[OURS].contains("\r\n") { "\r\n" } else { "\n" };
        let is_missing = |text: &str| !text.is_empty() && !text.ends_with('\n');
        let ended =
            texts.map(|text| if is_missing(text) { [text, ending].concat().into() } else { text.into() });
        (Self { ending, was_missing: texts.map(is_missing) }, ended)
    }

    /// Ends `text` as version `like` ended, or else as the side that changed the ending.
    pub(super) fn restore(self, mut text: String, like: Option<usize>) -> String {
        let changed = if self.was_missing[OURS] == self.was_missing[BASE] { THEIRS } else { OURS };
        if self.was_missing[like.unwrap_or(changed)] {
            let rest = text.strip_suffix(self.ending).or(text.strip_suffix('\n'));
            text.truncate(rest.map_or(text.len(), str::len));
        }
        text
    }
}

impl Draft {
    pub(super) fn clean(text: String) -> Self {
        Self { text, other: None, marks: Vec::new() }
    }

    pub(super) fn new(versions: &Versions, regions: &[Region], newlines: FinalNewlines) -> Self {
        let is_conflict = |region: &Region| region.outcome == Outcome::Conflict;
        let ends_in_conflict = regions
            .last()
            .is_some_and(|last| is_conflict(last) && last.lines[BASE].end == versions[BASE].len());
        let write = |side| {
            let (text, marks) = write(versions, regions, side);
            (newlines.restore(text, ends_in_conflict.then_some(side)), marks)
        };
        let (text, marks) = write(OURS);
        Self { text, marks, other: regions.iter().any(is_conflict).then(|| write(THEIRS).0) }
    }
}

/// The text with `side` in each conflict.
fn write(versions: &Versions, regions: &[Region], side: usize) -> (String, Vec<Mark>) {
    let (mut text, mut marks) = (String::new(), Vec::<Mark>::new());
    let (mut at, mut line, mut follows_conflict) = (0, 0, false);
    for (index, Region { lines, outcome }) in regions.iter().enumerate() {
        let unchanged = at..lines[BASE].start;
        let between = versions[BASE].text(&unchanged);
        let written: Cow<str> = match outcome {
            Outcome::Take(side) => versions[*side].text(&lines[*side]).into(),
            Outcome::Combined(text) | Outcome::BothKept(text) => text.into(),
            Outcome::Conflict => side_of_conflict(versions, regions, index, side),
        };
        text.extend([between, &written]);
        let start = line + unchanged.len();
        (at, line) = (lines[BASE].end, start + written.matches('\n').count());
        let is_conflict = *outcome == Outcome::Conflict;
        let [_, ours, theirs] = lines.clone();
        match marks.last_mut() {
            Some(last) if is_conflict && follows_conflict && !has_words(between) => {
                (last.ours.end, last.theirs.end, last.merged.end) = (ours.end, theirs.end, line);
            }
            _ if is_conflict || matches!(outcome, Outcome::BothKept(_)) => {
                marks.push(Mark { is_conflict, ours, theirs, merged: start..line });
            }
            _ => {}
        }
        follows_conflict = is_conflict;
    }
    (text + versions[BASE].text(&(at..versions[BASE].len())), marks)
}

/// One side of a conflict. A line in a block that the other side indented anew moves with the block.
fn side_of_conflict<'a>(versions: &Versions<'a>, regions: &[Region], at: usize, side: usize) -> Cow<'a, str> {
    let lines = &regions[at].lines;
    let texts = versions.texts(lines);
    let shift = |texts: [&str; 3]| {
        let [old, new] = [BASE, opposite(side)].map(|version| indentation(texts[version]).len());
        if texts.into_iter().any(is_blank) { std::cmp::Ordering::Equal } else { new.cmp(&old) }
    };
    let moves_too = |near: &Region| {
        let (near_base, base) = (&near.lines[BASE], &lines[BASE]);
        let is_new_header = near_base.is_empty() && near_base.end == base.start && shift(texts).is_gt();
        near.outcome != Outcome::Conflict
            && (near_base.end == base.start || near_base.start == base.end)
            && (is_new_header || shift(versions.texts(&near.lines)) == shift(texts))
    };
    let moves = lines.iter().all(|lines| lines.len() == 1)
        && shift(texts).is_ne()
        && indentation(texts[side]) == indentation(texts[BASE])
        && regions[at.saturating_sub(1)..regions.len().min(at + 2)].iter().any(moves_too);
    match moves {
        true => [indentation(texts[opposite(side)]), texts[side].trim_start()].concat().into(),
        false => texts[side].into(),
    }
}
