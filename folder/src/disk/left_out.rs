//! Why a file is not shared.

use serde::{Deserialize, Serialize};

use super::MAX_FILE_BYTES;

/// Why a file or directory is not shared. It displays as a short reason.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LeftOut {
    /// An ignore file matches it.
    #[error("ignored by Git")]
    Ignored,
    /// Files of this name usually hold credentials.
    #[error("named like a secret")]
    Secret,
    /// Whatever its name, it holds a private key.
    #[error("a file with a private key in it")]
    PrivateKey,
    /// It was ignored or secret until Git changed an ignore file, or until it was moved.
    #[error("private until a move or a changed ignore file uncovered it")]
    WasPrivate,
    /// It is, or is in, a directory such as `node_modules` or `target`.
    #[error("a dependency or build directory")]
    Dependency,
    /// It is, or is in, `.git` or the like.
    #[error("version control")]
    VersionControl,
    /// Its extension or its bytes say that it is not text.
    #[error("binary")]
    Binary,
    /// It is text in Latin-1, or in another encoding older than UTF-8.
    #[error("not UTF-8 (Latin-1 or another legacy encoding)")]
    Latin1,
    /// It is text in UTF-16.
    #[error("not UTF-8 (UTF-16)")]
    Utf16,
    /// It is over [`MAX_FILE_BYTES`].
    #[error("larger than 1 MiB")]
    TooLarge,
    /// It is, or is behind, a symbolic link.
    #[error("a symbolic link")]
    Symlink,
    /// It is a FIFO, a socket or a device.
    #[error("not a regular file")]
    Special,
    /// Its path has a shape or a character that a room does not carry, or the wrong letter case.
    #[error("a name that cannot be shared")]
    BadName,
    /// It is, or is in, another checkout.
    #[error("a nested Git worktree or repository")]
    NestedRepository,
    /// The listing has no room for it.
    #[error("past the listing's limit of 100,000 files or 4 MiB of names")]
    ListingFull,
    /// It is an editor's swap, backup or temporary file, or one of ours.
    #[error("a temporary file")]
    Temporary,
    /// The system would not show it.
    #[error("unreadable")]
    Unreadable,
}

impl LeftOut {
    /// Whether it is held back only to be safe, so that `selvage share` lets it go.
    pub fn is_held(self) -> bool {
        matches!(self, Self::Secret | Self::PrivateKey | Self::WasPrivate)
    }
}

/// The text that `bytes` hold, or why they hold none.
pub(super) fn decode(bytes: Vec<u8>) -> Result<String, LeftOut> {
    let bytes = match String::from_utf8(bytes) {
        Ok(text) => return check_text(&text).map(|()| text),
        Err(error) => error.into_bytes(),
    };
    Err(name_encoding(&bytes))
}

/// Refuses text that could not be read back.
pub(crate) fn check_text(text: &str) -> Result<(), LeftOut> {
    if text.len() as u64 > MAX_FILE_BYTES {
        Err(LeftOut::TooLarge)
    } else if text.contains('\0') {
        Err(name_encoding(text.as_bytes()))
    } else {
        Ok(())
    }
}

fn name_encoding(bytes: &[u8]) -> LeftOut {
    let sample = &bytes[..bytes.len().min(4096)];
    let is_control = |byte: &u8| *byte < b' ' && !b"\t\n\r\x0c\x1b".contains(byte);
    // Without a BOM, UTF-16 shows as printable bytes that alternate with zeros.
    let alternates = |zero: usize| {
        let units = sample.chunks_exact(2).filter(|unit| unit[zero] == 0 && !is_control(&unit[1 - zero]));
        sample.len() >= 4 && units.count() * 3 > sample.len()
    };
    if sample.starts_with(b"\xff\xfe") || sample.starts_with(b"\xfe\xff") || alternates(0) || alternates(1) {
        LeftOut::Utf16
    } else if bytes.contains(&0) || sample.iter().any(is_control) {
        LeftOut::Binary
    } else {
        LeftOut::Latin1
    }
}
