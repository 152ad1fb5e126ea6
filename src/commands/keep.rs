//! What `host` and `join` do once their folder is being kept: show it, report on it, or detach.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use selvage_folder::{
    Keeper, Local, OpenConflicts,
    disk::LeftOut,
    grants::ListProposals,
    messages::{Alert, Announcement, GetStatus, LeftOutGroup, Links, Paused, Subscribe},
    os,
};
use selvage_protocol::{Ending, Event, Events, Status, text::printable};
use selvage_tui::Exit;

use crate::{
    output::{say, warn},
    programs,
};

const STARTING_POLL: Duration = Duration::from_millis(10);
const NAMED_EXAMPLES: usize = 3;

#[derive(clap::Args)]
pub(super) struct Manner {
    /// Your name in the room [default: $SELVAGE_DISPLAY_NAME, config.toml, Git's user.name, or your login]
    #[arg(long)]
    pub name: Option<String>,
    /// Print lines instead of showing the viewer; this is what happens without a terminal
    #[arg(long)]
    pub headless: bool,
    /// Go on in the background; `selvage stop` ends it
    #[arg(long)]
    pub detach: bool,
    /// Take changes to configuration that tools run unasked, such as .husky/ and .vscode/, without approving each
    #[arg(long)]
    pub allow_config: bool,
    /// This is the process that --detach started.
    #[arg(long, hide = true)]
    pub background: bool,
    #[arg(skip = jiff::Timestamp::now())]
    started: jiff::Timestamp,
}

impl Manner {
    pub(super) fn shows_viewer(&self) -> bool {
        !self.headless
            && !self.detach
            && !self.background
            && io::stdout().is_terminal()
            && io::stdin().is_terminal()
    }
}

/// Keeps the folder until it is told to stop. `again` is the command that would resume it.
pub(super) async fn keep(
    keeper: Keeper,
    manner: &Manner,
    again: Vec<OsString>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    if manner.shows_viewer() {
        let outcome = match super::tui::show_keeper(&keeper).await {
            Ok(Exit::Detach) => return detach(keeper, manner, again).await,
            Ok(Exit::Ended(ending)) => conclude(ending),
            exit => exit.map(drop),
        };
        keeper.stop().await;
        return outcome;
    }
    if manner.detach {
        return detach(keeper, manner, again).await;
    }
    let outcome = tokio::select! {
        outcome = report(&keeper, manner) => outcome,
        never = super::log::stream(keeper.local(), manner.started), if !manner.background => match never {},
        ending = keeper.finished() => conclude(ending),
        () = stop => Ok(()),
    };
    keeper.stop().await;
    outcome
}

fn conclude(ending: Ending) -> Result<()> {
    match ending {
        Ending::Left => Ok(()),
        Ending::Closed => {
            warn(format!("{ending}; the files stay as they are"));
            Ok(())
        }
        _ => Err(ending.into()),
    }
}

/// Prints problems, changes of connection, and new links.
async fn report(keeper: &Keeper, manner: &Manner) -> Result<()> {
    let (local, mut pushes) = Local::connect(keeper.local().state()).await?;
    local.ask(&Subscribe {}).await?;
    let mut events = warn_of_problems(keeper).await?;
    // The connection may have been lost before anyone here was listening.
    let (status, mut was_offline) = (keeper.room().lock().status(), false);
    report_connection(&status, &mut was_offline);
    let mut conflicts = OpenConflicts::new(keeper.room());
    loop {
        tokio::select! {
            event = events.next() => {
                for conflict in conflicts.note(keeper.room(), &event).unwrap_or_default() {
                    let advice = format!("`selvage conflicts show {}` has both sides", conflict.id);
                    warn(printable(&format!("conflict in {conflict}; {advice}")));
                }
                match event {
                    Event::Problem(problem) => warn(printable(&problem)),
                    Event::Status(status) => report_connection(&status, &mut was_offline),
                    Event::Heard(heard) => {
                        if let Some(Announcement { message, .. }) = heard.read_from_host() {
                            warn(printable(&message));
                        }
                    }
                    _ => {}
                }
            }
            Some(pushed) = pushes.next() => {
                if let Some(links) = pushed.read().filter(|_| !manner.background) {
                    print_links(&links).unwrap_or_else(warn);
                } else if let Some(Alert { message, is_proposal: true }) = pushed.read() {
                    warn(printable(&message));
                } else if let Some(Paused { question }) = pushed.read() {
                    warn(printable(&question.as_deref().map_or("the pause has ended".into(), describe_pause)));
                }
            }
        }
    }
}

