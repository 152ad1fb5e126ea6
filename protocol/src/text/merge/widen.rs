//! Growing each conflict over the changes that make no sense without it.

use std::ops::Range;

use super::Syntax;
use super::lines::{BASE, OURS, THEIRS, Versions, indentation, is_blank, open_brackets};
use super::resolve::{Outcome, Region};
use crate::text::align::has_words;

/// How many changes away the bracket may be that closes one opened in a conflict.
const FARTHEST_BRACKET: usize = 64;

pub(super) fn widened(versions: &Versions, mut regions: Vec<Region>, syntax: Syntax) -> Vec<Region> {
    // Whether each region is part of one conflict with the one before it.
    let mut joins = vec![false; regions.len()];
    let brackets = Vec::from_iter(regions.iter().map(|region| {
        let [_, ours, theirs] = versions.texts(&region.lines);
        open_brackets(ours) - open_brackets(theirs)
    }));
    let mut done = 0;
    for at in 0..regions.len() {
        if at < done || regions[at].outcome != Outcome::Conflict {
            continue;
        }
        let mut span = at..at + 1;
        if syntax == Syntax::Plain {
            let belongs = |inner: usize, outer: usize| {
                regions[outer].outcome != Outcome::Conflict
                    && is_same_statement(versions, &regions, inner, outer)
            };
            while span.start > done && belongs(span.start, span.start - 1) {
                span.start -= 1;
            }
            while span.end < regions.len() && belongs(span.end - 1, span.end) {
                span.end += 1;
            }
            let farthest = regions.len().min(span.end + FARTHEST_BRACKET);
            while span.end < farthest
                && parts_try_from_handler(versions, &regions[span.start], &regions[span.end])
            {
                span.end += 1;
            }
        }
        let span = balanced(&brackets, span);
        joins[span.start + 1..span.end].fill(true);
        done = span.end;
    }
    let mut joins = joins.into_iter().skip(1);
    regions.dedup_by(|next, kept| {
        let is_joined = joins.next() == Some(true);
        if is_joined {
            kept.outcome = Outcome::Conflict;
            kept.lines.iter_mut().zip(&next.lines).for_each(|(kept, next)| kept.end = next.end);
        }
        is_joined
    });
    regions
}

/// Whether the change `outer` is of one piece with its neighbour `inner`, which is in a conflict.
fn is_same_statement(versions: &Versions, regions: &[Region], inner: usize, outer: usize) -> bool {
    let (first, second) = (&regions[inner.min(outer)], &regions[inner.max(outer)]);
    let between = versions[BASE].text(&(first.lines[BASE].end..second.lines[BASE].start));
    if has_words(between) {
        return false;
    }
    let (inner, outer) = (&regions[inner], &regions[outer]);
    let [above, below, changed] = [first, second, outer].map(|region| versions.texts(&region.lines));
    [OURS, THEIRS].into_iter().filter(|&side| changed[side] != changed[BASE]).any(|side| {
        let depth =
            |texts: [&str; 3]| indentation(texts[if is_blank(texts[side]) { BASE } else { side }]).len();
        let resizes = |region: &Region| region.lines[side].len() != region.lines[BASE].len();
        let is_both_changed = above[side] != above[BASE] && below[side] != below[BASE];
        let is_body_of_above = between.is_empty() && depth(below) > depth(above);
        let is_in_one_block = depth(above).min(depth(below)) > 0;
        let is_rewritten = resizes(inner) || matches!(outer.outcome, Outcome::BothKept(_));
        is_both_changed && resizes(outer) && (is_body_of_above || is_in_one_block && is_rewritten)
    })
}

/// Whether one side alone has, from `first` on, a `try:` whose handler has not come before `next`.
/// Of the blocks that indentation marks, only this one needs what follows it, as a bracket does.
fn parts_try_from_handler(versions: &Versions, first: &Region, next: &Region) -> bool {
    let [ours, theirs] = [OURS, THEIRS].map(|side| {
        let lines = &versions[side].lines[first.lines[side].start..next.lines[side].start];
        let mut least_depth = usize::MAX;
        lines.iter().rev().filter(|line| !is_blank(line)).any(|line| {
            let depth = indentation(line).len();
            let is_open = depth < least_depth;
            least_depth = least_depth.min(depth);
            is_open && line.trim() == "try:"
        })
    });
    ours != theirs
}

/// Extends `span` until both sides leave as many brackets open in it, if that is near.
fn balanced(brackets: &[isize], span: Range<usize>) -> Range<usize> {
    let open: isize = brackets[span.clone()].iter().sum();
    if open == 0 {
        return span;
    }
    let distance = |changes: &mut dyn Iterator<Item = &isize>| {
        let mut open = open;
        let closes = |change: &isize| {
            open += change;
            open == 0
        };
        changes.take(FARTHEST_BRACKET).position(closes).map(|at| at + 1)
    };
    match (distance(&mut brackets[..span.start].iter().rev()), distance(&mut brackets[span.end..].iter())) {
        (Some(back), ahead) if ahead.is_none_or(|ahead| back < ahead) => span.start - back..span.end,
        (_, ahead) => span.start..span.end + ahead.unwrap_or(0),
    }
}
