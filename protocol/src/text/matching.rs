//! Pairing up the equal tokens of two sequences in time that grows with their length, not its
//! square. Every diff algorithm has inputs that make it quadratic, so none is given a long one.

use std::hash::Hash;

use foldhash::HashMap;
use gix_imara_diff::{Algorithm, Diff, InternedInput, Interner, Token};

/// The most tokens of each side that are diffed directly.
const WINDOW: usize = 512;

/// Long sequences are cut at runs of this many tokens that each side has exactly once: first at
/// long runs, which seldom match by chance.
const ANCHOR_WIDTHS: &[usize] = &[8, 1];

/// An index into the old sequence and one into the new.
type Pair = (usize, usize);

/// The tokens that both sequences keep, in order.
pub(super) fn matching_tokens(old: &[&str], new: &[&str]) -> Vec<Pair> {
    if old.len().max(new.len()) <= WINDOW {
        return diff_directly(old, new);
    }
    // Tokens that the other side lacks can match nothing, and are most of a typical change.
    let input = interned(old, new);
    let shared = |side: &[Token], other: &[Token]| -> (Vec<usize>, Vec<Token>) {
        let mut is_in_other = vec![false; input.interner.num_tokens() as usize];
        other.iter().for_each(|token| is_in_other[token.0 as usize] = true);
        let tokens = side.iter().copied().enumerate();
        tokens.filter(|(_, token)| is_in_other[token.0 as usize]).collect()
    };
    let (old_places, old) = shared(&input.before, &input.after);
    let (new_places, new) = shared(&input.after, &input.before);
    let pairs = match_around_anchors(&old, &new, ANCHOR_WIDTHS).into_iter();
    pairs.map(|(old, new)| (old_places[old], new_places[new])).collect()
}

fn match_around_anchors(old: &[Token], new: &[Token], widths: &[usize]) -> Vec<Pair> {
    let prefix = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let ends = old[prefix..].iter().rev().zip(new[prefix..].iter().rev());
    let suffix = ends.take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[prefix..old.len() - suffix], &new[prefix..new.len() - suffix]);
    let mut pairs: Vec<Pair> = (0..prefix).map(|at| (at, at)).collect();
    match widths {
        [width, narrower @ ..] if old.len().max(new.len()) > WINDOW => {
            let mut from = (0, 0);
            for to in anchors(old, new, *width).into_iter().chain([(old.len(), new.len())]) {
                let between = match_around_anchors(&old[from.0..to.0], &new[from.1..to.1], narrower);
                pairs.extend(shifted(between, (prefix + from.0, prefix + from.1)));
                from = to;
            }
        }
        _ => pairs.extend(shifted(match_by_windows(old, new), (prefix, prefix))),
    }
    let end = (prefix + old.len(), prefix + new.len());
    pairs.extend((0..suffix).map(|at| (end.0 + at, end.1 + at)));
    pairs
}

/// The longest chain, in order on both sides, of runs that occur once in each.
pub(super) fn anchors<T: Eq + Hash>(old: &[T], new: &[T], width: usize) -> Vec<Pair> {
    let [in_old, in_new] = [old, new].map(|side| {
        let mut only_places = HashMap::default();
        for (at, run) in side.windows(width).enumerate() {
            only_places.entry(run).and_modify(|place| *place = None).or_insert(Some(at));
        }
        only_places
    });
    let unique = old.windows(width).filter_map(|run| in_old[run].zip(*in_new.get(run)?));
    // Each candidate with the one before it in its chain, and the best last link of each length.
    let mut links: Vec<(Pair, Option<usize>)> = Vec::new();
    let mut tails: Vec<usize> = Vec::new();
    for pair in unique {
        let length = tails.partition_point(|&tail| links[tail].0.1 < pair.1);
        match tails.get_mut(length) {
            Some(tail) => *tail = links.len(),
            None => tails.push(links.len()),
        }
        links.push((pair, tails[..length].last().copied()));
    }
    let chain = std::iter::successors(tails.last().copied(), |&link| links[link].1);
    let mut chain: Vec<Pair> = chain.map(|link| links[link].0).collect();
    chain.reverse();
    chain
}

/// Slides a window along both sides, trusting only the matches in its first half.
fn match_by_windows(old: &[Token], new: &[Token]) -> Vec<Pair> {
    let mut pairs = Vec::new();
    let mut from = (0, 0);
    while from.0 < old.len() && from.1 < new.len() {
        let (old, new) = (&old[from.0..], &new[from.1..]);
        let mut found = diff_directly(&old[..old.len().min(WINDOW)], &new[..new.len().min(WINDOW)]);
        if old.len().max(new.len()) <= WINDOW {
            pairs.extend(shifted(found, from));
            break;
        }
        found.truncate(found.partition_point(|pair| pair.0.max(pair.1) < WINDOW / 2).max(1));
        let step = found.last().map_or((WINDOW / 2, WINDOW / 2), |last| (last.0 + 1, last.1 + 1));
        pairs.extend(shifted(found, from));
        from = (from.0 + step.0, from.1 + step.1);
    }
    pairs
}

fn diff_directly<T: Copy + Eq + Hash>(old: &[T], new: &[T]) -> Vec<Pair> {
    if old.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let input = interned(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let kept_old = (0..old.len()).filter(|&at| !diff.is_removed(at as u32));
    kept_old.zip((0..new.len()).filter(|&at| !diff.is_added(at as u32))).collect()
}

fn interned<T: Copy + Eq + Hash>(old: &[T], new: &[T]) -> InternedInput<T> {
    let interner = Interner::new(old.len());
    let mut input = InternedInput { before: Vec::new(), after: Vec::new(), interner };
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    input
}

fn shifted(pairs: Vec<Pair>, by: Pair) -> impl Iterator<Item = Pair> {
    pairs.into_iter().map(move |(old, new)| (old + by.0, new + by.1))
}
