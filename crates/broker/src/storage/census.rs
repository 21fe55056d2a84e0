//! The limit on what all logs together remember of their producers.
//!
//! An append only adds to a count. Finding the longest silent takes a look at every log, which is left
//! until the count passes the limit.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use super::Log;

/// A producer counts once for each partition, where it takes about 200 bytes.
const MAX_PRODUCERS: usize = if cfg!(test) { 40 } else { 500_000 };
/// Leaves room, so that the looks are far apart.
const PRODUCERS_KEPT: usize = MAX_PRODUCERS / 4 * 3;

/// Counts the producers found at the last look, and those added since.
#[derive(Default)]
pub struct Census(AtomicUsize);

impl Census {
    pub(super) fn add(&self, producers: usize) {
        if producers > 0 {
            self.0.fetch_add(producers, Ordering::Relaxed);
        }
    }

    pub fn may_be_over_limit(&self) -> bool {
        self.0.load(Ordering::Relaxed) > MAX_PRODUCERS
    }

    /// Counts afresh, and past the limit forgets the longest silent. Those in a transaction are exempt.
    pub fn enforce<'a>(&self, logs: impl Iterator<Item = &'a Arc<Log>> + Clone) {
        self.0.store(0, Ordering::Relaxed);
        let mut times = Vec::new();
        for log in logs.clone() {
            times.extend(log.state.lock().producers.times_last_seen());
        }
        if times.len() <= MAX_PRODUCERS {
            return self.add(times.len());
        }
        let last_to_go = times.len() - PRODUCERS_KEPT - 1;
        let cutoff = *times.select_nth_unstable(last_to_go).1;
        logs.for_each(|log| log.forget_producers(cutoff));
        self.add(PRODUCERS_KEPT);
    }
}
