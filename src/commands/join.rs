//! `selvage join`.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use selvage_folder::{
    Keeper, KeeperError, MirrorOptions,
    messages::{GetStatus, Resume},
    os, person,
    store::StateDir,
};
use selvage_protocol::{RoomPath, SeatKind, text::printable};

use super::{
    keep::{Manner, describe_left_out, keep},
    stop_requested,
};
use crate::{
    output::{confirm, is_attended, say, warn},
    paths::{check_apart, standing_at},
    room::{block_on, given_link},
};

const LISTED_FILES: usize = 50;

/// Keep a live, two-way copy of a room in a folder
///
/// In an existing checkout it writes only what differs, asks before replacing anything, and never
/// deletes or uploads a file that the room lacks.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  selvage join 'http://host:7777/?room=…#k=…'\n  selvage join - ~/project --detach"
)]
pub(crate) struct Args {
    /// The page or invite link, in quotes; `-` reads it from standard input [default: $SELVAGE_INVITE]
    link: Option<String>,
    /// The folder [default: this one if it is a mirror, else a new one here named after the host's]
    dir: Option<PathBuf>,
    /// Only watch, with read-only files
    #[arg(long)]
    viewer: bool,
    /// Replace files that differ from the room's without asking; they go to the trash
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    manner: Manner,
}

pub(super) fn run(mut args: Args) -> Result<()> {
    if args.manner.background {
        os::leave_terminal();
    }
    // With the link in the environment, a lone argument is the folder.
    let is_folder = |argument: &mut String| argument != "-" && !argument.contains("://");
    if args.dir.is_none() && env::var_os("SELVAGE_INVITE").is_some() {
        args.dir = args.link.take_if(is_folder).map(PathBuf::from);
    }
    let link = given_link(args.link.as_deref())?
        .context("no link was given; pass the one that the host printed, in quotes (`selvage invite` there prints it again)")?;
    let here = env::current_dir()?;
    let root = args.dir.clone().or_else(|| enclosing_mirror(&here));
    if let Some(root) = &root {
        check_apart(root, &link)?;
    } else if let Some(outer) = standing_at(&here) {
        bail!(
            "{} is shared, and would share a copy made here; name a folder outside it: selvage join LINK DIR",
            outer.root.display()
        );
    }
    let mut options = MirrorOptions::new(link, root, person(args.manner.name.as_deref(), SeatKind::Mirror)?);
    options.parent = Some(here);
    options.viewer = args.viewer;
    options.allow_config = args.manner.allow_config;
    options.replace = args.yes;

    block_on(async {
        let mut stop = Box::pin(stop_requested()?);
        let keeper = tokio::select! {
            keeper = start(options, &args.manner) => keeper?,
            () = &mut stop => {
                // The terminal has echoed ^C.
                warn("");
                bail!("stopped before the copy was complete; the same command goes on with it");
            }
        };
        let mut again: Vec<OsString> = vec!["join".into(), keeper.root().into()];
        again.extend(args.viewer.then(|| "--viewer".into()));
        keep(keeper, &args.manner, again, stop).await
    })
}

fn enclosing_mirror(directory: &Path) -> Option<PathBuf> {
    let state = StateDir::locate().ok()?.enclosing(directory)?;
    state.path("mirror.journal").exists().then(|| state.root().to_owned())
}

async fn start(mut options: MirrorOptions, manner: &Manner) -> Result<Keeper> {
    let keeper = match copy(options.clone()).await {
        Err(KeeperError::WouldReplace(paths)) => {
            warn("these files differ from the room's, and would be replaced:");
            list(&paths);
            if !is_attended() {
                return Err(KeeperError::WouldReplace(paths).into());
            }
            if !confirm("Move them to Selvage's trash, and take the room's?").await {
                bail!("nothing was changed; commit or stash those files, or name another folder");
            }
            options.replace = true;
            copy(options).await?
        }
        keeper => keeper?,
    };
    if manner.background {
        return Ok(keeper);
    }

    let standing = keeper.local().ask(&GetStatus {}).await?;
    describe_left_out(&standing.left_out).for_each(|line| warn(format!("the host left out: {line}")));
    for (path, why) in standing.not_mirrored.iter().take(LISTED_FILES) {
        warn(format!("not mirrored: {}: {why}", printable(path.as_str())));
    }
    if standing.not_mirrored.len() > LISTED_FILES {
        warn(format!(
            "not mirrored: {} more; `selvage status --json` lists them",
            standing.not_mirrored.len() - LISTED_FILES
        ));
    }
    if let Some(question) = standing.question.filter(|_| is_attended())
        && confirm(&format!("{question}. Publish that to everyone in the room?")).await
    {
        keeper.local().ask(&Resume { publish: true }).await?;
    }
    say(format!("mirror: {}", printable(&keeper.root().to_string_lossy())))?;
    Ok(keeper)
}

async fn copy(options: MirrorOptions) -> Result<Keeper, KeeperError> {
    let style = |template| ProgressStyle::with_template(template).expect("the templates are fixed and sound");
    // It draws only on a terminal, and is wiped when it is dropped, as by Ctrl-C.
    let bar = ProgressBar::no_length()
        .with_style(style("{spinner} waiting for the host ({elapsed})"))
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    let (shown, copying) = (bar.downgrade(), style("copying {wide_bar} {pos}/{len} files"));
    let progress = move |done: usize, total: usize| {
        let Some(bar) = shown.upgrade() else { return };
        let is_first = bar.length().is_none();
        bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        if is_first {
            bar.set_style(copying.clone());
            bar.force_draw();
        }
    };
    let keeper = Keeper::mirror(options, progress).await;
    bar.finish_and_clear();
    keeper
}

fn list(paths: &[RoomPath]) {
    paths.iter().take(LISTED_FILES).for_each(|path| warn(format!("  {}", printable(path.as_str()))));
    if paths.len() > LISTED_FILES {
        warn(format!("  and {} more", paths.len() - LISTED_FILES));
    }
}
