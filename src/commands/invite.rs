//! `selvage invite`.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;
use selvage_folder::messages::{Invite, Subscribe};
use selvage_protocol::Server;

use super::{
    keep::{print_links, warn_if_loopback},
    serve::parse_address,
};
use crate::room::ask;

/// Print the room's links; as its host, also open it to others or replace its link
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  selvage invite\n  selvage invite --listen 0.0.0.0:7777\n  selvage invite --rotate"
)]
pub(crate) struct Args {
    /// The folder, or anywhere inside it
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Also listen here, without a restart
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// Put this address in the link, for those who come through a tunnel or proxy
    #[arg(long, value_name = "URL")]
    advertise: Option<Server>,
    /// Make a new link and shut out the old one; editors and agents on this folder carry on
    #[arg(long)]
    rotate: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    let links = if args.listen.is_some() || args.advertise.is_some() || args.rotate {
        let mut invite = Invite::default();
        (invite.listen, invite.advertise, invite.rotate) = (args.listen, args.advertise, args.rotate);
        ask(&args.dir, &invite)?
    } else {
        ask(&args.dir, &Subscribe {})?
    };
    print_links(&links)?;
    warn_if_loopback(&links);
    Ok(())
}
