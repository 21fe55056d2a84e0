//! Which groups are in doubt, and what to ask the cluster about them.

use std::{cmp::Reverse, collections::HashSet, time::Duration};

use lagtop_common::model::{
    GroupId, OFFSETS_TOPIC, Snapshot, Timestamp, TopicName, TopicPartition, Unknown,
};

use super::REST;
use crate::{
    lag::{
        Bound, Gap, GroupPast, GroupView, PartitionView, Past, QUIET, USUAL_LOOKS, Verdict, View,
    },
    past::{self, Ask},
};

/// Long enough for three runs of a nightly job, if the limits reach so far.
const HABITS: Duration = Duration::from_hours(4 * 24);
/// Where commits are hidden, the log ends of this long ago show whose records have waited too long.
const SUSPECT_AGE: Duration = Duration::from_secs(75);
/// The most groups for which one read seeks the time when a commit stopped.
const MAX_UNDATED: usize = 128;
/// One read takes this many partitions of running groups, however many share a log.
const MAX_RUNNING_ROWS: usize = 5_000;

/// Whether another try would tell no more.
pub fn is_final(group: &GroupPast, snapshot: &Snapshot) -> bool {
    let mut logs = snapshot
        .topics
        .get(OFFSETS_TOPIC)
        .into_iter()
        .flat_map(|it| &it.partitions);
    group.edge.is_none_or(|edge| match edge.why {
        Gap::OverBudget => edge.at < snapshot.taken_at,
        Gap::Hidden => !logs.any(|log| matches!(log, Err(Unknown::Unavailable(_)))),
        _ => true,
    })
}

/// A copy with only these groups.
pub fn narrowed(snapshot: &Snapshot, groups: &[GroupId]) -> Snapshot {
    let asked: HashSet<_> = groups.iter().collect();
    let groups = snapshot.groups.iter().filter(|it| asked.contains(&it.id));
    Snapshot {
        taken_at: snapshot.taken_at,
        topics: snapshot.topics.clone(),
        groups: groups.cloned().collect(),
        ..Snapshot::default()
    }
}

/// One look at the logs of the groups whose commits are hidden, the furthest behind first. It needs only Describe.
pub fn suspects(snapshot: &Snapshot, past: &Past) -> Ask {
    let is_hidden = |id: &GroupId| past.groups.get(id).is_some_and(|it| it.whole.is_empty());
    let mut hidden = Vec::from_iter(snapshot.groups.iter().filter(|it| is_hidden(&it.id)));
    hidden.sort_by_cached_key(|group| past::urgency(group, snapshot));
    Ask {
        groups: hidden.into_iter().map(|group| group.id.clone()).collect(),
        looks: vec![snapshot.taken_at - SUSPECT_AGE],
        ..Ask::default()
    }
}

fn has_commits(group: &GroupView) -> bool {
    group.rebuilt.as_ref().is_some_and(|it| it.has_commits)
}

fn is_dated(group: &GroupView) -> bool {
    group.rebuilt.as_ref().is_some_and(|it| it.has_last_write)
}

/// A consumer that keeps crashing may be away just now.
pub fn is_stopped(group: &GroupView) -> bool {
    let is_running = !group.members.is_empty() || group.moves_without_members;
    !is_running && group.verdict != Verdict::Stalled && has_commits(group)
}

pub fn is_doubtful_at_first(group: &GroupView) -> bool {
    let is_behind = group.verdict != Verdict::CaughtUp && !group.abandoned;
    let is_explained = group.verdict == Verdict::Waiting && group.usual.age.is_some();
    let is_readable = has_commits(group) || group.needs_a_look();
    (is_behind && !is_explained && is_readable) || (is_stopped(group) && !is_dated(group))
}

/// It has time to be explained before anyone is woken.
pub fn is_doubtful_later(group: &GroupView) -> bool {
    let has_waited = group.age.is_some_and(|age| age.least() >= REST);
    !group.abandoned && (group.needs_a_look() || (has_waited && group.verdict != Verdict::CaughtUp))
}

pub fn running(mut groups: Vec<&GroupView>, now: Timestamp) -> Ask {
    groups.sort_by_key(|it| Reverse((it.needs_a_look(), it.verdict, it.total.lag)));
    let mut rows = 0;
    groups.retain(|it| {
        let has_room = rows < MAX_RUNNING_ROWS;
        rows += it.partitions.len();
        has_room
    });
    Ask {
        groups: groups.iter().map(|it| it.id.clone()).collect(),
        since: now - HABITS,
        looks: USUAL_LOOKS.map(|ago| now - Duration::from_secs(ago)).into(),
        pauses_until: Some(now),
        undated: undated(&groups, |row| row.last_advance.is_none()),
        ..Ask::default()
    }
}

