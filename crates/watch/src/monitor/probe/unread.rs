//! The places where groups stand with more to read. Many groups often share one.

use std::collections::BTreeMap;

use lagtop_common::model::{Bounds, GroupId, Offset, Snapshot, TopicId, TopicPartition};

pub struct Unread<'a> {
    pub partition: &'a TopicPartition,
    pub topic_id: Option<TopicId>,
    /// The commit, or the log start if that is later.
    pub from: Offset,
    pub bounds: &'a Bounds,
    /// Of the most urgent group that stands here.
    pub urgency: Urgency,
}

/// How much a group's ages are wanted, the most wanted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Selected,
    InSight,
    OutOfSight,
    NotWanted,
}

/// Each place once, sorted by partition and offset.
pub fn places(snapshot: &Snapshot, urgency_of: impl Fn(&GroupId) -> Urgency) -> Vec<Unread<'_>> {
    let mut by_topic = BTreeMap::<_, Vec<Vec<(Offset, Urgency, _, _)>>>::new();
    for group in &snapshot.groups {
        let urgency = urgency_of(&group.id);
        for commits in group.commits_by_topic() {
            let name = &commits[0].partition.topic;
            let Some(topic) = snapshot.topics.get(name) else {
                continue;
            };
            let by_partition = by_topic.entry(name).or_default();
            by_partition.resize_with(topic.partitions.len(), Vec::new);
            for commit in commits.iter().filter(|commit| commit.offset >= 0) {
                let index = commit.partition.partition as usize;
                if let Some(Ok(bounds)) = topic.partitions.get(index)
                    && commit.offset.max(bounds.start) < bounds.end
                {
                    let from = commit.offset.max(bounds.start);
                    let places = &mut by_partition[index];
                    if places
                        .last()
                        .is_none_or(|it| (it.0, it.1) != (from, urgency))
                    {
                        places.push((from, urgency, &commit.partition, bounds));
                    }
                }
            }
        }
    }
    let mut unread = Vec::new();
    for (name, by_partition) in by_topic {
        let topic_id = snapshot.topics[name].id;
        for mut places in by_partition {
            places.sort_unstable_by_key(|(from, urgency, ..)| (*from, *urgency));
            places.dedup_by_key(|(from, ..)| *from);
            let place = |(from, urgency, partition, bounds)| Unread {
                partition,
                topic_id,
                from,
                bounds,
                urgency,
            };
            unread.extend(places.into_iter().map(place));
        }
    }
    unread
}
