//! `selvage host`.

use std::{ffi::OsString, net::SocketAddr, path::PathBuf};

use anyhow::Result;
use selvage_folder::{
    HostOptions, Keeper, default_server, display_name, messages::GetStatus, os, person, team::counted,
};
use selvage_protocol::{RoomPath, SeatKind, Server, text::printable};

use super::{
    keep::{Manner, describe_left_out, keep, print_links, warn_if_loopback},
    serve::parse_address,
    stop_requested,
};
use crate::{output::warn, room::block_on};

/// Share a folder, and print its links
///
/// Started again in the same folder, it resumes the same link, on the same relay and with the same
/// limits on guests. Ctrl-C and `selvage stop` suspend the room; `selvage close` ends it.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  selvage host\n  selvage host ~/project --listen 0.0.0.0:7777 --guests read-only"
)]
pub(crate) struct Args {
    /// The folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Use this relay instead of an embedded one [default: $SELVAGE_SERVER_URL, then config.toml]
    #[arg(long, value_name = "URL", conflicts_with = "listen")]
    server: Option<Server>,
    /// Where the embedded relay listens [default: a free port on loopback]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// The address to put in the link, when others come through a tunnel or proxy
    #[arg(long, value_name = "URL")]
    advertise: Option<Server>,
    /// What guests may do [default: write]
    #[arg(long, value_enum)]
    guests: Option<Guests>,
    /// Files that no guest may change; with no glob, none
    #[arg(long, value_name = "GLOB", num_args = 0..)]
    read_only_paths: Option<Vec<String>>,
    /// Keep the team's state in a marked block at the top of this file of the folder
    #[arg(long, value_name = "FILE")]
    brief: Option<RoomPath>,
    /// Make a new link instead of resuming the last
    #[arg(long)]
    new: bool,
    #[command(flatten)]
    manner: Manner,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Guests {
    Write,
    ReadOnly,
}

pub(super) fn run(args: Args) -> Result<()> {
    if args.manner.background {
        os::leave_terminal();
    }
    let name = display_name(args.manner.name.as_deref(), &args.dir);
    let mut options = HostOptions::new(&args.dir, person(Some(&name), SeatKind::Host)?);
    // The background process resumes on whichever relay its parent chose.
    let is_chosen = args.server.is_some() || args.listen.is_some() || args.manner.background;
    options.server = if is_chosen { args.server } else { default_server()? };
    options.listen = args.listen;
    options.advertise = args.advertise;
    options.guests_read_only = args.guests.map(|guests| guests == Guests::ReadOnly);
    options.read_only_paths = args.read_only_paths;
    options.allow_config = args.manner.allow_config;
    options.brief.clone_from(&args.brief);
    options.fresh = args.new;

    block_on(async {
        let mut stop = Box::pin(stop_requested()?);
        let keeper = tokio::select! {
            keeper = Keeper::host(options) => keeper?,
            () = &mut stop => return Ok(()),
        };
        if !args.manner.background && !args.manner.shows_viewer() {
            introduce(&keeper).await?;
        }
        let mut again: Vec<OsString> = vec!["host".into(), keeper.root().into()];
        again.extend(args.brief.map(|file| format!("--brief={file}").into()));
        keep(keeper, &args.manner, again, stop).await
    })
}

async fn introduce(keeper: &Keeper) -> Result<()> {
    print_links(&keeper.links())?;
    let standing = keeper.local().ask(&GetStatus {}).await?;
    warn(format!(
        "hosting {} of {}",
        counted(standing.files, "file"),
        printable(&standing.root.to_string_lossy())
    ));
    describe_left_out(&standing.left_out).for_each(|line| warn(format!("  left out: {line}")));
    warn_if_loopback(&keeper.links());
    Ok(())
}
