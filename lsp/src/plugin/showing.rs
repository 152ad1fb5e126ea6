//! Keeping a plugin's picture of the room current. Only what has changed is sent.

use selvage_folder::editor::{News, Place, Sharing, proposal_line};
use selvage_folder::grants::Proposal;
use selvage_protocol::reconcile::Version;
use selvage_protocol::text::{CharOffset, printable};
use selvage_protocol::{Event, SeatKind, Selection, Status};
use tower_lsp_server::ls_types::Uri;

use super::buffers::{id_of, key};
use super::layout::Layout;
use super::messages::{BufferId, Caret, Destination, Order, Pending, RoomState};
use crate::bridge::{Bridge, Seat};

/// What a plugin was last told of a buffer.
#[derive(Default)]
pub(super) struct Shown {
    sharing: Option<(Sharing, Option<String>)>,
    version: Version,
    carets: Vec<Caret>,
    has_had_carets: bool,
}

impl Bridge {
    /// Acts on news for a plugin, and gives back what is left for any editor.
    pub(crate) fn tell_plugin(&mut self, news: News<Uri>) -> Option<News<Uri>> {
        let Some(layout) = self.plugin.layout else { return Some(news) };
        match &news {
            News::Moved { key, file } => {
                self.moved_under_save(id_of(key)?);
                self.plugin.order(&Order::Moved { buffer: id_of(key)?, file: file.to_str()? });
                self.client.tell(format!("a file that you have open was moved to {}", self.path_of(key)?));
                return None;
            }
            News::Deleted(key) => {
                let path = self.path_of(key)?;
                self.client.warn(format!("{path} was deleted in the room; saving brings it back"));
                return None;
            }
            News::Follow(place) => {
                self.plugin.order(&Order::Follow(self.destination(layout, place)?));
                return None;
            }
            News::Sharing(_) | News::Room(Event::Status(Status::Live)) => self.publish_cursor(layout),
            // These are in the room's state, and the plugin tells of them with its own commands.
            News::Conflicts(_) | News::Paused(_) => return None,
            News::Announcement(sentence) => {
                self.client.warn(sentence);
                return None;
            }
            _ => {}
        }
        Some(news)
    }

    /// Takes a newcomer to a place. Answers whether the editor has a plugin to do that.
    pub(crate) fn land_plugin(&self, place: &Place) -> bool {
        let destination = self.plugin.layout.and_then(|layout| self.destination(layout, place));
        destination.map(|destination| self.plugin.order(&Order::Land(destination))).is_some()
    }

    pub(super) fn destination(
        &self,
        layout: Layout,
        Place { path, file, at, .. }: &Place,
    ) -> Option<Destination> {
        let text = self.seat.as_ref()?.editor.session().room().lock().text(path.as_str());
        let at = at.zip(text).map(|(at, room)| {
            layout.point(&room.text, CharOffset::from_line_char(&room.text, at.line, at.column))
        });
        Some(Destination { file: file.to_str()?.to_owned(), at })
    }

    pub(super) fn draw(&mut self, layout: Layout) {
        let room = match &self.seat {
            Some(seat) => self.room_state(layout, seat),
            None => RoomState { status: self.entry.progress().unwrap_or_default(), ..RoomState::default() },
        };
        if room != self.plugin.shown_room {
            self.plugin.order(&Order::Room(&room));
            self.plugin.shown_room = room;
        }
        for buffer in self.plugin.room.buffers.keys().copied().collect::<Vec<_>>() {
            self.show_sharing(buffer);
            self.show_carets(layout, buffer);
        }
    }

