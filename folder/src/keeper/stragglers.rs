//! Writes that land in a file just after we have replaced it.
//!
//! A program that opened the old file before the swap goes on writing to that one, which no longer
//! has a name. So it is kept open for a moment, and whatever comes is merged into the new file, from
//! where it is taken in like any other outside write.

use std::{
    fs,
    io::{Read, Seek},
    sync::Arc,
    time::{Duration, Instant},
};

use cap_std::fs::Metadata;
use selvage_protocol::{RoomPath, text::merge};

use super::{desk::Desk, memory::edited};
use crate::{
    disk::{Expect, MAX_FILE_BYTES, Stat, WriteOptions},
    os,
};

/// The waits between looks at an old file. They start again whenever it has changed.
const LOOKS: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(450), Duration::from_millis(2500)];
/// Each takes a file descriptor.
const MAX_KEPT: usize = 128;

/// A file that has been replaced.
pub(super) struct Straggler {
    path: RoomPath,
    file: fs::File,
    /// What it held when it had `stat`; at first the very text that [`Replaced`](super::replaced::Replaced) has.
    text: Arc<str>,
    stat: Stat,
    looks: usize,
    pub next_look: Instant,
}

impl Desk {
    pub(super) fn keep_straggler(&mut self, path: &RoomPath, file: fs::File, text: Arc<str>, stat: Stat) {
        if self.stragglers.len() >= MAX_KEPT {
            self.stragglers.pop_front();
        }
        let next_look = self.context.now + LOOKS[0];
        self.stragglers.push_back(Straggler { path: path.clone(), file, text, stat, looks: 0, next_look });
    }

    pub(super) fn look_at_stragglers(&mut self, flushes: bool) {
        let now = self.context.now;
        for mut old in std::mem::take(&mut self.stragglers) {
            let is_due = old.next_look <= now;
            if (is_due || flushes) && self.carry_on(&mut old).is_some() {
                old.looks = 0;
            } else if is_due {
                old.looks += 1;
            }
            if let Some(wait) = LOOKS.get(old.looks) {
                old.next_look = if is_due { now + *wait } else { old.next_look };
                self.stragglers.push_back(old);
            }
        }
    }

    /// Answers whether something had come, and is now in the new file.
    fn carry_on(&mut self, old: &mut Straggler) -> Option<()> {
        let stat = os::stat_of(&Metadata::from_file(&old.file).ok()?);
        let has_changed = (stat.size, stat.mtime_ns) != (old.stat.size, old.stat.mtime_ns);
        // An empty one has been truncated, and is about to be written.
        if stat.inode != old.stat.inode || !has_changed || !(1..=MAX_FILE_BYTES).contains(&stat.size) {
            return None;
        }
        let mut text = String::new();
        old.file.rewind().ok()?;
        (&old.file).take(stat.size).read_to_string(&mut text).ok()?;
        let Some(new) = self.context.disk.read(&old.path).ok()? else {
            self.complain(self.discard(&old.path, &text, "it was written to just as it left the room"));
            (old.text, old.stat) = (text.into(), stat);
            return Some(());
        };
        let merged = edited(&new.text, &merge(&old.text, &new.text, &text).delta);
        let options =
            WriteOptions { expect: Expect::Stat(new.stat), durable: true, ..WriteOptions::default() };
        let displaced = self.context.disk.keep_open(&old.path);
        self.context.disk.write(&old.path, &merged, options).ok()?;
        if let Some(file) = displaced {
            self.keep_straggler(&old.path, file, new.text.into(), new.stat);
        }
        self.touched.insert(old.path.to_string());
        (old.text, old.stat) = (text.into(), stat);
        Some(())
    }
}
