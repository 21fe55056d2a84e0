//! Commits that went back, or forward further than the consumer can have read.

use std::time::Duration;

use lagtop_common::model::Timestamp;

use super::{GroupView, Leap};

/// The partitions of one reset are committed within this time.
const AT_ONCE: Duration = Duration::from_secs(10);
const MAX_KEPT: usize = 8;
/// A jump that is smaller, or on few partitions, may be a consumer that caught up at once.
const SURE_JUMP: u64 = 1_000;

impl Leap {
    /// Whether it went so far forward that someone should look for records that were not handled.
    pub fn may_have_skipped(&self, group: &GroupView, min_growth: u64) -> bool {
        let least = if self.is_doubtful {
            min_growth
        } else {
            SURE_JUMP
        };
        let read = group.partitions.iter().filter(|row| !row.no_longer_read);
        u64::try_from(self.by).is_ok_and(|by| by >= least) && self.partitions * 2 >= read.count()
    }
}

/// A group's latest leaps, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Leaps(pub Vec<Leap>);

impl Leaps {
    /// One partition's commit leapt `by` so many offsets.
    pub fn add(&mut self, at: Timestamp, by: i64, is_doubtful: bool) {
        let is_same = |it: &&mut Leap| at.since(it.at) <= AT_ONCE && (it.by < 0) == (by < 0);
        match self.0.iter_mut().rfind(is_same) {
            Some(leap) => {
                (leap.by, leap.partitions) = (leap.by.saturating_add(by), leap.partitions + 1)
            }
            None => self.0.push(Leap {
                at,
                by,
                partitions: 1,
                is_doubtful,
            }),
        }
        self.0.drain(..self.0.len().saturating_sub(MAX_KEPT));
    }
}
