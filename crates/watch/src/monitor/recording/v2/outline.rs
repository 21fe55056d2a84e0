//! A snapshot without its changing numbers. Where one belongs, the outline says only that there is one.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::{self, Bounds, TopicName};
use serde::{Deserialize, Serialize};

use super::{super::each, groups::Group};

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    cluster_id: Option<String>,
    brokers: usize,
    addresses: BTreeMap<i32, String>,
    outside_clients: Option<usize>,
    topics: BTreeMap<TopicName, Topic>,
    unknown_topics: BTreeMap<TopicName, Unknown>,
    groups: Vec<Group>,
    gaps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Topic {
    id: Option<[u8; 16]>,
    internal: bool,
    compacted: bool,
    retention: Option<Duration>,
    has_size: bool,
    /// `None` where the bounds were read.
    partitions: Vec<Option<Unknown>>,
    placements: Vec<Placement>,
}

#[derive(Serialize, Deserialize)]
struct Placement {
    leader: Option<i32>,
    replicas: Vec<i32>,
    in_sync: Vec<i32>,
}

#[derive(Serialize, Deserialize)]
pub struct Unknown {
    kind: String,
    detail: String,
}

impl From<model::Snapshot> for Snapshot {
    fn from(live: model::Snapshot) -> Self {
        let topics = live.topics.into_iter();
        let unknown = live.unknown_topics.into_iter();
        Self {
            cluster_id: live.cluster_id,
            brokers: live.brokers,
            addresses: live.addresses,
            outside_clients: live.outside_clients,
            topics: topics.map(|(name, topic)| (name, topic.into())).collect(),
            unknown_topics: unknown.map(|(name, why)| (name, why.into())).collect(),
            groups: each(live.groups),
            gaps: live.gaps,
        }
    }
}

impl From<Snapshot> for model::Snapshot {
    fn from(stored: Snapshot) -> Self {
        let topics = stored.topics.into_iter();
        let unknown = stored.unknown_topics.into_iter();
        Self {
            taken_at: Default::default(),
            cluster_id: stored.cluster_id,
            brokers: stored.brokers,
            addresses: stored.addresses,
            outside_clients: stored.outside_clients,
            topics: topics.map(|(name, topic)| (name, topic.into())).collect(),
            unknown_topics: unknown.map(|(name, why)| (name, why.into())).collect(),
            groups: each(stored.groups),
            gaps: stored.gaps,
        }
    }
}

impl From<model::TopicSnapshot> for Topic {
    fn from(live: model::TopicSnapshot) -> Self {
        let partitions = live.partitions.into_iter();
        let placements = live.placements.iter().map(|placement| Placement {
            leader: placement.leader,
            replicas: placement.replicas.clone(),
            in_sync: placement.in_sync.clone(),
        });
        Self {
            id: live.id.map(|id| id.0),
            internal: live.internal,
            compacted: live.compacted,
            retention: live.retention,
            has_size: live.size_bytes.is_some(),
            partitions: partitions.map(|read| read.err().map(Into::into)).collect(),
            placements: placements.collect(),
        }
    }
}

impl From<Topic> for model::TopicSnapshot {
    fn from(stored: Topic) -> Self {
        let partitions = stored.partitions.into_iter().map(|failure| match failure {
            Some(why) => Err(why.into()),
            None => Ok(Bounds {
                start: 0,
                stable: 0,
                end: 0,
            }),
        });
        let placements = (stored.placements.into_iter()).map(|placement| model::Placement {
            leader: placement.leader,
            replicas: placement.replicas,
            in_sync: placement.in_sync,
        });
        Self {
            id: stored.id.map(model::TopicId),
            internal: stored.internal,
            compacted: stored.compacted,
            retention: stored.retention,
            size_bytes: stored.has_size.then_some(0),
            partitions: partitions.collect(),
            read_at: None,
            placements: placements.collect(),
        }
    }
}

impl From<model::Unknown> for Unknown {
    fn from(live: model::Unknown) -> Self {
        let (kind, detail) = match &live {
            model::Unknown::Unavailable(reason) => ("unavailable", &**reason),
            model::Unknown::Denied(right) => ("denied", &**right),
            model::Unknown::Missing => ("missing", ""),
        };
        Self {
            kind: kind.into(),
            detail: detail.into(),
        }
    }
}

impl From<Unknown> for model::Unknown {
    fn from(stored: Unknown) -> Self {
        match stored.kind.as_str() {
            "denied" => Self::Denied(stored.detail.into()),
            "missing" => Self::Missing,
            _ => Self::Unavailable(stored.detail.into()),
        }
    }
}
