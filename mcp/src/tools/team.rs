//! Talking, claiming and remembering.

use selvage_folder::team::{Recall, Remember, Say, TakeClaim};
use selvage_protocol::Refusal;

use super::{Call, Effect, Kind, Parameter, Tool, people};
use crate::answer::{Cause, Outcome};

pub(super) const GET_SESSION: Tool = Tool {
    name: "get_session",
    title: "Get the briefing",
    description: "Get your bearings in one call: who you are, your scope and claims, who is here and on what, \
        others' claims, recent decisions, open conflicts and unread messages. Call it first, and again after a long gap.",
    parameters: &[],
    effect: Effect::Listens,
    run: |call| Box::pin(get_session(call)),
};

async fn get_session(call: Call) -> Outcome {
    let session = call.session().await?;
    let briefing = match session.need_host("the full briefing").await {
        Ok(()) => session.team.briefing().await,
        Err(_) => {
            Err(Refusal::new(Refusal::TIMED_OUT, format!("the room is not live ({})", session.status())))
        }
    };
    let text = briefing.map_or_else(
        |refusal| {
            let seats = people::seat_lines(&session).join("\n");
            format!("room: {}\n{seats}\nNo claims, decisions or messages: {refusal}", session.room_id())
        },
        |briefing| briefing.to_string(),
    );
    Ok(crate::answer::Answer { is_news: true, ..session.with_advisories(text).into() })
}

pub(super) const BROADCAST: Tool = Tool {
    name: "broadcast",
    title: "Send a message",
    description: "Say something to the people and agents in the room. Write @name, or pass `to`, to address \
        someone; everyone can still read it. Replies come with your later tool answers, or end a \
        wait_for_change.",
    parameters: &[
        Parameter::required("message", Kind::Text, "What to say. Keep it short."),
        Parameter::optional("urgency", Kind::OneOf(&["low", "normal", "high"]), "normal by default."),
        Parameter::optional("to", Kind::Texts, "The names of those whom it is for."),
    ],
    effect: Effect::Tells,
    run: |call| Box::pin(broadcast(call)),
};

async fn broadcast(call: Call) -> Outcome {
    let mut say = Say::new(call.arguments.text("message"));
    say.to = call.arguments.texts("to");
    say.urgency = call.arguments.text("urgency").parse().unwrap_or(say.urgency);
    Ok(call.with_host("sending a message").await?.team.say(say).await?.to_string().into())
}

pub(super) const CLAIM: Tool = Tool {
    name: "claim",
    title: "Claim files",
    description: "Reserve files before you work on them, so that other agents keep out and people are warned. \
        If someone else has any of them, you get none, and are told who and why. A claim lasts while you \
        are active, and ends when you release it, go quiet for ttl_minutes, or leave.",
    parameters: &[
        Parameter::required(
            "paths",
            Kind::Texts,
            "Files, folders or globs from the room's root, such as auth/**.",
        ),
        Parameter::required("reason", Kind::Text, "What you are doing there, for others to read."),
        Parameter::optional(
            "ttl_minutes",
            Kind::Positive,
            "How long it outlasts your last call; 30 by default.",
        ),
    ],
    effect: Effect::Reserves,
    run: |call| Box::pin(claim(call)),
};

async fn claim(call: Call) -> Outcome {
    let session = call.with_host("claiming").await?;
    let paths = call.arguments.texts("paths");
    if paths.iter().any(|path| path.trim().is_empty()) {
        return Err(
            Cause::BadChange.because("a path is blank; name a file or a folder, or ** for the whole room")
        );
    }
    let paths = paths.iter().map(|path| session.resolve_glob(path)).collect::<Result<_, _>>()?;
    let mut claim = TakeClaim::new(paths, call.arguments.text("reason"));
    claim.ttl_minutes = call.arguments.number("ttl_minutes");
    Ok(session.team.claim(claim).await?.to_string().into())
}

pub(super) const RELEASE: Tool = Tool {
    name: "release",
    title: "Release claims",
    description: "End your claims as soon as you are done with those files, so that others can go ahead.",
    parameters: &[Parameter::optional(
        "paths",
        Kind::Texts,
        "The claims at or under these; all of yours by default.",
    )],
    effect: Effect::Reserves,
    run: |call| Box::pin(release(call)),
};

async fn release(call: Call) -> Outcome {
    let session = call.with_host("releasing").await?;
    let paths = call.arguments.texts("paths").iter().map(|path| session.relative(path).to_owned()).collect();
    Ok(session.team.release(paths).await?.to_string().into())
}

