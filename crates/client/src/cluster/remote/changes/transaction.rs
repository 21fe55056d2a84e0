//! A transactional producer. Every request to its coordinator may be repeated, so they wait out a move.

use std::time::Duration;

use async_trait::async_trait;
use lagtop_common::{
    format::batch::Producer,
    model::{Offset, TopicPartition, Unknown},
    wire,
    wire::{ApiKey, ErrorCode, messages::*},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Change, produce::Produce, submit, verdict};
use crate::cluster::{
    Answer, Batch, ErrorKind, Refusal, TransactionalProducer,
    remote::{
        Remote,
        miss::{Miss, Retry, Right, in_words},
        net::Broker,
        routed_request::{by_topic, pause_after},
        topology::Destination,
    },
};

const TRANSACTION_KEY: i8 = 1;
/// A commit is answered before its markers are written, and the next transaction must wait for them. That takes a
/// few milliseconds, where the usual pause before a retry is 20.
const QUICK_PAUSE: Duration = Duration::from_millis(1);
const QUICK_RETRIES: usize = 20;

struct Session<'a> {
    remote: &'a Remote,
    id: String,
    /// Known once the id has been taken.
    producer: Producer,
    coordinator: Mutex<i32>,
}

pub async fn start<'a>(
    remote: &'a Remote,
    id: &str,
    timeout: Duration,
) -> Answer<Box<dyn TransactionalProducer + 'a>> {
    let session = Session {
        remote,
        id: id.to_owned(),
        producer: Producer { id: -1, epoch: -1 },
        coordinator: Mutex::new(-1),
    };
    if let Err(refusal) = session.find_coordinator().await? {
        return Ok(Err(refusal));
    }
    let taken = session.ask(Ask::Init(timeout)).await?;
    Ok(taken.map(|producer| {
        Box::new(Session {
            producer,
            ..session
        }) as _
    }))
}

impl Session<'_> {
    /// The first search on a cluster creates `__transaction_state`, which takes a moment or too many replicas.
    async fn find_coordinator(&self) -> Answer<()> {
        let key = || wire::string(&self.id);
        let find = |broker: std::sync::Arc<Broker>| async move {
            let mut lease = broker.lease().await?;
            let request = FindCoordinatorRequestData::default().with_key_type(TRANSACTION_KEY);
            if !lease.supports(ApiKey::EndTxn, 0) {
                return Ok((ErrorCode::UnsupportedVersion.code(), -1));
            } else if lease.supports(ApiKey::FindCoordinator, 4) {
                let mut reply = lease
                    .ask(&request.with_coordinator_keys(vec![key()]))
                    .await?;
                let found = reply.coordinators.pop().ok_or_else(Miss::left_out)?;
                return Ok((found.error_code, found.node_id));
            }
            let reply = lease.ask(&request.with_key(key())).await?;
            Ok((reply.error_code, reply.node_id))
        };
        let (deadline, mut attempt) = (Instant::now() + self.remote.settings.timeout, 0);
        loop {
            let (code, node) = self.remote.first_answer(find).await?;
            let why = match code.into() {
                ErrorCode::None => {
                    *self.coordinator.lock() = node;
                    return Ok(Ok(()));
                }
                ErrorCode::CoordinatorNotAvailable if Instant::now() < deadline => {
                    attempt += 1;
                    pause_after(attempt).await;
                    continue;
                }
                ErrorCode::CoordinatorNotAvailable => {
                    "no transaction coordinator is available; see transaction.state.log.replication.factor"
                }
                ErrorCode::UnsupportedVersion => "the brokers have no transactions",
                _ => return Ok(self.verdict(code, "")?),
            };
            return Ok(Err(Refusal::Other(why.into())));
        }
    }

    /// A broker is named as the coordinator a moment before it knows that itself.
    async fn ask(&self, ask: Ask<'_>) -> Answer<Producer> {
        let (deadline, mut attempt) = (Instant::now() + self.remote.settings.timeout, 0);
        loop {
            let answer = self.remote.change(Asking(self, ask)).await;
            let may_pass = matches!(&answer, Err(error) if error.kind == ErrorKind::Unavailable);
            if !may_pass || (attempt > 0 && Instant::now() >= deadline) {
                return answer;
            }
            pause_after(attempt).await;
            attempt += 1;
            if self.find_coordinator().await != Ok(Ok(())) {
                return answer;
            }
        }
    }

    fn verdict(&self, code: i16, topic: &str) -> Result<Result<(), Refusal>, Miss> {
        let right = || format!("Write on transactional id {}", self.id);
        match code.into() {
            ErrorCode::TransactionalIdAuthorizationFailed => {
                Ok(Err(Refusal::Unknown(Unknown::Denied(right().into()))))
            }
            // Asking this broker again is of no use.
            ErrorCode::NotCoordinator => Err(Miss::unavailable(
                "the transaction's coordinator has moved",
                Retry::Never,
            )),
            _ => verdict(
                check(code).and_then(|()| Right::Write.check_topic(code, topic)),
                None,
            ),
        }
    }
}

