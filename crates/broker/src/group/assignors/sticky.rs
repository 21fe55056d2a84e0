//! Even shares, reached by moving as few partitions as it takes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lagtop_common::model::{TopicName, TopicPartition};

use super::{Assignments, PartitionCounts, Subscriber, in_order, named};

/// Afterwards no member holds a partition that a member with at least two fewer could read instead.
pub fn uniform(members: &[Subscriber], topics: &PartitionCounts) -> Assignments {
    let members = in_order(members);
    let owners = owners(&members);
    let mut shares = Shares::new(&members);
    let mut free = Vec::new();
    for (topic, &count) in topics {
        let readers = members.iter().filter(|it| it.topics.contains(topic));
        let readers = readers.count();
        for partition in (0..count).filter(|_| readers > 0) {
            match owners.get(&TopicPartition::new(topic.clone(), partition)) {
                Some(&owner) if shares.reads(owner, topic) => shares.give(owner, topic, partition),
                _ => free.push((readers, topic, partition)),
            }
        }
    }
    // Partitions with the fewest possible readers go first, while those readers still have room.
    free.sort_unstable();
    for (_, topic, partition) in free {
        let mut lightest_first = shares.by_load.iter().map(|&(_, member)| member);
        if let Some(reader) = lightest_first.find(|&member| shares.reads(member, topic)) {
            shares.give(reader, topic, partition);
        }
    }
    while shares.even_out() {}
    named(&members, shares.finish())
}

/// [`uniform`], except that a partition which changes hands goes to nobody in this round. Its owner
/// gives it up and rejoins, and the next round hands it on.
pub fn cooperative_sticky(members: &[Subscriber], topics: &PartitionCounts) -> Assignments {
    let mut assignments = uniform(members, topics);
    let members = in_order(members);
    let owners = owners(&members);
    for (member, share) in &mut assignments {
        share.retain(|partition| {
            let owner = owners.get(partition);
            owner.is_none_or(|&owner| members[owner].id == *member)
        });
    }
    assignments
}

fn owners<'a>(members: &[&'a Subscriber]) -> HashMap<&'a TopicPartition, usize> {
    let mut oldest_first: Vec<usize> = (0..members.len()).collect();
    oldest_first.sort_by_key(|&member| members[member].generation);
    let claims = |member: usize| members[member].owned.iter().map(move |it| (it, member));
    oldest_first.into_iter().flat_map(claims).collect()
}

/// An assignment in the making. Members are known by their place in `members`.
struct Shares<'a> {
    members: &'a [&'a Subscriber],
    held: Vec<BTreeMap<&'a TopicName, Vec<i32>>>,
    loads: Vec<usize>,
    by_load: BTreeSet<(usize, usize)>,
}

impl<'a> Shares<'a> {
    fn new(members: &'a [&'a Subscriber]) -> Self {
        Self {
            members,
            held: vec![BTreeMap::new(); members.len()],
            loads: vec![0; members.len()],
            by_load: (0..members.len()).map(|member| (0, member)).collect(),
        }
    }

    fn reads(&self, member: usize, topic: &TopicName) -> bool {
        self.members[member].topics.contains(topic)
    }

    fn set_load(&mut self, member: usize, load: usize) {
        self.by_load.remove(&(self.loads[member], member));
        self.by_load.insert((load, member));
        self.loads[member] = load;
    }

    fn give(&mut self, member: usize, topic: &'a TopicName, partition: i32) {
        self.held[member].entry(topic).or_default().push(partition);
        self.set_load(member, self.loads[member] + 1);
    }

    /// Takes from the heaviest members first, and tells whether anything moved.
    fn even_out(&mut self) -> bool {
        let mut moved = false;
        let mut donors = self.by_load.clone();
        while let Some((_, donor)) = donors.pop_last() {
            if self.donate(donor) {
                donors.insert((self.loads[donor], donor));
                moved = true;
            }
        }
        moved
    }

    /// Each move lowers the sum of the squared loads, so evening out comes to an end.
    fn donate(&mut self, donor: usize) -> bool {
        let mut lighter =
            (self.by_load.iter()).take_while(|(load, _)| load + 1 < self.loads[donor]);
        let found = lighter.find_map(|&(_, member)| {
            let readable = (self.held[donor].iter())
                .filter(|(topic, held)| !held.is_empty() && self.reads(member, topic));
            // Taking from the largest holding spreads each topic over the members.
            let (&topic, _) = readable.max_by_key(|(_, held)| held.len())?;
            Some((member, topic))
        });
        let Some((receiver, topic)) = found else {
            return false;
        };
        if let Some(partition) = self.held[donor].get_mut(topic).and_then(Vec::pop) {
            self.set_load(donor, self.loads[donor] - 1);
            self.give(receiver, topic, partition);
        }
        true
    }

    fn finish(self) -> Vec<Vec<TopicPartition>> {
        let flatten = |held: BTreeMap<&TopicName, Vec<i32>>| {
            let mut share = Vec::new();
            for (topic, partitions) in held {
                let partitions = partitions.into_iter();
                share.extend(partitions.map(|it| TopicPartition::new(topic.clone(), it)));
            }
            share.sort_unstable();
            share
        };
        self.held.into_iter().map(flatten).collect()
    }
}
