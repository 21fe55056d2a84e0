//! Reading records.
//!
//! A broker returns the first batch of a reply whole, whatever its size, and cuts every other partition
//! at its limit. That one oversized batch has been paid for, so it is decoded like any other.

use std::collections::HashSet;

use async_trait::async_trait;

use super::{
    errand::{Errand, Outcomes, Replies, by_topic},
    miss::{Miss, Retry, Right},
    net::Broker,
    offsets::isolation_level,
    topology::Destination,
};
use crate::{
    common::{
        format::batch,
        model::{Isolation, TopicPartition},
        wire,
        wire::{
            ErrorCode,
            messages::{
                FetchRequestData,
                fetch_request::{FetchPartition, FetchTopic},
                fetch_response::PartitionData,
            },
        },
    },
    watch::cluster::{Fetched, Read},
};

/// The most that one request asks for. Well below a broker's `fetch.max.bytes`, so that an oversized
/// first batch does not crowd out the partitions after it.
const MAX_REQUEST_BYTES: usize = 16 << 20;

pub struct Fetch(pub Isolation);

#[async_trait]
impl Errand for Fetch {
    type Item = Read;
    type Answer = Fetched;

    fn destination(read: &Read) -> Destination<'_> {
        Destination::Leader(&read.partition)
    }

    async fn ask(&self, broker: &Broker, reads: &[&Read]) -> Result<Outcomes<Fetched>, Miss> {
        let rounds = rounds(reads);
        let mut lease = broker.lease().await?;
        let sent = lease.send_all(rounds.iter().map(|round| self.request(&round.reads)))?;
        let mut outcomes = Vec::with_capacity(reads.len());
        for (round, pending) in rounds.into_iter().zip(sent) {
            let reply = lease.receive(pending).await?;
            wire::check(reply.error_code)?;
            // Over a quota, Kafka answers for no partition at all.
            if reply.responses.is_empty() && reply.throttle_time_ms > 0 {
                return Err(broker.throttling(Retry::Once));
            }
            let topics = reply
                .responses
                .into_iter()
                .map(|topic| (topic.topic, topic.partitions));
            let replies = Replies::new(topics, |entry| entry.partition_index);
            outcomes.extend(round.reads.into_iter().map(|(index, read)| {
                (
                    index,
                    replies
                        .get(&read.partition)
                        .and_then(|entry| decode(read, entry)),
                )
            }));
        }
        outcomes.sort_unstable_by_key(|(index, _)| *index);
        Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
    }
}

impl Fetch {
    fn request(&self, reads: &[(usize, &Read)]) -> FetchRequestData {
        let entries = reads.iter().map(|(_, read)| {
            let entry = FetchPartition::default()
                .with_partition(read.partition.partition)
                .with_fetch_offset(read.from)
                .with_partition_max_bytes(budget(read) as i32);
            (&read.partition, entry)
        });
        let topics = by_topic(entries).into_iter().map(|(topic, partitions)| {
            FetchTopic::default()
                .with_topic(wire::string(topic))
                .with_partitions(partitions)
        });
        // The defaults wait for nothing and open no fetch session.
        FetchRequestData::default()
            .with_isolation_level(isolation_level(self.0))
            .with_topics(topics.collect())
    }
}

fn budget(read: &Read) -> usize {
    read.max_bytes.clamp(1, MAX_REQUEST_BYTES)
}

/// The reads of one request, each with its place among all reads.
#[derive(Default)]
struct Round<'a> {
    reads: Vec<(usize, &'a Read)>,
    partitions: HashSet<&'a TopicPartition>,
    bytes: usize,
}

/// A request may name a partition only once.
fn rounds<'a>(reads: &[&'a Read]) -> Vec<Round<'a>> {
    let mut rounds: Vec<Round> = Vec::new();
    for (index, &read) in reads.iter().enumerate() {
        let has_room = |round: &Round| {
            round.bytes + budget(read) <= MAX_REQUEST_BYTES
                && !round.partitions.contains(&read.partition)
        };
        let place = rounds.iter().position(has_room).unwrap_or_else(|| {
            rounds.push(Round::default());
            rounds.len() - 1
        });
        let round = &mut rounds[place];
        round.reads.push((index, read));
        round.partitions.insert(&read.partition);
        round.bytes += budget(read);
    }
    rounds
}

fn decode(read: &Read, entry: &PartitionData) -> Result<Fetched, Miss> {
    if entry.error_code == ErrorCode::OffsetOutOfRange.code() {
        return Err(Miss::unavailable(
            format!("offset {} is outside the log", read.from),
            Retry::Never,
        ));
    }
    Right::Read.check_topic(entry.error_code, &read.partition.topic)?;
    let aborted: Vec<_> = entry
        .aborted_transactions
        .iter()
        .flatten()
        .map(|aborted| batch::AbortedTransaction {
            producer_id: aborted.producer_id,
            first_offset: aborted.first_offset,
        })
        .collect();
    let bytes = entry.records.clone().unwrap_or_default();
    let decoded = batch::decode(&bytes, &aborted, read.from, read.max_records)
        .map_err(|error| Miss::unavailable(error.to_string(), Retry::Never))?;
    Ok(Fetched {
        records: decoded.records,
        next: decoded.next,
        bytes: bytes.len(),
    })
}
