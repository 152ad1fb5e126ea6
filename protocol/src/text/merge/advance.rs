//! Finding the later version that two sides may both descend from.

use std::borrow::Cow;
use std::cell::LazyCell;

use foldhash::HashSet;

use super::lines::{BASE, Versions, indentation, is_blank};
use super::pairing::similar_lines;
use super::render::FinalNewlines;
use super::resolve::{fine_edits, overlapping};
use crate::text::align::{has_words, joins_words, lines};
use crate::text::matching::matching_tokens;

/// `base` with the changes that both sides share, so that merging from it doubles nothing.
///
/// This is for sides that are known to have got some text from one source, such as the same
/// `git pull` on two disks. Between strangers it would take `import os` for the start of the other
/// side's `import os as system`.
pub fn advance_base(base: &str, ours: &str, theirs: &str) -> String {
    if ours == theirs {
        return ours.to_owned();
    } else if base == ours || base == theirs {
        return base.to_owned();
    }
    let was_missing = [base, ours, theirs].map(|text| !text.is_empty() && !text.ends_with('\n'));
    let (newlines, texts) = FinalNewlines::add([base, ours, theirs]);
    let versions = Versions::new(texts.each_ref().map(AsRef::as_ref));
    let known = LazyCell::new(|| versions[BASE].lines.iter().map(|line| line.trim()).collect::<HashSet<_>>());
    let (mut advanced, mut at) = (String::new(), 0);
    for group in overlapping(&versions, &fine_edits(&versions)) {
        advanced.push_str(versions[BASE].text(&(at..group.lines[BASE].start)));
        at = group.lines[BASE].end;
        advanced.push_str(&match versions.texts(&group.lines) {
            [_, ours, theirs] if ours == theirs => ours.into(),
            [base, ours, theirs] if base == ours || base == theirs => base.into(),
            texts => shared(texts, |line| has_words(line) && !known.contains(line.trim())),
        });
    }
    advanced.push_str(versions[BASE].text(&(at..versions[BASE].len())));
    newlines.restore(advanced, (was_missing[1] != was_missing[2]).then_some(BASE))
}

/// A line that both sides have, though one may have typed more into it.
struct SharedLine<'a> {
    ours: usize,
    theirs: usize,
    text: &'a str,
}

/// The base for one place that the sides changed differently.
fn shared<'a>([base, ours, theirs]: [&'a str; 3], is_novel: impl Fn(&str) -> bool) -> Cow<'a, str> {
    let [base_lines, our_lines, their_lines] = [base, ours, theirs].map(lines);
    if [&base_lines, &our_lines, &their_lines].iter().all(|lines| lines.len() == 1) {
        return shared_in_line(base, ours, theirs);
    }
    let common = shared_lines(&our_lines, &their_lines);
    let is_one_within_other = common.len() == our_lines.len().min(their_lines.len());
    // Where the lines of the base go: to the first place at which the sides disagree.
    let (mut advanced, mut disputed_at) = (String::new(), None);
    let mut from = (0, 0);
    // The least indentation among the lines that each side has had to itself since the last run.
    let (mut own_depths, mut seen) = ([usize::MAX; 2], (0, 0));
    for run in common.chunk_by(|a, b| (a.ours + 1, a.theirs + 1) == (b.ours, b.theirs)) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let own = [&our_lines[seen.0..first.ours], &their_lines[seen.1..first.theirs]];
        for (depth, lines) in own_depths.iter_mut().zip(own) {
            let depths = lines.iter().filter(|line| !is_blank(line)).map(|line| indentation(line).len());
            *depth = depths.fold(*depth, usize::min);
        }
        seen = (last.ours + 1, last.theirs + 1);
        let text: String = run.iter().map(|line| line.text).collect();
        // Two new functions have lines in common by chance, and each needs its own.
        let is_body_of_each = own_depths.iter().all(|&depth| depth < indentation(&text).len());
        if is_one_within_other || !is_body_of_each && run.iter().any(|line| is_novel(line.text)) {
            if from.0 < first.ours && from.1 < first.theirs {
                disputed_at.get_or_insert(advanced.len());
            }
            advanced.push_str(&text);
            (from, own_depths) = (seen, [usize::MAX; 2]);
        }
    }
    if from.0 < our_lines.len() && from.1 < their_lines.len() {
        disputed_at.get_or_insert(advanced.len());
    }
    let present: HashSet<&str> = our_lines.iter().chain(&their_lines).copied().collect();
    let is_partly_kept = base_lines.iter().any(|line| has_words(line) && present.contains(line));
    if advanced.is_empty() || is_partly_kept {
        return base.into();
    } else if let Some(at) = disputed_at {
        advanced.insert_str(at, base);
    }
    advanced.into()
}

