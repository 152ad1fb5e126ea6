//! Where people are, and following one of them.

use std::{hash::Hash, path::PathBuf};

use selvage_protocol::{
    Cursor, Participant, Refusal, RoomPath, Selection,
    text::{Bias, CharOffset, LineColumn, printable},
};

use super::{Editor, News};

/// Someone's caret or selection in a buffer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caret {
    /// Whose.
    pub who: Participant,
    /// In the buffer's view.
    pub selection: Selection,
}

/// Where someone is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file, as the room names it.
    pub path: RoomPath,
    /// The file on this machine.
    pub file: PathBuf,
    /// In the room's text, if they have published that.
    pub at: Option<LineColumn<CharOffset>>,
}

pub(super) struct Followed {
    who: Participant,
    told: Option<Place>,
}

impl<Key: Clone + Eq + Hash> Editor<Key> {
    /// Publishes this user's selection, in a buffer's view. In a buffer that the room does not
    /// have, or in none, the user is nowhere.
    pub fn set_cursor(&mut self, place: Option<(&Key, Selection)>) {
        let mut seat = self.session.room().lock();
        let cursor = place.and_then(|(key, selection)| {
            let buffer = self.buffers.get_mut(key)?;
            buffer.reconciler.caret_moved(selection.head);
            buffer.pull(&seat);
            let to_room = |place| buffer.reconciler.to_room(place, Bias::Before);
            let selection = Selection { anchor: to_room(selection.anchor), head: to_room(selection.head) };
            buffer.is_synced().then(|| Cursor { path: buffer.path.clone(), selection: Some(selection) })
        });
        seat.set_cursor(cursor);
    }

    /// The others' carets in a buffer.
    pub fn carets(&mut self, key: &Key) -> Vec<Caret> {
        let Some(buffer) = self.buffers.get_mut(key) else { return Vec::new() };
        let mut seat = self.session.room().lock();
        buffer.pull(&seat);
        let caret_of = |who: Participant| {
            let cursor = who.cursor.as_ref().filter(|cursor| cursor.path == buffer.path && !who.is_self)?;
            let Selection { anchor, head } = cursor.selection.filter(|_| buffer.is_synced())?;
            let to_view = |place| buffer.reconciler.to_view(place, Bias::Before);
            Some(Caret { who, selection: Selection { anchor: to_view(anchor), head: to_view(head) } })
        };
        seat.participants().into_iter().filter_map(caret_of).collect()
    }

    /// The other seats, without the keepers that only serve someone who is seated anyway.
    pub fn people(&self) -> Vec<Participant> {
        let everyone = self.session.room().lock().participants();
        let is_keeper = |who: &Participant| who.author.kind.is_keeper();
        let serves_someone = |keeper: &Participant| {
            everyone.iter().any(|who| who.author.id == keeper.author.id && !is_keeper(who))
        };
        let is_shown = |who: &&Participant| !(who.is_self || is_keeper(who) && serves_someone(who));
        everyone.iter().filter(is_shown).cloned().collect()
    }

    /// The person with this name in any case, or with the only name that starts so. With no name,
    /// the only other person who is in a file.
    pub fn find_person(&self, name: &str) -> Result<Participant, Refusal> {
        let (people, wanted) = (self.people(), name.trim().to_lowercase());
        let matching = |matches: &dyn Fn(&str) -> bool| -> Vec<&Participant> {
            people.iter().filter(|who| matches(&who.author.name.to_lowercase())).collect()
        };
        let mut found = matching(&|name| name == wanted);
        if found.is_empty() {
            found = matching(&|name| name.starts_with(&wanted));
        }
        if found.iter().any(|who| who.cursor.is_some()) {
            found.retain(|who| who.cursor.is_some());
        }
        let names = |people: &[&Participant]| {
            let names: Vec<_> = people.iter().map(|who| printable(&who.author.name)).collect();
            names.join(", ")
        };
        let message = match found.as_slice() {
            [first, rest @ ..] if rest.iter().all(|who| who.author.name == first.author.name) => {
                return Ok((*first).clone());
            }
            [] if people.is_empty() => "nobody else is in the room".to_owned(),
            [] => format!(
                "nobody here is called {}; choose from {}",
                printable(name),
                names(&matching(&|_| true))
            ),
            several => format!("name one of {}", names(several)),
        };
        Err(Refusal::new(Refusal::MISSING, message))
    }

    /// Where someone is, if that is a file of this folder.
    pub fn place_of(&self, who: &Participant) -> Option<Place> {
        let Cursor { path, selection } = who.cursor.as_ref()?;
        let text = self.session.room().lock().text(path.as_str());
        let at = selection.zip(text).map(|(selection, text)| selection.head.to_line_char(&text.text));
        Some(Place { path: path.clone(), file: self.file_of(path)?, at })
    }

    /// A place in the file that the most people are in, else in one that someone has open.
    pub fn busiest_place(&self) -> Option<Place> {
        let people = self.people();
        let places: Vec<Place> = people.iter().filter_map(|who| self.place_of(who)).collect();
        let company = |place: &&Place| places.iter().filter(|other| other.path == place.path).count();
        places.iter().rev().max_by_key(company).cloned().or_else(|| {
            let mut held = people.iter().flat_map(|who| &who.holds);
            held.find_map(|path| Some(Place { path: path.clone(), file: self.file_of(path)?, at: None }))
        })
    }

    /// Starts or stops following. [`News::Follow`] tells where they are, now and at each move.
    pub fn follow(&mut self, who: Option<&Participant>) {
        self.news.retain(|news| !matches!(news, News::Follow(_)));
        self.followed = who.map(|who| Followed { who: who.clone(), told: None });
        self.track_followed();
    }

    /// Who is being followed.
    pub fn following(&self) -> Option<&Participant> {
        self.followed.as_ref().map(|followed| &followed.who)
    }

    pub(super) fn track_followed(&mut self) {
        let Some(Followed { who, told }) = self.followed.take() else { return };
        let everyone = self.session.room().lock().participants();
        // Someone who reconnects has a new seat.
        let now = (everyone.iter().find(|other| other.seat == who.seat))
            .or_else(|| everyone.iter().find(|other| other.author == who.author && !other.is_self));
        match now {
            Some(now) => {
                let place = self.place_of(now);
                if let Some(place) = place.clone().filter(|place| Some(place) != told.as_ref()) {
                    self.news.retain(|news| !matches!(news, News::Follow(_)));
                    self.news.push_back(News::Follow(place));
                }
                self.followed = Some(Followed { who: now.clone(), told: place });
            }
            // It is this seat that is offline.
            None if everyone.is_empty() => self.followed = Some(Followed { who, told }),
            None => {
                let name = printable(&who.author.name);
                self.news.push_back(News::FollowEnded(format!("{name} left, so you no longer follow them")));
            }
        }
    }
}
