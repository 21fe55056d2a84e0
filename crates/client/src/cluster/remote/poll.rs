//! One poll: metadata, then groups, then the bounds of every log that matters to them.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use futures_util::future::OptionFuture;
use lagtop_common::model::{
    GroupSnapshot, OFFSETS_TOPIC, Snapshot, Timestamp, TopicName, TopicPartition, TopicSnapshot,
    Unknown,
};

use super::{
    Remote,
    net::Broker,
    offsets::ListBounds,
    topology::{Layout, Layouts},
};
use crate::cluster::{ClusterError, Pace, Scope, pace::topics_of};

/// One group is likely to need every broker of a cluster this small.
const FEW_BROKERS: usize = 6;

impl Remote {
    pub(super) async fn poll(&self, scope: &Scope, pace: &Pace) -> Result<Snapshot, ClusterError> {
        // Every topic's layout can take megabytes, which come while a first poll waits to hear of the groups.
        let is_census_apart = pace.is_awaited() && scope.topics.is_none();
        let mut layouts = match is_census_apart {
            true => self.refresh(Some(&[OFFSETS_TOPIC.into()])).await?,
            false => self.layouts(scope, pace).await?,
        };
        self.warm_up(scope);
        let census = OptionFuture::from(is_census_apart.then(|| self.refresh(None)));
        let (groups, census) = tokio::join!(self.groups(scope, &layouts, pace), census);
        let (groups, gaps) = groups?;
        layouts = census.transpose()?.unwrap_or(layouts);

        // Kafka hides the commits on a denied topic, so one that shows ends the pause after a denial.
        for group in groups.iter().filter(|it| it.read_at.is_none()) {
            for commits in group.commits_by_topic() {
                (self.topology.lock()).note_denial(&commits[0].partition.topic, None);
            }
        }
        let mut covered = topics_of(&groups);
        match &scope.topics {
            Some(topics) => covered.extend(topics.iter().cloned()),
            None => {
                let partitions = layouts.values().flatten().map(|it| it.leaders.len());
                let size = partitions.chain(groups.iter().map(|it| it.commits.len()));
                let can_wait = !groups.is_empty() && pace.puts_off_unread(size.sum());
                let is_due = |layout: &Arc<Layout>| layout.internal || !can_wait;
                let due = layouts
                    .iter()
                    .filter(|(_, it)| it.as_ref().is_ok_and(is_due));
                covered.extend(due.map(|(name, _)| name.clone()));
            }
        }
        // Only a question by name tells a denied topic from a missing one.
        let unseen: Vec<_> = covered
            .iter()
            .filter(|name| !layouts.contains_key(*name))
            .cloned()
            .collect();
        if !unseen.is_empty() {
            layouts.extend(self.refresh(Some(&unseen)).await?);
        }

        let resting = pace.resting_topics(&groups);
        let mut snapshot = Snapshot {
            groups,
            gaps,
            ..Default::default()
        };
        let mut topics = Vec::new();
        for name in covered {
            match layouts.remove(&name).unwrap_or(Err(Unknown::Missing)) {
                Ok(layout) => match resting.get(&name).filter(|it| layout.still_fits(it)) {
                    Some(&known) => {
                        let placements = layout.placements.clone();
                        let topic = TopicSnapshot {
                            placements,
                            ..known.clone()
                        };
                        snapshot.topics.insert(name, topic);
                    }
                    None => topics.push((name, layout)),
                },
                Err(why) => snapshot.unknown_topics.extend([(name, why)]),
            }
        }
        self.read_topics(&topics, &mut snapshot).await?;
        self.reread_overtaken_ends(&mut snapshot).await?;

        let topology = self.topology.lock();
        snapshot.taken_at = Timestamp::now();
        snapshot.cluster_id = self.admission.cluster_id().map(str::to_owned);
        snapshot.addresses = topology.addresses();
        snapshot.brokers = topology.brokers.len();
        Ok(snapshot)
    }

