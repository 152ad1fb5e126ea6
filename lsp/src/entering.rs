//! Getting into a room, by itself or on request, and out again.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use selvage_folder::editor::{Editor, Session};
use selvage_folder::store::StateDir;
use selvage_folder::{HostOptions, MirrorOptions, person};
use selvage_protocol::{Link, Options, Refusal, SeatKind, Server};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use crate::bridge::Bridge;

/// Each wait has a watcher, and the system allows a user few of those.
const MOST_WAITS: usize = 4;
/// After this, opening a file for someone who has just joined would only startle them.
const SEEKING: Duration = Duration::from_secs(10);

/// The attempts to enter a room that are under way.
#[derive(Default)]
pub(crate) struct Entry {
    attempts: JoinSet<(Way, Result<Session, Refusal>)>,
    /// The directories where a room is awaited, oldest first. A wait covers those above it too.
    waits: VecDeque<(PathBuf, AbortHandle)>,
    /// Whether to take a seat unasked. Leaving turns that off.
    is_waiting: bool,
    /// What is said of hosting or joining while it lasts.
    progress: watch::Sender<Option<String>>,
    leaving: JoinSet<()>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    Found,
    Hosted,
    Joined,
}

pub(crate) enum Step {
    Progressed,
    Ended(Way, Box<Result<Session, Refusal>>),
}

impl Entry {
    pub(crate) async fn next(&mut self) -> Step {
        let mut progress = self.progress.subscribe();
        loop {
            tokio::select! {
                _ = progress.changed() => return Step::Progressed,
                Some(attempt) = self.attempts.join_next() => if let Ok((way, outcome)) = attempt {
                    return Step::Ended(way, Box::new(outcome));
                },
            }
        }
    }

    pub(crate) fn progress(&self) -> Option<String> {
        self.progress.borrow().clone()
    }

    fn give_up(&mut self) {
        *self = Self { leaving: std::mem::take(&mut self.leaving), ..Self::default() };
    }
}

impl Bridge {
    /// Does what the options ask, and otherwise waits for a room to be kept here.
    pub(crate) fn start(&mut self) {
        let invite = self.dialect.settings.invite.clone().or_else(|| variable("SELVAGE_INVITE"));
        let started = match invite {
            Some(invite) => self.join(Some(&invite), None),
            None if self.dialect.settings.host => self.host(None),
            None => self.join(None, None),
        };
        if let Err(error) = started {
            self.client.warn(error);
            self.wait();
        }
    }

    pub(crate) async fn stop(&mut self) {
        self.leave();
        while self.entry.leaving.join_next().await.is_some() {}
    }

    pub(crate) fn leave(&mut self) {
        self.entry.give_up();
        if let Some(editor) = self.stand() {
            self.entry.leaving.spawn(editor.leave());
        }
    }

    pub(crate) fn host(&mut self, directory: Option<&str>) -> Result<(), String> {
        let root = self.folder()?.join(directory.unwrap_or_default());
        let mut options = HostOptions::new(root, self.seat_options()?);
        options.server = match &self.dialect.settings.server {
            Some(url) if url == "none" => None,
            Some(url) => Some(url.parse::<Server>().map_err(|error| error.to_string())?),
            None => selvage_folder::default_server().map_err(|error| error.to_string())?,
        };
        self.attempt(Way::Hosted, "starting the room", |_| Session::host(options))
    }

    /// Without a link, takes a seat in the folder's own room, now or when there is one.
    pub(crate) fn join(&mut self, link: Option<&str>, mirror: Option<&str>) -> Result<(), String> {
        let Some(link) = link else {
            self.wait();
            return Ok(());
        };
        let link: Link = link.trim().parse().map_err(|error| format!("cannot join: {error}"))?;
        let (settings, root) = (&self.dialect.settings, self.folder().unwrap_or_else(|_| "/".into()));
        let mirror = mirror.map(Path::new).or(settings.mirror.as_deref()).map(|mirror| root.join(mirror));
        let mut options = MirrorOptions::new(link, mirror, self.seat_options()?);
        options.viewer = settings.viewer;
        self.attempt(Way::Joined, "joining", |progress| async move {
            if options.root.is_none() {
                if is_kept_in_room(&root, &options.link).await {
                    return Session::attach(&root, options.seat).await;
                }
                options.root = can_be_mirror(&root, &options.link).then_some(root);
            }
            let report = move |done, total| {
                drop(progress.send_replace(Some(format!("copying {done} of {total} files"))))
            };
            Session::join(options, report).await
        })
    }

    /// Leaves for the room of another folder that is kept here.
    pub(crate) fn move_seat(&mut self, root: PathBuf) {
        self.leave();
        let moved = self.seat_options().and_then(|seat| {
            self.attempt(Way::Joined, "joining", |_| async move { Session::attach(&root, seat).await })
        });
        moved.unwrap_or_else(|error| self.client.warn(error));
    }

