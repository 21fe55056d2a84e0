//! Everything a screen or a report shows, worked out once per poll and then never changed.
//!
//! `None` always means "not known". Sentences are safe for a terminal; names and client ids are not.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use lagtop_common::model::{
    Bounds, BrokerId, Certainty, GroupId, GroupKind, GroupState, Member, MemberRef, Offset,
    Rebalance, Shared, Timestamp, TopicName, TopicPartition, TopicSnapshot, Unknown, human,
};
use serde::{Deserialize, Serialize};

use super::{
    Conditions, Connector, History, Lag, Link, Past, Rebuilt, Series, Severity, Silence, Usual,
    Verdict,
};

#[derive(Debug, Default)]
pub struct View {
    pub taken_at: Timestamp,
    pub cluster_id: Option<String>,
    pub brokers: usize,
    /// Each broker's advertised `host:port`.
    pub addresses: BTreeMap<BrokerId, String>,
    pub outside_clients: Option<usize>,
    /// Why groups may be absent from this view.
    pub gaps: Vec<String>,
    /// Sorted by id.
    pub groups: Vec<GroupView>,
    /// Sorted by name.
    pub topics: Vec<TopicView>,
    /// Every group's, newest first.
    pub rebalances: Vec<RebalanceView>,
    /// How rebalances are known on this cluster. Inferred counts are "at least".
    pub rebalance_source: Option<Certainty>,
    /// Offset changes, oldest first, for marks on charts.
    pub resets: Vec<(GroupId, Timestamp)>,
    /// `None` where `__consumer_offsets` is not visible.
    pub offsets_topic: Option<OffsetsTopicHealth>,
    pub history: History,
    /// Only in a view that was rebuilt: what led up to it, for the groups that were behind.
    pub past: Option<Past>,
}

impl View {
    pub fn topic(&self, name: &str) -> Option<&TopicView> {
        let index = self
            .topics
            .binary_search_by(|topic| topic.name.as_str().cmp(name));
        index.ok().map(|index| &self.topics[index])
    }

    pub fn group(&self, id: &str) -> Option<&GroupView> {
        let index = self
            .groups
            .binary_search_by(|group| group.id.as_str().cmp(id));
        index.ok().map(|index| &self.groups[index])
    }
}

/// A sum of what is known, and a count of what is not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    /// `None` when no partition's lag is known.
    pub lag: Option<u64>,
    pub unknown_partitions: usize,
}

impl Total {
    pub fn add(&mut self, lag: &Lag) {
        // Wherever a consumer starts in an empty log, it has nothing to read.
        let is_empty = *lag == Lag::NoCommit { held: 0 };
        match lag.records().or(is_empty.then_some(0)) {
            Some(records) => self.lag = Some(self.lag.unwrap_or(0).saturating_add(records)),
            None => self.unknown_partitions += 1,
        }
    }
}

impl std::iter::Sum for Total {
    fn sum<I: Iterator<Item = Self>>(totals: I) -> Self {
        totals.fold(Self::default(), |sum, it| Self {
            lag: sum
                .lag
                .into_iter()
                .chain(it.lag)
                .reduce(u64::saturating_add),
            unknown_partitions: sum.unknown_partitions + it.unknown_partitions,
        })
    }
}

impl<'a> FromIterator<&'a Lag> for Total {
    fn from_iter<I: IntoIterator<Item = &'a Lag>>(lags: I) -> Self {
        let mut total = Self::default();
        lags.into_iter().for_each(|lag| total.add(lag));
        total
    }
}

/// When something began, and how well that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Began {
    pub at: Timestamp,
    pub bound: Bound,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bound {
    /// For a time, to within a commit or a poll.
    Exact,
    About,
    /// It was already so at that time, or some partitions are not in the sum.
    #[default]
    AtLeast,
    /// It rests on stamps that run behind, or counts offsets that may hold no record.
    AtMost,
}

