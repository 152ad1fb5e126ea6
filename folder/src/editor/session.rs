//! An editor's way into a room, and out again.

use std::path::Path;

use selvage_protocol::{Options, Refusal, Room, SeatKind};

use crate::{Attachment, HostOptions, Keeper, KeeperError, MirrorOptions, store::StoreError};

/// An editor's seat in the room of a folder, with the folder's keeper if this editor started it.
pub struct Session {
    attachment: Attachment,
    keeper: Option<Keeper>,
    is_hosting: bool,
}

impl Session {
    /// The code of a refusal that means that the folder could not be hosted or mirrored.
    pub const CANNOT_START: &str = "cannot_start";

    /// Takes a seat in the room of a folder that is hosted or mirrored here now.
    pub async fn attach(directory: &Path, seat: Options) -> Result<Self, Refusal> {
        Attachment::find(directory, seat).await.map(Self::beside_keeper)
    }

    /// Like [`Self::attach`], whenever the folder comes to be hosted or mirrored.
    pub async fn wait(directory: &Path, seat: Options) -> Result<Self, Refusal> {
        Attachment::wait(directory, seat).await.map(Self::beside_keeper)
    }

    /// Hosts a folder, unless another process already keeps it. `options.seat` is the editor's.
    pub async fn host(mut options: HostOptions) -> Result<Self, Refusal> {
        let seat = options.seat.clone();
        options.seat.profile.kind = SeatKind::Host;
        let session = Self::through(Keeper::host(options).await, seat).await?;
        Ok(Self { is_hosting: session.keeper.is_some(), ..session })
    }

    /// Mirrors a room, unless another process already does. `options.seat` is the editor's, and
    /// `progress` is told how many files of how many have come.
    pub async fn join(
        mut options: MirrorOptions,
        progress: impl Fn(usize, usize) + Send + Sync + 'static,
    ) -> Result<Self, Refusal> {
        let (seat, link) = (options.seat.clone(), options.link.clone());
        options.seat.profile.kind = SeatKind::Mirror;
        let session = Self::through(Keeper::mirror(options, progress).await, seat).await?;
        if session.keeper.is_none() && !session.attachment.links().shared.is_same_room(&link) {
            let root = session.root().display();
            let message = format!("{root} is already in another room; run `selvage stop` there first");
            return Err(Refusal::new(Self::CANNOT_START, message));
        }
        Ok(session)
    }

    /// The editor's own seat.
    pub fn room(&self) -> &Room {
        self.attachment.room()
    }

    /// The folder.
    pub fn root(&self) -> &Path {
        self.attachment.root()
    }

    /// The way to the folder's keeper.
    pub fn attachment(&self) -> &Attachment {
        &self.attachment
    }

    /// Whether the room's host runs in this process.
    pub fn is_hosting(&self) -> bool {
        self.is_hosting
    }

    /// Whether the folder's keeper runs in this process, as its host or as a mirror.
    pub fn keeps_folder(&self) -> bool {
        self.keeper.is_some()
    }

    /// Leaves, and stops the keeper if it is ours. A hosted room then ends if `closes`, and can
    /// otherwise be resumed.
    pub(super) async fn end(self, closes: bool) {
        // First, so that the keeper still hears the last keystroke and writes it.
        self.room().leave().await;
        drop(self.attachment);
        match self.keeper {
            Some(keeper) if closes && self.is_hosting => keeper.close().await,
            Some(keeper) => keeper.stop().await,
            None => {}
        }
    }

    fn beside_keeper(attachment: Attachment) -> Self {
        Self { attachment, keeper: None, is_hosting: false }
    }

    async fn through(started: Result<Keeper, KeeperError>, seat: Options) -> Result<Self, Refusal> {
        match started {
            Ok(keeper) => {
                let session = Self::attach(keeper.root(), seat).await?;
                Ok(Self { keeper: Some(keeper), ..session })
            }
            Err(KeeperError::Store(StoreError::Held { root, .. })) => Self::attach(&root, seat).await,
            Err(error) => Err(Refusal::new(Self::CANNOT_START, error)),
        }
    }
}
