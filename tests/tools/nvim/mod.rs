//! The plugin in real Neovim, at the oldest and the newest version that it supports.

mod commands;
pub(crate) mod decisions;
mod editing;
mod entering;
mod files;
mod pair;
mod race;
mod screen;
mod servers;
mod speed;
mod team;

use std::{
    ffi::OsString,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use nvim_rs::{Neovim, compat::tokio::Compat, create::tokio::new_child_cmd, rpc::handler::Dummy};
use selvage_protocol::Room;
use serde::de::DeserializeOwned;
use tokio::process::{Child, ChildStdin};

use crate::support::{DEADLINE, Kept, Sandbox, block_on, expect_text, host, open, seat, text_of, wait_until};

/// Declares each test twice, in a module named after it.
macro_rules! in_both_versions {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            #[test]
            fn oldest() {
                super::$test(crate::nvim::Version::Oldest);
            }

            #[test]
            fn newest() {
                super::$test(crate::nvim::Version::Newest);
            }
        })*
    };
}
use in_both_versions;

#[derive(Clone, Copy, Debug)]
enum Version {
    Oldest,
    Newest,
}

const INSTALL: &str = "install both with `micromamba create -p DIR -c conda-forge nvim` and `nvim=0.10`";

impl Version {
    /// Neovim with no configuration, and the repository as a plugin manager would add it.
    fn command(self, sandbox: &Sandbox, directory: &Path, name: &str) -> Command {
        let program = match self {
            Self::Newest => OsString::from("nvim"),
            Self::Oldest => std::env::var_os("SELVAGE_TEST_OLD_NVIM")
                .unwrap_or_else(|| panic!("set SELVAGE_TEST_OLD_NVIM to Neovim 0.10; {INSTALL}")),
        };
        let mut command = sandbox.command(program);
        let add_plugin = format!("lua vim.opt.runtimepath:prepend({:?})", env!("CARGO_MANIFEST_DIR"));
        command
            .args(["--clean", "--cmd", &add_plugin])
            .env("SELVAGE_DISPLAY_NAME", name)
            .current_dir(directory);
        // Never the real user's clipboard.
        command.args(["--cmd", "let g:loaded_clipboard_provider = 0"]);
        command
    }
}

/// A headless Neovim, driven by keys.
struct Nvim {
    rpc: Neovim<Compat<ChildStdin>>,
    child: Child,
}

const HELPERS: &str = r"
    Told = {}
    vim.notify = function(text) table.insert(Told, text) end
    function Text()
      local text = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\n')
      return text .. (vim.bo.eol and (text ~= '' or vim.fn.wordcount().bytes > 0) and '\n' or '')
    end
    function Sharing()
      return (require('selvage.state').buffers[vim.api.nvim_get_current_buf()] or {}).sharing or 'none'
    end";

impl Nvim {
    fn start(version: Version, sandbox: &Sandbox, directory: &Path, name: &str) -> Self {
        Self::spawn(version.command(sandbox, directory, name), &[])
    }

    /// Neovim passes over a file that is named before `--embed`.
    fn spawn(mut command: Command, arguments: &[&str]) -> Self {
        command.args(["--embed", "--headless"]).args(arguments).stderr(Stdio::null());
        let mut command = tokio::process::Command::from(command);
        let (rpc, _, child) = block_on(new_child_cmd(command.kill_on_drop(true), Dummy::new()))
            .unwrap_or_else(|error| panic!("cannot run Neovim ({error}); {INSTALL}"));
        let nvim = Self { rpc, child };
        nvim.lua(HELPERS);
        nvim
    }

    /// In the room of a folder that is kept here, with `file` shared.
    fn editing(version: Version, sandbox: &Sandbox, root: &Path, name: &str, file: &str) -> Self {
        let nvim = Self::start(version, sandbox, root, name);
        nvim.command("SelvageJoin");
        nvim.edit(file);
        nvim
    }

