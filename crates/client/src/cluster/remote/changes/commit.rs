//! Committing offsets from outside a group.
//!
//! The old offsets, the commit and the read-back go out in one write on one connection, behind the
//! eviction if there is one. An evicted member rejoins within milliseconds, and the commit must be first.

use std::time::Duration;

use async_trait::async_trait;
use lagtop_common::{
    model::{Commit, GroupId, GroupKind, Member, TopicPartition, Unknown, human},
    wire,
    wire::{ApiKey, ErrorCode, messages::*},
};
use tokio::time::Instant;

use super::{Change, DISK_FAILED, partition_verdict, share::AlterStarts};
use crate::cluster::{
    CommitMode, CommitOutcome, NewOffset, Refusal, Stored,
    remote::{
        Remote,
        groups::{
            commits,
            commits::Query,
            describe::{Wanted, describe},
        },
        miss::{Miss, Right},
        net::Broker,
        routed_request::{Replies, by_topic},
        topology::Destination,
    },
};

/// Members that are rejoining are not all known yet, and would be back before the commit.
const MAX_WAIT_FOR_STABLE: Duration = Duration::from_secs(30);
const STABLE_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub struct CommitOffsets<'a> {
    pub remote: &'a Remote,
    pub group: &'a GroupId,
    pub offsets: &'a [NewOffset],
    pub mode: CommitMode,
}

#[async_trait]
impl Change for CommitOffsets<'_> {
    type Answer = Vec<CommitOutcome>;

    fn destination(&self) -> Destination<'_> {
        Destination::Coordinator(self.group)
    }

    async fn make(&self, broker: &Broker) -> Result<Result<Self::Answer, Refusal>, Miss> {
        let members = match self.mode {
            CommitMode::Share => return AlterStarts(self.group, self.offsets).make(broker).await,
            CommitMode::Stopped => Ok(Vec::new()),
            CommitMode::Evicting => self.members_to_evict(broker).await?,
            CommitMode::Checkpoint => Err(Refusal::Other(
                "only the process that runs the consumer can commit on its behalf".into(),
            )),
        };
        match members {
            Ok(members) => self.commit(broker, &members).await.map(Ok),
            Err(refusal) => self.refuse(broker, refusal).await.map(Ok),
        }
    }
}

