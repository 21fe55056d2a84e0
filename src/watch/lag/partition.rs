//! Follows one group on one partition: its commit, how long records wait for it, and its backlog.

use std::time::Duration;

use super::{
    Age, Began, Lag, PartitionView, Probed, Rates, Series, Thresholds, Verdict,
    logs::Log,
    progress::{Progress, Step},
    retention::Exposure,
    trend::{Sample, Trend},
    wait::{Ending, Wait, is_overdue},
};
use crate::common::model::{Bounds, Offset, Timestamp, TopicPartition, Unknown};

/// So few records are just in flight.
pub const IN_FLIGHT_RECORDS: f32 = 10.0;
/// A step is a leap at this many times what the consumer's pace would explain.
const LEAP_FACTOR: f32 = 20.0;

#[derive(Clone, Debug)]
pub struct PartitionTrack {
    pub partition: TopicPartition,
    pub series: Series,
    pub progress: Progress,
    pub wait: Wait,
    pub trend: Trend,
    pub exposure: Exposure,
    /// The records that its last commit certainly left unread.
    pub backlog: Option<f32>,
    pub verdict: Verdict,
    /// It stands still while other partitions of the group advance.
    pub is_alone: bool,
    /// It stands still because its owner is busy with older records of another partition.
    pub is_queued: bool,
    /// The log end at the poll before, if that poll saw it.
    last_end: Option<Offset>,
    last_known: Option<(u64, Timestamp)>,
}

/// The poll that is being analysed.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub now: Timestamp,
    /// The usual time between polls.
    pub interval: Duration,
    /// The time since the poll before; or zero if the cluster, or lagtop, was away.
    pub watched: Duration,
    pub thresholds: &'a Thresholds,
}

/// What the poll says about the partition.
pub struct Sighting<'a> {
    pub committed: Option<Offset>,
    /// Set for a share group: the broker's count, if it gave one.
    pub share_lag: Option<Option<u64>>,
    pub bounds: Result<Bounds, Unknown>,
    pub probed: Option<&'a Probed>,
    pub log: Option<&'a mut Log>,
    pub has_members: bool,
    pub moved_by_hand: bool,
}

/// What the commit did since the poll before.
#[derive(Clone, Copy)]
pub struct Movement {
    pub step: Step,
    /// How far it went back, or forward faster than it can have been read. Zero for neither.
    pub leap: i64,
}

impl PartitionTrack {
    pub fn new(partition: TopicPartition, series: Series) -> Self {
        Self {
            partition,
            series,
            progress: Progress::default(),
            wait: Wait::default(),
            trend: Trend::default(),
            exposure: Exposure::default(),
            backlog: None,
            verdict: Verdict::Unknown,
            is_alone: false,
            is_queued: false,
            last_end: None,
            last_known: None,
        }
    }

    /// Starts the row with what can be measured. Its verdict needs the other rows.
    pub fn measure(&mut self, sighting: Sighting, moment: Moment) -> (PartitionView, Movement) {
        let Sighting { probed, log, .. } = sighting;
        let now = moment.now;
        let committed = sighting.committed.filter(|offset| *offset >= 0);
        let markers_from = probed.and_then(|probed| probed.markers_from);
        let lag = Lag::of(committed, sighting.bounds.clone(), markers_from);
        let is_unchecked = committed < probed.and_then(|probed| probed.unchecked_below);
        let lag = if is_unchecked { lag.unchecked() } else { lag };
        let lag = match sighting.share_lag {
            Some(counted) => lag.of_share_group(counted),
            None => lag,
        };
        let bounds = sighting.bounds.ok();
        let produced = log.as_ref().and_then(|log| log.produced_per_second());
        let age = match (lag.records(), committed.zip(bounds)) {
            (Some(0), _) => Some(Age::Exact(Duration::ZERO)),
            (Some(_), Some((committed, bounds))) => {
                let first_unread = committed.max(bounds.start);
                let stamp = probed.and_then(|probed| probed.times.get(&first_unread));
                log.and_then(|log| log.age_of(first_unread, stamp.copied(), now))
            }
            _ => None,
        };
        let mut row = PartitionView {
            partition: self.partition.clone(),
            bounds,
            committed,
            position: None,
            last_known: (self.last_known)
                .filter(|_| matches!(lag, Lag::Unknown(_)))
                .map(Box::new),
            compacted: false,
            no_longer_read: false,
            owner: None,
            verdict: self.verdict,
            waiting_since: None,
            is_queued: false,
            rates: Rates {
                produced: produced.filter(|_| bounds.is_some()),
                consumed: None,
            },
            lag,
            age,
            catch_up: None,
            last_advance: None,
            loses_data_in: None,
            series: self.series,
        };
        let movement = self.follow(&row, sighting.moved_by_hand, moment);
        if let Some((bounds, commit)) = bounds.zip(committed) {
            (self.exposure).update(bounds.start, commit, sighting.has_members, now);
        }
        self.fill_in(&mut row, moment);
        (row, movement)
    }

    /// Adds to the row what has been learnt over time.
    pub fn fill_in(&mut self, row: &mut PartitionView, moment: Moment) {
        if let Some(age) = row.age {
            self.wait.backdate(age, moment.now);
        }
        row.last_advance = row.last_advance.max(self.progress.advance(0));
        if let Some(records) = row.lag.records() {
            self.last_known = Some((records, moment.now));
            row.waiting_since = self.wait.began().map(|began| began.at);
            row.rates.consumed = match self.is_overdue(moment.thresholds.stalled_after) {
                true => Some(0.0),
                false => self.progress.per_second(),
            };
        }
    }

