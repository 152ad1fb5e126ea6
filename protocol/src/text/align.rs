//! Lining two texts up, by lines or by words.

use std::ops::Range;

use super::matching::matching_tokens;

/// A stretch where two sequences differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Where two lists of tokens differ, as indices into them.
pub(super) fn differing_tokens(old: &[&str], new: &[&str]) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut from = (0, 0);
    for to in matching_tokens(old, new).into_iter().chain([(old.len(), new.len())]) {
        if to != from {
            changes.push(Change { old: from.0..to.0, new: from.1..to.1 });
        }
        from = (to.0 + 1, to.1 + 1);
    }
    changes
}

/// Like [`differing_tokens`], but a token with words in it is never given up to match white space
/// or punctuation instead.
pub(super) fn differing_words_first(old: &[&str], new: &[&str]) -> Vec<Change> {
    let [(old_places, old_words), (new_places, new_words)] = [old, new].map(|tokens| {
        let with_words = tokens.iter().copied().enumerate().filter(|(_, token)| has_words(token));
        with_words.collect::<(Vec<usize>, Vec<&str>)>()
    });
    let anchors = matching_tokens(&old_words, &new_words).into_iter();
    let anchors = anchors.map(|(old, new)| (old_places[old], new_places[new]));
    let mut changes = Vec::new();
    let (mut old_start, mut new_start) = (0, 0);
    for (old_end, new_end) in anchors.chain([(old.len(), new.len())]) {
        let (old_gap, new_gap) = (&old[old_start..old_end], &new[new_start..new_end]);
        if old_gap != new_gap {
            changes.extend(differing_tokens(old_gap, new_gap).into_iter().map(|change| Change {
                old: old_start + change.old.start..old_start + change.old.end,
                new: new_start + change.new.start..new_start + change.new.end,
            }));
        }
        (old_start, new_start) = (old_end + 1, new_end + 1);
    }
    changes
}

/// Where the two sides of `within` differ once `split` into tokens, as byte ranges.
pub(super) fn differing_bytes(
    old: &str,
    new: &str,
    within: &Change,
    split: fn(&str) -> Vec<&str>,
) -> Vec<Change> {
    if within.old.is_empty() || within.new.is_empty() {
        let differs = within.old.len() != within.new.len();
        return Vec::from_iter(differs.then(|| within.clone()));
    }
    let old_tokens = split(&old[within.old.clone()]);
    let new_tokens = split(&new[within.new.clone()]);
    let old_starts = token_starts(&old_tokens, within.old.start);
    let new_starts = token_starts(&new_tokens, within.new.start);
    let in_bytes = |change: Change| Change {
        old: old_starts[change.old.start]..old_starts[change.old.end],
        new: new_starts[change.new.start]..new_starts[change.new.end],
    };
    let changes = differing_words_first(&old_tokens, &new_tokens);
    changes.into_iter().map(in_bytes).collect()
}

/// The byte at which each token starts, and then the one at which the last ends.
pub(super) fn token_starts(tokens: &[&str], mut at: usize) -> Vec<usize> {
    let mut starts = vec![at];
    starts.extend(tokens.iter().map(|token| {
        at += token.len();
        at
    }));
    starts
}

/// The lines of a text, each with its line feed.
pub(super) fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Words, runs of blanks, and every other character alone.
pub(super) fn words(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let (mut start, mut previous) = (0, Class::Symbol);
    for (at, character) in text.char_indices() {
        let class = Class::of(character);
        if at > 0 && !class.continues(previous) {
            tokens.push(&text[start..at]);
            start = at;
        }
        previous = class;
    }
    if start < text.len() {
        tokens.push(&text[start..]);
    }
    tokens
}

/// Whether a text holds more than white space and punctuation.
pub(super) fn has_words(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

/// Whether one word would run across the joint between two texts.
pub(super) fn joins_words(left: &str, right: &str) -> bool {
    let is_word = |character| Class::of(character) == Class::Word;
    left.ends_with(is_word) && right.starts_with(is_word)
}

/// What a character is to the splitting of words.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Word,
    Blank,
    LineFeed,
    Symbol,
}

impl Class {
    pub(super) fn of(character: char) -> Self {
        match character {
            '\n' => Self::LineFeed,
            ' ' | '\t' => Self::Blank,
            // Thai, Lao, Chinese and Japanese put no spaces between words.
            '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}' => Self::Symbol,
            '_' | '\u{300}'..='\u{36f}' => Self::Word,
            _ if character.is_alphanumeric() => Self::Word,
            _ => Self::Symbol,
        }
    }

    fn continues(self, previous: Self) -> bool {
        self == previous && matches!(self, Self::Word | Self::Blank)
    }
}

impl Change {
    /// All of both texts.
    pub(super) fn whole(old: &str, new: &str) -> Self {
        Self { old: 0..old.len(), new: 0..new.len() }
    }

    /// Without the characters that its two sides start or end with alike.
    pub(super) fn trimmed(&self, old: &str, new: &str) -> Self {
        let (removed, added) = (&old[self.old.clone()], &new[self.new.clone()]);
        let prefix = common_prefix(removed, added);
        let suffix = common_suffix(&removed[prefix..], &added[prefix..]);
        Self {
            old: self.old.start + prefix..self.old.end - suffix,
            new: self.new.start + prefix..self.new.end - suffix,
        }
    }

    /// Whether it only inserts or only deletes.
    pub(super) fn is_one_sided(&self) -> bool {
        self.old.is_empty() || self.new.is_empty()
    }
}

/// Comparing slices of this size uses `memcmp`, which matters on every keystroke in a large file.
const COMPARED_AT_ONCE: usize = 256;

/// How many bytes, in whole characters, two texts start with alike.
pub(super) fn common_prefix(left: &str, right: &str) -> usize {
    let chunks = [left, right].map(|text| text.as_bytes().chunks(COMPARED_AT_ONCE));
    left.floor_char_boundary(equal_run(chunks, |left, right| {
        left.iter().zip(right).take_while(|(a, b)| a == b).count()
    }))
}

/// How many bytes, in whole characters, two texts end with alike.
pub(super) fn common_suffix(left: &str, right: &str) -> usize {
    let chunks = [left, right].map(|text| text.as_bytes().rchunks(COMPARED_AT_ONCE));
    let length = equal_run(chunks, |left, right| {
        let pairs = left.iter().rev().zip(right.iter().rev());
        pairs.take_while(|(a, b)| a == b).count()
    });
    left.len() - left.ceil_char_boundary(left.len() - length)
}

fn equal_run<'a>(
    [left, right]: [impl Iterator<Item = &'a [u8]>; 2],
    within_chunk: impl Fn(&[u8], &[u8]) -> usize,
) -> usize {
    let mut length = 0;
    for (left, right) in left.zip(right) {
        if left != right {
            return length + within_chunk(left, right);
        }
        length += left.len();
    }
    length
}
