//! Cutting three texts into regions that can be merged one at a time.

use foldhash::HashMap;

use super::{Merger, Region};
use crate::text::align::{
    Change, counterparts, differing_words_first, has_words, lines, token_starts, words,
};

/// How finely a region is compared. Each grain hands what it cannot settle to the next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grain {
    Lines,
    Words,
    Edits,
}

impl Merger<'_> {
    pub(super) fn merge_region(&mut self, region: &Region, grain: Grain) {
        let [base, ours, theirs] = self.slices(region);
        if theirs == base || theirs == ours {
            return self.text.push_str(ours);
        }
        if ours == base {
            return self.text.push_str(theirs);
        }
        let split = if grain == Grain::Lines { lines } else { words };
        let comparison = Comparison::new([base, ours, theirs].map(split));
        let finer = match grain {
            Grain::Lines => Grain::Words,
            _ if comparison.includes(1, 2) => return self.text.push_str(ours),
            _ if comparison.includes(2, 1) => return self.text.push_str(theirs),
            Grain::Words => Grain::Edits,
            Grain::Edits => return self.merge_edits(region, &comparison),
        };
        let starts = [0, 1, 2].map(|side| token_starts(&comparison.tokens[side], region[side].start));
        let in_bytes = |tokens: [usize; 3]| [0, 1, 2].map(|side| starts[side][tokens[side]]);
        let mut from = in_bytes([0; 3]);
        for (start, length) in comparison.agreements() {
            let (to, after) = (in_bytes(start), in_bytes(start.map(|token| token + length)));
            let agreed = &self.texts[0][to[0]..after[0]];
            // Blank lines, spaces and brackets match by chance too often to cut at.
            if has_words(agreed) {
                self.merge_region(&[0, 1, 2].map(|side| from[side]..to[side]), finer);
                self.text.push_str(agreed);
                from = after;
            }
        }
        self.merge_region(&[0, 1, 2].map(|side| from[side]..region[side].end), finer);
    }

    fn merge_edits<'a>(&mut self, region: &Region, comparison: &Comparison<'a>) {
        // Edits beside a shared insertion can pair white space and brackets up differently on each
        // side, which hides that one side includes the other.
        let only_words =
            |tokens: &Vec<&'a str>| Vec::from_iter(tokens.iter().copied().filter(|token| has_words(token)));
        let by_words = Comparison::new(comparison.tokens.each_ref().map(only_words));
        let includes = |larger: usize, smaller: usize| {
            // A deletion that lines up with the other side's edit is left to be seen as an overlap.
            let kept = counterparts(&by_words.diffs[larger], by_words.tokens[0].len());
            let could_double = |change: &Change| {
                !change.new.is_empty() || kept[change.old.clone()].iter().any(Option::is_some)
            };
            by_words.diffs[smaller].iter().any(could_double)
                && !by_words.diffs[0].is_empty()
                && by_words.includes(larger, smaller)
                && comparison.counts_lie_between(larger, smaller)
        };
        match (1..3).find(|&side| includes(side, 3 - side)) {
            Some(side) => self.text.push_str(self.slices(region)[side]),
            None => self.interleave(region),
        }
    }
}

/// The tokens of the base, ours and theirs, and the diff of each pair.
struct Comparison<'a> {
    tokens: [Vec<&'a str>; 3],
    /// Ours to theirs, then the base to ours, then the base to theirs.
    diffs: [Vec<Change>; 3],
}

impl<'a> Comparison<'a> {
    fn new(tokens: [Vec<&'a str>; 3]) -> Self {
        let pairs = [(1, 2), (0, 1), (0, 2)];
        let diffs = pairs.map(|(old, new)| differing_words_first(&tokens[old], &tokens[new]));
        Self { tokens, diffs }
    }

    /// Whether side `larger` made every change that side `smaller` made: whether going from the
    /// base by way of `smaller` is no detour. This does not depend on how the diffs line up.
    fn includes(&self, larger: usize, smaller: usize) -> bool {
        let distance = |diff: usize| -> usize {
            let changes = self.diffs[diff].iter();
            changes.map(|change| change.old.len() + change.new.len()).sum()
        };
        if distance(smaller) + distance(0) != distance(larger) {
            return false;
        }
        // A few tokens can be found, scattered, in any long insertion.
        if self.diffs[0].len() > self.diffs[larger].len() + 1 + distance(smaller) / 3 {
            return false;
        }
        // Large diffs are not always minimal, so equal distances alone could be chance.
        self.counts_lie_between(larger, smaller)
    }

    /// Whether each visible token's count moves from the base to `larger` by way of `smaller`.
    fn counts_lie_between(&self, larger: usize, smaller: usize) -> bool {
        let mut counts: HashMap<&str, [usize; 3]> = HashMap::default();
        for (side, tokens) in self.tokens.iter().enumerate() {
            for token in tokens.iter().filter(|token| !token.trim_start().is_empty()) {
                counts.entry(token).or_default()[side] += 1;
            }
        }
        counts.values().all(|count| {
            (count[0].min(count[larger])..=count[0].max(count[larger])).contains(&count[smaller])
        })
    }

    /// The runs of tokens that all three diffs pair up alike: each one's starts and its length.
    fn agreements(&self) -> Vec<([usize; 3], usize)> {
        let across = counterparts(&self.diffs[0], self.tokens[1].len());
        let [in_ours, in_theirs] = [1, 2].map(|side| counterparts(&self.diffs[side], self.tokens[0].len()));
        let mut runs: Vec<([usize; 3], usize)> = Vec::new();
        for (base, pair) in in_ours.into_iter().zip(in_theirs).enumerate() {
            let (Some(ours), Some(theirs)) = pair else {
                continue;
            };
            if across[ours] != Some(theirs) {
                continue;
            }
            let here = [base, ours, theirs];
            match runs.last_mut() {
                Some((start, length)) if start.map(|token| token + *length) == here => *length += 1,
                _ => runs.push((here, 1)),
            }
        }
        runs
    }
}
