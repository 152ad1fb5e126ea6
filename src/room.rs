//! What several commands share: finding their room or folder, and a runtime to wait on.

use std::{
    env,
    io::{self, BufRead, Read},
    path::Path,
};

use anyhow::{Context, Result, bail};
use selvage_folder::{Attachment, Local, person};
use selvage_protocol::{Link, Request, Room, SeatKind, Start};

const MAX_LINK_BYTES: u64 = 16 << 10;

/// A seat taken for one command.
pub(crate) enum Entered {
    Linked(Room),
    Attached(Attachment),
}

impl Entered {
    pub(crate) fn room(&self) -> &Room {
        match self {
            Self::Linked(room) => room,
            Self::Attached(attachment) => attachment.room(),
        }
    }

    pub(crate) fn attachment(&self) -> Option<&Attachment> {
        match self {
            Self::Linked(_) => None,
            Self::Attached(attachment) => Some(attachment),
        }
    }
}

/// Enters the room of `link`, else of `SELVAGE_INVITE`, else of the current folder.
pub(crate) async fn enter(link: Option<&str>, name: Option<&str>, writes: bool) -> Result<Entered> {
    let mut seat = person(name, SeatKind::Terminal)?;
    let Some(link) = given_link(link)? else {
        let here = env::current_dir()?;
        let found =
            if writes { Attachment::find(&here, seat).await } else { Attachment::watch(&here, seat).await };
        return Ok(Entered::Attached(found.map_err(|refusal| anyhow::anyhow!("{refusal}, or give a link"))?));
    };
    seat.patience = std::time::Duration::MAX;
    Ok(Entered::Linked(Room::enter(if writes { Start::Join(link) } else { Start::Watch(link) }, seat).await?))
}

/// The link in the argument, else in `SELVAGE_INVITE`.
pub(crate) fn given_link(argument: Option<&str>) -> Result<Option<Link>> {
    match (argument, env::var("SELVAGE_INVITE").ok().filter(|link| !link.trim().is_empty())) {
        (Some(link), _) => parse_link(link).map(Some),
        (None, Some(link)) => Ok(Some(link.parse().context("SELVAGE_INVITE")?)),
        (None, None) => Ok(None),
    }
}

/// `-` reads it from standard input, which keeps it out of the shell's history.
pub(crate) fn parse_link(argument: &str) -> Result<Link> {
    if argument != "-" {
        return Ok(argument.parse()?);
    }
    let mut line = String::new();
    if io::stdin().lock().take(MAX_LINK_BYTES).read_line(&mut line).context("cannot read the link")? == 0 {
        bail!("no link came on standard input; pipe one in, or give it as an argument");
    }
    Ok(line.parse()?)
}

/// On one thread, which starts soonest, and where a keystroke is never handed on.
pub(crate) fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(future);
    // A read of standard input, or a write that nobody takes, would hold up an orderly end for ever.
    runtime.shutdown_background();
    outcome
}

/// Puts one request to the process of the folder that holds `directory`.
pub(crate) fn ask<R: Request>(directory: &Path, request: &R) -> Result<R::Reply> {
    Ok(Local::ask_once(&std::path::absolute(directory)?, request, R::TIMEOUT)?)
}
