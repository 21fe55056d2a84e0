//! Deleting a group, or some of its offsets.

use async_trait::async_trait;
use lagtop_common::{
    model::{GroupId, TopicPartition},
    wire,
    wire::{ApiKey, ErrorCode, messages::*},
};

use super::{Change, DISK_FAILED, partition_verdict, submit, verdict};
use crate::cluster::{
    Refusal,
    remote::{
        miss::{Miss, Retry, Right},
        net::Broker,
        routed_request::{Replies, by_topic},
        topology::Destination,
    },
};

pub struct DeleteOffsets<'a>(pub &'a GroupId, pub &'a [TopicPartition]);

#[async_trait]
impl Change for DeleteOffsets<'_> {
    type Answer = Vec<Result<(), Refusal>>;

    fn destination(&self) -> Destination<'_> {
        Destination::Coordinator(self.0)
    }

    async fn make(&self, broker: &Broker) -> Result<Result<Self::Answer, Refusal>, Miss> {
        let Self(group, partitions) = *self;
        let entries = partitions.iter().map(|partition| {
            (
                partition,
                OffsetDeleteRequestPartition::default().with_partition_index(partition.partition),
            )
        });
        let topics = by_topic(entries).into_iter().map(|(topic, partitions)| {
            OffsetDeleteRequestTopic::default()
                .with_name(wire::string(topic))
                .with_partitions(partitions)
        });
        let request = OffsetDeleteRequestData::default()
            .with_group_id(wire::string(group))
            .with_topics(topics.collect());
        let mut lease = broker.lease_for_change().await?;
        if !lease.supports(ApiKey::OffsetDelete, 0) {
            return Ok(Err(unsupported("deleting offsets", "2.4")));
        }
        let reply = submit(&mut lease, &request).await?;
        let topics = reply
            .topics
            .into_iter()
            .map(|topic| (topic.name, topic.partitions));
        let replies = Replies::new(topics, |entry| entry.partition_index);
        let outcome = |partition: &TopicPartition| {
            let entry = replies
                .get(partition)
                .map_err(|miss| Refusal::Unknown(miss.unconfirmed().why))?;
            partition_verdict(entry.error_code, Right::Delete, group, &partition.topic)
        };
        Ok(group_verdict(reply.error_code, group)?
            .map(|()| partitions.iter().map(outcome).collect()))
    }
}

pub struct DeleteGroup<'a>(pub &'a GroupId);

#[async_trait]
impl Change for DeleteGroup<'_> {
    type Answer = ();

    fn destination(&self) -> Destination<'_> {
        Destination::Coordinator(self.0)
    }

    async fn make(&self, broker: &Broker) -> Result<Result<(), Refusal>, Miss> {
        let request =
            DeleteGroupsRequestData::default().with_groups_names(vec![wire::string(self.0)]);
        let mut lease = broker.lease_for_change().await?;
        if !lease.supports(ApiKey::DeleteGroups, 0) {
            return Ok(Err(unsupported("deleting a group", "1.1")));
        }
        let reply = submit(&mut lease, &request).await?;
        let result = reply
            .results
            .first()
            .ok_or_else(|| Miss::left_out().unconfirmed())?;
        group_verdict(result.error_code, self.0)
    }
}

/// Nothing is sent, so this is a refusal and not an unconfirmed change.
fn unsupported(what: &str, since: &str) -> Refusal {
    Refusal::Other(format!(
        "the broker does not support {what}, which came with Kafka {since}"
    ))
}

fn group_verdict(error_code: i16, group: &str) -> Result<Result<(), Refusal>, Miss> {
    if error_code == ErrorCode::NonEmptyGroup.code() {
        return Ok(Err(Refusal::GroupHasMembers));
    }
    if error_code == ErrorCode::KafkaStorageError.code() {
        return Err(Miss::unavailable(DISK_FAILED, Retry::Never));
    }
    verdict(Right::Delete.check_group(error_code, group), None)
}
