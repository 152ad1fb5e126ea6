//! Searching the room's files: on the host, or in a seat's own texts when there is no host to ask.

use regex::Regex;
use selvage_protocol::{Glob, Refusal, Request, RoomPath};
use serde::{Deserialize, Serialize};

const MAX_LINES: usize = 1000;
const MAX_PATTERN_BYTES: usize = 4096;
const LINE_CHARS: usize = 300;
const CHARS_BEFORE_MATCH: usize = 100;

/// Searches every file, line by line.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Search {
    /// A regular expression.
    pub(crate) pattern: String,
    /// Only the files that match this.
    pub glob: Option<Glob>,
    /// A read grant, outside which no file is searched.
    #[serde(default, deserialize_with = "crate::grants::read_sight")]
    pub within: Option<Vec<Glob>>,
    /// The most lines to answer, up to 1,000.
    pub(crate) limit: usize,
}

impl Request for Search {
    const NAME: &'static str = "search";
    type Reply = Found;
}

/// What a [`Search`] found, in order of path and line.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found {
    /// The matching lines.
    pub lines: Vec<FoundLine>,
    /// Whether there may be more.
    pub is_cut: bool,
}

/// One matching line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FoundLine {
    /// The file.
    pub path: RoomPath,
    /// Counted from one.
    pub line: usize,
    /// Up to 300 characters around the match.
    pub text: String,
}

impl Search {
    /// Searches everywhere, for up to `limit` lines.
    pub fn new(pattern: impl Into<String>, limit: usize) -> Self {
        Self { pattern: pattern.into(), glob: None, within: None, limit }
    }

    /// Runs it over some files, asking `read` for the text of each that it covers.
    pub fn run<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a RoomPath>,
        read: impl Fn(&RoomPath) -> Option<String>,
    ) -> Result<Found, Refusal> {
        let (pattern, mut found) = (self.compile()?, Found::default());
        for path in paths.into_iter().filter(|path| self.covers(path.as_str())) {
            for (index, line) in read(path).unwrap_or_default().lines().enumerate() {
                let Some(hit) = pattern.find(line) else { continue };
                if found.lines.len() == self.limit.clamp(1, MAX_LINES) {
                    return Ok(Found { is_cut: true, ..found });
                }
                found.lines.push(FoundLine {
                    path: path.clone(),
                    line: index + 1,
                    text: around(line, hit.start()),
                });
            }
        }
        Ok(found)
    }

    fn covers(&self, path: &str) -> bool {
        self.glob.as_ref().is_none_or(|glob| glob.matches(path))
            && self.within.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(path)))
    }

    fn compile(&self) -> Result<Regex, Refusal> {
        let refuse = |why: String| Err(Refusal::new(Refusal::BAD_REQUEST, why));
        if self.pattern.len() > MAX_PATTERN_BYTES {
            return refuse(format!("the pattern is over {MAX_PATTERN_BYTES} bytes; search for less"));
        }
        Regex::new(&self.pattern).or_else(|error| {
            refuse(format!("the pattern is no regular expression; escape its symbols with `\\`: {error}"))
        })
    }
}

/// The line, or of a long one the part around `byte`, with `…` where it is cut.
fn around(line: &str, byte: usize) -> String {
    let spare = line.chars().count().saturating_sub(LINE_CHARS);
    let skipped = line[..byte].chars().count().saturating_sub(CHARS_BEFORE_MATCH).min(spare);
    let kept: String = line.chars().skip(skipped).take(LINE_CHARS).collect();
    format!("{}{kept}{}", if skipped > 0 { "…" } else { "" }, if skipped < spare { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_whole_unless_it_is_long_and_then_shows_its_cuts() {
        let shown = |before: usize, after: usize| {
            let line = format!("{}x{}", "é".repeat(before), "é".repeat(after));
            let found = Search::new("x", 1).run([&RoomPath::new("a").unwrap()], |_| Some(line.clone()));
            found.unwrap().lines[0].text.replace('é', "")
        };
        assert_eq!([shown(250, 0), shown(0, 900), shown(900, 0), shown(900, 900)], ["x", "x…", "…x", "…x…"]);
    }
}
