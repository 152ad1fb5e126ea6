//! Diffs by lines, for people and for `git apply`.

use std::ops::Range;

use super::align::{Change, differing_bytes, differing_tokens, lines, words};

/// The lines of context that Git shows, and expects.
const PATCH_CONTEXT: usize = 3;

/// Nearby changed lines with their context.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineHunk {
    /// The lines it covers in the old text, counted from zero.
    pub old: Range<usize>,
    /// The lines it covers in the new text, counted from zero.
    pub new: Range<usize>,
    /// Its lines in the order of a unified diff: removals before the additions that replace them.
    pub lines: Vec<DiffLine>,
}

/// One line of a [`LineHunk`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiffLine {
    /// Which of the texts has it.
    pub kind: LineKind,
    /// Its index in the old text, counted from zero, unless it was added.
    pub old: Option<usize>,
    /// Its index in the new text, counted from zero, unless it was removed.
    pub new: Option<usize>,
    /// Its text, without the line feed.
    pub text: String,
    /// Whether it ends its text with no line feed.
    pub missing_newline: bool,
}

/// What happened to a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// It is in both texts.
    Context,
    /// It is only in the old text.
    Removed,
    /// It is only in the new text.
    Added,
}

/// The changed lines, with up to `context` unchanged ones on each side.
pub fn line_hunks(old: &str, new: &str, context: usize) -> Vec<LineHunk> {
    let (old, new) = (lines(old), lines(new));
    let changes = differing_tokens(&old, &new);
    let are_near =
        |left: &Change, right: &Change| right.old.start - left.old.end <= context.saturating_mul(2);
    let groups = changes.chunk_by(are_near);
    let hunks = groups.map(|group| {
        let lead = context.min(group[0].old.start);
        let (old_start, new_start) = (group[0].old.start - lead, group[0].new.start - lead);
        let mut hunk = LineHunk { old: old_start..old_start, new: new_start..new_start, lines: Vec::new() };
        for change in group {
            hunk.extend(LineKind::Context, &old[hunk.old.end..change.old.start]);
            hunk.extend(LineKind::Removed, &old[change.old.clone()]);
            hunk.extend(LineKind::Added, &new[change.new.clone()]);
        }
        let rest = &old[hunk.old.end..];
        hunk.extend(LineKind::Context, &rest[..context.min(rest.len())]);
        hunk
    });
    hunks.collect()
}

impl LineHunk {
    /// Its heading in a unified diff, such as `@@ -1,3 +1,4 @@`.
    pub fn header(&self) -> String {
        let [old, new] = [&self.old, &self.new].map(|range| match range.len() {
            0 => format!("{},0", range.start),
            1 => range.end.to_string(),
            length => format!("{},{length}", range.start + 1),
        });
        format!("@@ -{old} +{new} @@")
    }

    fn extend(&mut self, kind: LineKind, lines: &[&str]) {
        let take = |range: &mut Range<usize>| {
            range.end += 1;
            range.end - 1
        };
        for line in lines {
            self.lines.push(DiffLine {
                kind,
                old: (kind != LineKind::Added).then(|| take(&mut self.old)),
                new: (kind != LineKind::Removed).then(|| take(&mut self.new)),
                text: line.strip_suffix('\n').unwrap_or(line).to_owned(),
                missing_newline: !line.ends_with('\n'),
            });
        }
    }
}

impl LineKind {
    /// The character that starts such a line in a unified diff.
    pub fn sign(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Removed => '-',
            Self::Added => '+',
        }
    }
}

/// How many lines were added, and how many removed.
pub fn line_counts(old: &str, new: &str) -> (usize, usize) {
    let changes = differing_tokens(&lines(old), &lines(new));
    changes
        .iter()
        .fold((0, 0), |(added, removed), change| (added + change.new.len(), removed + change.old.len()))
}

/// The byte ranges of the words that differ, in the old line and in the new. Changed words with
/// only blanks between them are one range.
pub fn changed_words(old_line: &str, new_line: &str) -> (Vec<Range<usize>>, Vec<Range<usize>>) {
    let add = |ranges: &mut Vec<Range<usize>>, line: &str, range: Range<usize>| match ranges.last_mut() {
        _ if range.is_empty() => {}
        Some(last) if line[last.end..range.start].trim_start().is_empty() => last.end = range.end,
        _ => ranges.push(range),
    };
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for change in differing_bytes(old_line, new_line, &Change::whole(old_line, new_line), words) {
        add(&mut removed, old_line, change.old);
        add(&mut added, new_line, change.new);
    }
    (removed, added)
}

/// One file's part of a patch for `git apply`; empty if nothing changed. `None` is an absent file.
pub fn unified_patch(path: &str, old: Option<&str>, new: Option<&str>) -> String {
    if old == new {
        return String::new();
    }
    let (old_name, new_name) = (quoted("a/", path), quoted("b/", path));
    let mut patch = format!("diff --git {old_name} {new_name}\n");
    match (old, new) {
        (None, _) => patch.push_str("new file mode 100644\n"),
        (_, None) => patch.push_str("deleted file mode 100644\n"),
        _ => {}
    }
    let hunks = line_hunks(old.unwrap_or_default(), new.unwrap_or_default(), PATCH_CONTEXT);
    if hunks.is_empty() {
        return patch;
    }
    // The tab tells where a name with spaces ends.
    let name_end = if path.contains(' ') { "\t\n" } else { "\n" };
    for (sign, name, text) in [("--- ", &old_name, old), ("+++ ", &new_name, new)] {
        patch.extend(match text {
            Some(_) => [sign, name, name_end],
            None => [sign, "/dev/null", "\n"],
        });
    }
    for hunk in hunks {
        patch.extend([&hunk.header(), "\n"]);
        for line in hunk.lines {
            patch.push(line.kind.sign());
            patch.extend([&line.text, "\n"]);
            if line.missing_newline {
                patch.push_str("\\ No newline at end of file\n");
            }
        }
    }
    patch
}

/// A name as Git writes it: bare, or in quotes with C's escapes if it holds anything unprintable.
fn quoted(prefix: &str, path: &str) -> String {
    if super::printable(path) == path && !path.contains(['"', '\\']) {
        return format!("{prefix}{path}");
    }
    let escaped = path.bytes().map(|byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{prefix}{}\"", escaped.collect::<String>())
}
