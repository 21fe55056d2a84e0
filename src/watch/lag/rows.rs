//! Decides which rows a group has, which are the same in every output, and measures each.

use std::collections::BTreeSet;

use super::{
    Observation, PartitionView,
    logs::Logs,
    partition::{Moment, Movement, PartitionTrack, Sighting},
    progress::Step,
    retention::Deletion,
    slots::Slots,
};
use crate::common::model::{
    GroupKind, GroupSnapshot, Snapshot, Timestamp, TopicName, TopicPartition,
};

#[derive(Default)]
pub struct Measured {
    pub rows: Vec<PartitionView>,
    /// One for each row.
    pub deletions: Vec<Deletion>,
    /// Whether any commit did so.
    pub advanced: bool,
    pub jumped: bool,
    /// For each commit that leapt, how far.
    pub leaps: Vec<i64>,
    /// When the oldest figure was read, if that was before this poll.
    pub read_at: Option<Timestamp>,
}

/// Brings `tracks` into step with the group, and returns one row for each.
pub fn measure(
    tracks: &mut Vec<PartitionTrack>,
    group: &GroupSnapshot,
    observation: &Observation,
    logs: &mut Logs,
    slots: &mut Slots,
    is_deserted: bool,
    moment: Moment,
) -> Measured {
    let snapshot = &observation.snapshot;
    let mut owners: Vec<(&TopicPartition, u32)> = group
        .members
        .iter()
        .zip(0..)
        .flat_map(|(member, index)| {
            member
                .assignment
                .iter()
                .map(move |partition| (partition, index))
        })
        .collect();
    owners.sort();
    let subscribed = subscribed_topics(group);
    let wanted = partitions(tracks, group, &owners, subscribed.as_ref(), snapshot);
    align(tracks, wanted, slots, moment.now);

    let is_share = group.kind == GroupKind::Share;
    if is_share {
        let by_partition = owners.chunk_by(|a, b| a.0 == b.0);
        owners = (by_partition.filter(|all| all.len() == 1))
            .map(|all| all[0])
            .collect();
    }
    let moved_by_hand = observation.offsets_changed.contains(&group.id);
    let mut commits = group.commits.iter().peekable();
    let mut measured = Measured {
        rows: Vec::with_capacity(tracks.len()),
        deletions: Vec::with_capacity(tracks.len()),
        read_at: group.read_at,
        ..Measured::default()
    };
    for tracks in tracks.chunk_by_mut(|a, b| a.partition.topic == b.partition.topic) {
        let name = tracks[0].partition.topic.clone();
        let topic = snapshot.topics.get(&name);
        let read_at = topic.and_then(|topic| topic.read_at);
        measured.read_at = measured.read_at.into_iter().chain(read_at).min();
        let mut topic_logs = logs.topic(&name);
        let is_dropped = subscribed
            .as_ref()
            .is_some_and(|topics| !topics.contains(&name));
        for track in tracks {
            if topic_logs
                .as_ref()
                .is_some_and(|logs| logs.since > track.series.since)
            {
                slots.release(track.series, moment.now);
                *track =
                    PartitionTrack::new(track.partition.clone(), slots.take(false, moment.now));
            }
            let partition = &track.partition;
            while commits
                .next_if(|commit| commit.partition < *partition)
                .is_some()
            {}
            let commit = commits.next_if(|commit| commit.partition == *partition);
            let owner = owners
                .binary_search_by(|(owned, _)| owned.cmp(&partition))
                .ok()
                .map(|index| owners[index].1);
            let positions =
                owner.and_then(|owner| group.members[owner as usize].positions.as_ref());
            let position = positions
                .and_then(|positions| positions.iter().find(|(read, _)| read == partition));
            let log = topic_logs.as_mut().and_then(|logs| {
                logs.partitions
                    .get_mut(usize::try_from(partition.partition).ok()?)
            });
            measured.deletions.push(Deletion {
                retention: topic.and_then(|topic| topic.retention),
                per_second: log
                    .as_ref()
                    .and_then(|log| log.deleted_per_second(moment.now)),
            });
            let sighting = Sighting {
                committed: commit.map(|commit| commit.offset),
                share_lag: is_share.then(|| group.share_lags.get(partition).copied()),
                bounds: match (&group.unknown, topic) {
                    // Without the group's commits, an absent one is unknown and not "no commit".
                    (Some(why), _) if commit.is_none() => Err(why.clone()),
                    (_, Some(topic)) => topic.bounds(partition.partition),
                    (_, None) => snapshot.bounds(partition),
                },
                probed: observation.probes.get(partition),
                log,
                has_members: !group.members.is_empty(),
                moved_by_hand,
            };
            let (mut row, Movement { step, leap }) = track.measure(sighting, moment);
            row.owner = owner;
            row.position = position.map(|(_, offset)| *offset);
            row.no_longer_read = is_dropped && owner.is_none();
            row.compacted = topic.is_some_and(|topic| topic.compacted);
            measured.rows.push(row);
            measured.leaps.extend(match step {
                // Nobody is there to have read them.
                Step::Advanced(distance)
                    if is_deserted
                        && group.members.is_empty()
                        && group.kind != GroupKind::Simple =>
                {
                    Some(distance as i64)
                }
                _ => (leap != 0).then_some(leap),
            });
            measured.advanced |= matches!(step, Step::Advanced(_));
            measured.jumped |= step == Step::Jumped;
        }
    }
    measured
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

/// The partitions that are to have rows, sorted; or `None` if those are the ones that have.
fn partitions(
    tracks: &[PartitionTrack],
    group: &GroupSnapshot,
    owners: &[(&TopicPartition, u32)],
    subscribed: Option<&BTreeSet<&TopicName>>,
    snapshot: &Snapshot,
) -> Option<Vec<TopicPartition>> {
    let committed = group.commits.iter().map(|commit| &commit.partition);
    let mut named: Vec<&TopicPartition> = committed
        .chain(owners.iter().map(|(partition, _)| *partition))
        .collect();
    // Rows outlast a poll that could not see them: a lost coordinator, or a rebalance that hides assignments.
    if group.unknown.is_some() || group.state.is_rebalancing() {
        named.extend(tracks.iter().map(|track| &track.partition));
    }
    named.sort();
    named.dedup();
    // Records also wait in a partition that is new, and that nobody has noticed.
    let mut unnoticed = Vec::new();
    for of_topic in named.chunk_by(|a, b| a.topic == b.topic) {
        let name = &of_topic[0].topic;
        let topic = snapshot.topics.get(name);
        let is_read = subscribed.is_none_or(|topics| topics.contains(name));
        let count = topic
            .filter(|_| is_read)
            .map_or(0, |it| it.partitions.len());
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
    if !unnoticed.is_empty() {
        named.extend(&unnoticed);
        named.sort();
    }
    let has_rows = tracks.iter().map(|track| &track.partition);
    (!named.iter().copied().eq(has_rows)).then(|| named.into_iter().cloned().collect())
}

fn align(
    tracks: &mut Vec<PartitionTrack>,
    wanted: Option<Vec<TopicPartition>>,
    slots: &mut Slots,
    now: Timestamp,
) {
    let Some(wanted) = wanted else { return };
    let mut known = std::mem::replace(tracks, Vec::with_capacity(wanted.len()))
        .into_iter()
        .peekable();
    for partition in wanted {
        while let Some(gone) = known.next_if(|track| track.partition < partition) {
            slots.release(gone.series, now);
        }
        let track = known.next_if(|track| track.partition == partition);
        tracks
            .push(track.unwrap_or_else(|| PartitionTrack::new(partition, slots.take(false, now))));
    }
    known.for_each(|gone| slots.release(gone.series, now));
}
