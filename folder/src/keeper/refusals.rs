//! What a keeper says when a file cannot be had or changed.

use selvage_protocol::{Refusal, RoomPath};

use crate::{
    disk::{DiskError, LeftOut},
    messages::code,
};

pub(super) fn not_shared(path: &RoomPath, reason: LeftOut) -> Refusal {
    let code = match reason {
        LeftOut::TooLarge => code::TOO_LARGE,
        LeftOut::Binary | LeftOut::Latin1 | LeftOut::Utf16 => code::BINARY,
        LeftOut::Special => code::NOT_A_FILE,
        _ => code::NOT_SHARED,
    };
    Refusal::new(code, format!("{path} is not shared: it is {reason}"))
}

pub(super) fn disk_refusal(path: &RoomPath, error: &DiskError) -> Refusal {
    match error {
        DiskError::LeftOut(reason) => not_shared(path, *reason),
        _ => Refusal::new(code::DISK, format!("{path}: {error}")),
    }
}

pub(super) fn missing(path: &RoomPath) -> Refusal {
    Refusal::new(Refusal::MISSING, format!("there is no file {path} in the room"))
}

pub(super) fn busy(limit: usize, what: &str) -> Refusal {
    Refusal::new(Refusal::BUSY, format!("the host is busy with {limit} {what}; try again shortly"))
}
