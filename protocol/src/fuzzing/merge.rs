//! Any three texts, merged as each syntax.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use crate::text::{Rope, Syntax, advance_base, merge, merge_with_markers};

const DIVIDER: char = '\0';

/// No result has a word that neither side has, and JSON and TOML still parse.
pub fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let mut texts = input.splitn(3, DIVIDER);
    let [base, ours, theirs] = [(); 3].map(|()| texts.next().unwrap_or_default());
    let advanced = advance_base(base, ours, theirs);
    let runs =
        [(base, Syntax::Plain), (base, Syntax::Json), (base, Syntax::Toml), (&advanced, Syntax::Plain)];
    for (base, syntax) in runs {
        let merged = merge(base, ours, theirs, syntax);
        let mut edited = Rope::from_str(ours);
        assert!(merged.delta.apply(&mut edited).is_ok() && edited == merged.text);
        assert_eq!(merged.other.is_some(), !merged.overlaps.is_empty());
        let written: HashSet<_> = words(ours, syntax).chain(words(theirs, syntax)).collect();
        for text in [&merged.text].into_iter().chain(&merged.other) {
            assert_eq!(words(text, syntax).find(|word| !written.contains(word)), None);
            assert!(parses(text, syntax) || !parses(ours, syntax) || !parses(theirs, syntax));
        }
        merge_with_markers(base, ours, theirs, syntax, ("room", "copy"));
    }
}

/// The commas of JSON are the merge's to place.
fn words(text: &str, syntax: Syntax) -> impl Iterator<Item = String> {
    let word = move |word: &str| if syntax == Syntax::Json { word.replace(',', "") } else { word.to_owned() };
    text.split_whitespace().map(word).filter(|word| !word.is_empty())
}

fn parses(text: &str, syntax: Syntax) -> bool {
    match syntax {
        Syntax::Plain => true,
        Syntax::Json => serde_json::from_str::<IgnoredAny>(text).is_ok(),
        Syntax::Toml => toml_edit::Document::parse(text).is_ok(),
    }
}

/// Bases, each with two edits.
pub fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        ["a b c\nd e\n", "a B\nc d e\nf", "x a b c\n  d\n"],
        [
            "def a():\n    x()\n",
            "def a():\n    y(1)\n\ndef b():\n    x()\n",
            "if z:\n  def a():\n    x(\n)\n",
        ],
        [
            "{\n \"a\": []\n}",
            "{\n \"a\": [\n  1\n ],\n \"b\": \"\\\"\"\n}",
            "{ // c\n \"a\": [\n  2\n ],\n \"b\": 3\n}",
        ],
        ["[\n1,\n2\n]\n", "[\n1,\n2,\n{ \"k\": 3 }\n]\n", "[\n1\n]\n"],
        ["[a]\nx = 1\n", "[a]\nk = 1\nx = 1\n[b]\n", "[a]\nx = [\n 1,\n]\nk = 2\n"],
    ];
    seeds.iter().map(|texts| texts.join("\0").into_bytes()).collect()
}
