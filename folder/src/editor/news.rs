//! What the room and the keeper do to an editor's buffers.

use std::{hash::Hash, path::PathBuf, time::Duration};

use selvage_protocol::{Event, Open, Refusal, RoomPath, text::printable};
use tokio::{
    sync::broadcast::error::RecvError,
    time::{Instant, sleep_until},
};

use super::{Editor, Place, Sharing, buffer::is_caught_up};
use crate::{
    Pushed,
    messages::{Conflict, ConflictKind, FilesChanged, RaiseConflict, ReportBothKept},
};

/// The listing can lose a moved file before the notice of its move has come.
const MOVE_NOTICE_WAIT: Duration = Duration::from_millis(500);

/// Something for an editor's seat to act on. After any of these, buffers may have edits waiting.
#[derive(Debug)]
#[non_exhaustive]
pub enum News<Key> {
    /// An event of the room, which the buffers have already taken in.
    Room(Event),
    /// A notice from the folder's keeper.
    Pushed(Pushed),
    /// A buffer's [`Sharing`] changed.
    Sharing(Key),
    /// A buffer's file moved. The buffer now syncs with the new path.
    Moved {
        /// The buffer.
        key: Key,
        /// Where its file is now.
        file: PathBuf,
    },
    /// A buffer's file is no longer in the room. The buffer keeps its text.
    Deleted(Key),
    /// A sentence for the user.
    Warning(String),
    /// The person being followed is now here.
    Follow(Place),
    /// Following has ended, for this reason.
    FollowEnded(String),
    /// A refused edit is on offer again.
    Retry,
    /// [`Editor::conflicts`] changed. These are the new ones, if any.
    Conflicts(Vec<Conflict>),
    /// [`Editor::pause`] changed, and is now this.
    Paused(Option<String>),
    /// A sentence from the host that concerns this user.
    Announcement(String),
}

impl<Key: Clone + Eq + Hash> Editor<Key> {
    /// Waits for news. Cancelling loses none.
    pub async fn next(&mut self) -> News<Key> {
        loop {
            self.note_pause();
            if let Some(news) = self.news.pop_front() {
                return news;
            }
            let timers = self.buffers.values().flat_map(|buffer| [buffer.retry_at, buffer.deleted_at]);
            let deadline = timers.flatten().min();
            tokio::select! {
                event = self.events.next() => self.take_event(event),
                pushed = self.pushes.recv(), if !self.pushes.is_closed() => match pushed {
                    Ok(pushed) => return News::Pushed(pushed),
                    Err(RecvError::Lagged(_) | RecvError::Closed) => {}
                },
                Some(Ok((path, Err(refusal)))) = self.openings.join_next() => self.could_not_open(&path, &refusal),
                Some(Ok(path)) = self.moves.join_next() => self.finish_move(&path),
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => self.fire_timers(),
            }
        }
    }

