//! Telling which version of a file another program started from.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use selvage_protocol::{
    RoomPath,
    text::{Delta, Hunk, merge},
};

use super::ledger::edited;

/// How long a program may take between reading a file and writing it, and still be seen to have
/// missed what was written in between.
const STALE_READ_WINDOW: Duration = Duration::from_secs(10);
const MAX_REPLACED_BYTES: usize = 16 << 20;
const MAX_REPLACED_TEXTS: usize = 512;

/// The texts that we have lately replaced on disk, oldest first.
///
/// A formatter reads `a`, we write `a b` for someone who typed, and the formatter writes `A`.
/// Against `a b` that looks like deleting `b`. It is told apart from a real deletion by having left
/// every place of our write exactly as it was before, and then `a` is the base.
#[derive(Default)]
pub(super) struct Replaced {
    texts: VecDeque<(Instant, RoomPath, Arc<str>)>,
    bytes: usize,
}

impl Replaced {
    pub(super) fn push(&mut self, now: Instant, path: &RoomPath, text: Arc<str>) {
        self.bytes += text.len();
        self.texts.push_back((now, path.clone(), text));
        while self.bytes > MAX_REPLACED_BYTES
            || self.texts.len() > MAX_REPLACED_TEXTS
            || self.texts.front().is_some_and(|(time, ..)| *time + STALE_READ_WINDOW < now)
        {
            self.bytes -= self.texts.pop_front().map_or(0, |(.., text)| text.len());
        }
    }

    pub(super) fn forget(&mut self, path: &RoomPath) {
        self.texts.retain(|(_, replaced, _)| replaced != path);
        self.bytes = self.texts.iter().map(|(.., text)| text.len()).sum();
    }

    /// The earlier text that `written` was made from, if it was not made from `base`. Writing an
    /// earlier text back unchanged, as `git checkout` does, is taken as meant.
    pub(super) fn missed_by(
        &self,
        now: Instant,
        path: &RoomPath,
        base: &str,
        written: &str,
    ) -> Option<String> {
        let is_recent = |(time, replaced, _): &&(Instant, RoomPath, Arc<str>)| {
            replaced == path && now <= *time + STALE_READ_WINDOW
        };
        let earlier = || self.texts.iter().filter(is_recent).map(|(.., text)| &**text);
        if written == base || earlier().any(|text| text == written) {
            return None;
        }
        let missed_our_write = |text: &&str| {
            *text != base
                && !meet(&Delta::between(text, base), &Delta::between(text, written))
                // Among repeated lines one insertion can be placed twice, and seem not to meet itself.
                && distance(text, written) < distance(base, written)
        };
        earlier().find(missed_our_write).map(str::to_owned)
    }
}

/// Whether any hunk of one overlaps or touches a hunk of the other.
fn meet(one: &Delta, other: &Delta) -> bool {
    let mut others = other.hunks().iter().peekable();
    one.hunks().iter().any(|hunk| {
        while others.next_if(|other| other.at.0 + other.delete < hunk.at.0).is_some() {}
        others.peek().is_some_and(|other| other.at.0 <= hunk.at.0 + hunk.delete)
    })
}

/// How much has to change to make one text the other.
fn distance(from: &str, to: &str) -> usize {
    Delta::between(from, to).hunks().iter().map(|hunk| hunk.delete + hunk.insert.len()).sum()
}

/// What `written` was made from, if that was one of an editor's `saves` rather than `base`, and which save.
///
/// A text that has nothing of what either has alone could be from either. It is then taken to be from
/// what they share, so that it deletes nobody's typing.
pub(super) fn made_from_save<'a>(base: &str, saves: &[&'a str], written: &str) -> Option<(String, &'a str)> {
    let (from_save, save) = saves.iter().map(|save| (distance(save, written), *save)).min()?;
    let (from_base, shared) = (distance(base, written), shared_by(base, save));
    let from_shared = distance(&shared, written);
    if from_base >= distance(base, &shared) + from_shared
        && from_save >= distance(save, &shared) + from_shared
    {
        return (shared != base).then_some((shared, save));
    }
    (from_save < from_base).then(|| (save.to_owned(), save))
}

fn shared_by(one: &str, other: &str) -> String {
    let changes = Delta::between(one, other);
    let deletions = changes.hunks().iter().map(|hunk| Hunk { insert: String::new(), ..*hunk });
    edited(one, &Delta::from_hunks(deletions))
}

/// After a crash in mid-write it is unknown whether a later writer found the old text or the new.
/// Taking the new one wrongly would read as deleting what it added, so that takes proof: all of its
/// changes are in what was written.
pub(super) fn found_by_writer(old: String, new: String, written: &str) -> String {
    if merge(&old, written, &new).delta.is_empty() { new } else { old }
}

#[cfg(test)]
mod tests {
    use super::found_by_writer;

    #[test]
    fn a_write_that_never_happened_is_not_taken_for_the_base_of_a_similar_one() {
        let found = |written| found_by_writer("a\n".into(), "a\n<host:133>\n".into(), written);
        assert_eq!(found("a\n<mirror:136>\n"), "a\n");
        assert_eq!(found("a\n<host:133>\n<mirror:136>\n"), "a\n<host:133>\n");
    }
}
