//! What a person sees, on a real terminal.

use selvage_folder::team::{Say, Team};
use selvage_protocol::{Cursor, Selection, text::CharOffset};

use super::{Version, in_both_versions};
use crate::{
    support::{Sandbox, block_on, host, open, replace, room_path, seat},
    tmux::Terminal,
};

in_both_versions!(carets_and_messages_never_get_in_the_way);

fn carets_and_messages_never_get_in_the_way(version: Version) {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    sandbox.write("project/notes.txt", "first line\nsecond line\n");
    let host = host(&sandbox, "project", &["--name", "hal"]);
    let peer = seat(&host.link, "bob");
    open(&peer, "notes.txt");
    let selection = Some(Selection::caret(CharOffset(13)));
    peer.lock().set_cursor(Some(Cursor { path: room_path("notes.txt"), selection }));

    let terminal = Terminal::open(&elsewhere, &version.command(&elsewhere, elsewhere.root(), "ada"), 80, 16);
    terminal.wait_for_text("[No Name]");
    terminal.type_text(&format!(":SelvageJoin {}\r", host.link));
    terminal.wait_for_text("second line   bob");
    terminal.wait_for_text("Selvage ada hal (host) bob");

    terminal.type_text("ggA typed");
    let words = "a message that is far too long for one line of this terminal, ".repeat(2) + "THE END";
    block_on(async { Team::follow(&peer).say(Say::new(words)).await }).unwrap();
    terminal.wait_for_text("END");
    replace(&peer, "notes.txt", "second", "remote second");
    terminal.wait_for_text("remote second line");
    terminal.type_text(" on");
    terminal.press(&["Escape"]);
    terminal.wait_for_text("first line typed on");
    host.expect_file("notes.txt", "first line typed on\nremote second line\n");
    terminal.type_text(":wq\r");
    terminal.wait_for_exit();
}
