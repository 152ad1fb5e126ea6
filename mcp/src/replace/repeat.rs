//! The repeat guard. A model that loses its place gives the whole file, or the lines around its
//! target, as `new_string`, which would double them.
//!
//! Only lines with words in them count, and each counts once, so braces, blank lines and a row of
//! like statements never add up to a refusal.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use selvage_protocol::text::{LineKind, line_hunks};

/// So many lines copied from anywhere are more than one function's likeness to another.
const LONG_STRETCH: usize = 10;
/// So many are enough when they are the very lines next to the match, or nearly all of the file.
const SHORT_STRETCH: usize = 3;

/// A line's index, and its text without indentation.
type Line<'a> = (usize, &'a str);

/// The lines of `text`, counted from zero, that replacing the bytes `matched` with `new` would double.
pub(super) fn pasted_back(text: &str, matched: Range<usize>, new: &str) -> Option<Range<usize>> {
    let old = &text[matched.clone()];
    let (first, last) = (
        super::line_of(text, matched.start),
        super::line_of(text, text.floor_char_boundary(matched.end - 1)),
    );
    let outside: Vec<Line> = telling(text).filter(|(index, _)| !(first..=last).contains(index)).collect();
    if distinct(&outside) >= 2 && new.contains(text.trim()) {
        return span(&outside);
    }

    let hunks = line_hunks(old, new, 0);
    let changed = hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.kind == LineKind::Added);
    let added: HashSet<usize> = changed.filter_map(|line| line.new).collect();
    let new_lines: Vec<Line> = telling(new).collect();
    let stretches = stretches(&outside, &new_lines, &added);

    let above = outside.partition_point(|(index, _)| *index < first);
    let echoes_neighbours = |stretch: &Stretch| {
        (stretch.in_new.start == 0 && stretch.outside.end == above)
            || (stretch.in_new.end == new_lines.len() && stretch.outside.start == above)
    };
    for stretch in &stretches {
        let lines = &outside[stretch.outside.clone()];
        if distinct(lines) >= if echoes_neighbours(stretch) { SHORT_STRETCH } else { LONG_STRETCH } {
            return span(lines);
        }
    }
    let mut copied: Vec<Line> =
        stretches.iter().flat_map(|it| &outside[it.outside.clone()]).copied().collect();
    copied.sort_unstable();
    let is_most_of_file =
        distinct(&copied) >= SHORT_STRETCH && distinct(&copied) * 5 >= distinct(&outside) * 4;
    span(&copied).filter(|_| is_most_of_file)
}

/// Lines that follow one another both in the file and in `new_string`.
struct Stretch {
    outside: Range<usize>,
    in_new: Range<usize>,
}

fn stretches(outside: &[Line], new: &[Line], added: &HashSet<usize>) -> Vec<Stretch> {
    let pair = |lines: &'_ [Line]| (lines[0].1.to_owned(), lines[1].1.to_owned());
    let pairs: HashMap<_, usize> = outside.windows(2).map(pair).zip(0..).collect();
    let (mut stretches, mut at) = (Vec::new(), 0);
    while at + 1 < new.len() {
        let start = pairs.get(&pair(&new[at..])).copied().unwrap_or(outside.len());
        let is_copy = |(theirs, ours): &(&Line, &Line)| theirs.1 == ours.1 && added.contains(&ours.0);
        let length = outside[start..].iter().zip(&new[at..]).take_while(is_copy).count();
        if length >= 2 {
            stretches.push(Stretch { outside: start..start + length, in_new: at..at + length });
        }
        at += length.max(1);
    }
    stretches
}

fn telling(text: &str) -> impl Iterator<Item = Line<'_>> {
    const CLOSERS: [&str; 8] = ["end", "else", "done", "esac", "endif", "break", "return", "pass"];
    text.lines().map(str::trim).enumerate().filter(|(_, line)| {
        let words = line.trim_matches(|character: char| !character.is_alphanumeric());
        words.chars().nth(2).is_some() && !CLOSERS.contains(&words) && !line.starts_with("</")
    })
}

fn distinct(lines: &[Line]) -> usize {
    lines.iter().map(|(_, line)| line).collect::<HashSet<_>>().len()
}

fn span(lines: &[Line]) -> Option<Range<usize>> {
    Some(lines.first()?.0..lines.last()?.0 + 1)
}
