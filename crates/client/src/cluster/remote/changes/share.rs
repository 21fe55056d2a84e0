//! Setting a share group's start offsets. The broker refuses while the group has members.

use async_trait::async_trait;
use lagtop_common::{
    model::{Commit, GroupId},
    wire,
    wire::{ApiKey, ErrorCode, messages::*},
};

use super::{Change, commit::stored, partition_verdict, submit, verdict};
use crate::cluster::{
    CommitOutcome, NewOffset, Refusal,
    remote::{
        groups::share,
        miss::{Miss, Right},
        net::Broker,
        routed_request::{Replies, by_topic},
        topology::Destination,
    },
};

pub struct AlterStarts<'a>(pub &'a GroupId, pub &'a [NewOffset]);

#[async_trait]
impl Change for AlterStarts<'_> {
    type Answer = Vec<CommitOutcome>;

    fn destination(&self) -> Destination<'_> {
        Destination::Coordinator(self.0)
    }

    async fn make(&self, broker: &Broker) -> Result<Result<Self::Answer, Refusal>, Miss> {
        let Self(group, offsets) = *self;
        let before = starts(broker, group).await;
        let mut lease = broker.lease_for_change().await?;
        if !lease.supports(ApiKey::AlterShareGroupOffsets, 0) {
            let why = "the broker cannot reset share groups, which came with Kafka 4.2";
            return Ok(Err(Refusal::Other(why.into())));
        }
        let reply = submit(&mut lease, &self.request()).await?;
        drop(lease);
        let whole = match reply.error_code.into() {
            ErrorCode::NonEmptyGroup => Err(Refusal::GroupHasMembers),
            ErrorCode::GroupIdNotFound => Err(Refusal::Other("it is no share group".into())),
            late @ ErrorCode::RequestTimedOut => return Err(Miss::from(late).unconfirmed()),
            _ => verdict(
                Right::Read.check_group(reply.error_code, group),
                reply.error_message.as_ref(),
            )?,
        };
        let after = starts(broker, group).await;
        let topics = reply.responses.into_iter();
        let topics = topics.map(|topic| (topic.topic_name, topic.partitions));
        let replies = Replies::new(topics, |entry| entry.partition_index);
        let outcome = |NewOffset { partition, .. }: &NewOffset| CommitOutcome {
            before: stored(&before, partition),
            result: whole.clone().and_then(|()| match replies.get(partition) {
                Ok(entry) => {
                    partition_verdict(entry.error_code, Right::Read, group, &partition.topic)
                }
                Err(miss) => Err(Refusal::Unknown(miss.unconfirmed().why)),
            }),
            after: stored(&after, partition),
        };
        Ok(Ok(offsets.iter().map(outcome).collect()))
    }
}

impl AlterStarts<'_> {
    fn request(&self) -> AlterShareGroupOffsetsRequestData {
        let entries = self.1.iter().map(|new| {
            let entry = AlterShareGroupOffsetsRequestPartition::default()
                .with_partition_index(new.partition.partition)
                .with_start_offset(new.offset);
            (&new.partition, entry)
        });
        let topics = by_topic(entries).into_iter().map(|(topic, partitions)| {
            AlterShareGroupOffsetsRequestTopic::default()
                .with_topic_name(wire::string(topic))
                .with_partitions(partitions)
        });
        AlterShareGroupOffsetsRequestData::default()
            .with_group_id(wire::string(self.0))
            .with_topics(topics.collect())
    }
}

async fn starts(broker: &Broker, group: &GroupId) -> Result<Vec<Commit>, Miss> {
    Ok(share::fetch(broker, &[group], 1).await?.remove(0)?.starts)
}
