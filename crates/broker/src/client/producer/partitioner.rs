//! Which partition a record goes to.

use std::collections::HashMap;

use lagtop_common::{format::partition_of_key, model::TopicId};

use crate::engine::Topic;

#[derive(Debug, Default)]
pub(super) struct Partitioner {
    /// For each topic, where its next record without a key goes.
    next: HashMap<TopicId, i32>,
}

impl Partitioner {
    pub(super) fn pick(&mut self, topic: &Topic, key: Option<&[u8]>) -> i32 {
        let partitions = topic.partition_count();
        if let Some(key) = key {
            return partition_of_key(key, partitions);
        }
        let next = self.next.entry(topic.id).or_default();
        std::mem::replace(next, (*next + 1) % partitions)
    }
}
