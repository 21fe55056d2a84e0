//! One group's committed offsets, and those that wait for the end of a transaction.
//!
//! Of two commits for a partition the later in the log wins, whenever its transaction ends. Compaction
//! goes by the same rule, so a replay gives the same offsets before and after it.

mod commit;
mod delete;
mod retention;

use std::collections::BTreeMap;

pub use commit::{CheckpointRefused, Committed};
pub(super) use delete::delete_orphans;
use lagtop_common::{
    format::offsets_topic::OffsetValue,
    model::{TopicName, TopicPartition},
};

struct Stored {
    value: OffsetValue,
    /// Its place in the log.
    order: u64,
}

impl Stored {
    fn weigh(&self, partition: &TopicPartition) -> usize {
        let metadata = self.value.metadata.as_deref().unwrap_or_default();
        2 * size_of::<(TopicPartition, Self)>() + partition.topic.len() + metadata.len()
    }
}

type ByPartition = BTreeMap<TopicPartition, Stored>;

#[derive(Default)]
pub(super) struct Offsets {
    committed: ByPartition,
    /// By producer id. None of these maps is empty.
    pending: BTreeMap<i64, ByPartition>,
    bytes: usize,
}

impl Offsets {
    pub fn is_empty(&self) -> bool {
        self.committed.is_empty() && self.pending.is_empty()
    }

    /// Roughly the memory that these take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn get(&self, partition: &TopicPartition) -> Option<&OffsetValue> {
        self.committed.get(partition).map(|stored| &stored.value)
    }

    pub fn is_pending(&self, partition: &TopicPartition) -> bool {
        self.pending.values().any(|it| it.contains_key(partition))
    }

    /// Sorted by partition.
    pub fn committed(&self) -> impl Iterator<Item = (&TopicPartition, &OffsetValue)> {
        self.committed.iter().map(|(key, it)| (key, &it.value))
    }

    /// Committed and pending.
    pub fn all(&self) -> impl Iterator<Item = (&TopicPartition, &OffsetValue)> {
        let pending = self.pending.values().flatten();
        self.committed()
            .chain(pending.map(|(key, it)| (key, &it.value)))
    }

    /// Committed and pending.
    pub fn of_topic(
        &self,
        topic: &TopicName,
    ) -> impl Iterator<Item = (&TopicPartition, &OffsetValue)> {
        let partition = |number| TopicPartition::new(topic.clone(), number);
        let maps = self.pending.values().chain([&self.committed]);
        maps.flat_map(move |map| map.range(partition(0)..=partition(i32::MAX)))
            .map(|(key, it)| (key, &it.value))
    }

    pub fn store(
        &mut self,
        partition: TopicPartition,
        value: OffsetValue,
        order: u64,
        producer: Option<i64>,
    ) {
        let map = match producer {
            Some(producer) => self.pending.entry(producer).or_default(),
            None => &mut self.committed,
        };
        if let Some(old) = map.get(&partition) {
            if old.order > order {
                return;
            }
            self.bytes -= old.weigh(&partition);
        }
        let stored = Stored { value, order };
        self.bytes += stored.weigh(&partition);
        map.insert(partition, stored);
    }

    pub fn delete(&mut self, partition: &TopicPartition) {
        for map in self.pending.values_mut().chain([&mut self.committed]) {
            self.bytes -= map.remove(partition).map_or(0, |old| old.weigh(partition));
        }
        self.pending.retain(|_, offsets| !offsets.is_empty());
    }

    pub fn end_transaction(&mut self, producer: i64, committed: bool) {
        for (partition, stored) in self.pending.remove(&producer).unwrap_or_default() {
            self.bytes -= stored.weigh(&partition);
            if committed {
                self.store(partition, stored.value, stored.order, None);
            }
        }
    }
}
