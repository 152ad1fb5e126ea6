//! Helix, as `selvage setup helix --write` leaves it.

use super::driver::{Driver, Machine, Screen, type_slowly};
use crate::tmux::Terminal;

const LANGUAGES: &str = "[[language]]
name = 'python'
auto-format = true
language-servers = ['ruff', 'pylsp']
";

struct Helix(Terminal);

pub(super) fn start(machine: &Machine) -> Box<dyn Driver> {
    machine.sandbox.write("home/.config/helix/languages.toml", LANGUAGES);
    machine.sandbox.run(&["setup", "helix", "--write"]).success();
    Box::new(Helix(machine.open(&mut machine.command("hx"), &["ruff", "pylsp"])))
}

impl Driver for Helix {
    fn append(&self, marker: &str, text: &str) {
        // A search can miss while a save is still formatting the text, so this looks before it types.
        crate::support::wait_until("the cursor is on the marker's line", || {
            self.0.type_text(&format!("gg/{marker}\r"));
            let screen = self.0.screen();
            let row = screen.lines().find(|row| row.contains(marker)).unwrap_or_default();
            let number = row.split_whitespace().find_map(|word| word.parse::<u32>().ok());
            let status = screen.lines().find(|row| row.contains(" NOR ")).unwrap_or_default();
            number.is_some_and(|number| status.contains(&format!(" {number}:")))
        });
        self.0.type_text("A");
        self.0.wait_for_text(" INS ");
        type_slowly(&self.0, text);
        self.0.press(&["Escape"]);
        self.0.wait_for_text(" NOR ");
    }

    /// Any later message replaces the one about the save, so this goes by the file's mark.
    fn save(&self) {
        self.0.type_text(":w\r");
        let screen = self.0.wait_for_screen("the save ends", |screen| {
            screen.contains("written") || screen.contains("external process") || !screen.contains("[+]")
        });
        assert!(!screen.contains("external process"), "{screen}");
    }

    fn rename(&self, old: &str, new: &str) {
        self.0.type_text(&format!("gg/{old}\r r"));
        self.0.wait_for_text("rename-to:");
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
