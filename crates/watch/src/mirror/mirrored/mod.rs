//! A cluster with its mirror as one more group, so that whatever judges or shows groups takes it as it is.
//!
//! The group `mirror:prod` reads the source's topics, as `orders@prod`. Kafka allows no `@` in a topic's name.

mod calls;

use std::{sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use lagtop_client::cluster::*;
use lagtop_common::model::*;
use tokio::{sync::Mutex, task::JoinHandle, time::timeout};

use super::progress::{Named, Progress};

/// How long a snapshot waits for the mirror; and how long once that has failed, since the target matters most
/// when the source is down.
const PATIENCE: (Duration, Duration) = (Duration::from_secs(5), Duration::from_millis(100));

type Opened = Result<Arc<dyn Cluster>, ClusterError>;
type Reading = Result<(Vec<Commit>, Snapshot), ClusterError>;

pub struct Mirrored {
    source_name: String,
    /// Opened when first needed: its secrets may be out of reach just when the target matters.
    source: Shared<BoxFuture<'static, Opened>>,
    target: Named,
    group: GroupId,
    progress: Arc<Mutex<Progress>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A read that outlasts one snapshot goes on for the next.
    pending: Option<JoinHandle<Reading>>,
    failure: Option<ClusterError>,
}

impl Mirrored {
    pub fn new(
        source_name: String,
        source: impl Future<Output = Opened> + Send + 'static,
        target: Named,
    ) -> Self {
        Self {
            group: format!("mirror:{source_name}").into(),
            source_name,
            source: source.boxed().shared(),
            target,
            progress: Arc::default(),
            state: Mutex::default(),
        }
    }

    fn name_here(&self, topic: &TopicName) -> TopicName {
        format!("{}@{}", topic.as_str(), self.source_name).into()
    }

    fn name_there(&self, topic: &str) -> Option<TopicName> {
        let (name, cluster) = topic.split_once('@')?;
        (cluster == self.source_name).then(|| name.into())
    }

    async fn read_progress(&self) -> Reading {
        let state = &mut *self.state.lock().await;
        let pending = state.pending.get_or_insert_with(|| {
            let (progress, target) = (self.progress.clone(), self.target.clone());
            let (name, opening) = (self.source_name.clone(), self.source.clone());
            tokio::spawn(async move {
                let source = Named {
                    name,
                    cluster: opening.await?,
                };
                progress.lock().await.read(&source, &target).await
            })
        });
        let patience = state.failure.as_ref().map_or(PATIENCE.0, |_| PATIENCE.1);
        let reading = match timeout(patience, pending).await {
            Ok(ended) => {
                state.pending = None;
                ended.unwrap_or_else(|why| Err(ClusterError::unavailable(why)))
            }
            Err(_) => Err(state.failure.take().unwrap_or_else(|| {
                let source = text::printable(&self.source_name);
                ClusterError::unavailable(format!("cluster {source} has not answered in time"))
            })),
        };
        state.failure = reading.as_ref().err().cloned();
        reading
    }

    async fn look(&self, scope: &Scope, pace: Option<&mut Pace>) -> Result<Snapshot, ClusterError> {
        let mut own = scope.clone();
        (own.groups.iter_mut()).for_each(|groups| groups.retain(|id| *id != self.group));
        (own.topics.iter_mut())
            .for_each(|topics| topics.retain(|it| self.name_there(it).is_none()));
        let has_group = scope.covers(&self.group);
        let is_wanted = has_group || own.topics != scope.topics;
        let snapshot = async {
            let Some(pace) = pace else {
                return self.target.cluster.snapshot(&own).await;
            };
            pace.topics_in_sight
                .retain(|it| self.name_there(it).is_none());
            self.target.cluster.follow(&own, pace).await
        };
        if !is_wanted {
            return snapshot.await;
        }
        let (snapshot, reading) = tokio::join!(snapshot, self.read_progress());
        let mut snapshot = snapshot?;
        let group = self.add_topics(&mut snapshot, reading);
        if has_group {
            snapshot.groups.retain(|other| other.id != group.id);
            let place = snapshot.groups.partition_point(|other| other.id < group.id);
            snapshot.groups.insert(place, group);
        }
        Ok(snapshot)
    }

    /// Returns the group that reads them. It always has its member, so a mirror that has died is stalled.
    fn add_topics(&self, snapshot: &mut Snapshot, reading: Reading) -> GroupSnapshot {
        let mut group = GroupSnapshot {
            id: self.group.clone(),
            kind: GroupKind::mirror(),
            state: GroupState::Unknown,
            ..GroupSnapshot::default()
        };
        let (commits, source) = match reading {
            Ok(reading) => reading,
            Err(why) => {
                group.unknown = Some(Unknown::Unavailable(why.to_string().into()));
                return group;
            }
        };
        let mut member = Member {
            id: "MirrorMaker".into(),
            client_id: "MirrorMaker".to_owned(),
            ..Member::default()
        };
        for (name, mut topic) in source.topics {
            let name = self.name_here(&name);
            let numbers = (0..).take(topic.partitions.len());
            (member.assignment).extend(numbers.map(|it| TopicPartition::new(name.clone(), it)));
            member
                .subscription
                .get_or_insert_default()
                .push(name.clone());
            // They would be taken for this cluster's brokers and disks.
            (topic.placements, topic.size_bytes) = (Arc::default(), None);
            snapshot.topics.insert(name, topic);
        }
        member.assignment.sort();
        group.commits = commits.into();
        for commit in &mut group.commits {
            commit.partition.topic = self.name_here(&commit.partition.topic);
        }
        group.commits.sort_by(|a, b| a.partition.cmp(&b.partition));
        // Topics that may not be described must not make the mirror look as if it had nothing to do.
        let mut unread = source.unknown_topics.into_values();
        group.unknown = unread.find(|why| *why != Unknown::Missing);
        (group.state, group.members) = (GroupState::Stable, vec![member]);
        group
    }
}

/// Why a mirror's row takes no change.
pub fn refusal(group: &GroupId) -> String {
    format!(
        "{group} shows how far MirrorMaker has copied, and is no consumer group: it cannot be changed here"
    )
}
