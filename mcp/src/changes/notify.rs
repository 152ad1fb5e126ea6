//! Changes as log messages, for clients that show or forward those. What comes too fast is gathered
//! into the next message, never dropped.

use std::{collections::HashMap, sync::Arc, time::Duration};

use selvage_protocol::RoomPath;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::{ColdTexts, Ledger, Wanted, What, report::name};
use crate::{client::Client, session::Session};

const GAP_FOR_ONE_PATH: Duration = Duration::from_millis(500);
/// Twenty a second, with a little to spare for a reader whose clock jitters.
const GAP: Duration = Duration::from_millis(55);
const MOST_NAMES: usize = 8;
const MOST_LISTING_MESSAGES: usize = 20;

/// Runs for as long as the session does.
pub(crate) async fn notify(session: Arc<Session>, client: Arc<Client>) {
    let mut news = session.watch_news();
    let mut resting: HashMap<RoomPath, Instant> = HashMap::new();
    loop {
        sleep(GAP).await;
        news.mark_unchanged();
        resting.retain(|_, until| *until > Instant::now());
        match next_message(&session, &mut resting).await {
            Some(message) => client.inform(message).await,
            None => match resting.values().min() {
                Some(until) => tokio::select! {
                    _ = news.changed() => {}
                    () = sleep_until(*until) => {}
                },
                None => drop(news.changed().await),
            },
        }
    }
}

async fn next_message(session: &Session, resting: &mut HashMap<RoomPath, Instant>) -> Option<Value> {
    let sees = |path: &str| session.sees(path);
    loop {
        let (path, versions) = {
            let mut state = session.state();
            let ledger = state.unnotified.as_mut()?;
            if let Some(message) = people(ledger).or_else(|| many_files(ledger, &sees)) {
                return Some(message);
            }
            let mut paths = ledger.files.keys().chain(ledger.listing.keys());
            let path = paths.find(|path| sees(path.as_str()) && !resting.contains_key(*path))?.clone();
            let versions = ledger.cold_versions(&|other| other == path.as_str());
            (path, versions)
        };
        let texts = ColdTexts::fetch(&session.room, versions).await;
        let message = document(session.state().unnotified.as_mut()?, &path, &texts);
        if message.is_some() {
            resting.insert(path, Instant::now() + GAP_FOR_ONE_PATH);
            return message;
        }
    }
}

fn people(ledger: &mut Ledger) -> Option<Value> {
    let people = Some(std::mem::take(&mut ledger.people)).filter(|people| !people.is_empty())?;
    let names = |is_here| {
        let people = people.iter().filter(|(_, came)| *came == is_here);
        people.map(|(who, _)| name(Some(&who.author))).take(MOST_NAMES).collect::<Vec<_>>()
    };
    Some(json!({"selvage": "peers", "joined": names(true), "left": names(false)}))
}

fn many_files(ledger: &mut Ledger, sees: Wanted) -> Option<Value> {
    let (author, paths): (_, Vec<_>) = match ledger.take_bulk(sees) {
        Some(bulk) => (bulk.author, bulk.files.into_iter().map(|file| file.path).collect()),
        None if ledger.listing.len() > MOST_LISTING_MESSAGES => (
            None,
            std::mem::take(&mut ledger.listing).into_keys().filter(|path| sees(path.as_str())).collect(),
        ),
        None => return None,
    };
    let paths = Some(paths).filter(|paths| !paths.is_empty())?;
    let named = &paths[..paths.len().min(MOST_NAMES)];
    Some(json!({"selvage": "files", "author": name(author.as_ref()), "count": paths.len(), "paths": named}))
}

fn document(ledger: &mut Ledger, path: &RoomPath, texts: &ColdTexts) -> Option<Value> {
    let mut is_there = ledger.listing.remove(path);
    let mut news = ledger.files.remove(path).unwrap_or_default();
    news.settle();
    if news.steps.is_empty() && is_there.is_none() {
        return None;
    }
    let (mut length, mut is_cut, mut hunks, mut authors) = (0, false, Vec::new(), Vec::new());
    for step in &news.steps {
        let shown = texts.show(&step.what);
        length = shown.length.unwrap_or_default();
        is_cut |= shown.is_cut || hunks.len() == MOST_NAMES;
        hunks.extend(Some(shown.hunks).filter(|shown| !shown.is_empty() && hunks.len() < MOST_NAMES));
        let author = name(step.author.as_ref());
        authors.extend(Some(author).filter(|author| !authors.contains(author) && authors.len() < MOST_NAMES));
        match step.what {
            What::Appeared { .. } => is_there = Some(true),
            What::Disappeared { .. } => is_there = Some(false),
            What::Edited { .. } | What::Rewritten { .. } => {}
        }
    }
    Some(json!({
        "selvage": "document",
        "path": path,
        "length": length,
        "appeared": is_there == Some(true),
        "disappeared": is_there == Some(false),
        "truncated": is_cut,
        "hunk": hunks.join("\n"),
        "author": authors.join(", "),
    }))
}
