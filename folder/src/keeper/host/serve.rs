//! Giving out cold files: their hashes, their texts, and side rooms for many at once.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use selvage_protocol::{Event, Options, Refusal, Room, RoomPath, Server, Start, text::to_room_text};
use tokio::time::timeout;

use super::Host;
use crate::{
    keeper::{
        Inbox,
        desk::Desk,
        engine::Input,
        refusals::missing,
        service::{Incoming, Responder},
    },
    messages::{Fetch, Manifest, Version},
    store::TextHash,
};

const FETCH_BYTES: usize = 4 << 20;
const SIDE_ROOM_IDLE: Duration = Duration::from_secs(120);

impl Host {
    pub(super) fn read(&mut self, desk: &mut Desk, path: &RoomPath) -> Result<String, Refusal> {
        self.refresh(desk, [path]);
        self.require_listed(desk, path)?;
        match desk.text(path).filter(|_| desk.ledger.memory.live_bases.contains_key(path)) {
            Some(snapshot) => Ok(snapshot.text.to_string()),
            None => {
                Ok(to_room_text(&Self::current_text(desk, path).ok_or_else(|| missing(path))?).into_owned())
            }
        }
    }

    pub(super) fn answer_manifests(&mut self, desk: &mut Desk) {
        if self.awaiting_manifest.is_empty() {
            return;
        }
        let mut files = BTreeMap::new();
        for (path, known) in desk.ledger.memory.files.clone() {
            let stat = known.stat.unwrap_or_default();
            let live_text =
                desk.ledger.memory.live_bases.contains_key(&path).then(|| Self::current_text(desk, &path));
            let (hash, size) = match live_text.flatten() {
                Some(text) => (Some(desk.ledger.keep_version(&text)), text.len() as u64),
                None => (known.hash, stat.size),
            };
            if let Some(hash) = hash {
                files.insert(path, Version { hash, size, executable: stat.executable });
            }
        }
        let left_out = super::screening::without_private_names(self.left_out_groups());
        let manifest = Manifest { revision: desk.ledger.memory.revision, files, left_out };
        for responder in self.awaiting_manifest.drain(..) {
            responder.send(Ok(&manifest));
        }
    }

    pub(super) fn open_side_room(&mut self, desk: &Desk, call: Incoming) -> Option<Incoming> {
        let server = desk.context.room.lock().link().map(|link| link.server().clone());
        let Some((server, (mut options, inbox))) = server.zip(self.side_door.clone()) else {
            return Some(call);
        };
        let Ok(permit) = Arc::clone(&self.side_rooms).try_acquire_owned() else {
            call.responder.refuse(Refusal::new(Refusal::BUSY, "the host is sending too many copies at once"));
            return None;
        };
        options.patience = Duration::ZERO;
        tokio::spawn(async move {
            keep_side_room(server, options, call.responder, inbox).await;
            drop(permit);
        });
        None
    }
}

/// A hash cannot be guessed, so whoever names one has been told of that version.
pub(super) fn fetch(desk: &Desk, files: &[(RoomPath, TextHash)]) -> Vec<Option<String>> {
    let from_disk = |path: &RoomPath, hash| {
        let file = desk.ledger.known(path.as_str()).and_then(|_| desk.context.disk.read(path).ok()?)?;
        (TextHash::of(&file.text) == hash).then_some(file.text)
    };
    let mut bytes = 0;
    let texts = files.iter().map_while(|(path, hash)| {
        let text =
            (bytes < FETCH_BYTES).then(|| desk.ledger.version(*hash).or_else(|| from_disk(path, *hash)))?;
        bytes += text.as_ref().map_or(0, String::len) + 64;
        Some(text)
    });
    texts.collect()
}

async fn keep_side_room(server: Server, options: Options, responder: Responder, inbox: Inbox) {
    let room = match Room::enter(Start::Mint(server), options).await {
        Ok(room) => room,
        Err(ending) => return responder.refuse(Refusal::new(Refusal::BUSY, ending)),
    };
    let mut events = room.subscribe();
    let link = room.lock().link().cloned();
    responder.send(link.ok_or_else(|| Refusal::new(Refusal::BUSY, "the relay made no room")));
    while let Ok(event) = timeout(SIDE_ROOM_IDLE, events.next()).await {
        if matches!(event, Event::Left(_)) {
            break;
        }
        while let Some(call) = { room.lock().next_call() } {
            let call = Incoming::from_room(&room, call);
            if call.is::<Fetch>() {
                inbox.send(Input::Call(call)).ok();
            } else {
                call.responder.refuse(Refusal::unknown(&call.name));
            }
        }
    }
    room.close().await;
}