    async fn layouts(&self, scope: &Scope, pace: &Pace) -> Result<Layouts, ClusterError> {
        // The offsets topic tells whether there can be groups, and whether some are out of reach.
        let offsets_topic = [TopicName::from(OFFSETS_TOPIC)];
        let due = pace.layouts_due();
        let named = due
            .iter()
            .chain(&scope.topics)
            .flatten()
            .chain(&offsets_topic);
        let named = Vec::from_iter(BTreeSet::from_iter(named.cloned()));
        let is_all = due.is_none() && scope.topics.is_none();
        let mut layouts = self.refresh((!is_all).then_some(&named)).await?;
        if due.is_some() {
            layouts = self.topology.lock().topics.clone();
        }
        if scope.groups.is_some() && !layouts.contains_key(OFFSETS_TOPIC) {
            layouts.extend(self.refresh(Some(&offsets_topic)).await?);
        }
        Ok(layouts)
    }

    /// Each step of a first poll would otherwise wait for connections of its own.
    fn warm_up(&self, scope: &Scope) {
        let brokers = &self.topology.lock().brokers;
        let needs_them = match &scope.groups {
            Some(named) => !named.is_empty() && brokers.len() <= FEW_BROKERS,
            None => true,
        };
        if needs_them {
            brokers.values().for_each(Broker::warm_up);
        }
    }

    async fn read_topics(
        &self,
        topics: &[(TopicName, Arc<Layout>)],
        snapshot: &mut Snapshot,
    ) -> Result<(), ClusterError> {
        let mut partitions = Vec::new();
        for (name, layout) in topics {
            partitions.extend(
                (0..)
                    .take(layout.leaders.len())
                    .map(|number| TopicPartition::new(name.clone(), number)),
            );
        }
        let (bounds, cleanups, offsets_topic_bytes) = tokio::join!(
            self.run(&ListBounds, &partitions),
            self.cleanups(topics),
            self.offsets_topic_bytes(topics)
        );
        let mut bounds = bounds?
            .into_iter()
            .map(|outcome| outcome.map_err(|miss| miss.why));
        for ((name, layout), cleanup) in topics.iter().zip(cleanups) {
            let topic = TopicSnapshot {
                id: layout.id,
                internal: layout.internal,
                compacted: cleanup.compacted,
                retention: cleanup.retention,
                size_bytes: offsets_topic_bytes.filter(|_| name.as_str() == OFFSETS_TOPIC),
                partitions: bounds.by_ref().take(layout.leaders.len()).collect(),
                placements: layout.placements.clone(),
                read_at: None,
            };
            snapshot.topics.insert(name.clone(), topic);
        }
        Ok(())
    }

    /// A commit past the end may only mean that a new leader's high watermark was behind for a moment.
    async fn reread_overtaken_ends(&self, snapshot: &mut Snapshot) -> Result<(), ClusterError> {
        let mut overtaken = HashSet::new();
        for commits in snapshot
            .groups
            .iter()
            .flat_map(GroupSnapshot::commits_by_topic)
        {
            let Some(topic) = snapshot.topics.get(&commits[0].partition.topic) else {
                continue;
            };
            let past_the_end = commits.iter().filter(|commit| {
                let bounds = topic.partitions.get(commit.partition.partition as usize);
                matches!(bounds, Some(Ok(bounds)) if commit.offset > bounds.end)
            });
            overtaken.extend(past_the_end.map(|commit| commit.partition.clone()));
        }
        let overtaken = Vec::from_iter(overtaken);
        for (partition, outcome) in overtaken
            .iter()
            .zip(self.run(&ListBounds, &overtaken).await?)
        {
            if let Some(topic) = snapshot.topics.get_mut(&partition.topic) {
                topic.partitions[partition.partition as usize] = outcome.map_err(|miss| miss.why);
            }
        }
        Ok(())
    }
}

impl Layout {
    /// Whether the bounds that were read earlier are those of this topic's logs.
    fn still_fits(&self, known: &TopicSnapshot) -> bool {
        self.id == known.id
            && self.leaders.len() == known.partitions.len()
            && self.leaders.iter().all(Option::is_some)
    }
}
