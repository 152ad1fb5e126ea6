//! Merging changes to the same lines, by words that white space separates. A word is taken whole
//! from one version, and the white space between words is merged by itself.

use std::ops::Range;

use super::lines::{BASE, OURS, THEIRS};
use super::resolve::Outcome;
use crate::text::align::{Change, differing_tokens};

/// A text as words, with the gap before each and one more after the last.
struct Words<'a> {
    text: &'a str,
    words: Vec<&'a str>,
    starts: Vec<usize>,
    gaps: Vec<&'a str>,
}

/// One side's replacement of some words of the base.
struct Edit<'a> {
    side: usize,
    old: Range<usize>,
    new: &'a [&'a str],
    /// The new words with the gaps between them.
    text: &'a str,
    /// For an insertion, the gap that it brings along.
    own_gap: &'a str,
    /// Whether the base's gap at this place stays in front.
    keeps_gap_before: bool,
}

/// The merged lines, unless the sides changed the same word or gap differently.
pub(super) fn merge(texts: [&str; 3]) -> Option<Outcome> {
    let versions = texts.map(Words::new);
    let base = &versions[BASE];
    if versions.iter().any(|version| version.words.is_empty()) {
        return None;
    }
    let changes = [OURS, THEIRS].map(|side| differing_tokens(&base.words, &versions[side].words));
    // What a rewritten block shares with the old one is chance, and no place for another's edit.
    let is_rewrite = |changes: &Vec<Change>| {
        changes.iter().map(|change| change.old.len()).sum::<usize>() * 2 > base.words.len()
    };
    let is_one_line = texts.iter().all(|text| text.lines().nth(1).is_none());
    if !is_one_line && changes.iter().any(is_rewrite) && !changes.iter().any(Vec::is_empty) {
        return None;
    }
    let mut gaps = base.gaps.clone();
    let mut edits = Vec::new();
    for (side, changes) in [OURS, THEIRS].into_iter().zip(changes) {
        let own_gaps = read_side(base, &versions[side], side, changes, &mut edits);
        for ((merged, own), old) in gaps.iter_mut().zip(own_gaps).zip(&base.gaps) {
            if own != *old && *merged != *old && *merged != own {
                return None;
            } else if own != *old {
                *merged = own;
            }
        }
    }
    edits.sort_by_key(|edit| (edit.old.start, edit.old.end, edit.keeps_gap_before, edit.side));
    edits.dedup_by(|next, kept| next.old == kept.old && next.new == kept.new);
    if edits.windows(2).any(|pair| collide(base, &pair[0], &pair[1])) {
        return None;
    }
    let text = write(base, &gaps, &edits)?;
    let at_one_place =
        |pair: &[Edit]| pair[0].old == pair[1].old && pair[0].keeps_gap_before == pair[1].keeps_gap_before;
    Some(if edits.windows(2).any(at_one_place) { Outcome::BothKept(text) } else { Outcome::Combined(text) })
}

/// Adds a side's edits, and answers what it has for each gap of the base.
fn read_side<'a>(
    base: &Words<'a>,
    own: &'a Words<'a>,
    side: usize,
    changes: Vec<Change>,
    edits: &mut Vec<Edit<'a>>,
) -> Vec<&'a str> {
    let mut gaps = base.gaps.clone();
    let mut from = (0, 0);
    for Change { old, new } in changes.into_iter().flat_map(word_for_word) {
        if from.0 < old.start {
            gaps[from.0..old.start].copy_from_slice(&own.gaps[from.1..new.start]);
        }
        let (before, after) = (own.gaps[new.start], own.gaps[new.end]);
        let (old_before, old_after) = (base.gaps[old.start], base.gaps[old.end]);
        let mut keeps_gap_before = true;
        if old.is_empty() {
            let likeness = |gap: &str| (breaks_line(gap) == breaks_line(old_before), gap == old_before);
            keeps_gap_before =
                old.start == 0 || old.end < base.words.len() && likeness(before) > likeness(after);
            gaps[old.start] = if keeps_gap_before { before } else { after };
        } else if new.is_empty() {
            keeps_gap_before = before == old_before;
            let is_inner = old.start > 0 && old.end < base.words.len();
            let is_joined =
                is_inner && breaks_line(before) != (breaks_line(old_before) || breaks_line(old_after));
            if is_joined || before != old_before && before != old_after {
                (gaps[old.start], gaps[old.end]) = (before, before);
            } else if old.start == 0 || old.end == base.words.len() {
                gaps[if old.start == 0 { 0 } else { old.end }] = before;
            }
        } else {
            (gaps[old.start], gaps[old.end]) = (before, after);
        }
        from = (old.end + 1, new.end + 1);
        let own_gap = if keeps_gap_before { after } else { before };
        edits.push(Edit { side, old, text: own.span(&new), new: &own.words[new], own_gap, keeps_gap_before });
    }
    gaps[from.0..].copy_from_slice(&own.gaps[from.1..]);
    gaps
}

