//! A room that is left alone, and one that lasts.

use std::{fs::read_link, path::Path, thread::sleep, time::Duration};

use selvage_protocol::{
    Room, Status,
    text::{CharOffset, Delta},
};
use selvage_relay::{Config, Relay};

use crate::{
    figure::{Target, figure, grouped},
    pair::one_thread,
    support::{Agent, Kept, Sandbox, block_on, host, join, open, room_path, seat, text_of},
    usage::{memory, sleeps, stored, thread_sleeps},
};

const IDLE_TIME: Duration = Duration::from_secs(15);
const HOUR_MS: u64 = 3_600_000;
/// An edit's last consequences, such as spare threads ending, come within this.
const SETTLING_TIME: Duration = Duration::from_secs(15);
/// The relay advertises this in place of 15 s, so the room's hours pass 1,500 times as fast.
const RENEWAL: Duration = Duration::from_millis(10);
const RENEWALS_AN_HOUR: u32 = 240;

/// The relay sets renewals and pings an hour away, so any wake-up has another cause.
pub(super) fn idle() {
    let mut config = Config::default();
    let clocks = &mut config.keepalive;
    (clocks.ping_interval_ms, clocks.awareness_renew_ms, clocks.awareness_expire_ms) =
        (HOUR_MS, HOUR_MS, 2 * HOUR_MS);
    let runtime = one_thread();
    let relay = runtime.block_on(Relay::bind(([127, 0, 0, 1], 0).into(), config)).unwrap();
    let (url, relay_thread) =
        (url_of(&relay), Path::new("/proc").join(read_link("/proc/thread-self").unwrap()));

    let measure = move || {
        let (here, there) = (Sandbox::new(), Sandbox::new());
        here.write("project/a", "text\n");
        let hosted = host(&here, "project", &["--server", &url]);
        let mirrored = join(&there, &hosted.link, "mirror", &[]);
        let mut agent = Agent::join(&there, &hosted.link, "agent");
        agent.edit("a", "text", "edited");
        mirrored.expect_file("a", "edited\n");
        sleep(SETTLING_TIME);

        let count = || {
            let processes = [hosted.process.id(), mirrored.process.id(), agent.process.id()];
            processes.map(sleeps).into_iter().chain([thread_sleeps(&relay_thread)]).collect::<Vec<_>>()
        };
        let before = count();
        sleep(IDLE_TIME);
        let rows = [
            ("the host, which looks at its frame count every 15 s,", Target::None),
            ("a mirror", Target::AtMost(0.0)),
            ("an agent's seat", Target::AtMost(0.0)),
            ("the relay", Target::AtMost(0.0)),
        ];
        for (((name, target), before), after) in rows.into_iter().zip(before).zip(count()) {
            let work = format!("15 s between the protocol's timers: the threads of {name} wake");
            figure(work, after.abs_diff(before) as f64, "times").print(target);
        }
    };
    runtime.block_on(runtime.spawn_blocking(measure)).unwrap();
}

pub(super) fn long() {
    let mut config = Config::default();
    config.keepalive.awareness_renew_ms = RENEWAL.as_millis() as u64;
    let relay = block_on(Relay::bind(([127, 0, 0, 1], 0).into(), config)).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("project/a", "text\n");
    let hosted = host(&sandbox, "project", &["--server", &url_of(&relay)]);
    let editor = seat(&hosted.link, "editor");
    open(&editor, "a");
    let link = editor.lock().link().unwrap().clone();

    let mut random = fastrand::Rng::with_seed(1);
    let hours = |hours| sleep(RENEWAL * RENEWALS_AN_HOUR * hours);
    let reconnects = |count| {
        for _ in 0..count {
            relay.close_room(link.room_id());
            relay.restore_room(link.room_id(), link.token());
            for is_live in [false, true] {
                block_on(editor.wait_for(|seat| ((seat.status() == Status::Live) == is_live).then_some(())));
            }
        }
    };
    // The first of each makes what it needs once.
    reconnects(3);
    type_words(&editor, &hosted, &mut random, 100);
    hours(1);

    let size =
        || [memory(hosted.process.id(), "RssAnon") * 1024.0, stored(&sandbox.path("state")) as f64 / 1024.0];
    let grow = |what: &str, usual: u32, most: Option<[f64; 2]>, work: &mut dyn FnMut(u32)| {
        let start = size();
        let [tenth, whole] = [usual, 9 * usual].map(|count| {
            work(count);
            size()
        });
        for (index, part) in ["memory", "stored state"].into_iter().enumerate() {
            let work = format!("{} {what}: the host's {part} grows by", grouped(10 * usual));
            let growth = figure(work, whole[index] - start[index], "KiB");
            match most {
                Some(most) => growth.beside("what it was", start[index]).print(Target::AtMost(most[index])),
                None => growth.beside("for a tenth", tenth[index] - start[index]).print(Target::None),
            }
        }
    };
    // The allocator takes memory in steps, and a number that is stored may gain a digit.
    let nothing = Some([256.0, 1.0]);
    grow("hours of renewals", 1, nothing, &mut |count| hours(count));
    grow("reconnections of host and guest", 10, nothing, &mut |count| reconnects(count));
    grow("edits", 10_000, None, &mut |count| type_words(&editor, &hosted, &mut random, count));
}

/// Types words at random places, and waits until they are on the host's disk.
fn type_words(editor: &Room, hosted: &Kept, random: &mut fastrand::Rng, edits: u32) {
    let path = room_path("a");
    for _ in 0..edits / 10 {
        let mut seat = editor.lock();
        let start = random.usize(..seat.text("a").unwrap().text.len_chars());
        for at in start..start + 10 {
            seat.edit(&path, Delta::replace(CharOffset(at), 0, random.lowercase())).unwrap();
        }
    }
    hosted.expect_file("a", &text_of(editor, "a").unwrap());
}

fn url_of(relay: &Relay) -> String {
    format!("ws://{}/session", relay.local_addr())
}
