//! Keeping two texts that were put in the same place, with what they share written once.

use super::Merger;
use crate::text::align::{Change, differing_bytes, has_words, joins_words, lines};
use crate::text::diff::{changed_stretches, tighten};

type Split = fn(&str) -> Vec<&str>;

impl Merger<'_> {
    /// Writes both texts, and says whether they overlap. `both_replace` tells that each stands for
    /// the same deleted text.
    pub(super) fn write_union(&mut self, first: &str, second: &str, both_replace: bool) -> bool {
        if let Some(larger) = larger_of(first, second) {
            self.text.push_str(larger);
            // Changing 5 to 10 on one side and to 100 on the other is still a disagreement.
            let middle = Change::whole(first, second).trimmed(first, second);
            let (shared, extra) = larger.split_at(middle.old.start);
            return both_replace && joins_words(shared, extra);
        }
        self.write_by(&[lines, spaced_words], first, second, both_replace)
    }

    /// Writes what the texts share once, looking for it with each of `splits` in turn.
    fn write_by(&mut self, splits: &[Split], first: &str, second: &str, both_replace: bool) -> bool {
        if let Some(larger) = larger_of(first, second) {
            self.text.push_str(larger);
            return both_replace;
        }
        // Two different new lines stay two lines, whatever words they have in common.
        let is_line_start = self.text.is_empty() || self.text.ends_with('\n');
        let are_lines = is_line_start && first.ends_with('\n') && second.ends_with('\n');
        let (split, finer) = match splits {
            [split, finer @ ..] if !(are_lines && finer.is_empty()) => (*split, finer),
            _ => {
                // Two endings of one word run on, and two words of their own do not.
                let are_words = joins_words(first, second) && !joins_words(&self.text, first);
                let separator = if are_words { " " } else { "" };
                self.text.extend([first, separator, second]);
                return true;
            }
        };
        let (mut at, mut overlaps) = (0, false);
        for change in self.disagreements(first, second, split) {
            self.text.push_str(&first[at..change.old.start]);
            at = change.old.end;
            overlaps |= self.write_by(finer, &first[change.old], &second[change.new], both_replace);
        }
        self.text.push_str(&first[at..]);
        overlaps
    }

    /// Where two texts differ, ignoring what they may have in common by chance: two new functions
    /// each need their own closing brace.
    fn disagreements(&self, first: &str, second: &str, split: Split) -> Vec<Change> {
        let changes = differing_bytes(first, second, &Change::whole(first, second), split);
        let shared = first.len() - changes.iter().map(|it| it.old.len()).sum::<usize>();
        let are_alike = shared * 3 >= first.len().min(second.len()) * 2;
        let is_meant = |run: &str| has_words(run) && (are_alike || self.is_novel(run));
        let end = Change { old: first.len()..first.len(), new: second.len()..second.len() };
        let mut disagreements = Vec::new();
        let mut open = Change { old: 0..0, new: 0..0 };
        for change in changes.into_iter().chain([end]) {
            if is_meant(&first[open.old.end..change.old.start]) {
                disagreements.push(std::mem::replace(&mut open, change));
            } else {
                (open.old.end, open.new.end) = (change.old.end, change.new.end);
            }
        }
        disagreements.push(open);
        disagreements.retain(|change| change.old.len() + change.new.len() > 0);
        disagreements
    }
}

fn spaced_words(text: &str) -> Vec<&str> {
    let words = text.split_inclusive(char::is_whitespace);
    let parts = words.flat_map(|word| <[&str; 2]>::from(word.split_at(word.trim_end().len())));
    parts.filter(|part| !part.is_empty()).collect()
}

/// The text that is the other one with some more typing, if there is one.
fn larger_of<'a>(first: &'a str, second: &'a str) -> Option<&'a str> {
    let (smaller, larger) = if first.len() < second.len() { (first, second) } else { (second, first) };
    // 1 within 21 is another number, not the same one typed further.
    let splits_a_number = |at: usize| {
        let is_digit = |character: char| character.is_ascii_digit();
        larger[..at].ends_with(is_digit) && larger[at..].starts_with(is_digit)
    };
    let stands_alone = |(at, _)| !splits_a_number(at) && !splits_a_number(at + smaller.len());
    if larger.starts_with(smaller) || larger.match_indices(smaller).any(stands_alone) {
        return Some(larger);
    }
    let changes = tighten(smaller, larger, changed_stretches(smaller, larger));
    let is_typing = |change: &Change| {
        let [starts_in_word, ends_in_word] =
            [change.new.start, change.new.end].map(|at| joins_words(&larger[..at], &larger[at..]));
        change.old.is_empty() && (starts_in_word || !ends_in_word) && !splits_a_number(change.new.start)
    };
    (changes.len() <= 1 + smaller.len() / 4 && changes.iter().all(is_typing)).then_some(larger)
}