    /// Also waits for a room around this file, which may be outside the workspace or deep inside it.
    pub(crate) fn wait_near(&mut self, file: &Path) {
        if let Some(directory) = file.ancestors().skip(1).find(|directory| directory.is_dir()) {
            self.wait_in(directory);
        }
    }

    pub(crate) fn take_step(&mut self, step: Step) {
        let Step::Ended(way, outcome) = step else { return };
        let session = match *outcome {
            Ok(session) => session,
            // Nobody asked, and outside a room the server is silent.
            Err(_) if way == Way::Found => return,
            Err(refusal) => {
                self.client.warn(refusal.message);
                self.entry.give_up();
                return self.wait();
            }
        };
        self.entry.give_up();
        let root = session.root().to_owned();
        let follows_disk = self.dialect.follows_disk() || self.plugin.is_present();
        self.sit(Editor::new(session, &self.dialect.process.to_string(), !follows_disk));
        let has_a_file_open = self.documents.values().any(|document| document.file.starts_with(&root));
        match way {
            Way::Hosted | Way::Found if self.plugin.is_present() => {}
            Way::Hosted => drop(self.show_link()),
            Way::Joined if !has_a_file_open => {
                self.client.tell(format!("joined; the room's files are in {}", root.display()));
                self.seat.iter_mut().for_each(|seat| seat.seeks_a_file = Some(Instant::now() + SEEKING));
            }
            Way::Found | Way::Joined => self.client.tell(format!("in the room of {}", root.display())),
        }
    }

    fn attempt<Attempt: Future<Output = Result<Session, Refusal>> + Send + 'static>(
        &mut self,
        way: Way,
        doing: &str,
        start: impl FnOnce(watch::Sender<Option<String>>) -> Attempt,
    ) -> Result<(), String> {
        if let Some(seat) = &self.seat {
            let session = seat.editor.session();
            if session.attachment().local().is_ok() {
                return Err(format!("already in the room of {}; leave it first", session.root().display()));
            }
        }
        self.leave();
        self.entry.progress.send_replace(Some(doing.to_owned()));
        let attempt = start(self.entry.progress.clone());
        // A keeper that is stopping still has its folder locked.
        let mut leaving = std::mem::take(&mut self.entry.leaving);
        self.entry.attempts.spawn(async move {
            while leaving.join_next().await.is_some() {}
            (way, attempt.await)
        });
        Ok(())
    }

    fn wait(&mut self) {
        self.entry.is_waiting = self.seat.is_none() && self.entry.progress().is_none();
        for folder in self.dialect.folders.clone().iter().take(MOST_WAITS) {
            self.wait_in(folder);
        }
        for file in self.documents.values().map(|document| document.file.clone()).collect::<Vec<_>>() {
            self.wait_near(&file);
        }
    }

    pub(crate) fn wait_in(&mut self, directory: &Path) {
        if !self.entry.is_waiting
            || self.entry.waits.iter().any(|(covered, _)| covered.starts_with(directory))
        {
            return;
        }
        let seat = match self.seat_options() {
            Ok(seat) => seat,
            Err(error) => {
                self.entry.is_waiting = false;
                return self.client.warn(error);
            }
        };
        // The first wait stays, so that the workspace's own room is always found.
        if self.entry.waits.len() == MOST_WAITS {
            self.entry.waits.remove(1).inspect(|(_, wait)| wait.abort());
        }
        let awaited = directory.to_owned();
        let wait =
            self.entry.attempts.spawn(async move { (Way::Found, Session::wait(&awaited, seat).await) });
        self.entry.waits.push_back((directory.to_owned(), wait));
    }

    fn seat_options(&self) -> Result<Options, String> {
        person(self.dialect.settings.name.as_deref(), SeatKind::Editor).map_err(|error| error.to_string())
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

async fn is_kept_in_room(root: &Path, link: &Link) -> bool {
    let Ok((local, _)) = selvage_folder::Local::find(root).await else { return false };
    local
        .ask(&selvage_folder::messages::Subscribe {})
        .await
        .is_ok_and(|links| links.shared.is_same_room(link))
}

/// Whether the workspace is empty, or was this room's mirror before. Any other has its own files.
fn can_be_mirror(root: &Path, link: &Link) -> bool {
    let (Ok(state), Ok(root)) = (StateDir::locate(), root.canonicalize()) else { return false };
    let note = state.folder(&root).path("editor-mirror.json");
    let room = selvage_folder::store::TextHash::of(link.room_id());
    if root.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        selvage_folder::store::write_json(&note, 1, &room).ok();
        return true;
    }
    selvage_folder::store::read_json(&note, 1).ok().flatten() == Some(room)
}
