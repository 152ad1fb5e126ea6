//! Hosting and mirroring, with the real commands.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::{
    figure::{Target, figure, milliseconds, percentile},
    source_text,
    support::{Finished, Kept, Sandbox, block_on, host, join, open, seat, serve},
    usage::memory,
};

const SAVES: usize = 15;
const POLL: Duration = Duration::from_micros(300);
/// Longer than the gap that a keeper leaves between two writes of one live file.
const BETWEEN_SAVES: Duration = Duration::from_millis(120);

pub(super) fn save() {
    let (here, there) = (Sandbox::new(), Sandbox::new());
    let text = source_text(&mut fastrand::Rng::with_seed(1), 10_000);
    ["project/cold.rs", "project/live.rs"].iter().for_each(|file| drop(here.write(file, &text)));
    let hosted = host(&here, "project", &[]);
    let mirrored = join(&there, &hosted.link, "mirror", &[]);
    open(&seat(&hosted.link, "editor"), "live.rs");
    let saves = |from: &Kept, to: &Kept, path: &str| {
        let save = |index| {
            thread::sleep(BETWEEN_SAVES);
            let (text, started) = (format!("{}// {index}\n", from.read(path).unwrap()), Instant::now());
            from.write(path, &text);
            while to.read(path).as_ref() != Some(&text) {
                thread::sleep(POLL);
            }
            started.elapsed()
        };
        percentile(&(0..SAVES).map(save).collect::<Vec<_>>(), 50)
    };
    for (state, path) in [("cold", "cold.rs"), ("live", "live.rs")] {
        for (way, from, to) in
            [("host to mirror", &hosted, &mirrored), ("mirror to host", &mirrored, &hosted)]
        {
            figure(format!("A save of a {state} file, {way}"), saves(from, to, path), "ms")
                .print(Target::AtMost(100.0));
        }
    }
}

pub(super) fn listing() {
    let sandbox = Sandbox::new();
    fill(&sandbox, 100_000, 200);
    let ripgrep = |_| {
        let started = Instant::now();
        Finished::run(sandbox.command("sh").args(["-c", "rg --files project >/dev/null"])).success();
        started.elapsed()
    };
    let baseline = percentile(&(0..3).map(ripgrep).collect::<Vec<_>>(), 50);
    let started = Instant::now();
    let hosted = host(&sandbox, "project", &[]);
    figure("100,000 files, from `host` to its links", milliseconds(started.elapsed()), "ms")
        .beside("`rg --files`", baseline)
        .print(Target::TimesAtMost(2.0));
    let room = seat(&hosted.link, "reader");
    block_on(room.ask(&selvage_folder::messages::GetManifest {})).unwrap();
    figure("… until all are read and hashed", milliseconds(started.elapsed()), "ms").print(Target::None);
    figure("… the host's peak memory", memory(hosted.process.id(), "VmHWM"), "MiB")
        .print(Target::AtMost(200.0));
}

pub(super) fn mirror() {
    let (here, relay) = (Sandbox::new(), serve(&[]));
    fill(&here, 10_000, 5000);
    let started = Instant::now();
    Finished::run(here.command("cp").args(["-r", "project", "copy"])).success();
    let baseline = milliseconds(started.elapsed());
    let hosted = host(&here, "project", &["--server", &relay.url()]);
    let mut mirrors = Vec::new();
    for ordinal in ["first", "second", "third"] {
        let (there, started) = (Sandbox::new(), Instant::now());
        let mirrored = join(&there, &hosted.link, "mirror", &[]);
        figure(format!("10,000 files of 5 kB, the {ordinal} mirror"), milliseconds(started.elapsed()), "ms")
            .beside("`cp -r`", baseline)
            .print(Target::AtMost(5000.0));
        mirrors.push((mirrored, there));
    }
    for kept in mirrors.iter().map(|(mirrored, _)| mirrored).chain([&hosted]) {
        assert!(!kept.process.stderr.so_far().contains("offline"), "a seat was dropped");
    }
}

fn fill(sandbox: &Sandbox, files: usize, bytes: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..files {
        sandbox.write(
            &format!("project/m{}/p{}/file{index}.rs", index / 1000, index / 50),
            source_text(&mut random, bytes),
        );
    }
}
