//! Follows one group on one partition: since when its commit has stood, and when its oldest unread record came.

use std::time::Duration;

use lagtop_common::model::{Offset, Timestamp, TopicPartition};
use serde::{Deserialize, Serialize};

use super::{
    Began, Bound, Series, Thresholds, Verdict,
    logs::{Arrival, Ends},
    progress::{Progress, Step},
    retention::Exposure,
};

/// So few records are just in flight.
pub const IN_FLIGHT_RECORDS: u64 = 10;
/// What arrived this shortly before a commit may have been in the consumer's hands.
pub const IN_FLIGHT: Duration = Duration::from_secs(2);
/// A time that is known this well is exact: a little more than Kafka's usual commit interval.
pub const CLOSE_ENOUGH: Duration = Duration::from_secs(8);
/// A step is a leap at this many times what the consumer's pace would explain.
const LEAP_FACTOR: f32 = 20.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionTrack {
    #[serde(skip)]
    pub partition: TopicPartition,
    pub series: Series,
    /// An index into the group's members.
    pub owner: Option<u16>,
    /// The members no longer subscribe to its topic.
    pub is_dropped: bool,
    pub progress: Progress,
    pub exposure: Exposure,
    pub last_known: Option<(u64, Timestamp)>,
    /// The offsets that wait. `None` while that is not known.
    pub unread: Option<u64>,
    /// Of the oldest unread record. In a replay, it may lie ahead.
    pub oldest: Option<Arrival>,
    /// What its last commit left, beyond what was in flight.
    pub backlog: Option<u64>,
    /// Since when the commit has been where it is.
    pub still: Began,
    /// Until when its owner was busy with older records of other partitions.
    pub queued_until: Timestamp,
    pub is_behind_transaction: bool,
    /// When the oldest unread record is to be retried. Its wait counts from then.
    pub due: Option<Timestamp>,
    /// Some record of it has had such a time.
    pub is_delayed: bool,
    /// A repartition topic keeps its input's stamps, so a replay finds the input's records up to here waiting in both.
    pub relayed_to: Offset,
    /// The most records a second between two commits.
    pub fastest: f32,
    /// It had a backlog all the way to its last commit, so that step was as fast as it can go.
    was_flat_out: bool,
    pub stand: Stand,
    /// The trouble that it is in, as of the last moment that was judged.
    pub trouble: Option<Verdict>,
    /// This stand has been trouble for long enough to wake someone.
    pub is_outage: bool,
    /// The length of the stand before, if that was an outage which one commit cleared.
    pub last_outage: Option<Duration>,
    /// The longest part of this stand in which the cluster could not be seen.
    unseen: Duration,
    seen_at: Option<Timestamp>,
    end: Offset,
    /// The first offset that waits. It lies beyond the commit where markers follow that.
    first_unread: Offset,
}

/// How its present stand compares with the group's habit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stand {
    #[default]
    Brief,
    Usual,
    /// Longer than usual, or the usual is not known.
    Doubtful,
}

/// What a poll, or a moment of the past, shows of a partition.
pub struct Sighting<'a> {
    pub at: Timestamp,
    pub commit: Option<Offset>,
    pub start: Offset,
    pub end: Offset,
    /// `end` was read, and not interpolated.
    pub is_end_known: bool,
    /// The log end when the commit was made, at the least, if there is news of that.
    pub end_at_commit: Option<Offset>,
    /// Only markers are left, or the broker says that nothing is.
    pub is_all_read: bool,
    pub ends: Ends<'a>,
    /// Of the first record at or after the commit.
    pub stamp: Option<Timestamp>,
    pub due: Option<Timestamp>,
    /// Stamps have not been found to run behind.
    pub trusts_stamps: bool,
    /// The records came evenly, so an arrival between two distant log ends is known well enough.
    pub is_even: bool,
    pub coverage: Coverage,
    pub moved_by_hand: bool,
    pub produced: Option<f32>,
}

/// What is known of the time since the sighting before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// Any commit in it was made within so long before this sighting.
    Whole(Duration),
    /// Its commits were not read.
    Unread,
    /// The cluster could not be seen, and may have been down for the consumers too.
    Away,
}

/// What the commit did since the sighting before.
pub struct Movement {
    pub step: Step,
    /// How far it went back, or forward faster than it can have been read. Zero for neither.
    pub leap: i64,
    /// The records that came meanwhile.
    pub arrived: u64,
    /// The wait that it ended, if that was seen.
    pub ended: Option<Wait>,
}

pub struct Wait {
    /// From when on the commit could have moved; `None` if that is not known well enough to learn from.
    pub stood_since: Option<Timestamp>,
    pub first: Arrival,
}