/// Splits a replacement by as many words into one for each.
fn word_for_word(change: Change) -> Vec<Change> {
    if change.old.len() != change.new.len() {
        return vec![change];
    }
    change.old.zip(change.new).map(|(old, new)| Change { old: old..old + 1, new: new..new + 1 }).collect()
}

fn collide(base: &Words, first: &Edit, second: &Edit) -> bool {
    if first.side == second.side || first.old.end != second.old.start {
        return second.old.start < first.old.end;
    }
    let change = match (first.old.is_empty(), second.old.is_empty()) {
        (true, false) => second,
        (false, true) => first,
        _ => return false,
    };
    // Beside an insertion, a change may hide an insertion of its own, or take the whole line away.
    let is_line_edge = |gap: usize| gap == 0 || breaks_line(base.gaps[gap]);
    change.new.len() > change.old.len()
        || breaks_line(base.span(&change.old))
        || change.new.is_empty() && is_line_edge(change.old.start) && is_line_edge(change.old.end)
}

fn write(base: &Words, gaps: &[&str], edits: &[Edit]) -> Option<String> {
    let mut text = String::new();
    let push = |text: &mut String, gap: &str, words: &str| {
        (text.is_empty() || !gap.is_empty()).then(|| text.extend([gap, words]))
    };
    let (mut at, mut gap) = (0, gaps[0]);
    for edit in edits.iter().map(Some).chain([None]) {
        for word in at..edit.map_or(base.words.len(), |edit| edit.old.start) {
            push(&mut text, gap, base.words[word])?;
            gap = gaps[word + 1];
        }
        let Some(edit) = edit else { break };
        at = edit.old.end;
        if edit.new.is_empty() {
            let keeps_gap_before = match (breaks_line(gap), breaks_line(gaps[at])) {
                _ if text.is_empty() => true,
                _ if at == base.words.len() => false,
                (before, after) if before != after => before,
                _ => edit.keeps_gap_before,
            };
            gap = if keeps_gap_before { gap } else { gaps[at] };
        } else if edit.old.is_empty() && !edit.keeps_gap_before && !text.is_empty() {
            push(&mut text, edit.own_gap, edit.text)?;
        } else {
            push(&mut text, gap, edit.text)?;
            let is_inner_insertion = edit.old.is_empty() && at < base.words.len();
            gap = if is_inner_insertion { edit.own_gap } else { gaps[at] };
        }
    }
    (!text.is_empty() && gap.ends_with('\n')).then(|| text + gap)
}

fn breaks_line(text: &str) -> bool {
    text.contains('\n')
}

impl<'a> Words<'a> {
    fn new(text: &'a str) -> Self {
        let (mut words, mut starts, mut gaps) = (Vec::new(), Vec::new(), Vec::new());
        let mut rest = text;
        loop {
            let (gap, from_word) = rest.split_at(rest.len() - rest.trim_start().len());
            gaps.push(gap);
            let Some(word) = from_word.split_whitespace().next() else {
                return Self { text, words, starts, gaps };
            };
            starts.push(text.len() - from_word.len());
            words.push(word);
            rest = &from_word[word.len()..];
        }
    }

    fn span(&self, words: &Range<usize>) -> &'a str {
        match words.clone().next_back() {
            Some(last) => &self.text[self.starts[words.start]..self.starts[last] + self.words[last].len()],
            None => "",
        }
    }
}
