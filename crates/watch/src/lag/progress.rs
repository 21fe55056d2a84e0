//! How an offset advances. Commits and log starts move in steps, so they are measured from step to step.

use std::time::Duration;

use lagtop_common::model::{Offset, Timestamp};
use serde::{Deserialize, Serialize};

/// A rate that forgets the past over about this many seconds.
const MEMORY_SECONDS: f32 = 15.0;

/// A slow rate remembers this many records, however long ago they came. It has stopped when as many fail to come.
const MEMORY_RECORDS: f32 = 8.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rate {
    count: f32,
    seconds: f32,
    /// What would have come since the last record, at the rate of then.
    missed: f32,
}

impl Rate {
    pub fn add(&mut self, count: u64, over: Duration) {
        let seconds = over.as_secs_f32();
        let expected = self.per_second().unwrap_or(0.0) * seconds;
        self.missed = if count == 0 {
            self.missed + expected
        } else {
            0.0
        };
        let mut kept = (-seconds / MEMORY_SECONDS).exp();
        if self.missed < MEMORY_RECORDS && self.count > 0.0 {
            kept = kept.max((MEMORY_RECORDS / (self.count + count as f32)).min(1.0));
        }
        self.count = self.count * kept + count as f32;
        self.seconds = self.seconds * kept + seconds;
        if self.count < 0.5 {
            self.count = 0.0;
        }
    }

    pub fn per_second(&self) -> Option<f32> {
        (self.seconds > 0.0).then(|| self.count / self.seconds)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    offset: Option<Offset>,
    /// The last three advances, newest first; the default where there were fewer.
    advances: [Timestamp; 3],
    /// `None` until a step has been seen whole: the first one began before anyone looked.
    measured_from: Option<Timestamp>,
    rate: Rate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Still,
    /// By so many offsets.
    Advanced(u64),
    /// It appeared, went back, or was moved by an operator: that says nothing about its pace.
    Jumped,
}

impl Progress {
    /// `has_work` tells whether the offset has reason to move on.
    pub fn update(
        &mut self,
        now: Timestamp,
        offset: Option<Offset>,
        has_work: bool,
        moved_by_hand: bool,
    ) -> Step {
        let step = match (std::mem::replace(&mut self.offset, offset), offset) {
            (old, new) if old == new => Step::Still,
            (Some(old), Some(new)) if new > old && !moved_by_hand => {
                Step::Advanced(new.abs_diff(old))
            }
            _ => Step::Jumped,
        };
        match step {
            Step::Advanced(distance) => {
                self.advances = [now, self.advances[0], self.advances[1]];
                self.measure(distance, now);
            }
            Step::Jumped => self.measured_from = (!has_work).then_some(now),
            Step::Still if has_work || offset.is_none() => {}
            Step::Still => self.measure(0, now),
        }
        step
    }

    fn measure(&mut self, distance: u64, now: Timestamp) {
        if let Some(from) = self.measured_from.replace(now) {
            self.rate.add(distance, now.since(from));
        }
    }

    /// After a time that says nothing about the pace to come.
    pub fn forget_pace(&mut self) {
        self.rate = Rate::default();
    }

    pub fn offset(&self) -> Option<Offset> {
        self.offset
    }

    /// When it advanced, counting back from 0 for the latest time.
    pub fn advance(&self, back: usize) -> Option<Timestamp> {
        Some(self.advances[back]).filter(|time| *time != Timestamp::default())
    }

    pub fn per_second(&self) -> Option<f32> {
        self.rate.per_second()
    }
}
