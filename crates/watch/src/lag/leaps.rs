//! Commits that went back, or forward further than the consumer can have read.

use std::time::Duration;

use lagtop_common::model::Timestamp;

use super::Leap;

/// The partitions of one reset are committed within this time.
const AT_ONCE: Duration = Duration::from_secs(10);
const MAX_KEPT: usize = 8;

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
