//! What the server says to its client unasked.
// Later revisions drop logging, but it is how today's clients hear of changes.
#![allow(deprecated)]

use std::sync::OnceLock;

use parking_lot::Mutex;
use rmcp::{
    Peer, RoleServer,
    model::{LoggingLevel, LoggingMessageNotificationParam},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub(crate) struct Client {
    peer: OnceLock<Peer<RoleServer>>,
    level: Mutex<Option<LoggingLevel>>,
    /// Cancelled once the client will send nothing more.
    pub gone: CancellationToken,
}

impl Client {
    pub(crate) fn meet(&self, peer: &Peer<RoleServer>) {
        self.peer.get_or_init(|| peer.clone());
    }

    pub(crate) fn set_level(&self, level: LoggingLevel) {
        *self.level.lock() = Some(level);
    }

    /// Sends a log message at level `info`, unless the client has asked for less.
    pub(crate) async fn inform(&self, data: Value) {
        let is_wanted = matches!(*self.level.lock(), None | Some(LoggingLevel::Debug | LoggingLevel::Info));
        if let Some(peer) = self.peer.get().filter(|_| is_wanted) {
            let message = LoggingMessageNotificationParam::new(LoggingLevel::Info, data).with_logger("selvage");
            // It fails only when the client has gone, which the end of its input also tells.
            peer.notify_logging_message(message).await.ok();
        }
    }
}
