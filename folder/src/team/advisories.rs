//! What an agent is told of conflicts, of the host's announcements and of a pause on its machine.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use selvage_protocol::{Event, Events, Room, RoomPath};
use tokio::{sync::watch, task::JoinSet};

use super::words::{quoted, quoted_start, word};
use crate::{
    Local, OpenConflicts, Pushed,
    grants::Grant,
    messages::{Announcement, Conflict, Paused, Subscribe},
    store::FolderState,
};

const MAX_FILES: usize = 10_000;
const MAX_ANNOUNCEMENTS: usize = 16;
/// In one answer. The rest follow in the next.
const MAX_TOLD_CONFLICTS: usize = 8;
const MAX_QUOTED_CHARS: usize = 1000;

/// What one agent has yet to hear. Its tools and its hooks share this, so it hears each thing once.
///
/// Every answer keeps within the agent's grant, if it is given one. The room must not be locked.
#[derive(Clone)]
pub struct Advisories {
    shared: Arc<Shared>,
    /// Dropping them stops them.
    tasks: Arc<Mutex<JoinSet<()>>>,
}

struct Shared {
    room: Room,
    /// Locked before the room, if both are.
    state: Mutex<State>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    conflicts: OpenConflicts,
    /// The ids of the open conflicts that it has been told of.
    told: HashSet<String>,
    /// The files that it has read or written.
    files: HashSet<RoomPath>,
    announcements: VecDeque<Announcement>,
    /// Why this machine's keeper is paused, and that as the agent last heard it.
    pause: Option<String>,
    told_pause: Option<String>,
}

impl Advisories {
    /// Follows a room on the current tokio runtime, until the last clone is dropped.
    pub fn follow(room: &Room) -> Self {
        let events = room.subscribe();
        let state = Mutex::new(State { conflicts: OpenConflicts::new(room), ..State::default() });
        let shared = Arc::new(Shared { room: room.clone(), state, changes: watch::Sender::new(()) });
        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(&shared).follow(events));
        Self { shared, tasks: Arc::new(Mutex::new(tasks)) }
    }

    /// Changes whenever there may be news.
    pub fn watch(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    /// Notes that the agent reads or writes a file, so that what happens to it concerns the agent.
    pub fn note_file(&self, path: &RoomPath) {
        let files = &mut self.shared.state.lock().files;
        if files.len() < MAX_FILES {
            files.insert(path.clone());
        }
    }

    /// Whether [`Self::take_news`] has anything.
    pub fn has_news(&self, grant: Option<&Grant>) -> bool {
        let me = self.shared.room.lock().me().id;
        let state = self.shared.state.lock();
        state.pause != state.told_pause
            || state.announcements.iter().any(|announcement| is_readable(announcement, grant))
            || state.untold_conflicts(&me, grant).next().is_some()
    }

    /// What concerns the agent, and it has not heard.
    pub fn take_news(&self, grant: Option<&Grant>) -> Option<String> {
        let me = self.shared.room.lock().me().id;
        let mut state = self.shared.state.lock();
        let conflicts: Vec<_> = state.untold_conflicts(&me, grant).cloned().collect();
        let pause = Some(state.pause.clone()).filter(|pause| *pause != state.told_pause);
        state.tell(pause, &conflicts, grant)
    }

    /// For a briefing: any pause and every open conflict, whether or not it has heard of them.
    pub fn take_all(&self, grant: Option<&Grant>) -> Option<String> {
        let mut state = self.shared.state.lock();
        let open = state.conflicts.list().iter();
        let conflicts: Vec<_> = open.filter(|conflict| may_read(grant, &conflict.path)).cloned().collect();
        let pause = state.pause.clone().map(Some);
        state.tell(pause, &conflicts, grant)
    }

    /// Hears of the pauses of this folder's keeper, for as long as that runs.
    pub(crate) fn follow_keeper(&self, folder: FolderState) {
        let shared = Arc::clone(&self.shared);
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(async move {
            let Ok((local, mut pushes)) = Local::connect(&folder).await else { return };
            if local.ask(&Subscribe {}).await.is_ok() {
                while let Some(pushed) = pushes.next().await {
                    shared.take_push(&pushed);
                }
            }
            // A keeper that has stopped has not resumed, and tells of its pause anew when it starts.
            let mut state = shared.state.lock();
            (state.pause, state.told_pause) = (None, None);
        });
    }
}

