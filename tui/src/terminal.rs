//! Taking over the terminal, and giving it back whatever happens.

use std::{
    env,
    io::{self, BufWriter, Write},
    panic,
    sync::{
        Once,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use crossterm::{
    clipboard::CopyToClipboard,
    cursor::Show,
    event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture},
    execute, queue,
    style::Print,
    terminal::{
        self, BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen,
    },
};
use ratatui::{Terminal, backend::CrosstermBackend, buffer::Buffer, layout::Position};
use terminal_colorsaurus::QueryOptions;

use crate::{
    settings::{Colour, Settings},
    theme::{Depth, Theme},
};

/// Large enough that a frame is one write.
const FRAME_BYTES: usize = 256 << 10;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal, in raw mode on its alternate screen until this is dropped.
pub(crate) struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Output>>>,
    shown: (Buffer, Option<Position>),
}

/// Standard output, which drops whatever comes once the terminal is given back. ratatui writes as
/// it is dropped, and would panic if the terminal had hung up.
struct Output;

impl Screen {
    pub(crate) fn take(settings: &Settings) -> io::Result<Self> {
        static PANIC_HOOK: Once = Once::new();
        PANIC_HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                give_back();
                report(panic);
            }));
        });
        let output = BufWriter::with_capacity(FRAME_BYTES, Output);
        let screen =
            Self { terminal: Terminal::new(CrosstermBackend::new(output))?, shown: Default::default() };
        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            terminal::Clear(terminal::ClearType::All),
            EnableBracketedPaste
        )?;
        if !settings.ignore_mouse {
            execute!(io::stdout(), EnableMouseCapture)?;
        }
        Ok(screen)
    }

    /// `paint` answers where the cursor goes, if it shows. A frame like the last sends nothing.
    pub(crate) fn draw(&mut self, paint: impl FnOnce(&mut Buffer) -> Option<Position>) -> io::Result<()> {
        if !IS_TAKEN.load(Ordering::SeqCst) {
            return Err(io::Error::other("the viewer stopped after the fault above"));
        }
        let mut buffer = Buffer::empty(self.terminal.size()?.into());
        let cursor = paint(&mut buffer);
        if buffer == self.shown.0 && cursor == self.shown.1 {
            return Ok(());
        }
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(|frame| {
            // If the size has just changed again, another frame follows.
            if frame.area() == buffer.area {
                frame.buffer_mut().content.clone_from(&buffer.content);
            }
            cursor.inspect(|position| frame.set_cursor_position(*position));
        })?;
        self.shown = (buffer, cursor);
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)
    }

    pub(crate) fn ring(&mut self) -> io::Result<()> {
        execute!(self.terminal.backend_mut(), Print('\x07'))
    }

    /// Asks the terminal to put `text` on the clipboard, which also works over SSH.
    pub(crate) fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(self.terminal.backend_mut(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if IS_TAKEN.load(Ordering::SeqCst) { io::stdout().write(bytes) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        if IS_TAKEN.load(Ordering::SeqCst) { io::stdout().flush() } else { Ok(()) }
    }
}

fn give_back() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        // A terminal that has hung up cannot be restored, and need not be.
        let mut output = io::stdout();
        execute!(output, EndSynchronizedUpdate, DisableMouseCapture, DisableBracketedPaste).ok();
        execute!(output, LeaveAlternateScreen, Show).ok();
        terminal::disable_raw_mode().ok();
    }
}

/// The theme for this terminal. It may ask the terminal, so call it before reading keys.
pub(crate) fn detect_theme(settings: &Settings) -> Theme {
    let variable = |name| env::var(name).unwrap_or_default();
    if !variable("NO_COLOR").is_empty() {
        return Theme::new(settings, Depth::None, None);
    }
    let is_full = matches!(variable("COLORTERM").as_str(), "truecolor" | "24bit")
        || ["direct", "kitty", "alacritty", "ghostty", "foot", "wezterm"]
            .iter()
            .any(|name| variable("TERM").contains(name));

    let mut options = QueryOptions::default();
    options.timeout = Duration::from_millis(500);
    let told = terminal_colorsaurus::background_color(options).ok();
    let told = told.map(|colour| Colour::from_channels(colour.scale_to_8bit().into()));
    let is_white = matches!(variable("COLORFGBG").rsplit(';').next(), Some("7" | "15"));
    let background = told.or(is_white.then_some(Colour(0xffffff)));
    Theme::new(settings, if is_full { Depth::Full } else { Depth::Indexed }, background)
}
