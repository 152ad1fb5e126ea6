//! Taking messages, finding whom they address, and answering those who wait for a delivery.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use selvage_protocol::{Author, Refusal};

use super::{
    ledger::Ledger,
    presence::teammates,
    rate::{Allowances, Limit},
};
use crate::{
    keeper::service::{Context, Incoming, Responder},
    team::{
        AwaitDelivery, Message, Say, Sent,
        board::{Board, Change, Member, label},
        chat::MAX_ADDRESSEES,
        code,
        words::{listed, word},
    },
};

const MESSAGES: Limit = Limit { what: "messages", burst: 60, per_second: 2 };
const MAX_WAITERS: usize = 256;

#[derive(Default)]
pub(super) struct Chat {
    allowances: Allowances,
    waiters: Vec<Waiter>,
}

struct Waiter {
    message: u64,
    until: Instant,
    responder: Responder,
}

impl Chat {
    pub(super) fn say(
        &mut self,
        context: &Context,
        ledger: &mut Ledger,
        say: Say,
        call: &Incoming,
    ) -> Result<Sent, Refusal> {
        let from = &call.from;
        say.check()?;
        let is_same = |message: &&Arc<Message>| message.nonce == say.nonce && message.from.id == from.id;
        let message = match ledger.board.messages.iter().rfind(is_same) {
            Some(known) => Arc::clone(known),
            None => {
                let to = addressees(context, &ledger.board, &say)?;
                self.allowances.spend(&MESSAGES, &call.sender.id, context.now)?;
                post(context, ledger, say, from, to)
            }
        };
        Ok(Sent { delivery: ledger.board.delivery(&message), message: Arc::unwrap_or_clone(message) })
    }

    pub(super) fn await_delivery(&mut self, context: &Context, call: Incoming) {
        match call.read::<AwaitDelivery>() {
            Ok(AwaitDelivery { message, seconds }) => {
                let seconds = if self.waiters.len() < MAX_WAITERS {
                    seconds.min(AwaitDelivery::MAX_SECONDS)
                } else {
                    0
                };
                let until = context.now + Duration::from_secs(seconds);
                self.waiters.push(Waiter { message, until, responder: call.responder });
            }
            Err(refusal) => call.responder.send(Err::<(), _>(refusal)),
        }
    }

    pub(super) fn answer_waiters(&mut self, context: &Context, ledger: &Ledger) {
        for waiter in std::mem::take(&mut self.waiters) {
            let message = ledger.board.message(waiter.message);
            match message.map(|message| (ledger.board.delivery(message), message)) {
                Some((delivery, message)) if !delivery.is_done(message) && context.now < waiter.until => {
                    self.waiters.push(waiter)
                }
                Some((delivery, _)) => waiter.responder.send(Ok(delivery)),
                None => waiter
                    .responder
                    .send(Err::<(), _>(Refusal::new(Refusal::MISSING, "there is no such message"))),
            }
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.waiters.iter().map(|waiter| waiter.until).min()
    }
}

pub(super) fn post(
    context: &Context,
    ledger: &mut Ledger,
    say: Say,
    from: &Author,
    to: Vec<Author>,
) -> Arc<Message> {
    let Say { text, urgency, quote, nonce, .. } = say;
    let (id, from) = (ledger.board.last_message() + 1, ledger.board.labelled(from));
    let message = Arc::new(Message { id, at: Timestamp::now(), from, text, urgency, to, quote, nonce });
    ledger.change(context, Change::Said(Arc::clone(&message)));
    message
}

/// An unknown name in `to` is a mistake. After `@` it may be a decorator, or someone yet to come.
fn addressees(context: &Context, board: &Board, say: &Say) -> Result<Vec<Author>, Refusal> {
    let mut members = Vec::new();
    for name in say.to.iter().map(|name| name.trim().trim_start_matches('@')).filter(|name| !name.is_empty())
    {
        let named = best_named(board, |known| is_same_name(known, name));
        if named.is_empty() {
            return Err(unknown_member(context, board, name));
        }
        members.extend(named);
    }
    for rest in mentions(&say.text).take(4 * MAX_ADDRESSEES) {
        members.extend(best_named(board, |known| starts_with_name(rest, known)));
    }
    let mut to: Vec<Author> = Vec::new();
    for member in members {
        if to.len() < MAX_ADDRESSEES && !to.iter().any(|author| author.id == member.author.id) {
            to.push(board.labelled(&member.author));
        }
    }
    Ok(to)
}

/// The members with the longest name that fits: those who are here, or else the last to leave.
fn best_named(board: &Board, fits: impl Fn(&str) -> bool) -> Vec<&Member> {
    let rank = |member: &Member| {
        let Author { id, name, .. } = &member.author;
        let names = [id, &label(&member.author), name, name.split(' ').next().unwrap_or(name)];
        let (place, name) = names.into_iter().enumerate().find(|(_, name): &(usize, &str)| fits(name))?;
        Some((name.len(), place < 3, member.left_at.unwrap_or(Timestamp::MAX)))
    };
    let ranked: Vec<_> = board.members.values().filter_map(|member| Some((rank(member)?, member))).collect();
    let best = ranked.iter().map(|(rank, _)| *rank).max();
    ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, member)| member).collect()
}