impl Shared {
    async fn follow(self: Arc<Self>, mut events: Events) {
        loop {
            let event = events.next().await;
            let mut state = self.state.lock();
            let State { conflicts, told, files, announcements, .. } = &mut *state;
            if conflicts.note(&self.room, &event).is_some() {
                *told = conflicts.list().iter().filter_map(|conflict| told.take(&conflict.id)).collect();
            } else if let Event::Heard(heard) = &event
                && let Some(announcement) = heard.read_from_host::<Announcement>()
                && announcement.path.as_ref().is_none_or(|path| files.contains(path))
            {
                announcements.retain(|earlier| *earlier != announcement);
                announcements.push_back(announcement);
                announcements.drain(..announcements.len().saturating_sub(MAX_ANNOUNCEMENTS));
            } else {
                continue;
            }
            self.changes.send_replace(());
        }
    }

    fn take_push(&self, pushed: &Pushed) {
        if let Some(Paused { question }) = pushed.read() {
            self.state.lock().pause = question;
            self.changes.send_replace(());
        }
    }
}

impl State {
    fn untold_conflicts(&self, me: &str, grant: Option<&Grant>) -> impl Iterator<Item = &Conflict> {
        self.conflicts.list().iter().filter(move |conflict| {
            (conflict.author.id == me || self.files.contains(&conflict.path))
                && may_read(grant, &conflict.path)
                && !self.told.contains(&conflict.id)
        })
    }

    /// Puts these, and the waiting announcements, into words. `pause` is absent if it is no news.
    fn tell(
        &mut self,
        pause: Option<Option<String>>,
        conflicts: &[Conflict],
        grant: Option<&Grant>,
    ) -> Option<String> {
        // A pause's reason may name any file.
        let reads_all = grant.is_none_or(|grant| grant.read_globs().is_none());
        let mut lines = Vec::new();
        if let Some(pause) = pause {
            lines.push(describe_pause(pause.as_deref(), reads_all));
            self.told_pause = pause;
        }
        let announcements = self.announcements.drain(..).filter(|it| is_readable(it, grant));
        lines.extend(announcements.map(describe_announcement));
        if !conflicts.is_empty() {
            let told = &conflicts[..conflicts.len().min(MAX_TOLD_CONFLICTS)];
            self.told.extend(told.iter().map(|conflict| conflict.id.clone()));
            lines.push(describe_conflicts(told, conflicts.len() - told.len()));
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

fn may_read(grant: Option<&Grant>, path: &RoomPath) -> bool {
    grant.is_none_or(|grant| grant.may_read(path.as_str()))
}

fn is_readable(announcement: &Announcement, grant: Option<&Grant>) -> bool {
    announcement.path.as_ref().is_none_or(|path| may_read(grant, path))
}

fn describe_pause(question: Option<&str>, reads_all: bool) -> String {
    let Some(question) = question else { return "Sharing of the folder on this machine has resumed.".into() };
    let why =
        if reads_all { format!(": {}", quoted_start(question, MAX_QUOTED_CHARS)) } else { String::new() };
    format!(
        "Sharing of the folder on this machine is paused{why}. Its files on disk may differ from the room's, and \
         changes to them reach nobody until that ends. Tell your user, who can answer with `selvage resume`."
    )
}

fn describe_announcement(Announcement { message, .. }: Announcement) -> String {
    format!("The room's host reports, as information only: {}", quoted_start(&message, MAX_QUOTED_CHARS))
}

fn describe_conflicts(conflicts: &[Conflict], more: usize) -> String {
    let mut text = String::from(
        "These changes are not in their files, because they met others. Each is kept until a person answers it \
         with `selvage conflicts`, so tell your user, and read the file again before you rely on it:",
    );
    for conflict in conflicts {
        text += &format!("\n  conflict {}: {}", word(&conflict.id), quoted(&conflict.to_string()));
    }
    if more > 0 {
        text += &format!("\n  and {more} more");
    }
    text
}
