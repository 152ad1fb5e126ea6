//! Replays the specification's wire vectors against `selvage serve`.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tokio_tungstenite::tungstenite::stream::MaybeTlsStream;
use tokio_tungstenite::tungstenite::{Error, Message};
use yrs::encoding::read::{Cursor, Read};
use yrs::updates::decoder::Decode;
use yrs::{Doc, GetString, OffsetKind, Options, ReadTxn, Transact, Update};

use crate::support::socket::{Client, Reply, http};
use crate::support::{Server, serve, shared};
use crate::wire_vectors_pattern::Bindings;

#[test]
fn every_wire_vector_passes() {
    let Some(folder) = shared("vectors/wire") else {
        return;
    };
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(paths.len() >= 25, "only {} vectors were found", paths.len());
    for path in paths {
        replay(&path);
    }
}

fn replay(path: &Path) {
    let vector: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(vector["selvage"], "selvage/2");
    assert_eq!(vector["canonical"], "SJ-C/1");
    let server = match vector["harness"]["room_grace_ms"].as_u64() {
        Some(grace) => serve(&["--room-grace-ms", &grace.to_string()]),
        None => serve(&[]),
    };
    let mut replay = Replay {
        server,
        clients: HashMap::new(),
        documents: HashMap::new(),
        bindings: Bindings::default(),
        reply: None,
    };
    for (index, step) in vector["steps"].as_array().unwrap().iter().enumerate() {
        // Shown only on failure, when the last line names the step that did not hold.
        println!("{} step {index}: {}", vector["id"], step["op"]);
        replay.step(step);
    }
    replay.expect_nothing_more();
}

struct Replay {
    server: Server,
    clients: HashMap<String, Client>,
    documents: HashMap<String, Doc>,
    bindings: Bindings,
    reply: Option<Reply>,
}

impl Replay {
    fn step(&mut self, step: &Value) {
        let text = |member: &str| step[member].as_str().unwrap();
        let name = step["conn"].as_str().unwrap_or_default();
        let client = self.clients.get_mut(name);
        match text("op") {
            "open" => {
                let client = Client::open(self.server.addr, &self.bindings.fill(text("target")));
                self.clients.insert(name.to_owned(), client);
            }
            "send" => client.unwrap().send(text("text")),
            "expect" => match client.unwrap().try_next().unwrap() {
                Message::Text(received) => self.bindings.expect(text("text"), &received),
                other => panic!("expected text, got {other:?}"),
            },
            "sendBinary" => {
                let frame = from_hex(text("hex"));
                client.unwrap().send(frame.clone());
                self.apply_if_asked(step, name, &frame);
            }
            "expectBinary" => {
                let frame = client.unwrap().binary();
                match step["hex"].as_str() {
                    Some(expected) => assert_eq!(frame, from_hex(expected)),
                    None => expect_described(&frame, &step["frame"]),
                }
                self.apply_if_asked(step, name, &frame);
            }
            "expectClose" => assert_eq!(self.clients.remove(name).unwrap().close_code(), step["code"]),
            "close" => {
                let mut client = self.clients.remove(name).unwrap();
                client.0.close(None).unwrap();
                client.close_code();
            }
            "wait" => std::thread::sleep(Duration::from_millis(step["ms"].as_u64().unwrap())),
            "http" => self.reply = Some(http(self.server.addr, "GET", text("target"))),
            "expectStatus" => assert_eq!(self.reply.as_ref().unwrap().status, step["status"]),
            "expectBody" => self.bindings.expect(text("text"), &self.reply.as_ref().unwrap().body),
            "expectDoc" => {
                let transaction = self.documents[name].transact();
                let content = transaction.get_text(text("path")).unwrap().get_string(&transaction);
                assert_eq!(content, text("text"));
            }
            "expectSameState" => {
                let names = step["conns"].as_array().unwrap();
                let state = |name: &Value| self.documents[name.as_str().unwrap()].transact().state_vector();
                assert!(names.iter().all(|name| state(name) == state(&names[0])));
            }
            other => panic!("unknown operation {other}"),
        }
    }

    fn apply_if_asked(&mut self, step: &Value, name: &str, frame: &[u8]) {
        if step["apply"] != true {
            return;
        }
        let update = Update::decode_v1(Cursor::new(&frame[2..]).read_buf().unwrap()).unwrap();
        let document = self.documents.entry(name.to_owned()).or_insert_with(|| {
            Doc::with_options(Options { offset_kind: OffsetKind::Utf16, ..Options::default() })
        });
        document.transact_mut().apply_update(update).unwrap();
    }

    /// Every remaining connection must be both quiet and still open.
    fn expect_nothing_more(mut self) {
        std::thread::sleep(Duration::from_millis(100));
        for (name, client) in &mut self.clients {
            if let MaybeTlsStream::Plain(stream) = client.0.get_ref() {
                stream.set_nonblocking(true).unwrap();
            }
            let next = client.try_next();
            let is_quiet = matches!(&next, Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock);
            assert!(is_quiet, "{name} got {next:?} after the last step");
        }
    }
}

fn from_hex(spaced: &str) -> Vec<u8> {
    hex::decode(spaced.replace(' ', "")).unwrap()
}

fn expect_described(frame: &[u8], description: &Value) {
    let mut frame = Cursor::new(frame);
    let message_type: u64 = frame.read_var().unwrap();
    assert_eq!(message_type, description["message_type"]);
    if message_type == 0 {
        let sync_type: u64 = frame.read_var().unwrap();
        assert!(description.get("sync_type").is_none_or(|expected| *expected == sync_type));
        frame.read_buf().unwrap();
        return;
    }
    let mut update = Cursor::new(frame.read_buf().unwrap());
    let mut entries = HashMap::new();
    for _ in 0..update.read_var::<u64>().unwrap() {
        let (client, clock): (u64, u64) = (update.read_var().unwrap(), update.read_var().unwrap());
        let state: Value = serde_json::from_slice(update.read_buf().unwrap()).unwrap();
        entries.insert(client, (clock, state));
    }
    let expected = &description["awareness"];
    for client in expected["clients"].as_array().unwrap() {
        let (clock, state) = &entries[&client.as_u64().unwrap()];
        assert_eq!(*clock, expected["clock"]);
        assert_eq!(*state, expected["state"]);
    }
}