/// The errors that mean something else, or more, within a transaction.
pub(super) fn check(code: i16) -> Result<(), Miss> {
    Err(match code.into() {
        ErrorCode::ConcurrentTransactions => {
            Miss::unavailable("the transaction before is still ending", Retry::Soon)
        }
        // Also what a leader says when it could not ask the coordinator. It has appended nothing.
        ErrorCode::NotEnoughReplicas => Miss::unavailable(in_words(code.into()), Retry::Soon),
        ErrorCode::ProducerFenced | ErrorCode::InvalidProducerEpoch => Miss::unavailable(
            "another run has taken over, or the transaction has timed out",
            Retry::Never,
        ),
        _ => return Ok(()),
    })
}

#[derive(Clone, Copy)]
enum Ask<'a> {
    Init(Duration),
    Add(&'a [TopicPartition]),
    End { commit: bool },
}

struct Asking<'a>(&'a Session<'a>, Ask<'a>);

#[async_trait]
impl Change for Asking<'_> {
    type Answer = Producer;

    fn destination(&self) -> Destination<'_> {
        Destination::Broker(*self.0.coordinator.lock())
    }

    async fn make(&self, broker: &Broker) -> Result<Result<Producer, Refusal>, Miss> {
        let mut retries = 0..QUICK_RETRIES;
        loop {
            let (code, topic, producer) = self.submit(broker).await?;
            if code != ErrorCode::ConcurrentTransactions.code() || retries.next().is_none() {
                return Ok(self.0.verdict(code, &topic)?.map(|()| producer));
            }
            tokio::time::sleep(QUICK_PAUSE).await;
        }
    }
}

impl Asking<'_> {
    /// The error code, and the topic that it is about.
    async fn submit(&self, broker: &Broker) -> Result<(i16, String, Producer), Miss> {
        let (id, mut producer) = (wire::string(&self.0.id), self.0.producer);
        let lease = &mut broker.lease_for_change().await?;
        let mut topic = String::new();
        let code = match self.1 {
            Ask::Init(timeout) => {
                let request = InitProducerIdRequestData::default()
                    .with_transactional_id(Some(id))
                    .with_transaction_timeout_ms(timeout.as_millis() as i32);
                let reply = submit(lease, &request).await?;
                producer.id = reply.producer_id;
                producer.epoch = reply.producer_epoch;
                reply.error_code
            }
            Ask::Add(partitions) => {
                let topics = by_topic(partitions.iter().map(|it| (it, it.partition)));
                let topics = topics.into_iter().map(|(name, numbers)| {
                    AddPartitionsToTxnTopic::default()
                        .with_name(wire::string(name))
                        .with_partitions(numbers)
                });
                let request = AddPartitionsToTxnRequestData::default()
                    .with_v3_and_below_transactional_id(id)
                    .with_v3_and_below_producer_id(producer.id)
                    .with_v3_and_below_producer_epoch(producer.epoch)
                    .with_v3_and_below_topics(topics.collect());
                let reply = submit(lease, &request).await?;
                let codes = reply
                    .results_by_topic_v3_and_below
                    .iter()
                    .flat_map(|topic| {
                        let results = topic.results_by_partition.iter();
                        results.map(|it| (it.partition_error_code, &topic.name))
                    });
                let blame =
                    |code: i16| (code != 0, code != ErrorCode::OperationNotAttempted.code());
                let worst = codes.max_by_key(|(code, _)| blame(*code));
                let (code, name) = worst.ok_or_else(Miss::left_out)?;
                topic = name.to_string();
                code
            }
            Ask::End { commit } => {
                let request = EndTxnRequestData::default()
                    .with_transactional_id(id)
                    .with_producer_id(producer.id)
                    .with_producer_epoch(producer.epoch)
                    .with_committed(commit);
                submit(lease, &request).await?.error_code
            }
        };
        Ok((code, topic, producer))
    }
}

#[async_trait]
impl TransactionalProducer for Session<'_> {
    async fn add(&self, partitions: &[TopicPartition]) -> Answer<()> {
        Ok(self.ask(Ask::Add(partitions)).await?.map(drop))
    }

    async fn produce(&self, batches: &[Batch<'_>]) -> Vec<Answer<Offset>> {
        let each = batches.iter().map(|batch| {
            let within = Some((self.id.as_str(), (self.producer, batch.sequence)));
            Produce(batch.partition, batch.records, within)
        });
        self.remote.produce_each(&Vec::from_iter(each)).await
    }

    async fn end(&self, commit: bool) -> Answer<()> {
        Ok(self.ask(Ask::End { commit }).await?.map(drop))
    }
}
