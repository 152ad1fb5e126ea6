//! Getting the versions that a mirror lacks from its host.

use std::collections::BTreeMap;

use selvage_protocol::{Refusal, RoomPath, Ticket};

use super::{Mirror, RETRY, incoming::DURABLE_FILES};
use crate::{
    download::download,
    keeper::{
        desk::Desk,
        engine::{Download, Input},
    },
    messages::{Fetch, Version},
    store::TextHash,
};

pub(super) struct Fetching {
    pub files: BTreeMap<RoomPath, Version>,
    durable: bool,
    /// Present when it is small enough to be asked for in the room itself.
    ticket: Option<Ticket<Vec<Option<String>>>>,
}

impl Fetching {
    pub(super) fn is_large(&self) -> bool {
        self.ticket.is_none()
    }
}

impl Mirror {
    pub(super) fn start_fetching(&mut self, desk: &Desk, files: BTreeMap<RoomPath, Version>, is_small: bool) {
        let room = desk.context.room.clone();
        let ticket = match self.inbox.clone().filter(|_| !is_small) {
            Some(inbox) => {
                let wanted = files.clone().into_iter().collect();
                tokio::spawn(async move {
                    let deliver = |download| drop(inbox.send(Input::Download(download)));
                    let each = |path, version, text| deliver(Download::File(path, version, text));
                    deliver(Download::Finished(download(&room, wanted, each).await));
                });
                None
            }
            None => Some(room.lock().ask(&Fetch {
                files: files.iter().map(|(path, version)| (path.clone(), version.hash)).collect(),
            })),
        };
        self.fetching = Some(Fetching { durable: files.len() <= DURABLE_FILES, files, ticket });
    }

    pub(super) fn take_small_download(&mut self, desk: &mut Desk) {
        let Some(Fetching { files, ticket: Some(ticket), .. }) = &self.fetching else { return };
        let Some(answer) = desk.context.room.lock().take_answer(ticket) else { return };
        let files = files.clone();
        let outcome = answer.map(|texts| {
            for ((path, version), text) in files.into_iter().zip(texts) {
                self.take_fetched(desk, &path, version, text);
            }
        });
        self.finish_fetching(desk, outcome);
    }

    pub(super) fn take_fetched(
        &mut self,
        desk: &mut Desk,
        path: &RoomPath,
        version: Version,
        text: Option<String>,
    ) {
        let Some(fetching) = &mut self.fetching else { return };
        fetching.files.remove(path);
        let durable = fetching.durable;
        let is_wanted = self.remote.get(path) == Some(&version)
            && self.question.is_none()
            && !self.is_unpublished(desk, path);
        match text.filter(|text| TextHash::of(text) == version.hash) {
            Some(text) if is_wanted => self.write(desk, path, &text, durable),
            Some(_) => drop(self.stale.insert(path.clone())),
            // The host has moved on, and its next manifest says to what.
            None => (self.revision, self.retry) = (None, Some(desk.context.now + RETRY / 4)),
        }
    }

    pub(super) fn finish_fetching(&mut self, desk: &Desk, outcome: Result<(), Refusal>) {
        self.stale.extend(self.fetching.take().into_iter().flat_map(|fetching| fetching.files.into_keys()));
        if let Err(refusal) = outcome {
            self.try_later(desk, &format!("the copy was interrupted, and is tried again: {refusal}"));
        }
    }
}
