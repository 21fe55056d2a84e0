//! Reading records.
//!
//! A broker returns the first batch of a reply whole, whatever its size, and cuts every other partition
//! at its limit; one with tiered storage may fill only one partition. So a read that must have a batch,
//! and came back empty, is asked again in a request of its own.

use std::collections::HashSet;

use async_trait::async_trait;
use lagtop_common::{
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
};

use super::{
    miss::{Miss, Retry, Right},
    net::{Broker, Lane, Lease},
    offsets::isolation_level,
    routed_request::{Outcomes, Replies, RoutedRequest, by_topic},
    topology::Destination,
};
use crate::cluster::{Fetched, Read, ReadBudget};

/// The most that one request asks for. Well below a broker's `fetch.max.bytes`, so that an oversized
/// first batch does not crowd out the partitions after it.
const MAX_REQUEST_BYTES: usize = 16 << 20;
/// A reply over the quota is withheld whole, so under one only small requests get anywhere.
const THROTTLED_REQUEST_BYTES: usize = 16 << 10;
/// One call takes no more than about this from one broker.
const MAX_CALL_BYTES: usize = 128 << 20;
/// Replies are taken one at a time, so more requests under way cost no memory.
const PIPELINED_REQUESTS: usize = 256;

pub struct Fetch(pub Isolation, pub ReadBudget);

#[async_trait]
impl RoutedRequest for Fetch {
    type Item = Read;
    type Answer = Fetched;

    fn destination(read: &Read) -> Destination<'_> {
        Destination::Leader(&read.partition)
    }

    async fn ask(&self, broker: &Broker, reads: &[&Read]) -> Result<Outcomes<Fetched>, Miss> {
        let mut lease = broker.lease_on(Lane::Records).await?;
        let room = match lease.was_throttled() {
            true => THROTTLED_REQUEST_BYTES,
            false => MAX_REQUEST_BYTES,
        };
        let mut call = Call {
            isolation: self.0,
            budget: &self.1,
            room,
            answers: vec![None; reads.len()],
            starved: Vec::new(),
            bytes: 0,
        };
        let mut ended = call.ask(broker, &mut lease, rounds(reads, room)).await;
        if ended.is_ok() {
            let alone = |index: usize| vec![(index, reads[index])];
            let rounds = call.starved.drain(..).map(alone).collect();
            ended = call.ask(broker, &mut lease, rounds).await;
        }
        // What came before a failure is kept.
        let unanswered = ended.err().unwrap_or_else(Miss::left_out);
        let or_miss = |answer: Option<_>| answer.unwrap_or_else(|| Err(unanswered.clone()));
        Ok(call.answers.into_iter().map(or_miss).collect())
    }
}

/// The reads of one request, each with its place among all reads.
type Round<'a> = Vec<(usize, &'a Read)>;

struct Call<'a> {
    isolation: Isolation,
    /// Shared with the calls to other brokers.
    budget: &'a ReadBudget,
    /// The most that one request asks for.
    room: usize,
    answers: Vec<Option<Result<Fetched, Miss>>>,
    starved: Vec<usize>,
    bytes: usize,
}

impl Call<'_> {
    async fn ask(
        &mut self,
        broker: &Broker,
        lease: &mut Lease<'_>,
        rounds: Vec<Round<'_>>,
    ) -> Result<(), Miss> {
        // A throttle ends the call, and a connection with replies still owed would have to be closed.
        let at_once = if lease.was_throttled() {
            1
        } else {
            PIPELINED_REQUESTS
        };
        for rounds in rounds.chunks(at_once) {
            let sent = lease.send_all(rounds.iter().map(|round| self.request(round)))?;
            for (round, pending) in rounds.iter().zip(sent) {
                if self.bytes > MAX_CALL_BYTES {
                    return Err(Miss::unavailable(ReadBudget::SPENT, Retry::Once));
                } else if self.budget.is_spent() {
                    return Err(Miss::unavailable(ReadBudget::SPENT, Retry::Never));
                }
                let reply = lease.receive(pending).await?;
                wire::check(reply.error_code)?;
                // Over a quota, Kafka answers for no partition at all.
                if reply.responses.is_empty() && reply.throttle_time_ms > 0 {
                    return Err(broker.throttling(Retry::Once));
                }
                let topics = (reply.responses.into_iter()).map(|it| (it.topic, it.partitions));
                self.take(round, &Replies::new(topics, |entry| entry.partition_index));
            }
        }
        Ok(())
    }

    fn take(&mut self, round: &Round, replies: &Replies<PartitionData>) {
        for &(index, read) in round {
            let entry = replies.get(&read.partition);
            let end = entry.as_ref().map_or(0, |entry| match self.isolation {
                Isolation::ReadCommitted => entry.last_stable_offset,
                Isolation::ReadUncommitted => entry.high_watermark,
            });
            let answer = entry.and_then(|entry| decode(read, entry, self.budget));
            self.bytes += answer.as_ref().map_or(0, |fetched| fetched.bytes);
            let is_empty = answer.as_ref().is_ok_and(|it| it.next <= read.from);
            if read.whole_batch && is_empty && read.from < end && round.len() > 1 {
                self.starved.push(index);
            } else {
                self.answers[index] = Some(answer);
            }
        }
    }

    fn request(&self, reads: &Round) -> FetchRequestData {
        let entries = reads.iter().map(|(_, read)| {
            let entry = FetchPartition::default()
                .with_partition(read.partition.partition)
                .with_fetch_offset(read.from)
                .with_partition_max_bytes(read.max_bytes.clamp(1, self.room) as i32);
            (&read.partition, entry)
        });
        let topics = by_topic(entries).into_iter().map(|(topic, partitions)| {
            FetchTopic::default()
                .with_topic(wire::string(topic))
                .with_partitions(partitions)
        });
        // The defaults wait for nothing and open no fetch session.
        FetchRequestData::default()
            .with_isolation_level(isolation_level(self.isolation))
            .with_topics(topics.collect())
    }
}

/// A request may name a partition only once.
fn rounds<'a>(reads: &[&'a Read], room: usize) -> Vec<Round<'a>> {
    let mut rounds: Vec<(Round, HashSet<&TopicPartition>, usize)> = Vec::new();
    for (index, &read) in reads.iter().enumerate() {
        // Under a quota, a call may not get as far as asking again.
        let goes_alone = read.whole_batch && room == THROTTLED_REQUEST_BYTES;
        let wanted = if goes_alone {
            room
        } else {
            read.max_bytes.clamp(1, room)
        };
        let has_room = |(_, partitions, bytes): &(_, HashSet<_>, usize)| {
            bytes + wanted <= room && !partitions.contains(&read.partition)
        };
        let place = rounds.iter().position(has_room).unwrap_or_else(|| {
            rounds.push(Default::default());
            rounds.len() - 1
        });
        let (round, partitions, bytes) = &mut rounds[place];
        round.push((index, read));
        partitions.insert(&read.partition);
        *bytes += wanted;
    }
    rounds.into_iter().map(|(round, ..)| round).collect()
}

fn decode(read: &Read, entry: &PartitionData, budget: &ReadBudget) -> Result<Fetched, Miss> {
    if entry.error_code == ErrorCode::OffsetOutOfRange.code() {
        return Err(Miss::unavailable(
            format!("offset {} is outside the log", read.from),
            Retry::Never,
        ));
    }
    Right::Read.check_topic(entry.error_code, &read.partition.topic)?;
    if budget.is_spent() {
        return Err(Miss::unavailable(ReadBudget::SPENT, Retry::Never));
    }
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
    Ok(budget.keep(read, decoded, bytes.len()))
}