fn unknown_member(context: &Context, board: &Board, name: &str) -> Refusal {
    let (foreign, ours): (Vec<_>, Vec<_>) =
        teammates(context, board).into_iter().partition(|each| each.is_foreign);
    let why = if foreign.iter().any(|each| is_same_name(&each.author.name, name)) {
        format!("{} uses another Selvage client, which shows no chat; nothing was sent", word(name))
    } else {
        let names: Vec<_> = ours.iter().map(|each| &each.author.name).collect();
        format!("nobody is called {}, so nothing was sent; here are {}", word(name), listed(&names, 20))
    };
    Refusal::new(code::UNKNOWN_MEMBER, why)
}

pub(super) fn mentions_name(text: &str, name: &str) -> bool {
    mentions(text).any(|rest| starts_with_name(rest, name))
}

/// What follows each `@` that is not inside an e-mail address.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let is_inside_word =
        |at: usize| text[..at].ends_with(|character: char| character.is_ascii_alphanumeric());
    text.match_indices('@').filter(move |(at, _)| !is_inside_word(*at)).map(|(at, _)| &text[at + 1..])
}

fn starts_with_name(text: &str, name: &str) -> bool {
    let goes_on = |rest: &str| {
        rest.trim_start_matches(['-', '_', '#'])
            .starts_with(|character: char| character.is_ascii_alphanumeric())
    };
    !name.is_empty()
        && text
            .split_at_checked(name.len())
            .is_some_and(|(start, rest)| is_same_name(start, name) && !goes_on(rest))
}

fn is_same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

#[cfg(test)]
mod tests {
    use selvage_protocol::SeatKind;

    use super::*;

    #[test]
    fn a_mention_finds_the_longest_name_and_no_part_of_a_word() {
        let mut board = Board::default();
        let people = [
            ("AAAA", "ada"),
            ("BBBB", "ada"),
            ("C", "claude-1"),
            ("D", "claude-12"),
            ("E", "Bo Lin"),
            ("F", "Яна"),
        ];
        for (id, name) in people {
            let author = Author { id: format!("{id}-key"), name: name.into(), kind: SeatKind::Agent };
            board.apply(Change::Member(Member {
                author,
                left_at: None,
                came_after: 0,
                read_through: 0,
                absence: None,
            }));
        }
        for (text, expected) in [
            ("@ADA, look", "AB"),
            ("@ada#BBBB only", "B"),
            ("(@claude-12) and @claude-1.", "DC"),
            ("@claude @adam bo@ada.example @", ""),
            ("@Bo Lin @bo @яна", "EEF"),
        ] {
            let found =
                mentions(text).flat_map(|rest| best_named(&board, |name| starts_with_name(rest, name)));
            assert_eq!(found.map(|member| &member.author.id[..1]).collect::<String>(), expected, "{text}");
        }
    }
}
