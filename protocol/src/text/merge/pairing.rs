//! Splitting a changed block into the lines that were edited, inserted and deleted.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::FixedState;

use super::lines::{BASE, Edit, Versions, is_blank, open_brackets};
use crate::text::align::{Change, has_words, words};
use crate::text::matching::anchors;

/// Every line is compared with every other only if one of the blocks has at most this many.
const COMPARED_IN_FULL: usize = 48;

/// The score of two lines that differ only in white space.
const SAME: u32 = 1000;

/// A line of the old block and one of the new.
type Pair = (usize, usize);

/// The smallest edits that make up `edit` and can each be taken without the others.
pub(super) fn split(versions: &Versions, edit: &Edit) -> Vec<Edit> {
    let old = &versions[BASE].lines[edit.old.clone()];
    let new = &versions[edit.side].lines[edit.new.clone()];
    if old.is_empty() || new.is_empty() || old.len() + new.len() == 2 {
        return vec![edit.clone()];
    }
    let [old_breaks, new_breaks] = [old, new].map(Breaks::new);
    let end = (old.len(), new.len());
    let cuts = similar_lines(old, new).into_iter().flat_map(|(old, new)| [(old, new), (old + 1, new + 1)]);
    let mut cuts: Vec<Pair> = cuts
        .filter(|&(old, new)| {
            old_breaks.depths[old] == new_breaks.depths[new]
                && !old_breaks.is_joined_in(old, &new_breaks)
                && !new_breaks.is_joined_in(new, &old_breaks)
        })
        .collect();
    cuts.insert(0, (0, 0));
    cuts.push(end);
    cuts.dedup();
    let piece = |cut: &[Pair]| Edit {
        side: edit.side,
        old: edit.old.start + cut[0].0..edit.old.start + cut[1].0,
        new: edit.new.start + cut[0].1..edit.new.start + cut[1].1,
    };
    cuts.windows(2).map(piece).collect()
}

/// What surrounds each line break of a block, to tell where text was wrapped anew.
struct Breaks<'a> {
    /// The brackets that are open before each line, and after the last.
    depths: Vec<isize>,
    /// The tokens on either side of the start of each line.
    around: Vec<Option<(&'a str, &'a str)>>,
    across_lines: HashSet<(&'a str, &'a str)>,
    within_lines: HashSet<(&'a str, &'a str)>,
}

impl<'a> Breaks<'a> {
    fn new(lines: &[&'a str]) -> Self {
        let (mut depths, mut around, mut within_lines) = (vec![0], Vec::new(), HashSet::default());
        let (mut depth, mut previous) = (0, None);
        for line in lines {
            let tokens = visible_tokens(line);
            within_lines.extend(tokens.windows(2).map(|pair| (pair[0], pair[1])));
            around.push(previous.zip(tokens.first().copied()));
            previous = tokens.last().copied();
            depth += open_brackets(line);
            depths.push(depth);
        }
        Self { depths, across_lines: around.iter().flatten().copied().collect(), around, within_lines }
    }

    /// Whether `other` has on one line what the start of `line` parts here.
    fn is_joined_in(&self, line: usize, other: &Self) -> bool {
        let pair = self.around.get(line).copied().flatten();
        pair.is_some_and(|pair| other.within_lines.contains(&pair) && !other.across_lines.contains(&pair))
    }
}

fn visible_tokens(line: &str) -> Vec<&str> {
    let mut tokens = words(line);
    tokens.retain(|token| !is_blank(token));
    tokens
}

/// A line, ready to be compared with many others.
struct Profile<'a> {
    trimmed: &'a str,
    /// The hash of each token in lower case, and its length, sorted.
    tokens: Vec<(u64, usize)>,
    length: usize,
    has_words: bool,
}

impl<'a> Profile<'a> {
    fn new(line: &'a str) -> Self {
        let lower = line.to_lowercase();
        let hashed = |token: &str| (FixedState::default().hash_one(token), token.len());
        let mut tokens: Vec<_> = visible_tokens(&lower).into_iter().map(hashed).collect();
        tokens.sort_unstable();
        let length = tokens.iter().map(|token| token.1).sum();
        Self { trimmed: line.trim(), tokens, length, has_words: has_words(line) }
    }

