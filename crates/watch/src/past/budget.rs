//! What reading the past may cost.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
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

/// What is left for one read, or for all the reads of a command.
pub struct Budget {
    bytes: AtomicUsize,
    lookups: AtomicUsize,
    deadline: Instant,
    whole: Option<Arc<Self>>,
}

impl Budget {
    /// Under a fetch quota or on a slow link, `patience` runs out first.
    pub fn new(bytes: usize, lookups: usize, patience: Duration) -> Self {
        Self {
            bytes: bytes.into(),
            lookups: lookups.into(),
            deadline: Instant::now() + patience,
            whole: None,
        }
    }

    /// For a command that answers once. Its parts have their own deadlines.
    pub fn of_command(limits: Limits) -> Arc<Self> {
        Arc::new(Self::new(
            limits.bytes(),
            limits.max_lookups,
            Duration::ZERO,
        ))
    }

    /// It spends from the `whole` too, and no more than that has left.
    pub fn part_of(self, whole: Option<&Arc<Self>>) -> Self {
        Self {
            whole: whole.cloned(),
            ..self
        }
    }

    pub fn bytes(&self) -> usize {
        let of_whole = self
            .whole
            .as_ref()
            .map_or(usize::MAX, |whole| whole.bytes());
        self.bytes.load(Relaxed).min(of_whole)
    }

    pub fn lookups(&self) -> usize {
        let of_whole = self
            .whole
            .as_ref()
            .map_or(usize::MAX, |whole| whole.lookups());
        self.lookups.load(Relaxed).min(of_whole)
    }

    pub(super) fn spend_bytes(&self, bytes: usize) {
        (self.bytes).update(Relaxed, Relaxed, |left| left.saturating_sub(bytes));
        if let Some(whole) = &self.whole {
            whole.spend_bytes(bytes);
        }
    }

    /// Whether that many were left.
    pub(super) fn spend_lookups(&self, count: usize) -> bool {
        let spend = |left: usize| left.checked_sub(count);
        count <= self.lookups()
            && self.lookups.fetch_update(Relaxed, Relaxed, spend).is_ok()
            && (self.whole.as_ref()).is_none_or(|whole| whole.spend_lookups(count))
    }

    /// `None` if the time runs out first.
    pub(super) async fn in_time<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::time::timeout_at(self.deadline, work).await.ok()
    }
}
