//! The backlog that one commit left, within the bounds that polls give, and what two of them prove.

use crate::common::model::{Offset, Timestamp};

/// Records that arrive at random vary by the root of their number. A rise must be this many times that.
pub const DEVIATIONS: f32 = 3.0;

/// The backlog at one commit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub at: Timestamp,
    pub commit: Offset,
    /// Records known to have been there before the commit, and not covered by it.
    pub least: f32,
    pub most: f32,
    /// How long the oldest unread record had waited, in seconds, if that is known.
    pub age: Option<f32>,
}

impl Sample {
    pub fn middle(&self) -> f32 {
        self.least.midpoint(self.most)
    }

    pub fn seconds_since(&self, earlier: &Self) -> f32 {
        self.at.since(earlier.at).as_secs_f32()
    }

    /// Records a second by which the backlog has grown.
    pub fn pace_since(&self, earlier: &Self) -> f32 {
        (self.middle() - earlier.middle()) / self.seconds_since(earlier)
    }

    pub fn read_since(&self, earlier: &Self) -> f32 {
        self.commit.abs_diff(earlier.commit) as f32
    }

    pub fn arrived_since(&self, earlier: &Self) -> f32 {
        (self.read_since(earlier) + self.middle() - earlier.middle()).max(0.0)
    }

    /// The rise that neither the bounds nor chance can explain, if there is one.
    pub fn rise_since(&self, earlier: &Self) -> Option<f32> {
        let rise = self.least - earlier.most;
        (rise > DEVIATIONS * self.arrived_since(earlier).sqrt()).then_some(rise)
    }

    /// For a group's total.
    pub fn plus(self, other: Self) -> Self {
        Self {
            at: self.at.max(other.at),
            commit: self.commit.saturating_add(other.commit),
            least: self.least + other.least,
            most: self.most + other.most,
            age: self.age.into_iter().chain(other.age).reduce(f32::max),
        }
    }
}

/// How much the backlog strays from a straight line beyond what the bounds explain, as variance a second.
/// Most traffic is far less even than chance alone would make it.
pub fn unrest(stretch: &[Sample]) -> f32 {
    let [first, .., last] = stretch else {
        return 0.0;
    };
    let pace = last.pace_since(first);
    let strays = stretch.array_windows().map(|[earlier, later]| {
        let off = (later.pace_since(earlier) - pace) * later.seconds_since(earlier);
        let blur = (later.most - later.least).midpoint(earlier.most - earlier.least) / 2.0;
        (off.abs() - blur).max(0.0).powi(2)
    });
    strays.sum::<f32>() / last.seconds_since(first)
}
