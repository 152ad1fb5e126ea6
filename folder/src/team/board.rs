//! The team's state, which the host keeps and every following seat copies.
//!
//! A seat asks for the whole [`Board`] and then applies numbered [`Update`]s. After a gap in the
//! numbers, a reconnect or the host's restart, it asks again.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use selvage_protocol::{Author, Notice, Request};
use serde::{Deserialize, Serialize};

use super::{Claim, Delivery, Message, Scope, news::Absence};

const KEPT_MESSAGES: usize = 1000;
const KEPT_MESSAGE_BYTES: usize = 1 << 20;
/// The host then forgets whoever has been gone longest.
pub(super) const MAX_MEMBERS: usize = 1024;
/// After this, someone who has left no longer makes a namesake need a label.
const NAME_MEMORY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Board {
    /// Names the past in which the messages' ids count.
    pub history: String,
    pub messages: VecDeque<Arc<Message>>,
    /// By [`Author::id`].
    pub members: BTreeMap<String, Member>,
    /// Oldest first.
    pub claims: Vec<Claim>,
    pub scopes: Vec<Scope>,
}

/// Someone whom the host has met.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Member {
    pub author: Author,
    /// Absent while it has a seat.
    pub left_at: Option<Timestamp>,
    /// The last message from before it first came.
    pub came_after: u64,
    pub read_through: u64,
    /// What it missed, until it has been told.
    pub absence: Option<Absence>,
}

/// One change to the board.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    Said(Arc<Message>),
    Member(Member),
    Forgotten(String),
    Claims(Vec<Claim>),
    Scopes(Vec<Scope>),
    /// The decisions changed. They are too many to copy.
    Decided,
}

/// Where a change stands among those of one run of the host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Serial {
    pub run: String,
    pub number: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Update {
    pub serial: Serial,
    pub change: Change,
}

impl Notice for Update {
    const NAME: &'static str = "team.update";
}

#[derive(Serialize, Deserialize)]
pub(super) struct GetBoard {}

impl Request for GetBoard {
    const NAME: &'static str = "team.board";
    type Reply = Copied;
}

#[derive(Serialize, Deserialize)]
pub(super) struct Copied {
    pub board: Board,
    pub serial: Serial,
    /// The host's clock, by which claims expire.
    pub now: Timestamp,
}

/// How a member stands. Any of these also counts as activity.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub history: String,
    pub read_through: u64,
    /// The start of the absence that it has been told of.
    pub told_absence: Option<Timestamp>,
    pub is_active: bool,
    pub is_leaving: bool,
}

impl Request for Report {
    const NAME: &'static str = "team.report";
    type Reply = ();
}

impl Board {
    pub(super) fn apply(&mut self, change: Change) {
        match change {
            Change::Said(message) => {
                self.messages.push_back(message);
                let mut bytes: usize = self.messages.iter().map(|message| message.size()).sum();
                while self.messages.len() > KEPT_MESSAGES || bytes > KEPT_MESSAGE_BYTES {
                    bytes -= self.messages.pop_front().map_or(bytes, |message| message.size());
                }
            }
            // Only seated members take the host past its limit, and no relay seats so many.
            Change::Member(member)
                if self.members.len() >= 16 * MAX_MEMBERS
                    && !self.members.contains_key(&member.author.id) => {}
            Change::Member(member) => drop(self.members.insert(member.author.id.clone(), member)),
            Change::Forgotten(id) => drop(self.members.remove(&id)),
            Change::Claims(claims) => self.claims = claims,
            Change::Scopes(scopes) => self.scopes = scopes,
            Change::Decided => {}
        }
    }

    pub(super) fn last_message(&self) -> u64 {
        self.messages.back().map_or(0, |message| message.id)
    }

    pub(super) fn message(&self, id: u64) -> Option<&Arc<Message>> {
        self.messages.get(self.messages.binary_search_by_key(&id, |message| message.id).ok()?)
    }

    /// Others' messages after `read_through`, oldest first.
    pub(super) fn unread(&self, reader: &str, read_through: u64) -> impl Iterator<Item = &Arc<Message>> {
        let first = self.messages.partition_point(|message| message.id <= read_through);
        self.messages.range(first..).filter(move |message| message.from.id != reader)
    }

    pub(super) fn delivery(&self, message: &Message) -> Delivery {
        let mut delivery = Delivery::default();
        for (id, member) in self.members.iter().filter(|(id, _)| **id != message.from.id) {
            let is_meant = message.is_for(id) || message.to.is_empty() && member.came_after < message.id;
            let group = match member.left_at {
                _ if !is_meant => continue,
                _ if member.read_through >= message.id => &mut delivery.delivered,
                None => &mut delivery.waiting,
                Some(_) if message.is_for(id) => &mut delivery.away,
                Some(_) => continue,
            };
            group.push(self.labelled(&member.author).name);
        }
        for group in [&mut delivery.delivered, &mut delivery.waiting, &mut delivery.away] {
            group.sort();
        }
        delivery
    }

    /// The author under a name that no other member goes by.
    pub(super) fn labelled(&self, author: &Author) -> Author {
        let is_namesake = |member: &Member| {
            member.author.name == author.name
                && member.author.id != author.id
                && member.left_at.is_none_or(|time| Timestamp::now().duration_since(time) < NAME_MEMORY)
        };
        let name = if self.members.values().any(is_namesake) { label(author) } else { author.name.clone() };
        Author { name, ..author.clone() }
    }

    /// The claims in force at `now`, each under its owner's present label.
    pub(super) fn claims_at(&self, now: Timestamp) -> impl Iterator<Item = Claim> {
        self.claims.iter().filter(move |claim| claim.expires > now).map(|claim| self.shown(claim))
    }

    /// The oldest claim on a file.
    pub(super) fn claim_on(&self, path: &str, now: Timestamp) -> Option<Claim> {
        let claim = self.claims.iter().find(|claim| claim.expires > now && claim.glob.matches(path))?;
        Some(self.shown(claim))
    }

    pub(super) fn shown(&self, claim: &Claim) -> Claim {
        let owner = self.members.get(&claim.owner.id).map_or(&claim.owner, |member| &member.author);
        Claim { owner: self.labelled(owner), ..claim.clone() }
    }
}

/// The name with the start of the key, such as `ada#3fA9`.
pub(super) fn label(author: &Author) -> String {
    let key: String = author.id.chars().filter(char::is_ascii_alphanumeric).take(4).collect();
    format!("{}#{key}", author.name)
}
