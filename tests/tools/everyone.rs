//! Every kind of seat in one room, editing one file at once, through a crash of the relay.

use std::{
    fs::{self, File},
    io::Write,
    ops::Range,
    path::PathBuf,
    process::Command,
};

use serde_json::json;

use crate::{
    support::{Agent, Finished, Kept, Sandbox, expect_file, host, join, wait_for, wait_until},
    tmux::Terminal,
};

const FILE: &str = "notes.txt";
const ROUNDS: usize = 12;

/// Five writers. Each adds its own numbered tokens to a line of its own; the mirror adds lines.
struct Writers {
    neovim: Terminal,
    helix: Terminal,
    linked: Agent,
    granted: Agent,
    mirror: Kept,
}

/// The file after this many rounds, with every token once and in its order.
fn text_after(rounds: usize) -> String {
    let tokens = |letter: char, end: char| -> String {
        (0..rounds).map(|round| format!("{letter}{round:02}{end}")).collect()
    };
    let [neovim, helix, linked, granted] = ['n', 'h', 'a', 'b'].map(|letter| tokens(letter, ' '));
    format!("{neovim}N.\n\n{helix}H.\n\n{linked}A.\n\n{granted}B.\n\nlast\n{}", tokens('m', '\n'))
}

impl Writers {
    /// Nobody waits for anybody, so the keys are still on their way when the others write.
    fn write(&mut self, rounds: Range<usize>) {
        for round in rounds {
            self.neovim.type_text(&format!("n{round:02} "));
            self.helix.type_text(&format!("h{round:02} "));
            self.linked.edit(FILE, "A.", &format!("a{round:02} A."));
            let mut file = File::options().append(true).open(self.mirror.root.join(FILE)).unwrap();
            file.write_all(format!("m{round:02}\n").as_bytes()).unwrap();
            drop(file);
            self.granted.edit(FILE, "B.", &format!("b{round:02} B."));
        }
    }
}

fn editor_in(sandbox: &Sandbox, directory: &str, mut command: Command) -> Command {
    let name = command.get_program().to_owned();
    let is_installed = Command::new(&name).arg("--version").output().is_ok();
    assert!(is_installed, "this test needs {name:?}: micromamba install -c conda-forge helix nvim");
    command.current_dir(sandbox.path(directory));
    command
}

fn expect_shown(terminal: &Terminal, text: &str) {
    terminal.wait_for_screen(&format!("the screen shows:\n{text}"), |screen| {
        text.lines().all(|line| screen.contains(line))
    });
}

/// Waits until the line that holds `marker` is labelled with a name.
fn expect_cursor(terminal: &Terminal, marker: &str, name: &str) {
    terminal.wait_for_screen(&format!("{name}'s cursor is on the line of {marker}"), |screen| {
        screen.lines().any(|line| line.split_once(marker).is_some_and(|(_, rest)| rest.contains(name)))
    });
}

#[test]
fn every_seat_ends_with_the_same_text() {
    // Helen hosts, with Helix and a granted agent. Ned, Mira and Vera are each on another machine.
    let [helen, ned, mira, vera] = ["Helen", "Ned", "Mira", "Vera"].map(|name| {
        let sandbox = Sandbox::new();
        sandbox.write("home/.config/selvage/config.toml", format!("name = '{name}'\n"));
        sandbox
    });
    helen.write(&format!("project/{FILE}"), text_after(0));
    helen.run(&["setup", "helix", "--write"]).success();
    helen.run(&["agent", "add", "beta", "project", "--writes", "allow", "--yes"]).success();
    ned.run(&["setup", "nvim"]).success();
    let mut first_host = host(&helen, "project", &["--name", "Hub"]);
    let link = first_host.link.clone();

    let viewer = Terminal::open(&vera, &vera.selvage(&["tui", &link]), 180, 45);
    let helix = Terminal::open(&helen, editor_in(&helen, "project", helen.command("hx")).arg(FILE), 130, 40);
    let mut neovim = editor_in(&ned, "home", ned.command("nvim"));
    let neovim = Terminal::open(&ned, neovim.args(["--cmd", "let g:loaded_clipboard_provider = 0"]), 130, 40);
    let mirror = join(&mira, &link, "copy", &[]);
    let mut linked = Agent::spawn(mira.selvage(&["mcp"]).env("SELVAGE_PUBLISH_CURSOR", "1"));
    linked.ok("session_join", json!({"invite": link, "display_name": "alpha"}));
    let mut granted = Agent::granted(&helen, "project", "beta");
    for agent in [&mut linked, &mut granted] {
        agent.until("read_file", json!({"path": FILE}), "last");
    }

    neovim.wait_for_text("[No Name]");
    neovim.type_text(&format!(":SelvageJoin {link}\r"));
    neovim.wait_for_text("last");
    neovim.type_text("ggi");
    helix.wait_for_text("Ned");
    helix.type_text("jji");

    let mut writers = Writers { neovim, helix, linked, granted, mirror };
    writers.write(0..ROUNDS / 3);
    // The relay lives in the host's process, so this takes both, with edits in flight.
    first_host.process.kill();
    writers.write(ROUNDS / 3..ROUNDS * 2 / 3);
    let second_host = host(&helen, "project", &["--name", "Hub"]);
    assert_eq!(second_host.link, link);
    writers.write(ROUNDS * 2 / 3..ROUNDS);

    let Writers { neovim, helix, mut linked, mut granted, mirror } = writers;
    let text = text_after(ROUNDS);
    mirror.expect_file(FILE, &text);
    [&viewer, &neovim, &helix].into_iter().for_each(|terminal| expect_shown(terminal, &text));
    for (terminal, others) in [(&viewer, &["Ned", "Helen"][..]), (&neovim, &["Helen"]), (&helix, &["Ned"])] {
        others.iter().for_each(|name| expect_cursor(terminal, &format!("{}.", &name[..1]), name));
        expect_cursor(terminal, "A.", "alpha");
    }
    // Last, since reading moves an agent's cursor.
    for agent in [&mut linked, &mut granted] {
        assert_eq!(agent.until("read_file", json!({"path": FILE}), &text), text);
        for (name, line) in [("Ned", 1), ("Helen", 3)] {
            wait_until(&format!("an agent sees {name}'s cursor"), || {
                let seats = agent.ok("list_participants", json!({}));
                seats
                    .lines()
                    .any(|it| it.starts_with(name) && it.contains(&format!("{FILE} at line {line},")))
            });
        }
    }

    // Each editor writes out its own buffer, away from the room.
    for (terminal, sandbox, mode, command) in [
        (&neovim, &ned, "-- INSERT", ":call writefile(getline(1, '$'), 'DUMP')\r"),
        (&helix, &helen, " INS ", "%:pipe-to cat > DUMP\r"),
    ] {
        terminal.press(&["Escape"]);
        terminal.wait_for_screen("insert mode ends", |screen| !screen.contains(mode));
        terminal.type_text(&command.replace("DUMP", &sandbox.path("buffer").to_string_lossy()));
        expect_file(&sandbox.path("buffer"), &text);
    }
    Finished::run(helen.selvage(&["flush"]).current_dir(&second_host.root)).success();
    second_host.expect_file(FILE, &text);
    neovim.type_text(":call writefile([expand('%:p')], $HOME . '/place')\r");
    let neds_file = wait_for("Neovim says where its file is", || {
        fs::read_to_string(ned.path("home/place")).ok()?.strip_suffix('\n').map(PathBuf::from)
    });
    expect_file(&neds_file, &text);
}