    fn room_state(&self, layout: Layout, Seat { editor, team, proposals, .. }: &Seat) -> RoomState {
        let (status, me) = {
            let seat = editor.session().room().lock();
            (seat.status(), seat.me())
        };
        let words = |text: &str| printable(text).into_owned();
        let describe = if layout == Layout::Code { proposal_sentence } else { proposal_line };
        RoomState {
            seat: self.plugin.seats,
            root: editor.session().root().to_string_lossy().into_owned(),
            status: words(&status.to_string()),
            is_live: status == Status::Live,
            is_hosting: editor.session().is_hosting(),
            name: words(&me.name),
            following: editor.following().map(|who| words(&who.author.name)),
            pause: editor.pause().map(words),
            people: editor.described_people(),
            proposals: (proposals.iter())
                .map(|proposal| Pending { id: proposal.id.clone(), line: describe(proposal) })
                .collect(),
            conflicts: (editor.conflicts().iter())
                .map(|conflict| Pending { id: conflict.id.clone(), line: words(&conflict.to_string()) })
                .collect(),
            last_message: team.messages().last().map_or(0, |message| message.id),
        }
    }

    fn show_sharing(&mut self, buffer: BufferId) -> Option<()> {
        let key = key(buffer);
        let now = (self.seat.as_ref()?.editor.buffer(&key)?.sharing(), self.claim_on(&key));
        let shown = &mut self.plugin.room.buffers.get_mut(&buffer)?.shown;
        if shown.sharing.replace(now.clone()).as_ref() != Some(&now) {
            let sharing = match now.0 {
                Sharing::Waiting => "waiting",
                Sharing::Unlisted => "unlisted",
                Sharing::Writable => "writable",
                Sharing::ReadOnly => "read_only",
            };
            self.plugin.order(&Order::Sharing { buffer, sharing, claim: now.1.as_deref() });
        }
        Some(())
    }

    fn show_carets(&mut self, layout: Layout, buffer: BufferId) -> Option<()> {
        let key = key(buffer);
        let (view, carets) = (self.view(&key)?, self.seat.as_mut()?.editor.carets(&key));
        let carets = carets.into_iter().map(|caret| {
            let (Selection { anchor, head }, point) = (caret.selection, |place| layout.point(&view, place));
            // A selection made forwards ends after its last character, which is where Vim shows the cursor.
            let cell = CharOffset(head.0 - usize::from(layout == Layout::Vim && anchor < head));
            let kind = if caret.who.author.kind == SeatKind::Agent { " (agent)" } else { "" };
            Caret {
                name: format!("{}{kind}", printable(&caret.who.author.name)),
                colour: caret.who.colour,
                head: point(cell),
                selection: (anchor != head).then(|| (point(anchor.min(head)), point(anchor.max(head)))),
            }
        });
        let carets: Vec<Caret> = carets.collect();
        let tracked = self.plugin.room.buffers.get_mut(&buffer).filter(|tracked| !tracked.is_awaiting)?;
        let (version, shown) = (tracked.version, &mut tracked.shown);
        // The plugin drops carets that are for an older version, so even "none" may need repeating.
        shown.has_had_carets |= !carets.is_empty();
        if shown.has_had_carets && (shown.version, &shown.carets) != (version, &carets) {
            (shown.version, shown.carets) = (version, carets.clone());
            self.plugin.order(&Order::Carets { buffer, version, carets: &carets });
        }
        Some(())
    }

    fn path_of(&self, key: &Uri) -> Option<String> {
        Some(self.seat.as_ref()?.editor.buffer(key)?.path().to_string())
    }
}

/// A proposal for an editor that answers by buttons, and so needs no id.
fn proposal_sentence(Proposal { author, paths, added, removed, message, .. }: &Proposal) -> String {
    let (files, them) = match paths.as_slice() {
        [path] => (path.to_string(), "it"),
        paths => (format!("{} files", paths.len()), "them"),
    };
    // A mirror puts the room's configuration down to the host, who may have changed nothing.
    let sentence = if author.id == "room" {
        format!(
            "The room's version of {files} needs your approval, because tools here run {them} without asking."
        )
    } else {
        format!("{} proposes a change to {files} (+{added} -{removed}). {message}", author.name)
    };
    printable(sentence.trim_end()).into_owned()
}