    fn take_event(&mut self, event: Event) {
        if let Event::Heard(heard) = &event
            && let Some(changed) = heard.read_from_host::<FilesChanged>()
        {
            for file in changed.files {
                if let Some(from) = &file.moved_from {
                    self.follow_move(from, &file.path);
                }
            }
        }
        let concerns = |path: &RoomPath| match &event {
            Event::Changed(change) => change.path == *path,
            _ => true,
        };
        let concerned = self.buffers.iter().filter(|(_, buffer)| concerns(&buffer.path));
        for key in concerned.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.refresh(&key);
        }
        self.note_for_tools(&event);
        self.note_conflicts(&event);
        // The seat's journal is only read for this editor's own updates, and must not pile up.
        if matches!(event, Event::Changed(_) | Event::Resync) {
            self.session.room().lock().take_journal();
        }
        self.news.push_back(News::Room(event));
        self.track_followed();
    }

    fn follow_move(&mut self, from: &RoomPath, to: &RoomPath) {
        let file = self.session.root().join(to.as_str());
        if self.session.attachment().room_path(&file).as_ref() != Some(to) {
            return;
        }
        for (key, buffer) in self.buffers.iter_mut().filter(|(_, buffer)| buffer.path == *from) {
            buffer.move_to(to.clone());
            self.worked_on.insert(to.clone());
            self.news.push_back(News::Moved { key: key.clone(), file: file.clone() });
            // Keys may still be on their way to the old text, and later ones must not overtake them.
            // The host answers once it has carried them over. If it cannot, there is nothing to wait for.
            let (room, open) = (self.session.room().clone(), Open { path: to.clone() });
            self.moves.spawn(async move {
                room.ask(&open).await.ok();
                open.path
            });
        }
    }

    fn finish_move(&mut self, path: &RoomPath) {
        for key in self.keys() {
            if let Some(buffer) = self.buffers.get_mut(&key).filter(|buffer| buffer.path == *path) {
                buffer.awaits_late_typing = false;
                self.refresh(&key);
            }
        }
    }

    /// Brings a buffer's tie, hold and sharing up to what the room is now.
    pub(super) fn refresh(&mut self, key: &Key) {
        let room = self.session.room().clone();
        let mut seat = room.lock();
        if let Some(recovery) = self.recovery.as_mut().filter(|recovery| recovery.has_orphans())
            && is_caught_up(&seat)
        {
            self.has_lost_updates = recovery.adopt_orphans(&mut seat);
        }
        let Some(buffer) = self.buffers.get_mut(key) else { return };
        buffer.pull(&seat);

        let wanted = Some(&buffer.path).filter(|path| seat.listing().contains(path.as_str()));
        if wanted != buffer.held.as_ref() {
            buffer.held.take().inspect(|path| seat.release(path));
            if let Some(path) = wanted.cloned() {
                seat.hold(&path);
                buffer.held = Some(path.clone());
                // A bare hold would bring the text too, but never the reason why it does not come.
                let room = room.clone();
                self.openings.spawn(async move { (path.clone(), room.open(&path).await.map(drop)) });
            }
        }

        let mut joined = None;
        if buffer.can_join(&seat) {
            let own = buffer.text.clone();
            seat.take_journal();
            joined = buffer.join(&mut seat).map(|joined| (joined, own));
            self.log(&mut seat, key);
        }
        let Some(buffer) = self.buffers.get_mut(key) else { return };
        let sharing = buffer.sharing_in(&seat);
        drop(seat);

        if sharing != buffer.sharing {
            let was_shared = matches!(buffer.sharing, Sharing::Writable | Sharing::ReadOnly);
            buffer.deleted_at =
                (was_shared && sharing == Sharing::Unlisted).then(|| Instant::now() + MOVE_NOTICE_WAIT);
            (buffer.sharing, buffer.told_refusal) = (sharing, None);
            self.news.push_back(News::Sharing(key.clone()));
        }
        if let Some((joined, own)) = joined {
            let path = buffer.path.clone();
            let may_lose_typing = std::mem::take(&mut buffer.is_inherited) && own != buffer.text;
            if let Some((text, error)) = joined.refused {
                self.keep_in_trash(
                    &path,
                    &text.to_string(),
                    &format!("your changes were not shared: {error}"),
                );
            } else if let Some(other) = joined.merged.other {
                let (kind, kept) = (ConflictKind::Text, joined.merged.text);
                let (room, raised) =
                    (self.session.room().clone(), RaiseConflict { path: path.clone(), kind, kept, other });
                let local = self.session.attachment().local();
                // A mirror keeps the conflict itself if its host cannot.
                tokio::spawn(async move {
                    match local {
                        Ok(local) => local.ask(&raised).await,
                        Err(_) => room.ask(&raised).await,
                    }
                });
                self.keep_in_trash(
                    &path,
                    &own.to_string(),
                    "you and the room changed the same text, which is a conflict",
                );
            } else if self.has_lost_updates && may_lose_typing {
                let reason = "the room was started afresh, and may lack what you last typed";
                self.keep_in_trash(&path, &own.to_string(), reason);
            } else if let Some(overlap) = joined.merged.both_kept.first() {
                self.warn(&path, format!("you and the room both added text at {overlap}; both are kept"));
                ReportBothKept { path, place: overlap.clone() }.send(self.session.room());
            }
        }
        self.report_editing();
    }

    fn could_not_open(&mut self, path: &RoomPath, refusal: &Refusal) {
        let is_waiting =
            self.buffers.values().any(|buffer| buffer.path == *path && buffer.sharing == Sharing::Waiting);
        if is_waiting && refusal.code != Refusal::ENDED {
            self.warn(path, format!("not shared yet: {}", printable(&refusal.message)));
        }
    }

    fn fire_timers(&mut self) {
        let now = Instant::now();
        for (key, buffer) in &mut self.buffers {
            if buffer.retry_at.take_if(|time| *time <= now).is_some() {
                buffer.reconciler.retry();
                self.news.push_back(News::Retry);
            }
            if buffer.deleted_at.take_if(|time| *time <= now).is_some() {
                self.news.push_back(News::Deleted(key.clone()));
            }
        }
    }
}
