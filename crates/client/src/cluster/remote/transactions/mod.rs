//! Open transactions: a partition's leader has them, and the coordinators say whether they know them.
//!
//! To call one hanging invites an abort that cannot be undone. So it takes that every coordinator has
//! answered, that none hid an id from this user, and that the transaction is still open afterwards.

mod coordinators;
mod sight;

use std::collections::BTreeSet;

use async_trait::async_trait;
use lagtop_common::{
    model::{Timestamp, TopicPartition, Unknown},
    wire,
    wire::{
        ApiKey,
        messages::{
            DescribeProducersRequestData, describe_producers_request::TopicRequest,
            describe_producers_response::ProducerState,
        },
    },
};

use super::{
    Remote,
    miss::{Miss, Retry, Right},
    net::{Broker, Lease},
    routed_request::{Outcomes, Replies, RoutedRequest, by_topic},
    settled,
    topology::Destination,
};
use crate::cluster::{ActiveProducer, ClusterError, OpenTransaction, OpenTransactions, Standing};

impl Remote {
    pub(super) async fn transactions_in(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<OpenTransactions, ClusterError> {
        let mut found = settled(
            self.run(&DescribeProducers(open_transactions), partitions)
                .await?,
        );
        let open = found.iter().flatten().flatten();
        let producers: BTreeSet<_> = open.map(|it| it.producer_id).collect();
        if producers.is_empty() {
            return Ok(found);
        }
        let (knowledge, skew) =
            tokio::join!(self.ask_coordinators(&producers), self.measure_skew());
        let mut seems_to_hang = false;
        for (partition, open) in partitions.iter().zip(&mut found) {
            for it in open.iter_mut().flatten() {
                it.standing = knowledge.standing(it.producer_id, partition);
                it.last_write = it.last_write.map(|at| skew.to_local(at));
                match &mut it.standing {
                    Standing::Known(known) => {
                        known.started = known.started.map(|at| skew.to_local(at));
                    }
                    Standing::Hanging { .. } | Standing::Untold(_) => seems_to_hang = true,
                }
            }
        }
        // One that ended between the two questions is unknown to its coordinator too.
        if seems_to_hang {
            let again = settled(
                self.run(&DescribeProducers(open_transactions), partitions)
                    .await?,
            );
            for (open, again) in found.iter_mut().zip(again) {
                match (open, again) {
                    (Ok(open), Ok(again)) => open.retain(|it| again.iter().any(|a| a.is_same(it))),
                    (open, Err(why)) => *open = Err(why),
                    (Err(_), Ok(_)) => {}
                }
            }
        }
        Ok(found)
    }

    pub(super) async fn producers_of(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<Vec<ActiveProducer>, Unknown>>, ClusterError> {
        self.run(&DescribeProducers(active), partitions)
            .await
            .map(settled)
    }
}

/// Holds what to make of a partition's producers.
struct DescribeProducers<T>(fn(&[ProducerState]) -> Vec<T>);

#[async_trait]
impl<T: Send> RoutedRequest for DescribeProducers<T> {
    type Item = TopicPartition;
    type Answer = Vec<T>;

    fn destination(partition: &TopicPartition) -> Destination<'_> {
        Destination::Leader(partition)
    }

    async fn ask(
        &self,
        broker: &Broker,
        partitions: &[&TopicPartition],
    ) -> Result<Outcomes<Self::Answer>, Miss> {
        let entries = partitions.iter().map(|&it| (it, it.partition));
        let topics = by_topic(entries).into_iter().map(|(topic, numbers)| {
            TopicRequest::default()
                .with_name(wire::string(topic))
                .with_partition_indexes(numbers)
        });
        let request = DescribeProducersRequestData::default().with_topics(topics.collect());
        let mut lease = lease_for(broker, ApiKey::DescribeProducers).await?;
        let topics = lease.ask(&request).await?.topics.into_iter();
        let replies = Replies::new(topics.map(|it| (it.name, it.partitions)), |entry| {
            entry.partition_index
        });
        let answer = |partition: &&TopicPartition| {
            let entry = replies.get(partition)?;
            Right::Read.check_topic(entry.error_code, &partition.topic)?;
            Ok(self.0(&entry.active_producers))
        };
        Ok(partitions.iter().map(answer).collect())
    }
}

fn active(producers: &[ProducerState]) -> Vec<ActiveProducer> {
    let active = producers.iter().map(|producer| ActiveProducer {
        id: producer.producer_id,
        last_write: time(producer.last_timestamp),
    });
    let mut active: Vec<_> = active.collect();
    active.sort_by_key(|producer| producer.id);
    active
}

fn open_transactions(producers: &[ProducerState]) -> Vec<OpenTransaction> {
    let mut open: Vec<_> = producers.iter().filter_map(open).collect();
    open.sort_by_key(|it| it.first_offset);
    open
}

fn open(producer: &ProducerState) -> Option<OpenTransaction> {
    Some(OpenTransaction {
        producer_id: producer.producer_id,
        producer_epoch: producer.producer_epoch.try_into().ok()?,
        first_offset: Some(producer.current_txn_start_offset).filter(|first| *first >= 0)?,
        last_write: time(producer.last_timestamp),
        last_sequence: producer.last_sequence,
        coordinator_epoch: producer.coordinator_epoch.max(0),
        standing: Standing::Untold(Unknown::Missing),
    })
}

fn time(millis: i64) -> Option<Timestamp> {
    (millis >= 0).then_some(Timestamp(millis))
}

async fn lease_for(broker: &Broker, key: ApiKey) -> Result<Lease<'_>, Miss> {
    let mut lease = broker.lease().await?;
    if lease.supports(key, 0) {
        return Ok(lease);
    }
    let why = format!(
        "{} does not describe transactions, which came with Kafka 3.0",
        broker.name()
    );
    Err(Miss::unavailable(why, Retry::Never))
}
