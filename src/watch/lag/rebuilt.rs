//! A group's lag before anyone watched: at each time, the log end that its records' stamps give, less the
//! commit of that time. Where either is not known there is a gap, never a guess.

use std::{collections::BTreeMap, time::Duration};

use super::{Bound, Edge, Gap, GroupPast, Lag, PartitionView, Past};
use crate::common::model::{Bounds, Timestamp, TopicPartition};

/// The most points kept for one line. Beyond that the closest ones make room.
const MAX_POINTS: usize = 2_000;

/// Oldest first. `None` is a time that was looked at, and whose lag is not known.
pub type Points = Vec<(Timestamp, Option<u64>)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rebuilt {
    /// Known only where every partition's lag is.
    pub total: Points,
    pub partitions: BTreeMap<TopicPartition, Points>,
    /// Why it reaches no further back.
    pub edge: Option<Edge>,
    /// Whether the group's past commits could be read at all.
    pub has_commits: bool,
    /// Whether its last sign of life was found.
    pub has_last_write: bool,
}

impl Rebuilt {
    pub fn add(&mut self, rows: &[PartitionView], group: &GroupPast, past: &Past, now: Timestamp) {
        // Stamps that have proved wrong were no better when they were last read.
        if group.edge.is_some_and(|edge| edge.why == Gap::Clocks) {
            (self.total, self.partitions) = Default::default();
        }
        let mut totals: BTreeMap<Timestamp, Vec<u64>> = BTreeMap::new();
        let committed = || rows.iter().filter(|row| row.lag.records().is_some());
        for row in committed() {
            let point = |end: &super::PastEnd| {
                let commit = group.commit_at(&row.partition, end.at, row.committed);
                // The log start of that time is not known, and today's would tell of loss.
                let bounds = Bounds {
                    start: 0,
                    stable: end.offset,
                    end: end.offset,
                };
                // A record's stamp can be a moment later than the commit that covers it.
                let lag = Lag::of(commit.map(|it| it.min(end.offset)), Ok(bounds), None);
                totals.entry(end.at).or_default().extend(lag.records());
                (end.at, lag.records())
            };
            let points: Points = past.ends_of(&row.partition).iter().map(point).collect();
            if !points.is_empty() {
                let known = self.partitions.entry(row.partition.clone()).or_default();
                merge(known, points, now);
            }
        }
        let wanted = committed().count();
        let sum = |lags: Vec<u64>| {
            (lags.len() == wanted).then(|| lags.into_iter().fold(0, u64::saturating_add))
        };
        let totals = totals.into_iter().map(|(at, lags)| (at, sum(lags)));
        merge(&mut self.total, totals.collect(), now);
        // A read that was not for the lag says nothing of where the lag ends.
        let is_explained = self.edge.is_some_and(|it| it.why == Gap::Clocks);
        if (self.total.is_empty() && !is_explained) || !past.ends.is_empty() {
            self.edge = group.edge;
        }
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
