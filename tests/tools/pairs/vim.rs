//! Vim with ALE, and the plugin as `selvage setup vim` leaves it.

use super::driver::{Driver, Machine, Screen, type_slowly};
use crate::tmux::Terminal;
use crate::vim::{ALE, set_up};

/// Without a file that marks a project, ALE would start no server.
const SETTINGS: &str = "let g:ale_linters = {'python': ['pylsp']}
let g:ale_root = {'pylsp': getcwd()}
";

struct Vim(Terminal);

pub(super) fn start(machine: &Machine) -> Box<dyn Driver> {
    set_up(&machine.sandbox, &format!("{SETTINGS}{ALE}"));
    Box::new(Vim(machine.open(&mut machine.command("vim"), &["pylsp"])))
}

impl Driver for Vim {
    fn append(&self, marker: &str, text: &str) {
        self.0.type_text(&format!("gg/{marker}\rA"));
        self.0.wait_for_text("-- INSERT");
        type_slowly(&self.0, text);
        self.0.press(&["Escape"]);
        self.0.wait_for_screen("insert mode ends", |screen| !screen.contains("-- INSERT"));
    }

    /// ALE formats after the write, and gives up with an error if its user types meanwhile.
    fn save(&self) {
        let count = |screen: &str| screen.split_once("fixes:")?.1.split(' ').next()?.parse::<u32>().ok();
        let before = crate::support::wait_for("the status line shows", || count(&self.0.screen()));
        self.0.type_text(":w\r");
        self.0.wait_for_screen("ALE has formatted", |screen| count(screen) > Some(before));
    }

    fn rename(&self, old: &str, new: &str) {
        self.0.type_text(&format!("gg/{old}\r:ALERename\r"));
        self.0.wait_for_text("New name:");
        self.0.press(&["C-u"]);
        self.0.type_text(&format!("{new}\r"));
    }

    fn undo(&self) {
        self.0.type_text("u");
    }

    fn wait_for_text(&self, text: &str) {
        self.0.wait_for_text(text);
    }

    fn screen(&self) -> Screen<'_> {
        Screen::Terminal { terminal: &self.0, append_key: Some("A") }
    }
}
