//! Finding what an `old_string` that matches nothing was meant to match.

use std::{collections::HashMap, ops::Range};

/// Below this likeness, showing a line would mislead.
const LEAST_LIKENESS: f64 = 0.4;
/// A line that is in more places than this says little about where the text is.
const MOST_PLACES: usize = 32;
const COMPARED_CHARS: usize = 300;

/// The lines of `text`, counted from zero, that are most like `wanted`.
pub(super) fn closest(text: &str, wanted: &str) -> Option<Range<usize>> {
    let [lines, wanted] = [text, wanted].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
    let start = start_by_equal_lines(&lines, &wanted).or_else(|| start_by_likeness(&lines, &wanted))?;
    Some(start..lines.len().min(start + wanted.len()))
}

/// Each wanted line votes, by its length, for every start that would put it on an equal line.
fn start_by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, line) in lines.iter().enumerate() {
        places.entry(line).or_default().push(index);
    }
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (offset, line) in wanted.iter().enumerate() {
        for index in places.get(line).filter(|places| places.len() <= MOST_PLACES).into_iter().flatten() {
            *votes.entry(index.saturating_sub(offset)).or_default() += line.len();
        }
    }
    let whole: usize = wanted.iter().map(|line| line.len()).sum();
    let (start, votes) = votes.into_iter().max_by_key(|&(start, votes)| (votes, usize::MAX - start))?;
    (votes * 4 > whole).then_some(start)
}

fn start_by_likeness(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let cut = |line: &'_ str| line[..line.floor_char_boundary(COMPARED_CHARS)].to_owned();
    let (offset, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    let longest = Some(cut(longest)).filter(|longest| !longest.is_empty())?;
    let likeness = |line: &str| {
        if line.contains(&longest) { 1.0 } else { strsim::sorensen_dice(&cut(line), &longest) }
    };
    let scored = lines.iter().enumerate().rev().map(|(index, line)| (index, likeness(line)));
    let (index, likeness) = scored.max_by(|left, right| left.1.total_cmp(&right.1))?;
    (likeness >= LEAST_LIKENESS).then_some(index.saturating_sub(offset))
}
