use fastrand::Rng;

use super::*;
use crate::text::tests::applied;

fn merged(base: &str, ours: &str, theirs: &str) -> (String, bool) {
    let merged = merge(base, ours, theirs);
    (applied(ours, &merged.delta), !merged.overlaps.is_empty())
}

#[test]
fn separate_and_shared_changes_merge_without_overlap() {
    for [base, ours, theirs, expected] in [
        ["a b c", "A b c", "a b C", "A b C"],
        ["a b", "A b", "a B", "A B"],
        ["a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"],
        ["a\nb\n", "a\nnew\nb\n", "a\nnew\n", "a\nnew\n"],
        ["a\nb c\n", "a\nx\nb c\n", "a\nB c\n", "a\nx\nB c\n"],
        ["a\n", "a\nnew\n", "a foo\n", "a foo\nnew\n"],
        ["a\nb\nc\n", "a\nc\n", "a\nb\nC\n", "a\nC\n"],
        ["a", "ab", "abc", "abc"],
        ["a", "ab", "xa", "xab"],
        ["", "hello wor\n", "hello world\n", "hello world\n"],
        ["x\n", "x\nf(a)\n", "x\nf(ab)\n", "x\nf(ab)\n"],
        ["hello", "hel", "hell", "hel"],
        ["x\nx\n", "y\nx\nx\nx\n", "x\nx\nx\n", "y\nx\nx\nx\n"],
        ["x\nx\nx\n", "y\nx\nx\n", "x\nx\n", "y\nx\nx\n"],
        ["", "p\nq mine\nr\n", "p\nq\nr\ns\n", "p\nq mine\nr\ns\n"],
        ["你好世界", "您好世界", "你好世间", "您好世间"],
        ["😀 😀", "😁 😀", "😀 😂", "😁 😂"],
        ["if a {\nb\n}\n", "if a {\nb c\n}\n", "if a {\n  b\n}\n", "if a {\n  b c\n}\n"],
    ] {
        for (ours, theirs) in [(ours, theirs), (theirs, ours)] {
            let case = (base, ours, theirs);
            assert_eq!(merged(base, ours, theirs), (expected.into(), false), "{case:?}");
            assert_eq!(merged(base, expected, theirs).0, expected, "again: {case:?}");
        }
    }
}

#[test]
fn an_overlap_keeps_both_sides() {
    for [base, ours, theirs, expected] in [
        ["x = 0;", "x = 1;", "x = 2;", "x = 1 2;"],
        ["x = 5;", "x = 10;", "x = 100;", "x = 100;"],
        ["a\n", "a\nf();\n", "a\ng();\n", "a\nf();\ng();\n"],
        ["", "t1\n", "t12\n", "t1\nt12\n"],
        ["the quick fox\n", "a slow dog\n", "one big cat\n", "a slow dog one big cat\n"],
        ["a\nb c\nd\n", "a\nb mine c\nd\n", "a\nd\n", "a\nmine \nd\n"],
        ["", "f {\n}\n", "g {\n}\n", "f {\n}\ng {\n}\n"],
        ["", "pulled\nmine\n", "pulled\nyours\n", "pulled\nmine\nyours\n"],
    ] {
        let case = (base, ours, theirs);
        assert_eq!(merged(base, ours, theirs), (expected.into(), true), "{case:?}");
        assert_eq!(merged(base, expected, theirs).0, expected, "again: {case:?}");
    }
}

#[test]
fn markers_surround_whole_lines() {
    let labels = ("room", "copy");
    let (text, overlaps) =
        merge_with_markers("a\nx = 0;\nz\n", "top\na\nx = 1;\nz\n", "a\nx = 2;\nZ\n", labels);
    assert_eq!(text, "top\na\n<<<<<<< room\nx = 1;\n=======\nx = 2;\n>>>>>>> copy\nZ\n");
    assert_eq!(overlaps, [Overlap { ours: 2..3, theirs: 1..2 }]);
    assert_eq!(overlaps[0].to_string(), "line 3");
    let (text, _) = merge_with_markers("a\nb c\nd", "a\nd", "a\nb C\nd", labels);
    assert_eq!(text, "a\n<<<<<<< room\n=======\nb C\n>>>>>>> copy\nd");
    let (text, _) = merge_with_markers("a", "b", "c", labels);
    assert_eq!(text, "<<<<<<< room\nb\n=======\nc\n>>>>>>> copy\n");
}

/// Inserts unique words and lines, and deletes the base's. Every piece ends in white space.
fn edit(random: &mut Rng, pieces: &[String], author: char, edits: usize) -> Vec<String> {
    let mut pieces = pieces.to_vec();
    for serial in 0..edits {
        let at = random.usize(..=pieces.len());
        match random.u8(..8) {
            0 | 1 if pieces.get(at).is_some_and(|piece| piece.starts_with('b')) => {
                pieces.remove(at);
            }
            2 if author == 'b' => pieces.insert(at, "}\n".into()),
            3..=5 => pieces.insert(at, format!("{author}{serial}é\n")),
            _ => pieces.insert(at, format!("{author}{serial}é ")),
        }
    }
    pieces
}

/// Merges random edits on top of `pulled` shared ones, and checks each unique word.
fn race(pulled: usize, their_edits: usize) {
    let mut failures = Vec::new();
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let base = edit(random, &[], 'b', 24);
        let shared = edit(random, &base, 'p', pulled);
        let ours = edit(random, &shared, 'o', 4);
        let theirs = edit(random, &shared, 't', their_edits);
        let [base_text, our_text, their_text] = [&base, &ours, &theirs].map(|it| it.concat());
        let (text, _) = merged(&base_text, &our_text, &their_text);
        let mut words = base.iter().chain(&ours).chain(&theirs).filter(|it| *it != "}\n");
        let wrong = words.find(|word| {
            let is_deleted = base.contains(word) && !(ours.contains(word) && theirs.contains(word));
            // Where both sides typed into a pulled line, both versions of it may be kept.
            let is_in_both_versions = their_edits > 0 && word.starts_with('p');
            let count = text.matches(word.trim_end()).count();
            count != usize::from(!is_deleted) && !(is_in_both_versions && count == 2)
        });
        let again = merged(&base_text, &text, &their_text).0;
        if wrong.is_some() || again != text {
            failures.push(format!(
                "{seed} {wrong:?}\n{base_text:?}\n{our_text:?}\n{their_text:?}\n{text:?}\n{again:?}"
            ));
        }
    }
    assert!(
        failures.is_empty(),
        "{} failed:\n{}",
        failures.len(),
        failures[..failures.len().min(5)].join("\n")
    );
}

#[test]
fn every_undeleted_word_is_present_once() {
    race(0, 4);
}

#[test]
fn a_pull_on_both_sides_lands_once_beside_typing() {
    race(6, 0);
}

#[test]
fn typing_on_both_sides_of_a_pull_lands_once() {
    race(4, 3);
}
