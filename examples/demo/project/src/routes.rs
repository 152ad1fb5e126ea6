//! What each address does.

use crate::session::Sessions;

pub fn respond(sessions: &Sessions, path: &str, token: &str) -> (u16, String) {
    match (path, sessions.find(token)) {
        ("/health", _) => (200, "ok".into()),
        ("/me", Some(session)) => (200, session.user.clone()),
        _ => (404, "not found".into()),
    }
}
