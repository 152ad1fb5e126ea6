//! `selvage pull`: make or update a private copy of a room.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::error::ErrorKind;
use selvage_folder::{
    batch::{Failure, PrivateCopy, Report},
    grants::Access,
    store::StateDir,
};
use selvage_protocol::{Link, Refusal};

use crate::{
    output::{json, say},
    paths::check_apart,
    room::{block_on, enter, parse_link},
};

/// Copy a room into a private directory, or bring its changes into that copy
#[derive(clap::Args)]
#[command(
    override_usage = "selvage pull [OPTIONS] LINK DIR\n       selvage pull [OPTIONS] [DIR]",
    after_help = "Example:\n  selvage pull \"$LINK\" draft; cd draft\n  $EDITOR notes.md\n  \
                  selvage commit -m 'Tidy the notes'"
)]
pub(crate) struct Args {
    /// The room's link, or - to read it from standard input; a copy remembers it
    #[arg(value_name = "LINK")]
    first: Option<String>,
    /// The copy: a new or empty directory the first time [default: the one you are in]
    #[arg(value_name = "DIR")]
    second: Option<PathBuf>,
    /// Also pull the configuration that editors, shells and agents run without asking
    #[arg(long)]
    allow_config: bool,
    #[command(flatten)]
    common: Common,
}

/// What `pull` and `commit` share.
#[derive(clap::Args)]
pub(super) struct Common {
    /// The name that others see; a copy remembers it
    #[arg(long)]
    name: Option<String>,
    /// Print the report, or the failure, as JSON
    #[arg(long)]
    json: bool,
}

type Outcome = Result<Report, Box<Failure>>;

pub(super) fn run(args: Args) -> Result<()> {
    let (link, directory) = match (args.first, args.second) {
        (link, Some(directory)) => (link, Some(directory)),
        // A link must never become the name of a directory.
        (Some(only), None) if only == "-" || only.contains("://") => {
            let advice = "name a directory for the copy: selvage pull LINK DIR\n";
            clap::Error::raw(ErrorKind::MissingRequiredArgument, advice).exit()
        }
        (directory, None) => (None, directory.map(PathBuf::from)),
    };
    // A mistyped link is refused before any directory is made.
    let link = link.map(|link| parse_link(&link)).transpose()?;
    if let Some((directory, link)) = directory.as_ref().zip(link.as_ref()) {
        check_apart(directory, link)?;
    }
    let link = link.map(|link| link.invite());
    let state = StateDir::locate()?;
    let copy = match &directory {
        Some(directory) => PrivateCopy::open_or_create(&state, directory).map_err(Into::into),
        None => existing_copy(&state, Path::new(".")),
    };
    args.common.in_room(copy, link, async |copy, access| {
        if args.allow_config {
            copy.allow_config();
        }
        copy.pull(access).await
    })
}

pub(super) fn existing_copy(state: &StateDir, directory: &Path) -> Result<PrivateCopy, Box<Failure>> {
    PrivateCopy::find(state, directory)?.ok_or_else(|| {
        let place = std::path::absolute(directory).unwrap_or_else(|_| directory.to_owned());
        let why = format!("{} is not in a private copy", place.display());
        Refusal::new(selvage_folder::batch::code::NOT_A_COPY, why).into()
    })
}

impl Common {
    /// Takes a seat in the copy's room for as long as `work` lasts, and prints how that went.
    pub(super) fn in_room(
        &self,
        copy: Result<PrivateCopy, Box<Failure>>,
        link: Option<String>,
        work: impl AsyncFnOnce(&mut PrivateCopy, &Access) -> Outcome,
    ) -> Result<()> {
        let outcome = async {
            let mut copy = copy?;
            let (earlier_link, earlier_name) = copy.remembered();
            let link = link.or_else(|| earlier_link.map(Link::invite));
            let name = self.name.clone().or(earlier_name.map(str::to_owned));
            let entered = enter(link.as_deref(), name.as_deref(), true).await;
            let entered = entered.map_err(|error| Refusal::new(Refusal::ENDED, format!("{error:#}")))?;
            let access = Access::new(entered.room().clone());
            let outcome = match copy.remember(&access.room, name.as_deref()).await {
                Ok(()) => work(&mut copy, &access).await,
                Err(refusal) => Err(refusal.into()),
            };
            access.room.leave().await;
            outcome
        };
        match (block_on(async { Ok(outcome.await) })?, self.json) {
            (Ok(report), false) => say(report),
            (Ok(report), true) => say(json(&report)?),
            (Err(failure), false) => Err(failure.into()),
            (Err(failure), true) => {
                say(json(&failure)?)?;
                bail!("failed with code {:?}", failure.code)
            }
        }
    }
}
