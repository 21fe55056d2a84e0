//! kafka_exporter's metrics of brokers, leaders and replicas.

use std::fmt;

use super::{Page, Value, label, whole};
use crate::{common::model::Placement, watch::lag::View};

impl Page<'_> {
    pub(super) fn placement(&mut self, view: &View) -> fmt::Result {
        let brokers = view.addresses.iter().map(|(id, address)| {
            let labels = vec![("address", label(address)), ("id", id.to_string().into())];
            (labels, whole(1))
        });
        self.family("kafka_broker_info", "1 for each broker", brokers)?;
        let mut per_partition = |name, help, value: fn(&Placement) -> Option<Value>| {
            let samples = view.topics.iter().flat_map(|topic| {
                let placements = topic.topic.placements.iter().enumerate();
                // Every partition has a replica, so one without any was not described.
                let known = placements.filter(|(_, it)| !it.replicas.is_empty());
                known.filter_map(move |(partition, placement)| {
                    let partition = ("partition", partition.to_string().into());
                    Some((
                        vec![partition, ("topic", label(&topic.name))],
                        value(placement)?,
                    ))
                })
            });
            self.family(name, help, samples)
        };
        per_partition(
            "kafka_topic_partition_leader",
            "The id of the leading broker",
            |it| it.leader.map(whole),
        )?;
        per_partition(
            "kafka_topic_partition_leader_is_preferred",
            "Whether the first replica leads",
            |it| Some(whole(it.leader.as_ref() == it.replicas.first())),
        )?;
        per_partition("kafka_topic_partition_replicas", "Replicas", |it| {
            Some(whole(it.replicas.len()))
        })?;
        per_partition(
            "kafka_topic_partition_in_sync_replica",
            "Replicas that are in sync",
            |it| Some(whole(it.in_sync.len())),
        )?;
        per_partition(
            "kafka_topic_partition_under_replicated_partition",
            "Whether some replica is out of sync",
            |it| Some(whole(it.in_sync.len() < it.replicas.len())),
        )
    }
}
