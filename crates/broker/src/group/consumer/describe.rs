//! A KIP-848 group as observers see it.

use lagtop_common::{
    format::offsets_topic::MemberMetadata,
    model,
    model::{GroupKind, GroupSnapshot, GroupState, MemberId},
};

use super::{Consumer, Member};
use crate::group::{Catalog, TopicShare, assignors::Subscriber};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerDescription {
    pub state: GroupState,
    pub epoch: i32,
    pub target_epoch: i32,
    pub assignor: &'static str,
    pub members: Vec<MemberDescription>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberDescription {
    pub id: MemberId,
    pub metadata: MemberMetadata,
    pub epoch: i32,
    pub assigned: Vec<TopicShare>,
    pub target: Vec<TopicShare>,
}

impl Consumer {
    pub fn describe(&self, topics: &Catalog) -> ConsumerDescription {
        let describe = |member: &Member| MemberDescription {
            id: member.id.clone(),
            metadata: member.metadata.clone(),
            epoch: member.current.epoch,
            assigned: topics.shares(member.current.assigned.keys()),
            target: topics.shares(&member.target.0),
        };
        ConsumerDescription {
            state: self.state(),
            epoch: self.epoch.epoch,
            target_epoch: self.target_epoch,
            assignor: self.assignor(),
            members: self.members.values().map(describe).collect(),
        }
    }

    /// All but the id and the offsets. A member owns a partition until it has given it up.
    pub fn snapshot(&self, topics: &Catalog) -> GroupSnapshot {
        let describe = |(member, subscriber): (&Member, Subscriber)| {
            let Member {
                metadata, current, ..
            } = member;
            model::Member {
                id: subscriber.id,
                instance_id: subscriber.instance_id,
                client_id: metadata.client_id.clone(),
                host: metadata.host.clone(),
                subscription: Some(subscriber.topics.union(&metadata.topics).cloned().collect()),
                assignment: topics.named(current.assigned.keys().chain(current.revoking.keys())),
                positions: None,
            }
        };
        let members = self.members.values().zip(self.subscribers(topics));
        GroupSnapshot {
            kind: GroupKind::Consumer,
            state: self.state(),
            assignor: Some(self.assignor().to_owned()),
            epoch: Some(self.epoch.epoch),
            members: members.map(describe).collect(),
            ..GroupSnapshot::default()
        }
    }
}
