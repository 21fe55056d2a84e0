//! What reading the past may cost.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use serde::Deserialize;
use tokio::time::Instant;

/// The `[past]` table of `config.toml`: what one start, or one command, may ask of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Of `__consumer_offsets`.
    pub max_fetch_mib: usize,
    /// Each is one partition at one time.
    pub max_lookups: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_fetch_mib: 32,
            max_lookups: 20_000,
        }
    }
}

impl Limits {
    pub fn bytes(self) -> usize {
        self.max_fetch_mib.saturating_mul(1 << 20)
    }
}

/// What is left for one read.
pub struct Budget {
    bytes: AtomicUsize,
    lookups: AtomicUsize,
    deadline: Instant,
}

impl Budget {
    /// Under a fetch quota or on a slow link, `patience` runs out first.
    pub fn new(bytes: usize, lookups: usize, patience: Duration) -> Self {
        Self {
            bytes: bytes.into(),
            lookups: lookups.into(),
            deadline: Instant::now() + patience,
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn lookups(&self) -> usize {
        self.lookups.load(Relaxed)
    }

    pub(super) fn spend_bytes(&self, bytes: usize) {
        self.bytes
            .store(self.bytes().saturating_sub(bytes), Relaxed);
    }

    /// Whether that many were left.
    pub(super) fn spend_lookups(&self, count: usize) -> bool {
        let spend = |left: usize| left.checked_sub(count);
        self.lookups.fetch_update(Relaxed, Relaxed, spend).is_ok()
    }

    /// `None` if the time runs out first.
    pub(super) async fn in_time<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::time::timeout_at(self.deadline, work).await.ok()
    }
}
