//! Two people in Neovim, each with a language server and format on save.

use std::{fs, path::PathBuf};

use rustix::process::Signal;

use super::{Nvim, Version};
use crate::support::{Kept, Sandbox, Server, expect_file, host, join, serve};

/// One of the two, on a machine of their own. Fields drop in order, the sandbox last.
pub(super) struct Person {
    pub(super) nvim: Nvim,
    pub(super) folder: Kept,
    pub(super) sandbox: Sandbox,
}

pub(super) struct Pair {
    pub(super) ada: Person,
    pub(super) bob: Person,
    relay: Server,
}

/// Neovim 0.10 has no `vim.lsp.enable`.
const CONFIGURATION: &str = "
    vim.o.hidden = true
    vim.api.nvim_create_autocmd('FileType', { pattern = 'python', callback = function()
      vim.lsp.start({ name = 'server', cmd = Server, root_dir = vim.fn.getcwd() })
    end })
    vim.api.nvim_create_autocmd('BufWritePre', { callback = function()
      vim.lsp.buf.format({ timeout_ms = 60000 })
      Formats = (Formats or 0) + 1
    end })
    vim.keymap.set('n', 'grn', function() vim.lsp.buf.rename('best') end)
    function HasServer()
      local client = vim.lsp.get_clients({ bufnr = 0 })[1]
      return client ~= nil and client.initialized == true
    end";

impl Pair {
    /// With the stub server, which each starts with these words.
    pub(super) fn with_stub(version: Version, files: &[(&str, &str)], habits: [&str; 2]) -> Self {
        let stub = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools/nvim/stub-server.mjs");
        Self::new(version, files, |index, sandbox| {
            format!("{{ 'node', {stub:?}, {:?}, {:?} }}", sandbox.path("gate"), habits[index])
        })
    }

    pub(super) fn with_ruff(version: Version, files: &[(&str, &str)]) -> Self {
        let is_installed = std::process::Command::new("ruff").arg("--version").output().is_ok();
        assert!(is_installed, "this test needs ruff; `source tests/install-tools` installs it");
        Self::new(version, files, |_, _| "{ 'ruff', 'server' }".to_owned())
    }

    /// Both have the first file open, in a seat that Neovim took by itself.
    fn new(version: Version, files: &[(&str, &str)], server: impl Fn(usize, &Sandbox) -> String) -> Self {
        let (relay, here, there) = (serve(&[]), Sandbox::new(), Sandbox::new());
        for (path, text) in files {
            here.write(&format!("project/{path}"), text);
        }
        let hosted = host(&here, "project", &["--server", &relay.url()]);
        let mirrored = join(&there, &hosted.link, "mirror", &[]);
        let [ada, bob] =
            [(0, "ada", hosted, here), (1, "bob", mirrored, there)].map(|(index, name, folder, sandbox)| {
                let nvim = Nvim::start(version, &sandbox, &folder.root, name);
                nvim.lua(&format!("Server = {} {CONFIGURATION}", server(index, &sandbox)));
                Person { nvim, folder, sandbox }
            });
        let pair = Self { ada, bob, relay };
        pair.edit(files[0].0);
        pair
    }

    pub(super) fn both(&self) -> [&Person; 2] {
        [&self.ada, &self.bob]
    }

    pub(super) fn edit(&self, file: &str) {
        for person in self.both() {
            person.nvim.edit(file);
            person.nvim.expect("HasServer()", "true");
        }
    }

    /// Whatever is sent during `action` crosses on the wire.
    pub(super) fn with_relay_frozen(&mut self, action: impl FnOnce(&Self)) {
        self.relay.process.signal(Signal::STOP);
        action(self);
        self.relay.process.signal(Signal::CONT);
    }

    /// The current file reads `text` in both buffers and on both disks, and still does after each
    /// has had a later keystroke of the other's.
    #[track_caller]
    pub(super) fn expect(&self, file: &str, text: &str) {
        for (typist, other) in [(&self.ada, &self.bob), (&self.bob, &self.ada)] {
            typist.nvim.expect_text(text);
            typist.nvim.keys("<Esc>gg0i§<Esc>");
            other.nvim.expect_text(&format!("§{text}"));
            typist.nvim.keys("u");
            other.nvim.expect_text(text);
        }
        self.both().iter().for_each(|person| person.folder.expect_file(file, text));
    }
}

impl Person {
    /// Presses keys, and holds the server's answer until `meanwhile` is over.
    pub(super) fn ask_slowly(&self, keys: &str, meanwhile: impl FnOnce()) {
        let gate: PathBuf = self.sandbox.write("gate", "");
        self.nvim.keys(keys);
        expect_file(&gate, "asked");
        meanwhile();
        fs::remove_file(gate).unwrap();
    }

    /// Types each character by itself.
    pub(super) fn type_slowly(&self, text: &str) {
        for character in text.chars() {
            self.nvim.keys(&character.to_string());
            self.nvim.text();
        }
    }
}
