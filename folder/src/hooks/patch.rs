//! The patches of Codex's `apply_patch`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::edit::{Change, Edit};

/// Some lines, context included, and what replaces them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Hunk {
    /// The text after each `@@`: lines that come somewhere above, in this order.
    headers: Vec<String>,
    pub old: Vec<String>,
    pub new: Vec<String>,
    /// The places, in `old` and in `new`, of the lines that stay.
    context: Vec<(usize, usize)>,
    is_at_end: bool,
}

/// The edits of the patch in `text`, which may have a shell command around it.
pub(super) fn parse(text: &str, resolve: impl Fn(&str) -> PathBuf) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    let body = text.split_once("*** Begin Patch").map_or("", |(_, body)| body);
    for line in body.lines().skip(1).take_while(|line| !line.starts_with("*** End Patch")) {
        let named = |header: &str| line.strip_prefix(header).map(|path| resolve(path.trim()));
        let opened = (named("*** Add File: ").map(|file| (file, Change::Whole(String::new()))))
            .or_else(|| named("*** Delete File: ").map(|file| (file, Change::Delete)))
            .or_else(|| named("*** Update File: ").map(|file| (file, Change::Patch(Vec::new()))));
        match (opened, edits.last_mut()) {
            (Some((file, change)), _) => edits.push(Edit { file, moved_to: None, change }),
            (None, Some(Edit { change: Change::Whole(text), .. })) => {
                line.strip_prefix('+').into_iter().for_each(|line| text.extend([line, "\n"]));
            }
            (None, Some(Edit { change: Change::Patch(hunks), moved_to, .. })) => match named("*** Move to: ")
            {
                Some(target) => *moved_to = Some(target),
                None => take_line(hunks, line),
            },
            (None, _) => {}
        }
    }
    edits
}

fn take_line(hunks: &mut Vec<Hunk>, line: &str) {
    let header = line.strip_prefix("@@").map(str::trim);
    if hunks.last().is_none_or(|last| header.is_some() && !(last.old.is_empty() && last.new.is_empty())) {
        hunks.push(Hunk::default());
    }
    let Some(hunk) = hunks.last_mut() else { return };
    if let Some(header) = header {
        hunk.headers.extend((!header.is_empty()).then(|| header.to_owned()));
    } else if line.trim_end() == "*** End of File" {
        hunk.is_at_end = true;
    } else if let Some(added) = line.strip_prefix('+') {
        hunk.new.push(added.to_owned());
    } else if let Some(removed) = line.strip_prefix('-') {
        hunk.old.push(removed.to_owned());
    } else {
        let kept = line.strip_prefix(' ').unwrap_or(line);
        hunk.context.push((hunk.old.len(), hunk.new.len()));
        hunk.old.push(kept.to_owned());
        hunk.new.push(kept.to_owned());
    }
}

/// `text` with the hunks applied, each at its first match below the one before.
pub(super) fn apply(text: &str, hunks: &[Hunk]) -> Result<String, &'static str> {
    const NO_MATCH: &str = "the patch does not match the file; read it again";
    if hunks.is_empty() {
        return Ok(text.to_owned());
    }
    let lines: Vec<&str> = text.split_terminator('\n').collect();
    let (mut result, mut appended, mut copied) = (Vec::<&str>::new(), Vec::new(), 0);
    for hunk in hunks {
        let mut new: Vec<&str> = hunk.new.iter().map(String::as_str).collect();
        if hunk.old.is_empty() {
            appended.extend(new);
            continue;
        }
        let mut from = copied;
        for header in &hunk.headers {
            from = find(&lines, std::slice::from_ref(header), from).ok_or(NO_MATCH)? + 1;
        }
        if hunk.is_at_end {
            from = from.max(lines.len().saturating_sub(hunk.old.len()));
        }
        let at = find(&lines, &hunk.old, from).ok_or(NO_MATCH)?;
        // Context may have matched loosely, and keeps the file's own spacing.
        hunk.context.iter().for_each(|(in_old, in_new)| new[*in_new] = lines[at + in_old]);
        result.extend(lines[copied..at].iter().copied().chain(new));
        copied = at + hunk.old.len();
    }
    result.extend(lines[copied..].iter().copied().chain(appended));
    Ok(result.into_iter().flat_map(|line| [line, "\n"]).collect())
}

/// Looks for an exact match first, and then for one that differs in the space around lines.
fn find(lines: &[&str], wanted: &[String], from: usize) -> Option<usize> {
    let forms: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    let rest = lines.get(from..)?;
    forms.iter().find_map(|form| {
        let is_match = |window: &[&str]| window.iter().zip(wanted).all(|(a, b)| form(a) == form(b));
        Some(from + rest.windows(wanted.len()).position(is_match)?)
    })
}