impl PartitionTrack {
    pub fn new(partition: TopicPartition, series: Series) -> Self {
        Self {
            partition,
            series,
            owner: None,
            is_dropped: false,
            progress: Progress::default(),
            exposure: Exposure::default(),
            last_known: None,
            unread: None,
            oldest: None,
            backlog: None,
            still: Began::default(),
            queued_until: Timestamp::default(),
            is_behind_transaction: false,
            due: None,
            is_delayed: false,
            relayed_to: 0,
            fastest: 0.0,
            was_flat_out: false,
            stand: Stand::default(),
            trouble: None,
            is_outage: false,
            last_outage: None,
            unseen: Duration::ZERO,
            seen_at: None,
            end: 0,
            first_unread: 0,
        }
    }

    /// Forgets all but whose it is.
    pub fn restart(&mut self, series: Series) {
        *self = Self {
            owner: self.owner,
            is_dropped: self.is_dropped,
            ..Self::new(self.partition.clone(), series)
        };
    }

    /// `skips` is how many offsets beyond its commits the group has read.
    pub fn follow(&mut self, seen: &Sighting, skips: i64, thresholds: &Thresholds) -> Movement {
        let (at, last_seen) = (seen.at, self.seen_at.replace(seen.at));
        let last_end = std::mem::replace(&mut self.end, seen.end);
        let coverage = last_seen.map_or(Coverage::Unread, |_| seen.coverage);
        let leap = self.leap_to(seen, thresholds);
        let has_work = !seen.is_all_read
            && seen
                .commit
                .is_some_and(|at| at.saturating_add(skips) < seen.end);
        let step =
            (self.progress).update(at, seen.commit, has_work, seen.moved_by_hand || leap != 0);
        let ended = match (step, coverage) {
            (Step::Advanced(_), Coverage::Whole(blur)) => self.wait(seen, skips, blur),
            _ => None,
        };
        let last_advance = self.still.at;
        if step != Step::Still || last_seen.is_none() {
            self.still = match coverage {
                Coverage::Whole(_) => Began::exactly(at),
                Coverage::Unread | Coverage::Away => Began::at_least(at),
            };
            self.unseen = Duration::ZERO;
        } else if coverage == Coverage::Away {
            self.unseen = self.unseen.max(at.since(last_seen.unwrap_or(at)));
        }
        if step == Step::Jumped || last_seen.is_none() {
            // Without a commit, only what comes from now on is known to wait.
            self.first_unread = seen.commit.unwrap_or(seen.end);
            self.oldest = None;
            self.backlog = None;
        }
        self.find_oldest(seen, skips);
        if let Step::Advanced(_) = step {
            self.was_flat_out = self.backlog > Some(0);
            let is_prompt =
                |oldest: Arrival| at.since(oldest.at) <= IN_FLIGHT && oldest.is_bracketed();
            let left = |end: Offset| end.saturating_sub(self.first_unread).max(0) as u64;
            if self.oldest.is_none_or(is_prompt) {
                self.backlog = Some(0);
            } else if seen.end_at_commit.is_some() && at > last_advance {
                self.backlog = seen.end_at_commit.map(left);
            }
        }
        self.update_end(seen.end);
        Movement {
            step,
            leap,
            arrived: last_seen.map_or(0, |_| seen.end.saturating_sub(last_end).max(0) as u64),
            ended,
        }
    }

    pub fn update_end(&mut self, end: Offset) {
        let unread = end.saturating_sub(self.first_unread).max(0) as u64;
        self.unread = Some(unread);
        self.backlog = match self.oldest {
            None => Some(0),
            Some(_) => self.backlog.map(|backlog| backlog.min(unread)),
        };
    }

    fn find_oldest(&mut self, seen: &Sighting, skips: i64) {
        let commit = seen.commit.map_or(0, |commit| commit.saturating_add(skips));
        let read_to = if seen.is_all_read { seen.end } else { 0 };
        let first = (self.first_unread.max(commit).max(seen.start)).max(read_to);
        let is_same = std::mem::replace(&mut self.first_unread, first) == first;
        let stamp = seen
            .stamp
            .filter(|_| seen.trusts_stamps && (skips == 0 || first == seen.start));
        let found = seen
            .ends
            .arrival(first)
            .map(|by_ends| by_ends.stamped(stamp));
        // Log ends are thinned as they age, so the first bracket is often the narrowest.
        let is_polled = |known: &Arrival| known.is_assumed || known.earliest >= self.series.since;
        let known =
            (self.oldest).filter(|known| is_same && (seen.trusts_stamps || is_polled(known)));
        self.oldest = match (known, found) {
            (Some(known), Some(found)) if known.is_surer_than(found) => Some(known),
            _ => found,
        };
        self.due = seen
            .due
            .or(self.due.filter(|_| is_same))
            .filter(|_| self.oldest.is_some());
        if let Some(due) = self
            .due
            .filter(|due| self.oldest.is_some_and(|it| it.earliest <= *due))
        {
            self.is_delayed = true;
            self.oldest = Some(Arrival {
                earliest: due,
                at: due,
                latest: due,
                is_assumed: false,
            });
        }
    }

