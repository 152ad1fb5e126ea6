//! Asking first, when what has changed on a mirror's disk looks unmeant.

use std::time::Duration;

use selvage_protocol::Refusal;

use super::{Mirror, publish::Findings};
use crate::{
    git::{Checkout, Disturbance},
    keeper::{desk::Desk, ledger::Entry},
};

/// This many deletions in a few seconds ask first, as do five that are most of the folder.
const MANY_DELETIONS: usize = 20;
const FEW_DELETIONS: usize = 5;
const DELETION_WINDOW: Duration = Duration::from_secs(5);

impl Mirror {
    pub(super) fn resume(&mut self, desk: &mut Desk, publish: bool) -> Result<(), Refusal> {
        self.question
            .take()
            .ok_or_else(|| Refusal::new(Refusal::BAD_REQUEST, "this mirror is not paused"))?;
        desk.touched.insert(String::new());
        self.changed.extend(desk.survey().suspects);
        self.recent_deletions.clear();
        self.is_confirmed = publish;
        if !publish {
            for path in std::mem::take(&mut self.changed) {
                if !desk.ledger.memory.is_private(path.as_str())
                    && (desk.examine(&path).is_some() || desk.deferred.contains_key(&path))
                {
                    self.take_back(desk, &path, None);
                }
            }
        }
        desk.ledger.record(Entry::Checkout(Checkout::read(desk.context.state.root())));
        Ok(())
    }

    pub(super) fn doubt(&mut self, desk: &Desk, checkout: &Checkout, found: &Findings) -> Option<String> {
        if self.is_confirmed || desk.writes_read_only {
            return None;
        }
        let now = desk.context.now;
        self.recent_deletions.retain(|time| *time + DELETION_WINDOW > now);
        self.recent_deletions.extend(std::iter::repeat_n(now, found.deletions));
        let deletions = self.recent_deletions.len();
        let what = match checkout.disturbance_since(&desk.ledger.memory.checkout) {
            Some(Disturbance::Switched) => "switched to another branch or commit",
            Some(Disturbance::Stashed) => "used its stash",
            Some(Disturbance::Reset) => "was reset",
            Some(Disturbance::Rebased) => "was rebased",
            None if found.deletions == 0 => return None,
            None if deletions >= MANY_DELETIONS
                || (deletions >= FEW_DELETIONS && deletions * 2 > self.remote.len()) =>
            {
                return Some(format!("{deletions} files were deleted here"));
            }
            None => return None,
        };
        Some(format!("this checkout {what}, and {} file(s) changed", found.files.len()))
    }
}
