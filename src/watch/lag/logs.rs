//! What is remembered of each partition's log, however many groups read it.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Age, Past, PastEnd,
    progress::{Progress, Rate},
    wait::is_overdue,
};
use crate::common::model::{Bounds, Offset, Snapshot, Timestamp, TopicId, TopicName};

/// Past log ends kept for each partition. Older ones are kept further apart.
const MAX_ENDS: usize = 32;
/// A producer's clock may be this far ahead before its stamps are called impossible.
const CLOCK_SLACK: Duration = Duration::from_secs(5);
/// The pace at which records arrived is taken from at least this much of the past.
const RECALLED_PACE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default)]
pub struct Logs(BTreeMap<TopicName, TopicLogs>);

#[derive(Clone, Debug, Default)]
pub struct TopicLogs {
    id: Option<TopicId>,
    /// When this incarnation of the topic was first seen. Older history belongs to another topic.
    pub since: Timestamp,
    pub partitions: Vec<Log>,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Oldest first.
    ends: Vec<(Timestamp, Offset)>,
    /// The lowest offset that an age was asked for in the last poll.
    lowest_unread: Option<Offset>,
    produced: Rate,
    start: Progress,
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
                partitions: Vec::new(),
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
        }
    }

    pub fn recall(&mut self, past: &Past, now: Timestamp) {
        for (partition, ends) in &past.ends {
            let logs = self.0.get_mut(&partition.topic);
            let index = partition.partition as usize;
            let watched = logs.as_ref().map(|logs| now.since(logs.since));
            if let Some(log) = logs.and_then(|logs| logs.partitions.get_mut(index)) {
                log.recall(ends, now);
                if watched < Some(RECALLED_PACE) {
                    log.recall_pace(ends);
                }
            }
        }
    }

    pub fn topic(&mut self, name: &str) -> Option<&mut TopicLogs> {
        self.0.get_mut(name)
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

        let needed_from = self.lowest_unread.take().unwrap_or(Offset::MAX);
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

    fn recall(&mut self, ends: &[PastEnd], now: Timestamp) {
        for end in ends {
            // The log stood still until its next record came.
            let still_until = end.next_at.filter(|it| it.since(end.at) > CLOCK_SLACK);
            for at in [end.at].into_iter().chain(still_until) {
                let place = self.ends.partition_point(|(known, _)| *known < at);
                let (before, after) = self.ends.split_at(place);
                if before.last().is_none_or(|(_, it)| *it <= end.offset)
                    && after
                        .first()
                        .is_some_and(|it| it.0 > at && it.1 >= end.offset)
                {
                    self.ends.insert(place, (at, end.offset));
                }
            }
        }
        while self.ends.len() > MAX_ENDS {
            thin(&mut self.ends, now, |(at, _)| *at);
        }
    }

    /// How long ago the record at `offset` arrived: by its `stamp` if that is possible, or else by the
    /// log ends that were seen. Never extrapolates.
    pub fn age_of(
        &mut self,
        offset: Offset,
        stamp: Option<Timestamp>,
        now: Timestamp,
    ) -> Option<Age> {
        self.lowest_unread = Some(
            self.lowest_unread
                .map_or(offset, |lowest| lowest.min(offset)),
        );
        let index = self.ends.partition_point(|(_, end)| *end <= offset);
        let &(seen, end) = self.ends.get(index)?;
        if let Some(stamp) = stamp.filter(|stamp| *stamp <= seen + CLOCK_SLACK) {
            return Some(Age::Exact(now.since(stamp)));
        }
        let Some(&(before, earlier_end)) = index.checked_sub(1).map(|index| &self.ends[index])
        else {
            return Some(now.since(seen))
                .filter(|age| *age > Duration::ZERO)
                .map(Age::AtLeast);
        };
        let share = (offset.abs_diff(earlier_end) as f64 + 0.5) / end.abs_diff(earlier_end) as f64;
        Some(Age::About(
            now.since(before + seen.since(before).mul_f64(share.min(1.0))),
        ))
    }

    pub fn produced_per_second(&self) -> Option<f32> {
        self.produced.per_second()
    }

    /// How fast retention is deleting, while it keeps doing so.
    pub fn deleted_per_second(&self, now: Timestamp) -> Option<f32> {
        let (last, before) = (self.start.advance(0)?, self.start.advance(1)?);
        let has_stopped = is_overdue(now.since(last), last.since(before), Duration::ZERO);
        self.start.per_second().filter(|_| !has_stopped)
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
