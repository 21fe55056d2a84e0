//! One group under inquiry: what to read for it, and the questions that several checks share.

use std::{cmp::Reverse, time::Duration};

pub(super) use lagtop_common::model::human::whole_span as span;
use lagtop_common::{
    format::offsets_topic::partition_of,
    model::{GroupKind, Member, OFFSETS_TOPIC, Rebalance, Timestamp, TopicPartition},
};
use lagtop_watch::lag::{
    Age, GroupView, Lag, PAGE_AFTER, PartitionView, Thresholds, Verdict, View,
};

use super::{Diagnosis, Facts, Step, Task, Wants, kinds};

/// Of a group's partitions that stand still, so many are read.
const MAX_READ: usize = 8;
const MAX_SAMPLED: usize = 2;
/// Log ends are looked up over twice the time that the trouble may have lasted, within these limits.
const FLOW_SPANS: (Duration, Duration) = (Duration::from_mins(10), Duration::from_hours(24));

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub view: &'a View,
    pub group: &'a GroupView,
    pub facts: &'a Facts,
    pub thresholds: &'a Thresholds,
    /// Those that choose the cluster, for commands.
    pub flags: &'a [(&'static str, String)],
}

/// Whether a group is in trouble, or shows one of the signs that no verdict covers: it is much further behind than
/// usual, its commits leapt, a partition has records and no commit, or its trouble is of a kind that leaves no lag.
/// Nothing is read for any other.
pub fn is_worth_a_case(group: &GroupView) -> bool {
    let is_unread = |row: &PartitionView| lacks_a_commit(row) && row.verdict != Verdict::CaughtUp;
    let has_sign = is_unusually_behind(group)
        || !group.leaps.is_empty()
        || group.partitions.iter().any(is_unread);
    let leaves_no_lag = group.leaps.iter().any(|leap| leap.is_doubtful)
        || !group.upstream.is_empty()
        || group.failure().is_some()
        || group.contested_topic().is_some();
    let has_sign =
        leaves_no_lag || group.reads_nothing() || (has_sign && group.verdict != Verdict::CaughtUp);
    group.is_problem() || (has_sign && !group.abandoned)
}

pub(super) fn is_unusually_behind(group: &GroupView) -> bool {
    let is_working_it_off = matches!(group.verdict, Verdict::Steady | Verdict::Draining);
    is_working_it_off && group.usual.age.is_some() && group.age.map(Age::least) >= Some(PAGE_AFTER)
}

pub(super) fn lacks_a_commit(row: &PartitionView) -> bool {
    matches!(row.lag, Lag::NoCommit { held: 1.. })
}

impl<'a> Case<'a> {
    pub(super) fn age(&self, row: &PartitionView) -> Duration {
        row.age(self.group.taken_at)
            .map(Age::duration)
            .unwrap_or_default()
    }

    pub fn diagnose(&self) -> Diagnosis {
        kinds::check_all(self)
    }

    /// Call it before there are facts.
    pub fn wants(&self) -> Wants {
        let still = self.still();
        let held = still.iter().filter(|row| is_behind_a_transaction(row));
        let at_commit = |row: &&PartitionView| Some((row.partition.clone(), row.committed?));
        let uncommitted = self.rows().filter(|row| lacks_a_commit(row));
        let mut wants = Wants {
            records: still.iter().take(MAX_READ).filter_map(at_commit).collect(),
            transactions: Vec::from_iter(held.take(MAX_READ).map(|row| row.partition.clone())),
            first_stamps: Vec::from_iter(uncommitted.take(MAX_READ).map(|it| it.partition.clone())),
            timeouts: kinds::last_join(self).or_else(|| kinds::last_to_leave(self)),
            pending_offsets: self
                .offsets_partition()
                .filter(|it| !still.is_empty() && self.has_open_transaction(it)),
            streams: self.group.kind == GroupKind::Streams && !self.group.members.is_empty(),
            missing_topics: self.group.reads_nothing(),
            ..Wants::default()
        };
        let mut searched = kinds::rows_to_search(self);
        searched.retain(|row| wants.records.iter().all(|(it, _)| *it != row.partition));
        wants.records.extend(searched.iter().filter_map(at_commit));
        let behind = self.behind();
        if let Some(oldest) = behind.iter().map(|row| self.age(row)).max() {
            let began = self.group.trouble_began();
            let lasted = began.map_or(Duration::ZERO, |it| self.now().since(it.at));
            let lasted = lasted.max(oldest.saturating_mul(3)).saturating_mul(2);
            wants.flow = Some(lasted.clamp(FLOW_SPANS.0, FLOW_SPANS.1));
        }
        let slow = still
            .iter()
            .chain(&behind)
            .find(|row| row.owner.is_some() && !self.is_held(row));
        wants.quotas = slow.filter(|_| self.is_troubled()).and_then(at_commit);
        let lag = |row: &PartitionView| Some(row.lag.records()? as f64);
        let mut skewed = Vec::from_iter(behind.iter().filter(|row| self.skew(row, lag) >= 1.5));
        skewed.sort_by_key(|row| Reverse(row.lag.records()));
        let sampled = if self.is_troubled() { MAX_SAMPLED } else { 0 };
        wants.keys = Vec::from_iter(skewed.into_iter().take(sampled).filter_map(at_commit));
        wants
    }

