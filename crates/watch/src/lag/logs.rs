//! What is remembered of each partition's log, however many groups read it: when its records arrived.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use lagtop_common::model::{
    Bounds, Offset, Snapshot, Timestamp, TopicId, TopicName, TopicPartition,
};
use serde::{Deserialize, Serialize};

use super::{
    Began, Bound, Past, PastEnd,
    progress::{Progress, Rate},
    silence::Traffic,
};

/// Past log ends kept for each partition. Older ones are kept further apart.
const MAX_ENDS: usize = 32;
/// How far a producer's clock, and its wait for a batch, may set a stamp from the record's arrival.
pub const CLOCK_SLACK: Duration = Duration::from_secs(5);
/// The pace at which records arrived is taken from at least this much of the past.
const RECALLED_PACE: Duration = Duration::from_secs(15);
/// Retention has stopped deleting after this many of its usual pauses.
const DELETION_PAUSES: u32 = 3;

#[derive(Clone, Debug, Default)]
pub struct Logs(BTreeMap<TopicName, TopicLogs>);

#[derive(Clone, Debug, Default)]
pub struct TopicLogs {
    id: Option<TopicId>,
    /// When this incarnation of the topic was first seen. Older history belongs to another topic.
    pub since: Timestamp,
    /// Some record has arrived well after its stamp, so none of the topic's stamps stands for an arrival.
    pub stamps_run_behind: bool,
    pub partitions: Vec<Log>,
    traffic: Traffic,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Oldest first.
    ends: Vec<(Timestamp, Offset)>,
    /// The lowest offset that an arrival was needed for in the last poll.
    lowest_needed: Option<Offset>,
    produced: Rate,
    start: Progress,
}

/// A log's end over time.
#[derive(Clone, Copy, Default)]
pub struct Ends<'a> {
    /// Oldest first.
    pub points: &'a [(Timestamp, Offset)],
    /// They are a group's commits, and not the log's own ends.
    pub is_assumed: bool,
}

/// When a record reached the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    /// The default if it came before anything that is known.
    pub earliest: Timestamp,
    /// The best estimate.
    pub at: Timestamp,
    /// Nothing is raised on more than this shows.
    pub latest: Timestamp,
    pub is_assumed: bool,
}

impl Ends<'_> {
    /// `None` if the log has not got that far. Never extrapolates.
    pub fn arrival(self, offset: Offset) -> Option<Arrival> {
        let index = self.points.partition_point(|(_, end)| *end <= offset);
        let &(latest, end) = self.points.get(index)?;
        let mut arrival = Arrival {
            earliest: Timestamp::default(),
            at: latest,
            latest,
            is_assumed: self.is_assumed,
        };
        if let Some(&(earliest, before)) = index.checked_sub(1).map(|index| &self.points[index]) {
            let share = (offset.abs_diff(before) as f64 + 0.5) / end.abs_diff(before) as f64;
            arrival.earliest = earliest;
            arrival.at = earliest + latest.since(earliest).mul_f64(share);
        }
        Some(arrival)
    }

    /// On a line between the two nearest; zero before the first.
    pub fn end_at(self, time: Timestamp) -> Offset {
        let index = self.points.partition_point(|(at, _)| *at <= time);
        let Some(&(from, before)) = index.checked_sub(1).map(|index| &self.points[index]) else {
            return 0;
        };
        self.points.get(index).map_or(before, |&(to, after)| {
            let share = time.since(from).div_duration_f64(to.since(from));
            before + (after.saturating_sub(before) as f64 * share) as Offset
        })
    }
}

impl Arrival {
    /// By the record's stamp, unless that is impossible.
    pub fn stamped(self, stamp: Option<Timestamp>) -> Self {
        let is_possible = |at: &Timestamp| *at <= self.latest + CLOCK_SLACK;
        stamp.filter(is_possible).map_or(self, |at| Self {
            earliest: at,
            at,
            latest: at,
            is_assumed: false,
        })
    }

    pub fn is_bracketed(self) -> bool {
        self.earliest != Timestamp::default()
    }

    pub fn is_surer_than(self, other: Self) -> bool {
        let doubt = |it: Self| {
            (
                it.is_assumed && other.is_bracketed(),
                it.latest.since(it.earliest),
            )
        };
        doubt(self) < doubt(other)
    }

