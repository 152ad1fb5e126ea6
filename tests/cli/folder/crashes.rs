//! `kill -9` in the middle of writing. Every token that anyone wrote must end up everywhere, once.

use std::{fs::OpenOptions, io::Write, thread, time::Duration};

use selvage_protocol::Room;

use super::stage::*;

const FILES: [&str; 2] = ["live", "cold"];
const ROUNDS: usize = 4;

/// Writes numbered tokens by typing, and by appending on both disks.
struct Writers {
    random: fastrand::Rng,
    written: Vec<(&'static str, String)>,
}

impl Writers {
    fn new() -> Self {
        let seed = std::env::var("SEED").map_or(7, |seed| seed.parse().unwrap());
        Self { random: fastrand::Rng::with_seed(seed), written: Vec::new() }
    }

    fn write_some(&mut self, typist: &Room, disks: [&Kept; 2]) {
        for _ in 0..self.random.usize(10..40) {
            let (writer, file) = (self.random.usize(..3), FILES[self.random.usize(..2)]);
            let token = format!("<{}:{}>", ["host", "mirror", "typed"][writer], self.written.len());
            if let Some(disk) = disks.get(writer) {
                let mut opened = OpenOptions::new().append(true).open(disk.root.join(file)).unwrap();
                opened.write_all(format!("{token}\n").as_bytes()).unwrap();
                self.written.push((file, token));
            } else {
                replace(typist, "live", "", &format!("{token}\n"));
                self.written.push(("live", token));
            }
            // This spreads the writes over the keepers' steps; nothing is being waited for.
            thread::sleep(Duration::from_millis(self.random.u64(..25)));
        }
    }

    fn expect_each_once(&self, typist: &Room, host: &Kept, mirror: &Kept) {
        settle(host, mirror);
        for file in FILES {
            let tokens = self.written.iter().filter(|(path, _)| *path == file);
            let mut lines: Vec<_> = tokens.map(|(_, token)| token.as_str()).chain(["start"]).collect();
            lines.sort_unstable();
            expect_text(file, &lines.join(" "), || {
                let text = host.read(file)?;
                let mut found: Vec<_> = text.lines().collect();
                found.sort_unstable();
                Some(found.join(" "))
            });
            mirror.expect_file(file, &host.read(file).unwrap());
        }
        expect_live(typist, "live", &host.read("live").unwrap());
    }
}

fn survive(mut crash_and_restart: impl FnMut(&mut Pair, &mut dyn FnMut(&Pair))) {
    let mut pair = Pair::new(&FILES.map(|file| (file, "start\n")));
    let (ada, mut writers) = (seat(&pair.host.link, "Ada"), Writers::new());
    open(&ada, "live");
    for _ in 0..ROUNDS {
        let mut write = |pair: &Pair| writers.write_some(&ada, [&pair.host, &pair.mirror]);
        write(&pair);
        crash_and_restart(&mut pair, &mut write);
    }
    writers.expect_each_once(&ada, &pair.host, &pair.mirror);
}

#[test]
fn with_no_crash_at_all() {
    survive(|pair, write| write(pair));
}

#[test]
fn the_host_is_killed() {
    survive(|pair, write| {
        pair.host.process.kill();
        write(pair);
        pair.host = host(&pair.here, "project", &[]);
        expect_status(&pair.there, "status: live");
    });
}

#[test]
fn a_mirror_is_killed() {
    survive(|pair, write| {
        pair.mirror.process.kill();
        write(pair);
        pair.mirror = join(&pair.there, &pair.host.link, "project", &[]);
    });
}

#[test]
fn the_relay_is_killed() {
    let mut relay = serve(&[]);
    let (here, there) = (machine(&FILES.map(|file| (file, "start\n"))), machine(&[]));
    let mut host = host(&here, "project", &["--server", &relay.url()]);
    let mut mirror = join(&there, &host.link, "project", &[]);
    let (ada, mut writers) = (seat(&host.link, "Ada"), Writers::new());
    open(&ada, "live");
    for _ in 0..2 {
        writers.write_some(&ada, [&host, &mirror]);
        relay.process.kill();
        writers.write_some(&ada, [&host, &mirror]);
        relay = serve(&["--listen", &relay.addr.to_string()]);
        let link = host.process.stdout.take_through("invite: ").replace("invite: ", "");
        ada.lock().enter(selvage_protocol::Start::Join(link.parse().unwrap()));
        mirror.process.wait();
        mirror = join(&there, &link, "project", &[]);
    }
    writers.expect_each_once(&ada, &host, &mirror);
}

#[test]
fn a_mirror_killed_during_its_first_copy_finishes_it_and_deletes_nothing() {
    let (here, there) = (machine(&[]), machine(&[]));
    for number in 0..600 {
        here.write(&format!("project/{number:03}"), format!("{number}\n").repeat(200));
    }
    let host = host(&here, "project", &[]);
    let mut first = Process::spawn(&mut there.selvage(&["join", &host.link, "project"]));
    wait_until("the copy has begun", || there.path("project/000").exists());
    first.kill();
    let mirror = join(&there, &host.link, "project", &[]);
    settle(&host, &mirror);
    for number in 0..600 {
        for side in [&host, &mirror] {
            assert_eq!(side.read(&format!("{number:03}")), Some(format!("{number}\n").repeat(200)));
        }
    }
}