pub(super) const WHO_OWNS: Tool = Tool {
    name: "who_owns",
    title: "Ask who owns a path",
    description: "Say who has claimed a file, or anything in a folder, who looks after it, and whether you may \
        go ahead and change it.",
    parameters: &[Parameter::required("path", Kind::Text, "A file or a folder, from the room's root.")],
    effect: Effect::Reads,
    run: |call| Box::pin(who_owns(call)),
};

async fn who_owns(call: Call) -> Outcome {
    let session = call.with_host("asking about claims").await?;
    // A folder may be only partly visible, and the answer then covers that part.
    let folder = session.relative(call.arguments.text("path")).trim_matches('/');
    let is_partly_visible = !session.visible_paths(format!("{folder}/").trim_start_matches('/')).is_empty();
    let path = match session.resolve_glob(folder) {
        Err(_) if is_partly_visible => format!("{folder}/**"),
        path => path?,
    };
    let ownership = session.team.who_owns(&path).await?;
    let limit =
        session.write_limit(&path).map(|why| format!("\nApart from claims: {why}.")).unwrap_or_default();
    Ok(format!("{ownership}{limit}").into())
}

pub(super) const REMEMBER: Tool = Tool {
    name: "remember",
    title: "Record a decision",
    description: "Record a settled decision and its reason, so that nobody argues it again. It is kept in the \
        folder, is committed with the code, and is shown to agents that later edit its scope. Not for \
        progress notes; use broadcast for those.",
    parameters: &[
        Parameter::required("content", Kind::Text, "The decision and why, in a sentence or two."),
        Parameter::required(
            "scope",
            Kind::Text,
            "The file, folder or glob that it is about; ** for everything.",
        ),
        Parameter::optional("tags", Kind::Texts, "Words to find it by."),
    ],
    effect: Effect::Records,
    run: |call| Box::pin(remember(call)),
};

async fn remember(call: Call) -> Outcome {
    let session = call.with_host("recording a decision").await?;
    let scope = session.resolve_glob(call.arguments.text("scope"))?;
    let mut remember = Remember::new(call.arguments.text("content"), scope);
    remember.tags = call.arguments.texts("tags");
    Ok(format!("remembered: {}", session.team.remember(remember).await?).into())
}

pub(super) const RECALL: Tool = Tool {
    name: "recall",
    title: "Recall decisions",
    description: "Search the team's recorded decisions by keyword, best match first. Do it before you choose a \
        design, a library or a convention.",
    parameters: &[
        Parameter::required("query", Kind::Text, "A few keywords; empty for the latest decisions."),
        Parameter::optional("limit", Kind::Whole(1, 50), "The most decisions to give."),
    ],
    effect: Effect::Reads,
    run: |call| Box::pin(recall(call)),
};

async fn recall(call: Call) -> Outcome {
    let mut recall = Recall::new(call.arguments.text("query"));
    recall.limit = call.arguments.whole("limit").unwrap_or(recall.limit);
    Ok(call.with_host("recalling").await?.team.recall(recall).await?.to_string().into())
}

pub(super) const SET_PROFILE: Tool = Tool {
    name: "set_profile",
    title: "Set your profile",
    description: "Tell everyone in the room who you are and what you are working on. Update task whenever it \
        changes. What you leave out stays as it is, and an empty task or model clears it.",
    parameters: &[
        Parameter::optional("name", Kind::Text, "Your display name, up to 32 characters."),
        Parameter::optional("task", Kind::Text, "What you are doing, in one line."),
        Parameter::optional("model", Kind::Text, "The model that you are."),
    ],
    effect: Effect::Tells,
    run: |call| Box::pin(set_profile(call)),
};

async fn set_profile(call: Call) -> Outcome {
    let (session, arguments) = (call.session().await?, &call.arguments);
    let mut seat = session.room.lock();
    if let Some(name) = arguments.filled("name") {
        seat.rename(name).map_err(|error| Cause::BadChange.because(error))?;
    }
    let mut profile = seat.profile().clone();
    for (name, field) in [("task", &mut profile.task), ("model", &mut profile.model)] {
        if arguments.has(name) {
            *field = arguments.filled(name).map(str::to_owned);
        }
    }
    seat.set_profile(profile);
    let name = arguments.filled("name").map_or_else(|| seat.me().name, str::to_owned);
    Ok(format!("profile set: you are {name}{}", people::occupation(seat.profile())).into())
}