    pub fn began(self) -> Began {
        let bound = match self {
            _ if !self.is_bracketed() => Bound::AtLeast,
            _ if self.earliest == self.latest && !self.is_assumed => Bound::Exact,
            _ => Bound::About,
        };
        Began { at: self.at, bound }
    }
}

impl Logs {
    pub fn update(&mut self, snapshot: &Snapshot) {
        let now = snapshot.taken_at;
        self.0
            .retain(|name, known| match snapshot.topics.get(name) {
                Some(topic) => topic.id == known.id,
                None => snapshot.unknown_topics.contains_key(name),
            });
        for (name, topic) in &snapshot.topics {
            let logs = self.0.entry(name.clone()).or_insert_with(|| TopicLogs {
                id: topic.id,
                since: now,
                ..TopicLogs::default()
            });
            logs.partitions
                .resize_with(topic.partitions.len(), Log::default);
            let read_at = topic.read_at.unwrap_or(now);
            for (log, bounds) in logs.partitions.iter_mut().zip(&topic.partitions) {
                let is_news = topic.read_at.is_none() || log.ends.is_empty();
                if let (Ok(bounds), true) = (bounds, is_news) {
                    log.update(read_at, *bounds);
                }
            }
            let mut ends = topic
                .partitions
                .iter()
                .map(|log| Some(log.as_ref().ok()?.end));
            if let Some(total) = ends.try_fold(0, |sum: Offset, end| sum.checked_add(end?)) {
                logs.traffic.update(read_at, total);
            }
        }
    }

    pub fn recall(&mut self, past: &Past, snapshot: &Snapshot) {
        let now = snapshot.taken_at;
        for name in &past.stamps_run_behind {
            if let Some(logs) = self.0.get_mut(name) {
                logs.distrust_stamps();
            }
        }
        for (partition, ends) in &past.ends {
            let logs = self.0.get_mut(&partition.topic);
            let logs = logs.filter(|logs| !logs.stamps_run_behind);
            let index = partition.partition as usize;
            let since = logs.as_ref().map_or(now, |logs| logs.since);
            if let Some(log) = logs.and_then(|logs| logs.partitions.get_mut(index)) {
                log.recall(ends, since, now);
                if now.since(since) < RECALLED_PACE {
                    log.recall_pace(ends);
                }
            }
        }
        for name in BTreeSet::from_iter(past.ends.keys().map(|it| &it.topic)) {
            let (Some(logs), Some(topic)) = (self.0.get_mut(name), snapshot.topics.get(name))
            else {
                continue;
            };
            let held = (0..).zip(&topic.partitions).filter_map(|(number, log)| {
                let log = log.as_ref().ok().filter(|log| log.start < log.end)?;
                Some((
                    past.ends_of(&TopicPartition::new(name.clone(), number)),
                    log,
                ))
            });
            let (ends, held): (Vec<_>, Vec<&Bounds>) = held.unzip();
            let sum = |part: fn(&&Bounds) -> Offset| {
                held.iter().map(part).fold(0, Offset::saturating_add)
            };
            if !logs.stamps_run_behind {
                logs.traffic
                    .recall(&ends, (sum(|log| log.start), sum(|log| log.end)));
            }
        }
    }

    pub fn traffic(&self, name: &str) -> Option<&Traffic> {
        self.0.get(name).map(|logs| &logs.traffic)
    }

    pub fn topic(&mut self, name: &str) -> Option<&mut TopicLogs> {
        self.0.get_mut(name)
    }
}

impl TopicLogs {
    /// Takes the stamp of the first record at or after an offset, and holds it against the polls.
    pub fn check_stamp(&mut self, partition: usize, offset: Offset, stamp: Timestamp) {
        let arrival = self
            .partitions
            .get(partition)
            .and_then(|log| log.ends().arrival(offset));
        if arrival.is_some_and(|it| it.earliest >= self.since && stamp + CLOCK_SLACK < it.earliest)
        {
            self.distrust_stamps();
        }
    }

    fn distrust_stamps(&mut self) {
        if !std::mem::replace(&mut self.stamps_run_behind, true) {
            for log in &mut self.partitions {
                let recalled = log.ends.partition_point(|(at, _)| *at < self.since);
                log.ends
                    .drain(..recalled.min(log.ends.len().saturating_sub(1)));
            }
        }
    }
}

