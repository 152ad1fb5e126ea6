//! Entering and leaving a room.

use std::{path::PathBuf, time::Duration};

use selvage_folder::{HostOptions, Keeper};
use selvage_protocol::{Link, Options, Role, Room, Server, Start, Status, mask_links, text::printable};
use tokio::time::timeout;

use super::{Call, Effect, Kind, Parameter, Tool, people};
use crate::{
    answer::{Answer, Cause, Outcome, counted, some_of},
    session::{Manners, Parting, Place, Session},
};

/// A host may take one renewal of its state, 15 s, to let a newcomer in.
const SEAT_WAIT: Duration = Duration::from_secs(16);
const SYNC_WAIT: Duration = Duration::from_secs(30);
/// How long a guest goes on editing, and trying to get back, once it has lost the room.
const PATIENCE: Duration = Duration::from_secs(24 * 3600);

const DISPLAY_NAME: Parameter =
    Parameter::optional("display_name", Kind::Text, "The name that others see, up to 32 characters.");
const PUBLISH_CURSOR: Parameter =
    Parameter::optional("publish_cursor", Kind::Flag, "Show others a cursor where you read and edit.");
const NOTIFY_CHANGES: Parameter =
    Parameter::optional("notify_changes", Kind::Flag, "Also send others' changes as MCP log notifications.");

pub(super) const SESSION_HOST: Tool = Tool {
    name: "session_host",
    title: "Host a folder",
    description: "Share a folder of this machine as a live room, and get its links. Whoever has a link can \
        read and edit the folder's text files (never ignored files or secrets), so give it only to your \
        user. Edits are written to disk as they come. To enter someone else's room, use session_join.",
    parameters: &[
        Parameter::required("folder", Kind::Text, "The folder to share. An absolute path is safest."),
        Parameter::optional(
            "server_url",
            Kind::Text,
            "A relay, such as wss://relay.example. Without one, only this machine can join.",
        ),
        DISPLAY_NAME,
        PUBLISH_CURSOR,
        NOTIFY_CHANGES,
    ],
    effect: Effect::Enters,
    run: |call| Box::pin(host(call)),
};

async fn host(call: Call) -> Outcome {
    let (mut slot, note) = call.agent.vacancy().await?;
    let folder =
        call.arguments.filled("folder").ok_or_else(|| Cause::HostFailed.because("folder is blank"))?;
    let server = call.arguments.filled("server_url").or(call.agent.config.server_url.as_deref());
    let server =
        server.map(str::parse::<Server>).transpose().map_err(|error| Cause::BadAddress.because(error))?;
    let mut options =
        HostOptions::new(expand_home(folder), seat(&call).map_err(|why| Cause::HostFailed.because(why))?);
    options.server = server;
    let keeper = Keeper::host(options).await.map_err(|error| Cause::HostFailed.because(error))?;

    let (room, link) = (keeper.room().clone(), keeper.links().shared);
    let place = Place::Host { root: keeper.root().to_owned(), keeper: Some(Box::new(keeper)).into() };
    let session = slot.insert(Session::start(room, place, manners(&call), &call.agent.client).await);
    let reach = if link.server().is_loopback() { "works on this machine only" } else { "the same room" };
    let text = format!(
        "hosting {}\npage: {} (for a person; whoever has it can enter)\ninvite: {} (for session_join; {reach})\n\
         participants: {}",
        headline(session),
        link.page(),
        link.invite(),
        session.room.lock().participants().len(),
    );
    Ok(Answer { notes: note.into_iter().collect(), ..text.into() })
}

pub(super) const SESSION_JOIN: Tool = Tool {
    name: "session_join",
    title: "Join a room",
    description: "Enter a room by the link that your user gave you. Pass the whole link, with `#` and all \
        that follows it. You can be in one room at a time.",
    parameters: &[
        Parameter::required("invite", Kind::Text, "The page link (http…) or the invite link (ws…)."),
        DISPLAY_NAME,
        PUBLISH_CURSOR,
        NOTIFY_CHANGES,
    ],
    effect: Effect::Enters,
    run: |call| Box::pin(join(call)),
};

async fn join(call: Call) -> Outcome {
    let (mut slot, note) = call.agent.vacancy().await?;
    let link = call.arguments.filled("invite");
    let link =
        link.ok_or_else(|| Cause::NoInvite.because("invite is blank; ask your user for the room's link"))?;
    let link: Link = link.parse().map_err(|error| Cause::BadAddress.because(error))?;
    let mut options = seat(&call).map_err(|why| Cause::JoinFailed.because(why))?;
    options.patience = PATIENCE;

    let room = Room::start(Start::Join(link), options);
    let entering = async {
        let let_in = room.wait_for(|seat| {
            (seat.role().is_some() || matches!(seat.status(), Status::Ended(_))).then_some(())
        });
        timeout(SEAT_WAIT, let_in).await.ok()?;
        timeout(SYNC_WAIT, room.ready()).await.ok()
    };
    let entered = tokio::select! {
        entered = entering => entered,
        () = call.context.ct.cancelled() => None,
    };
    let late = || {
        let status = room.lock().status();
        Cause::JoinFailed.because(format!("no answer in time ({status}); check that the host is running"))
    };
    entered.ok_or_else(late)?.map_err(|ending| Cause::JoinFailed.because(ending))?;

    if call.arguments.filled("display_name").is_none() {
        number_if_taken(&room);
    }
    let session = slot.insert(Session::start(room, Place::Guest, manners(&call), &call.agent.client).await);
    let seats = people::seat_lines(session);
    let text = format!("joined {}\nparticipants: {}\n{}", headline(session), seats.len(), seats.join("\n"));
    Ok(Answer { notes: note.into_iter().collect(), ..text.into() })
}

