//! Keeping a file parsing when both sides of its merge parse.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use super::lines::{OURS, THEIRS, Versions};
use super::render::{Draft, FinalNewlines};
use super::resolve::{Outcome, Region, regions};
use super::{advance_base, json};

/// About how many bytes may be parsed in search of the smallest conflict, and in how many tries.
const PARSING_BUDGET: usize = 4 << 20;
const FEWEST_TRIES: usize = 4;
const MOST_TRIES: usize = 256;

/// What a merged file must still parse as, if both of its sides do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    /// Any text.
    #[default]
    Plain,
    /// JSON, with or without comments. Notebooks are JSON.
    Json,
    /// TOML.
    Toml,
}

/// The strictest test that both sides pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Check {
    Json,
    JsonWithRepeatedKeys,
    Toml,
}

impl Syntax {
    /// The syntax that a file's name stands for.
    pub fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        match (name.as_str(), name.rsplit_once('.').map_or("", |(_, extension)| extension)) {
            ("cargo.lock" | "poetry.lock" | "uv.lock" | "pdm.lock" | "pipfile", _) | (_, "toml") => {
                Self::Toml
            }
            ("pipfile.lock" | "composer.lock" | "flake.lock" | "deno.lock" | "package.resolved", _)
            | (_, "json" | "jsonc" | "json5" | "ipynb" | "geojson" | "jsonld" | "webmanifest" | "har")
            | (_, "avsc" | "gltf" | "code-workspace" | "babelrc" | "eslintrc" | "prettierrc" | "swcrc") => {
                Self::Json
            }
            _ => Self::Plain,
        }
    }

    fn checks(self) -> &'static [Check] {
        match self {
            Self::Plain => &[],
            Self::Json => &[Check::Json, Check::JsonWithRepeatedKeys],
            Self::Toml => &[Check::Toml],
        }
    }

    pub(super) fn accepts(self, text: &str) -> bool {
        self.checks().iter().all(|check| check.passes(text))
    }

    pub(super) fn check_passed_by(self, ours: &str, theirs: &str) -> Option<Check> {
        self.checks().iter().copied().find(|check| check.passes(ours) && check.passes(theirs))
    }
}

impl Check {
    pub(super) fn passes(self, text: &str) -> bool {
        match self {
            Self::Json => json::parses(text) && !json::repeats_a_key(text),
            Self::JsonWithRepeatedKeys => json::parses(text),
            Self::Toml => toml_edit::Document::parse(text).is_ok(),
        }
    }

    /// A merge of which both texts pass.
    pub(super) fn merge(self, texts: [&str; 3]) -> Draft {
        let syntax = if self == Self::Toml { Syntax::Toml } else { Syntax::Json };
        // A comma that ends a line says only that more follows, so it is put back afterwards.
        let bare = texts.map(|text| match syntax {
            Syntax::Json => Cow::Owned(json::without_final_commas(text)),
            _ => Cow::Borrowed(text),
        });
        let (newlines, ended) = FinalNewlines::add(bare.each_ref().map(AsRef::as_ref));
        let [base, ours, theirs] = ended.each_ref().map(AsRef::as_ref);
        let attempt = |versions: &Versions, regions: &[Region]| {
            let mut draft = Draft::new(versions, regions, newlines);
            let passes = |text: &mut String| {
                if syntax == Syntax::Json {
                    *text = json::with_commas_mended(text);
                }
                self.passes(text)
            };
            (passes(&mut draft.text) && draft.other.as_mut().is_none_or(passes)).then_some(draft)
        };
        let versions = Versions::new([base, ours, theirs]);
        let wanted = regions(&versions, syntax);
        // Both sides may have added the same key, each among others of its own.
        let with_shared_lines_once = || {
            let base = advance_base(base, ours, theirs);
            let versions = Versions::new([&base, ours, theirs]);
            attempt(&versions, &regions(&versions, syntax))
        };
        let tries = (PARSING_BUDGET / ours.len().max(theirs.len()).max(1)).clamp(FEWEST_TRIES, MOST_TRIES);
        attempt(&versions, &wanted)
            .or_else(with_shared_lines_once)
            .or_else(|| fewest_conflicts(&versions, &wanted, tries, |regions| attempt(&versions, regions)))
            .unwrap_or_else(|| whole_conflict(texts))
    }
}

/// Starts with every change as a conflict, which gives the two sides as they are, and takes as many
/// as `attempt` allows: half of them at once, then a quarter, and so on.
fn fewest_conflicts(
    versions: &Versions,
    wanted: &[Region],
    tries: usize,
    attempt: impl Fn(&[Region]) -> Option<Draft>,
) -> Option<Draft> {
    let differs = |at: &usize| {
        let texts = versions.texts(&wanted[*at].lines);
        wanted[*at].outcome != Outcome::Conflict && texts[OURS] != texts[THEIRS]
    };
    let changes: Vec<usize> = (0..wanted.len()).filter(differs).collect();
    let mut regions = wanted.to_vec();
    let set = |regions: &mut [Region], part: &Range<usize>, is_taken: bool| {
        for &at in &changes[part.clone()] {
            regions[at].outcome = if is_taken { wanted[at].outcome.clone() } else { Outcome::Conflict };
        }
    };
    let halves = |part: Range<usize>| {
        let middle = part.start.midpoint(part.end);
        [part.start..middle, middle..part.end].into_iter().filter(move |_| part.len() > 1)
    };
    set(&mut regions, &(0..changes.len()), false);
    let mut best = attempt(&regions)?;
    let mut parts: VecDeque<_> = halves(0..changes.len()).collect();
    for _ in 0..tries {
        let Some(part) = parts.pop_front() else { break };
        set(&mut regions, &part, true);
        if let Some(draft) = attempt(&regions) {
            best = draft;
        } else {
            set(&mut regions, &part, false);
            parts.extend(halves(part));
        }
    }
    Some(best)
}

fn whole_conflict(texts: [&str; 3]) -> Draft {
    let (newlines, ended) = FinalNewlines::add(texts);
    let versions = Versions::new(ended.each_ref().map(AsRef::as_ref));
    let lines = std::array::from_fn(|version| 0..versions[version].len());
    Draft::new(&versions, &[Region { lines, outcome: Outcome::Conflict }], newlines)
}
