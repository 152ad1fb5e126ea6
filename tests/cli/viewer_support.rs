//! A viewer without a terminal, on a real host.

use std::{fs, path::Path, time::Duration};

use selvage_protocol::{Cursor, Options, Room, SeatKind, Selection, Start, text::CharOffset};
use selvage_tui::{Offscreen, Viewer};
use tokio::time::timeout;

use crate::support::{DEADLINE, Kept, Sandbox, block_on, host, open, room_path, seat, text_of};

pub(crate) struct Watched {
    pub(crate) screen: Screen,
    pub(crate) host: Kept,
    _sandbox: Sandbox,
}

pub(crate) struct Screen {
    pub(crate) room: Room,
    offscreen: Offscreen,
}

impl Watched {
    pub(crate) fn start(files: &[(&str, &str)], columns: u16, rows: u16) -> Self {
        let sandbox = Sandbox::new();
        for (path, text) in files {
            sandbox.write(&format!("shop/{path}"), text);
        }
        let host = host(&sandbox, "shop", &["--name", "host"]);
        let mut screen = Screen::join(&host.link, columns, rows);
        screen.wait_for("joined");
        Self { screen, host, _sandbox: sandbox }
    }

    /// Seats someone in an editor, with a file open.
    pub(crate) fn editor(&self, name: &str, path: &str) -> Room {
        let room = seat(&self.host.link, name);
        open(&room, path);
        room
    }
}

impl Screen {
    pub(crate) fn join(link: &str, columns: u16, rows: u16) -> Self {
        let options = Options::new("me", SeatKind::Terminal).unwrap();
        block_on(async {
            let room = Room::enter(Start::Join(link.parse().unwrap()), options).await.unwrap();
            Self { offscreen: Offscreen::new(Viewer::new(room.clone()), columns, rows), room }
        })
    }

    /// Does something that may start jobs.
    pub(crate) fn with<T>(&mut self, action: impl FnOnce(&mut Offscreen) -> T) -> T {
        block_on(async { action(&mut self.offscreen) })
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.with(|screen| screen.press(keys));
    }

    pub(crate) fn text(&self) -> String {
        self.offscreen.text()
    }

    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) -> String {
        self.wait_until(text, |screen| screen.text().contains(text))
    }

    #[track_caller]
    pub(crate) fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Offscreen) -> bool) -> String {
        let is_met = self.draw_for(DEADLINE * 9 / 10, &mut condition);
        assert!(is_met, "gave up waiting for {what}, with this on the screen:\n{}", self.text());
        self.text()
    }

    /// Waits until the whole screen, times aside, is that in `screens/NAME.txt`. With
    /// `UPDATE_SCREENS=1` it writes that file instead.
    #[track_caller]
    pub(crate) fn expect(&mut self, name: &str) {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cli/screens/{name}.txt"));
        if std::env::var_os("UPDATE_SCREENS").is_some() {
            self.draw_for(Duration::from_secs(10), |_| false);
            fs::write(&file, without_times(&self.text())).unwrap();
        }
        let expected = fs::read_to_string(file).unwrap();
        self.wait_until(&format!("\n{expected}"), |screen| without_times(&screen.text()) == expected);
    }

    /// Draws frames until `condition` holds or the time is up, and answers which.
    pub(crate) fn draw_for(&mut self, time: Duration, mut condition: impl FnMut(&Offscreen) -> bool) -> bool {
        let drawing = async {
            while !condition(&self.offscreen) {
                self.offscreen.next_frame().await;
            }
        };
        block_on(async { timeout(time, drawing).await.is_ok() })
    }
}

/// Selects the first `text` in a live file, with the caret at its start.
pub(crate) fn select(room: &Room, path: &str, text: &str) {
    let whole = text_of(room, path).unwrap();
    let start = whole[..whole.find(text).unwrap()].chars().count();
    let selection = Selection { head: CharOffset(start), anchor: CharOffset(start + text.chars().count()) };
    room.lock().set_cursor(Some(Cursor { path: room_path(path), selection: Some(selection) }));
}

fn without_times(screen: &str) -> String {
    let mut bytes = screen.as_bytes().to_vec();
    for start in 0..bytes.len() {
        if let Some(time @ [b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']) =
            bytes.get_mut(start..start + 5)
        {
            time.copy_from_slice(b"00:00");
        }
    }
    String::from_utf8(bytes).unwrap()
}