    /// The wait that a commit has ended.
    fn wait(&self, seen: &Sighting, skips: i64, blur: Duration) -> Option<Wait> {
        let is_waited_for = self.first_unread < seen.commit?.saturating_add(skips);
        let first = (self.oldest).or_else(|| seen.ends.arrival(self.first_unread));
        let first = first.filter(|_| is_waited_for)?;
        let doubt = (first.latest.min(seen.at)).since(first.earliest.max(self.still.at));
        let is_sure = doubt <= CLOSE_ENOUGH.max(blur) || seen.is_even;
        let is_seen_whole = self.still.bound == Bound::Exact || first.earliest >= self.still.at;
        // Where the log ends tell nothing, the commit before does.
        let came = if first.at > seen.at {
            self.still.at
        } else {
            first.at
        };
        let since = came.max(self.still.at).max(self.queued_until) + self.unseen;
        Some(Wait {
            stood_since: (is_sure && is_seen_whole).then_some(since),
            first,
        })
    }

    /// Its oldest unread record, if one certainly waits at that time, and the group is to read it.
    pub fn waiting(&self, now: Timestamp) -> Option<Arrival> {
        let is_judged =
            self.unread.is_some() && !self.is_dropped && self.progress.offset().is_some();
        self.oldest
            .filter(|oldest| is_judged && oldest.latest <= now)
    }

    /// Since when the commit has stood still with records waiting.
    pub fn waiting_since(&self) -> Option<Began> {
        let oldest = self.oldest?;
        let is_close = oldest.latest.since(oldest.earliest.max(self.still.at)) <= CLOSE_ENOUGH;
        // Its commit may have stood for longer than is known, but nothing waited before that record came.
        let came_with_it =
            !oldest.is_assumed && self.still.at.since(oldest.earliest) <= CLOSE_ENOUGH;
        Some(match oldest.began() {
            began if began.at <= self.still.at && came_with_it => Began::exactly(self.still.at),
            began if began.at <= self.still.at => self.still,
            began if is_close => Began::exactly(began.at),
            began => began,
        })
    }

    /// From when on it certainly could have moved, as far as the partition alone tells.
    pub fn stood_since(&self, oldest: Arrival) -> Timestamp {
        oldest.latest.max(self.still.at).max(self.queued_until) + self.unseen
    }

    /// Whether it has stood for a while because its owner is busy with older records.
    pub fn is_queued(&self) -> bool {
        let since = self.waiting_since();
        since.is_some_and(|since| self.queued_until.since(since.at) > CLOSE_ENOUGH)
    }

    /// Its next record is a retry that is not due yet, or has only just become so.
    pub fn is_on_schedule(&self, now: Timestamp) -> bool {
        self.due.is_some_and(|due| now.since(due) <= CLOSE_ENOUGH)
    }

    /// Nothing tells when its commit last moved.
    pub fn has_unknown_start(&self) -> bool {
        self.still.bound == Bound::AtLeast && self.still.at >= self.series.since
    }

    pub fn first_unread(&self) -> Offset {
        self.first_unread
    }

    pub fn seen_at(&self) -> Timestamp {
        self.seen_at.unwrap_or_default()
    }

    pub fn end(&self) -> Option<Offset> {
        self.seen_at.map(|_| self.end)
    }

    fn leap_to(&self, seen: &Sighting, thresholds: &Thresholds) -> i64 {
        let Some((old, new)) = self.progress.offset().zip(seen.commit) else {
            return 0;
        };
        let distance = new.saturating_sub(old);
        // A consumer that keeps up may well read a burst at once. Only one that stays behind shows its limit.
        let is_too_fast = || {
            let last = self.progress.advance(0).filter(|_| self.was_flat_out)?;
            let since = seen.at.since(last).as_secs_f32().max(1.0);
            // A partition that was passed over may get its turn at any pace that the traffic calls for.
            let pace = (self.progress.per_second()?).max(seen.produced.unwrap_or(0.0));
            let pace = pace.max(self.fastest);
            let skipped = (distance as f32).min(self.backlog? as f32);
            Some(skipped > (pace * since * LEAP_FACTOR).max(thresholds.min_growth as f32))
        };
        let is_leap =
            distance < -(IN_FLIGHT_RECORDS as i64) || (distance > 0 && is_too_fast() == Some(true));
        if is_leap && !seen.moved_by_hand {
            distance
        } else {
            0
        }
    }
}
