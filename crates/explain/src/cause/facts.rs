//! What is read for a group in trouble, beyond the view. A fact that could not be read is absent, and has a
//! sentence in `lacks`.

use std::{collections::BTreeMap, time::Duration};

use lagtop_client::{
    cluster::{FetchQuota, OpenTransaction, StreamsStatus},
    records::{KeySample, UnreadBatch},
};
use lagtop_common::model::{MemberId, Offset, Timestamp, TopicName, TopicPartition};
use lagtop_watch::lag::{GroupPast, PastEnd};

/// How far back the consumers' pace is measured: the longest of these in which nothing changed.
pub const PACE_WINDOWS: [Duration; 4] = [
    Duration::from_secs(120),
    Duration::from_secs(60),
    Duration::from_secs(30),
    Duration::from_secs(15),
];

/// How long ago the log ends are wanted, to cover `span`: the further back, the further apart.
pub fn looks_over(span: Duration) -> Vec<Duration> {
    const CLOSEST: Duration = Duration::from_secs(10);
    let next = |ago: &Duration| (*ago < span).then(|| *ago + CLOSEST.max(*ago / 10));
    std::iter::successors(Some(CLOSEST), next).collect()
}

/// What is worth reading for one group.
#[derive(Debug, Default)]
pub struct Wants {
    /// The records around these commits.
    pub records: Vec<(TopicPartition, Offset)>,
    pub transactions: Vec<TopicPartition>,
    /// A sample of the keys after these commits.
    pub keys: Vec<(TopicPartition, Offset)>,
    /// Log ends over this much of the past, and the latest commits.
    pub flow: Option<Duration>,
    /// When the first record of each came.
    pub first_stamps: Vec<TopicPartition>,
    /// The timeouts of the member that joined at this time.
    pub timeouts: Option<(MemberId, Timestamp)>,
    /// The group's partition of the offsets topic, on which a transaction is open.
    pub pending_offsets: Option<TopicPartition>,
    /// The cluster's quotas, and if one holds for a member, the size of the records from here on.
    pub quotas: Option<(TopicPartition, Offset)>,
    pub streams: bool,
    /// Whether the topics that it asks for exist.
    pub missing_topics: bool,
}

#[derive(Debug, Default)]
pub struct Facts {
    /// Up to a batch from each commit that stands still.
    pub unread: BTreeMap<TopicPartition, UnreadBatch>,
    pub transactions: BTreeMap<TopicPartition, Vec<OpenTransaction>>,
    pub keys: BTreeMap<TopicPartition, KeySample>,
    /// Oldest first.
    pub ends: BTreeMap<TopicPartition, Vec<PastEnd>>,
    pub commits: GroupPast,
    pub first_stamps: BTreeMap<TopicPartition, Timestamp>,
    pub timeouts: Timeouts,
    /// An open transaction that holds commits of the group.
    pub pending_offsets: Option<(TopicPartition, OpenTransaction)>,
    pub quotas: Option<Vec<FetchQuota>>,
    /// On the wire, on average.
    pub record_bytes: Option<f64>,
    pub streams: Option<StreamsStatus>,
    pub missing_topics: Vec<TopicName>,
    /// The journal's latest change to the group.
    pub journalled: Option<Journalled>,
    pub lacks: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timeouts {
    pub session: Option<Duration>,
    /// `max.poll.interval.ms`, which a coordinator knows as the rebalance timeout.
    pub poll: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Journalled {
    pub id: u64,
    pub at: Timestamp,
    pub user: String,
    pub summary: String,
    /// Offsets over all the partitions; negative for a rewind.
    pub by: i64,
    pub partitions: usize,
}

impl Wants {
    pub fn is_empty(&self) -> bool {
        // Keys are wanted only with the flow, transactions with records, and quotas with either.
        self.records.is_empty()
            && self.first_stamps.is_empty()
            && self.flow.is_none()
            && self.timeouts.is_none()
            && !self.streams
            && !self.missing_topics
    }
}
