//! Deduces rebalances where the broker does not record them, by comparing one generation with the next.

use std::collections::BTreeMap;

use lagtop_common::model::{
    Cause, Certainty, GroupId, GroupSnapshot, Member, MemberRef, Move, Rebalance, Timestamp,
    TopicPartition,
};

use super::Generation;

#[derive(Clone, Debug, Default)]
pub struct Membership {
    last: Option<Generation>,
    /// A poll caught the group in mid-rebalance, which counts even if it ends as it began.
    caught_rebalancing: bool,
}

impl Membership {
    pub fn is_known(&self) -> bool {
        self.last.is_some()
    }

    /// Takes a generation read from `__consumer_offsets`.
    pub fn logged(&mut self, group: &GroupId, next: &Generation) -> Option<Rebalance> {
        let last = self.last.replace(next.clone())?;
        let is_newer = match (last.epoch, next.epoch) {
            (Some(last), Some(next)) => next > last,
            _ => next.at > last.at,
        };
        is_newer.then(|| difference(group, &last, next, Certainty::Logged))
    }

    /// Takes the group as a poll saw it.
    pub fn polled(&mut self, group: &GroupSnapshot, now: Timestamp) -> Option<Rebalance> {
        if group.state.is_rebalancing() {
            self.caught_rebalancing = true;
            return None;
        }
        let caught = std::mem::take(&mut self.caught_rebalancing);
        let same = |last: &Generation| {
            let same_epoch = last
                .epoch
                .zip(group.epoch)
                .is_none_or(|(last, next)| last == next);
            let same_member = |old: &Member| {
                group
                    .members
                    .iter()
                    .any(|new| new.id == old.id && same_partitions(old, new))
            };
            same_epoch
                && last.members.len() == group.members.len()
                && (last.members == group.members || last.members.iter().all(same_member))
        };
        if !caught && self.last.as_ref().is_some_and(same) {
            return None;
        }
        let next = Generation {
            epoch: group.epoch,
            at: now,
            members: group.members.clone(),
        };
        let rebalance = self
            .last
            .as_ref()
            .map(|last| difference(&group.id, last, &next, Certainty::Inferred));
        self.last = Some(next);
        rebalance
    }
}

/// One rebalance for each of a group's consecutive generations.
pub fn rebalances(group: &GroupId, generations: &[Generation]) -> Vec<Rebalance> {
    let (mut membership, mut found) = (Membership::default(), Vec::new());
    for next in generations {
        found.extend(membership.logged(group, next));
    }
    // What led to the first is not known, unless nothing did. It may also just stand for the state before the second.
    // Generation 0 only says that the group was created.
    let is_news = |first: &&Generation| {
        first.epoch != Some(0) && generations.get(1).is_none_or(|second| second.at > first.at)
    };
    if let Some(first) = generations.first().filter(is_news) {
        let mut before = first.clone();
        before.members.retain(|_| first.epoch != Some(1));
        found.insert(0, difference(group, &before, first, Certainty::Logged));
    }
    found
}

fn same_partitions(old: &Member, new: &Member) -> bool {
    old.assignment.len() == new.assignment.len()
        && old
            .assignment
            .iter()
            .all(|partition| new.assignment.contains(partition))
}

fn difference(
    group: &GroupId,
    last: &Generation,
    next: &Generation,
    certainty: Certainty,
) -> Rebalance {
    let (joined, left) = (absent_from(last, next), absent_from(next, last));
    let cause = match (left.first(), joined.first()) {
        (Some(member), _) => Cause::Gone(member.clone()),
        (None, Some(member)) => Cause::Joined(member.clone()),
        (None, None) => Cause::Unknown,
    };
    let mut owners: BTreeMap<&TopicPartition, [Option<&Member>; 2]> = BTreeMap::new();
    for (side, generation) in [last, next].into_iter().enumerate() {
        for member in &generation.members {
            for partition in &member.assignment {
                owners.entry(partition).or_default()[side] = Some(member);
            }
        }
    }
    let moves = owners
        .into_iter()
        .filter(|(_, [from, to])| from.map(|member| &member.id) != to.map(|member| &member.id))
        .map(|(partition, [from, to])| Move {
            partition: partition.clone(),
            from: from.map(MemberRef::from),
            to: to.map(MemberRef::from),
        })
        .collect();
    let epochs_passed = next
        .epoch
        .zip(last.epoch)
        .and_then(|(next, last)| u32::try_from(next.checked_sub(last)?).ok());
    Rebalance {
        group: group.clone(),
        epoch: next.epoch,
        finished_at: next.at,
        duration: None,
        cause,
        joined,
        left,
        moves,
        members: next.members.len(),
        rounds: epochs_passed.unwrap_or(1).max(1),
        certainty,
    }
}

/// The members of `generation` that `other` lacks.
fn absent_from(other: &Generation, generation: &Generation) -> Vec<MemberRef> {
    let is_absent = |member: &&Member| other.members.iter().all(|known| known.id != member.id);
    generation
        .members
        .iter()
        .filter(is_absent)
        .map(MemberRef::from)
        .collect()
}
