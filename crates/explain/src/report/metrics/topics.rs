//! kafka_exporter's metrics of topics, brokers, leaders and replicas.

use std::fmt;

use lagtop_common::model::{Placement, TopicSnapshot};

use super::{Page, label, whole};

/// Of the partition with that number.
type Figure = fn(&TopicSnapshot, usize) -> Option<i64>;

/// Every partition has a replica, so one without any was not described.
fn placement(topic: &TopicSnapshot, partition: usize) -> Option<&Placement> {
    (topic.placements.get(partition)).filter(|it| !it.replicas.is_empty())
}

impl Page<'_, '_> {
    /// A topic's sum is left out unless every partition is known: it would fall, and pass for a reset.
    fn per_partition(&mut self, name: &str, help: &str, figure: Figure) -> fmt::Result {
        let by_topic = self.by_topic;
        self.of_views(name, help, |view| {
            view.topics.iter().flat_map(move |topic| {
                let count = topic.topic.partitions.len();
                let lot = if by_topic { count.max(1) } else { 1 };
                (0..count).step_by(lot).filter_map(move |first| {
                    let add = |sum: i64, it| Some(sum.saturating_add(figure(&topic.topic, it)?));
                    let sum = (first..first + lot).try_fold(0, add)?;
                    let partition = (!by_topic).then(|| ("partition", first.to_string().into()));
                    let labels = partition.into_iter().chain([("topic", label(&topic.name))]);
                    Some((labels.collect(), whole(sum)))
                })
            })
        })
    }

    pub(super) fn topics(&mut self) -> fmt::Result {
        self.of_views(
            "kafka_topic_partitions",
            "Partitions of the topic",
            |view| {
                view.topics.iter().map(|topic| {
                    let labels = vec![("topic", label(&topic.name))];
                    (labels, whole(topic.topic.partitions.len()))
                })
            },
        )?;
        self.per_partition(
            "kafka_topic_partition_current_offset",
            "The high watermark",
            |topic, it| Some(topic.partitions[it].as_ref().ok()?.end),
        )?;
        self.per_partition(
            "kafka_topic_partition_oldest_offset",
            "The log start offset",
            |topic, it| Some(topic.partitions[it].as_ref().ok()?.start),
        )?;
        self.of_views("kafka_broker_info", "1 for each broker", |view| {
            view.addresses.iter().map(|(id, address)| {
                let labels = vec![("address", label(address)), ("id", id.to_string().into())];
                (labels, whole(1))
            })
        })?;
        if !self.by_topic {
            self.per_partition(
                "kafka_topic_partition_leader",
                "The id of the leading broker",
                |topic, it| placement(topic, it)?.leader.map(i64::from),
            )?;
        }
        self.per_partition(
            "kafka_topic_partition_leader_is_preferred",
            "Whether the first replica leads",
            |topic, it| {
                placement(topic, it).map(|it| (it.leader.as_ref() == it.replicas.first()).into())
            },
        )?;
        self.per_partition("kafka_topic_partition_replicas", "Replicas", |topic, it| {
            placement(topic, it).map(|it| it.replicas.len() as i64)
        })?;
        self.per_partition(
            "kafka_topic_partition_in_sync_replica",
            "Replicas that are in sync",
            |topic, it| placement(topic, it).map(|it| it.in_sync.len() as i64),
        )?;
        self.per_partition(
            "kafka_topic_partition_under_replicated_partition",
            "Whether some replica is out of sync",
            |topic, it| {
                placement(topic, it).map(|it| (it.in_sync.len() < it.replicas.len()).into())
            },
        )
    }
}
