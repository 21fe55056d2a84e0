//! ListOffsets: the bounds of logs, and offsets by time.

use std::collections::BTreeMap;

use async_trait::async_trait;
use lagtop_common::{
    model::{Bounds, Isolation, Offset, Timestamp, TopicPartition},
    wire,
    wire::messages::*,
};

use super::{
    miss::{Miss, Retry, Right},
    net::{Broker, Lane, Lease, Pending},
    routed_request::{Outcomes, Replies, RoutedRequest, by_topic},
    topology::Destination,
};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
/// Any other id is taken for a replica, and shown records that are not yet committed.
const CONSUMER_REPLICA_ID: i32 = -1;

pub struct ListBounds;

#[async_trait]
impl RoutedRequest for ListBounds {
    type Item = TopicPartition;
    type Answer = Bounds;

    fn destination(partition: &TopicPartition) -> Destination<'_> {
        Destination::Leader(partition)
    }

    async fn ask(
        &self,
        broker: &Broker,
        partitions: &[&TopicPartition],
    ) -> Result<Outcomes<Bounds>, Miss> {
        let mut lease = broker.lease().await?;
        let at = |code| partitions.iter().map(move |&partition| (partition, code));
        // All three only grow, so reading them in this order keeps them in this order.
        let start = lease.send(&request(at(EARLIEST), Isolation::ReadUncommitted))?;
        let stable = lease.send(&request(at(LATEST), Isolation::ReadCommitted))?;
        let end = lease.send(&request(at(LATEST), Isolation::ReadUncommitted))?;
        let start = receive(&mut lease, start).await?;
        let stable = receive(&mut lease, stable).await?;
        let end = receive(&mut lease, end).await?;
        let bounds = |partition: &&TopicPartition| {
            let offset = |replies| match answer(replies, partition)?.offset {
                offset @ 0.. => Ok(offset),
                _ => Err(Miss::unavailable(
                    "the broker gave a negative offset",
                    Retry::Never,
                )),
            };
            let end = offset(&end)?;
            Ok(Bounds {
                start: offset(&start)?.min(end),
                stable: offset(&stable)?.min(end),
                end,
            })
        };
        Ok(partitions.iter().map(bounds).collect())
    }
}

pub struct OffsetsAt;

#[async_trait]
impl RoutedRequest for OffsetsAt {
    type Item = (TopicPartition, Timestamp);
    type Answer = Option<(Offset, Timestamp)>;

    fn destination((partition, _): &Self::Item) -> Destination<'_> {
        Destination::Leader(partition)
    }

    async fn ask(
        &self,
        broker: &Broker,
        places: &[&Self::Item],
    ) -> Result<Outcomes<Self::Answer>, Miss> {
        // A request may name a partition only once, so its further times go into further requests.
        let mut times = BTreeMap::<_, Vec<_>>::new();
        for (partition, time) in places {
            times.entry(partition).or_default().push(*time);
        }
        for times in times.values_mut() {
            times.sort_unstable();
            times.dedup();
        }
        let round = |turn: usize| {
            // Negative times are codes for other questions.
            let places =
                (times.iter()).filter_map(|(it, times)| Some((*it, times.get(turn)?.0.max(0))));
            request(places, Isolation::ReadUncommitted)
        };
        let rounds = times.values().map(Vec::len).max().unwrap_or(0);
        let mut lease = broker.lease_on(Lane::Records).await?;
        let mut replies = Vec::with_capacity(rounds);
        for pending in lease.send_all((0..rounds).map(round))? {
            replies.push(receive(&mut lease, pending).await?);
        }
        let found = |(partition, time): &&Self::Item| {
            let turn = times[partition].partition_point(|earlier| earlier < time);
            let found = answer(&replies[turn], partition)?;
            Ok((found.offset >= 0).then_some((found.offset, Timestamp(found.timestamp))))
        };
        Ok(places.iter().map(found).collect())
    }
}

pub fn isolation_level(isolation: Isolation) -> i8 {
    i8::from(isolation == Isolation::ReadCommitted)
}

fn request<'a>(
    places: impl IntoIterator<Item = (&'a TopicPartition, i64)>,
    isolation: Isolation,
) -> ListOffsetsRequestData {
    let entries = places.into_iter().map(|(partition, timestamp)| {
        let entry = ListOffsetsPartition::default().with_partition_index(partition.partition);
        (partition, entry.with_timestamp(timestamp))
    });
    let topics = by_topic(entries).into_iter().map(|(topic, partitions)| {
        ListOffsetsTopic::default()
            .with_name(wire::string(topic))
            .with_partitions(partitions)
    });
    ListOffsetsRequestData::default()
        .with_replica_id(CONSUMER_REPLICA_ID)
        .with_isolation_level(isolation_level(isolation))
        .with_topics(topics.collect())
}

async fn receive(
    lease: &mut Lease<'_>,
    pending: Pending<ListOffsetsRequestData>,
) -> Result<Replies<ListOffsetsPartitionResponse>, Miss> {
    let topics = lease.receive(pending).await?.topics.into_iter();
    Ok(Replies::new(
        topics.map(|topic| (topic.name, topic.partitions)),
        |entry| entry.partition_index,
    ))
}

fn answer<'a>(
    replies: &'a Replies<ListOffsetsPartitionResponse>,
    partition: &TopicPartition,
) -> Result<&'a ListOffsetsPartitionResponse, Miss> {
    let entry = replies.get(partition)?;
    Right::Describe.check_topic(entry.error_code, &partition.topic)?;
    Ok(entry)
}