impl Bound {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::About => "about",
            Self::AtLeast => "at_least",
            Self::AtMost => "at_most",
        }
    }

    /// What stands before the time or the span in a sentence.
    pub fn words(self) -> &'static str {
        match self {
            Self::Exact => "",
            Self::About => "about ",
            Self::AtLeast => "at least ",
            Self::AtMost => "at most ",
        }
    }
}

impl Began {
    pub const NOT_YET: Self = Self {
        at: Timestamp(i64::MAX),
        bound: Bound::Exact,
    };

    pub fn exactly(at: Timestamp) -> Self {
        let bound = Bound::Exact;
        Self { at, bound }
    }

    pub fn at_least(at: Timestamp) -> Self {
        let bound = Bound::AtLeast;
        Self { at, bound }
    }

    /// How long it has lasted, to the second: sentences that change with every millisecond cannot be read.
    pub fn age(self, now: Timestamp) -> Age {
        Age::new(
            Duration::from_secs(now.since(self.at).as_secs()),
            self.bound,
        )
    }
}

/// Commits that went back, or forward further than the consumer can have read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leap {
    pub at: Timestamp,
    /// Offsets over all the partitions; negative for a leap back.
    pub by: i64,
    pub partitions: usize,
    /// A backlog vanished at a restart. A consumer that is far faster than it ever had to be would do the same.
    pub is_doubtful: bool,
}

/// How long the oldest unread record has waited since it arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    /// From the record's own timestamp, or zero when caught up.
    Exact(Duration),
    /// Interpolated between two observed log ends.
    About(Duration),
    /// The record is older than what has been observed.
    AtLeast(Duration),
    /// From a timestamp on a topic whose records arrive well after theirs.
    AtMost(Duration),
}

impl Age {
    pub fn new(age: Duration, bound: Bound) -> Self {
        match bound {
            Bound::Exact => Self::Exact(age),
            Bound::About => Self::About(age),
            Bound::AtLeast => Self::AtLeast(age),
            Bound::AtMost => Self::AtMost(age),
        }
    }

    pub fn duration(self) -> Duration {
        let (Self::Exact(age) | Self::About(age) | Self::AtLeast(age) | Self::AtMost(age)) = self;
        age
    }

    /// As much of it as may count against a group.
    pub fn least(self) -> Duration {
        match self {
            Self::AtMost(_) => Duration::ZERO,
            other => other.duration(),
        }
    }

    pub fn bound(self) -> Bound {
        match self {
            Self::Exact(_) => Bound::Exact,
            Self::About(_) => Bound::About,
            Self::AtLeast(_) => Bound::AtLeast,
            Self::AtMost(_) => Bound::AtMost,
        }
    }

    pub fn began(self, now: Timestamp) -> Began {
        let (at, bound) = (now - self.duration(), self.bound());
        Began { at, bound }
    }
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.bound().words(),
            human::span(self.duration())
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CatchUp {
    Done,
    In(Duration),
    /// Not at the present rates.
    Never,
}

/// Records per second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub produced: Option<f32>,
    pub consumed: Option<f32>,
}

