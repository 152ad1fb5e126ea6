//! Sessions, and how long they last.

use std::collections::HashMap;
use std::time::{Duration, Instant};

const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

pub struct Session {
    pub user: String,
    started: Instant,
}

#[derive(Default)]
pub struct Sessions {
    by_token: HashMap<String, Session>,
}

impl Sessions {
    /// Finds the session for a token.
    pub fn find(&self, token: &str) -> Option<&Session> {
        self.by_token.get(token)
    }

    pub fn end(&mut self, token: &str) {
        self.by_token.remove(token);
    }
}
