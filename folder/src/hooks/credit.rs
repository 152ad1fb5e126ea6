//! Which agent wrote a file, judged by what each was doing when the file changed.

use std::time::Duration;

use jiff::Timestamp;
use selvage_protocol::{Author, RoomPath};

/// A file's time comes from a clock that lags by up to one tick of the kernel.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// The keeper may notice a write well after its tool has returned.
const KEPT_AFTER_END: Duration = Duration::from_secs(60);
/// A tool that was turned down or interrupted never reports its end.
const LONGEST_USE: Duration = Duration::from_secs(30 * 60);
/// An edit that has taken longer is waiting for its user, and not worth waiting for.
const LONGEST_EDIT: Duration = Duration::from_secs(1);
const MAX_USES: usize = 4096;

/// The recent uses of tools that write, oldest first.
#[derive(Default)]
pub(super) struct Credits(Vec<Use>);

pub(super) struct Use {
    pub author: Author,
    pub id: String,
    pub began: Timestamp,
    pub ended: Option<Timestamp>,
    /// The files that it edits, each with a line that it adds.
    pub files: Vec<(RoomPath, Option<String>)>,
    /// Whether it may write anywhere.
    pub is_command: bool,
}

impl Credits {
    pub(super) fn begin(&mut self, new: Use) {
        let is_kept =
            |it: &Use| it.ended.map_or(it.began + LONGEST_USE, |end| end + KEPT_AFTER_END) > new.began;
        self.0.retain(is_kept);
        self.0.drain(..self.0.len().saturating_sub(MAX_USES));
        self.0.push(new);
    }

    /// Ends one of a member's uses, or all of them.
    pub(super) fn end(&mut self, member: &str, id: Option<&str>, now: Timestamp) {
        let meant = self.0.iter_mut().filter(|it| it.author.id == member && id.is_none_or(|id| it.id == id));
        meant.for_each(|it| it.ended = it.ended.or(Some(now)));
    }

    /// Forgets a use that was denied.
    pub(super) fn withdraw(&mut self, member: &str, id: &str) {
        self.0.retain(|it| !(it.author.id == member && it.id == id && it.ended.is_none()));
    }

    pub(super) fn rename(&mut self, author: &Author) {
        self.0.iter_mut().filter(|it| it.author.id == author.id).for_each(|it| it.author.clone_from(author));
    }

    /// Whether another member has just begun to edit one of the files of `new`.
    pub(super) fn is_contested(&self, new: &Use) -> bool {
        let is_rival = |it: &&Use| {
            it.author.id != new.author.id && it.ended.is_none() && it.began + LONGEST_EDIT > new.began
        };
        self.0.iter().filter(is_rival).any(|it| new.files.iter().any(|(path, _)| it.mark(path).is_some()))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Who changed `path` at `time`, unless that is in doubt. `text` reads the file.
    pub(super) fn writer(
        &self,
        path: &RoomPath,
        time: Timestamp,
        text: impl FnOnce() -> String,
    ) -> Option<Author> {
        let running = |lag: Duration| -> Vec<&Use> {
            let covers =
                |it: &&Use| it.began <= time + lag && time <= it.ended.unwrap_or(it.began + LONGEST_USE);
            self.0.iter().filter(covers).filter(|it| it.is_command || it.mark(path).is_some()).collect()
        };
        // File times lag, so a use that began just afterwards is suspect too, if it overlapped another.
        let (surely, mut suspects) = (running(Duration::ZERO), running(CLOCK_TICK));
        let overlaps = |late: &&Use| surely.iter().any(|it| it.ended.is_none_or(|end| late.began <= end));
        suspects.retain(|it| surely.is_empty() || overlaps(it));
        only_author(&suspects).or_else(|| {
            let text = if suspects.iter().any(|it| it.mark(path).is_some()) { text() } else { String::new() };
            let has_written =
                |it: &&Use| it.mark(path).is_some_and(|mark| mark.is_none_or(|it| text.contains(it)));
            let (editors, others): (Vec<&Use>, Vec<&Use>) = suspects.iter().copied().partition(has_written);
            let commands = || others.into_iter().filter(|it| it.is_command).collect();
            only_author(&if editors.is_empty() { commands() } else { editors })
        })
    }
}

impl Use {
    /// Present if it edits `path`.
    fn mark(&self, path: &RoomPath) -> Option<Option<&str>> {
        self.files.iter().find(|(edited, _)| edited == path).map(|(_, mark)| mark.as_deref())
    }
}

fn only_author(uses: &[&Use]) -> Option<Author> {
    let first = &uses.first()?.author;
    uses.iter().all(|it| it.author.id == first.id).then(|| first.clone())
}
