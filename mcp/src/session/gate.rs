//! The two decisions that everything else defers to: what may be shown, and what may be changed.

use std::path::Path;

use selvage_folder::disk::{LeftOut, admits_name};
use selvage_protocol::RoomPath;

use super::{Place, Session};
use crate::answer::{Cause, Failure};

impl Session {
    /// Whether `path` may appear in anything that the agent is told.
    pub(crate) fn sees(&self, _path: &str) -> bool {
        true
    }

    /// The room's path for what the agent wrote, if the agent may name it at all.
    pub(crate) fn resolve(&self, given: &str) -> Result<RoomPath, Failure> {
        let path = RoomPath::new(self.relative(given)).map_err(|error| Cause::NotGranted.because(error))?;
        let is_listed = self.room.lock().listing().contains(path.as_str());
        match admits_name(path.as_str()) {
            Err(LeftOut::BadName) if !is_listed => Err(Cause::NotGranted.because(format!(
                "{path} is not a path in the room; give it as list_paths does, from the room's root, with \
                 `/` and without `..`",
            ))),
            Err(reason) if !is_listed => Err(Cause::NotGranted.because(format!("{path} is not shared ({reason})"))),
            _ => Ok(path),
        }
    }

    /// Models often give `./src/a.rs`, or the absolute path of a folder that they know.
    pub(crate) fn relative<'a>(&self, given: &'a str) -> &'a str {
        let inside = self.root().and_then(|root| Path::new(given).strip_prefix(root).ok()?.to_str());
        inside.unwrap_or(given).trim_start_matches("./")
    }

    /// Decides on a write to these paths.
    pub(super) fn gate(&self, paths: &[&RoomPath]) -> Result<(), Failure> {
        self.check_alive()?;
        let seat = self.room.lock();
        paths.iter().try_for_each(|path| Ok(seat.check_write(path.as_str())?))
    }

    /// The room's folder, if it is on this machine.
    fn root(&self) -> Option<&Path> {
        match &self.place {
            Place::Guest => None,
            Place::Host { root, .. } => Some(root),
        }
    }
}
