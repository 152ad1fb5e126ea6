//! `selvage tui`, and the same screen for `host` and `join`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use selvage_folder::{Config, Keeper};
use selvage_protocol::{Ending, text::printable};
use selvage_tui::{Exit, Viewer};

use crate::{
    output::warn,
    room::{block_on, enter},
};

/// Watch a room: who is where, and what they changed
///
/// Press ? in the viewer for its keys.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  selvage tui\n  selvage tui --write 'http://…'")]
pub(crate) struct Args {
    /// The room's link, or - to read it from standard input [default: $SELVAGE_INVITE, then this folder's room]
    link: Option<String>,
    /// Join as a writer, who may revert changes
    #[arg(long)]
    write: bool,
    /// Your name in the room [default: $SELVAGE_DISPLAY_NAME, config.toml, Git's user.name, or your login]
    #[arg(long)]
    name: Option<String>,
}

pub(super) fn run(args: Args) -> Result<()> {
    ensure!(
        io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb"),
        "the viewer needs a terminal; `selvage log` prints the room's activity as lines"
    );
    block_on(async {
        let entered = enter(args.link.as_deref(), args.name.as_deref(), args.write).await?;
        let mut viewer = Viewer::new(entered.room().clone());
        viewer.folder = entered.attachment().map(|attachment| attachment.root().to_owned());
        let exit = show(viewer).await;
        entered.room().leave().await;
        match exit? {
            Exit::Ended(Ending::Closed) => warn(Ending::Closed),
            Exit::Ended(ending) => anyhow::bail!("{}", printable(&ending.to_string())),
            Exit::Quit | Exit::Detach => {}
        }
        Ok(())
    })
}

/// Shows a keeper's room from its own seat. The viewer answers signals itself.
pub(super) async fn show_keeper(keeper: &Keeper) -> Result<Exit> {
    let mut viewer = Viewer::new(keeper.room().clone());
    (viewer.folder, viewer.is_keeper) = (Some(keeper.root().to_owned()), true);
    tokio::select! {
        exit = show(viewer) => exit,
        ending = keeper.finished() => Ok(Exit::Ended(ending)),
    }
}

async fn show(mut viewer: Viewer) -> Result<Exit> {
    viewer.settings = Config::load()?.viewer;
    selvage_tui::run(viewer).await.context("the terminal failed")
}
