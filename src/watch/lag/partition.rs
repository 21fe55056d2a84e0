//! Follows one group on one partition, and judges it.

use std::time::Duration;

use super::{
    Age, CatchUp, Lag, PartitionView, Probed, Rates, Series, Thresholds, Verdict,
    logs::Log,
    progress::{Progress, Step},
    trend::Trend,
};
use crate::common::model::{Bounds, Offset, Timestamp, TopicPartition, Unknown};

/// So few records, for so short a time, are just in flight.
const IN_FLIGHT_RECORDS: f32 = 10.0;

#[derive(Clone, Debug)]
pub struct PartitionTrack {
    pub partition: TopicPartition,
    pub series: Series,
    pub progress: Progress,
    trend: Trend,
    last_known: Option<(u64, Timestamp)>,
    last_lost: Option<Timestamp>,
    verdict: Verdict,
}

/// The poll that is being analysed.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub now: Timestamp,
    /// The usual time between polls.
    pub interval: Duration,
    pub thresholds: &'a Thresholds,
}

impl Moment<'_> {
    /// How much lag can seem to rise because polls and commits drift past each other.
    pub fn noise(&self, produced_per_second: Option<f32>) -> f32 {
        (produced_per_second.unwrap_or(0.0) * self.interval.as_secs_f32() * 1.5)
            .max(self.thresholds.min_growth as f32)
    }
}

/// What the poll says about the partition.
pub struct Sighting<'a> {
    pub committed: Option<Offset>,
    pub bounds: Result<Bounds, Unknown>,
    pub probed: Option<&'a Probed>,
    pub log: Option<&'a mut Log>,
    pub moved_by_hand: bool,
}

/// What the rest of the group says about the partition.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub deserted: bool,
    pub storm: bool,
    /// Some partition of the group has advanced three times since this time.
    pub busy_since: Option<Timestamp>,
}

impl PartitionTrack {
    pub fn new(partition: TopicPartition, series: Series) -> Self {
        Self {
            partition,
            series,
            progress: Progress::default(),
            trend: Trend::default(),
            last_known: None,
            last_lost: None,
            verdict: Verdict::Unknown,
        }
    }

    /// Starts the row with what can be measured; [`Self::judge`] completes it.
    pub fn measure(&mut self, sighting: Sighting, moment: Moment) -> (PartitionView, Step) {
        let Sighting {
            committed,
            bounds,
            probed,
            log,
            moved_by_hand,
        } = sighting;
        let now = moment.now;
        let committed = committed.filter(|offset| *offset >= 0);
        let lag = Lag::of(
            committed,
            bounds.clone(),
            probed.and_then(|probed| probed.markers_from),
        );
        let is_unchecked = committed < probed.and_then(|probed| probed.unchecked_below);
        let lag = if is_unchecked { lag.unchecked() } else { lag };
        let bounds = bounds.ok();
        let produced = log
            .as_ref()
            .and_then(|log| log.produced_per_second())
            .filter(|_| bounds.is_some());

        let step = self.follow(committed, &lag, moved_by_hand, moment);
        if let Some(records) = lag.records() {
            self.last_known = Some((records, now));
            self.trend.update(
                now,
                records,
                step == Step::Advanced,
                moment.thresholds.growing_after,
                moment.noise(produced),
            );
        }
        if matches!(lag, Lag::BehindRetention { .. }) {
            self.last_lost = Some(now);
        }
        let age = match (lag.records(), committed.zip(bounds)) {
            (Some(0), _) => Some(Age::Exact(Duration::ZERO)),
            (Some(_), Some((committed, bounds))) => {
                let first_unread = committed.max(bounds.start);
                let estimate = log.and_then(|log| log.age_of(first_unread, now));
                let stamped = probed.and_then(|probed| probed.times.get(&first_unread));
                stamped
                    .map(|time| Age::Exact(now.since(*time)))
                    .or(estimate)
            }
            _ => None,
        };
        let consumed = if self
            .progress
            .is_overdue(now, moment.thresholds.stalled_after)
        {
            Some(0.0)
        } else {
            self.progress.per_second()
        };
        let row = PartitionView {
            partition: self.partition.clone(),
            bounds,
            committed,
            position: None,
            last_known: self
                .last_known
                .filter(|_| matches!(lag, Lag::Unknown(_)))
                .map(Box::new),
            compacted: false,
            no_longer_read: false,
            owner: None,
            verdict: self.verdict,
            waiting_since: self.progress.waiting_since(),
            rates: Rates {
                produced,
                consumed: consumed.filter(|_| lag.records().is_some()),
            },
            lag,
            age,
            catch_up: None,
            last_commit: self.progress.advance(0),
            loses_data_in: None,
            series: self.series,
        };
        (row, step)
    }

    fn follow(
        &mut self,
        committed: Option<Offset>,
        lag: &Lag,
        moved_by_hand: bool,
        moment: Moment,
    ) -> Step {
        if matches!(lag, Lag::Unknown(_)) {
            self.restart();
            return Step::Still;
        }
        let has_work = lag.records().is_some_and(|records| records > 0);
        let step = self
            .progress
            .update(moment.now, committed, has_work, moved_by_hand);
        if step == Step::Jumped {
            (self.trend, self.last_lost) = (Trend::default(), None);
        } else if step == Step::Advanced && self.verdict == Verdict::Stalled {
            self.trend = Trend::default();
            self.progress.forget_pace();
        }
        step
    }

