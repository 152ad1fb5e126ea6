//! The Vim plugin in real Vim, driven by keys.

mod ale;
mod commands;
mod editing;

use std::path::Path;
use std::process::Command;

use crate::stage::{Stage, path};
use crate::support::{Sandbox, wait_until};
use crate::tmux::Terminal;

const VIMRC: &str = "source $VIMRUNTIME/defaults.vim\nset ttimeoutlen=5 hidden modeline\n";

/// ALE, formatting with ruff after each write. The status line counts those runs.
pub(crate) const ALE: &str = r"
set runtimepath+=/usr/share/vim-ale laststatus=2 statusline=%f%m%=fixes:%{g:fixes}\ %l
let [g:fixes, g:before_ruff, g:ale_fix_on_save] = [0, '', 1]
let g:ale_fixers = {'python': [{-> {'command': g:before_ruff . 'ruff format --no-cache -'}}]}
autocmd User ALEFixPost let g:fixes += 1 | redrawstatus
";

struct Vim(Terminal);

/// Installs the plugin, and a vimrc that ends in `settings`.
pub(crate) fn set_up(sandbox: &Sandbox, settings: &str) {
    assert!(Command::new("vim").arg("--version").output().is_ok(), "this test needs Vim 9: apt install vim");
    let lacks_ale = settings.contains("vim-ale") && !Path::new("/usr/share/vim-ale").exists();
    assert!(!lacks_ale, "this test needs ALE: apt install vim-ale");
    sandbox.write("home/.vimrc", format!("{VIMRC}{settings}\n"));
    sandbox.run(&["setup", "vim"]).success();
}

impl Vim {
    fn start(sandbox: &Sandbox, command: &Command, settings: &str) -> Self {
        set_up(sandbox, settings);
        Self(Terminal::open(sandbox, command, 150, 24))
    }

    /// Opens a file in the hosted folder, where Vim takes its seat unasked.
    fn open(stage: &Stage, file: &str, settings: &str) -> Self {
        let vim = Self::start(&stage.sandbox, stage.command("vim").arg(file), settings);
        wait_for_caret_in(stage, file);
        vim
    }

    fn keys(&self, keys: &str) {
        self.0.type_text(keys);
    }

    fn escape(&self) {
        self.0.press(&["Escape"]);
        self.0.wait_for_screen("insert mode ends", |screen| !screen.contains("-- INSERT"));
    }

    #[track_caller]
    fn shows(&self, text: &str) -> String {
        self.0.wait_for_text(text)
    }

    #[track_caller]
    fn save(&self) {
        self.keys(":w\r");
        self.shows("B written");
    }
}

/// Vim publishes its caret once it has heard that the buffer is shared.
#[track_caller]
fn wait_for_caret_in(stage: &Stage, file: &str) {
    wait_until("Ada's caret is in the file", || {
        let people = stage.grace.lock().participants();
        people.iter().any(|who| {
            who.author.name == "Ada" && who.cursor.as_ref().is_some_and(|it| it.path == path(file))
        })
    });
}
