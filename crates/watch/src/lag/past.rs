//! What a cluster remembers of the time before anyone watched, and what can be concluded from it.
//!
//! Its commits are known only in stretches: the rest was compacted, or too long to read.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use lagtop_common::model::{GroupId, Offset, Timestamp, TopicName, TopicPartition};

use super::{Began, Generation, Usual};

/// How many seconds ago the log ends are wanted for a verdict: enough to show a trend of any length.
pub const USUAL_LOOKS: [u64; 16] = [
    8, 20, 35, 50, 70, 100, 140, 200, 280, 400, 560, 800, 1_150, 1_700, 2_500, 3_600,
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Past {
    pub groups: BTreeMap<GroupId, GroupPast>,
    /// Oldest first.
    pub ends: BTreeMap<TopicPartition, Vec<PastEnd>>,
    /// Topics whose records were found to arrive well after their stamps.
    pub stamps_run_behind: BTreeSet<TopicName>,
    /// It was read to be drawn, and is too coarse to judge by.
    pub is_for_chart: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupPast {
    /// The times for which no commit is missing, oldest first. The last one reaches the present.
    pub whole: Vec<RangeInclusive<Timestamp>>,
    /// Each commit that differs from the one before or is the first of a stretch, oldest first.
    pub commits: BTreeMap<TopicPartition, Vec<PastCommit>>,
    pub last_commit: Option<Timestamp>,
    /// The last time that it committed, or that its members changed.
    pub last_write: Option<Began>,
    /// Of the last stretch, oldest first.
    pub generations: Vec<Generation>,
    /// Why its lag cannot be rebuilt further back, or at all.
    pub edge: Option<Edge>,
    /// What was usual when lagtop last watched the group, and when that was.
    pub kept: Option<(Usual, Timestamp)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PastCommit {
    pub at: Timestamp,
    /// `None` where it was deleted, or expired.
    pub offset: Option<Offset>,
}

/// The log end at one time, going by the records' stamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PastEnd {
    pub at: Timestamp,
    pub offset: Offset,
    /// The stamp of the record at `offset`, if there is one yet.
    pub next_at: Option<Timestamp>,
}

/// Where the known past ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub at: Timestamp,
    pub why: Gap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    Hidden,
    Compacted,
    OverBudget,
    Clocks,
    Retention,
    Recreated,
}

impl Gap {
    pub const ALL: [Self; 6] = [
        Self::Hidden,
        Self::Compacted,
        Self::OverBudget,
        Self::Clocks,
        Self::Retention,
        Self::Recreated,
    ];

    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hidden => "hidden",
            Self::Compacted => "compacted",
            Self::OverBudget => "over_budget",
            Self::Clocks => "clocks",
            Self::Retention => "retention",
            Self::Recreated => "recreated",
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Hidden => "__consumer_offsets cannot be read",
            Self::Compacted => "older commits were compacted",
            Self::OverBudget => "older commits were not read",
            Self::Clocks => "the records' timestamps cannot be trusted",
            Self::Retention => "the log does not reach further back",
            Self::Recreated => "the topic was recreated",
        }
    }
}

impl GroupPast {
    pub fn commits_of(&self, partition: &TopicPartition) -> &[PastCommit] {
        self.commits.get(partition).map_or(&[], Vec::as_slice)
    }

    /// From when on nothing is missing.
    pub fn whole_since(&self) -> Option<Timestamp> {
        self.whole.last().map(|stretch| *stretch.start())
    }

    /// Whether no commit is missing between two times.
    pub fn is_whole(&self, from: Timestamp, to: Timestamp) -> bool {
        let mut stretches = self.whole.iter();
        stretches.any(|it| it.contains(&from) && it.contains(&to)) || self.is_recent(from)
    }

    fn is_recent(&self, time: Timestamp) -> bool {
        self.whole_since().is_some_and(|since| since <= time)
    }

    /// The commit at `time`, where that is known. `present` is the commit now.
    pub fn commit_at(
        &self,
        partition: &TopicPartition,
        time: Timestamp,
        present: Option<Offset>,
    ) -> Option<Offset> {
        let commits = self.commits_of(partition);
        let (before, after) = commits.split_at(commits.partition_point(|it| it.at <= time));
        let next = after.first().map_or(present, |next| next.offset);
        match before.last() {
            Some(last) if self.is_whole(last.at, time) => last.offset,
            // It stood still across the gap, unless it went away and came back to the very same offset.
            Some(last) => last.offset.filter(|_| last.offset == next),
            None => present.filter(|_| after.is_empty() && self.is_recent(time)),
        }
    }
}

impl Past {
    /// Takes in what was read of other groups.
    pub fn absorb(&mut self, mut other: Self) {
        self.groups.append(&mut other.groups);
        self.stamps_run_behind.append(&mut other.stamps_run_behind);
        for (partition, ends) in other.ends {
            let known = self.ends.entry(partition).or_default();
            known.extend(ends);
            known.sort_by_key(|end| end.at);
            known.dedup_by_key(|end| end.at);
        }
        (self.ends).retain(|partition, _| !self.stamps_run_behind.contains(&partition.topic));
    }

    pub fn ends_of(&self, partition: &TopicPartition) -> &[PastEnd] {
        self.ends.get(partition).map_or(&[], Vec::as_slice)
    }
}
