//! Whether retention has deleted records that a group has not read, or is about to.

use std::time::Duration;

use lagtop_common::model::{Offset, Timestamp};
use serde::{Deserialize, Serialize};

use super::{CatchUp, PartitionView, Verdict, group::Moment};

/// The log start closes in on a commit only if it moves this many times as fast.
const CLOSING_FACTOR: f32 = 1.5;
/// Kafka's default `segment.ms`. A record that has outlived retention by more has a stamp that retention does not go by.
const SEGMENT_SPAN: Duration = Duration::from_hours(7 * 24);

/// How a partition's oldest records go.
#[derive(Clone, Copy)]
pub struct Deletion {
    pub retention: Option<Duration>,
    pub per_second: Option<f32>,
}

/// Follows the log start against one group's commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exposure {
    /// The log start, and the commit when the start was first seen there.
    last: Option<(Offset, Offset)>,
    last_lost: Option<Timestamp>,
    /// The start follows the commit and never passes it: Kafka Streams deletes what it has read.
    is_trimmed: bool,
}

impl Exposure {
    pub fn update(&mut self, start: Offset, commit: Offset, has_members: bool, now: Timestamp) {
        if self.last.is_some_and(|(known, _)| known == start) {
            return;
        }
        let last = self.last.replace((start, commit));
        self.is_trimmed = last.is_some_and(|(_, earlier)| (earlier..=commit).contains(&start));
        // A stopped group that is first seen behind the start may have been so for months.
        // One offset may have been a transaction marker.
        if commit < start.saturating_sub(1) && (last.is_some() || has_members) {
            self.last_lost = Some(now);
        }
    }

    pub fn is_losing(&self, row: &PartitionView, moment: Moment) -> bool {
        // Segments are deleted far apart; and a consumer that was overtaken jumps, and is overtaken again.
        let lingers = match row.lag.lost() {
            Some(1..) => moment.thresholds.retention_warning,
            _ => moment.thresholds.growing_after(),
        };
        let is_read = row.lag.records().is_some() && !row.no_longer_read;
        is_read && (self.last_lost).is_some_and(|lost| moment.now.since(lost) <= lingers)
    }

    /// How soon retention may delete a record that the group has not read, once that is worth a warning.
    pub fn countdown(
        &self,
        row: &PartitionView,
        deletion: Deletion,
        moment: Moment,
    ) -> Option<Duration> {
        if row.no_longer_read || matches!(row.verdict, Verdict::CaughtUp | Verdict::LosingData) {
            return None;
        }
        let by_time = deletion
            .retention
            .zip(row.age(moment.now))
            .filter(|(retention, age)| age.duration() > *retention / 2)
            .filter(|(retention, age)| age.duration().saturating_sub(*retention) <= SEGMENT_SPAN)
            .map(|(retention, age)| retention.saturating_sub(age.duration()));
        let by_size = || {
            let falling_behind = matches!(
                row.verdict,
                Verdict::Stalled
                    | Verdict::NoConsumers
                    | Verdict::Growing
                    | Verdict::Late
                    | Verdict::Unknown
            );
            let (deleted, consumed) = (deletion.per_second?, row.rates.consumed.unwrap_or(0.0));
            let margin = row.committed?.saturating_sub(row.bounds?.start).max(0) as f32;
            let closes_in = !self.is_trimmed && deleted > consumed * CLOSING_FACTOR;
            Duration::try_from_secs_f32(margin / (deleted - consumed))
                .ok()
                .filter(|_| falling_behind && closes_in)
        };
        let left = by_time.into_iter().chain(by_size()).min()?;
        let in_time = matches!(row.catch_up, Some(CatchUp::In(needed)) if needed < left);
        (left <= moment.thresholds.retention_warning && !in_time).then_some(left)
    }
}
