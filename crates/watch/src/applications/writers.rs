//! Proves who writes a silent topic: a producer id that its leader remembers, and that belongs to a group.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use lagtop_client::cluster::{Cluster, Scope};
use lagtop_common::model::{GroupId, Timestamp, TopicName, TopicPartition};

use crate::{
    lag::{GroupView, Proof, Silence, Verdict, View},
    past::{
        Budget,
        offsets_reader::{Note, What, search},
    },
};

const MAX_TOPICS: usize = 32;
/// A producer writes to most of a topic's partitions, so a few show it.
const PARTITIONS_PER_TOPIC: usize = 8;
/// So many groups are held against the producers: those that have stopped, and then the silent.
const MAX_GROUPS: usize = 16;
const GROUPS_AT_ONCE: usize = 4;
/// For each group's last commit.
const COMMIT_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(5);
/// A silence and a stop this close together may be one.
const TOGETHER: Duration = Duration::from_mins(3);
const REST: Duration = Duration::from_secs(20);
/// The hyphenated UUID that follows the application id in a Streams producer's transactional id.
const UUID_LENGTH: usize = 36;

type Proven = BTreeMap<TopicName, Vec<(GroupId, Proof)>>;

#[derive(Default)]
pub(super) struct Writers {
    proven: Proven,
    /// For each silent topic, the groups that it has been held against.
    tried: BTreeMap<TopicName, BTreeSet<GroupId>>,
    rested_at: Timestamp,
}

pub(super) struct Search {
    partitions: Vec<TopicPartition>,
    /// Each with whether it is a Streams application.
    groups: Vec<(GroupId, bool)>,
}

impl Writers {
    pub fn known(&self) -> &Proven {
        &self.proven
    }

    pub fn next_search(&mut self, view: &View) -> Option<Search> {
        if view.taken_at < self.rested_at {
            return None;
        }
        let live = || view.groups.iter().filter(|group| !group.abandoned);
        let stopped = Vec::from_iter(live().filter(|group| group.has_stopped()));
        let matters = |group: &GroupView, silence: &Silence| {
            let is_near = |it: &&GroupView| {
                it.began.at.0.abs_diff(silence.since.at.0) <= TOGETHER.as_millis() as u64
            };
            silence.usual_rate.is_some()
                || group.verdict == Verdict::Starved
                || stopped.iter().any(is_near)
        };
        let (mut silent, mut groups) = (BTreeSet::new(), stopped.clone());
        groups.sort_by_key(|group| Reverse(group.began.at));
        for group in live() {
            let topics = group
                .silences
                .iter()
                .filter(|(_, silence)| matters(group, silence));
            let topics = Vec::from_iter(topics.map(|(topic, _)| topic));
            groups.extend((!topics.is_empty()).then_some(group));
            silent.extend(topics);
        }
        self.tried.retain(|topic, _| silent.contains(topic));
        self.proven.retain(|topic, _| silent.contains(topic));
        groups.truncate(MAX_GROUPS);
        let is_open = |topic: &&TopicName| {
            let tried = self.tried.get(*topic);
            tried.is_none_or(|tried| groups.iter().any(|group| !tried.contains(&group.id)))
        };
        let topics = silent.into_iter().filter(is_open).take(MAX_TOPICS);
        let topics =
            topics.filter_map(|name| Some((name, view.topic(name)?.topic.partitions.len())));
        let partitions = Vec::from_iter(topics.flat_map(first_partitions));
        if partitions.is_empty() {
            return None;
        }
        self.rested_at = view.taken_at + REST;
        let groups = groups.iter().map(|it| (it.id.clone(), it.is_streams()));
        Some(Search {
            partitions,
            groups: groups.collect(),
        })
    }

    /// `found` is `None` if the cluster did not answer.
    pub fn take(&mut self, search: &Search, found: Option<Proven>) {
        let Some(found) = found else { return };
        for partition in &search.partitions {
            let tried = self.tried.entry(partition.topic.clone()).or_default();
            tried.extend(search.groups.iter().map(|(id, _)| id.clone()));
        }
        self.proven.extend(found);
    }
}

fn first_partitions((topic, count): (&TopicName, usize)) -> impl Iterator<Item = TopicPartition> {
    let numbers = (0..).take(count.min(PARTITIONS_PER_TOPIC));
    numbers.map(|number| TopicPartition::new(topic.clone(), number))
}