impl CommitOffsets<'_> {
    async fn members_to_evict(
        &self,
        broker: &Broker,
    ) -> Result<Result<Vec<Member>, Refusal>, Miss> {
        let refuse = |why: String| Ok(Err(Refusal::Other(why)));
        let deadline = Instant::now() + MAX_WAIT_FOR_STABLE;
        let group = loop {
            match describe(broker, &[&Wanted::by_name(self.group)], 1)
                .await?
                .remove(0)
            {
                Err(miss) if miss.why == Unknown::Missing => return Ok(Ok(Vec::new())),
                Err(miss) => return Err(miss),
                Ok(group) if group.members.is_empty() => return Ok(Ok(Vec::new())),
                Ok(group) if !group.state.is_rebalancing() => break group,
                // Under KIP-848, a static member that has stopped keeps its group Reconciling.
                Ok(group)
                    if group.kind == GroupKind::Consumer
                        && group
                            .members
                            .iter()
                            .any(|member| member.instance_id.is_some()) =>
                {
                    break group;
                }
                Ok(_) if Instant::now() < deadline => {
                    tokio::time::sleep(STABLE_CHECK_INTERVAL).await
                }
                Ok(_) => {
                    let waited = human::span(MAX_WAIT_FOR_STABLE);
                    return refuse(format!(
                        "the group was still rebalancing after {waited}, so no member was evicted"
                    ));
                }
            }
        };
        if !matches!(group.kind, GroupKind::Classic | GroupKind::Consumer) {
            return refuse("only consumers can be evicted, and this group runs another protocol; stop it instead".into());
        }
        if !broker.lease().await?.supports(ApiKey::LeaveGroup, 3) {
            return refuse("evicting members needs Kafka 2.4 or later; stop them instead".into());
        }
        Ok(Ok(group.members))
    }

    async fn commit(
        &self,
        broker: &Broker,
        evicted: &[Member],
    ) -> Result<Vec<CommitOutcome>, Miss> {
        let group = [self.group];
        let mut lease = broker.lease_for_change().await?;
        let leave = (!evicted.is_empty())
            .then(|| lease.send(&self.leave_request(evicted)))
            .transpose()?;
        let before = Query::send(&mut lease, &group, 1)?;
        let commit = lease.send(&self.commit_request())?;
        let after = Query::send(&mut lease, &group, 1)?;

        if let Some(leave) = leave {
            // Whether the members left shows in the commit's own outcome.
            lease.receive(leave).await.map_err(Miss::unconfirmed)?;
        }
        let before = before
            .receive(self.remote, &mut lease)
            .await
            .map_err(Miss::unconfirmed)?
            .remove(0);
        let topics = lease
            .receive(commit)
            .await
            .map_err(Miss::unconfirmed)?
            .topics;
        let after = after
            .receive(self.remote, &mut lease)
            .await
            .and_then(|mut groups| groups.remove(0));

        let mut codes = topics
            .iter()
            .flat_map(|topic| &topic.partitions)
            .map(|entry| entry.error_code);
        if let Err(miss) = &before
            && miss.retry.allows_change()
            && codes.all(|code| code != ErrorCode::None.code())
        {
            // This broker was not the coordinator, before or during the commit.
            return Err(miss.clone());
        }
        let replies = Replies::new(
            topics
                .into_iter()
                .map(|topic| (topic.name, topic.partitions)),
            |entry| entry.partition_index,
        );
        let outcome = |NewOffset { partition, .. }: &NewOffset| CommitOutcome {
            before: stored(&before, partition),
            result: match replies.get(partition) {
                // A write that failed left the old commit. After a sync that failed, nobody can tell.
                Ok(entry)
                    if entry.error_code == ErrorCode::KafkaStorageError.code()
                        && stored(&after, partition)
                            .is_ok_and(|after| Ok(after) == stored(&before, partition)) =>
                {
                    Err(Refusal::Other(DISK_FAILED.into()))
                }
                Ok(entry) => {
                    partition_verdict(entry.error_code, Right::Read, self.group, &partition.topic)
                }
                Err(miss) => Err(Refusal::Unknown(miss.unconfirmed().why)),
            },
            after: stored(&after, partition),
        };
        Ok(self.offsets.iter().map(outcome).collect())
    }

    async fn refuse(&self, broker: &Broker, refusal: Refusal) -> Result<Vec<CommitOutcome>, Miss> {
        let held = commits::fetch(self.remote, broker, &[self.group], 1)
            .await?
            .remove(0);
        let outcome = |new: &NewOffset| CommitOutcome {
            before: stored(&held, &new.partition),
            result: Err(refusal.clone()),
            after: stored(&held, &new.partition),
        };
        Ok(self.offsets.iter().map(outcome).collect())
    }

    /// A static member goes by its instance id alone, which also holds if it has restarted meanwhile.
    fn leave_request(&self, members: &[Member]) -> LeaveGroupRequestData {
        let identity = |member: &Member| match &member.instance_id {
            Some(instance) => {
                MemberIdentity::default().with_group_instance_id(Some(wire::string(instance)))
            }
            None => MemberIdentity::default().with_member_id(wire::string(&member.id)),
        };
        LeaveGroupRequestData::default()
            .with_group_id(wire::string(self.group))
            .with_members(members.iter().map(identity).collect())
    }

    fn commit_request(&self) -> OffsetCommitRequestData {
        let entries = self.offsets.iter().map(|new| {
            let entry = OffsetCommitRequestPartition::default()
                .with_partition_index(new.partition.partition)
                .with_committed_offset(new.offset)
                .with_committed_metadata(Some(wire::string(
                    new.metadata.as_deref().unwrap_or_default(),
                )));
            (&new.partition, entry)
        });
        let topics = by_topic(entries).into_iter().map(|(topic, partitions)| {
            OffsetCommitRequestTopic::default()
                .with_name(wire::string(topic))
                .with_partitions(partitions)
        });
        // The default generation and member id mark a commit from outside the group.
        OffsetCommitRequestData::default()
            .with_group_id(wire::string(self.group))
            .with_topics(topics.collect())
    }
}

pub fn stored(
    commits: &Result<Vec<Commit>, Miss>,
    partition: &TopicPartition,
) -> Result<Option<Stored>, Unknown> {
    let commits = commits.as_ref().map_err(|miss| miss.why.clone())?;
    let index = commits
        .binary_search_by(|commit| commit.partition.cmp(partition))
        .ok();
    Ok(index.map(|index| Stored {
        offset: commits[index].offset,
        metadata: commits[index].metadata.clone(),
    }))
}
