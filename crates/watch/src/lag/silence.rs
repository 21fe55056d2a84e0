//! When a topic last had a record, and whether it is usual for it to go so long without.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::{Offset, Timestamp, TopicName};

use super::{
    Began, Bound, Condition, PartitionView, PastEnd, Verdict,
    habit::{Habit, PAUSES_MEMORY},
    logs::Arrival,
    verdict::PAGE_AFTER,
};

/// A shorter silence is not looked into.
pub const QUIET: Duration = Duration::from_secs(45);
/// Traffic has stopped after this many times its longest pause, and when this many records have failed to come.
const PAUSE_FACTOR: u32 = 4;
const MISSED_RECORDS: f64 = 20.0;

/// One topic's, over all its partitions.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// The sum of the log ends, and when that was read.
    total: Option<(Timestamp, Offset)>,
    /// The same just before the first record whose time is known, and that time.
    first: Option<(Timestamp, Offset)>,
    last: Option<Arrival>,
    pauses: Habit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Silence {
    pub since: Began,
    /// It has certainly lasted so long.
    pub lasted: Duration,
    /// Records a second, if there is a usual traffic and that has stopped.
    pub usual_rate: Option<f64>,
    /// Of those before this one.
    pub longest_pause: Option<Duration>,
}

impl Traffic {
    pub fn update(&mut self, now: Timestamp, total: Offset) {
        let seen = |earliest| Arrival {
            earliest,
            at: now,
            latest: now,
            is_assumed: false,
        };
        match (self.total.replace((now, total)), self.last) {
            (Some((_, before)), _) if total == before => {}
            (Some((then, before)), Some(last)) if total > before => {
                self.pauses
                    .learn(then.since(last.latest), now, PAUSES_MEMORY);
                self.first.get_or_insert((now, before));
                self.last = Some(seen(then));
            }
            _ => (self.first, self.last) = (None, Some(seen(Timestamp::default()))),
        }
    }

    /// Takes the past ends of every partition that holds records, and the sum of their starts.
    pub fn recall(&mut self, all: &[&[PastEnd]], (start, end): (Offset, Offset)) {
        let (Some((_, total)), Some(last)) = (self.total, &mut self.last) else {
            return;
        };
        // For each time: how many partitions were looked at, the sum of their ends, and the next record.
        let mut looks = BTreeMap::<_, (usize, Offset, Option<Timestamp>)>::new();
        for end in all.iter().copied().flatten() {
            let (count, sum, next) = looks.entry(end.at).or_default();
            *count += 1;
            *sum = sum.saturating_add(end.offset);
            *next = next.iter().copied().chain(end.next_at).min();
        }
        looks.retain(|_, (count, ..)| *count == all.len());
        let in_total = |sum: Offset| total.saturating_sub(end).saturating_add(sum);
        let mut newest = None;
        for (at, (_, sum, next)) in &looks {
            let Some(next) = *next else { break };
            if *sum > start {
                self.pauses.learn(next.since(*at), next, PAUSES_MEMORY);
            }
            if self.first.is_none_or(|(first, _)| next < first) {
                self.first = Some((next, in_total(*sum)));
            }
            newest = Some((next, in_total(*sum)));
        }
        let quiet = looks.iter().find(|(_, (.., next))| next.is_none());
        let Some((&latest, _)) = quiet.filter(|(at, _)| **at < last.latest && !last.is_bracketed())
        else {
            return;
        };
        // What came after the last look is taken to have come at the pace of before.
        let estimate = newest
            .zip(self.first)
            .and_then(|((at, sum), (first, from))| {
                let share = total.abs_diff(sum) as f64 / sum.abs_diff(from) as f64;
                Some(at + Duration::try_from_secs_f64(at.since(first).as_secs_f64() * share).ok()?)
            });
        *last = Arrival {
            earliest: newest.map(|(at, _)| at).unwrap_or_default(),
            at: estimate.map_or(latest, |at| at.min(latest)),
            latest,
            is_assumed: true,
        };
    }

    /// `advanced` is when a group that has read everything last moved its commits there.
    pub fn silence(&self, advanced: Option<Timestamp>) -> Option<Silence> {
        let ((now, total), mut last) = (self.total?, self.last?);
        if let Some(at) = advanced.filter(|at| (last.earliest..last.latest).contains(at)) {
            last = Arrival {
                earliest: last.earliest.max(Timestamp(1)),
                at,
                latest: at,
                is_assumed: true,
            };
        }
        let (lasted, longest_pause) = (now.since(last.latest), self.pauses.longest());
        let rate = self.first.and_then(|(first, from)| {
            let span = Some(last.at.since(first)).filter(|span| *span >= PAGE_AFTER)?;
            Some(total.abs_diff(from) as f64 / span.as_secs_f64())
        });
        let has_stopped = |rate: &f64| {
            longest_pause.is_some_and(|pause| lasted >= PAGE_AFTER.max(pause * PAUSE_FACTOR))
                && rate * lasted.as_secs_f64() >= MISSED_RECORDS
        };
        Some(Silence {
            since: last.began(),
            lasted,
            usual_rate: rate.filter(has_stopped),
            longest_pause,
        })
    }
}

/// What a group has of the topics that it reads, one for each. `None` where that is not known.
pub fn of_group<'a>(
    topics: impl Iterator<Item = &'a [PartitionView]>,
    traffic: impl Fn(&TopicName) -> Option<&'a Traffic>,
) -> impl Iterator<Item = (&'a [PartitionView], Option<Silence>)> {
    topics
        .filter(|rows| !rows[0].no_longer_read)
        .map(move |rows| {
            let advanced = rows.iter().filter_map(|row| row.last_advance).max();
            let advanced = advanced.filter(|_| has_read_all(rows));
            (
                rows,
                traffic(&rows[0].partition.topic).and_then(|it| it.silence(advanced)),
            )
        })
}

pub fn has_read_all(rows: &[PartitionView]) -> bool {
    let is_done = |row: &PartitionView| {
        row.verdict == Verdict::CaughtUp || row.bounds.is_some_and(|log| log.start >= log.end)
    };
    rows.iter().all(is_done)
}

/// It holds when every one of a group's topics has been silent for longer than the `limit`.
pub fn starvation(silences: impl Iterator<Item = Option<Silence>>, limit: Duration) -> Condition {
    let judge = |silence: Option<Silence>| match silence {
        Some(it) if it.lasted > limit => Condition::Holds {
            since: it.since,
            is_due: true,
        },
        Some(it) if it.since.bound != Bound::AtLeast => Condition::Clear,
        _ => Condition::Unknown,
    };
    let both = |a: Condition, b: Condition| match (a.since(), b.since()) {
        _ if a == Condition::Clear || b == Condition::Clear => Condition::Clear,
        (Some(first), Some(second)) if first.at >= second.at => a,
        (Some(_), Some(_)) => b,
        _ => Condition::Unknown,
    };
    silences.map(judge).reduce(both).unwrap_or_default()
}
