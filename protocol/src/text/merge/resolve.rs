//! Deciding each place where Git would report a conflict.

use std::cmp::Reverse;
use std::ops::Range;

use super::lines::{BASE, Edit, Group, OURS, THEIRS, Versions, groups, sorted, touching};
use super::lines::{indentation, is_blank, open_brackets, opposite, same_words};
use super::{Syntax, pairing, widen, words};
use crate::text::align::lines;

/// Lines that one side or both changed, and what the merge puts there.
#[derive(Clone, Debug)]
pub(super) struct Region {
    pub lines: [Range<usize>; 3],
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Outcome {
    /// The text of one side.
    Take(usize),
    /// Lines that have changes from both sides.
    Combined(String),
    /// Lines that have two insertions made at one place.
    BothKept(String),
    Conflict,
}

/// Every changed region, in order. Each version must end with a line feed.
pub(super) fn regions(versions: &Versions, syntax: Syntax) -> Vec<Region> {
    let edits = fine_edits(versions);
    let region = |group: Group| Region { outcome: outcome(versions, &group, syntax), lines: group.lines };
    widen::widened(versions, overlapping(versions, &edits).into_iter().map(region).collect(), syntax)
}

/// Git's edits, with those that it would call conflicts put in their natural place and split up.
pub(super) fn fine_edits(versions: &Versions) -> Vec<Edit> {
    let coarse = versions.edits();
    let mut edits = Vec::new();
    let mut floor = 0;
    for group in touching(&coarse) {
        if versions.agreed_side(&group).is_some() {
            edits.extend_from_slice(group.edits);
        } else {
            // Two insertions that slid to one place are both whole there, and so are two deletions.
            let stays = group.edits.iter().all(|edit| edit.old.is_empty())
                || group.edits.iter().all(|edit| edit.new.is_empty());
            let mut floors = [floor; 3];
            for edit in group.edits {
                let placed = if stays { edit.clone() } else { versions.slid(edit, floors[edit.side]) };
                floors[edit.side] = placed.old.end + 1;
                edits.extend(pairing::split(versions, &placed));
            }
        }
        floor = group.lines[BASE].end + 1;
    }
    sorted(edits)
}

/// Gathers the edits that cannot be taken apart from each other.
pub(super) fn overlapping<'a>(versions: &Versions, edits: &'a [Edit]) -> Vec<Group<'a>> {
    groups(edits, |group, next| {
        let Some(last) = group.iter().rfind(|it| it.side != next.side && it.old.end == next.old.start) else {
            return false;
        };
        let ((removed, first), (_, second)) = (versions.sides_of(last), versions.sides_of(next));
        match (last.old.is_empty(), next.old.is_empty()) {
            (true, true) => true,
            (true, false) => !is_blank(first) && second.starts_with(first),
            // The insertion is part of the other side's edit, or belongs to a block that is gone.
            (false, true) if !is_blank(second) => {
                let is_gone = !is_blank(removed) && is_blank(first);
                ends_with_lines(first, second)
                    || is_gone && indentation(second).len() > indentation(removed).len()
            }
            _ => false,
        }
    })
}

fn ends_with_lines(text: &str, end: &str) -> bool {
    text.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with('\n'))
}

fn outcome(versions: &Versions, group: &Group, syntax: Syntax) -> Outcome {
    if let Some(side) = versions.agreed_side(group) {
        return Outcome::Take(side);
    }
    let texts @ [base, ours, theirs] = versions.texts(&group.lines);
    if is_blank(base) && is_blank(ours) == is_blank(theirs) {
        return match is_blank(ours) {
            true => Outcome::Take(if ours.len() < theirs.len() { THEIRS } else { OURS }),
            false => Outcome::BothKept(in_order(ours, theirs, syntax)),
        };
    }
    if base.is_empty() {
        return Outcome::Combined([ours, theirs].concat());
    }
    if let Some(side) = [OURS, THEIRS].into_iter().find(|&side| includes_other(versions, group, side)) {
        return Outcome::Take(side);
    }
    if group.edits.iter().all(|edit| edit.new.is_empty()) {
        let is_whole = texts.iter().all(|text| open_brackets(text) == 0);
        return if is_whole { Outcome::Combined(String::new()) } else { Outcome::Conflict };
    }
    (line_by_line(texts).map(Outcome::Combined))
        .or_else(|| filled_by_both(texts, syntax).map(Outcome::BothKept))
        .or_else(|| words::merge(texts))
        .unwrap_or(Outcome::Conflict)
}

/// Two insertions, one after the other. One that continues the block above must stay next to it.
fn in_order(ours: &str, theirs: &str, syntax: Syntax) -> String {
    let distance = |text: &str| {
        let opens_table = syntax == Syntax::Toml && text.trim_start().starts_with('[');
        (opens_table, Reverse(indentation(text).len()), text.lines().next().is_some_and(is_blank))
    };
    if distance(theirs) < distance(ours) { [theirs, ours] } else { [ours, theirs] }.concat()
}

/// Whether taking `side` loses nothing that the other side did.
fn includes_other(versions: &Versions, group: &Group, side: usize) -> bool {
    let texts = versions.texts(&group.lines);
    let (own, other) = (texts[side], texts[opposite(side)]);
    // There is nothing left for the other side's change of white space to apply to.
    if same_words(texts[BASE], other) && (is_blank(other) || own.is_empty()) {
        return true;
    }
    let is_made_too = |edit: &Edit| {
        let added = versions.sides_of(edit).1;
        if added.is_empty() {
            return own.is_empty();
        }
        let (at_start, at_end) = (own.starts_with(added), ends_with_lines(own, added));
        match edit.old.is_empty() {
            true if edit.old.start == group.lines[BASE].start => at_start,
            true => edit.old.end == group.lines[BASE].end && at_end,
            false => edit.old == group.lines[BASE] && (at_start || at_end),
        }
    };
    group.edits.iter().filter(|edit| edit.side != side).all(is_made_too)
}

/// Merges blocks of one length in which the sides never changed a line differently.
fn line_by_line(texts: [&str; 3]) -> Option<String> {
    let [base, ours, theirs] = texts.map(lines);
    if base.len() != ours.len() || base.len() != theirs.len() {
        return None;
    }
    let pick = |line: usize| match (base[line], ours[line], theirs[line]) {
        (base, ours, theirs) if base == ours => Some(theirs),
        (base, ours, theirs) => (base == theirs || ours == theirs).then_some(ours),
    };
    (0..base.len()).map(pick).collect()
}

/// Merges a line such as `"cells": []` that both sides broke at one place, to put lines in between.
fn filled_by_both([base, ours, theirs]: [&str; 3], syntax: Syntax) -> Option<String> {
    let [ours, theirs] = [ours, theirs].map(lines);
    let ([first, ours @ .., last], [their_first, theirs @ .., their_last]) = (&ours[..], &theirs[..]) else {
        return None;
    };
    let is_opened = (first, last) == (their_first, their_last)
        && base.strip_prefix(first.trim_end()).is_some_and(|rest| rest.trim() == last.trim());
    is_opened.then(|| [first, in_order(&ours.concat(), &theirs.concat(), syntax).as_str(), last].concat())
}
