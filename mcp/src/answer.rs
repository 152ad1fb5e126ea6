//! What a tool gives back: an answer, or a refusal that starts with a fixed phrase.

use std::fmt::{self, Display};

pub(crate) use selvage_folder::team::counted;
use selvage_folder::{grants, messages::code, team};
use selvage_protocol::{EditError, Refusal, mask_links};

pub(crate) type Outcome = Result<Answer, Failure>;

/// A tool's own text, and any notes that follow it in blocks of their own.
#[derive(Debug, Default)]
pub(crate) struct Answer {
    pub text: String,
    pub notes: Vec<String>,
    /// Whether `text` tells of something only once, so that it must be kept if the client gave up.
    pub is_news: bool,
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// Why a call was refused. Programs match on these phrases, so they never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Busy,
    NoSession,
    BadAddress,
    JoinFailed,
    HostFailed,
    NoInvite,
    NotGranted,
    Missing,
    NotAFile,
    TooLarge,
    Binary,
    ReadOnly,
    BadChange,
    RoomError,
    WriteFailed,
    TimedOut,
    NoDocument,
    Claimed,
    Rejected,
    /// A pull or a commit, whose failures start with a code of their own.
    Batch,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub cause: Cause,
    detail: String,
    /// Text from a file, which must stay exact and so is not searched for links.
    excerpt: String,
}

impl Cause {
    pub(crate) fn because(self, detail: impl Display) -> Failure {
        Failure { cause: self, detail: mask_links(&detail.to_string()), excerpt: String::new() }
    }

    fn phrase(self) -> &'static str {
        match self {
            Self::Busy => "busy",
            Self::NoSession => "no session",
            Self::BadAddress => "bad address",
            Self::JoinFailed => "join failed",
            Self::HostFailed => "host failed",
            Self::NoInvite => "no invite",
            Self::NotGranted => "not granted",
            Self::Missing => "missing",
            Self::NotAFile => "not a file",
            Self::TooLarge => "too large",
            Self::Binary => "binary",
            Self::ReadOnly => "read-only",
            Self::BadChange => "bad change",
            Self::RoomError => "room error",
            Self::WriteFailed => "write failed",
            Self::TimedOut => "timed out",
            Self::NoDocument => "no document",
            Self::Claimed => "claimed",
            Self::Rejected => "rejected",
            Self::Batch => "",
        }
    }
}

impl Failure {
    pub(crate) fn showing(self, excerpt: impl Display) -> Self {
        Self { excerpt: format!("\n{excerpt}"), ..self }
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.cause != Cause::Batch {
            write!(formatter, "{}: ", self.cause.phrase())?;
        }
        write!(formatter, "{}{}", self.detail, self.excerpt)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let cause = match refusal.code.as_str() {
            Refusal::BUSY | team::code::LIMIT => Cause::Busy,
            Refusal::MISSING | grants::code::NO_PROPOSAL | team::code::UNKNOWN_MEMBER => Cause::Missing,
            Refusal::READ_ONLY => Cause::ReadOnly,
            Refusal::TIMED_OUT => Cause::TimedOut,
            Refusal::BAD_REQUEST | code::EXISTS | code::OVERLAP => Cause::BadChange,
            code::NOT_SHARED | grants::code::NOT_GRANTED | grants::code::DENIED => Cause::NotGranted,
            team::code::CLAIMED => Cause::Claimed,
            code::TOO_LARGE => Cause::TooLarge,
            code::BINARY => Cause::Binary,
            code::NOT_A_FILE => Cause::NotAFile,
            code::DISK => Cause::WriteFailed,
            _ => Cause::RoomError,
        };
        cause.because(refusal)
    }
}

impl From<EditError> for Failure {
    fn from(error: EditError) -> Self {
        let cause = match error {
            EditError::ReadOnly | EditError::Protected => Cause::ReadOnly,
            EditError::NotArrived => Cause::NoDocument,
            EditError::TooLarge => Cause::TooLarge,
            EditError::OutOfRange => Cause::BadChange,
            _ => Cause::RoomError,
        };
        cause.because(error)
    }
}

/// The first few, and how many more there are.
pub(crate) fn some_of(items: &[impl Display], most: usize) -> String {
    let shown = items.iter().take(most).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
