//! Whether lag keeps rising. Lag is a sawtooth, so the trend follows its lowest point in each period.

use std::time::Duration;

use crate::common::model::Timestamp;

/// Lag must rise from each of this many periods to the next, which a burst does not do.
const RISES: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Trend {
    /// Oldest first; only the last `filled` are real.
    floors: [f32; RISES + 1],
    filled: u8,
    growing: bool,
    period: Option<Period>,
}

#[derive(Clone, Copy, Debug)]
struct Period {
    began: Timestamp,
    floor: f32,
    saw_commit: bool,
}

impl Trend {
    /// A rise of less than `noise` over the `window` does not count.
    pub fn update(
        &mut self,
        now: Timestamp,
        lag: u64,
        committed: bool,
        window: Duration,
        noise: f32,
    ) {
        let period = self.period.get_or_insert(Period {
            began: now,
            floor: f32::INFINITY,
            saw_commit: false,
        });
        period.floor = period.floor.min(lag as f32);
        period.saw_commit |= committed;
        self.growing &= lag as f32 >= noise;
        // A period without a commit has not seen the sawtooth's low point yet.
        if !period.saw_commit || now.since(period.began) < window / RISES as u32 {
            return;
        }
        self.floors.rotate_left(1);
        self.floors[RISES] = period.floor;
        *period = Period {
            began: now,
            floor: f32::INFINITY,
            saw_commit: false,
        };
        self.filled = self.filled.saturating_add(1);
        self.growing = if self.growing {
            self.floors[RISES] > self.floors[RISES - 2]
        } else {
            self.rises_throughout(noise)
        };
    }

    fn rises_throughout(&self, noise: f32) -> bool {
        let rise = self.floors[RISES] - self.floors[0];
        let fair_share = rise / RISES as f32 / 4.0;
        usize::from(self.filled) > RISES
            && rise >= noise
            && self
                .floors
                .windows(2)
                .all(|pair| pair[1] - pair[0] > fair_share)
    }

    pub fn is_growing(&self) -> bool {
        self.growing
    }
}
