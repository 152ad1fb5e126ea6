//! What holds of every merge, on seeded random texts. `SELVAGE_TEST_SEEDS=FIRST..END` runs others.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use super::samples::{edit_value, edited_source, source, value};
use crate::text::{Merged, Syntax, advance_base, merge};

fn seeds(quick: u64) -> Range<u64> {
    std::env::var("SELVAGE_TEST_SEEDS").map_or(0..quick, |seeds| {
        let (first, end) = seeds.split_once("..").expect("SELVAGE_TEST_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// A base and two edits of it, some with CRLF or with no final newline.
fn sources(seed: u64) -> [String; 3] {
    let random = &mut Rng::with_seed(seed);
    let base = source(random);
    let (ours, theirs) = (edited_source(random, &base), edited_source(random, &base));
    let (ending, is_unended) = (if random.u8(..8) == 0 { "\r\n" } else { "\n" }, random.u8(..4) == 0);
    [base, ours, theirs].map(|mut text| {
        if is_unended && random.u8(..4) > 0 {
            text.pop();
        }
        text.replace('\n', ending)
    })
}

pub(super) fn git_merge_file(directory: &Path, [base, ours, theirs]: &[String; 3]) -> Option<String> {
    let files = [("ours", ours), ("base", base), ("theirs", theirs)];
    files.iter().for_each(|(name, text)| std::fs::write(directory.join(name), text).unwrap());
    let output = Command::new("git")
        .args(["merge-file", "--stdout", "ours", "base", "theirs"])
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .current_dir(directory)
        .output()
        .expect("this test needs Git: install it from your system's packages");
    assert!(output.status.code().is_some_and(|conflicts| conflicts < 128), "{output:?}");
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

fn words<'a>(text: &'a str, ignored: &[char]) -> HashSet<&'a str> {
    text.split_whitespace().map(|word| word.trim_end_matches(ignored)).collect()
}

/// A word of the result, or of its other side, that neither side has.
pub(super) fn invented_word(texts: &[String; 3], merged: &Merged, ignored: &[char]) -> Option<String> {
    let written = &words(&texts[1], ignored) | &words(&texts[2], ignored);
    let mut all = [&merged.text].into_iter().chain(&merged.other).flat_map(|text| words(text, ignored));
    all.find(|word| !written.contains(word)).map(str::to_owned)
}

/// A new word of ours that the result lacks, or one of theirs that its other side lacks.
pub(super) fn lost_word(texts: &[String; 3], merged: &Merged, ignored: &[char]) -> Option<String> {
    let [base, ours, theirs] = texts.each_ref().map(|text| words(text, ignored));
    let [text, other] =
        [&merged.text, merged.other.as_ref().unwrap_or(&merged.text)].map(|text| words(text, ignored));
    let mut missing = ours.difference(&text).chain(theirs.difference(&other));
    missing.find(|word| !base.contains(*word)).map(|word| (*word).to_owned())
}

fn assert_only_and_all_that_was_written(seed: u64, texts: &[String; 3], merged: &Merged, ignored: &[char]) {
    assert_eq!(invented_word(texts, merged, ignored), None, "seed {seed}: {texts:#?} {merged:#?}");
    assert_eq!(lost_word(texts, merged, ignored), None, "seed {seed}: {texts:#?} {merged:#?}");
}

#[test]
fn what_git_merges_cleanly_has_the_same_bytes() {
    let directory = tempfile::tempdir().unwrap();
    let mut clean = 0;
    for seed in seeds(600) {
        let texts = sources(seed);
        let Some(expected) = git_merge_file(directory.path(), &texts) else { continue };
        let merged = merge(&texts[0], &texts[1], &texts[2], Syntax::Plain);
        assert_eq!((merged.text, merged.other), (expected, None), "seed {seed}: {texts:#?}");
        clean += 1;
    }
    assert!(clean * 5 > seeds(600).count(), "only {clean} were clean");
}

#[test]
fn no_word_is_invented_or_lost() {
    for seed in seeds(5000) {
        let texts @ [base, ours, theirs] = &sources(seed);
        let merged = merge(base, ours, theirs, Syntax::Plain);
        assert_only_and_all_that_was_written(seed, texts, &merged, &[]);
    }
}

#[test]
fn a_word_that_both_sides_pulled_is_neither_lost_nor_spliced() {
    for seed in seeds(3000) {
        let random = &mut Rng::with_seed(seed);
        let base = source(random);
        let pulled = edited_source(random, &base);
        let [ours, theirs] = ["mine", "yours"].map(|word| {
            let mut lines = Vec::from_iter(pulled.lines().map(|line| format!("{line}\n")));
            lines.insert(random.usize(..=lines.len()), format!("{word}\n"));
            lines.concat()
        });
        let merged = merge(&advance_base(&base, &ours, &theirs), &ours, &theirs, Syntax::Plain);
        assert_only_and_all_that_was_written(seed, &[base, ours, theirs], &merged, &[]);
    }
}

fn documents(seed: u64, write: impl Fn(&Value) -> String) -> [String; 3] {
    let random = &mut Rng::with_seed(seed);
    let base = json!({ "cells": [value(random, 2), value(random, 2)], "tool": value(random, 3) });
    let [ours, theirs] = [(); 2].map(|()| {
        let mut edited = base.clone();
        (0..random.usize(1..5)).for_each(|_| edit_value(random, &mut edited));
        edited
    });
    [base, ours, theirs].each_ref().map(write)
}

#[test]
fn json_still_parses_and_has_each_key_once() {
    for seed in seeds(2000) {
        let texts @ [base, ours, theirs] = &documents(seed, |it| serde_json::to_string_pretty(it).unwrap());
        let merged = merge(base, ours, theirs, Syntax::Json);
        for text in [&merged.text].into_iter().chain(&merged.other) {
            let parsed: Value = serde_json::from_str(text).unwrap_or_else(|_| panic!("seed {seed}: {text}"));
            assert_eq!(parsed.to_string().matches(':').count(), text.matches(':').count(), "seed {seed}");
        }
        assert_only_and_all_that_was_written(seed, texts, &merged, &[',']);
    }
}

#[test]
fn toml_still_parses() {
    for seed in seeds(1000) {
        let texts @ [base, ours, theirs] =
            &documents(seed, |it| toml_edit::ser::to_string_pretty(it).unwrap());
        let merged = merge(base, ours, theirs, Syntax::Toml);
        for text in [&merged.text].into_iter().chain(&merged.other) {
            assert!(text.parse::<toml_edit::DocumentMut>().is_ok(), "seed {seed}: {text}");
        }
        assert_only_and_all_that_was_written(seed, texts, &merged, &[]);
    }
}

#[test]
fn a_long_table_merges_row_by_row() {
    let table = |row: &dyn Fn(usize) -> (usize, usize)| -> String {
        (0..20_000).map(|at| format!("item{at} {} {}\n", row(at).0, row(at).1)).collect()
    };
    let [second, third] =
        [2, 3].map(|step| move |at: usize| at % 7 + 10 * usize::from(at.is_multiple_of(step)));
    let base = table(&|at| (at % 7, at % 7));
    let theirs = table(&|at| (at % 7, third(at)));
    let merged = merge(&base, &table(&|at| (second(at), at % 7)), &theirs, Syntax::Plain);
    assert!(merged.text == table(&|at| (second(at), third(at))) && merged.other.is_none());

    // Every row changes, and new ones above them put each out of line with its old self.
    let above: String = (0..500).map(|at| format!("new{at} 1 1\n")).collect();
    let merged = merge(&base, &(above.clone() + &table(&|at| (99, at % 7))), &theirs, Syntax::Plain);
    assert!(merged.text == above + &table(&|at| (99, third(at))) && merged.other.is_none());
}

#[test]
fn a_long_csv_file_conflicts_only_in_the_rows_that_both_changed() {
    let table = |price: &dyn Fn(usize) -> usize| -> String {
        (0..20_000).map(|row| format!("{row},widget,{},in-stock\n", price(row))).collect()
    };
    let changed = |steps: &'static [usize]| {
        table(&|row| steps.iter().find(|step| row.is_multiple_of(**step)).map_or(10, |step| step * 10))
    };
    let merged = merge(&changed(&[]), &changed(&[2]), &changed(&[3]), Syntax::Plain);
    assert!(merged.text == changed(&[2, 3]) && merged.other == Some(changed(&[3, 2])));
    assert_eq!(merged.overlaps.len(), 20_000usize.div_ceil(6));
}
