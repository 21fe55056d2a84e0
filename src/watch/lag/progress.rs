//! How an offset advances. Commits and log starts move in steps, so they are measured from step to step.

use std::time::Duration;

use crate::common::model::{Offset, Timestamp};

/// A rate that forgets the past over about this many seconds.
const MEMORY_SECONDS: f32 = 15.0;
/// What is left of an unusually long wait after each shorter one.
const WAIT_DECAY: f32 = 0.6;
/// A wait is overdue at this many times the usual one.
const OVERDUE_FACTOR: f32 = 2.5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Rate {
    count: f32,
    seconds: f32,
}

impl Rate {
    pub fn add(&mut self, count: u64, over: Duration) {
        let seconds = over.as_secs_f32();
        let kept = (-seconds / MEMORY_SECONDS).exp();
        self.count = self.count * kept + count as f32;
        self.seconds = self.seconds * kept + seconds;
    }

    pub fn per_second(&self) -> Option<f32> {
        (self.seconds > 0.0).then(|| self.count / self.seconds)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    offset: Option<Offset>,
    /// The last three advances, newest first; the default where there were fewer.
    advances: [Timestamp; 3],
    /// `None` until a step has been seen whole: the first one began before anyone looked.
    measured_from: Option<Timestamp>,
    waiting_since: Option<Timestamp>,
    usual_wait_seconds: f32,
    rate: Rate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Still,
    Advanced,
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
        let (step, distance) = match (std::mem::replace(&mut self.offset, offset), offset) {
            (old, new) if old == new => (Step::Still, 0),
            (Some(old), Some(new)) if new > old && !moved_by_hand => {
                (Step::Advanced, new.abs_diff(old))
            }
            _ => (Step::Jumped, 0),
        };
        if step == Step::Advanced {
            self.advances = [now, self.advances[0], self.advances[1]];
            self.usual_wait_seconds = self
                .waited(now)
                .as_secs_f32()
                .max(self.usual_wait_seconds * WAIT_DECAY);
        }
        if step == Step::Jumped {
            self.measured_from = None;
        }
        if step == Step::Advanced || !has_work {
            if let Some(from) = self.measured_from {
                self.rate.add(distance, now.since(from));
            }
            self.measured_from = Some(now);
        }
        if step != Step::Still || !has_work {
            self.waiting_since = None;
        }
        if has_work {
            self.waiting_since.get_or_insert(now);
        }
        step
    }

    /// Forgets the wait and the pace, after a time in which nobody could have made progress.
    pub fn restart(&mut self) {
        (self.waiting_since, self.measured_from) = (None, None);
        self.forget_pace();
    }

    pub fn forget_pace(&mut self) {
        self.rate = Rate::default();
    }

    pub fn waiting_since(&self) -> Option<Timestamp> {
        self.waiting_since
    }

    pub fn waited(&self, now: Timestamp) -> Duration {
        self.waiting_since
            .map_or(Duration::ZERO, |since| now.since(since))
    }

    pub fn usual_wait(&self) -> Duration {
        Duration::from_secs_f32(self.usual_wait_seconds)
    }

    /// Whether it has waited for `at_least`, and much longer than it usually does.
    pub fn is_overdue(&self, now: Timestamp, at_least: Duration) -> bool {
        let waited = self.waited(now);
        self.waiting_since.is_some()
            && waited >= at_least
            && waited.as_secs_f32() >= self.usual_wait_seconds * OVERDUE_FACTOR
    }

    /// When it advanced, counting back from 0 for the latest time.
    pub fn advance(&self, back: usize) -> Option<Timestamp> {
        Some(self.advances[back]).filter(|time| *time != Timestamp::default())
    }

    pub fn per_second(&self) -> Option<f32> {
        self.rate.per_second()
    }
}