    /// The one that holds the group's commits.
    fn offsets_partition(&self) -> Option<TopicPartition> {
        let count = self.view.topic(OFFSETS_TOPIC)?.topic.partitions.len();
        Some(TopicPartition::new(
            OFFSETS_TOPIC,
            partition_of(&self.group.id, count),
        ))
    }

    fn has_open_transaction(&self, partition: &TopicPartition) -> bool {
        let log = self
            .view
            .topic(&partition.topic)
            .and_then(|it| it.topic.bounds(partition.partition).ok());
        log.is_some_and(|log| log.stable < log.end)
    }

    pub(super) fn now(&self) -> Timestamp {
        self.view.taken_at
    }

    pub(super) fn is_troubled(&self) -> bool {
        self.group.is_problem()
    }

    /// Those that the group still reads.
    pub(super) fn rows(&self) -> impl Iterator<Item = &'a PartitionView> + use<'a> {
        let rows = self.group.partitions.iter();
        rows.filter(|row| !row.no_longer_read)
    }

    /// The group's own, oldest first.
    pub(super) fn rebalances(&self) -> impl DoubleEndedIterator<Item = &'a Rebalance> + use<'a> {
        let (all, id) = (self.view.rebalances.iter().rev(), &self.group.id);
        all.map(|it| &*it.rebalance).filter(|it| it.group == *id)
    }

    pub(super) fn owner(&self, row: &PartitionView) -> Option<&'a Member> {
        self.group.owner(row)
    }

    /// The rows whose commits stand still, the longest waiting first.
    pub(super) fn still(&self) -> Vec<&'a PartitionView> {
        let mut rows = Vec::from_iter(self.rows().filter(|row| row.verdict == Verdict::Stalled));
        rows.sort_by_key(|row| Reverse(self.age(row)));
        rows
    }

    /// Whether nothing lies between the commit and an open transaction but markers and aborted records.
    pub(super) fn is_held(&self, row: &PartitionView) -> bool {
        let only_markers = (self.facts.unread.get(&row.partition))
            .is_some_and(|it| it.count == 0 && Some(it.next) == row.bounds.map(|log| log.stable));
        matches!(row.lag, Lag::OpenTransaction { .. })
            || (is_behind_a_transaction(row) && only_markers)
    }

    /// The rows that stand still because their consumer does.
    pub(super) fn stuck(&self) -> Vec<&'a PartitionView> {
        let mut rows = self.still();
        rows.retain(|row| !self.is_held(row));
        rows
    }

    fn has_backlog(&self, row: &PartitionView) -> bool {
        match row.verdict {
            Verdict::Growing => true,
            Verdict::CaughtUp | Verdict::NoConsumers => false,
            _ if self.group.is_paused() => false,
            _ => self.age(row) >= self.thresholds.stalled_after(),
        }
    }

    /// The rows that are being read, but not fast enough to be caught up.
    pub(super) fn behind(&self) -> Vec<&'a PartitionView> {
        let is_read = |row: &PartitionView| row.verdict != Verdict::Stalled;
        // Many partitions can each fall behind by too little to count.
        let is_slipping = |row: &PartitionView| {
            self.group.verdict == Verdict::Growing
                && row.verdict != Verdict::CaughtUp
                && row.lag.records() > Some(0)
        };
        let rows = self.rows();
        Vec::from_iter(rows.filter(|it| (self.has_backlog(it) || is_slipping(it)) && is_read(it)))
    }

    /// How many times the average of its topic's other partitions a row has of some figure.
    pub(super) fn skew(
        &self,
        row: &PartitionView,
        figure: impl Fn(&PartitionView) -> Option<f64>,
    ) -> f64 {
        let is_sibling = |it: &&PartitionView| {
            it.partition.topic == row.partition.topic && it.partition != row.partition
        };
        let others = Vec::from_iter(self.rows().filter(is_sibling).filter_map(&figure));
        match figure(row) {
            Some(own) if own > 0.0 => own * others.len() as f64 / others.iter().sum::<f64>().abs(),
            _ => 0.0,
        }
    }

    /// `11:49:21 UTC, 10m39s ago`
    pub(super) fn when(&self, time: Timestamp) -> String {
        let ago = self.now().since(time);
        let shape = if ago < Duration::from_hours(12) {
            "%T"
        } else {
            "%F %T"
        };
        let clock = time.to_jiff().map(|it| it.strftime(shape).to_string());
        match (clock.unwrap_or_default(), &self.view.past) {
            (clock, None) => format!("{clock} UTC, {} ago", span(ago)),
            (clock, Some(_)) => format!("{clock} UTC"),
        }
    }

    /// Whether its past commits and rebalances could be read.
    pub(super) fn has_past(&self) -> bool {
        self.group.rebuilt.as_ref().is_some_and(|it| it.has_commits)
    }

    pub(super) fn steps(&self, tasks: impl IntoIterator<Item = Task>) -> Vec<Step> {
        let step = |task| Step::new(task, &self.group.id, self.flags);
        tasks.into_iter().filter_map(step).collect()
    }
}

fn is_behind_a_transaction(row: &PartitionView) -> bool {
    let log = row.bounds.filter(|log| log.stable < log.end);
    log.is_some_and(|log| row.committed <= Some(log.stable))
}