pub(super) fn describe_pause(question: &str) -> String {
    // A folder that has left its path says itself what to do.
    if question.contains("`selvage ") {
        return format!("paused: {question}");
    }
    format!(
        "paused: {question}; answer with `selvage resume --publish`, which sends that to everyone, or \
         `selvage resume --discard`, which takes the room's files again"
    )
}

fn report_connection(status: &Status, was_offline: &mut bool) {
    match status {
        Status::Offline(_) | Status::HostAway if !*was_offline => {
            *was_offline = true;
            warn(format!("{}; changes are kept, and merge on return", printable(&status.to_string())));
        }
        Status::Live if std::mem::take(was_offline) => warn("back in the room"),
        _ => {}
    }
}

/// Prints what has gone wrong so far, and how many proposals wait. Gives what follows.
async fn warn_of_problems(keeper: &Keeper) -> Result<Events> {
    let waiting = keeper.local().ask(&ListProposals {}).await.unwrap_or_default().len();
    if waiting > 0 {
        warn(format!("proposals waiting: {waiting}; `selvage approve` lists them"));
    }
    let seat = keeper.room().lock();
    seat.problems().for_each(|problem| warn(printable(problem)));
    Ok(keeper.room().subscribe())
}

/// The room is started here first, so that every question and failure reaches the terminal.
async fn detach(keeper: Keeper, manner: &Manner, again: Vec<OsString>) -> Result<()> {
    let (state, links) = (keeper.local().state().clone(), keeper.links());
    let name = keeper.room().lock().me().name;
    warn_of_problems(&keeper).await?;
    let standing = keeper.local().ask(&GetStatus {}).await?;
    standing.question.iter().for_each(|question| warn(printable(&describe_pause(question))));
    if !standing.conflicts.is_empty() {
        warn(format!("conflicts open: {}; `selvage conflicts` lists them", standing.conflicts.len()));
    }
    keeper.stop().await;

    let mut command = Command::new(programs::own_path()?);
    command.args(again).args(["--background".to_owned(), format!("--name={name}")]);
    command.args(manner.allow_config.then_some("--allow-config"));
    // Other users can read a process's arguments, but not its environment.
    command.env("SELVAGE_INVITE", links.local.invite());
    let log = state.path("background.log");
    std::fs::remove_file(&log).ok();
    let mut child = os::spawn_detached(&mut command, &log).context("cannot start the background process")?;
    while Local::connect(&state).await.is_err() {
        if child.try_wait()?.is_some() {
            let said = std::fs::read_to_string(&log).unwrap_or_default();
            bail!(
                "{}",
                said.lines().last().map_or("the background process ended at once", |line| line
                    .trim_start_matches("selvage: "))
            );
        }
        tokio::time::sleep(STARTING_POLL).await;
    }
    warn(format!(
        "running in the background as process {}; `selvage stop` in the folder ends it",
        child.id()
    ));
    Ok(())
}

pub(super) fn print_links(links: &Links) -> Result<()> {
    say(format!("page: {}\ninvite: {}", links.shared.page(), links.shared.invite()))
}

pub(super) fn warn_if_loopback(links: &Links) {
    if links.shared.server().is_loopback() {
        warn(
            "this link works on this machine only; `selvage invite --listen 0.0.0.0:0` opens it to your network, \
             and `selvage invite --advertise URL` to a tunnel",
        );
    }
}

/// One line for each reason that anyone could be surprised by.
pub(super) fn describe_left_out(groups: &[LeftOutGroup]) -> impl Iterator<Item = String> {
    groups.iter().filter(|group| group.reason != LeftOut::VersionControl).map(|group| {
        let named: Vec<_> = group.examples.iter().take(NAMED_EXAMPLES).map(|path| printable(path)).collect();
        let more = group.count.saturating_sub(named.len());
        let more = match more {
            0 => String::new(),
            _ if named.is_empty() => selvage_folder::team::counted(more, "path"),
            _ => format!(" and {more} more"),
        };
        format!("{}: {}{more}", group.reason, named.join(", "))
    })
}
