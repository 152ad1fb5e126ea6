//! Texts by their hash.

use std::{
    collections::HashMap,
    io::{self, BufReader, Read, Seek},
    path::Path,
};

use super::{
    StoreError, TextHash,
    record_file::{FILE_HEADER_BYTES, Magic, RECORD_HEADER_BYTES, RecordFile, RecordHeader},
};

const MAGIC: Magic = b"SELVBLB\n";
const HASH_BYTES: usize = 16;

/// A store of texts in one append-only pack, with one writer. Each record is a hash and the
/// LZ4-compressed text. Damage costs only the texts that it touches.
#[derive(Debug)]
pub(crate) struct Blobs {
    file: RecordFile,
    offsets: HashMap<TextHash, u64>,
}

impl Blobs {
    /// Opens or creates the pack. No text is decompressed or checked until it is asked for.
    pub(crate) fn open(path: &Path) -> Result<Self, StoreError> {
        let mut file = RecordFile::open(path, MAGIC)?;
        let (offsets, end) = index(&file).map_err(StoreError::io(path))?;
        if end < file.end {
            file.truncate(end)?;
        }
        Ok(Self { file, offsets })
    }

    /// Stores `text`, unless a sound copy is there already.
    pub(crate) fn put(&mut self, text: &str) -> Result<TextHash, StoreError> {
        let hash = TextHash::of(text);
        if self.payload(hash).is_none() {
            let payload = [&hash.to_bytes()[..], &lz4_flex::compress_prepend_size(text.as_bytes())].concat();
            self.offsets.insert(hash, self.file.append(&payload)?);
        }
        Ok(hash)
    }

    /// The text, unless it was never stored or is damaged.
    pub(crate) fn get(&self, hash: TextHash) -> Option<String> {
        let payload = self.payload(hash)?;
        String::from_utf8(lz4_flex::decompress_size_prepended(&payload[HASH_BYTES..]).ok()?).ok()
    }

    /// The size of the pack in bytes.
    pub(crate) fn size(&self) -> u64 {
        self.file.end
    }

    /// Makes the texts so far survive a power cut.
    pub(crate) fn sync(&self) -> Result<(), StoreError> {
        self.file.sync()
    }

    /// Rewrites the pack with only the texts that `keep` wants, in one durable step.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(TextHash) -> bool) -> Result<(), StoreError> {
        let mut kept: Vec<_> = self
            .offsets
            .iter()
            .filter(|(hash, _)| keep(**hash))
            .map(|(hash, offset)| (*offset, *hash))
            .collect();
        if kept.len() == self.offsets.len() {
            return Ok(());
        }
        kept.sort_unstable();
        let (mut offsets, mut end) = (HashMap::with_capacity(kept.len()), FILE_HEADER_BYTES);
        let payloads = kept.into_iter().filter_map(|(offset, hash)| {
            let payload = self.file.read(offset).transpose()?;
            Some(payload.inspect(|payload| {
                offsets.insert(hash, end);
                end += (RECORD_HEADER_BYTES + payload.len()) as u64;
            }))
        });
        self.file = self.file.replaced(payloads)?;
        self.offsets = offsets;
        Ok(())
    }

    fn payload(&self, hash: TextHash) -> Option<Vec<u8>> {
        self.file
            .read(*self.offsets.get(&hash)?)
            .ok()?
            .filter(|payload| payload.starts_with(&hash.to_bytes()))
    }
}

/// Where each text is, and where the last whole record ends.
fn index(file: &RecordFile) -> io::Result<(HashMap<TextHash, u64>, u64)> {
    let mut reader = BufReader::with_capacity(16 << 10, &file.file);
    let mut start = [0; RECORD_HEADER_BYTES + HASH_BYTES];
    let (mut offsets, mut end) = (HashMap::new(), FILE_HEADER_BYTES);
    let mut offset = reader.seek(io::SeekFrom::Start(end))?;
    while offset + start.len() as u64 <= file.end {
        reader.read_exact(&mut start)?;
        let step =
            match RecordHeader::parse(&start).map(|header| (RECORD_HEADER_BYTES + header.length) as u64) {
                Some(length) if offset + length > file.end => break,
                Some(length) => {
                    offsets.insert(
                        TextHash::from_bytes(std::array::from_fn(|index| start[RECORD_HEADER_BYTES + index])),
                        offset,
                    );
                    end = offset + length;
                    length
                }
                // Damage: look for the next record, a byte at a time.
                None => 1,
            };
        reader.seek_relative(step as i64 - start.len() as i64)?;
        offset += step;
    }
    Ok((offsets, end))
}
