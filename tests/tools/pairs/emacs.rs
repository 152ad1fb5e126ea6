//! Emacs with Eglot, as `selvage setup emacs --write` leaves it.

use super::driver::{Driver, Machine, Screen, type_slowly};
use crate::tmux::Terminal;

const INIT: &str = r#"(setq inhibit-startup-screen t native-comp-jit-compilation nil)
;; By default an error discards the keys that are typed ahead.
(setq command-error-function (lambda (data &rest _) (message "%s" (error-message-string data))))
(require 'eglot)
(setq eglot-server-programs '((python-mode "pylsp")) eglot-sync-connect t)
(add-hook 'python-mode-hook #'eglot-ensure)
(add-hook 'python-mode-hook (lambda () (add-hook 'before-save-hook #'eglot-format-buffer nil t)))
"#;

struct Emacs(Terminal);

pub(super) fn start(machine: &Machine) -> Box<dyn Driver> {
    machine.sandbox.write("home/.config/emacs/init.el", INIT);
    machine.sandbox.run(&["setup", "emacs", "--write"]).success();
    Box::new(Emacs(machine.open(machine.command("emacs").arg("-nw"), &["pylsp"])))
}

impl Emacs {
    fn search(&self, text: &str) {
        self.0.press(&["M-<", "C-s"]);
        self.0.type_text(&format!("{text}\r"));
    }
}

impl Driver for Emacs {
    fn append(&self, marker: &str, text: &str) {
        self.search(marker);
        self.0.press(&["C-e"]);
        type_slowly(&self.0, text);
    }

    /// A question about the file would take the next keys for its answer, and they would be missed.
    fn save(&self) {
        self.0.press(&["C-x", "C-s"]);
    }

    fn rename(&self, old: &str, new: &str) {
        self.search(old);
        self.0.press(&["C-b", "M-x"]);
        self.0.type_text("eglot-rename\r");
        self.0.wait_for_text("Rename ");
        self.0.type_text(&format!("{new}\r"));
    }

    fn undo(&self) {
        self.0.press(&["C-x", "u"]);
    }

    /// People's names are drawn inside the text.
    fn wait_for_text(&self, text: &str) {
        self.0.wait_for_screen(text, |screen| screen.replace("▏Ada", "").replace("▏Bob", "").contains(text));
    }

    fn screen(&self) -> Screen<'_> {
        Screen::Terminal { terminal: &self.0, append_key: None }
    }
}
