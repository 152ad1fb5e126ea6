//! `selvage stop` and `selvage close`.

use std::path::PathBuf;

use anyhow::Result;
use selvage_folder::{Local, messages::Stop};

use crate::{output::warn, room::block_on};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder, or anywhere inside it
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub(super) fn run(args: &Args, close: bool) -> Result<()> {
    block_on(async {
        let (local, _) = Local::find(&std::path::absolute(&args.dir)?).await?;
        local.ask(&Stop { close }).await?;
        local.closed().await;
        warn(if close {
            "closed the room; its link no longer works"
        } else {
            "stopped; start it again to resume"
        });
        Ok(())
    })
}
