//! The coordinator's state as observers see it. Looking changes nothing.

use lagtop_common::{
    format::{member::CONSUMER_PROTOCOL, offsets_topic::ClassicGroup},
    model::{Commit, GroupId, GroupSnapshot, GroupState},
};

use super::{
    ConsumerDescription, Coordinator,
    state::{Group, Membership},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub id: GroupId,
    pub protocol_type: String,
    pub state: GroupState,
    /// Kafka's name for the group's type: `classic` or `consumer`.
    pub group_type: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Description {
    Classic(GroupState, ClassicGroup),
    Consumer(ConsumerDescription),
}

impl Coordinator {
    pub fn list(&self) -> Vec<Listed> {
        let listed = |(id, group): (&GroupId, &Group)| {
            let (protocol_type, state, group_type) = match &group.membership {
                Membership::Classic(it) => (it.protocol_type(), it.state(), "classic"),
                Membership::Consumer(it) => (CONSUMER_PROTOCOL, it.state(), "consumer"),
            };
            Listed {
                id: id.clone(),
                protocol_type: protocol_type.to_owned(),
                state,
                group_type,
            }
        };
        self.groups.iter().map(listed).collect()
    }

    pub fn describe(&self, id: &str) -> Option<Description> {
        Some(match &self.groups.get(id)?.membership {
            Membership::Classic(it) => Description::Classic(it.state(), it.to_record()),
            Membership::Consumer(it) => Description::Consumer(it.describe(&self.topics)),
        })
    }

    pub fn group_ids(&self) -> Vec<GroupId> {
        self.groups.keys().cloned().collect()
    }

    pub fn snapshot(&self, id: &GroupId) -> Option<GroupSnapshot> {
        let group = self.groups.get(id)?;
        let commits = group.offsets.committed().map(|(partition, value)| Commit {
            partition: partition.clone(),
            offset: value.offset,
            metadata: value.metadata.clone(),
            committed_at: Some(value.committed_at),
        });
        let expiries = group.expiries(self.settings.offset_retention);
        Some(GroupSnapshot {
            id: id.clone(),
            commits: commits.collect(),
            expires_at: expiries.map(|(_, time)| time).min(),
            ..match &group.membership {
                Membership::Classic(classic) => classic.snapshot(),
                Membership::Consumer(consumer) => consumer.snapshot(&self.topics),
            }
        })
    }
}
