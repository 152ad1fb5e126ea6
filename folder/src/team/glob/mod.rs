//! Patterns for paths, and whether two of them can name one file.

#[cfg(test)]
mod tests;

use std::{fmt, sync::Arc};

use selvage_protocol::{Listing, Refusal};
use serde::{Deserialize, Serialize};

use super::{bad_request, check_length, words::word};

const MAX_CHARS: usize = 512;
const MAX_ALTERNATIVES: usize = 32;
const MAX_EXPANDED_CHARS: usize = 2048;

/// Some paths of a room, counted from its root, which a leading `/` also means.
///
/// `*`, `?` and `[a-z]` stay within one name, `**` is any number of directories, and `{a,b}` is
/// either. A pattern that ends in a plain name or in `/` covers what is under that name too.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Glob {
    text: Arc<str>,
    alternatives: Arc<[Alternative]>,
}

struct Alternative {
    /// With a last `**` if it ends in a plain name.
    names: Vec<Part<Name>>,
    /// The text, if that last `**` was added.
    bare: Option<String>,
}

/// A pattern is a row of these, both for the names of a path and for the characters of a name.
#[derive(Clone)]
enum Part<T> {
    One(T),
    AnyRun,
}

type Name = Vec<Part<Letter>>;

#[derive(Clone)]
enum Letter {
    Exact(char),
    Set { ranges: Vec<(char, char)>, is_negated: bool },
}

impl Glob {
    /// Reads a pattern. `/`, `.` and `**` are all the whole room.
    pub fn new(pattern: &str) -> Result<Self, Refusal> {
        check_length("a path pattern", pattern, MAX_CHARS)?;
        let refuse = |why: &str| Err(bad_request(format!("the pattern {} {why}", word(pattern))));
        let names: Vec<_> = pattern.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        if pattern.trim().is_empty() {
            return refuse("is blank; give a path or a glob such as auth/**, or / for the whole room");
        } else if pattern.contains(char::is_control) {
            return refuse("holds a control character; remove it");
        } else if names.contains(&"..") {
            return refuse("holds `..`; count from the room's root, as in /auth/**");
        }
        let mut text = names.join("/");
        if text.is_empty() {
            text.push_str("**");
        } else if pattern.ends_with('/') && !text.ends_with("**") {
            text.push_str("/**");
        }
        let Some(expanded) = expand_braces(&text) else {
            return refuse("has too many alternatives; split it into several patterns");
        };
        let mut alternatives = Vec::new();
        for text in &expanded {
            alternatives.push(Alternative::new(text, true));
            // Brackets are also common in real names, as in `pages/[slug].tsx`.
            alternatives.extend(text.contains('[').then(|| Alternative::new(text, false)));
        }
        Ok(Self { text: text.into(), alternatives: alternatives.into() })
    }

    /// The pattern, without any leading `/`.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it covers the file at `path`.
    pub fn matches(&self, path: &str) -> bool {
        let names: Vec<_> = path.split('/').filter(|name| !name.is_empty()).collect();
        let name_fits = |name: &Name, text: &&str| {
            fits(name, &text.chars().collect::<Vec<_>>(), |letter, character| letter.admits(*character))
        };
        *self.text == *path || self.alternatives.iter().any(|each| fits(&each.names, &names, name_fits))
    }

    /// Whether some file, now or later, could be covered by both. Nothing is under a file, and a
    /// plain name is one if `listing` says so, or if it is new and has an extension.
    pub(super) fn overlaps(&self, other: &Self, listing: &Listing) -> bool {
        let meets = |one: &Alternative, other: &Alternative| {
            meet(one.names_beside(other, listing), other.names_beside(one, listing), |one, other| {
                meet(one, other, Letter::meets)
            })
        };
        self.alternatives.iter().any(|one| other.alternatives.iter().any(|other| meets(one, other)))
    }

    /// Whether all of `other` is plainly inside this, as `auth/*.rs` is inside `auth`.
    pub(super) fn includes(&self, other: &Self) -> bool {
        let directory = |glob: &'_ Self| glob.text.trim_end_matches("/**").to_owned();
        directory(self) == directory(other)
            || self.matches(&other.text) && (!other.text.contains("**") || self.is_whole_trees())
    }

    fn is_whole_trees(&self) -> bool {
        self.alternatives.iter().all(|each| matches!(each.names.last(), Some(Part::AnyRun)))
    }
}

impl Alternative {
    fn new(text: &str, reads_sets: bool) -> Self {
        let part = |name| if name == "**" { Part::AnyRun } else { Part::One(read_name(name, reads_sets)) };
        let mut names: Vec<_> = text.split('/').filter(|name| !name.is_empty()).map(part).collect();
        let is_exact = |part: &Part<Letter>| matches!(part, Part::One(Letter::Exact(_)));
        let is_bare = matches!(names.last(), Some(Part::One(name)) if name.iter().all(is_exact));
        names.extend(is_bare.then_some(Part::AnyRun));
        Self { names, bare: is_bare.then(|| text.to_owned()) }
    }

    fn names_beside(&self, other: &Self, listing: &Listing) -> &[Part<Name>] {
        let Some(path) = &self.bare else { return &self.names };
        let own = &self.names[..self.names.len() - 1];
        let has_extension =
            path.rsplit('/').next().and_then(|name| name.rfind('.')).is_some_and(|dot| dot > 0);
        // The other pattern may itself spell out a place under this name.
        let is_descended = || {
            let is_spelt = |part: &Part<Name>| matches!(part, Part::One(_));
            other.names.len() > own.len() && other.names[..own.len()].iter().all(is_spelt)
        };
        let is_file = listing.contains(path)
            || has_extension && listing.with_prefix(&format!("{path}/")).is_empty() && !is_descended();
        if is_file { own } else { &self.names }
    }
}

