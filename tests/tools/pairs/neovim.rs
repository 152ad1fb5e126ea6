//! Neovim with the plugin, as `selvage setup nvim` leaves it.

use super::driver::{Driver, Machine, Screen, type_slowly};
use crate::tmux::Terminal;

const INIT: &str = "vim.g.loaded_clipboard_provider = 0
vim.lsp.config('ruff', { cmd = { 'ruff', 'server' }, filetypes = { 'python' } })
vim.lsp.config('pylsp', { cmd = { 'pylsp' }, filetypes = { 'python' } })
vim.lsp.enable({ 'ruff', 'pylsp' })
vim.api.nvim_create_autocmd('BufWritePre', { callback = function()
  vim.lsp.buf.format({ name = 'ruff', timeout_ms = 30000 })
end })
";

struct Neovim(Terminal);

pub(super) fn start(machine: &Machine) -> Box<dyn Driver> {
    machine.sandbox.write("home/.config/nvim/init.lua", INIT);
    machine.sandbox.run(&["setup", "nvim"]).success();
    Box::new(Neovim(machine.open(&mut machine.command("nvim"), &["ruff", "pylsp"])))
}

impl Driver for Neovim {
    fn append(&self, marker: &str, text: &str) {
        self.0.type_text(&format!("gg/{marker}\rA"));
        self.0.wait_for_text("-- INSERT");
        type_slowly(&self.0, text);
        self.0.press(&["Escape"]);
        self.0.wait_for_screen("insert mode ends", |screen| !screen.contains("-- INSERT"));
    }

    /// A question about the file would take the next keys for its answer, and they would be missed.
    fn save(&self) {
        self.0.type_text(":w\r");
    }

    fn rename(&self, old: &str, new: &str) {
        self.0.type_text(&format!("gg/{old}\rgrn"));
        self.0.wait_for_text("New Name:");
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
