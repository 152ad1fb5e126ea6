//! VS Code with the extension, as `selvage setup vscode` leaves it.

use serde_json::json;

use super::driver::{Driver, FILE, Machine, Screen};
use crate::support::wait_until;
use crate::vscode::{SEATED, Window};

struct Code(Window);

pub(super) fn start(machine: &Machine) -> Box<dyn Driver> {
    let server = machine.sandbox.path("bin/pylsp");
    let settings = json!({ "editor.formatOnSave": true, "servers.command": [server] });
    let window = Window::open(&machine.sandbox, &machine.command("node"), &machine.root(), settings);
    window.wait_for_start(SEATED);
    window.edit(FILE);
    machine.wait_for_server("pylsp");
    Box::new(Code(window))
}

impl Code {
    /// Selects the first occurrence.
    fn find(&self, text: &str) {
        // The widget may still show the last search's match, and an undo may still be placing the cursor.
        wait_until("the cursor is on the text's line", || {
            self.search(text);
            let line = self.0.lines().lines().position(|line| line.contains(text));
            let place = self.0.text("[id='status.editor.selection']");
            line.is_some_and(|index| place.contains(&format!("Ln {},", index + 1)))
        });
    }

    fn search(&self, text: &str) {
        self.0.press(&["Control+Home", "Control+f"]);
        self.0.wait_for_element(".find-widget textarea:focus");
        self.0.press(&["Control+a", "Delete"]);
        self.0.paste(text);
        wait_until("the text is selected", || self.0.text(".find-widget .matchesCount").starts_with("1 of"));
        self.0.press(&["Escape"]);
    }
}

impl Driver for Code {
    fn append(&self, marker: &str, text: &str) {
        self.find(marker);
        self.0.press(&["End"]);
        self.0.type_text(text);
    }

    fn save(&self) {
        self.0.save();
    }

    fn rename(&self, old: &str, new: &str) {
        self.find(old);
        self.0.press(&["ArrowLeft", "F2"]);
        self.0.rename_to(new);
    }

    fn undo(&self) {
        self.0.press(&["Control+z"]);
    }

    fn wait_for_text(&self, text: &str) {
        wait_until(&format!("VS Code shows {text:?}"), || self.0.lines().contains(text));
    }

    fn screen(&self) -> Screen<'_> {
        Screen::Window(&self.0)
    }
}
