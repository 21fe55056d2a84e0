//! A snapshot in version 1.

use std::{collections::BTreeMap, time::Duration};

use lagtop_common::model::{self, GroupId, MemberId, Timestamp, TopicName};
use serde::Deserialize;

use super::{super::each, Partition};

#[derive(Deserialize)]
pub struct Snapshot {
    taken_at: Timestamp,
    cluster_id: Option<String>,
    brokers: usize,
    outside_clients: Option<usize>,
    topics: BTreeMap<TopicName, Topic>,
    unknown_topics: BTreeMap<TopicName, Unknown>,
    groups: Vec<Group>,
    gaps: Vec<String>,
}

#[derive(Deserialize)]
struct Topic {
    id: Option<[u8; 16]>,
    internal: bool,
    compacted: bool,
    retention: Option<Duration>,
    size_bytes: Option<u64>,
    /// Start, stable and end.
    partitions: Vec<Result<[i64; 3], Unknown>>,
}

#[derive(Deserialize)]
enum Unknown {
    Unavailable(String),
    Denied(String),
    Missing,
}

#[derive(Deserialize)]
struct Group {
    id: GroupId,
    kind: Kind,
    state: State,
    assignor: Option<String>,
    epoch: Option<i32>,
    members: Vec<Member>,
    commits: Vec<Commit>,
    expires_at: Option<Timestamp>,
    unknown: Option<Unknown>,
}

#[derive(Deserialize)]
enum Kind {
    Classic,
    Consumer,
    Simple,
    Connect,
    Share,
    Streams,
    Other(String),
}

#[derive(Deserialize)]
enum State {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Assigning,
    Reconciling,
    Stable,
    Dead,
    Unknown,
    Other(String),
}

#[derive(Deserialize)]
pub struct Member {
    id: MemberId,
    instance_id: Option<String>,
    client_id: String,
    host: String,
    subscription: Option<Vec<TopicName>>,
    assignment: Vec<Partition>,
    positions: Option<Vec<(Partition, i64)>>,
}

#[derive(Deserialize)]
struct Commit {
    partition: Partition,
    offset: i64,
    /// Was never written.
    _metadata: Option<String>,
    committed_at: Option<Timestamp>,
}

impl From<Snapshot> for model::Snapshot {
    fn from(old: Snapshot) -> Self {
        let topics = old.topics.into_iter();
        let unknown = old.unknown_topics.into_iter();
        Self {
            taken_at: old.taken_at,
            cluster_id: old.cluster_id,
            brokers: old.brokers,
            outside_clients: old.outside_clients,
            topics: topics.map(|(name, topic)| (name, topic.into())).collect(),
            unknown_topics: unknown.map(|(name, why)| (name, why.into())).collect(),
            groups: each(old.groups),
            gaps: old.gaps,
            ..Default::default()
        }
    }
}

impl From<Topic> for model::TopicSnapshot {
    fn from(old: Topic) -> Self {
        let partitions = old.partitions.into_iter().map(|read| match read {
            Ok([start, stable, end]) => Ok(model::Bounds { start, stable, end }),
            Err(why) => Err(why.into()),
        });
        Self {
            id: old.id.map(model::TopicId),
            internal: old.internal,
            compacted: old.compacted,
            retention: old.retention,
            size_bytes: old.size_bytes,
            partitions: partitions.collect(),
            ..Default::default()
        }
    }
}

impl From<Unknown> for model::Unknown {
    fn from(old: Unknown) -> Self {
        match old {
            Unknown::Unavailable(reason) => Self::Unavailable(reason.into()),
            Unknown::Denied(right) => Self::Denied(right.into()),
            Unknown::Missing => Self::Missing,
        }
    }
}

impl From<Group> for model::GroupSnapshot {
    fn from(old: Group) -> Self {
        use model::{GroupKind, GroupState};
        let commits = old.commits.into_iter().map(|commit| model::Commit {
            partition: commit.partition.into(),
            offset: commit.offset,
            metadata: None,
            committed_at: commit.committed_at,
        });
        Self {
            id: old.id,
            kind: match old.kind {
                Kind::Classic => GroupKind::Classic,
                Kind::Consumer => GroupKind::Consumer,
                Kind::Simple => GroupKind::Simple,
                Kind::Connect => GroupKind::Connect,
                Kind::Share => GroupKind::Share,
                Kind::Streams => GroupKind::Streams,
                Kind::Other(name) => GroupKind::Other(name),
            },
            state: match old.state {
                State::Empty => GroupState::Empty,
                State::PreparingRebalance => GroupState::PreparingRebalance,
                State::CompletingRebalance => GroupState::CompletingRebalance,
                State::Assigning => GroupState::Assigning,
                State::Reconciling => GroupState::Reconciling,
                State::Stable => GroupState::Stable,
                State::Dead => GroupState::Dead,
                State::Unknown => GroupState::Unknown,
                State::Other(name) => GroupState::Other(name),
            },
            assignor: old.assignor,
            epoch: old.epoch,
            members: each(old.members),
            commits: commits.collect(),
            expires_at: old.expires_at,
            unknown: old.unknown.map(Into::into),
            ..Default::default()
        }
    }
}

impl From<Member> for model::Member {
    fn from(old: Member) -> Self {
        let position = |(partition, offset): (Partition, i64)| (partition.into(), offset);
        Self {
            id: old.id,
            instance_id: old.instance_id,
            client_id: old.client_id,
            host: old.host,
            subscription: old.subscription,
            assignment: each(old.assignment),
            positions: (old.positions).map(|all| all.into_iter().map(position).collect()),
            ..Default::default()
        }
    }
}