pub(super) const SESSION_STATUS: Tool = Tool {
    name: "session_status",
    title: "Session status",
    description: "Say whether you are in a room, in what role, whether it is live, and what has gone wrong \
        lately. It never shows the link.",
    parameters: &[],
    effect: Effect::Reads,
    run: |call| Box::pin(status(call)),
};

async fn status(call: Call) -> Outcome {
    let session = match call.agent.session().await {
        Err(failure) if failure.cause == Cause::NoSession => return Ok(failure.to_string().into()),
        session => session?,
    };
    let (room, granted, unconfirmed) =
        (session.room_id(), session.visible_paths("").len(), session.unconfirmed_paths());
    let unconfirmed: Vec<_> = unconfirmed.iter().filter(|path| session.sees(path.as_str())).collect();
    let grant = session.access().grant;
    let mut seat = session.room.lock();
    let participants = seat.participants().len();
    let is_open = |path: &&selvage_protocol::RoomPath| {
        seat.listing().contains(path.as_str()) && session.sees(path.as_str())
    };
    let mut lines = vec![
        format!("room: {room}"),
        format!("role: {}", seat.role().map_or("none", Role::as_str)),
        format!("mode: {}", if session.is_host() { "host" } else { "guest" }),
        match seat.status() {
            Status::Live => "live: true".into(),
            status => format!("live: false ({status})"),
        },
        format!("granted paths: {granted}"),
        format!("open documents: {}", seat.live_paths().filter(is_open).count()),
        format!("participants: {participants}"),
    ];
    if !unconfirmed.is_empty() {
        lines.push(format!("unconfirmed edits: {}", some_of(&unconfirmed, 10)));
    }
    lines.extend(grant.map(|grant| format!("grant: {grant}")));
    // A problem's words may name any file.
    let problems = seat.problems().filter(|_| session.visible_globs().is_none());
    let problems: Vec<_> = problems.map(|problem| format!("\n- {}", printable(problem))).collect();
    lines.push(format!("problems:{}", if problems.is_empty() { " none".into() } else { problems.concat() }));
    Ok(mask_links(&lines.join("\n")).into())
}

pub(super) const SESSION_LEAVE: Tool = Tool {
    name: "session_leave",
    title: "Leave the room",
    description: "Leave the room, once your edits are sent. If you host it, this closes it for everyone and \
        its links stop working, so do that only when your user is done with it.",
    parameters: &[],
    effect: Effect::Leaves,
    run: |call| Box::pin(leave(call)),
};

async fn leave(call: Call) -> Outcome {
    let (session, note) = call.agent.leave(Parting::Close).await?;
    let fate = if session.is_host() { " is closed for everyone" } else { "" };
    let note = note.map(|note| format!("; {note}")).unwrap_or_default();
    Ok(format!("left the room: {}{fate}{note}", session.room_id()).into())
}

fn seat(call: &Call) -> Result<Options, String> {
    let client = call.context.client_info().map(|client| client.name).unwrap_or_default();
    call.agent.seat(&client, call.arguments.filled("display_name")).map_err(|error| error.to_string())
}

/// Agents that run from one configuration come with one name.
fn number_if_taken(room: &Room) {
    let mut seat = room.lock();
    let me = seat.me();
    let others: Vec<_> = seat.participants().into_iter().filter(|who| who.author.id != me.id).collect();
    let is_free = |name: &String| others.iter().all(|who| who.author.name != *name);
    let stem = me.name.strip_suffix("-1").unwrap_or(&me.name);
    if let Some(name) =
        (2..).map(|number| format!("{stem}-{number}")).find(is_free).filter(|_| !is_free(&me.name))
    {
        // With no room for a number it stays a namesake, and the two are told apart by key.
        seat.rename(&name).ok();
    }
}

fn manners(call: &Call) -> Manners {
    let (arguments, config) = (&call.arguments, &call.agent.config);
    Manners {
        publishes_cursor: arguments.flag("publish_cursor").or(config.publish_cursor).unwrap_or(false),
        notifies: arguments.flag("notify_changes").or(config.notify_changes).unwrap_or(false),
        grant: None,
    }
}

fn headline(session: &Session) -> String {
    let role = session.room.lock().role().map_or("guest", Role::as_str);
    format!(
        "room {} as {role}, {}",
        session.room_id(),
        counted(session.visible_paths("").len(), "granted path")
    )
}

/// No shell stands between a model and this server to expand `~`.
pub(super) fn expand_home(path: &str) -> PathBuf {
    let inside =
        PathBuf::from(path).strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    inside.unwrap_or_else(|| path.into())
}
