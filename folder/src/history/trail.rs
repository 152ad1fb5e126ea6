//! One file's past, from its creation to its deletion, through any moves.

use std::borrow::Cow;

use selvage_protocol::{
    RoomPath,
    text::{Delta, Rope},
};
use serde::{Deserialize, Serialize};

use super::weave::{ALWAYS, Weave};

/// A file's latest text, who wrote each part of it, and where it has been. Cheap to clone.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub(super) struct Trail {
    /// How many steps it has taken.
    pub version: u64,
    /// A deleted file keeps its last text.
    pub text: Rope,
    pub weave: Weave,
    /// Each entry that gave it a path, the first having created it. Never empty.
    places: Vec<(u64, RoomPath)>,
    deleted_by: Option<u64>,
    /// A deleted file's byte order mark and line ending, unless it had just LF.
    pub form: Option<String>,
    /// Absent until work that was taken out of it has come back.
    credit: Option<Box<Credit>>,
}

/// Whose work a file is, where that differs from the order of events. See [`super::returns`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Credit {
    pub weave: Weave,
    pub places: Vec<(u64, RoomPath)>,
}

/// What one entry does to a trail.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    Edit(Delta),
    Move(RoomPath),
    Delete,
    Form(String),
}

/// A file as it would be without some entries.
pub(super) struct Undone {
    /// Absent if there would be no file.
    pub path: Option<RoomPath>,
    /// From the trail's text.
    pub delta: Delta,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    text: String,
    weave: Weave,
    places: Vec<(u64, RoomPath)>,
    deleted_by: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    form: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    credit: Option<Box<Credit>>,
}

impl Trail {
    /// A file that was there before any entry touched it.
    pub(super) fn found(path: RoomPath, text: Rope) -> Self {
        let weave = Weave::untouched(text.len_chars());
        Self {
            version: 0,
            text,
            weave,
            places: vec![(ALWAYS, path)],
            deleted_by: None,
            form: None,
            credit: None,
        }
    }

    /// An empty file that `entry` made.
    pub(super) fn created(path: RoomPath, entry: u64) -> Self {
        Self { places: vec![(entry, path.clone())], ..Self::found(path, Rope::new()) }
    }

    /// Where it is, or last was.
    pub(super) fn last_path(&self) -> &RoomPath {
        &self.places.last().expect("a trail is made with a place, and keeps its last").1
    }

    /// Where it is, unless it was deleted.
    pub(super) fn path(&self) -> Option<&RoomPath> {
        self.deleted_by.is_none().then(|| self.last_path())
    }

    pub(super) fn created_by(&self) -> u64 {
        self.places[0].0
    }

    pub(super) fn deleted_by(&self) -> Option<u64> {
        self.deleted_by
    }

    pub(super) fn credit(&self) -> Credit {
        let as_it_happened = || Credit { weave: self.weave.clone(), places: self.places.clone() };
        self.credit.as_deref().map_or_else(as_it_happened, Credit::clone)
    }

    /// Its next version, with a credit that must fit its text.
    pub(super) fn with_credit(&self, credit: Credit) -> Self {
        Self { version: self.version.wrapping_add(1), credit: Some(Box::new(credit)), ..self.clone() }
    }

    /// The trail for asking who did something, rather than when.
    pub(super) fn credited(&self) -> Cow<'_, Self> {
        let mut trail = Cow::Borrowed(self);
        if self.credit.is_some() {
            let Credit { weave, places } = self.credit();
            (trail.to_mut().weave, trail.to_mut().places) = (weave, places);
        }
        trail
    }

    pub(super) fn has_been_at(&self, path: &str) -> bool {
        self.places.iter().any(|(_, place)| place.as_str() == path)
    }

    /// Takes a step, unless it does not fit the text.
    pub(super) fn take(&mut self, entry: u64, step: &Step) -> bool {
        match step {
            Step::Edit(delta) => {
                let before = self.text.clone();
                if delta.apply(&mut self.text).is_err() {
                    return false;
                }
                self.weave.apply(delta, &before, entry);
                self.credit.iter_mut().for_each(|credit| credit.weave.apply(delta, &before, entry));
            }
            Step::Move(path) => {
                self.places.push((entry, path.clone()));
                self.credit.iter_mut().for_each(|credit| credit.places.push((entry, path.clone())));
            }
            Step::Form(form) => self.form = Some(form.clone()),
            Step::Delete => self.deleted_by = Some(entry),
        }
        self.version = self.version.wrapping_add(1);
        true
    }

    /// The file without some entries. One that they created stays if others have written in it.
    pub(super) fn undo(&self, is_undone: impl Fn(u64) -> bool) -> Undone {
        let is_undone = |entry| entry != ALWAYS && is_undone(entry);
        let delta = self.weave.undo(is_undone);
        let is_emptied = || {
            let hunks = delta.hunks();
            hunks.iter().all(|hunk| hunk.insert.is_empty())
                && hunks.iter().map(|hunk| hunk.delete).sum::<usize>() == self.text.len_chars()
        };
        let exists = self.deleted_by.is_none_or(is_undone) && !(is_undone(self.places[0].0) && is_emptied());
        let place = self.places.iter().rfind(|(entry, _)| !is_undone(*entry));
        let path = exists.then(|| place.map_or(self.last_path(), |(_, path)| path).clone());
        Undone { path, delta }
    }

    /// The text with an edit from [`Self::undo`] made.
    pub(super) fn text_after(&self, delta: &Delta) -> Rope {
        let mut text = self.text.clone();
        delta.apply(&mut text).expect("a weave is as long as its text, so its edits fit");
        text
    }

    /// Makes what the entries before `floor` did part of the beginning. Answers whether any is left.
    pub(super) fn forget_before(&mut self, floor: u64) -> bool {
        let credit = self.credit.as_deref_mut().map(|Credit { weave, places }| (weave, places));
        for (weave, places) in credit.into_iter().chain([(&mut self.weave, &mut self.places)]) {
            weave.forget_before(floor);
            if let Some(settled) = places.iter().rposition(|(entry, _)| *entry < floor) {
                places.drain(..settled);
                places[0].0 = ALWAYS;
            }
        }
        match self.deleted_by {
            Some(entry) => entry >= floor,
            None => !self.weave.is_untouched() || self.places.iter().any(|(entry, _)| *entry != ALWAYS),
        }
    }

    /// Roughly its size in bytes.
    pub(super) fn weight(&self) -> usize {
        let credit = self.credit.as_ref().map_or(0, |credit| credit.weave.weight());
        self.text.len_bytes() + self.weave.weight() + credit + 128 * self.places.len()
    }
}

impl From<Trail> for Stored {
    fn from(Trail { version, text, weave, places, deleted_by, form, credit }: Trail) -> Self {
        Self { version, text: text.into(), weave, places, deleted_by, form, credit }
    }
}

impl TryFrom<Stored> for Trail {
    type Error = &'static str;

    fn try_from(
        Stored { version, text, weave, places, deleted_by, form, credit }: Stored,
    ) -> Result<Self, Self::Error> {
        let text = Rope::from(text);
        let fits = |weave: &Weave, places: &[_]| !places.is_empty() && weave.length() == text.len_chars();
        if !fits(&weave, &places)
            || credit.as_ref().is_some_and(|credit| !fits(&credit.weave, &credit.places))
        {
            return Err("a file's history does not fit its text");
        }
        Ok(Self { version, text, weave, places, deleted_by, form, credit })
    }
}