    #[track_caller]
    fn edit(&self, file: &str) {
        self.lua(&format!("vim.cmd('hide edit ' .. vim.fn.fnameescape({file:?}))"));
        self.expect("Sharing()", "writable");
    }

    #[track_caller]
    fn lua(&self, code: &str) {
        block_on(self.rpc.exec_lua(code, Vec::new())).unwrap();
    }

    #[track_caller]
    fn get<T: DeserializeOwned>(&self, expression: &str) -> T {
        let json =
            block_on(self.rpc.exec_lua(&format!("return vim.json.encode(({expression}))"), Vec::new()));
        serde_json::from_str(json.unwrap().as_str().unwrap()).unwrap()
    }

    #[track_caller]
    fn command(&self, command: &str) {
        block_on(self.rpc.command(command)).unwrap();
    }

    /// Queues keys as if they were typed. Whatever is asked next comes after them.
    fn keys(&self, keys: &str) {
        assert_eq!(block_on(self.rpc.input(keys)).unwrap(), keys.len() as i64);
    }

    fn text(&self) -> String {
        self.get("Text()")
    }

    #[track_caller]
    fn expect_text(&self, text: &str) {
        self.expect("Text()", text);
    }

    /// Waits until a Lua expression reads as `value`.
    #[track_caller]
    fn expect(&self, expression: &str, value: &str) {
        let mut report_at = Some(Instant::now() + DEADLINE / 3);
        let read = || {
            let found: String = self.get(&format!("tostring({expression})"));
            if found != value && report_at.take_if(|time| *time < Instant::now()).is_some() {
                eprintln!("told: {:?}", self.told());
            }
            Some(found)
        };
        expect_text(expression, value, read);
    }

    fn told(&self) -> Vec<String> {
        self.get::<String>(r"table.concat(Told, '\0')").split_terminator('\0').map(str::to_owned).collect()
    }

    fn times_told(&self, words: &str) -> usize {
        self.told().iter().filter(|message| message.contains(words)).count()
    }

    #[track_caller]
    fn expect_told(&self, words: &str) {
        self.expect(&format!("table.concat(Told):find({words:?}, 1, true) ~= nil"), "true");
    }

    /// Kills the `selvage nvim` that this Neovim started.
    fn kill_job(&self) {
        self.lua(
            "for _, channel in ipairs(vim.api.nvim_list_chans()) do
               if channel.stream == 'job' then vim.uv.kill(vim.fn.jobpid(channel.id), 'sigkill') end
             end",
        );
    }

    #[track_caller]
    fn expect_exit(&mut self) {
        assert!(block_on(self.child.wait()).unwrap().success());
    }
}

/// A hosted folder, a Neovim in it, and a second person. Fields drop in order, the sandbox last.
struct Scene {
    nvim: Nvim,
    peer: Room,
    host: Kept,
    sandbox: Sandbox,
}

impl Scene {
    /// With the first file open in Neovim.
    fn new(version: Version, files: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox::new();
        for (path, text) in files {
            sandbox.write(&format!("project/{path}"), text);
        }
        let host = host(&sandbox, "project", &[]);
        let nvim = Nvim::editing(version, &sandbox, &host.root, "ada", files[0].0);
        let peer = seat(&host.link, "bob");
        open(&peer, files[0].0);
        Self { nvim, peer, host, sandbox }
    }

    fn switch_to(&self, path: &str) {
        self.nvim.edit(path);
        open(&self.peer, path);
    }

    #[track_caller]
    fn expect_everywhere(&self, path: &str, text: &str) {
        expect_text(&format!("{path} in the room"), text, || text_of(&self.peer, path));
        self.nvim.expect_text(text);
    }

    #[track_caller]
    fn expect_at_peer(
        &self,
        description: &str,
        mut condition: impl FnMut(&mut selvage_protocol::Seat) -> bool,
    ) {
        wait_until(description, || condition(&mut self.peer.lock()));
    }
}
