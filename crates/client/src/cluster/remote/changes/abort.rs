//! Aborting another producer's transaction.

use async_trait::async_trait;
use lagtop_common::{
    model::{TopicPartition, Unknown},
    wire,
    wire::{ErrorCode, messages::*},
};

use super::{Change, submit, verdict};
use crate::cluster::{
    Coordinated, OpenTransaction, Refusal,
    remote::{
        miss::{Miss, Right, in_words},
        net::Broker,
        topology::Destination,
    },
};

/// No transaction is begun with it, and a broker refuses one above its `transaction.max.timeout.ms`, which may have
/// been lowered since the producer started.
const FENCE_TIMEOUT_MS: i32 = 1;

/// Takes the transactional id as a new producer would, which makes its coordinator abort.
pub struct Fence<'a>(pub &'a Coordinated);

#[async_trait]
impl Change for Fence<'_> {
    type Answer = ();

    fn destination(&self) -> Destination<'_> {
        Destination::Broker(self.0.coordinator)
    }

    async fn make(&self, broker: &Broker) -> Result<Result<(), Refusal>, Miss> {
        let id = &self.0.transactional_id;
        let request = InitProducerIdRequestData::default()
            .with_transactional_id(Some(wire::string(id)))
            .with_transaction_timeout_ms(FENCE_TIMEOUT_MS);
        let reply = submit(&mut broker.lease_for_change().await?, &request).await?;
        Ok(match wire::check(reply.error_code) {
            // The abort has begun. Asking again could only fence a producer that has started since.
            Ok(()) | Err(ErrorCode::ConcurrentTransactions) => Ok(()),
            Err(ErrorCode::TransactionalIdAuthorizationFailed) => {
                Err(denied(&format!("Write on transactional id {id}")))
            }
            Err(code) => Err(Refusal::Other(in_words(code))),
        })
    }
}

/// Writes the abort marker that no coordinator will.
pub struct Mark<'a>(pub &'a TopicPartition, pub &'a OpenTransaction);

#[async_trait]
impl Change for Mark<'_> {
    type Answer = ();

    fn destination(&self) -> Destination<'_> {
        Destination::Leader(self.0)
    }

    async fn make(&self, broker: &Broker) -> Result<Result<(), Refusal>, Miss> {
        let Self(partition, transaction) = *self;
        let topic = WritableTxnMarkerTopic::default()
            .with_name(wire::string(&partition.topic))
            .with_partition_indexes(vec![partition.partition]);
        let marker = WritableTxnMarker::default()
            .with_producer_id(transaction.producer_id)
            .with_producer_epoch(transaction.producer_epoch)
            .with_coordinator_epoch(transaction.coordinator_epoch)
            .with_transaction_result(false)
            .with_topics(vec![topic]);
        let request = WriteTxnMarkersRequestData::default().with_markers(vec![marker]);
        let reply = submit(&mut broker.lease_for_change().await?, &request).await?;
        let topics = reply.markers.iter().flat_map(|marker| &marker.topics);
        let result = topics.flat_map(|topic| &topic.partitions).next();
        let code = result
            .ok_or_else(|| Miss::left_out().unconfirmed())?
            .error_code;
        match code.into() {
            ErrorCode::ClusterAuthorizationFailed => Ok(Err(denied("Alter on the cluster"))),
            // The marker is in the leader's log, and may yet reach the others.
            late @ (ErrorCode::RequestTimedOut | ErrorCode::NotEnoughReplicasAfterAppend) => {
                Err(Miss::from(late).unconfirmed())
            }
            _ => verdict(Right::Write.check_topic(code, &partition.topic), None),
        }
    }
}

fn denied(right: &str) -> Refusal {
    Refusal::Unknown(Unknown::Denied(right.into()))
}
