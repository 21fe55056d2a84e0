//! The arguments, results and errors of [`Cluster`](super::Cluster).

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bytes::Bytes;
use lagtop_common::{
    format::batch::{Builder, Codec},
    model::{GroupId, Headers, Offset, Record, Timestamp, TopicName, TopicPartition, Unknown},
    wire::ErrorCode,
};

use super::{GroupFilter, Sequenced};

/// Nothing could be asked, or the answer never came. The text names the cause and the next step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct ClusterError {
    pub kind: ErrorKind,
    text: String,
}

/// In rising order of how much each says about what to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ErrorKind {
    /// It may pass by itself.
    Unavailable,
    /// The settings cannot be used, or do not suit the listener.
    Settings,
    /// The credentials were turned down. Trying them often can lock the account.
    LoginRefused,
    /// An address leads to another cluster than the one that was opened.
    WrongCluster,
}

impl ClusterError {
    pub fn new(kind: ErrorKind, why: impl std::fmt::Display) -> Self {
        let text = why.to_string();
        Self { kind, text }
    }

    pub fn unavailable(why: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, why)
    }

    pub fn settings(why: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Settings, why)
    }
}

/// The cluster answered, and said no.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the group has members")]
    GroupHasMembers,
    #[error("the group's members are subscribed to this topic")]
    Subscribed,
    #[error("{0}")]
    Unknown(Unknown),
    /// For its size or for one of its records. None of it was written, so it may be sent again in parts.
    #[error("{0}")]
    BadBatch(String),
    #[error("{0}")]
    Other(String),
}

impl Refusal {
    /// The same as a [`Self::BadBatch`], if the error that a write met puts the blame on the batch.
    pub fn of_batch(self, code: ErrorCode) -> Self {
        use ErrorCode::*;
        match code {
            MessageTooLarge | RecordListTooLarge => Self::BadBatch(format!(
                "{}; raise the topic's max.message.bytes",
                self.to_string().trim_end_matches('.')
            )),
            InvalidRecord | InvalidTimestamp | CorruptMessage => Self::BadBatch(self.to_string()),
            _ => self,
        }
    }
}

/// Answered requests and their sizes, without TLS and logins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub requests: u64,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

/// What a snapshot covers. The default is everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// `None` is every group. A named group that does not exist is left out of the snapshot.
    pub groups: Option<Vec<GroupId>>,
    /// `None` is every topic, internal ones included. Topics that the covered groups have committed to
    /// or are assigned are always added.
    pub topics: Option<Vec<TopicName>>,
    /// Narrows "every group". Nothing but the listing is asked about a group that it leaves out.
    pub filter: GroupFilter,
}

impl Scope {
    pub fn of(groups: Vec<GroupId>, topics: Vec<TopicName>) -> Self {
        Self {
            groups: Some(groups),
            topics: Some(topics),
            ..Self::default()
        }
    }

    /// All the groups and topics that these scopes name.
    pub fn union(scopes: impl IntoIterator<Item = Self>) -> Self {
        let (mut groups, mut topics) = (BTreeSet::new(), BTreeSet::new());
        for scope in scopes {
            groups.extend(scope.groups.into_iter().flatten());
            topics.extend(scope.topics.into_iter().flatten());
        }
        Self::of(Vec::from_iter(groups), Vec::from_iter(topics))
    }

