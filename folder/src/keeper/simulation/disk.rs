//! A folder in memory, which can kill its keeper in the middle of a write.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use selvage_protocol::RoomPath;

use crate::{
    disk::{Disk, DiskError, Expect, File, LeftOut, Scan, Stat, WriteOptions},
    keeper::outside::is_under,
    store::fuse::burn,
};

#[derive(Default)]
pub(super) struct MemoryDisk(pub Mutex<Contents>);

#[derive(Default)]
pub(super) struct Contents {
    pub files: BTreeMap<RoomPath, File>,
    /// What a watcher would report next.
    pub touched: BTreeSet<String>,
    clock: u64,
}

impl Contents {
    pub(super) fn put(&mut self, path: &RoomPath, text: String) -> Stat {
        self.clock += 1;
        let time = self.clock as i64;
        let stat = Stat {
            size: text.len() as u64,
            mtime_ns: time,
            ctime_ns: time,
            inode: self.clock,
            executable: false,
        };
        self.files.insert(path.clone(), File { text, stat });
        self.touched.insert(path.to_string());
        stat
    }

    pub(super) fn remove(&mut self, path: &RoomPath) -> Option<File> {
        self.touched.insert(path.to_string());
        self.files.remove(path)
    }

    pub(super) fn rename(&mut self, from: &RoomPath, to: &RoomPath) -> Option<Stat> {
        let file = (!self.files.contains_key(to)).then(|| self.remove(from))??;
        self.touched.insert(to.to_string());
        Some(self.files.entry(to.clone()).or_insert(file).stat)
    }

    fn check(&self, path: &RoomPath, expect: Expect) -> Result<(), DiskError> {
        expect.is_met_by(self.files.get(path).map(|file| file.stat)).then_some(()).ok_or(DiskError::Changed)
    }
}

impl MemoryDisk {
    fn change<T>(&self, change: impl FnOnce(&mut Contents) -> T) -> T {
        burn();
        let outcome = change(&mut self.0.lock());
        burn();
        outcome
    }
}

impl Disk for MemoryDisk {
    fn scan(&self, under: Option<&str>) -> Scan {
        let contents = self.0.lock();
        let files =
            contents.files.iter().filter(|(path, _)| is_under(path.as_str(), under.unwrap_or_default()));
        Scan { files: files.map(|(path, file)| (path.clone(), file.stat)).collect(), left_out: Vec::new() }
    }

    fn admits(&self, _path: &RoomPath) -> Result<(), LeftOut> {
        Ok(())
    }

    fn read(&self, path: &RoomPath) -> Result<Option<File>, DiskError> {
        Ok(self.0.lock().files.get(path).cloned())
    }

    fn write(&self, path: &RoomPath, text: &str, options: WriteOptions) -> Result<Stat, DiskError> {
        self.change(|contents| {
            contents.check(path, options.expect).map(|()| contents.put(path, text.to_owned()))
        })
    }

    fn remove(&self, path: &RoomPath, expect: Expect) -> Result<(), DiskError> {
        self.change(|contents| match contents.files.contains_key(path) {
            true => contents.check(path, expect).map(|()| drop(contents.remove(path))),
            false => Ok(()),
        })
    }

    fn rename(&self, from: &RoomPath, to: &RoomPath) -> Result<Stat, DiskError> {
        self.change(|contents| contents.rename(from, to).ok_or(DiskError::Changed))
    }

    fn set_read_only(&self, path: &RoomPath, _read_only: bool) -> Result<Stat, DiskError> {
        self.0.lock().files.get(path).map(|file| file.stat).ok_or(DiskError::Changed)
    }

    fn forget_ignores(&self) {}
}
