//! The classic protocol: all members join, their leader assigns, and each fetches its share.
//!
//! The coordinator does not know eager from cooperative: that is between the members. The log gets a
//! picture of the whole group whenever it comes to rest, so a restart forgets a rebalance under way.

mod join;
mod leave;
mod member;
mod stored;
mod sync;

use std::collections::BTreeMap;

pub use join::check_join;
use lagtop_common::{
    format::member::CONSUMER_PROTOCOL,
    model::{
        GroupKind, GroupSnapshot, GroupState, MemberId, Offset, Timestamp, TopicName,
        TopicPartition,
    },
    wire::ErrorCode,
};
use member::Member;

use super::{Caller, history::History};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Empty,
    Joining {
        /// Holds back the first rebalance of an empty group.
        not_before: Option<Timestamp>,
        deadline: Timestamp,
    },
    /// Waiting for the leader's assignment.
    Syncing,
    Stable,
}

#[derive(Default)]
pub struct Classic {
    phase: Phase,
    /// When the group last came to rest.
    settled_at: Option<Timestamp>,
    generation: i32,
    protocol_type: String,
    protocol: Option<String>,
    leader: Option<MemberId>,
    members: BTreeMap<MemberId, Member>,
    /// Ids that were given out and have not joined yet, each with its deadline.
    invited: BTreeMap<MemberId, Timestamp>,
    /// A subscribed topic changed, which explains the next member that rejoins.
    topics_changed: bool,
    history: History,
}

impl Classic {
    pub fn is_empty(&self) -> bool {
        self.phase == Phase::Empty
    }

    pub fn is_of_consumers(&self) -> bool {
        self.protocol_type == CONSUMER_PROTOCOL
    }

    pub fn protocol_type(&self) -> &str {
        &self.protocol_type
    }

    pub fn state(&self) -> GroupState {
        match self.phase {
            Phase::Empty => GroupState::Empty,
            Phase::Joining { .. } => GroupState::PreparingRebalance,
            Phase::Syncing => GroupState::CompletingRebalance,
            Phase::Stable => GroupState::Stable,
        }
    }

    /// `None` while it has members, and if it never had any.
    pub fn emptied_at(&self) -> Option<Timestamp> {
        self.settled_at.filter(|_| self.is_empty())
    }

    pub fn subscribes_to(&self, topic: &TopicName) -> bool {
        let mut subscriptions = self.members.values().map(|member| &member.topics);
        subscriptions.any(|topics| topics.as_ref().is_none_or(|it| it.contains(topic)))
    }

    pub fn topics_changed(&mut self) {
        self.topics_changed = true;
    }

    pub fn weigh(&self) -> usize {
        let invited = self.invited.keys().map(|id| size_of::<Member>() + id.len());
        let members = self.members.values().map(Member::weigh);
        self.protocol_type.len() + members.chain(invited).sum::<usize>()
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        let joining = match self.phase {
            Phase::Joining {
                not_before,
                deadline,
            } => Some(not_before.unwrap_or(deadline)),
            _ => None,
        };
        let members = self.members.values().filter_map(Member::deadline);
        let invited = self.invited.values().copied();
        members.chain(invited).chain(joining).min()
    }

    pub fn heartbeat(&mut self, caller: &Caller, now: Timestamp) -> Result<(), ErrorCode> {
        self.current_member(caller)?.keep_alive(now);
        match self.phase {
            Phase::Joining { .. } => Err(ErrorCode::RebalanceInProgress),
            _ => Ok(()),
        }
    }

    /// Members may commit while the others are still joining: that is how they hand partitions over.
    pub fn check_commit(
        &mut self,
        caller: &Caller,
        transactional: bool,
        now: Timestamp,
    ) -> Result<(), ErrorCode> {
        let is_syncing = self.phase == Phase::Syncing;
        let member = self.current_member(caller)?;
        if !transactional {
            if is_syncing {
                return Err(ErrorCode::RebalanceInProgress);
            }
            member.keep_alive(now);
        }
        Ok(())
    }

    pub fn report_positions(&mut self, caller: &Caller, positions: Vec<(TopicPartition, Offset)>) {
        if let Ok(member) = self.current_member(caller) {
            member.set_positions(positions);
        }
    }

    /// The next offset that the in-process owner of a partition will read.
    pub fn position(&self, partition: &TopicPartition) -> Option<Offset> {
        let mut positions = self.members.values().flat_map(|member| &member.positions);
        let found = positions.find(|(read, _)| read == partition);
        found.map(|(_, offset)| *offset)
    }

    /// All but the id and the offsets.
    pub fn snapshot(&self) -> GroupSnapshot {
        GroupSnapshot {
            kind: match self.protocol_type.as_str() {
                CONSUMER_PROTOCOL => GroupKind::Classic,
                "" => GroupKind::Simple,
                "connect" => GroupKind::Connect,
                other => GroupKind::Other(other.to_owned()),
            },
            state: self.state(),
            assignor: self.protocol.clone(),
            epoch: Some(self.generation).filter(|_| !self.protocol_type.is_empty()),
            members: self.members.values().map(Member::snapshot).collect(),
            ..GroupSnapshot::default()
        }
    }

    fn holder_of(&self, instance_id: &str) -> Option<&MemberId> {
        let mut members = self.members.values();
        let holder = members.find(|member| member.instance_id.as_deref() == Some(instance_id));
        holder.map(|member| &member.id)
    }

    fn member(
        &mut self,
        id: &MemberId,
        instance_id: Option<&str>,
    ) -> Result<&mut Member, ErrorCode> {
        let has_instance = |it: &Member| it.instance_id.as_deref() == instance_id;
        if let Some(instance_id) = instance_id
            && !self.members.get(id).is_some_and(has_instance)
        {
            return Err(match self.holder_of(instance_id) {
                Some(_) => ErrorCode::FencedInstanceId,
                None => ErrorCode::UnknownMemberId,
            });
        }
        self.members.get_mut(id).ok_or(ErrorCode::UnknownMemberId)
    }

    fn current_member(&mut self, caller: &Caller) -> Result<&mut Member, ErrorCode> {
        let generation = self.generation;
        let member = self.member(&caller.member, caller.instance_id.as_deref())?;
        if caller.generation != generation {
            return Err(ErrorCode::IllegalGeneration);
        }
        Ok(member)
    }
}
