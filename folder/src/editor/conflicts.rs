//! What waits for a decision, and what the host tells everyone.

use std::hash::Hash;

use selvage_protocol::{Event, text::printable};

use super::{Editor, News};
use crate::messages::{Announcement, Conflict};

impl<Key: Clone + Eq + Hash> Editor<Key> {
    /// The room's open conflicts, oldest first. [`News::Conflicts`] tells of each change.
    pub fn conflicts(&self) -> &[Conflict] {
        self.conflicts.list()
    }

    /// What the folder's keeper is asking, while it is paused. [`News::Paused`] tells of each change.
    pub fn pause(&self) -> Option<&str> {
        self.pause.as_deref()
    }

    pub(super) fn note_conflicts(&mut self, event: &Event) {
        if let Some(new) = self.conflicts.note(self.session.room(), event) {
            self.news.push_back(News::Conflicts(new));
        }
        if let Event::Heard(heard) = event
            && let Some(Announcement { message, path }) = heard.read_from_host()
            && path.is_none_or(|path| self.worked_on.contains(&path))
        {
            self.news.push_back(News::Announcement(printable(&message).into_owned()));
        }
    }

    pub(super) fn note_pause(&mut self) {
        let pause = self.session.attachment().pause().map(|question| printable(&question).into_owned());
        if pause != self.pause {
            self.pause.clone_from(&pause);
            self.news.push_back(News::Paused(pause));
        }
    }
}