    /// How alike two lines are, up to [`SAME`], or zero if one is hardly an edit of the other.
    fn likeness(&self, other: &Self) -> u32 {
        let (shorter, both) = (self.length.min(other.length), self.length + other.length);
        if shorter == 0 {
            return u32::from(both == 0);
        }
        let (mut left, mut right, mut in_tokens) = (0, 0, 0);
        while let (Some(ours), Some(theirs)) = (self.tokens.get(left), other.tokens.get(right)) {
            let order = ours.cmp(theirs);
            in_tokens += if order == Ordering::Equal { ours.1 } else { 0 };
            left += usize::from(order.is_le());
            right += usize::from(order.is_ge());
        }
        let middle = Change::whole(self.trimmed, other.trimmed).trimmed(self.trimmed, other.trimmed);
        let shared = in_tokens.max(self.length.saturating_sub(middle.old.len())).min(shorter);
        let is_extended = shared == shorter && self.has_words && other.has_words;
        if shared * 4 >= both || is_extended { (shared * 2 * SAME as usize / both).max(1) as u32 } else { 0 }
    }
}

/// The lines of `new` that are edits of lines of `old`, in order.
pub(super) fn similar_lines(old: &[&str], new: &[&str]) -> Vec<Pair> {
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(|line| Profile::new(line))));
    let is_small = |old: &[Profile], new: &[Profile]| old.len().min(new.len()) <= COMPARED_IN_FULL;
    if is_small(&old, &new) {
        return best_pairs(&old, &new);
    }
    let mut pairs = Vec::new();
    let mut from = (0, 0);
    for to in lines_with_a_unique_token(&old, &new).into_iter().chain([(old.len(), new.len())]) {
        let (old, new) = (&old[from.0..to.0], &new[from.1..to.1]);
        let between = if is_small(old, new) {
            best_pairs(old, new)
        } else if old.len() == new.len() && old.iter().zip(new).all(|(old, new)| old.likeness(new) > 0) {
            (0..old.len()).map(|line| (line, line)).collect()
        } else {
            Vec::new()
        };
        pairs.extend(between.into_iter().map(|pair| (from.0 + pair.0, from.1 + pair.1)));
        pairs.push(to);
        from = (to.0 + 1, to.1 + 1);
    }
    pairs.pop();
    pairs
}

/// Similar lines, in order, that share a token which no other line has.
fn lines_with_a_unique_token(old: &[Profile], new: &[Profile]) -> Vec<Pair> {
    let [(old_lines, old_tokens), (new_lines, new_tokens)] = [old, new].map(|profiles| {
        let lines = profiles.iter().enumerate();
        let tokens = lines.flat_map(|(line, profile)| profile.tokens.iter().map(move |it| (line, it.0)));
        tokens.collect::<(Vec<usize>, Vec<u64>)>()
    });
    let found = anchors(&old_tokens, &new_tokens, 1).into_iter();
    let mut pairs: Vec<Pair> = found.map(|(old, new)| (old_lines[old], new_lines[new])).collect();
    pairs.dedup_by(|next, kept| next.0 == kept.0 || next.1 == kept.1);
    pairs.retain(|pair| old[pair.0].likeness(&new[pair.1]) > 0);
    pairs
}

/// The pairs, in order, with the greatest likeness in all.
fn best_pairs(old: &[Profile], new: &[Profile]) -> Vec<Pair> {
    let width = new.len() + 1;
    let mut best = vec![0; (old.len() + 1) * width];
    for (row, column) in (0..old.len()).rev().flat_map(|row| (0..new.len()).rev().map(move |it| (row, it))) {
        let at = row * width + column;
        let paired = best[at + width + 1] + old[row].likeness(&new[column]);
        best[at] = paired.max(best[at + width]).max(best[at + 1]);
    }
    let (mut pairs, mut row, mut column) = (Vec::new(), 0, 0);
    while row < old.len() && column < new.len() {
        let at = row * width + column;
        let likeness = old[row].likeness(&new[column]);
        if likeness > 0 && best[at] == best[at + width + 1] + likeness {
            pairs.push((row, column));
            (row, column) = (row + 1, column + 1);
        } else if best[at] == best[at + width] {
            row += 1;
        } else {
            column += 1;
        }
    }
    pairs
}
