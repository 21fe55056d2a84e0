//! Turns the life of a group into rebalance records, the same way for both protocols.
//!
//! A rebalance runs from the first disturbance until the group is at rest again. Its cause is that
//! first disturbance; whatever else happened meanwhile shows in who joined and who left.

use std::collections::{BTreeMap, BTreeSet};

use lagtop_common::model::{
    Cause, Certainty, MemberId, MemberRef, Move, Rebalance, Timestamp, TopicPartition,
};

use super::{Context, step::shortened};

pub fn member_ref(id: &MemberId, client_id: &str, host: &str) -> MemberRef {
    MemberRef {
        id: id.clone(),
        client_id: shortened(client_id).to_owned(),
        host: host.to_owned(),
    }
}

/// Who is in a group at rest, and who owns what.
#[derive(Default)]
pub struct Roster {
    epoch: i32,
    members: BTreeMap<MemberId, MemberRef>,
    owners: BTreeMap<TopicPartition, MemberId>,
}

impl Roster {
    pub fn new(
        epoch: i32,
        members: impl Iterator<Item = (MemberRef, Vec<TopicPartition>)>,
    ) -> Self {
        let mut roster = Self {
            epoch,
            ..Self::default()
        };
        for (member, partitions) in members {
            let owned = partitions.into_iter().map(|it| (it, member.id.clone()));
            roster.owners.extend(owned);
            roster.members.insert(member.id.clone(), member);
        }
        roster
    }

    fn owner(&self, partition: &TopicPartition) -> Option<MemberRef> {
        self.members.get(self.owners.get(partition)?).cloned()
    }

    fn absent_from(&self, other: &Self) -> Vec<MemberRef> {
        let members = self.members.values();
        let absent = members.filter(|member| !other.members.contains_key(&member.id));
        absent.cloned().collect()
    }

    fn moves_to(&self, after: &Self) -> Vec<Move> {
        let partitions = self.owners.keys().chain(after.owners.keys());
        let moved = partitions.filter(|it| self.owners.get(it) != after.owners.get(it));
        let describe = |partition: &TopicPartition| Move {
            partition: partition.clone(),
            from: self.owner(partition),
            to: after.owner(partition),
        };
        let moved: BTreeSet<_> = moved.collect();
        moved.into_iter().map(describe).collect()
    }
}

#[derive(Default)]
pub struct History {
    at_rest: Roster,
    under_way: Option<(Timestamp, Cause)>,
}

impl History {
    pub fn is_rebalancing(&self) -> bool {
        self.under_way.is_some()
    }

    pub fn disturb(&mut self, cause: Cause, now: Timestamp) {
        self.under_way.get_or_insert((now, cause));
    }

    /// The group is at rest. Records the rebalance that was under way, if one was.
    pub fn settle(&mut self, roster: Roster, context: &mut Context) {
        let before = std::mem::replace(&mut self.at_rest, roster);
        let after = &self.at_rest;
        let Some((began_at, cause)) = self.under_way.take() else {
            return;
        };
        context.step.rebalances.push(Rebalance {
            group: context.group.clone(),
            epoch: Some(after.epoch),
            finished_at: context.step.wall_time,
            duration: Some(context.now.since(began_at)),
            cause,
            joined: after.absent_from(&before),
            left: before.absent_from(after),
            moves: before.moves_to(after),
            members: after.members.len(),
            rounds: after.epoch.abs_diff(before.epoch).max(1),
            certainty: Certainty::Exact,
        });
    }
}
