//! Recovering a few keystrokes that an editor reported as one text.

use super::Delta;
use super::align::{Change, differing_bytes, words};
use super::diff::{changes_between, tighten};

/// Changes this close may be the two halves of a line that seemed to move.
const NEARBY_BYTES: usize = 1024;

impl Delta {
    /// Like [`Self::between`], but a line is not retyped when words alone explain the change.
    ///
    /// By lines, a letter and a line break typed beside a blank line can read as that line moving.
    /// Retyping it would bring it back after someone else has deleted it.
    pub(crate) fn typed_between(old: &str, new: &str) -> Delta {
        let by_lines = changes_between(old, new);
        let mut changes = Vec::new();
        for run in by_lines.chunk_by(|left, right| right.old.start - left.old.end <= NEARBY_BYTES) {
            let (first, last) = (&run[0], &run[run.len() - 1]);
            let whole = Change { old: first.old.start..last.old.end, new: first.new.start..last.new.end };
            // What a run both deletes and inserts is the most that it can be retyping.
            let retyped = |changes: &[Change]| {
                let letters = |text: &str| text.chars().filter(|it| it.is_alphanumeric()).count();
                let deleted: usize = changes.iter().map(|change| letters(&old[change.old.clone()])).sum();
                deleted.min(changes.iter().map(|change| letters(&new[change.new.clone()])).sum())
            };
            let by_words = (run.len() > 1 && retyped(run) > 0).then(|| {
                let changes = differing_bytes(old, new, &whole, words);
                changes.iter().map(|change| change.trimmed(old, new)).collect::<Vec<_>>()
            });
            changes.extend(by_words.filter(|changes| retyped(changes) == 0).unwrap_or_else(|| run.to_vec()));
        }
        let changes = tighten(old, new, changes).into_iter();
        Delta::from_byte_ranges(old, changes.map(|change| (change.old, &new[change.new])))
    }
}

#[test]
fn typing_and_erasing_beside_blank_lines_retype_no_word() {
    let (mut random, mut misread) = (fastrand::Rng::with_seed(8), 0);
    let has_digit =
        |delta: &Delta| delta.hunks().iter().any(|hunk| hunk.insert.contains(|it: char| it.is_ascii_digit()));
    for _ in 0..5000 {
        let mut piece = |number: usize| match random.u8(..4) {
            0 => format!("<{number}>"),
            other => ["\n", "\n", "😀"][usize::from(other) - 1].to_owned(),
        };
        let old: String = (0..10).map(&mut piece).collect();
        let mut new: Vec<char> = old.chars().collect();
        for typed in ['一', '\n', '丁'] {
            new.insert(random.usize(..=new.len()), typed);
        }
        let new = String::from_iter(new);
        for (old, new) in [(&old, &new), (&new, &old)] {
            let (delta, mut text) = (Delta::typed_between(old, new), super::Rope::from_str(old));
            assert!(!has_digit(&delta), "{old:?} to {new:?}: {delta:?}");
            delta.apply(&mut text).unwrap();
            assert_eq!(text, *new);
            misread += usize::from(has_digit(&Delta::between(old, new)));
        }
    }
    assert!(misread > 0, "these cases no longer need more than the plain diff");
}