    pub fn covers(&self, group: &GroupId) -> bool {
        match &self.groups {
            Some(named) => named.contains(group),
            None => self.filter.keeps(group),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    pub partition: TopicPartition,
    pub from: Offset,
    /// At most this many records are decoded.
    pub max_records: usize,
    /// Batches that do not fit are left out.
    pub max_bytes: usize,
    /// Asks for the first batch even if it does not fit. Otherwise the answer may be empty although records exist.
    pub whole_batch: bool,
    /// Otherwise keys, values and headers are left out, and the answer holds on to no batch.
    pub with_contents: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fetched {
    /// From the requested offset on, markers and aborted records included and labelled.
    pub records: Vec<Record>,
    /// Where to read on. Compaction leaves holes, so this may be past the last record.
    pub next: Offset,
    /// Bytes transferred, for callers with a budget.
    pub bytes: usize,
}

/// Changes that a cluster cannot make: Kafka before 2.4, and some hosted services.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inabilities {
    pub to_evict: bool,
    pub to_delete_offsets: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewOffset {
    pub partition: TopicPartition,
    pub offset: Offset,
    pub metadata: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitMode {
    /// Refused while the group has members.
    Stopped,
    /// Removes every member first: atomically in the engine's own process, pipelined over the wire.
    Evicting,
    /// On behalf of the in-process consumer that owns the partition, up to its position at most.
    Checkpoint,
    /// Sets a share group's start offsets, and discards its acknowledgements. Refused while it has members.
    /// A negative offset leaves the partition without one.
    Share,
}

/// A commit as the coordinator holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub offset: Offset,
    pub metadata: Option<Arc<str>>,
}

/// What became of one [`NewOffset`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitOutcome {
    /// Read just before the commit, and after any eviction: the true old offset.
    pub before: Result<Option<Stored>, Unknown>,
    pub result: Result<(), Refusal>,
    /// Read back just after.
    pub after: Result<Option<Stored>, Unknown>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewTopic {
    pub name: TopicName,
    /// `None` takes the cluster's default.
    pub partitions: Option<i32>,
    /// `None` takes the cluster's default.
    pub replication_factor: Option<i16>,
    pub configs: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NewRecord {
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Headers,
    /// `None` is the time of writing.
    pub timestamp: Option<Timestamp>,
}

impl NewRecord {
    /// What Kafka stores for a record without a time.
    pub const NO_TIME: Timestamp = Timestamp(-1);
    /// Records of so many [`Self::batched_bytes`] fit Kafka's default limit for a batch.
    pub const MAX_BATCH_BYTES: usize = 1_000_000;

    /// What it adds to a batch, at most.
    pub fn batched_bytes(&self) -> usize {
        let size = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        36 + size(&self.key) + size(&self.value) + self.headers.packed().len()
    }

    /// The batches to try, each if the one before is too large. A single record may have come in a compressed
    /// batch, and fit in no other.
    pub fn batches(
        records: &[Self],
        now: Timestamp,
        transaction: Option<Sequenced>,
    ) -> impl Iterator<Item = Bytes> + '_ {
        let codecs: &[Codec] = match records {
            [one] if one.batched_bytes() > LARGE_RECORD_BYTES => {
                &[Codec::Gzip, Codec::Zstd, Codec::None]
            }
            [_] => &[Codec::None, Codec::Gzip, Codec::Zstd],
            _ => &[Codec::None],
        };
        codecs.iter().map(move |codec| {
            let bytes = records.iter().map(Self::batched_bytes).sum();
            let mut batch = Builder::with_capacity(bytes).compressed(*codec);
            if let Some((producer, sequence)) = transaction {
                batch = batch.transactional(producer, sequence);
            }
            for record in records {
                let (key, value) = (record.key.as_deref(), record.value.as_deref());
                batch.push_with(record.timestamp.unwrap_or(now), key, value, &record.headers);
            }
            batch.finish()
        })
    }
}

/// Few topics take a batch of this size, and a broker hangs up on a request that is far too large.
const LARGE_RECORD_BYTES: usize = 2 << 20;

/// How the client properties would have a producer place keys. The names are librdkafka's; those that end in
/// `Random` spread the records without a key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Partitioner {
    /// As Kafka's Java client.
    #[default]
    Murmur2Random,
    Murmur2,
    ConsistentRandom,
    Consistent,
    Fnv1aRandom,
    Fnv1a,
    Random,
    /// Such as an application's own Java class.
    Other(String),
}

/// What removes a topic's records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cleanup {
    pub compacted: bool,
    pub retention: Option<Duration>,
    /// For each partition.
    pub retention_bytes: Option<u64>,
}

impl Cleanup {
    pub const POLICY: &str = "cleanup.policy";
    pub const RETENTION: &str = "retention.ms";
    pub const CONFIGS: [&str; 3] = [Self::POLICY, Self::RETENTION, "retention.bytes"];

    /// From a topic's configs, each with its value.
    pub fn of(configs: &[(&str, &str)]) -> Self {
        let [policy, millis, bytes] = Self::CONFIGS.map(|wanted| {
            let config = configs.iter().find(|(name, _)| *name == wanted);
            config.map_or("", |(_, value)| value.trim())
        });
        // A negative number is no limit.
        let limit = |value: &str| value.parse().ok().filter(|_| policy.contains("delete"));
        Self {
            compacted: policy.contains("compact"),
            retention: limit(millis).map(Duration::from_millis),
            retention_bytes: limit(bytes),
        }
    }
}
