//! Appending one batch to each of some partitions, acknowledged by every in-sync replica.

use std::marker::PhantomData;

use async_trait::async_trait;
use bytes::Bytes;
use lagtop_common::{
    model::{Offset, Timestamp, TopicPartition},
    wire,
    wire::{ErrorCode, messages::*},
};

use super::{submit, verdict};
use crate::cluster::{
    Answer, NewRecord, Refusal, Sequenced,
    remote::{
        Remote,
        miss::{Miss, Right},
        net::Broker,
        routed_request::{Outcomes, Replies, RoutedRequest, by_topic},
        topology::Destination,
    },
};

const ALL_REPLICAS: i16 = -1;

/// In a transaction, the last field has its id.
pub struct Produce<'a>(
    pub &'a TopicPartition,
    pub &'a [NewRecord],
    pub Option<(&'a str, Sequenced)>,
);

impl Remote {
    /// Each leader gets one request. Kafka checks a transaction's first writes with its coordinator, and fails all
    /// but the last of the requests that wait for that.
    pub(in crate::cluster::remote) async fn produce_each(
        &self,
        batches: &[Produce<'_>],
    ) -> Vec<Answer<Offset>> {
        match self.run(&ProduceEach(PhantomData), batches).await {
            Ok(outcomes) => (outcomes.into_iter())
                .map(|outcome| outcome.or_else(|miss| miss.refusal().map(Err)))
                .collect(),
            Err(error) => vec![Err(error); batches.len()],
        }
    }
}

struct ProduceEach<'a>(PhantomData<Produce<'a>>);

#[async_trait]
impl<'a> RoutedRequest for ProduceEach<'a> {
    type Item = Produce<'a>;
    type Answer = Result<Offset, Refusal>;
    const IS_CHANGE: bool = true;

    fn destination(batch: &Self::Item) -> Destination<'_> {
        Destination::Leader(batch.0)
    }

    async fn ask(
        &self,
        broker: &Broker,
        batches: &[&Self::Item],
    ) -> Result<Outcomes<Self::Answer>, Miss> {
        let mut forms = Vec::from_iter(batches.iter().map(|it| it.forms()));
        let first = batches.iter().zip(&mut forms);
        let first = first.filter_map(|(batch, forms)| Some((*batch, forms.next()?)));
        let replies = send(broker, first.collect()).await?;
        let mut outcomes = Vec::new();
        for (batch, forms) in batches.iter().zip(forms) {
            outcomes.push(batch.conclude(broker, &replies, forms).await);
        }
        Ok(outcomes)
    }
}

impl Produce<'_> {
    fn forms(&self) -> impl Iterator<Item = Bytes> {
        NewRecord::batches(self.1, Timestamp::now(), self.2.map(|(_, it)| it))
    }

    /// Takes its answer from the `replies`, and tries its `other` forms while it is too large.
    async fn conclude(
        &self,
        broker: &Broker,
        replies: &Replies<PartitionProduceResponse>,
        mut other: impl Iterator<Item = Bytes>,
    ) -> Result<Result<Offset, Refusal>, Miss> {
        use ErrorCode::*;
        let own = |replies: &Replies<_>| replies.get(self.0).cloned().map_err(Miss::unconfirmed);
        let mut result: PartitionProduceResponse = own(replies)?;
        while let MessageTooLarge | RecordListTooLarge = result.error_code.into()
            && let Some(form) = other.next()
        {
            let next = own(&send(broker, vec![(self, form)]).await?)?;
            // Before Kafka 2.1, and on some services, the size remains the reason.
            if next.error_code != UnsupportedCompressionType.code() {
                result = next;
            }
        }
        if self.2.is_some() {
            super::transaction::check(result.error_code)?;
        }
        let checked = Right::Write.check_topic(result.error_code, &self.0.topic);
        let code = ErrorCode::from(result.error_code);
        // The leader may have appended the batch before any of these.
        if let RequestTimedOut
        | NotEnoughReplicasAfterAppend
        | NetworkException
        | UnknownServerError = code
        {
            return Err(Miss::from(code).unconfirmed());
        }
        let answer = verdict(checked, result.error_message.as_ref())?;
        let answer = answer.map_err(|refusal| refusal.of_batch(code));
        Ok(answer.map(|()| result.base_offset))
    }
}

/// All are of one transaction, or of none.
async fn send(
    broker: &Broker,
    batches: Vec<(&Produce<'_>, Bytes)>,
) -> Result<Replies<PartitionProduceResponse>, Miss> {
    let id = batches.first().and_then(|(first, _)| first.2);
    let entries = batches.into_iter().map(|(batch, bytes)| {
        let data = PartitionProduceData::default().with_index(batch.0.partition);
        (batch.0, data.with_records(Some(bytes)))
    });
    let topics = by_topic(entries).into_iter().map(|(name, partitions)| {
        TopicProduceData::default()
            .with_name(wire::string(name))
            .with_partition_data(partitions)
    });
    let mut lease = broker.lease_for_change().await?;
    let request = ProduceRequestData::default()
        .with_transactional_id(id.map(|(id, _)| wire::string(id)))
        .with_acks(ALL_REPLICAS)
        .with_timeout_ms(lease.broker_timeout_ms())
        .with_topic_data(topics.collect());
    let topics = submit(&mut lease, &request).await?.responses.into_iter();
    Ok(Replies::new(
        topics.map(|topic| (topic.name, topic.partition_responses)),
        |entry| entry.index,
    ))
}
