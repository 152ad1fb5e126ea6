//! What only a host does: list, seed, admit, and apply changes for others.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Author, Event, Notice, Seat,
    envelope::Envelope,
    member::{MEMBER, VERSION},
};
use crate::{
    EditError, Ending, Glob, HostRecord, PublicKey, Role, RoomPath,
    frame::payload::{Announcement, Extra},
    text::Delta,
    unique_id,
};

/// Who may write, by the host's decision. Anyone can make a new identity, so only
/// `guests_read_only` keeps a stranger from writing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Admission {
    /// Whether a seat with no entry in `roles` is a viewer.
    pub guests_read_only: bool,
    /// The roles of identities, by [`Author::id`].
    pub roles: BTreeMap<String, Role>,
    /// The [`Glob`]s of the paths that no guest may change, up to [`Self::MAX_PROTECTED`].
    pub protected: Vec<String>,
    /// Identities that count as the host's own, as its own identity does.
    pub own: BTreeSet<String>,
}

impl Admission {
    /// Seats heed no more globs than this.
    pub const MAX_PROTECTED: usize = 256;
}

/// The member that our host adds to its state. By it a joiner knows, from the first frame, that the
/// team layer is there and whether its own document belongs to this room's past.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Charter {
    v: u32,
    pub identity: PublicKey,
    lineage: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    protected: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    own: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    facts: BTreeMap<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    era: Option<u64>,
    #[serde(skip)]
    protected_globs: Vec<Glob>,
}

impl Charter {
    fn compiled(self) -> Self {
        let globs =
            self.protected.iter().take(Admission::MAX_PROTECTED).filter_map(|glob| Glob::new(glob).ok());
        Self { protected_globs: globs.collect(), ..self }
    }
}

impl Seat {
    /// What a host stores to resume this room.
    pub fn host_record(&self) -> Option<HostRecord> {
        self.peer.host_record()
    }

    /// Names the past that the document belongs to. Two replicas may merge only if they share it.
    pub fn lineage(&self) -> Option<&str> {
        self.lineage.as_deref()
    }

    /// Says which past a restored document belongs to.
    pub fn set_lineage(&mut self, lineage: String) {
        self.lineage = Some(lineage);
        self.publish_charter();
    }

    /// For a host: replaces the listing. Paths past the wire's bounds are left out.
    pub fn set_listing(&mut self, paths: Vec<RoomPath>) {
        self.peer.set_listing(paths);
    }

    /// For a host: makes a file live with this text, unless it already has one.
    pub fn seed(&mut self, path: &RoomPath, text: &str) {
        if self.peer.is_host() {
            self.peer.replica.seed(path, text);
        }
    }

    /// Edits a text as part of a changeset. The others credit `author` only if this seat is the host.
    pub fn edit_for(
        &mut self,
        author: &Author,
        changeset: &str,
        path: &RoomPath,
        delta: Delta,
    ) -> Result<(), EditError> {
        let credit =
            Envelope::Credit { author: author.clone(), changeset: changeset.to_owned(), offline_since: None };
        self.peer.edit(path, delta, &credit.to_tail())
    }

    /// The host's decisions about who may write.
    pub fn admission(&self) -> &Admission {
        &self.admission
    }

    /// For a host: decides who may write. Roles count from each seat's next connection.
    pub fn set_admission(&mut self, admission: Admission) {
        self.admission = admission;
        self.publish_charter();
    }

    /// For a host: lets the [`Author`] with this id write, or not, now and on its return.
    pub fn set_writer(&mut self, author_id: &str, may_write: bool) {
        let role = if may_write { Role::Guest } else { Role::Viewer };
        let keys = self.peer.state().into_iter().flat_map(|state| state.peers.keys().copied());
        let seated: Vec<_> = keys.map(|key| (key, self.author_of(key).id)).collect();
        // A newcomer knows a member only by its connection's key, until it hears from that member.
        let meant = seated.iter().find(|(key, _)| key.to_string() == author_id);
        let author_id = meant.map_or(author_id, |(_, id)| id);
        self.admission.roles.insert(author_id.to_owned(), role);
        for (key, _) in seated.iter().filter(|(_, id)| id == author_id) {
            self.peer.set_role(*key, role);
        }
    }

