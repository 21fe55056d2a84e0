//! A group's lag before anyone watched: at each time, the log end that its records' stamps give, less the
//! commit of that time. Where either is not known there is a gap, never a guess.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::{Timestamp, TopicPartition};

use super::{
    Bound, Edge, Gap, GroupPast, PartitionView, Past, PastCommit, PastEnd,
    logs::{Ends, add_past},
};

/// The most points kept for one line. Beyond that the closest ones make room.
const MAX_POINTS: usize = 2_000;
/// Ages and partitions are only ever drawn, and selecting a group reads its chart. So a read of more groups keeps neither.
const MAX_DRAWN_GROUPS: usize = 100;
const TWO_DAYS: Duration = Duration::from_hours(47);

/// Oldest first. `None` is a time that was looked at, and whose lag is not known.
pub type Points = Vec<(Timestamp, Option<u64>)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rebuilt {
    /// Known only where every partition's lag is.
    pub total: Points,
    /// Of the oldest unread record at the same times, in seconds.
    pub ages: Points,
    pub partitions: BTreeMap<TopicPartition, Points>,
    /// Why it reaches no further back.
    pub edge: Option<Edge>,
    /// Whether the group's past commits could be read at all.
    pub has_commits: bool,
    /// Whether its last sign of life was found.
    pub has_last_write: bool,
    /// Whether it may have run two days ago, so that a daily peak could show.
    pub has_earlier_days: bool,
}

impl Rebuilt {
    pub fn add(&mut self, rows: &[PartitionView], group: &GroupPast, past: &Past, now: Timestamp) {
        // Stamps that have proved wrong were no better when they were last read.
        if group.edge.is_some_and(|edge| edge.why == Gap::Clocks) {
            (self.total, self.ages, self.partitions) = Default::default();
        }
        // For each time: the partitions whose end was looked up, and those whose lag is known, with their sum and age.
        let mut totals: BTreeMap<Timestamp, (usize, usize, u64, u64)> = BTreeMap::new();
        let committed = || rows.iter().filter(|row| row.lag.records().is_some());
        let is_drawn = past.groups.len() <= MAX_DRAWN_GROUPS;
        for row in committed() {
            let ends = past.ends_of(&row.partition);
            let mut log = Vec::from_iter(row.bounds.map(|bounds| (now, bounds.end)));
            add_past(&mut log, ends, now);
            let log = Ends {
                points: &log,
                is_assumed: false,
            };
            let point = |end: &PastEnd| {
                let commit = group.commit_at(&row.partition, end.at, row.committed);
                // A record's stamp can be a moment later than the commit that covers it.
                let lag = commit.map(|commit| end.offset.abs_diff(commit.min(end.offset)));
                let oldest = commit.and_then(|commit| log.arrival(commit));
                let (looked, known, sum, age) = totals.entry(end.at).or_default();
                *looked += 1;
                *known += usize::from(lag.is_some());
                *sum = sum.saturating_add(lag.unwrap_or(0));
                *age = oldest
                    .map_or(0, |oldest| end.at.since(oldest.at).as_secs())
                    .max(*age);
                (end.at, lag)
            };
            let points: Points = ends.iter().map(point).collect();
            if is_drawn && !points.is_empty() {
                let known = self.partitions.entry(row.partition.clone()).or_default();
                merge(known, points, now);
            }
        }
        let wanted = committed().count();
        totals.retain(|_, (looked, ..)| *looked == wanted);
        let (mut lags, mut ages) = (Points::new(), Points::new());
        for (at, (_, known, sum, age)) in totals {
            lags.push((at, (known == wanted).then_some(sum)));
            ages.extend(is_drawn.then_some((at, (known == wanted).then_some(age))));
        }
        merge(&mut self.total, lags, now);
        merge(&mut self.ages, ages, now);
        // A read that was not for the lag says nothing of where the lag ends.
        let is_explained = self.edge.is_some_and(|it| it.why == Gap::Clocks);
        if (self.total.is_empty() && !is_explained) || !past.ends.is_empty() {
            self.edge = group.edge;
        }
        let is_old =
            |commit: &PastCommit| commit.offset.is_some() && now.since(commit.at) > TWO_DAYS;
        let is_unread = group.edge.is_some_and(|edge| edge.why == Gap::OverBudget);
        let had_records = |row: &PartitionView| {
            past.ends_of(&row.partition)
                .first()
                .is_some_and(|end| end.offset > 0)
        };
        self.has_earlier_days |= rows.iter().any(had_records)
            && (is_unread || group.commits.values().flatten().any(is_old));
        self.has_commits |= !group.whole.is_empty();
        self.has_last_write |= group.last_write.is_some_and(|it| it.bound == Bound::Exact);
    }
}

fn merge(known: &mut Points, new: Points, now: Timestamp) {
    known.extend(new);
    known.sort_by_key(|(at, lag)| (*at, lag.is_none()));
    known.dedup_by_key(|(at, _)| *at);
    while known.len() > MAX_POINTS {
        super::logs::thin(known, now, |(at, _)| *at);
    }
    known.shrink_to_fit();
}

/// The lag in each of `buckets` equal parts of the `span` that ends at `end`, on a line from point to point.
pub fn sample(points: &Points, end: Timestamp, span: Duration, buckets: usize) -> Vec<Option<f64>> {
    let at = |bucket: usize| {
        let time = end - span + span.mul_f64((bucket as f64 + 0.5) / buckets as f64);
        let next = points.partition_point(|(at, _)| *at < time);
        let [(from, before), (to, after)] =
            [*points.get(next.checked_sub(1)?)?, *points.get(next)?];
        let share = time.since(from).div_duration_f64(to.since(from));
        Some(before? as f64 * (1.0 - share) + after? as f64 * share)
    };
    (0..buckets).map(at).collect()
}