    /// Forgets the wait and the trend, after a time in which nobody could have made progress.
    pub fn restart(&mut self) {
        self.progress.restart();
        self.trend = Trend::default();
    }

    pub fn judge(&mut self, row: &mut PartitionView, around: Surroundings, moment: Moment) {
        self.verdict = self.verdict_for(row, around, moment);
        row.verdict = self.verdict;
        row.catch_up = match self.verdict {
            Verdict::Unknown => None,
            Verdict::CaughtUp => Some(CatchUp::Done),
            _ => catch_up(row, self.verdict == Verdict::Draining),
        };
    }

    fn verdict_for(&self, row: &PartitionView, around: Surroundings, moment: Moment) -> Verdict {
        let Moment {
            now, thresholds, ..
        } = moment;
        let Some(lag) = row.lag.records().filter(|_| !row.no_longer_read) else {
            return Verdict::Unknown;
        };
        // A consumer that retention overtakes jumps ahead and is overtaken again, so the verdict lingers.
        if self
            .last_lost
            .is_some_and(|lost| now.since(lost) <= thresholds.growing_after)
        {
            return Verdict::LosingData;
        }
        if lag == 0 {
            return Verdict::CaughtUp;
        }
        if around.deserted {
            return Verdict::NoConsumers;
        }
        if self.progress.is_overdue(now, thresholds.stalled_after) {
            // One last offset that could not be read may well be a transaction marker.
            let is_a_record = lag > 1 || matches!(row.age, Some(Age::Exact(_)));
            let siblings_advance = around.busy_since >= self.progress.waiting_since();
            let long_enough =
                !around.storm && self.progress.waited(now) >= thresholds.group_stalled_after;
            return if is_a_record && (siblings_advance || long_enough) {
                Verdict::Stalled
            } else {
                Verdict::Unknown
            };
        }
        if self.trend.is_growing() {
            return Verdict::Growing;
        }
        healthy_verdict(
            self.verdict,
            lag,
            row.rates,
            self.progress.usual_wait() + moment.interval * 2,
        )
    }
}

/// Tells caught up, draining and steady apart. Each is harder to enter than to keep, so none flickers.
pub fn healthy_verdict(
    previous: Verdict,
    lag: u64,
    rates: Rates,
    commit_cycle: Duration,
) -> Verdict {
    let (Some(produced), Some(consumed)) = (rates.produced, rates.consumed) else {
        return if previous == Verdict::CaughtUp && lag as f32 <= IN_FLIGHT_RECORDS {
            previous
        } else {
            Verdict::Unknown
        };
    };
    let in_flight = (produced.min(consumed) * commit_cycle.as_secs_f32()).max(IN_FLIGHT_RECORDS);
    if lag as f32
        <= in_flight
            * if previous == Verdict::CaughtUp {
                3.0
            } else {
                1.0
            }
    {
        Verdict::CaughtUp
    } else if consumed
        > produced
            * if previous == Verdict::Draining {
                1.0
            } else {
                1.2
            }
    {
        Verdict::Draining
    } else {
        Verdict::Steady
    }
}

fn catch_up(row: &PartitionView, draining: bool) -> Option<CatchUp> {
    if !draining {
        return Some(CatchUp::Never);
    }
    let gain = row.rates.consumed? - row.rates.produced?;
    Duration::try_from_secs_f32(row.lag.records()? as f32 / gain)
        .ok()
        .map(CatchUp::In)
}

/// How a partition's oldest records go.
#[derive(Clone, Copy)]
pub struct Deletion {
    pub retention: Option<Duration>,
    pub per_second: Option<f32>,
}

/// How soon retention may delete a record that the group has not read, once that is worth a warning.
pub fn loses_data_in(
    row: &PartitionView,
    deletion: Deletion,
    thresholds: &Thresholds,
) -> Option<Duration> {
    if row.no_longer_read || matches!(row.verdict, Verdict::CaughtUp | Verdict::LosingData) {
        return None;
    }
    let by_time = deletion
        .retention
        .zip(row.age)
        .filter(|(retention, age)| age.duration() > *retention / 2)
        .map(|(retention, age)| retention.saturating_sub(age.duration()));
    let by_size = || {
        // Kafka Streams deletes what it has read, so a log start close behind a moving commit is no danger.
        let falling_behind = matches!(
            row.verdict,
            Verdict::Stalled | Verdict::NoConsumers | Verdict::Growing
        );
        let (deleted, consumed) = (deletion.per_second?, row.rates.consumed.unwrap_or(0.0));
        let margin = row.committed?.abs_diff(row.bounds?.start) as f32;
        Duration::try_from_secs_f32(margin / (deleted - consumed))
            .ok()
            .filter(|_| falling_behind && deleted > consumed * 1.5)
    };
    let left = by_time.into_iter().chain(by_size()).min()?;
    let in_time = matches!(row.catch_up, Some(CatchUp::In(needed)) if needed < left);
    (left <= thresholds.retention_warning && !in_time).then_some(left)
}
