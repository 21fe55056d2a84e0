//! Appending one batch, acknowledged by every in-sync replica.

use async_trait::async_trait;

use super::{Change, submit, verdict};
use crate::{
    common::{
        model::{Offset, Timestamp, TopicPartition},
        wire,
        wire::messages::*,
    },
    watch::cluster::{
        NewRecord, Refusal,
        remote::{
            miss::{Miss, Right},
            net::Broker,
            topology::Destination,
        },
    },
};

const ALL_REPLICAS: i16 = -1;

pub struct Produce<'a>(pub &'a TopicPartition, pub &'a [NewRecord]);

#[async_trait]
impl Change for Produce<'_> {
    type Answer = Offset;

    fn destination(&self) -> Destination<'_> {
        Destination::Leader(self.0)
    }

    async fn make(&self, broker: &Broker) -> Result<Result<Offset, Refusal>, Miss> {
        let Self(partition, records) = *self;
        let data = PartitionProduceData::default()
            .with_index(partition.partition)
            .with_records(Some(NewRecord::batch(records, Timestamp::now())));
        let topic = TopicProduceData::default()
            .with_name(wire::string(&partition.topic))
            .with_partition_data(vec![data]);
        let mut lease = broker.lease_for_change().await?;
        let request = ProduceRequestData::default()
            .with_acks(ALL_REPLICAS)
            .with_timeout_ms(lease.broker_timeout_ms())
            .with_topic_data(vec![topic]);
        let reply = submit(&mut lease, &request).await?;
        let result = reply
            .responses
            .first()
            .and_then(|topic| topic.partition_responses.first());
        let result = result.ok_or_else(|| Miss::left_out().unconfirmed())?;
        let checked = Right::Write.check_topic(result.error_code, &partition.topic);
        Ok(verdict(checked, result.error_message.as_ref())?.map(|()| result.base_offset))
    }
}
