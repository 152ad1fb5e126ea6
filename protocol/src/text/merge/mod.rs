//! Three-way merging that loses nothing and counts a shared change once.
//!
//! Two diffs against the base are not enough, because each may put the same change in a different
//! place. So `regions` also compares the two sides with each other, and cuts the texts only where
//! all three comparisons agree: by lines, then by words. A region in which one side's changes
//! include the other's takes that side. In what is left, `collisions` interleaves the edits, and
//! `union` decides what to keep of two that meet.

mod collisions;
mod regions;
#[cfg(test)]
mod tests;
mod union;

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;

use foldhash::HashSet;

use serde::{Deserialize, Serialize};

use super::{Delta, align, printable};

/// The outcome of [`merge`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Merged {
    /// Turns `ours` into the merged text.
    pub delta: Delta,
    /// Where both sides changed the same text differently. The merged text holds both changes.
    pub overlaps: Vec<Overlap>,
}

/// Lines that both sides changed, counted from zero, the end excluded. Neither range is empty.
///
/// It displays our lines as a person counts them: `line 3` or `lines 3-5`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overlap {
    /// The lines in `ours`.
    pub ours: Range<usize>,
    /// The lines in `theirs`.
    pub theirs: Range<usize>,
}

/// Brings the changes from `base` to `theirs` into `ours`, the room's text.
///
/// Changes to different words never overlap. A change that both made counts once, as does an
/// insertion that the other side's extends or contains, so merging the same text twice is harmless.
pub fn merge(base: &str, ours: &str, theirs: &str) -> Merged {
    let merger = Merger::run(base, ours, theirs);
    Merged { delta: Delta::between(ours, &merger.text), overlaps: merger.overlaps() }
}

/// The text of [`merge`], with Git's conflict markers around the lines of each overlap. `labels`
/// name our side and theirs.
pub fn merge_with_markers(
    base: &str,
    ours: &str,
    theirs: &str,
    labels: (&str, &str),
) -> (String, Vec<Overlap>) {
    let merger = Merger::run(base, ours, theirs);
    let openings = [format!("<<<<<<< {}\n", printable(labels.0)), "=======\n".to_owned()];
    let is_whole_lines = |side: &String| side.is_empty() || side.ends_with('\n');
    let (mut marked, mut at) = (String::new(), 0);
    let mut conflicts = merger.conflicts.iter().peekable();
    while let Some(first) = conflicts.peek() {
        let before = &merger.text[at..first.merged.start];
        let whole_lines = before.rfind('\n').map_or(0, |end| end + 1);
        marked.push_str(&before[..whole_lines]);
        at += whole_lines;
        let mut sides = [String::new(), String::new()];
        loop {
            let next = conflicts.peek();
            let clean = &merger.text[at..next.map_or(merger.text.len(), |it| it.merged.start)];
            let line_end = clean.find('\n').map(|end| end + 1);
            let clean = &clean[..line_end.unwrap_or(clean.len())];
            sides.iter_mut().for_each(|side| side.push_str(clean));
            at += clean.len();
            let Some(conflict) = conflicts.next_if(|_| line_end.is_none()) else {
                break;
            };
            sides[0].push_str(&ours[conflict.ours.clone()]);
            sides[1].push_str(&theirs[conflict.theirs.clone()]);
            at = conflict.merged.end;
            if sides.iter().all(is_whole_lines) {
                break;
            }
        }
        for (opening, side) in openings.iter().zip(&sides) {
            let ending = if is_whole_lines(side) { "" } else { "\n" };
            marked.extend([opening.as_str(), side, ending]);
        }
        marked.extend([">>>>>>> ", &printable(labels.1), "\n"]);
    }
    marked.push_str(&merger.text[at..]);
    (marked, merger.overlaps())
}

impl fmt::Display for Overlap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ours.len() {
            0 | 1 => write!(formatter, "line {}", self.ours.end),
            _ => write!(formatter, "lines {}-{}", self.ours.start + 1, self.ours.end),
        }
    }
}

/// A merge under way, writing the merged text from left to right.
struct Merger<'a> {
    /// The base, ours and theirs; a [`Region`] has the same order.
    texts: [&'a str; 3],
    base_words: OnceCell<HashSet<&'a str>>,
    text: String,
    conflicts: Vec<Conflict>,
}

/// Corresponding byte ranges of the base, ours and theirs.
type Region = [Range<usize>; 3];

/// An overlap, in bytes.
struct Conflict {
    ours: Range<usize>,
    theirs: Range<usize>,
    merged: Range<usize>,
}

impl<'a> Merger<'a> {
    fn run(base: &'a str, ours: &'a str, theirs: &'a str) -> Self {
        let texts = [base, ours, theirs];
        let mut merger = Self {
            texts,
            base_words: OnceCell::new(),
            text: String::with_capacity(ours.len()),
            conflicts: Vec::new(),
        };
        merger.merge_region(&texts.map(|text| 0..text.len()), regions::Grain::Lines);
        merger
    }

    fn slices(&self, region: &Region) -> [&'a str; 3] {
        [0, 1, 2].map(|side| &self.texts[side][region[side].clone()])
    }

    /// Whether a text has a word that the base lacks, which two sides seldom add by chance.
    fn is_novel(&self, text: &str) -> bool {
        let collect = || align::words(self.texts[0]).into_iter().collect();
        let known = self.base_words.get_or_init(collect);
        let mut words = align::words(text).into_iter();
        words.any(|word| align::has_words(word) && !known.contains(word))
    }

    fn overlaps(&self) -> Vec<Overlap> {
        let mut our_lines = line_counter(self.texts[1]);
        let mut their_lines = line_counter(self.texts[2]);
        let mut overlaps: Vec<Overlap> = Vec::new();
        for conflict in &self.conflicts {
            let (ours, theirs) = (our_lines(&conflict.ours), their_lines(&conflict.theirs));
            match overlaps.last_mut() {
                Some(last) if ours.start <= last.ours.end => {
                    (last.ours.end, last.theirs.end) = (ours.end, theirs.end);
                }
                _ => overlaps.push(Overlap { ours, theirs }),
            }
        }
        overlaps
    }
}

/// Turns byte ranges, given in order, into the lines that they touch.
fn line_counter(text: &str) -> impl FnMut(&Range<usize>) -> Range<usize> {
    let (mut byte, mut line) = (0, 0);
    move |range| {
        line += text[byte..range.start].matches('\n').count();
        byte = range.start;
        line..line + text[range.clone()].lines().count().max(1)
    }
}
