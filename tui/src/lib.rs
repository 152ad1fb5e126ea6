//! The terminal viewer of a Selvage room: who is where, and what they changed.
//!
//! `model` follows the room, `panes` and `overlays` draw it, and `app` turns keys into changes of
//! either. Drawing never waits: whatever is slow runs in `jobs`, and its result is drawn when it comes.

mod app;
mod driver;
mod editor;
mod jobs;
mod model;
mod offscreen;
mod overlays;
mod panes;
mod settings;
mod terminal;
mod text;
mod theme;
mod widgets;

use std::path::PathBuf;

use selvage_protocol::{Ending, Room};

pub use driver::run;
#[doc(hidden)]
pub use offscreen::Offscreen;
pub use settings::Settings;

/// What to show.
#[non_exhaustive]
pub struct Viewer {
    /// The seat to watch from. The viewer does not leave it.
    pub(crate) room: Room,
    /// The folder that is hosted or mirrored on this machine, if there is one.
    pub folder: Option<PathBuf>,
    /// Whether this process keeps that folder, so that quitting would stop it.
    pub is_keeper: bool,
    /// Colours and keys.
    pub settings: Settings,
}

impl Viewer {
    /// A viewer with no folder, and the default settings.
    pub fn new(room: Room) -> Self {
        Self { room, folder: None, is_keeper: false, settings: Settings::default() }
    }
}

/// Why the viewer closed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Exit {
    /// The user quit, or a signal came.
    Quit,
    /// The user quit, and wants the folder kept in the background.
    Detach,
    /// The user quit after the room had ended.
    Ended(Ending),
}