impl Log {
    fn update(&mut self, now: Timestamp, bounds: Bounds) {
        match self.ends.last() {
            Some(&(then, end)) if bounds.end >= end => {
                self.produced.add(bounds.end.abs_diff(end), now.since(then))
            }
            // The log was truncated, or recreated on a broker without topic ids.
            Some(_) => *self = Self::default(),
            None => {}
        }
        self.start.update(now, Some(bounds.start), true, false);

        let needed_from = self.lowest_needed.take().unwrap_or(Offset::MAX);
        let unneeded = self
            .ends
            .partition_point(|(_, end)| *end <= needed_from)
            .saturating_sub(1);
        self.ends.drain(..unneeded);
        // Of a quiet time, only its beginning and its end matter.
        if matches!(self.ends[..], [.., (_, first), (_, last)] if first == last && last == bounds.end)
        {
            self.ends.pop();
        }
        if self.ends.len() >= MAX_ENDS {
            thin(&mut self.ends, now, |(at, _)| *at);
        }
        self.ends.push((now, bounds.end));
    }

    /// The first polls may be only a moment apart, and say little of the pace.
    fn recall_pace(&mut self, ends: &[PastEnd]) {
        let Some(&(now, end)) = self.ends.last() else {
            return;
        };
        let is_apt = |it: &&PastEnd| now.since(it.at) >= RECALLED_PACE && it.offset <= end;
        if let Some(then) = ends.iter().rfind(is_apt) {
            self.produced = Rate::default();
            (self.produced).add(end.abs_diff(then.offset), now.since(then.at));
        }
    }

    /// Only what lies before `since`: the polls know better.
    fn recall(&mut self, ends: &[PastEnd], since: Timestamp, now: Timestamp) {
        add_past(&mut self.ends, ends, since);
        while self.ends.len() > MAX_ENDS {
            thin(&mut self.ends, now, |(at, _)| *at);
        }
    }

    pub fn ends(&self) -> Ends<'_> {
        Ends {
            points: &self.ends,
            is_assumed: false,
        }
    }

    /// Keeps, for the next poll, what tells when this offset and those after it arrived.
    pub fn keep_from(&mut self, offset: Offset) {
        self.lowest_needed = Some(self.lowest_needed.map_or(offset, |it| it.min(offset)));
    }

    pub fn produced_per_second(&self) -> Option<f32> {
        self.produced.per_second()
    }

    /// How fast retention is deleting, while it keeps doing so.
    pub fn deleted_per_second(&self, now: Timestamp) -> Option<f32> {
        let (last, before) = (self.start.advance(0)?, self.start.advance(1)?);
        let has_stopped = now.since(last) >= last.since(before) * DELETION_PAUSES;
        self.start.per_second().filter(|_| !has_stopped)
    }
}

/// Adds what fits between the `points`, up to a time. A log stood still from each look until its next record came.
pub fn add_past(points: &mut Vec<(Timestamp, Offset)>, ends: &[PastEnd], until: Timestamp) {
    for end in ends {
        let next = |at| [(at, end.offset), (at, end.offset.saturating_add(1))];
        for point in [(end.at, end.offset)]
            .into_iter()
            .chain(end.next_at.into_iter().flat_map(next))
        {
            let place = points.partition_point(|known| *known < point);
            let (before, after) = points.split_at(place);
            let fits = before.last().is_none_or(|(_, lower)| *lower <= point.1)
                && (after.first()).is_some_and(|higher| *higher != point && higher.1 >= point.1);
            if fits && point.0 < until {
                points.insert(place, point);
            }
        }
    }
}

/// Drops the one sample whose loss leaves the smallest gap for its age. The first and the last stay.
pub fn thin<T>(samples: &mut Vec<T>, now: Timestamp, time: impl Fn(&T) -> Timestamp) {
    let loss = |index: usize| {
        let (before, after) = (time(&samples[index - 1]), time(&samples[index + 1]));
        after.since(before).div_duration_f32(now.since(before))
    };
    if let Some(index) = (1..samples.len() - 1).min_by(|a, b| loss(*a).total_cmp(&loss(*b))) {
        samples.remove(index);
    }
}
