//! What was written in a run, and what may fairly have become of it.

use std::collections::BTreeSet;

use selvage_protocol::text::{CharOffset, Delta, Rope};

#[derive(Default)]
pub(super) struct Tokens {
    /// Whether the text looks like source code. Otherwise each line is two characters that no other has,
    /// so that a torn one shows even where typing has joined it to the next.
    pub is_source: bool,
    pub written: Vec<Token>,
    /// Every word that anyone wrote, the tokens among them.
    pub words: BTreeSet<String>,
    /// The paths that were moved, moved to or deleted. What was written there may be in a trash.
    pub reshaped: BTreeSet<&'static str>,
    /// The seats that were made viewers at some time.
    pub demoted: BTreeSet<usize>,
    pub moves: usize,
}

/// A word that was written only once.
pub(super) struct Token {
    pub text: String,
    pub seat: usize,
    pub path: &'static str,
    pub fate: Fate,
    /// Whether Git, a script or an answer wrote it again, and so may be credited with it.
    pub was_put_back: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Kept,
    /// It lost in the answer to a conflict or a pause, or Git replaced it on the host. That loses nothing.
    SetAside,
    /// Someone saw it and deleted it, or its writer never learned whether it was taken.
    Either,
    /// Its writer was told that it was not taken.
    Refused,
    /// It was saved on a mirror that has been a viewer's ever since.
    Withheld,
}

impl Token {
    pub(super) fn count_in(&self, text: &str) -> usize {
        match self.text.is_ascii() {
            true => text.split_whitespace().filter(|word| *word == self.text).count(),
            false => text.matches(&self.text).count(),
        }
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        self.count_in(text) > 0
    }

    /// Deleting a token does not excuse its getting out.
    pub(super) fn settle(&mut self, fate: Fate) {
        if matches!(self.fate, Fate::Kept | Fate::SetAside) || fate == Fate::Refused {
            self.fate = fate;
        }
    }
}

impl Tokens {
    /// A new token, and lines that hold it. Tokens of one form share their starts, and the rest repeats.
    fn next(&mut self, seat: usize, path: &'static str, form: usize) -> (String, String) {
        let number = self.written.len() as u32 + 1;
        let (before, token, after) = match form % 4 {
            _ if !self.is_source => {
                let token = [0x4e00, 0x2_0000].into_iter().filter_map(|first| char::from_u32(first + number));
                ("", token.collect(), "")
            }
            0 => ("version = ", format!("1.{}.{}", number / 4, number % 4), ""),
            1 => ("TIMEOUT = ", format!("{number}00"), " # seconds"),
            2 => ("", format!("pytest-cov{number}"), ""),
            _ => ("def ", format!("load_{number}(x):"), "\n    if x is None:\n        return None\n"),
        };
        let lines = format!("{before}{token}{after}\n");
        self.note_words(&lines);
        self.written.push(Token { text: token.clone(), seat, path, fate: Fate::Kept, was_put_back: false });
        (token, lines)
    }

    pub(super) fn note_words(&mut self, text: &str) {
        self.words.extend(text.split_whitespace().map(str::to_owned));
    }

    pub(super) fn add_line(&mut self, seat: usize, path: &'static str, text: &Rope, line: usize) -> Delta {
        let at = CharOffset(text.line_to_char(line % text.len_lines()));
        Delta::replace(at, 0, self.next(seat, path, self.written.len() + line).1)
    }

    pub(super) fn remove_line(&mut self, text: &Rope, line: usize, counts: bool) -> Delta {
        let line = line % text.len_lines();
        let removed = text.line(line).to_string();
        if counts {
            self.settle(&removed, Fate::Either);
        }
        Delta::replace(CharOffset(text.line_to_char(line)), removed.chars().count(), "")
    }

    /// Changes one of the first two tokens of `text` into another of its form.
    pub(super) fn reword(&mut self, seat: usize, path: &'static str, text: &Rope, line: usize) -> Delta {
        let text = text.to_string();
        let is_token = |word: &&str| self.written.iter().any(|token| token.text == *word);
        let Some(old) = text.split_whitespace().filter(is_token).take(1 + line % 2).last() else {
            return Delta::default();
        };
        let form = [".", "00", "pytest", "load"].iter().position(|mark| old.contains(mark)).unwrap_or(0);
        let at = text[..old.as_ptr().addr() - text.as_ptr().addr()].chars().count();
        self.settle(old, Fate::Either);
        Delta::replace(CharOffset(at), old.chars().count(), self.next(seat, path, form).0)
    }

    /// Gives the tokens in `text` their fate.
    pub(super) fn settle(&mut self, text: &str, fate: Fate) {
        self.written.iter_mut().filter(|token| token.is_in(text)).for_each(|token| token.settle(fate));
    }

    /// Notes that one text took another's place. `fate` decides for each token that it lacks.
    pub(super) fn replace(&mut self, before: &str, after: &str, fate: impl Fn(&Token) -> Fate) {
        for token in &mut self.written {
            let (had, has) = (token.count_in(before), token.count_in(after));
            token.was_put_back |= has > had;
            if has < had && fate(token) != Fate::Kept {
                token.settle(fate(token));
            }
        }
    }

    /// What a viewer's mirror has not yet taken back may go out once it can write.
    pub(super) fn promote(&mut self, seat: usize) {
        for token in &mut self.written {
            if token.seat == seat && token.fate == Fate::Withheld {
                token.fate = Fate::Either;
            }
        }
    }
}