fn shared_lines<'a>(ours: &[&'a str], theirs: &[&'a str]) -> Vec<SharedLine<'a>> {
    let mut shared = Vec::new();
    let mut from = (0, 0);
    for to in matching_tokens(ours, theirs).into_iter().chain([(ours.len(), theirs.len())]) {
        for pair in similar_lines(&ours[from.0..to.0], &theirs[from.1..to.1]) {
            let (our_line, their_line) = (from.0 + pair.0, from.1 + pair.1);
            let (shorter, longer) = by_length(ours[our_line], theirs[their_line]);
            let is_last = our_line + 1 == ours.len() || their_line + 1 == theirs.len();
            // A word alone on its line is an entry of a list: `pytest` is not half of `pytest-cov`.
            let is_half_typed = is_last
                && is_start_of(shorter, longer)
                && (shorter.split_whitespace().nth(1).is_some() || is_cut_in_word(shorter, longer));
            if is_half_typed || has_words(shorter) && has_words_of(longer, shorter) {
                shared.push(SharedLine { ours: our_line, theirs: their_line, text: shorter });
            }
        }
        shared.extend(ours.get(to.0).map(|text| SharedLine { ours: to.0, theirs: to.1, text }));
        from = (to.0 + 1, to.1 + 1);
    }
    shared
}

/// The base for a line that both sides edited: with the words that both typed into it.
fn shared_in_line<'a>(base: &'a str, ours: &'a str, theirs: &'a str) -> Cow<'a, str> {
    let (shorter, longer) = by_length(ours, theirs);
    if is_start_of(base, shorter) && is_start_of(shorter, longer) {
        return shorter.into();
    }
    let [our_words, their_words] = [ours, theirs].map(|line| Vec::from_iter(line.split_whitespace()));
    let common = Vec::from_iter(matching_tokens(&our_words, &their_words).iter().map(|it| our_words[it.0]));
    let line = [indentation(base), &common.join(" "), &base[base.trim_end().len()..]].concat();
    let is_typed_further = common.len() > base.split_whitespace().count() && has_words_of(&line, base);
    match is_typed_further && !is_blank(base) {
        true if has_words_of(longer, shorter) => shorter.into(),
        true => line.into(),
        false => base.into(),
    }
}

fn by_length<'a>(left: &'a str, right: &'a str) -> (&'a str, &'a str) {
    if left.len() <= right.len() { (left, right) } else { (right, left) }
}

/// Whether `longer` has all the words of `shorter`, in order.
fn has_words_of(longer: &str, shorter: &str) -> bool {
    let mut words = longer.split_whitespace();
    shorter.split_whitespace().all(|word| words.any(|it| it == word))
}

/// Whether line `longer` is `shorter` typed further. 10 is another number than 1, though.
fn is_start_of(shorter: &str, longer: &str) -> bool {
    let (start, is_digit) = (shorter.trim_end(), |character: char| character.is_ascii_digit());
    longer.strip_prefix(start).is_some_and(|rest| !(start.ends_with(is_digit) && rest.starts_with(is_digit)))
}

fn is_cut_in_word(shorter: &str, longer: &str) -> bool {
    let start = shorter.trim_end();
    longer
        .strip_prefix(start)
        .is_some_and(|rest| joins_words(start, rest) && rest.starts_with(char::is_lowercase))
}
