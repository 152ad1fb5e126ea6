//! Searching every file, off the keeper's thread and without making any live.

use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};
use regex::{Regex, RegexBuilder};
use selvage_protocol::{Refusal, RoomPath, Snapshot, text::to_room_text};
use tokio::sync::Semaphore;

use crate::{
    disk::Disk,
    keeper::{desk::Desk, service::Incoming},
    messages::{Found, FoundLine, Search},
};

const MAX_LINES: usize = 1000;
const MAX_GLOBS: usize = 256;
const MAX_PATTERN_BYTES: usize = 4096;
const LINE_CHARS: usize = 300;
const CHARS_BEFORE_MATCH: usize = 100;

struct Job {
    pattern: Regex,
    files: Vec<(RoomPath, Option<Snapshot>)>,
    limit: usize,
}

pub(super) fn start(desk: &Desk, searches: &Arc<Semaphore>, call: Incoming) -> Option<Incoming> {
    let job = match call.read().and_then(|search| prepare(desk, &search)) {
        Ok(job) => job,
        Err(refusal) => return call.serve(|_: Search, _| Err(refusal)),
    };
    let (disk, searches) = (Arc::clone(&desk.context.disk), Arc::clone(searches));
    tokio::spawn(async move {
        let _turn = searches.acquire().await;
        let found = tokio::task::spawn_blocking(move || job.run(&*disk)).await;
        call.responder.send(found.map_err(|error| Refusal::new(Refusal::BUSY, error)));
    });
    None
}

fn prepare(desk: &Desk, search: &Search) -> Result<Job, Refusal> {
    if search.pattern.len() > MAX_PATTERN_BYTES {
        return Err(Refusal::new(Refusal::BAD_REQUEST, "the pattern is over 4096 bytes; search for less"));
    }
    let pattern = RegexBuilder::new(&search.pattern).build().map_err(|error| {
        Refusal::new(
            Refusal::BAD_REQUEST,
            format!("the pattern is no regular expression; escape its symbols with `\\`: {error}"),
        )
    })?;
    let at_any_depth = |glob: &String| if glob.contains('/') { glob.clone() } else { format!("**/{glob}") };
    let wanted = compile(&search.globs.iter().map(at_any_depth).collect::<Vec<_>>())?;
    let within = search.within.as_deref().map(compile).transpose()?;
    let is_searched = |path: &&RoomPath| {
        (wanted.is_empty() || wanted.is_match(path.as_str()))
            && within.as_ref().is_none_or(|set| set.is_match(path.as_str()))
    };
    let memory = &desk.ledger.memory;
    let live_text = |path| memory.live_bases.contains_key(path).then(|| desk.text(path)).flatten();
    let files = memory.files.keys().filter(is_searched).map(|path| (path.clone(), live_text(path))).collect();
    Ok(Job { pattern, files, limit: search.limit.clamp(1, MAX_LINES) })
}

fn compile(globs: &[String]) -> Result<GlobSet, Refusal> {
    let build =
        |glob: &String| GlobBuilder::new(glob.trim_start_matches('/')).literal_separator(true).build();
    let globs: Result<Vec<_>, _> = globs.iter().take(MAX_GLOBS).map(build).collect();
    globs.and_then(GlobSet::new).map_err(|error| Refusal::new(Refusal::BAD_REQUEST, error))
}

impl Job {
    fn run(self, disk: &dyn Disk) -> Found {
        let mut found = Found::default();
        for (path, live) in &self.files {
            let text = live.as_ref().map(|live| live.text.to_string());
            let Some(text) = text.or_else(|| Some(to_room_text(&disk.read(path).ok()??.text).into_owned()))
            else {
                continue;
            };
            for (index, line) in text.lines().enumerate() {
                let Some(hit) = self.pattern.find(line) else { continue };
                if found.lines.len() == self.limit {
                    found.is_cut = true;
                    return found;
                }
                let skipped = line[..hit.start()].chars().count().saturating_sub(CHARS_BEFORE_MATCH);
                let text = line.chars().skip(skipped).take(LINE_CHARS).collect();
                found.lines.push(FoundLine { path: path.clone(), line: index + 1, text });
            }
        }
        found
    }
}
