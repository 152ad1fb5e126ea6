//! A host that speaks only the specification, as the other Selvage clients do. It holds no texts.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use aes_gcm::{
    Aes256Gcm,
    aead::{Aead, KeyInit, Payload},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio_tungstenite::tungstenite::Message;
use yrs::encoding::{
    read::{Cursor, Read},
    write::Write,
};

use super::socket::Client;

const ROOM_KEY: [u8; 32] = [1; 32];
const STATE: u8 = 1;
const ANNOUNCEMENT: u8 = 4;

/// Lets everyone in as a guest, until its relay stops.
pub(crate) struct ForeignHost {
    pub(crate) link: String,
    /// The plaintext of every kind-0 frame that it has been sent.
    pub(crate) streams: Arc<Mutex<Vec<Vec<u8>>>>,
}

struct Sealer {
    room_id: String,
    cipher: Aes256Gcm,
    key: SigningKey,
}

impl ForeignHost {
    pub(crate) fn start(relay: SocketAddr) -> Self {
        Self::listing(relay, &[])
    }

    /// Offers these paths, whose texts some guest must supply.
    pub(crate) fn listing(relay: SocketAddr, paths: &'static [&'static str]) -> Self {
        let (mut client, seating) = Client::seated(relay, "/session");
        let mut frame_key = [0; 32];
        let derivation = hkdf::Hkdf::<Sha256>::new(Some(seating.room_id.as_bytes()), &ROOM_KEY);
        derivation.expand(b"selvage/2 frame", &mut frame_key).unwrap();
        let (cipher, key) = (Aes256Gcm::new(&frame_key.into()), SigningKey::from_bytes(&[2; 32]));
        let public = |key: &SigningKey| BASE64.encode(key.verifying_key());
        let link =
            format!("ws://{relay}{}#k={}&h={}", seating.target(), BASE64.encode(ROOM_KEY), public(&key));
        let sealer = Sealer { room_id: seating.room_id, cipher, key };
        let mut peers = json!({ public(&SigningKey::from_bytes(&[3; 32])): { "peer_id": seating.peer_id, "role": "host" } });
        let host = Self { link, streams: Arc::default() };
        let streams = Arc::clone(&host.streams);
        std::thread::spawn(move || {
            let (mut issued, mut newest_seat) = (0, Value::Null);
            while let Ok(message) = client.try_next() {
                match message {
                    Message::Text(text) => {
                        match serde_json::from_str::<Value>(&text).unwrap().pointer("/params/peer/peer_id") {
                            Some(seat) => newest_seat = seat.clone(),
                            None => continue,
                        }
                    }
                    Message::Binary(frame) if frame[8] == ANNOUNCEMENT => {
                        let announcement: Value = serde_json::from_slice(&sealer.open(&frame)).unwrap();
                        peers[announcement["key"].as_str().unwrap()] =
                            json!({ "peer_id": newest_seat, "role": "guest" });
                    }
                    Message::Binary(frame) if frame[8] == 0 => {
                        streams.lock().unwrap().push(sealer.open(&frame));
                        continue;
                    }
                    _ => continue,
                }
                issued += 1;
                let state = json!({ "issued": issued, "listing": paths, "peers": peers });
                client.0.send(sealer.seal_state(issued, &state).into()).ok();
            }
        });
        host
    }
}

impl Sealer {
    fn seal_state(&self, counter: u64, state: &Value) -> Vec<u8> {
        let key_id = &Sha256::digest(self.key.verifying_key())[..8];
        let nonce: [u8; 12] = std::array::from_fn(|_| fastrand::u8(..));
        let mut signed = self.associated_data(STATE, key_id);
        let plaintext = state.to_string();
        let ciphertext =
            self.cipher.encrypt(&nonce.into(), Payload { msg: plaintext.as_bytes(), aad: &signed }).unwrap();
        signed.write_var(counter);
        signed.write_buf(nonce);
        signed.write_buf(&ciphertext);
        let mut frame = [key_id, &[STATE, 0]].concat();
        frame.write_var(counter);
        frame.extend(nonce);
        frame.write_buf(&ciphertext);
        frame.extend(self.key.sign(&signed).to_bytes());
        frame
    }

    fn open(&self, frame: &[u8]) -> Vec<u8> {
        let mut rest = Cursor::new(&frame[10..]);
        let _counter: u64 = rest.read_var().unwrap();
        let nonce: [u8; 12] = rest.read_exact(12).unwrap().try_into().unwrap();
        let payload =
            Payload { msg: rest.read_buf().unwrap(), aad: &self.associated_data(frame[8], &frame[..8]) };
        self.cipher.decrypt(&nonce.into(), payload).unwrap()
    }

    fn associated_data(&self, kind: u8, key_id: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.write_buf("selvage/2");
        bytes.write_buf(&self.room_id);
        bytes.extend([kind, 0]);
        bytes.write_buf(key_id);
        bytes
    }
}