    /// Whether the host keeps `path` from the [`Author`] with this id.
    pub fn is_protected(&self, path: &str, author_id: &str) -> bool {
        self.charter.as_ref().is_some_and(|charter| {
            let is_own = || charter.own.contains(author_id) || charter.identity.to_string() == author_id;
            charter.protected_globs.iter().any(|glob| glob.matches(path)) && !is_own()
        })
    }

    /// For a host: publishes something small that seldom changes. It travels in every state, so
    /// latecomers have it too, and each change sends the whole listing again.
    pub fn set_fact<N: Notice>(&mut self, fact: &N) {
        if let (Some(charter), Ok(value)) = (&mut self.charter, serde_json::to_value(fact)) {
            charter.facts.insert(N::NAME.to_owned(), value);
            self.publish_charter();
        }
    }

    /// For a host: numbers the moments from which edits that were made earlier no longer fit, as when it
    /// changes branch. A seat that was cut off names its last in [`Change::offline_since`](super::Change).
    pub fn set_era(&mut self, era: u64) {
        if let Some(charter) = self.charter.as_mut().filter(|charter| charter.era.unwrap_or(0) != era) {
            charter.era = Some(era);
            self.publish_charter();
        }
    }

    /// What the host last published by [`Self::set_fact`].
    pub fn fact<N: Notice>(&self) -> Option<N> {
        N::deserialize(self.charter.as_ref()?.facts.get(N::NAME)?).ok()
    }

    /// For a host: sends what is unsent, then ends the room for everyone.
    pub fn close(&mut self) {
        self.peer.leave(if self.peer.is_host() { Ending::Closed } else { Ending::Left });
    }

    pub(super) fn publish_charter(&mut self) {
        if !self.peer.is_host() {
            return;
        }
        let protected = self.admission.protected.clone();
        let charter = Charter {
            v: VERSION,
            identity: self.options.identity.public(),
            lineage: self.lineage.get_or_insert_with(unique_id).clone(),
            own: if protected.is_empty() { BTreeSet::new() } else { self.admission.own.clone() },
            protected,
            era: self.charter.as_ref().and_then(|charter| charter.era),
            facts: self.charter.take().map(|charter| charter.facts).unwrap_or_default(),
            protected_globs: Vec::new(),
        };
        self.peer.set_state_extra(Extra::from_iter([(MEMBER.to_owned(), serde_json::json!(charter))]));
        self.charter = Some(charter.compiled());
    }

    /// Runs before any content is sent under the new state: merging two pasts would double every text.
    pub(super) fn read_charter(&mut self) {
        let (Some(state), Some(link), false) = (self.peer.state(), self.peer.link(), self.peer.is_host())
        else {
            return;
        };
        let era = |seat: &Self| seat.charter.as_ref().map(|charter| charter.era.unwrap_or(0));
        let earlier_era = era(self);
        self.charter =
            state.extra.get(MEMBER).and_then(|value| Charter::deserialize(value).ok()).map(Charter::compiled);
        let lineage = self
            .charter
            .as_ref()
            .map_or_else(|| link.host_key.to_string(), |charter| charter.lineage.clone());
        let has_returned = std::mem::take(&mut self.was_cut_off);
        if has_returned {
            self.apart.end(self.charter.is_some() && self.lineage.as_ref() == Some(&lineage));
        }
        if has_returned && earlier_era.is_some() {
            let credit =
                Envelope::Credit { author: self.me(), changeset: String::new(), offline_since: earlier_era };
            self.peer.replica.label_unsent(&credit.to_tail());
        }
        self.peer.leaves_answers_to_host = self.charter.is_some();
        if self.lineage.replace(lineage.clone()).is_some_and(|earlier| earlier != lineage) {
            self.peer.replica.forget();
            self.peer.set_cursor(None);
            self.events.push_back(Event::Reset);
        }
    }

    pub(super) fn admit(&mut self, announcement: &Announcement) {
        let member = self.people.member(&announcement.key);
        let id = member.map_or(announcement.key, |member| member.identity).to_string();
        let is_own = id == self.me().id || self.admission.own.contains(&id);
        let by_default = if self.admission.guests_read_only && !is_own { Role::Viewer } else { Role::Guest };
        let role = match (announcement.role, self.admission.roles.get(&id)) {
            (Some(Role::Viewer), _) | (_, Some(Role::Viewer)) => Role::Viewer,
            (_, Some(_)) => Role::Guest,
            (_, None) => by_default,
        };
        let seat = member.map(|member| member.seat.clone());
        self.peer.commit(self.now, announcement.key, seat.as_deref(), role);
    }
}