#[derive(Debug, Default)]
pub struct GroupView {
    pub taken_at: Timestamp,
    pub id: GroupId,
    pub kind: GroupKind,
    pub state: GroupState,
    pub assignor: Option<String>,
    /// Why the group could not be read.
    pub unknown: Option<Unknown>,
    pub members: Vec<MemberView>,
    /// Every partition of the topics that it reads, and any other that it has a commit on. Sorted.
    /// A view is built while the last one is on screen, so the two share them if they have not changed.
    pub partitions: Shared<PartitionView>,
    pub total: Total,
    /// What holds for some partition. Kept here because a dashboard asks it of every group at every poll.
    pub some_may_overcount: bool,
    pub some_is_problem: bool,
    /// Set if some of its commits or log ends are older than this poll, to when the oldest was read.
    pub read_at: Option<Timestamp>,
    pub conditions: Conditions,
    /// The worst of the conditions that hold, or else how it is doing.
    pub verdict: Verdict,
    /// When the verdict was first given, or became due for a notice.
    pub since: Timestamp,
    /// When what the verdict describes began, which is mostly before it could be given.
    pub began: Began,
    /// Since when it has had neither members nor commits, where that is known.
    pub idle_since: Option<Timestamp>,
    pub idle_bound: Bound,
    /// Idle for `abandoned_after`, or a stopped console consumer. It keeps its verdict, and is no problem.
    pub abandoned: bool,
    /// No verdict can be given yet, but its oldest unread record has waited for long.
    pub suspect: bool,
    /// From when on its rebalances are known: by watching, or from the cluster's past.
    pub known_since: Timestamp,
    /// Oldest first.
    pub leaps: Vec<Leap>,
    /// Its lag before watching began. `None` until the cluster's past has been read.
    pub rebuilt: Option<Arc<Rebuilt>>,
    /// One sentence that supports the verdict.
    pub evidence: String,
    /// Further sentences: skew, a retention countdown, an `assign()` job, offset expiry.
    pub notes: Vec<String>,
    pub rates: Rates,
    /// The oldest of the partitions' ages.
    pub age: Option<Age>,
    pub usual: Usual,
    /// From `[[groups]]`. It takes the place of what is usual.
    pub max_age: Option<Duration>,
    pub max_silence: Option<Duration>,
    /// The topics that it has read to the end, and that have been silent for a while.
    pub silences: Vec<(TopicName, Silence)>,
    /// From such a topic's writer up to the root of the silence.
    pub upstream: Vec<Link>,
    pub connector: Option<Arc<Connector>>,
    /// It holds records on purpose, until a time that they carry.
    pub is_delayed: bool,
    /// When the first of those is due.
    pub due: Option<Timestamp>,
    /// By the worst partition.
    pub catch_up: Option<CatchUp>,
    pub last_commit: Option<Timestamp>,
    /// The soonest that retention deletes a record that the group has not read, once that is near.
    pub loses_data_in: Option<Duration>,
    /// When offset retention first removes a commit.
    pub expires_at: Option<Timestamp>,
    /// Its offsets move although it has no members: an `assign()` job, which would overwrite a reset.
    pub moves_without_members: bool,
    /// Rebalances since watching began.
    pub rebalances: u64,
    /// The client behind repeated rebalances.
    pub flapping: Option<Box<MemberRef>>,
    pub series: Series,
}

impl GroupView {
    /// Whether `!` keeps the group on screen.
    pub fn is_problem(&self) -> bool {
        !self.abandoned
            && (self.verdict.severity() >= Severity::Warning
                || self.unknown.is_some()
                || self.loses_data_in.is_some()
                || self.some_is_problem)
    }

    /// Whether it belongs on top: a problem, or what may well turn out to be one.
    pub fn needs_a_look(&self) -> bool {
        self.is_problem() || self.suspect
    }

    /// Whether it rebalances too often, even if it has a worse verdict than that.
    pub fn in_storm(&self) -> bool {
        self.conditions.rebalancing.since().is_some()
    }

    pub fn member_count(&self) -> Option<usize> {
        self.unknown.is_none().then_some(self.members.len())
    }

    /// The rows, one slice for each topic.
    pub fn by_topic(&self) -> impl Iterator<Item = &[PartitionView]> {
        self.partitions
            .chunk_by(|a, b| a.partition.topic == b.partition.topic)
    }

    pub fn owner(&self, partition: &PartitionView) -> Option<&Member> {
        Some(&self.members.get(partition.owner? as usize)?.member)
    }

    /// The next offset that an in-process owner will read.
    pub fn position(&self, row: &PartitionView) -> Option<Offset> {
        let mut all = self.owner(row)?.positions.iter().flatten();
        Some(all.find(|(read, _)| *read == row.partition)?.1)
    }

