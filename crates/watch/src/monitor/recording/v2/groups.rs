//! The groups of an outline.

use lagtop_common::model::{
    self, Commit, GroupId, GroupKind, GroupState, MemberId, Timestamp, TopicName, TopicPartition,
};
use serde::{Deserialize, Serialize};

use super::{super::each, Partition, outline::Unknown};

/// Keeps a protocol that calls itself `simple` apart from the kind of that name.
const OTHER_KIND: &str = "other:";

#[derive(Serialize, Deserialize)]
pub struct Group {
    id: GroupId,
    kind: String,
    /// Kafka's name for it.
    state: String,
    assignor: Option<String>,
    epoch: Option<i32>,
    members: Vec<Member>,
    commits: Vec<Commits>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    share_lags: Vec<(Partition, u64)>,
    expires: bool,
    unknown: Option<Unknown>,
}

/// A run of commits on one topic. Their metadata is the application's own data, and is not stored.
#[derive(Serialize, Deserialize)]
struct Commits {
    topic: TopicName,
    partitions: Vec<i32>,
    have_times: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Member {
    id: MemberId,
    instance_id: Option<String>,
    client_id: String,
    host: String,
    subscription: Option<Vec<TopicName>>,
    assignment: Vec<(TopicName, Vec<i32>)>,
    positions: Option<Vec<(Partition, i64)>>,
}

impl From<model::GroupSnapshot> for Group {
    fn from(live: model::GroupSnapshot) -> Self {
        let runs = live.commits.chunk_by(|a, b| {
            a.partition.topic == b.partition.topic
                && a.committed_at.is_some() == b.committed_at.is_some()
        });
        let commits = runs.map(|run| Commits {
            topic: run[0].partition.topic.clone(),
            partitions: run.iter().map(|each| each.partition.partition).collect(),
            have_times: run[0].committed_at.is_some(),
        });
        Self {
            id: live.id,
            kind: match live.kind {
                GroupKind::Classic => "classic".into(),
                GroupKind::Consumer => "consumer".into(),
                GroupKind::Simple => "simple".into(),
                GroupKind::Connect => "connect".into(),
                GroupKind::Share => "share".into(),
                GroupKind::Streams => "streams".into(),
                GroupKind::Other(name) => format!("{OTHER_KIND}{name}"),
            },
            state: live.state.label().into(),
            assignor: live.assignor,
            epoch: live.epoch,
            members: each(live.members),
            commits: commits.collect(),
            share_lags: (live.share_lags.into_iter())
                .map(|(at, lag)| (at.into(), lag))
                .collect(),
            expires: live.expires_at.is_some(),
            unknown: live.unknown.map(Into::into),
        }
    }
}

impl From<Group> for model::GroupSnapshot {
    fn from(stored: Group) -> Self {
        let commits = stored.commits.iter().flat_map(|run| {
            run.partitions.iter().map(|partition| Commit {
                partition: TopicPartition::new(run.topic.clone(), *partition),
                offset: 0,
                metadata: None,
                committed_at: run.have_times.then(Timestamp::default),
            })
        });
        Self {
            id: stored.id,
            read_at: None,
            kind: match stored.kind.as_str() {
                "classic" => GroupKind::Classic,
                "consumer" => GroupKind::Consumer,
                "simple" => GroupKind::Simple,
                "connect" => GroupKind::Connect,
                "share" => GroupKind::Share,
                "streams" => GroupKind::Streams,
                name => GroupKind::Other(name.strip_prefix(OTHER_KIND).unwrap_or(name).into()),
            },
            state: GroupState::from_label(&stored.state),
            assignor: stored.assignor,
            epoch: stored.epoch,
            members: each(stored.members),
            commits: commits.collect(),
            share_lags: (stored.share_lags.into_iter())
                .map(|(at, lag)| (at.into(), lag))
                .collect(),
            expires_at: stored.expires.then(Timestamp::default),
            unknown: stored.unknown.map(Into::into),
        }
    }
}

impl From<model::Member> for Member {
    fn from(live: model::Member) -> Self {
        let assignment = live
            .assignment
            .chunk_by(|a, b| a.topic == b.topic)
            .map(|run| {
                let partitions = run.iter().map(|each| each.partition);
                (run[0].topic.clone(), partitions.collect())
            });
        let position = |(partition, offset): (TopicPartition, i64)| (partition.into(), offset);
        Self {
            id: live.id,
            instance_id: live.instance_id,
            client_id: live.client_id,
            host: live.host,
            subscription: live.subscription,
            assignment: assignment.collect(),
            positions: (live.positions).map(|all| all.into_iter().map(position).collect()),
        }
    }
}

impl From<Member> for model::Member {
    fn from(stored: Member) -> Self {
        let assignment = stored.assignment.iter().flat_map(|(topic, partitions)| {
            (partitions.iter()).map(|partition| TopicPartition::new(topic.clone(), *partition))
        });
        let position = |(partition, offset): (Partition, i64)| (partition.into(), offset);
        Self {
            id: stored.id,
            instance_id: stored.instance_id,
            client_id: stored.client_id,
            host: stored.host,
            subscription: stored.subscription,
            assignment: assignment.collect(),
            positions: (stored.positions).map(|all| all.into_iter().map(position).collect()),
        }
    }
}