impl Letter {
    fn admits(&self, character: char) -> bool {
        match self {
            Self::Exact(exact) => *exact == character,
            Self::Set { ranges, is_negated } => {
                ranges.iter().any(|(first, last)| (*first..=*last).contains(&character)) != *is_negated
            }
        }
    }

    fn meets(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exact(exact), letter) | (letter, Self::Exact(exact)) => letter.admits(*exact),
            (
                Self::Set { ranges: ours, is_negated: false },
                Self::Set { ranges: theirs, is_negated: false },
            ) => ours.iter().any(|one| theirs.iter().any(|other| one.0 <= other.1 && other.0 <= one.1)),
            _ => true,
        }
    }
}

fn read_name(text: &str, reads_sets: bool) -> Name {
    // A whole name in brackets is a web framework's route, never a one-letter directory.
    let reads_sets = reads_sets && !(text.starts_with('[') && text.ends_with(']'));
    let (mut name, mut rest) = (Vec::new(), text);
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        name.push(match (character, rest.split_once(']')) {
            ('*', _) => Part::AnyRun,
            ('?', _) => Part::One(Letter::Set { ranges: Vec::new(), is_negated: true }),
            ('[', Some((set, after))) if reads_sets && !set.is_empty() => {
                rest = after;
                Part::One(read_set(set))
            }
            _ => Part::One(Letter::Exact(character)),
        });
    }
    name
}

fn read_set(text: &str) -> Letter {
    let negated = text.strip_prefix(['!', '^']);
    let characters: Vec<_> = negated.unwrap_or(text).chars().collect();
    let (mut ranges, mut rest) = (Vec::new(), &characters[..]);
    while let [first, '-', last, after @ ..] | [first @ last, after @ ..] = rest {
        ranges.push((*first, *last));
        rest = after;
    }
    Letter::Set { ranges, is_negated: negated.is_some() }
}

/// Every spelling of `{a,b}`, innermost first; none if they are too many.
fn expand_braces(text: &str) -> Option<Vec<String>> {
    let (mut pending, mut done) = (vec![text.to_owned()], Vec::new());
    while let Some(text) = pending.pop() {
        let choice = text.match_indices('}').find_map(|(close, _)| {
            let open = text[..close].rfind('{')?;
            let inside = &text[open + 1..close];
            (inside.contains(',') && !inside.contains('}')).then_some((open, close))
        });
        match choice {
            Some((open, close)) => pending.extend(
                text[open + 1..close].split(',').map(|one| [&text[..open], one, &text[close + 1..]].concat()),
            ),
            None => done.push(text),
        }
        if pending.len() + done.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    (done.iter().map(|text| text.chars().count()).sum::<usize>() <= MAX_EXPANDED_CHARS).then_some(done)
}

/// Whether `pattern` can stand for `items`. Only the latest run ever needs lengthening.
fn fits<T, Item>(pattern: &[Part<T>], items: &[Item], admits: impl Fn(&T, &Item) -> bool) -> bool {
    let (mut part, mut item, mut retry) = (0, 0, None);
    while item < items.len() {
        match (pattern.get(part), retry) {
            (Some(Part::AnyRun), _) => (part, retry) = (part + 1, Some((part + 1, item))),
            (Some(Part::One(one)), _) if admits(one, &items[item]) => (part, item) = (part + 1, item + 1),
            (_, Some((after_run, start))) => {
                (part, item, retry) = (after_run, start + 1, Some((after_run, start + 1)));
            }
            (_, None) => return false,
        }
    }
    pattern[part..].iter().all(|part| matches!(part, Part::AnyRun))
}

/// Whether two patterns can stand for the same row. When both have a run, each can swallow the
/// other's middle, so only their starts and their ends must agree.
fn meet<T>(one: &[Part<T>], other: &[Part<T>], agree: impl Fn(&T, &T) -> bool) -> bool {
    let has_run = |pattern: &[Part<T>]| pattern.iter().any(|part| matches!(part, Part::AnyRun));
    let admits = |ours: &T, theirs: &Part<T>| matches!(theirs, Part::One(theirs) if agree(ours, theirs));
    let until_a_run = |pair: (&Part<T>, &Part<T>)| match pair {
        (Part::One(ours), Part::One(theirs)) => Some(agree(ours, theirs)),
        _ => None,
    };
    if !has_run(other) {
        fits(one, other, admits)
    } else if !has_run(one) {
        fits(other, one, admits)
    } else {
        one.iter().zip(other).map_while(until_a_run).all(|agrees| agrees)
            && one.iter().rev().zip(other.iter().rev()).map_while(until_a_run).all(|agrees| agrees)
    }
}

/// What a read grant lets its holder hear of. Without a grant, everything.
#[derive(Clone, Copy)]
pub(super) struct Sight<'a>(pub Option<&'a [Glob]>);

impl Sight<'_> {
    pub(super) fn has_path(self, path: &str) -> bool {
        self.0.is_none_or(|globs| globs.iter().any(|glob| glob.matches(path)))
    }

    pub(super) fn has_part_of(self, other: &Glob) -> bool {
        self.0.is_none_or(|globs| globs.iter().any(|glob| glob.overlaps(other, &Listing::default())))
    }
}

impl TryFrom<String> for Glob {
    type Error = Refusal;

    fn try_from(pattern: String) -> Result<Self, Refusal> {
        Self::new(&pattern)
    }
}

impl From<Glob> for String {
    fn from(glob: Glob) -> Self {
        glob.as_str().to_owned()
    }
}

impl AsRef<str> for Glob {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Glob {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Glob {}

/// The pattern, quoted unless it is plain.
impl fmt::Display for Glob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&word(&self.text))
    }
}

impl fmt::Debug for Glob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}
