//! What a read grant lets its holder hear of.

use std::sync::Arc;

use selvage_protocol::{Glob, Listing};

use super::Message;

/// The globs that may be read. Without a grant, everything may.
#[derive(Clone, Copy)]
pub(super) struct Sight<'a>(pub Option<&'a [Glob]>);

impl Sight<'_> {
    pub(super) fn has_path(self, path: &str) -> bool {
        self.0.is_none_or(|globs| globs.iter().any(|glob| glob.matches(path)))
    }

    pub(super) fn has_part_of(self, other: &Glob) -> bool {
        self.0.is_none_or(|globs| globs.iter().any(|glob| glob.overlaps(other, &Listing::default())))
    }

    /// The message, without a quote from a file out of sight.
    pub(super) fn message(self, message: &Arc<Message>) -> Arc<Message> {
        match &message.quote {
            Some(quote) if !self.has_path(quote.path.as_str()) => {
                Arc::new(Message { quote: None, ..(**message).clone() })
            }
            _ => Arc::clone(message),
        }
    }
}