/// The producer ids on each topic.
async fn producers(
    cluster: &dyn Cluster,
    partitions: &[TopicPartition],
) -> Option<BTreeSet<(TopicName, i64)>> {
    let answers = cluster.producers(partitions).await.ok()?;
    let each = partitions
        .iter()
        .zip(answers)
        .flat_map(|(partition, producers)| {
            let producers = producers.into_iter().flatten();
            producers.map(|producer| (partition.topic.clone(), producer.id))
        });
    Some(each.collect())
}

impl Search {
    pub async fn run(&self, cluster: &dyn Cluster) -> Option<Proven> {
        let (written, mut proven) = (producers(cluster, &self.partitions).await?, Proven::new());
        if written.is_empty() {
            return Some(proven);
        }
        let ids = cluster.transactional_ids().await.ok()?.unwrap_or_default();
        let is_transactional =
            |(_, id): &(TopicName, i64)| ids.iter().any(|(_, known)| known == id);
        let has_transactions = ids.is_empty() || written.iter().any(is_transactional);
        let (of_streams, of_commits) = tokio::join!(
            self.of_streams(cluster, &ids),
            self.of_commits(cluster, has_transactions)
        );
        let of_commits = of_commits.into_iter().map(|it| (it, Proof::Transactions));
        for ((group, id), proof) in
            of_commits.chain(of_streams.into_iter().map(|it| (it, Proof::Streams)))
        {
            for (topic, _) in written.iter().filter(|(_, producer)| *producer == id) {
                let writers = proven.entry(topic.clone()).or_default();
                if writers.iter().all(|(known, _)| known != group) {
                    writers.push((group.clone(), proof));
                }
            }
        }
        Some(proven)
    }

    /// The producer in whose transaction each group last committed.
    async fn of_commits(&self, cluster: &dyn Cluster, is_wanted: bool) -> Vec<(&GroupId, i64)> {
        let mut reads = Vec::new();
        for (group, _) in self.groups.iter().filter(|_| is_wanted) {
            reads.push(async move {
                let is_commit = |note: &Note| matches!(note.what, What::Commit(..));
                let (budget, times) = (
                    Budget::new(COMMIT_BYTES, 0, PATIENCE),
                    (Timestamp::default(), None),
                );
                let (notes, _) = search(cluster, group, times, is_commit, &budget).await;
                Some((group, notes.iter().rfind(|note| is_commit(note))?.producer?))
            });
        }
        let found: Vec<_> = stream::iter(reads).buffered(GROUPS_AT_ONCE).collect().await;
        found.into_iter().flatten().collect()
    }

    /// A Streams application names its transactional ids and its own topics after its group.
    async fn of_streams(
        &self,
        cluster: &dyn Cluster,
        ids: &[(String, i64)],
    ) -> Vec<(&GroupId, i64)> {
        let groups = || self.groups.iter().map(|(group, _)| group);
        let has_id = |group: &GroupId, id: &str| {
            let rest = id
                .strip_prefix(group.as_str())
                .and_then(|rest| rest.strip_prefix('-'));
            let uuid = rest.and_then(|rest| rest.get(..UUID_LENGTH));
            uuid.is_some_and(|uuid| uuid::Uuid::try_parse(uuid).is_ok())
        };
        let named = ids
            .iter()
            .filter_map(|(id, producer)| Some((groups().find(|it| has_id(it, id))?, *producer)));
        let mut found = Vec::from_iter(named);
        if !self.groups.iter().any(|(_, is_streams)| *is_streams) {
            return found;
        }
        let Ok(all) = cluster.snapshot(&Scope::default()).await else {
            return found;
        };
        // `orders-eu-totals-changelog` belongs to `orders-eu`, and not to `orders`.
        let owner = |topic: &TopicName| {
            let is_internal = topic.ends_with("-repartition") || topic.ends_with("-changelog");
            let is_prefix = |id: &&GroupId| {
                topic
                    .strip_prefix(id.as_str())
                    .is_some_and(|rest| rest.starts_with('-'))
            };
            let all = all.groups.iter().map(|group| &group.id);
            let owner = all
                .filter(|_| is_internal)
                .filter(is_prefix)
                .max_by_key(|id| id.len())?;
            groups().find(|group| *group == owner)
        };
        let own = all.topics.iter().filter(|(name, _)| owner(name).is_some());
        let own = own
            .take(MAX_TOPICS)
            .map(|(name, topic)| (name, topic.partitions.len()));
        let partitions = Vec::from_iter(own.flat_map(first_partitions));
        let written = producers(cluster, &partitions).await.unwrap_or_default();
        found.extend(
            written
                .iter()
                .filter_map(|(topic, id)| Some((owner(topic)?, *id))),
        );
        found
    }
}
