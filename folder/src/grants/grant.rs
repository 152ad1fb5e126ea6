//! What one agent may do in one folder.

use std::{collections::BTreeSet, fmt, str::FromStr};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use selvage_protocol::Refusal;
use serde::{Deserialize, Serialize};

use super::code;
use crate::disk::{is_ignore_file, runs_unasked};

/// What one agent may do in one folder. It never writes what it may not read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    read: Globs,
    write: Globs,
    writes: Writes,
    /// The paths for which someone answered "always".
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    always: BTreeSet<String>,
    /// Where the granted folder lies in the room, with its final `/`. Empty when it is the root.
    #[serde(skip)]
    prefix: String,
}

/// What becomes of an agent's writes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Writes {
    /// Each waits for a person's approval.
    #[default]
    Ask,
    /// They go through, but for ignore files and configuration that tools run, which still ask.
    Allow,
    /// They are refused.
    Deny,
}

/// Whether a write may go ahead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Permit {
    /// It may.
    Allow,
    /// Only as a proposal.
    Ask,
    /// It may not.
    Deny(Refusal),
}

/// Globs anchored at the folder. Having none means everything.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
struct Globs {
    given: Vec<String>,
    set: GlobSet,
}

impl Grant {
    /// Globs start at the folder, and a plain directory name means all that is under it. No `read`
    /// globs mean the whole folder, and no `write` globs mean all that it may read.
    pub fn new(read: Vec<String>, write: Vec<String>, writes: Writes) -> Result<Self, Refusal> {
        let (read, write) = (read.try_into()?, write.try_into()?);
        Ok(Self { read, write, writes, always: BTreeSet::new(), prefix: String::new() })
    }

    /// Whether the agent may read this room path, or know that it exists.
    pub fn may_read(&self, path: &str) -> bool {
        self.readable(path).is_some()
    }

    /// Whether the agent may change this room path. No refusal names a path that it may not read.
    pub fn write(&self, path: &str) -> Permit {
        let deny = |why: String| {
            Permit::Deny(Refusal::new(
                code::DENIED,
                format!("{why}; your user can change that with `selvage agent add`"),
            ))
        };
        match (self.readable(path), self.writes) {
            (_, Writes::Deny) => deny("your grant allows no writes".into()),
            (None, _) => deny("that path is outside your grant".into()),
            (Some(inner), _) if !self.write.matches(inner) => {
                deny(format!("your grant lets you write only {}", self.write.given.join(", ")))
            }
            (Some(inner), _) if self.always.contains(inner) => Permit::Allow,
            // By these an agent could have a command run, or have hidden files shared.
            (_, Writes::Allow) if !runs_unasked(path) && !is_ignore_file(path) => Permit::Allow,
            _ => Permit::Ask,
        }
    }

    /// What becomes of the writes that its globs cover.
    pub fn writes(&self) -> Writes {
        self.writes
    }

    /// Globs from the room's root that match what it may read, unless that is everything.
    pub fn read_globs(&self) -> Option<Vec<String>> {
        let prefix = globset::escape(&self.prefix);
        if self.read.given.is_empty() {
            return (!prefix.is_empty()).then(|| vec![format!("{prefix}**")]);
        }
        Some(
            self.read.given.iter().flat_map(|glob| expand(glob)).map(|glob| prefix.clone() + &glob).collect(),
        )
    }

    /// The same grant, for a room in which its folder is the directory `inside`.
    pub(super) fn under(self, inside: &str) -> Self {
        Self { prefix: if inside.is_empty() { String::new() } else { format!("{inside}/") }, ..self }
    }

    /// Lets a write to this room path go through from now on, if it would have asked.
    pub(super) fn allow_always(&mut self, path: &str) {
        if let (Permit::Ask, Some(inner)) = (self.write(path), self.readable(path)) {
            self.always.insert(inner.to_owned());
        }
    }

    /// The path from the granted folder, if it may be read.
    fn readable<'a>(&self, path: &'a str) -> Option<&'a str> {
        // `docs/../secret` would match `docs/**`.
        let is_plain = path.split(['/', '\\']).all(|segment| !matches!(segment, "" | "." | ".."));
        path.strip_prefix(&self.prefix).filter(|inner| is_plain && self.read.matches(inner))
    }
}

impl fmt::Display for Grant {
    /// One line, such as `reads everything; writes to docs/**: ask`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.read.given.as_slice() {
            [] => write!(formatter, "reads everything")?,
            globs => write!(formatter, "reads {}", globs.join(", "))?,
        }
        match (self.write.given.as_slice(), self.writes) {
            ([], _) | (_, Writes::Deny) => write!(formatter, "; writes: {}", self.writes)?,
            (globs, _) => write!(formatter, "; writes to {}: {}", globs.join(", "), self.writes)?,
        }
        if !self.always.is_empty() {
            let paths: Vec<_> = self.always.iter().map(String::as_str).collect();
            write!(formatter, "; always allowed: {}", paths.join(", "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Writes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Ask => "ask",
            Self::Allow => "allow",
            Self::Deny => "deny",
        })
    }
}

impl FromStr for Writes {
    type Err = Refusal;

    fn from_str(word: &str) -> Result<Self, Refusal> {
        let found = [Self::Ask, Self::Allow, Self::Deny].into_iter().find(|it| it.to_string() == word);
        found.ok_or_else(|| Refusal::new(Refusal::BAD_REQUEST, "choose ask, allow or deny"))
    }
}

impl Globs {
    fn matches(&self, path: &str) -> bool {
        self.given.is_empty() || self.set.is_match(path)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = Refusal;

    fn try_from(given: Vec<String>) -> Result<Self, Refusal> {
        let unfit = |why: &dyn fmt::Display| {
            let advice = "write globs from the folder's top, such as 'src/**' or '**/*.md'";
            Refusal::new(Refusal::BAD_REQUEST, format!("{why}; {advice}"))
        };
        let mut set = GlobSetBuilder::new();
        for glob in &given {
            if glob.is_empty() || glob.split('/').any(|segment| segment == "..") {
                return Err(unfit(&format!("the glob {glob:?} names nothing in the folder")));
            }
            for glob in expand(glob) {
                set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(|it| unfit(&it))?);
            }
        }
        Ok(Self { set: set.build().map_err(|error| unfit(&error))?, given })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.given
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.given == other.given
    }
}

impl Eq for Globs {}

/// The plain globs that one of ours stands for.
fn expand(given: &str) -> Vec<String> {
    let glob = given.trim_start_matches("./").trim_matches('/');
    let last = glob.rsplit('/').next().unwrap_or(glob);
    match glob {
        "" | "." => vec!["**".to_owned()],
        _ if given.ends_with('/') => vec![format!("{glob}/**")],
        _ if last.contains(['*', '?']) => vec![glob.to_owned()],
        _ => vec![glob.to_owned(), format!("{glob}/**")],
    }
}
