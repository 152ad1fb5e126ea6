//! Interleaving the edits of two sides within one region.

use std::ops::Range;

use foldhash::HashMap;

use super::{Conflict, Merger, Region};
use crate::text::align::{Change, has_words, joins_words};
use crate::text::diff::{changed_stretches, slide};

/// One side's replacement of some bytes of the base.
struct Edit<'a> {
    /// 1 for ours and 2 for theirs, as in a [`Region`].
    side: usize,
    old: Range<usize>,
    insert: &'a str,
    starts_line: bool,
    ends_line: bool,
}

/// Edits that cannot be applied apart from each other.
struct Cluster<'a> {
    old: Range<usize>,
    edits: Vec<Edit<'a>>,
    /// Whether they change the same text, and do not merely add the same words.
    collides: bool,
}

impl Merger<'_> {
    pub(super) fn interleave(&mut self, region: &Region) {
        let [base, ..] = self.slices(region);
        let mut at = 0;
        let mut places = [region[1].start, region[2].start];
        for cluster in clusters(self.slices(region), self.surroundings(region)) {
            let untouched = &base[at..cluster.old.start];
            self.text.push_str(untouched);
            at = cluster.old.end;
            let [ours, theirs] = [1, 2].map(|side| {
                let start = places[side - 1] + untouched.len();
                places[side - 1] = start + cluster.length_on(side);
                start..places[side - 1]
            });
            let start = self.text.len();
            if self.write_cluster(&cluster, base) {
                let merged = start..self.text.len();
                self.conflicts.push(Conflict { ours, theirs, merged });
            }
        }
        self.text.push_str(&base[at..]);
    }

    /// Whether the region starts a line of the base, and whether it ends one.
    fn surroundings(&self, [base, ..]: &Region) -> [bool; 2] {
        let (before, after) = (&self.texts[0][..base.start], &self.texts[0][base.end..]);
        [before.chars().next_back(), after.chars().next()].map(|edge| edge.is_none_or(|it| it == '\n'))
    }

    /// Writes what both sides put in the cluster's place, and says whether that is an overlap.
    fn write_cluster(&mut self, cluster: &Cluster, base: &str) -> bool {
        if let [edit] = &cluster.edits[..] {
            self.text.push_str(edit.insert);
            return false;
        }
        let mut insertions = cluster.edits.iter().filter(|edit| !edit.insert.is_empty());
        let Some(leader) = insertions.next().map(|edit| edit.side) else {
            return false;
        };
        let [first, second] = [leader, 3 - leader].map(|side| cluster.added_by(side, base));
        let both_replace = cluster.collides && cluster.is_replaced_by_both();
        let overlaps = self.write_union(&first, &second, both_replace);
        // One side brought a separator of its own, and the other relied on the base's.
        let is_separated = base[cluster.old.end..].starts_with(char::is_whitespace);
        let [first_ends, second_ends] = [&first, &second].map(|it| it.ends_with(char::is_whitespace));
        if !cluster.collides
            && is_separated
            && first_ends != second_ends
            && self.text.ends_with(char::is_whitespace)
        {
            self.text.pop();
        }
        overlaps || (cluster.collides && (first.is_empty() || second.is_empty()))
    }
}

/// Both sides' edits in the order of the base, with those that meet gathered together.
fn clusters(texts: [&str; 3], line_edges: [bool; 2]) -> Vec<Cluster<'_>> {
    let base = texts[0];
    let mut edits: Vec<Edit> = (1..3).flat_map(|side| edits(base, texts[side], side, line_edges)).collect();
    edits.sort_by_key(|edit| (edit.old.start, edit.old.end));
    let mut clusters: Vec<Cluster> = Vec::new();
    for edit in edits {
        let collides = clusters.last().is_some_and(|last| last.collides_with(&edit, base));
        let cluster = Cluster { old: edit.old.clone(), edits: vec![edit], collides };
        match clusters.last_mut() {
            Some(last) if collides => last.absorb(cluster),
            _ => clusters.push(cluster),
        }
    }
    let joins = displaced_words(&clusters, base);
    let clusters = joined(clusters, joins);
    let joins = disputed_phrases(&clusters, base);
    joined(clusters, joins)
}

