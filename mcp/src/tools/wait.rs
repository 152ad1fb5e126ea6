//! Waiting for others to do something.

use std::time::Duration;

use rmcp::model::ProgressNotificationParam;
use tokio::{
    sync::watch,
    time::{Instant, MissedTickBehavior, interval, sleep_until, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{Call, Effect, Kind, Parameter, Tool};
use crate::{
    answer::{Answer, Outcome},
    changes::{ColdTexts, report},
    session::Session,
};

const DEFAULT_WAIT_MS: usize = 30_000;
/// A burst is reported as one, once it has paused for this long.
const SETTLING: Duration = Duration::from_millis(50);
const LONGEST_SETTLING: Duration = Duration::from_millis(500);
const PROGRESS_GAP: Duration = Duration::from_secs(1);

pub(super) const TIMEOUT: Parameter = Parameter::optional(
    "timeout_ms",
    Kind::Whole(1, 300_000),
    "How long to wait; 30000 by default. Keep it under 60000.",
);

pub(super) const WAIT_FOR_CHANGE: Tool = Tool {
    name: "wait_for_change",
    title: "Wait for a change",
    description: "Wait until someone else changes a file, comes or goes, then say who did what, with diffs. It \
        answers at once if anything has happened since your last wait, so nothing is missed between calls. \
        Your own edits are left out. Running out of time is not an error: call it again. Many clients give \
        up on a call after 60 s, so prefer repeated shorter waits.",
    parameters: &[
        Parameter::optional(
            "paths",
            Kind::Texts,
            "Only these files or folders. Changes to others are kept for a later wait.",
        ),
        TIMEOUT,
    ],
    effect: Effect::Listens,
    run: |call| Box::pin(wait(call)),
};

/// What one wait is for.
struct Interest<'a> {
    session: &'a Session,
    /// Empty for everything.
    paths: Vec<String>,
}

async fn wait(call: Call) -> Outcome {
    let session = call.agent.session().await?;
    let milliseconds = call.arguments.whole("timeout_ms").unwrap_or(DEFAULT_WAIT_MS);
    let (started, patience) = (Instant::now(), Duration::from_millis(milliseconds as u64));
    let paths = call.arguments.texts("paths");
    let paths = paths.iter().map(|path| session.relative(path).trim_end_matches("/**").trim_matches('/').to_owned());
    let interest = Interest { session: &session, paths: paths.collect() };

    // A client that gave up without saying so leaves a wait behind, which must not take the news.
    let replaced = CancellationToken::new();
    let earlier = session.state().waits.insert(interest.paths.join("\n"), replaced.clone());
    earlier.inspect(CancellationToken::cancel);
    let _forget = replaced.clone().drop_guard();
    session.state().waits.retain(|_, wait| !wait.is_cancelled());

    let cut_short = |why| format!("no change within {} ms: {why}", started.elapsed().as_millis()).into();
    let report = tokio::select! {
        biased;
        () = call.context.ct.cancelled() => return Ok(cut_short("the wait was cancelled")),
        () = replaced.cancelled() => return Ok(cut_short("a newer wait took this one's place")),
        () = session.over.cancelled() => return Ok(cut_short("the session was left")),
        report = interest.next_report(started + patience) => report,
        () = call.agent.client.gone.cancelled() => return Ok(cut_short("the server is stopping")),
        never = send_progress(&call, patience) => match never {},
    };
    let notes = session.offline_note().into_iter().collect();
    if let Some(text) = report {
        return Ok(Answer { text, notes, is_news: true });
    }
    session.check_alive()?;
    let text = format!("no change within {milliseconds} ms: call wait_for_change again to go on waiting");
    Ok(Answer { text, notes, is_news: false })
}

impl Interest<'_> {
    /// Absent at the deadline, or once the room is over. News is taken only in the step that
    /// answers it, so dropping this loses none.
    async fn next_report(&self, deadline: Instant) -> Option<String> {
        let mut news = self.session.watch_news();
        loop {
            news.mark_unchanged();
            if self.has_news() {
                settle(&mut news).await;
                let versions = self.session.state().unreported.cold_versions(&|path| self.wants(path));
                let texts = ColdTexts::fetch(&self.session.room, versions).await;
                if let Some(report) = self.take(&texts) {
                    return Some(report);
                }
            } else if self.session.ending().is_none() {
                tokio::select! {
                    _ = news.changed() => {}
                    () = sleep_until(deadline) => return None,
                }
            } else {
                return None;
            }
        }
    }

    fn wants(&self, path: &str) -> bool {
        let covers = |wanted: &String| {
            let rest = path.strip_prefix(wanted.as_str());
            wanted.is_empty() || wanted == "." || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        (self.paths.is_empty() || self.paths.iter().any(covers)) && self.session.sees(path)
    }

    fn has_news(&self) -> bool {
        let ledger = &self.session.state().unreported;
        ledger.has_files(&|path| self.wants(path)) || ledger.has_remarks() || (self.paths.is_empty() && ledger.has_people())
    }

    fn take(&self, texts: &ColdTexts) -> Option<String> {
        let mut state = self.session.state();
        let sees = |path: &str| self.session.sees(path);
        let (files, paths) = report(&mut state.unreported, &|path| self.wants(path), &sees, texts);
        paths.iter().for_each(|path| state.known.was_told(path));
        let mut lines: Vec<_> = Some(files).filter(|files| !files.is_empty()).into_iter().collect();
        if self.paths.is_empty() {
            lines.extend(state.unreported.take_roster());
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

async fn settle(news: &mut watch::Receiver<()>) {
    let quiet = async { while timeout(SETTLING, news.changed()).await.is_ok_and(|changed| changed.is_ok()) {} };
    timeout_at(Instant::now() + LONGEST_SETTLING, quiet).await.ok();
}

/// Some clients wait longer for a call that shows progress.
pub(super) async fn send_progress(call: &Call, total: Duration) -> std::convert::Infallible {
    let Some(token) = call.context.meta.get_progress_token() else { return std::future::pending().await };
    let (started, mut ticks) = (Instant::now(), interval(PROGRESS_GAP));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let waited = started.elapsed().as_millis() as f64;
        let progress = ProgressNotificationParam::new(token.clone(), waited).with_total(waited.max(total.as_millis() as f64));
        call.context.peer.notify_progress(progress.with_message("waiting")).await.ok();
    }
}
