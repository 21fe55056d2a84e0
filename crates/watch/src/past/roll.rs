//! Who was in a group at a past time.

use std::{collections::BTreeSet, time::Duration};

use lagtop_common::model::{GroupKind, GroupSnapshot, Member, Timestamp, TopicName};

use crate::lag::{Bound, GroupPast};

/// A commit this shortly before shows that somebody was there.
const JUST_COMMITTED: Duration = Duration::from_secs(15);

pub struct Roll {
    pub members: Vec<Member>,
    /// Whether it is known that there were members, or that there were none.
    pub is_certain: bool,
}

impl Roll {
    pub fn of(mut members: Vec<Member>) -> Self {
        members.iter_mut().for_each(|it| it.positions = None);
        Self {
            members,
            is_certain: true,
        }
    }
}

/// Whether the group has neither committed nor changed since then.
pub fn is_quiet_since(known: &GroupPast, at: Timestamp) -> bool {
    // One that is only about is a guess across what was not read.
    (known.last_write).is_some_and(|last| last.at <= at && last.bound != Bound::About)
}

pub fn at(known: &GroupPast, present: &GroupSnapshot, at: Timestamp) -> Roll {
    if present.kind == GroupKind::Simple || is_quiet_since(known, at) {
        return Roll::of(present.members.clone());
    }
    // Generations are kept for the last stretch only, and not at all for a streams group.
    let since = known.whole_since();
    let since = since.filter(|since| *since <= at && present.kind != GroupKind::Streams);
    let Some(since) = since else {
        let mut commits = known.commits.values().flatten();
        let just_committed = commits.any(|it| it.at <= at && at.since(it.at) <= JUST_COMMITTED);
        return somebody(present, just_committed);
    };
    let count = known.generations.partition_point(|it| it.at <= at);
    match known.generations.split_at(count) {
        ([.., last], _) => recorded(&last.members),
        (_, []) => Roll::of(present.members.clone()),
        // KIP-848's first change comes with the generation before it.
        (_, [before, first, ..]) if before.at == first.at => recorded(&before.members),
        (_, [first, ..]) if first.epoch == Some(1) => Roll::of(Vec::new()),
        (_, [first, ..]) => {
            // One commit could be a reset.
            let kept_committing = known.commits.values().any(|commits| {
                let made = commits.iter().filter(|it| (since..=at).contains(&it.at));
                made.filter(|it| it.offset.is_some()).nth(1).is_some()
            });
            somebody(present, first.members.is_empty() || kept_committing)
        }
    }
}

/// A generation's record has no subscriptions, but the assignments show which topics were read.
fn recorded(members: &[Member]) -> Roll {
    let subscription = topics_read(members);
    let with_topics = |member: &Member| Member {
        subscription: subscription.clone(),
        ..member.clone()
    };
    Roll::of(members.iter().map(with_topics).collect())
}

/// One member without a name or partitions. It reads today's topics, so old commits raise no alarm.
fn somebody(present: &GroupSnapshot, is_certain: bool) -> Roll {
    let members = vec![Member {
        subscription: topics_read(&present.members),
        ..Member::default()
    }];
    Roll {
        members,
        is_certain,
    }
}

fn topics_read(members: &[Member]) -> Option<Vec<TopicName>> {
    let assigned = members.iter().flat_map(|it| &it.assignment);
    let topics = BTreeSet::from_iter(assigned.map(|it| it.topic.clone()));
    (!topics.is_empty()).then(|| topics.into_iter().collect())
}
