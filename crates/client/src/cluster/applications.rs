//! What a cluster knows of the applications around it: who writes, who is throttled, and what Streams reports.

use lagtop_common::model::{Offset, Timestamp, TopicName, Unknown};

/// A producer that a partition's leader remembers. It is forgotten a day after its last write.
#[derive(Clone, Debug, PartialEq)]
pub struct ActiveProducer {
    pub id: i64,
    /// The newest stamp of its last batch, which the producer chose, or the time of its last marker.
    pub last_write: Option<Timestamp>,
}

/// A `consumer_byte_rate`. A part that is `None` is not in the quota's entity.
#[derive(Clone, Debug, PartialEq)]
pub struct FetchQuota {
    pub user: Option<QuotaName>,
    pub client_id: Option<QuotaName>,
    /// On each broker.
    pub bytes_per_second: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum QuotaName {
    /// Whoever has no quota by name.
    Default,
    Named(String),
}

/// The topology and the progress of a group on the streams protocol.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamsStatus {
    /// Without repartition topics. One that does not exist is listed too.
    pub source_topics: Vec<TopicName>,
    /// Repartition and changelog topics.
    pub internal_topics: Vec<TopicName>,
    /// The broker's own words for NotReady. Apache Kafka 4.4 gives them only to members, in heartbeats.
    pub reason: Option<String>,
    /// Only assigned tasks for which a member has reported an offset.
    pub tasks: Vec<TaskProgress>,
}

/// How much of its changelogs a task has restored. Offsets are sums over those changelogs.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskProgress {
    pub client_id: String,
    pub subtopology: String,
    pub partition: i32,
    /// Otherwise a standby or a warm-up.
    pub is_active: bool,
    pub offset: Offset,
    pub end_offset: Option<Offset>,
}

pub(super) fn not_kept(what: &str) -> Unknown {
    Unknown::Unavailable(format!("this cluster does not describe {what}").into())
}
