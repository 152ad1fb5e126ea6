//! Whole conversations in memory, on a relay and a clock that the test runs.

mod editing;
mod messages;
mod presence;
mod reconnecting;

use std::{
    collections::VecDeque,
    ops::{Index, IndexMut},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::*;
use crate::{
    RoomPath,
    text::{CharOffset, Delta},
    wire::canonical,
};

const HOST: usize = 0;
const SECOND: Duration = Duration::from_secs(1);

struct Net {
    now: Instant,
    clients: Vec<Client>,
    connections: usize,
    knows_room: bool,
}

struct Client {
    seat: Seat,
    events: Vec<Event>,
    /// What the relay calls it, while it is seated.
    info: Option<Value>,
    inbox: VecDeque<Input>,
    /// Its dialling fails.
    is_cut_off: bool,
    /// What it sends is lost, and neither end knows.
    is_mute: bool,
    /// What comes for it waits.
    is_deaf: bool,
    /// When it sent each binary frame, and how long that was.
    sent: Vec<(Instant, usize)>,
}

impl Net {
    /// A host, with one live file named `a`.
    fn hosting(text: &str) -> Self {
        let mut net = Self { now: Instant::now(), clients: Vec::new(), connections: 0, knows_room: true };
        net.add(
            Start::Mint("ws://relay.invalid".parse().unwrap()),
            Options::new("host", SeatKind::Host).unwrap(),
        );
        net[HOST].set_listing(vec![path("a")]);
        net[HOST].seed(&path("a"), text);
        net.run(Duration::ZERO);
        net
    }

    fn link(&self) -> Link {
        self[HOST].link().unwrap().clone()
    }

    fn join(&mut self, name: &str) -> usize {
        self.add(Start::Join(self.link()), Options::new(name, SeatKind::Editor).unwrap())
    }

    fn add(&mut self, start: Start, options: Options) -> usize {
        self.clients.push(Client {
            seat: Seat::new(self.now, start, options),
            events: Vec::new(),
            info: None,
            inbox: VecDeque::new(),
            is_cut_off: false,
            is_mute: false,
            is_deaf: false,
            sent: Vec::new(),
        });
        self.run(Duration::ZERO);
        self.clients.len() - 1
    }

    /// Breaks a connection, and keeps it from coming back until `is_cut_off` is cleared.
    fn cut(&mut self, index: usize) {
        self.unseat(index);
        let client = &mut self.clients[index];
        (client.is_cut_off, client.is_mute) = (true, false);
        client.inbox = [Input::Lost { code: None, cause: "cut".into() }].into();
        self.run(Duration::ZERO);
    }

    fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        loop {
            while (0..self.clients.len()).filter(|index| self.turn(*index)).count() > 0 {}
            if self.now == end {
                return;
            }
            let deadlines = self.clients.iter().filter_map(|client| client.seat.deadline(self.now));
            let next = deadlines.min().map_or(end, |deadline| deadline.min(end));
            assert!(next > self.now, "a seat would spin");
            self.now = next;
            for client in self.clients.iter_mut().filter(|client| client.info.is_some() && !client.is_deaf) {
                client.inbox.push_back(Input::Alive);
            }
        }
    }

    /// Answers whether anything happened.
    fn turn(&mut self, index: usize) -> bool {
        let (client, now) = (&mut self.clients[index], self.now);
        let input = if client.is_deaf { None } else { client.inbox.pop_front() };
        let was_told = input.map(|input| client.seat.handle(now, input)).is_some();
        let output = client.seat.poll(now);
        client.events.extend(std::iter::from_fn(|| client.seat.next_event()));
        match output {
            None => return was_told,
            Some(Output::Dial(_)) if client.is_cut_off => {
                client.inbox.push_back(Input::Lost { code: None, cause: "refused".into() });
            }
            Some(Output::Dial(url)) if url.contains("room=") && !self.knows_room => {
                client.inbox.push_back(Input::Lost { code: Some(4001), cause: String::new() });
            }
            Some(Output::Dial(_)) => client.inbox.push_back(Input::Connected),
            Some(Output::Text(text)) => self.serve(index, &serde_json::from_str(&text).unwrap()),
            Some(Output::Binary(frame)) => {
                client.sent.push((now, frame.len()));
                if !client.is_mute {
                    self.tell_others(index, &Input::Binary(frame));
                }
            }
            Some(Output::HangUp) => self.unseat(index),
        }
        true
    }

    fn serve(&mut self, index: usize, request: &Value) {
        let name = &request["params"]["display_name"];
        if let Some(info) = &mut self.clients[index].info {
            info["display_name"] = name.clone();
            let renamed = event("peer.renamed", json!({ "peer_id": info["peer_id"], "display_name": name }));
            let response =
                Input::Text(canonical(&json!({ "id": request["id"], "result": {}, "v": "selvage/2" })));
            self.clients[index].inbox.extend([response, renamed.clone()]);
            return self.tell_others(index, &renamed);
        }
        self.connections += 1;
        let awareness = &request["params"]["awareness_client_id"];
        let info = json!({ "peer_id": format!("p-{}", self.connections), "display_name": name, "awareness_client_id": awareness });
        let peers: Vec<_> = self.clients.iter().filter_map(|client| client.info.clone()).collect();
        let keepalive = json!({ "ping_interval_ms": 30_000, "awareness_renew_ms": 15_000, "awareness_expire_ms": 30_000 });
        let params = json!({ "room_id": "r", "token": "t", "self": info, "peers": peers, "keepalive": keepalive, "capabilities": [] });
        let name = if self[index].link().is_some() { "room.joined" } else { "room.created" };
        self.clients[index].inbox.push_back(event(name, params));
        self.tell_others(index, &event("peer.joined", json!({ "peer": info })));
        self.clients[index].info = Some(info);
    }

    fn unseat(&mut self, index: usize) {
        if let Some(info) = self.clients[index].info.take() {
            self.clients[index].inbox.clear();
            self.tell_others(index, &event("peer.left", json!({ "peer_id": info["peer_id"] })));
        }
    }

    fn tell_others(&mut self, sender: usize, input: &Input) {
        for (index, client) in self.clients.iter_mut().enumerate() {
            if index != sender && client.info.is_some() {
                client.inbox.push_back(input.clone());
            }
        }
    }

    fn text(&self, index: usize) -> String {
        self[index].text("a").unwrap().text.to_string()
    }

    fn insert(&mut self, index: usize, at: usize, text: &str) {
        self[index].edit(&path("a"), Delta::replace(CharOffset(at), 0, text)).unwrap();
    }

    /// What each change since the last call inserted, and the name credited with it.
    fn credits(&mut self, index: usize) -> Vec<(String, Option<String>)> {
        let changes = self.clients[index].events.drain(..).filter_map(|event| match event {
            Event::Changed(change) => Some(change),
            _ => None,
        });
        let inserted =
            |change: &Change| change.delta.hunks().iter().map(|hunk| hunk.insert.as_str()).collect();
        changes
            .map(|change| (inserted(&change), change.author.as_ref().map(|author| author.name.clone())))
            .collect()
    }
}

impl Index<usize> for Net {
    type Output = Seat;

    fn index(&self, index: usize) -> &Seat {
        &self.clients[index].seat
    }
}

impl IndexMut<usize> for Net {
    fn index_mut(&mut self, index: usize) -> &mut Seat {
        &mut self.clients[index].seat
    }
}

fn event(name: &str, params: Value) -> Input {
    Input::Text(canonical(&json!({ "event": name, "params": params, "v": "selvage/2" })))
}

fn path(path: &str) -> RoomPath {
    RoomPath::new(path).unwrap()
}

fn credit(text: &str, name: &str) -> (String, Option<String>) {
    (text.to_owned(), Some(name.to_owned()))
}