    /// Whether its owner is known to have read most of what lies beyond the commit.
    pub fn reads_on(&self, row: &PartitionView) -> bool {
        let ends = row.bounds.zip(row.committed);
        ends.is_some_and(|(log, commit)| self.position(row) > Some(log.end.midpoint(commit)))
    }

    pub fn partition(&self, partition: &TopicPartition) -> Option<&PartitionView> {
        let index = self
            .partitions
            .binary_search_by(|row| row.partition.cmp(partition));
        index.ok().map(|index| &self.partitions[index])
    }
}

#[derive(Debug)]
pub struct MemberView {
    pub member: Member,
    pub total: Total,
}

/// It holds times and not ages, which would change at every poll.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionView {
    pub partition: TopicPartition,
    pub bounds: Option<Bounds>,
    pub committed: Option<Offset>,
    pub lag: Lag,
    /// Boxed, being rare: a large cluster has a row for each partition of each group.
    pub caveat: Option<Box<Caveat>>,
    /// The topic is compacted, so the lag is "at most".
    pub compacted: bool,
    /// The group's members no longer subscribe to this topic.
    pub no_longer_read: bool,
    /// An index into the group's members; see [`GroupView::owner`].
    pub owner: Option<u16>,
    pub verdict: Verdict,
    /// Since when the commit has stood still with records waiting.
    pub waiting_since: Option<Timestamp>,
    /// It stands still because its owner is busy with older records of another partition.
    pub is_queued: bool,
    pub rates: Rates,
    /// When the next record to read came: [`Began::NOT_YET`] if all are read.
    pub oldest: Option<Began>,
    pub catch_up: Option<CatchUp>,
    /// When the commit last moved forward. Many clients go on committing an offset that stands still.
    pub last_advance: Option<Timestamp>,
    pub series: Series,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caveat {
    /// While the lag is unavailable: its last value, and when that was seen.
    LastKnown(u64, Timestamp),
    LosesDataIn(Duration),
}

impl PartitionView {
    pub fn loses_data_in(&self) -> Option<Duration> {
        match self.caveat.as_deref()? {
            Caveat::LosesDataIn(left) => Some(*left),
            Caveat::LastKnown(..) => None,
        }
    }

    pub fn age(&self, now: Timestamp) -> Option<Age> {
        self.oldest.map(|it| Age::new(now.since(it.at), it.bound))
    }

    /// What a reader must know to take the lag for what it is.
    pub fn remark(&self) -> Option<String> {
        let mut remarks = Vec::from_iter(self.lag.remark());
        if self.compacted && self.lag.records() > Some(0) {
            remarks.push("at most: the topic is compacted".to_owned());
        }
        if self.no_longer_read {
            remarks.push("the group no longer reads this topic".to_owned());
        }
        (!remarks.is_empty()).then(|| remarks.join("; "))
    }

    pub fn is_problem(&self) -> bool {
        self.verdict.severity() >= Severity::Warning
            || matches!(self.lag, Lag::Unknown(_) | Lag::AheadOfLog { .. })
    }
}

#[derive(Debug)]
pub struct TopicView {
    pub name: TopicName,
    pub topic: TopicSnapshot,
    /// Offsets between start and end, summed over the partitions that are known.
    pub records: Option<u64>,
    pub produced_per_second: Option<f32>,
    /// Since its last record, however recent.
    pub silence: Option<Silence>,
    /// The groups that read it, each with its lag on this topic.
    pub groups: Vec<(GroupId, Total)>,
}

#[derive(Clone, Debug)]
pub struct RebalanceView {
    pub rebalance: Arc<Rebalance>,
    /// How much the group's lag rose across it, where polls on both sides saw the lag.
    pub lag_cost: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct OffsetsTopicHealth {
    pub records: Option<u64>,
    pub size_bytes: Option<u64>,
    /// Records appended per second, nearly all of them commits.
    pub commits_per_second: Option<f32>,
    /// Commits per second, busiest first. Empty where the topic may not be read.
    pub busiest: Vec<(GroupId, f32)>,
}
