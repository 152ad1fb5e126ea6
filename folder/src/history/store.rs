//! The history in a folder's state: a header, then one JSON record after another.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::ledger::{Ledger, Record};
use crate::store::{FolderState, RecordLog, StoreError};

const FILE: &str = "history";
const VERSION: u32 = 1;
/// The file is written afresh once it has doubled, and grown by this much too.
const SLACK_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
}

/// The one writer of a folder's history.
pub(super) struct Store {
    log: RecordLog,
    compact_bytes: u64,
    /// Whether the file lacks a record, or holds text that must go.
    needs_rewrite: bool,
}

impl Store {
    pub(super) fn open(state: &FolderState) -> Result<(Self, Ledger), StoreError> {
        let path = state.path(FILE);
        let (log, records) = RecordLog::open(&path)?;
        let (ledger, is_whole) = replay(&path, &records)?;
        let compact_bytes = log.len().min(ledger.weight() as u64);
        Ok((Self { log, compact_bytes, needs_rewrite: !is_whole }, ledger))
    }

    /// Where the file was kept, if it was found damaged.
    pub(super) fn damaged_copy(&self) -> Option<&Path> {
        self.log.damaged_copy()
    }

    /// Stores the records that led to `ledger`. After a failure, the next call stores everything.
    pub(super) fn save(&mut self, records: &[Record], ledger: &Ledger) -> Result<(), StoreError> {
        let drops_text =
            |record: &Record| matches!(record, Record::Begin(..) | Record::Forget(_) | Record::Floor(..));
        let rewrites = std::mem::replace(&mut self.needs_rewrite, true)
            || records.iter().any(drops_text)
            || self.log.len() > 2 * self.compact_bytes + SLACK_BYTES;
        if rewrites {
            let header = encode(&Header { version: VERSION });
            self.log.rewrite([header].into_iter().chain(ledger.records().map(|record| encode(&[record]))))?;
            self.compact_bytes = self.log.len();
        } else {
            // One checksum covers them all, so a crash never keeps half a changeset.
            self.log.append(&encode(&records))?;
        }
        self.needs_rewrite = false;
        Ok(())
    }

    /// Makes what is stored survive a power cut.
    pub(super) fn sync(&self) -> Result<(), StoreError> {
        self.log.sync()
    }
}

/// The history so far, for a process other than its writer.
pub(super) fn read(state: &FolderState) -> Result<Ledger, StoreError> {
    let path = state.path(FILE);
    Ok(replay(&path, &RecordLog::read(&path)?)?.0)
}

/// The ledger, and whether the file had a header and every record could be read.
fn replay(path: &Path, stored: &[Vec<u8>]) -> Result<(Ledger, bool), StoreError> {
    let mut ledger = Ledger::default();
    let Some(Ok(Header { version })) = stored.first().map(|header| serde_json::from_slice(header)) else {
        return Ok((ledger, false));
    };
    if version > VERSION {
        return Err(StoreError::Newer { path: path.to_owned(), version });
    }
    let is_whole = stored[1..].iter().all(|bytes| {
        let records = serde_json::from_slice::<Vec<Record>>(bytes);
        records.map(|records| records.iter().for_each(|record| _ = ledger.apply(record))).is_ok()
    });
    Ok((ledger, is_whole))
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("records have no maps and no fallible parts")
}
