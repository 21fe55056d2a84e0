//! Requests that change the cluster.
//!
//! A change is sent again only when a broker has said that it was the wrong one to ask. One whose
//! answer is lost is reported as unconfirmed, and never repeated.

pub mod abort;
pub mod commit;
pub mod deletions;
pub mod produce;
pub mod share;
pub mod topics;
pub mod transaction;

use std::marker::PhantomData;

use async_trait::async_trait;
use lagtop_common::{
    model::{Unknown, text::printable},
    wire::{ErrorCode, KafkaString, Request},
};

use super::{
    Remote,
    miss::{Miss, Right, in_words},
    net::{Broker, Lease},
    routed_request::{Outcomes, RoutedRequest},
    topology::Destination,
};
use crate::cluster::{ClusterError, Refusal};

const DISK_FAILED: &str = "the broker could not write to its disk, which is full or failing; free some space, or see its log";

#[async_trait]
pub trait Change: Sync {
    type Answer: Send;

    fn destination(&self) -> Destination<'_>;

    async fn make(&self, broker: &Broker) -> Result<Result<Self::Answer, Refusal>, Miss>;
}

impl Remote {
    pub(super) async fn change<C: Change>(
        &self,
        change: C,
    ) -> Result<Result<C::Answer, Refusal>, ClusterError> {
        let request = Deliver(PhantomData);
        match self.run(&request, &[change]).await?.remove(0) {
            Ok(answer) => Ok(answer),
            Err(miss) => miss.refusal().map(Err),
        }
    }
}

struct Deliver<C>(PhantomData<C>);

#[async_trait]
impl<C: Change> RoutedRequest for Deliver<C> {
    type Item = C;
    type Answer = Result<C::Answer, Refusal>;
    const IS_CHANGE: bool = true;

    fn destination(change: &C) -> Destination<'_> {
        change.destination()
    }

    async fn ask(&self, broker: &Broker, changes: &[&C]) -> Result<Outcomes<Self::Answer>, Miss> {
        Ok(vec![changes[0].make(broker).await])
    }
}

async fn submit<R: Request>(lease: &mut Lease<'_>, request: &R) -> Result<R::Response, Miss> {
    let pending = lease.send(request)?;
    lease.receive(pending).await.map_err(Miss::unconfirmed)
}

/// Sorts a broker's "no" into one worth repeating elsewhere, and one that is final, in its own words.
fn verdict(
    checked: Result<(), Miss>,
    message: Option<&KafkaString>,
) -> Result<Result<(), Refusal>, Miss> {
    let Err(miss) = checked else {
        return Ok(Ok(()));
    };
    let message = message.filter(|message| !message.is_empty());
    match (&miss.why, message) {
        _ if miss.retry.allows_change() => Err(miss),
        (Unknown::Unavailable(_), Some(message)) => Ok(Err(Refusal::Other(
            printable(message.as_str()).into_owned(),
        ))),
        (Unknown::Unavailable(why), None) => Ok(Err(Refusal::Other(why.to_string()))),
        _ => Ok(Err(Refusal::Unknown(miss.why))),
    }
}

/// For a request that changes a group's offsets, whose errors come partition by partition.
fn partition_verdict(
    error_code: i16,
    group_right: Right,
    group: &str,
    topic: &str,
) -> Result<(), Refusal> {
    Err(match error_code.into() {
        ErrorCode::None => return Ok(()),
        ErrorCode::UnknownMemberId
        | ErrorCode::IllegalGeneration
        | ErrorCode::RebalanceInProgress
        | ErrorCode::StaleMemberEpoch => Refusal::GroupHasMembers,
        ErrorCode::GroupSubscribedToTopic => Refusal::Subscribed,
        ErrorCode::GroupAuthorizationFailed => Refusal::Unknown(group_right.on_group(group)),
        ErrorCode::TopicAuthorizationFailed => Refusal::Unknown(Right::Read.on_topic(topic)),
        ErrorCode::UnknownTopicOrPartition => Refusal::Unknown(Unknown::Missing),
        ErrorCode::GroupIdNotFound => {
            Refusal::Other("this is a share group, which keeps no committed offsets".into())
        }
        ErrorCode::KafkaStorageError => Refusal::Unknown(Unknown::Unavailable(DISK_FAILED.into())),
        code if code.is_retriable() => Refusal::Unknown(Miss::from(code).why),
        code => Refusal::Other(in_words(code)),
    })
}
