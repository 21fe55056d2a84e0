//! Decides what each member of a KIP-848 group is to own.

use std::collections::BTreeSet;

use lagtop_common::{
    format,
    format::offsets_topic::{Change, GroupEpoch, TargetAssignment, TargetEpoch},
    model::{Cause, TopicName},
};

use super::{Consumer, Member};
use crate::group::{
    Catalog, Context, assignors,
    assignors::{PartitionCounts, Subscriber},
};

const UNIFORM: &str = "uniform";
const RANGE: &str = "range";
pub const ASSIGNORS: [&str; 2] = [UNIFORM, RANGE];

impl Consumer {
    pub fn topics_changed(&mut self, context: &mut Context) {
        let counts = partition_counts(&self.subscribers(context.topics), context.topics);
        if !self.is_empty() && fingerprint(&counts, context.topics) != self.epoch.topics_hash {
            self.next_epoch(Cause::TopicsChanged, context);
        }
    }

    pub(super) fn next_epoch(&mut self, cause: Cause, context: &mut Context) {
        self.history.disturb(cause, context.now);
        let topics = context.topics;
        let subscribers = self.subscribers(topics);
        let counts = partition_counts(&subscribers, topics);
        let epoch = GroupEpoch {
            epoch: self.epoch.epoch.checked_add(1).unwrap_or(1),
            topics_hash: fingerprint(&counts, topics),
        };
        self.write(Change::GroupEpoch(Some(epoch)), context);
        let assign = match self.assignor() {
            RANGE => assignors::range,
            _ => assignors::uniform,
        };
        for (id, share) in assign(&subscribers, &counts) {
            let target = TargetAssignment(share.iter().filter_map(|it| topics.id_of(it)).collect());
            if target != self.members[&id].target {
                self.write(Change::Target(id, Some(target)), context);
            }
        }
        self.write(Change::TargetEpoch(Some(TargetEpoch(epoch.epoch))), context);
    }

    /// The one that most members ask for.
    pub(super) fn assignor(&self) -> &'static str {
        let votes = |name| {
            let asked = self
                .members
                .values()
                .map(|it| it.metadata.assignor.as_deref());
            asked.filter(|asked| *asked == Some(name)).count()
        };
        if votes(RANGE) > votes(UNIFORM) {
            RANGE
        } else {
            UNIFORM
        }
    }

    /// With only the topics that exist.
    pub(super) fn subscribers(&self, topics: &Catalog) -> Vec<Subscriber> {
        let subscriber = |member: &Member| {
            let named = member.metadata.topics.iter();
            let mut read: BTreeSet<_> = named
                .filter(|it| topics.get(it).is_some())
                .cloned()
                .collect();
            let regex = member.metadata.regex.as_ref();
            if let Some(pattern) = regex.and_then(|regex| self.patterns.get(regex)) {
                read.extend(pattern.topics.iter().cloned());
            }
            Subscriber {
                id: member.id.clone(),
                instance_id: member.metadata.instance_id.clone(),
                topics: read,
                owned: topics.named(&member.target.0),
                generation: None,
            }
        };
        self.members.values().map(subscriber).collect()
    }
}

fn partition_counts(subscribers: &[Subscriber], topics: &Catalog) -> PartitionCounts {
    let read: BTreeSet<_> = subscribers.iter().flat_map(|it| &it.topics).collect();
    let count = |name: &TopicName| Some((name.clone(), topics.get(name)?.partitions));
    read.into_iter().filter_map(count).collect()
}

fn fingerprint(counts: &PartitionCounts, topics: &Catalog) -> i64 {
    let read = counts.keys().filter_map(|name| topics.get(name));
    let bytes: Vec<u8> = read
        .flat_map(|topic| topic.id.0.into_iter().chain(topic.partitions.to_be_bytes()))
        .collect();
    format::checksum(&[&bytes]).into()
}
