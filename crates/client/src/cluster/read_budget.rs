//! Bounds the memory that the answers of one [`Cluster::read`](super::Cluster::read) hold, over all its
//! partitions and brokers. A single key or value keeps its whole batch in memory, as it was expanded.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lagtop_common::{format::batch::Decoded, model::Unknown};

use super::{Fetched, Read};

const MAX_HELD_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct ReadBudget {
    held_bytes: AtomicUsize,
}

impl ReadBudget {
    /// The answer to the reads that come after the budget is spent.
    pub const SPENT: &str = "too much was asked for at once; read fewer partitions";

    /// Whether a read failed only for want of budget, and can be asked for again.
    pub fn is_cause_of(why: &Unknown) -> bool {
        matches!(why, Unknown::Unavailable(why) if **why == *Self::SPENT)
    }

    pub fn is_spent(&self) -> bool {
        self.held_bytes.load(Relaxed) >= MAX_HELD_BYTES
    }

    /// `bytes` is the size that `decoded` was transferred in.
    pub fn keep(&self, read: &Read, mut decoded: Decoded, bytes: usize) -> Fetched {
        if !read.with_contents {
            decoded.records.iter_mut().for_each(|it| it.drop_contents());
        } else if !decoded.records.is_empty() {
            (self.held_bytes).fetch_add(bytes + decoded.expanded_bytes, Relaxed);
        }
        Fetched {
            records: decoded.records,
            next: decoded.next,
            bytes,
        }
    }
}
