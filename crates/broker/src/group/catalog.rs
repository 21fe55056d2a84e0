//! The topics that exist, as the coordinator was last told.

use std::collections::{BTreeMap, HashMap};

use lagtop_common::{
    format::offsets_topic::PartitionId,
    model::{TopicId, TopicName, TopicPartition},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TopicInfo {
    pub id: TopicId,
    pub partitions: i32,
}

/// Some partitions of one topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicShare {
    pub id: TopicId,
    pub name: TopicName,
    pub partitions: Vec<i32>,
}

#[derive(Default)]
pub(super) struct Catalog {
    by_name: BTreeMap<TopicName, TopicInfo>,
    names: HashMap<TopicId, TopicName>,
}

impl Catalog {
    pub fn set(&mut self, name: &TopicName, topic: Option<TopicInfo>) {
        if let Some(old) = self.by_name.remove(name) {
            self.names.remove(&old.id);
        }
        if let Some(topic) = topic {
            self.by_name.insert(name.clone(), topic);
            self.names.insert(topic.id, name.clone());
        }
    }

    pub fn get(&self, name: &str) -> Option<TopicInfo> {
        self.by_name.get(name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &TopicName> {
        self.by_name.keys()
    }

    /// `None` when the partition does not exist.
    pub fn id_of(&self, partition: &TopicPartition) -> Option<PartitionId> {
        let topic = self.get(&partition.topic)?;
        let exists = (0..topic.partitions).contains(&partition.partition);
        exists.then_some((topic.id, partition.partition))
    }

    /// Sorted, and without those whose topic is gone.
    pub fn named<'a>(&self, ids: impl IntoIterator<Item = &'a PartitionId>) -> Vec<TopicPartition> {
        let name = |(id, partition): &PartitionId| {
            Some(TopicPartition::new(self.names.get(id)?.clone(), *partition))
        };
        let mut named: Vec<_> = ids.into_iter().filter_map(name).collect();
        named.sort_unstable();
        named
    }

    /// [`Self::named`], by topic.
    pub fn shares<'a>(&self, ids: impl IntoIterator<Item = &'a PartitionId>) -> Vec<TopicShare> {
        let named = self.named(ids);
        let share = |topic: &[TopicPartition]| TopicShare {
            id: self.by_name[&topic[0].topic].id,
            name: topic[0].topic.clone(),
            partitions: topic.iter().map(|it| it.partition).collect(),
        };
        named
            .chunk_by(|a, b| a.topic == b.topic)
            .map(share)
            .collect()
    }
}
