//! Decides which rows a group has, which are the same in every output, and who reads each.

use std::collections::BTreeSet;

use lagtop_common::model::{
    GroupKind, GroupSnapshot, Snapshot, Timestamp, TopicName, TopicPartition,
};

use super::{partition::PartitionTrack, slots::Slots};

/// One of a group's partitions.
pub struct Assigned {
    pub partition: TopicPartition,
    /// An index into the group's members.
    pub owner: Option<u16>,
    /// The members no longer subscribe to its topic.
    pub is_dropped: bool,
}

/// Sorted. The `known` ones outlast a poll that could not see them: a lost coordinator, or a rebalance.
pub fn assigned(
    group: &GroupSnapshot,
    snapshot: &Snapshot,
    known: &[PartitionTrack],
) -> Vec<Assigned> {
    // The members of a group beyond its 65,536th own nothing.
    let members = group.members.iter().zip(0..=u16::MAX);
    let mut owners = Vec::from_iter(members.flat_map(|(member, index)| {
        (member.assignment.iter()).map(move |partition| (partition, index))
    }));
    owners.sort();
    let subscribed = subscribed_topics(group);
    let is_read = |name: &TopicName| subscribed.as_ref().is_none_or(|all| all.contains(name));

    let committed = group.commits.iter().map(|commit| &commit.partition);
    let mut named = Vec::from_iter(committed.chain(owners.iter().map(|(it, _)| *it)));
    if group.unknown.is_some() || group.state.is_rebalancing() {
        named.extend(known.iter().map(|track| &track.partition));
    }
    named.sort();
    named.dedup();
    let unnoticed = unnoticed(&named, snapshot, is_read);
    if !unnoticed.is_empty() {
        named.extend(&unnoticed);
        named.sort();
    }

    let mut owners = owners.chunk_by(|a, b| a.0 == b.0).peekable();
    let assign = |partition: &TopicPartition| {
        let all = owners.next_if(|all| all[0].0 == partition);
        // The members of a share group own a partition together.
        let sole = all.filter(|all| all.len() == 1 || group.kind != GroupKind::Share);
        Assigned {
            partition: partition.clone(),
            owner: sole.map(|all| all[0].1),
            is_dropped: all.is_none() && !is_read(&partition.topic),
        }
    };
    named.into_iter().map(assign).collect()
}

/// Brings `tracks` into step with the group's partitions and their owners.
pub fn align(
    tracks: &mut Vec<PartitionTrack>,
    assigned: &[Assigned],
    slots: &mut Slots,
    now: Timestamp,
) {
    let wanted = || assigned.iter().map(|it| &it.partition);
    if !wanted().eq(tracks.iter().map(|track| &track.partition)) {
        let known = std::mem::replace(tracks, Vec::with_capacity(assigned.len()));
        let mut known = known.into_iter().peekable();
        for partition in wanted() {
            while let Some(gone) = known.next_if(|track| track.partition < *partition) {
                slots.release(gone.series, now);
            }
            let new = || PartitionTrack::new(partition.clone(), slots.take(false, now));
            let track = known.next_if(|track| track.partition == *partition);
            tracks.push(track.unwrap_or_else(new));
        }
        known.for_each(|gone| slots.release(gone.series, now));
    }
    for (track, assigned) in tracks.iter_mut().zip(assigned) {
        track.owner = assigned.owner;
        track.is_dropped = assigned.is_dropped;
    }
}

/// `None` unless the group has members and every one's subscription is known.
fn subscribed_topics(group: &GroupSnapshot) -> Option<BTreeSet<&TopicName>> {
    let mut topics = BTreeSet::new();
    for member in &group.members {
        topics.extend(member.subscription.as_ref()?);
        topics.extend(member.assignment.iter().map(|partition| &partition.topic));
    }
    (!topics.is_empty()).then_some(topics)
}

/// Records also wait in a partition that is new, and that nobody has noticed.
fn unnoticed(
    named: &[&TopicPartition],
    snapshot: &Snapshot,
    is_read: impl Fn(&TopicName) -> bool,
) -> Vec<TopicPartition> {
    let mut unnoticed = Vec::new();
    for of_topic in named.chunk_by(|a, b| a.topic == b.topic) {
        let name = &of_topic[0].topic;
        let topic = snapshot.topics.get(name).filter(|_| is_read(name));
        let count = topic.map_or(0, |it| it.partitions.len());
        let is_new = |number: &i32| {
            of_topic
                .binary_search_by_key(number, |it| it.partition)
                .is_err()
        };
        if count != of_topic.len() {
            let numbers = (0..).take(count).filter(is_new);
            unnoticed.extend(numbers.map(|number| TopicPartition::new(name.clone(), number)));
        }
    }
    unnoticed
}
