//! Reading a pattern's braces, and the wildcards within one name.

use super::row::Part;

const MAX_ALTERNATIVES: usize = 32;
const MAX_EXPANDED_CHARS: usize = 2048;

pub(super) type Name = Vec<Part<Letter>>;

#[derive(Clone)]
pub(super) enum Letter {
    Exact(char),
    Any,
    Set(Box<Set>),
}

#[derive(Clone)]
pub(super) struct Set {
    ranges: Vec<(char, char)>,
    is_negated: bool,
}

impl Letter {
    pub(super) fn admits(&self, character: char) -> bool {
        match self {
            Self::Exact(exact) => *exact == character,
            Self::Any => true,
            Self::Set(set) => {
                set.ranges.iter().any(|(first, last)| (*first..=*last).contains(&character)) != set.is_negated
            }
        }
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exact(exact), letter) | (letter, Self::Exact(exact)) => letter.admits(*exact),
            (Self::Set(ours), Self::Set(theirs)) if !ours.is_negated && !theirs.is_negated => {
                let crosses = |one: &(char, char)| {
                    theirs.ranges.iter().any(|other| one.0 <= other.1 && other.0 <= one.1)
                };
                ours.ranges.iter().any(crosses)
            }
            _ => true,
        }
    }
}

pub(super) fn read_name(text: &str, reads_sets: bool) -> Name {
    // A whole name in brackets is a web framework's route, never a one-letter directory.
    let reads_sets = reads_sets && !(text.starts_with('[') && text.ends_with(']'));
    let (mut name, mut rest) = (Vec::new(), text);
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        name.push(match (character, rest.split_once(']')) {
            ('*', _) => Part::AnyRun,
            ('?', _) => Part::One(Letter::Any),
            ('\\', _) if let Some(plain) = rest.chars().next() => {
                rest = &rest[plain.len_utf8()..];
                Part::One(Letter::Exact(plain))
            }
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
    Letter::Set(Box::new(Set { ranges, is_negated: negated.is_some() }))
}

/// Every spelling of `{a,b}`, innermost first; none if they are too many.
pub(super) fn expand_braces(text: &str) -> Option<Vec<String>> {
    let (mut pending, mut done) = (vec![text.to_owned()], Vec::new());
    while let Some(text) = pending.pop() {
        let choice = unescaped(&text, '}').find_map(|close| {
            let open = unescaped(&text[..close], '{').last()?;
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

/// Whether a `[` or a `{` is left open, which is a slip far more often than it is a name.
pub(super) fn has_open_bracket(text: &str) -> bool {
    [('[', ']'), ('{', '}')]
        .into_iter()
        .any(|(open, close)| unescaped(text, open).last() > unescaped(text, close).last())
}

/// The places of `symbol` that no `\` makes plain.
fn unescaped(text: &str, symbol: char) -> impl Iterator<Item = usize> {
    let is_active = |at: &usize| text[..*at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 0;
    text.match_indices(symbol).map(|(at, _)| at).filter(is_active)
}
