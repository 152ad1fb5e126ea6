//! What was written in a run, and what may fairly have become of it.

use std::collections::BTreeSet;

use selvage_protocol::text::{CharOffset, Delta, Rope};

#[derive(Default)]
pub(super) struct Tokens {
    pub written: Vec<Token>,
    /// The paths that were moved, moved to or deleted. What was written there may be in a trash.
    pub reshaped: BTreeSet<&'static str>,
    /// The seats that were made viewers at some time.
    pub demoted: BTreeSet<usize>,
    pub moves: usize,
}

/// One line of two characters that no other token has, so that a torn one shows.
pub(super) struct Token {
    pub text: String,
    pub seat: usize,
    pub path: &'static str,
    pub fate: Fate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Kept,
    /// Someone saw it and deleted it, or its writer never learned whether it was taken.
    Either,
    /// Its writer was told that it was not taken.
    Refused,
    /// It was saved on a mirror that has been a viewer's ever since.
    Withheld,
}

impl Tokens {
    pub(super) fn add_line(&mut self, seat: usize, path: &'static str, text: &Rope, line: usize) -> Delta {
        let number = self.written.len() as u32;
        let token: String =
            [0x4e00, 0x2_0000].into_iter().filter_map(|first| char::from_u32(first + number)).collect();
        let at = CharOffset(text.line_to_char(line % text.len_lines()));
        let delta = Delta::replace(at, 0, format!("{token}\n"));
        self.written.push(Token { text: token, seat, path, fate: Fate::Kept });
        delta
    }

    pub(super) fn remove_line(&mut self, text: &Rope, line: usize, counts: bool) -> Delta {
        let line = line % text.len_lines();
        let removed = text.line(line).to_string();
        if counts {
            self.settle(&removed, Fate::Either);
        }
        Delta::replace(CharOffset(text.line_to_char(line)), removed.chars().count(), "")
    }

    /// Gives the tokens in `text` their fate. Deleting one does not excuse its getting out.
    pub(super) fn settle(&mut self, text: &str, fate: Fate) {
        let may_change = |token: &&mut Token| token.fate == Fate::Kept || fate == Fate::Refused;
        for token in self.written.iter_mut().filter(may_change).filter(|token| text.contains(&token.text)) {
            token.fate = fate;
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
