//! How long records have waited for a commit, and how long they usually do.
//!
//! Only time in which the commit was seen to stand still counts, so neither the poll interval nor an
//! outage lengthens a wait. A stall is not a habit, and is not learnt as one.

use std::time::Duration;

use super::{Age, Began, Bound};
use crate::common::model::Timestamp;

/// What is left of an unusually long wait after each shorter one.
const DECAY: f32 = 0.8;
/// A wait is overdue at this many times the usual one.
pub const OVERDUE_FACTOR: f32 = 2.5;

#[derive(Clone, Debug, Default)]
pub struct Wait {
    /// `None` while nothing waits.
    began: Option<Began>,
    /// Since when the commit has been where it is, if the cluster's past tells.
    still_since: Option<Began>,
    seconds: f32,
    usual_seconds: Option<f32>,
    /// The last wait looked like a stall, and ended as a slow committer's does.
    may_be_a_habit: bool,
}

/// How a wait ended.
#[derive(Clone, Copy)]
pub struct Ending {
    /// It had gone on for long enough to be called a stall.
    pub stalled: bool,
    /// Other partitions were committed meanwhile.
    pub alone: bool,
    /// The commit covered what had waited, rather than a few records.
    pub cleared: bool,
}

impl Wait {
    pub fn begin(&mut self, began: Began) {
        self.began.get_or_insert(began);
    }

    pub fn lengthen(&mut self, by: Duration) {
        if self.began.is_some() {
            self.seconds += by.as_secs_f32();
        }
    }

    /// Nothing waits any more, and there is nothing to learn from that.
    pub fn cancel(&mut self) {
        (self.began, self.still_since, self.seconds) = (None, None, 0.0);
    }

    /// A commit has ended the wait.
    pub fn end(&mut self, ending: Ending) {
        let looks_slow = ending.stalled && ending.cleared;
        let is_repeated = std::mem::replace(&mut self.may_be_a_habit, looks_slow);
        let is_all_that_is_known = self.usual_seconds.is_none() && !ending.alone;
        if !ending.stalled || (looks_slow && (is_repeated || is_all_that_is_known)) {
            let remembered = self.usual_seconds.unwrap_or(0.0) * DECAY;
            self.usual_seconds = Some(self.seconds.max(remembered));
        }
        self.cancel();
    }

    /// The first wait began before anyone looked; this is how long it must have been.
    pub fn guess_first(&mut self, length: Duration) {
        if self.usual_seconds.is_none() {
            self.seconds = self.seconds.max(length.as_secs_f32());
        }
    }

    pub fn recall_habit(&mut self, replayed: &Self) {
        self.usual_seconds = replayed.usual_seconds.or(self.usual_seconds);
    }

    pub fn set_still_since(&mut self, since: Began) {
        self.still_since = Some(since);
    }

    /// Moves the beginning back to when the commit stopped or its next record came, whichever was later.
    pub fn backdate(&mut self, age: Age, now: Timestamp) {
        let (Some(still), Some(began)) = (self.still_since, &mut self.began) else {
            return;
        };
        let arrival = age.began(now);
        let earlier = if arrival.at > still.at {
            arrival
        } else {
            still
        };
        if earlier.at < began.at || (began.bound != Bound::Exact && earlier.bound == Bound::Exact) {
            self.seconds += (began.at.0 - earlier.at.0) as f32 / 1_000.0;
            *began = earlier;
        }
    }

    pub fn began(&self) -> Option<Began> {
        self.began
    }

    /// Whether the wait was under way when watching began, and the past has not said for how long.
    pub fn has_unknown_start(&self) -> bool {
        self.still_since.is_none() && self.began.is_some_and(|it| it.bound == Bound::AtLeast)
    }

    pub fn length(&self) -> Duration {
        Duration::try_from_secs_f32(self.seconds).unwrap_or_default()
    }

    pub fn usual(&self) -> Duration {
        Duration::try_from_secs_f32(self.usual_seconds.unwrap_or(0.0)).unwrap_or_default()
    }
}

/// Whether a wait of this `length` has lasted `at_least`, and much longer than the `usual` one.
pub fn is_overdue(length: Duration, usual: Duration, at_least: Duration) -> bool {
    length >= at_least && length.as_secs_f32() >= usual.as_secs_f32() * OVERDUE_FACTOR
}
