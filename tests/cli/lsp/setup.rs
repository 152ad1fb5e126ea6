//! `selvage setup helix` and `selvage setup emacs` take nothing from a user's configuration.

use std::fs;

use crate::support::{Finished, Sandbox};

const LANGUAGES: &str = "home/.config/helix/languages.toml";

fn set_up_helix(sandbox: &Sandbox) -> Finished {
    Finished::run(sandbox.selvage(&["setup", "helix", "--write"]).env("PATH", sandbox.path("bin")))
}

#[test]
fn the_usual_servers_are_read_through_a_launcher() {
    let sandbox = Sandbox::new();
    let built_in = "[language-server]\n[[language]]\nname = 'c'\nlanguage-servers = ['clangd']\n";
    let program = sandbox.write("real/hx", format!("\0code\0# Languages\n{built_in}other strings\0"));
    sandbox.write("bin/hx", format!("#!/bin/sh\nexec \"{}\" \"$@\"\n", program.display()));
    let linked =
        sandbox.write("dotfiles/languages.toml", "[[language]]\r\nname = 'c'\r\nauto-format = true\r\n");
    fs::create_dir_all(sandbox.path("home/.config/helix")).unwrap();
    std::os::unix::fs::symlink(&linked, sandbox.path(LANGUAGES)).unwrap();
    set_up_helix(&sandbox).success();
    let written = fs::read_to_string(linked).unwrap();
    assert!(
        written.contains("auto-format = true\r\nlanguage-servers = ['clangd', \"selvage\"]\r\n"),
        "{written}"
    );
}

#[test]
fn without_helix_no_usual_server_is_switched_off() {
    let sandbox = Sandbox::new();
    let mine = "[[language]]\nname = 'c'\n\n[[language]]\nname = 'go'\nlanguage-servers = ['gopls']\n";
    let file = sandbox.write(LANGUAGES, mine);
    assert!(set_up_helix(&sandbox).stderr.contains("no Helix"));
    let written = fs::read_to_string(file).unwrap();
    assert!(written.contains(&mine.replace("'gopls'", "'gopls', \"selvage\"")), "{written}");
    assert!(written.contains("text.plain"), "{written}");
}

#[test]
fn the_users_settings_and_keys_keep_their_meaning() {
    let sandbox = Sandbox::new();
    let mine = "theme = 'onedark' # Mine.\r\n\r\n[editor]\r\nend-of-line-diagnostics = 'error'\r\n\r\n\
                [keys.normal]\r\nu = 'insert_mode'\r\nl = 'undo' # Colemak.\r\nspace = { z = ['redo', 'collapse_selection'] }\r\n";
    let file = sandbox.write("home/.config/helix/config.toml", mine);
    set_up_helix(&sandbox).success();
    let written = fs::read_to_string(&file).unwrap();
    for kept in ["'onedark' # Mine.\r\n", "= 'error'\r\n", "u = 'insert_mode'\r\n", "] # Colemak.\r\n"] {
        assert!(written.contains(kept), "{kept} in {written}");
    }
    let keys = &written.parse::<toml_edit::DocumentMut>().unwrap()["keys"];
    let commands = |binding: &toml_edit::Item| -> Vec<String> {
        let commands = binding.as_array().unwrap().iter().map(|command| command.as_str().unwrap());
        commands
            .map(|command| if command.contains("selvage.mark") { "mark" } else { command }.to_owned())
            .collect()
    };
    assert_eq!(commands(&keys["normal"]["l"]), ["mark", "undo", "mark"]);
    assert_eq!(commands(&keys["normal"]["space"]["z"]), ["mark", "redo", "mark", "collapse_selection"]);
    assert_eq!(commands(&keys["select"]["U"]), ["mark", "redo", "mark"]);
    set_up_helix(&sandbox).success();
    assert_eq!(fs::read_to_string(&file).unwrap(), written);

    for broken in ["[editor", "keys = 3\n"] {
        fs::write(&file, broken).unwrap();
        let finished = set_up_helix(&sandbox);
        assert!(finished.code == Some(1) && finished.stderr.contains("config.toml"), "{finished:?}");
        assert_eq!(fs::read_to_string(&file).unwrap(), broken);
    }
}

#[test]
fn a_broken_file_is_named_and_left_alone() {
    for broken in ["[[language", "language = 3\n", "[[language]]\nname = 'c'\nlanguage-servers = 'clangd'\n"]
    {
        let sandbox = Sandbox::new();
        let file = sandbox.write(LANGUAGES, broken);
        let finished = set_up_helix(&sandbox);
        assert!(finished.code == Some(1) && finished.stderr.contains("languages.toml"), "{finished:?}");
        assert_eq!(fs::read_to_string(file).unwrap(), broken);
    }
}

#[test]
fn the_init_file_that_emacs_reads_gets_one_line() {
    for init in [".emacs", ".emacs.el", ".emacs.d/init.el", ".config/emacs/init.el"] {
        let sandbox = Sandbox::new();
        let file = sandbox.write(&format!("home/{init}"), "(setq mine t) ; no final newline");
        assert!(sandbox.run(&["setup", "emacs"]).success().contains("(provide 'selvage-lsp)"));
        for _ in 0..2 {
            sandbox.run(&["setup", "emacs", "--write"]).success();
        }
        let written = fs::read_to_string(file).unwrap();
        let [mine, load] = written.lines().collect::<Vec<_>>()[..] else { panic!("{written}") };
        assert_eq!(mine, "(setq mine t) ; no final newline");
        assert!(
            fs::read_to_string(load.split('"').nth(1).unwrap()).unwrap().contains("(provide 'selvage-lsp)")
        );
    }
}
