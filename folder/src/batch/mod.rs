//! Private copies of a room, edited with any tool and published in batches.
//!
//! A copy is a plain directory. For each file the state directory keeps its base: the room's text
//! when it was last pulled. What differs from its base is uncommitted work. A pull merges the room
//! into that work; a commit sends it to the host as one strict changeset, and then pulls.

mod commit;
mod foreign;
mod ledger;
mod moves;
mod private;
mod pull;
mod report;
mod work;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use selvage_protocol::{Link, Refusal, Room, Seat};

use self::ledger::Ledger;
pub(crate) use self::report::Problem;
pub use self::report::{Counted, Failure, Report, Whereabouts, code};
use crate::{
    disk::{Folder, Privacy},
    grants::{Access, Permit},
    messages::{self, FolderFacts},
    os,
    store::{Blobs, FolderState, Lock, StateDir, TextHash, Trash},
};

const LIVE_WAIT: Duration = Duration::from_secs(15);

/// One private copy, which no other process can use while this is open.
pub struct PrivateCopy {
    folder: Folder,
    state: FolderState,
    ledger: Ledger,
    /// The texts that the ledger names.
    texts: Blobs,
    trash: Trash,
    privacy: Privacy,
    _lock: Lock,
}

impl PrivateCopy {
    /// Whether this is the state of a copy.
    pub fn is_at(state: &FolderState) -> bool {
        Ledger::exists(state)
    }

    /// The copy that `directory` is, or is in.
    pub fn find(state: &StateDir, directory: &Path) -> Result<Option<Self>, Refusal> {
        let Ok(directory) = directory.canonicalize() else { return Ok(None) };
        let nearest = directory.ancestors().map(|root| state.folder(root)).find(Ledger::exists);
        nearest.map(Self::open).transpose()
    }

    /// The copy at `directory`. A new one needs a directory that is missing or empty.
    pub fn open_or_create(state: &StateDir, directory: &Path) -> Result<Self, Refusal> {
        let failed = |error| {
            Refusal::new(messages::code::DISK, format!("cannot use {}: {error}", directory.display()))
        };
        os::create_private_parent(&directory.join("any")).map_err(failed)?;
        let state = state.folder(&directory.canonicalize().map_err(failed)?);
        let is_empty = directory.read_dir().map_err(failed)?.next().is_none();
        if !is_empty && !Ledger::exists(&state) {
            let why = format!("{} has files in it and is not a private copy", directory.display());
            return Err(Refusal::new(code::NOT_A_COPY, why));
        }
        Self::open(state)
    }

    /// Where this seat's copy of this room belongs: the same place each time, and nobody else's.
    /// The seat must have been live.
    pub fn default_directory(state: &StateDir, workspace_root: Option<&Path>, room: &Room) -> PathBuf {
        let seat = room.lock();
        let name = TextHash::of(&format!("{}\n{}", origin_of(&seat), seat.me().id)).to_string();
        workspace_root.map_or_else(|| state.path("copies"), Path::to_owned).join(&name[..12])
    }

    /// The copy's directory.
    pub fn directory(&self) -> &Path {
        self.folder.root()
    }

    /// The link and the display name that were last given to [`Self::remember`].
    pub fn remembered(&self) -> (Option<&Link>, Option<&str>) {
        (self.ledger.link.as_ref(), self.ledger.name.as_deref())
    }

    /// Keeps the way into the copy's room, in the state directory. It refuses another folder's room.
    pub async fn remember(&mut self, room: &Room, name: Option<&str>) -> Result<(), Refusal> {
        self.check_origin(room).await?;
        self.ledger.link = room.lock().link().cloned();
        self.ledger.name = name.map(str::to_owned);
        self.save()
    }

    /// From now on, also pulls the configuration that editors, shells and agents run without asking.
    pub fn allow_config(&mut self) {
        self.ledger.allows_config = true;
    }

    fn open(state: FolderState) -> Result<Self, Refusal> {
        let _lock = state.lock("a pull or commit").map_err(|error| match error {
            crate::store::StoreError::Held { pid, description, .. } => {
                let root = state.root().display();
                Refusal::new(Refusal::BUSY, format!("{root} is in use by {description} (process {pid})"))
            }
            error => error.into(),
        })?;
        let folder = Folder::open(state.root()).map_err(|error| Refusal::new(messages::code::DISK, error))?;
        let ledger = Ledger::read(&state)?;
        let (texts, trash) = (Blobs::open(&state.path("copy-texts"))?, Trash::at(state.path("trash")));
        let privacy = Privacy::open(&folder, &state)?;
        Ok(Self { folder, state, ledger, texts, trash, privacy, _lock })
    }

    /// Waits to learn whose folder the room is: bases from one would make nonsense of another's files.
    async fn check_origin(&mut self, room: &Room) -> Result<(), Refusal> {
        let not_live =
            |_| Refusal::new(Refusal::TIMED_OUT, format!("the room is not live ({})", room.lock().status()));
        let entered = tokio::time::timeout(LIVE_WAIT, room.ready()).await.map_err(not_live)?;
        entered.map_err(|ending| Refusal::new(Refusal::ENDED, ending))?;
        let origin = origin_of(&room.lock());
        if self.ledger.origin != origin {
            self.start_afresh_if_emptied();
            if !self.ledger.files.is_empty() {
                let why = "this is a copy of another room's folder";
                return Err(Refusal::new(code::OTHER_ROOM, why));
            }
            self.ledger.origin = origin;
        }
        Ok(())
    }

    /// Someone who deletes a whole copy means to start again, not to delete the room's files.
    fn start_afresh_if_emptied(&mut self) {
        if self.directory().read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            (self.ledger.files, self.ledger.sent) = Default::default();
        }
    }

    fn save(&mut self) -> Result<(), Refusal> {
        Ok(self.ledger.write(&self.state, &mut self.texts)?)
    }

    fn text(&self, hash: TextHash) -> Result<String, Refusal> {
        let why = "the copy's stored bases are damaged; pull into a new directory and move your work there";
        self.texts.get(hash).ok_or_else(|| Refusal::new(messages::code::DISK, why))
    }

    /// Completes either kind of answer with where the copy is and what it may not change.
    fn conclude(
        &self,
        access: &Access,
        mut outcome: Result<Report, Box<Failure>>,
    ) -> Result<Report, Box<Failure>> {
        let seat = access.room.lock();
        let paths = self.ledger.files.keys().filter(|path| access.may_read(path.as_str()));
        let read_only = paths.filter(|path| matches!(access.judge(&seat, path), Permit::Deny(_)));
        let whereabouts =
            Whereabouts { directory: self.directory().to_owned(), read_only: read_only.cloned().collect() };
        match &mut outcome {
            Ok(report) => report.whereabouts = whereabouts,
            Err(failure) => failure.whereabouts = whereabouts,
        }
        outcome
    }
}

/// Our host names its folder, which outlasts any link. Another's room is all there is to go by.
fn origin_of(seat: &Seat) -> String {
    let room_id = || seat.link().map(|link| link.room_id().to_owned());
    seat.fact::<FolderFacts>().map(|facts| facts.id).or_else(room_id).unwrap_or_default()
}
