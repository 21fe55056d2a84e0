//! Who reads which partition. The coordinator runs these for KIP-848 groups, and the in-process consumer
//! runs them when it leads a classic group.
//!
//! Every member appears in the result, its partitions sorted. The order of the members does not matter.

mod sticky;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use lagtop_common::model::{MemberId, TopicName, TopicPartition};
pub use sticky::{cooperative_sticky, uniform};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subscriber {
    pub id: MemberId,
    pub instance_id: Option<String>,
    pub topics: BTreeSet<TopicName>,
    /// What it holds now. Where two members claim a partition, the later generation is believed.
    pub owned: Vec<TopicPartition>,
    pub generation: Option<i32>,
}

/// The topics that exist, each with its number of partitions.
pub type PartitionCounts = BTreeMap<TopicName, i32>;

pub type Assignments = BTreeMap<MemberId, Vec<TopicPartition>>;

/// Splits each topic into consecutive runs, so that topics of equal size stay paired by partition number.
pub fn range(members: &[Subscriber], topics: &PartitionCounts) -> Assignments {
    let members = in_order(members);
    let mut shares = vec![Vec::new(); members.len()];
    for (topic, &count) in topics {
        let readers: Vec<usize> = (0..members.len())
            .filter(|&member| members[member].topics.contains(topic))
            .collect();
        let mut partitions = 0..count;
        for (served, &reader) in readers.iter().enumerate() {
            let share = partitions.len().div_ceil(readers.len() - served);
            let run = partitions.by_ref().take(share);
            shares[reader].extend(run.map(|it| TopicPartition::new(topic.clone(), it)));
        }
    }
    named(&members, shares)
}

/// Deals all partitions out in turn, passing over members that do not read the topic.
pub fn round_robin(members: &[Subscriber], topics: &PartitionCounts) -> Assignments {
    let members = in_order(members);
    let mut shares = vec![Vec::new(); members.len()];
    let mut next = 0;
    for (topic, &count) in topics {
        for partition in 0..count {
            let mut turns = (next..members.len()).chain(0..next);
            let Some(reader) = turns.find(|&member| members[member].topics.contains(topic)) else {
                break;
            };
            shares[reader].push(TopicPartition::new(topic.clone(), partition));
            next = reader + 1;
        }
    }
    named(&members, shares)
}

/// Static members come first, by instance id, so that a restart leaves them their partitions.
fn in_order(members: &[Subscriber]) -> Vec<&Subscriber> {
    let mut members: Vec<_> = members.iter().collect();
    members.sort_by_key(|&it| (it.instance_id.is_none(), &it.instance_id, &it.id));
    members
}

fn named(members: &[&Subscriber], shares: Vec<Vec<TopicPartition>>) -> Assignments {
    let ids = members.iter().map(|member| member.id.clone());
    ids.zip(shares).collect()
}