/// Joins each cluster to the one before it where `joins` says so.
fn joined(clusters: Vec<Cluster<'_>>, joins: Vec<bool>) -> Vec<Cluster<'_>> {
    let mut joined: Vec<Cluster> = Vec::new();
    for (cluster, joins) in clusters.into_iter().zip(joins) {
        match joined.last_mut() {
            Some(last) if joins => last.absorb(cluster),
            _ => joined.push(cluster),
        }
    }
    joined
}

/// Finds words that both sides added, but that the diffs put in neighbouring places. Inserting `p`
/// beside a word and deleting that word reads as a replacement, and must still meet the other `p`.
fn displaced_words(clusters: &[Cluster], base: &str) -> Vec<bool> {
    let is_blank_between =
        |left: &Cluster, right: &Cluster| base[left.old.end..right.old.start].trim_start().is_empty();
    let mut joins = Vec::new();
    for clump in clusters.chunk_by(is_blank_between) {
        let mut edits = clump.iter().flat_map(|cluster| &cluster.edits);
        let can_shift = edits.any(|edit| !edit.replaces());
        // For each cluster, the last one that it must be joined with.
        let mut reaches = vec![0; clump.len()];
        let mut unpaired: HashMap<&str, (usize, &Edit)> = HashMap::default();
        for (index, cluster) in clump.iter().enumerate().filter(|_| can_shift) {
            for edit in &cluster.edits {
                for word in edit.insert.split_whitespace().filter(|word| has_words(word)) {
                    match unpaired.remove(word) {
                        Some((first, other)) if other.side != edit.side => {
                            if edit.may_repeat(other) || other.may_repeat(edit) {
                                reaches[first] = index;
                            }
                        }
                        _ => drop(unpaired.insert(word, (index, edit))),
                    }
                }
            }
        }
        let mut farthest = 0;
        for (index, reach) in reaches.into_iter().enumerate() {
            joins.push(index > 0 && index <= farthest);
            farthest = farthest.max(reach);
        }
    }
    joins
}

/// Finds phrases that both sides rewrote, to be kept as two phrases and not shuffled word by word.
fn disputed_phrases(clusters: &[Cluster], base: &str) -> Vec<bool> {
    let is_disputed = |cluster: &Cluster| {
        cluster.is_replaced_by_both() && cluster.added_by(1, base) != cluster.added_by(2, base)
    };
    let joins = clusters.windows(2).map(|pair| {
        let gap = &base[pair[0].old.end..pair[1].old.start];
        !has_words(gap) && !gap.contains('\n') && pair.iter().all(is_disputed)
    });
    [false].into_iter().chain(joins).collect()
}

impl Edit<'_> {
    fn replaces(&self) -> bool {
        !self.old.is_empty() && !self.insert.is_empty()
    }

    /// Whether this replacement may hold the same words as `other`. A new line that has a word in
    /// common with a change within the next line is no repetition.
    fn may_repeat(&self, other: &Edit) -> bool {
        let adds_lines = other.old.is_empty() && other.starts_line && other.insert.ends_with('\n');
        let ends_line = self.ends_line || self.insert.contains('\n');
        self.replaces() && (!adds_lines || ends_line || self.insert.contains(other.insert.trim()))
    }
}

/// One side's edits. A replaced word stays whole, so that two replacements are both readable.
fn edits<'a>(
    base: &str,
    text: &'a str,
    side: usize,
    line_edges: [bool; 2],
) -> impl Iterator<Item = Edit<'a>> {
    let trim = |change: Change| match change.trimmed(base, text) {
        trimmed if trimmed.is_one_sided() => trimmed,
        _ => change,
    };
    let changes = changed_stretches(base, text).into_iter().map(trim);
    let changes = slide(base, text, changes.collect()).into_iter();
    let is_line_edge = |next: Option<char>, otherwise| next.map_or(otherwise, |it| it == '\n');
    changes.map(move |change| Edit {
        side,
        starts_line: is_line_edge(base[..change.old.start].chars().next_back(), line_edges[0]),
        ends_line: is_line_edge(base[change.old.end..].chars().next(), line_edges[1]),
        old: change.old,
        insert: &text[change.new],
    })
}

impl Cluster<'_> {
    fn collides_with(&self, edit: &Edit, base: &str) -> bool {
        let at = edit.old.start;
        let touches = at == self.old.end && self.edits.iter().any(|it| it.side != edit.side);
        let both_only_insert = self.old.is_empty() && edit.old.is_empty();
        let (before, after) = base.split_at(at);
        let last_added = self.edits.last().map_or("", |last| last.insert);
        let is_same_word = joins_words(before, after)
            || self.old.is_empty() && edit.replaces() && joins_words(last_added, after)
            || edit.old.is_empty() && !last_added.is_empty() && joins_words(before, edit.insert);
        at < self.old.end || touches && (both_only_insert || is_same_word)
    }

    fn absorb(&mut self, next: Self) {
        self.old.end = self.old.end.max(next.old.end);
        self.edits.extend(next.edits);
        self.collides |= next.collides;
    }

    fn on(&self, side: usize) -> impl Iterator<Item = &Edit<'_>> {
        self.edits.iter().filter(move |edit| edit.side == side)
    }

    fn is_replaced_by_both(&self) -> bool {
        (1..3).all(|side| self.on(side).any(Edit::replaces))
    }

    fn length_on(&self, side: usize) -> usize {
        let grow = |length, edit: &Edit| length - edit.old.len() + edit.insert.len();
        self.on(side).fold(self.old.len(), grow)
    }

    /// What a side inserted here. The other side deleted the base text around it, of which only
    /// enough is kept to hold the words and lines apart.
    fn added_by(&self, side: usize, base: &str) -> String {
        let mut added = String::new();
        let mut at = self.old.start;
        let separate = |added: &mut String, gap: &str| {
            if !added.is_empty() && !added.ends_with('\n') && gap.contains('\n') {
                added.push('\n');
            } else if !added.is_empty() && !added.ends_with(char::is_whitespace) {
                added.extend(gap.chars().rfind(|last| last.is_whitespace()));
            }
        };
        for edit in self.on(side) {
            let gap = &base[at..edit.old.start];
            if added.is_empty() || has_words(gap) {
                separate(&mut added, gap);
            } else {
                added.push_str(gap);
            }
            added.push_str(edit.insert);
            at = edit.old.end;
        }
        let rest = &base[at..self.old.end];
        separate(&mut added, &rest[rest.trim_end().len()..]);
        added
    }
}