/// The log ends that date the silence of topics which running groups have read to the end, and show the traffic
/// before: over the last hour, and a day ago. Each topic is `asked` about once.
pub fn silent(view: &View, asked: &mut HashSet<TopicName>, lookups: usize) -> Ask {
    let now = view.taken_at;
    let further =
        |ago: &Duration| Some(ago.mul_f32(1.25)).filter(|ago| *ago <= Duration::from_hours(1));
    let mut looks = Vec::from_iter(std::iter::successors(Some(QUIET), further));
    looks.push(Duration::from_hours(24));
    // A marker at the end of a log counts as lag until it has been read.
    let is_silent = |rows: &[PartitionView], limit: Option<Duration>| {
        let silence = view
            .topic(&rows[0].partition.topic)
            .and_then(|it| it.silence);
        let is_still = |row: &PartitionView| {
            row.lag.records() <= Some(1) && row.last_advance < Some(now - QUIET)
        };
        silence.is_some_and(|it| it.lasted >= QUIET || it.since.bound == Bound::AtLeast)
            && (limit.is_some() || rows.iter().all(is_still))
    };
    let is_running = |group: &&GroupView| !group.members.is_empty() || group.max_silence.is_some();
    let mut groups = Vec::from_iter(view.groups.iter().filter(is_running));
    groups.sort_by_key(|group| Reverse((group.max_silence.is_some(), group.last_commit)));
    let (mut chosen, mut partitions) = (Vec::new(), 0);
    for group in groups {
        let topics = group
            .by_topic()
            .filter(|rows| is_silent(rows, group.max_silence));
        let topics = topics.map(|rows| &rows[0].partition.topic);
        let new = Vec::from_iter(topics.filter(|it| !asked.contains(*it)).cloned());
        let is_affordable = (partitions + group.partitions.len()) * looks.len() <= lookups * 2 / 3;
        if !new.is_empty() && lookups > 0 && (is_affordable || chosen.is_empty()) {
            partitions += group.partitions.len();
            looks.extend(
                group
                    .max_silence
                    .map(|limit| limit + Duration::from_secs(1))
                    .filter(|it| !looks.contains(it)),
            );
            asked.extend(new);
            chosen.push(group.id.clone());
        }
    }
    Ask {
        groups: chosen,
        looks: looks.into_iter().map(|ago| now - ago).collect(),
        ..Ask::default()
    }
}

/// The hours around this time of day on the last two days, and a calm time between them.
pub fn earlier_days(now: Timestamp) -> impl Iterator<Item = Timestamp> {
    let quarters = (0..=14).chain([54]);
    let day = move |hours| {
        quarters.clone().map(move |quarter| {
            now - Duration::from_hours(hours) + Duration::from_mins(15) * quarter
        })
    };
    [49, 25].into_iter().flat_map(day)
}

pub fn stopped(mut groups: Vec<&GroupView>, now: Timestamp) -> Ask {
    // The fewer records have come since, the more lately it will have stopped.
    groups.sort_by_key(|group| group.total.lag);
    let is_any_behind = groups.iter().any(|group| group.total.lag > Some(0));
    Ask {
        groups: groups.iter().map(|it| it.id.clone()).collect(),
        only_last_write: true,
        at_least_since: is_any_behind.then_some(now - HABITS),
        pauses_until: Some(now),
        undated: undated(&groups, |_| true),
        ..Ask::default()
    }
}

/// Of each group's partitions that stand still, the one with the most unread records.
fn undated(
    groups: &[&GroupView],
    stands_still: fn(&PartitionView) -> bool,
) -> Vec<(GroupId, TopicPartition)> {
    let longest = |group: &&GroupView| {
        let rows = group
            .partitions
            .iter()
            .filter(|row| stands_still(row) && !row.no_longer_read && row.lag.records() > Some(0));
        let row = rows.max_by_key(|row| row.lag.records())?;
        Some((group.id.clone(), row.partition.clone()))
    };
    groups
        .iter()
        .filter_map(longest)
        .take(MAX_UNDATED)
        .collect()
}
