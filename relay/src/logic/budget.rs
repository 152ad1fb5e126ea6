//! The limit on what one connection sends.

use std::time::Instant;

use crate::Config;

/// Small frames cost more to relay than their size suggests.
const MIN_FRAME_COST: usize = 1024;

/// A token bucket, counted in bytes.
pub(super) struct Budget {
    available: f64,
    refilled: Instant,
}

impl Budget {
    pub(super) fn full(config: &Config, now: Instant) -> Self {
        Self { available: config.inbound_burst_bytes as f64, refilled: now }
    }

    /// Pays for a frame of `length` bytes, and says whether there was enough.
    pub(super) fn spend(&mut self, length: usize, config: &Config, now: Instant) -> bool {
        let seconds = now.saturating_duration_since(self.refilled).as_secs_f64();
        let refilled = self.available + seconds * config.inbound_bytes_per_sec as f64;
        self.available = refilled.min(config.inbound_burst_bytes as f64) - length.max(MIN_FRAME_COST) as f64;
        self.refilled = now;
        self.available >= 0.0
    }
}
