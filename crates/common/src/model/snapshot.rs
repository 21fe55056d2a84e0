//! What one poll of a cluster found. A failure stays with the partition or group that it concerns.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use super::{GroupSnapshot, Offset, Timestamp, TopicId, TopicName, TopicPartition};

/// Why a figure is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// No leader, no coordinator, or no answer in time. Holds the reason in words.
    Unavailable(Arc<str>),
    /// Holds the missing right, such as "Describe on topic orders".
    Denied(Arc<str>),
    /// The topic, partition or group does not exist.
    Missing,
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable(reason) => f.write_str(&super::text::printable(reason)),
            Self::Denied(right) => write!(f, "needs {}", super::text::printable(right)),
            Self::Missing => f.write_str("does not exist"),
        }
    }
}

/// The extent of one partition's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The log start offset.
    pub start: Offset,
    /// The last stable offset: the start of the oldest open transaction, or else `end`.
    pub stable: Offset,
    /// The high watermark.
    pub end: Offset,
}

impl Bounds {
    /// Where a reader must stop.
    pub fn visible_end(&self, isolation: super::Isolation) -> Offset {
        match isolation {
            super::Isolation::ReadUncommitted => self.end,
            super::Isolation::ReadCommitted => self.stable,
        }
    }
}

pub type BrokerId = i32;

/// Which brokers hold one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub leader: Option<BrokerId>,
    /// The preferred leader comes first.
    pub replicas: Vec<BrokerId>,
    pub in_sync: Vec<BrokerId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicSnapshot {
    /// `None` from brokers too old to have topic ids.
    pub id: Option<TopicId>,
    pub internal: bool,
    /// `false` also where the topic's settings may not be read.
    pub compacted: bool,
    /// `retention.ms`, where it is known and deletes records.
    pub retention: Option<Duration>,
    /// Bytes on disk, where known.
    pub size_bytes: Option<u64>,
    /// Indexed by partition number.
    pub partitions: Vec<Result<Bounds, Unknown>>,
    /// Indexed by partition number, also where the bounds are unknown. Empty in a version 1 recording.
    pub placements: Arc<[Placement]>,
    /// Set if the bounds are those of an earlier poll, to that poll's time.
    pub read_at: Option<Timestamp>,
}

impl TopicSnapshot {
    #[inline]
    pub fn bounds(&self, partition: i32) -> Result<Bounds, Unknown> {
        let found = usize::try_from(partition)
            .ok()
            .and_then(|index| self.partitions.get(index));
        found.cloned().unwrap_or(Err(Unknown::Missing))
    }
}

/// Commits are read first and log ends second, so lag cannot go negative through a race.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub taken_at: Timestamp,
    pub cluster_id: Option<String>,
    pub brokers: usize,
    /// Each broker's advertised `host:port`. Empty for an engine that does not listen.
    pub addresses: BTreeMap<BrokerId, String>,
    /// Connections from other programs. Known only in the engine's own process.
    pub outside_clients: Option<usize>,
    pub topics: BTreeMap<TopicName, TopicSnapshot>,
    /// Topics that a group refers to and that could not be described.
    pub unknown_topics: BTreeMap<TopicName, Unknown>,
    /// Sorted by id.
    pub groups: Vec<GroupSnapshot>,
    /// Why groups may be absent, such as a broker that did not list its own. Empty when the list is whole.
    pub gaps: Vec<String>,
}

impl Snapshot {
    /// Without the groups and the other topics.
    pub fn only_topic(&self, name: &str) -> Self {
        let topic = self.topics.get_key_value(name);
        Self {
            taken_at: self.taken_at,
            topics: BTreeMap::from_iter(topic.map(|(name, it)| (name.clone(), it.clone()))),
            ..Self::default()
        }
    }

    pub fn bounds(&self, partition: &TopicPartition) -> Result<Bounds, Unknown> {
        let Some(topic) = self.topics.get(&partition.topic) else {
            return Err(self
                .unknown_topics
                .get(&partition.topic)
                .cloned()
                .unwrap_or(Unknown::Missing));
        };
        topic.bounds(partition.partition)
    }

    pub fn group(&self, id: &str) -> Option<&GroupSnapshot> {
        let index = self
            .groups
            .binary_search_by(|group| group.id.as_str().cmp(id));
        index.ok().map(|index| &self.groups[index])
    }
}
