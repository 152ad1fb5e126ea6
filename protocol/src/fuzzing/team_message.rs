//! Team messages, from a seat that the room has let in.

use std::time::Duration;

use serde_json::json;

use super::{
    pair::{self, GUEST},
    script, steps,
};
use crate::{
    Event, Open, Refusal, Role,
    frame::stream::Message,
    team::network::{HOST, path},
    varint::put_bytes,
};

/// The bytes are a fragment, with its flags.
const FRAGMENT: u8 = 0;
const PLAIN: u8 = 2;
const COMPRESSED: u8 = 4;
/// The bytes are the message that follows an update.
const TAIL: u8 = 6;

/// No message harms the seat that gets it, and a guest never passes for anyone else.
pub fn check(input: &[u8]) {
    let mut net = pair::seated();
    let ticket = net[GUEST].ask(&Open { path: path("b") });
    net.run(Duration::ZERO);
    for (client, (choice, body)) in (1..).zip(steps(input)) {
        let fragment = match choice & 6 {
            FRAGMENT => body.to_vec(),
            COMPRESSED => [&[7][..], &lz4_flex::compress_prepend_size(body)].concat(),
            _ => [&[3], body].concat(),
        };
        let mut tail = vec![100];
        put_bytes(&mut tail, &fragment);
        let typing = [1, 1, client, 0, 4, 1, 1, b'a', 1, b'x', 0];
        let lead = if choice & 6 == TAIL { Message::Update(&typing) } else { Message::Awareness(&[0]) };
        pair::send(&mut net, choice, lead.encode(&tail));
    }

    let guest = net[GUEST].me();
    while let Some(call) = net[HOST].next_call() {
        assert_eq!((&call.from, call.role), (&guest, Role::Guest));
        net[HOST].answer(&call.id, Ok::<_, Refusal>(&call.body));
    }
    for event in &net.clients[HOST].events {
        match event {
            Event::Heard(heard) => assert_eq!((&heard.from, heard.role), (&guest, Role::Guest)),
            Event::Changed(change) => assert!(change.author.as_ref().is_none_or(|author| *author == guest)),
            _ => {}
        }
    }
    // The answer may be waiting for the pacer, behind the host's own steps.
    net.run(Duration::from_secs(1));
    pair::assert_sound(&mut net);
    assert!(net[GUEST].take_answer(&ticket).is_some(), "an honest request went unanswered");
}

/// A message of each kind, and one in two fragments.
pub fn seeds() -> Vec<Vec<u8>> {
    let author = json!({ "id": "i", "name": "Ada", "kind": "agent" });
    let key = crate::SecretKey::from_seed([0; 32]).public();
    let messages = [
        (PLAIN | 1, json!({ "ask": { "id": "1", "name": "open", "body": { "path": "a" } } })),
        (PLAIN, json!({ "answer": { "id": "1", "outcome": { "Err": { "code": "busy", "message": "m" } } } })),
        (COMPRESSED | 1, json!({ "tell": { "name": "chat", "body": ["hello", "hello", "hello"] } })),
        (TAIL, json!({ "credit": { "author": author, "changeset": "c" } })),
        (TAIL | 1, json!({ "history": { "ends_for": [key] } })),
        (PLAIN | 0x80, json!({ "digest": { "past": "p", "texts": "t", "askers": [key] } })),
        (PLAIN | 0x81, json!({ "compare": {} })),
        (PLAIN | 0x81, json!({ "differs": {} })),
        (PLAIN | 1, json!({ "receipt": { "mark": 1 } })),
    ];
    let halves =
        script(&[(FRAGMENT | 1, b"\x01{\"tell\":{\"name\":\"n\","), (FRAGMENT | 1, b"\x02\"body\":1}}")]);
    let compressed =
        script(&[(FRAGMENT | 1, &[&[7][..], &lz4_flex::compress_prepend_size(&[b' '; 99])].concat())]);
    let whole = messages.iter().map(|(choice, message)| script(&[(*choice, message.to_string().as_bytes())]));
    let burst = script(&[(PLAIN, &b"{}"[..]); 16]);
    whole.chain([halves, compressed, burst]).collect()
}