    fn follow(&mut self, row: &PartitionView, moved_by_hand: bool, moment: Moment) -> Movement {
        let (now, thresholds) = (moment.now, moment.thresholds);
        let end = row.bounds.map(|bounds| bounds.end);
        let was_seen = self.last_known.is_some() || self.last_end.is_some();
        let last_end = std::mem::replace(&mut self.last_end, end);
        let last_end = last_end.filter(|_| !moment.watched.is_zero());
        if end.is_none() {
            let step = Step::Still;
            return Movement { step, leap: 0 };
        }
        let lag = row.lag.records().unwrap_or(0);
        let leap = match moved_by_hand {
            true => 0,
            false => self.leap_to(row.committed, row.rates.produced, now, thresholds),
        };
        let step = (self.progress).update(now, row.committed, lag > 0, moved_by_hand || leap != 0);
        match step {
            Step::Still if last_end.is_some() => self.wait.lengthen(moment.watched),
            Step::Still => {}
            Step::Jumped => {
                self.backlog = None;
                self.wait.cancel();
                if was_seen {
                    self.trend.restart();
                    self.exposure = Exposure::default();
                }
            }
            Step::Advanced(distance) => {
                self.end_wait(distance, row.rates.produced, thresholds);
                if row.age.map(Age::duration) >= Some(thresholds.growing_after / 2) {
                    self.trend.give_head_start();
                }
                let commit = row.committed.unwrap_or(0);
                let left = |end: Offset| end.saturating_sub(commit).clamp(0, lag as i64) as f32;
                self.backlog = last_end.map(left);
                if let Some(least) = self.backlog {
                    let (at, most) = (now, lag as f32);
                    let age = row.age.filter(|age| !matches!(age, Age::AtLeast(_)));
                    let age = age.map(|age| age.duration().as_secs_f32());
                    let sample = Sample {
                        at,
                        commit,
                        least,
                        most,
                        age,
                    };
                    self.trend.add(sample, thresholds);
                }
            }
        }
        if lag == 0 {
            self.backlog = Some(0.0);
            self.wait.cancel();
            self.trend.restart();
        } else if last_end.is_some() {
            self.wait.begin(Began::exactly(now));
        } else {
            self.wait.begin(Began::at_least(now));
        }
        Movement { step, leap }
    }

    /// Its share of the group's backlog: that of its last commit, or of now if it has long been passed over.
    pub fn latest_sample(&self, row: &PartitionView, thresholds: &Thresholds) -> Option<Sample> {
        let (commit, least, most) = (row.committed?, self.backlog?, row.lag.records()? as f32);
        let sample = |least, most| Sample {
            commit,
            least,
            most,
            ..Sample::default()
        };
        if self.is_queued || (least > 0.0 && self.wait.length() > thresholds.growing_after) {
            let perhaps_read = row.rates.produced? * thresholds.stalled_after.as_secs_f32();
            return Some(Sample {
                age: row.age.map(|age| age.duration().as_secs_f32()),
                ..sample(least.max(most - perhaps_read), most)
            });
        }
        let unsampled = sample(least, if least > 0.0 { most } else { 0.0 });
        Some(self.trend.latest().copied().unwrap_or(unsampled))
    }

    /// A commit has covered `distance` more offsets.
    pub fn end_wait(&mut self, distance: u64, produced: Option<f32>, thresholds: &Thresholds) {
        let stalled = self.verdict == Verdict::Stalled
            || (!self.is_queued && self.is_overdue(thresholds.group_stalled_after));
        // How long those records took to arrive.
        let covered =
            produced.and_then(|it| Duration::try_from_secs_f32(distance as f32 / it).ok());
        if let Some(covered) = covered.filter(|_| !stalled && self.wait.has_unknown_start()) {
            (self.wait).guess_first(covered.min(thresholds.group_stalled_after));
        }
        self.wait.end(Ending {
            stalled,
            alone: self.is_alone,
            cleared: covered.is_some_and(|covered| covered >= self.wait.length() / 2),
        });
        if stalled {
            self.trend.restart();
            self.progress.forget_pace();
        }
    }

    pub fn leap_to(
        &self,
        commit: Option<Offset>,
        produced: Option<f32>,
        now: Timestamp,
        thresholds: &Thresholds,
    ) -> i64 {
        let Some((old, new)) = self.progress.offset().zip(commit) else {
            return 0;
        };
        let distance = new.saturating_sub(old);
        // A consumer that keeps up may well read a burst at once. One with a backlog has shown its limit.
        let is_too_fast = || {
            let since = now.since(self.progress.advance(0)?).as_secs_f32();
            // A partition that was passed over may get its turn at any pace that the traffic calls for.
            let pace = self.progress.per_second()?.max(produced.unwrap_or(0.0));
            let explained = pace * since * LEAP_FACTOR;
            let skipped = (distance as f32).min(self.backlog?);
            Some(skipped > explained.max(thresholds.min_growth as f32))
        };
        match distance {
            0 => 0,
            _ if (distance as f32) < -IN_FLIGHT_RECORDS || is_too_fast() == Some(true) => distance,
            _ => 0,
        }
    }

    fn is_overdue(&self, at_least: Duration) -> bool {
        self.wait.began().is_some() && is_overdue(self.wait.length(), self.wait.usual(), at_least)
    }
}
