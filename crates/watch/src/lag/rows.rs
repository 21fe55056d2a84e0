//! Decides which rows a group has, which are the same in every output, and measures each.

use std::{collections::BTreeSet, time::Duration};

use lagtop_common::model::{
    Bounds, Commit, GroupKind, GroupSnapshot, Offset, Snapshot, Timestamp, TopicName,
    TopicPartition, Unknown,
};

use super::{
    Began, Bound, Lag, Observation, PartitionView, Rates, Verdict,
    group::Moment,
    judge::Judge,
    logs::{Arrival, Log, Logs},
    partition::{CLOSE_ENOUGH, Coverage, PartitionTrack, Sighting, Stand},
    retention::Deletion,
    slots::Slots,
    verdict::PAGE_AFTER,
};

#[derive(Default)]
pub struct Measured {
    pub rows: Vec<PartitionView>,
    /// One for each row.
    pub deletions: Vec<Deletion>,
    /// When the oldest figure was read, if that was before this poll.
    pub read_at: Option<Timestamp>,
    /// A topic whose stamps run behind, and the age of the next record by its stamp.
    pub stale: Option<(TopicName, Duration)>,
}

/// Brings `tracks` into step with the group's partitions and their owners.
pub fn align(
    tracks: &mut Vec<PartitionTrack>,
    group: &GroupSnapshot,
    snapshot: &Snapshot,
    slots: &mut Slots,
    now: Timestamp,
) {
    let members = group.members.iter().zip(0..);
    let mut owners = Vec::from_iter(members.flat_map(|(member, index)| {
        (member.assignment.iter()).map(move |partition| (partition, index))
    }));
    owners.sort();
    let subscribed = subscribed_topics(group);
    if let Some(wanted) = partitions(tracks, group, &owners, subscribed.as_ref(), snapshot) {
        replace(tracks, wanted, slots, now);
    }
    let mut owners = owners.chunk_by(|a, b| a.0 == b.0).peekable();
    for track in tracks {
        let all = owners.next_if(|all| *all[0].0 == track.partition);
        // The members of a share group own a partition together.
        let sole = all.filter(|all| all.len() == 1 || group.kind != GroupKind::Share);
        track.owner = sole.map(|all| all[0].1);
        let is_dropped = |topics: &BTreeSet<_>| !topics.contains(&track.partition.topic);
        track.is_dropped = all.is_none() && subscribed.as_ref().is_some_and(is_dropped);
    }
}

/// A row for each track, with what this poll alone tells.
pub fn start(
    tracks: &[PartitionTrack],
    group: &GroupSnapshot,
    observation: &Observation,
) -> Vec<PartitionView> {
    let (snapshot, mut commits) = (&observation.snapshot, group.commits.iter().peekable());
    let mut rows = Vec::with_capacity(tracks.len());
    for tracks in tracks.chunk_by(|a, b| a.partition.topic == b.partition.topic) {
        let topic = snapshot.topics.get(&tracks[0].partition.topic);
        for track in tracks {
            while commits
                .next_if(|commit| commit.partition < track.partition)
                .is_some()
            {}
            let commit = commits.next_if(|commit| commit.partition == track.partition);
            let bounds = match (&group.unknown, topic) {
                // Without the group's commits, an absent one is unknown and not "no commit".
                (Some(why), _) if commit.is_none() => Err(why.clone()),
                (_, Some(topic)) => topic.bounds(track.partition.partition),
                (_, None) => snapshot.bounds(&track.partition),
            };
            let row = rows.push_mut(PartitionView::new(
                track,
                bounds,
                commit,
                group,
                observation,
            ));
            row.compacted = topic.is_some_and(|topic| topic.compacted);
        }
    }
    rows
}

/// Starts the rows, and shows each to the judge.
pub fn measure(
    tracks: &mut [PartitionTrack],
    judge: &mut Judge,
    group: &GroupSnapshot,
    observation: &Observation,
    logs: &mut Logs,
    slots: &mut Slots,
    moment: Moment,
) -> Measured {
    let (snapshot, now) = (&observation.snapshot, moment.now);
    let moved_by_hand = observation.offsets_changed.contains(&group.id);
    let mut measured = Measured {
        rows: start(tracks, group, observation),
        deletions: Vec::with_capacity(tracks.len()),
        read_at: group.read_at,
        stale: None,
    };
    let mut rows = measured.rows.iter_mut();
    for tracks in tracks.chunk_by_mut(|a, b| a.partition.topic == b.partition.topic) {
        let name = tracks[0].partition.topic.clone();
        let topic = snapshot.topics.get(&name);
        let read_at = topic.and_then(|topic| topic.read_at);
        measured.read_at = measured.read_at.into_iter().chain(read_at).min();
        let mut topic_logs = logs.topic(&name);
        for (track, row) in tracks.iter_mut().zip(&mut rows) {
            if (topic_logs.as_ref()).is_some_and(|logs| logs.since > track.series.since) {
                slots.release(track.series, now);
                track.restart(slots.take(false, now));
                (row.series, row.last_known) = (track.series, None);
            }
            let index = track.partition.partition as usize;
            let first = row
                .committed
                .zip(row.bounds)
                .map(|(at, log)| at.max(log.start));
            let probed = observation.probes.get(&track.partition);
            let stamp = first.and_then(|first| probed?.times.get(&first)).copied();
            if let Some((logs, (first, stamp))) = topic_logs.as_mut().zip(first.zip(stamp)) {
                logs.check_stamp(index, first, stamp);
            }
            let trusts_stamps = topic_logs
                .as_ref()
                .is_none_or(|logs| !logs.stamps_run_behind);
            let log = topic_logs
                .as_mut()
                .and_then(|logs| logs.partitions.get_mut(index));
            measured.deletions.push(Deletion {
                retention: topic.and_then(|topic| topic.retention),
                per_second: log.as_ref().and_then(|log| log.deleted_per_second(now)),
            });
            let (Some(bounds), Some(log), false) = (row.bounds, log, row.lag.is_unreadable())
            else {
                track.unread = None;
                continue;
            };
            row.rates.produced = log.produced_per_second();
            // A poll that could not read it is as good as none.
            let was_away = moment.was_away || track.unread.is_none();
            let seen = Sighting {
                at: now,
                commit: row.committed,
                start: bounds.start,
                end: bounds.end,
                is_end_known: true,
                // Not the track's own end: a replay leaves that at its last commit.
                end_at_commit: (!was_away).then(|| log.ends().end_at(now - moment.interval)),
                is_all_read: row.lag.records() == Some(0),
                ends: log.ends(),
                stamp,
                due: first.and_then(|first| probed?.due.get(&first)).copied(),
                trusts_stamps,
                is_even: false,
                coverage: if was_away {
                    Coverage::Away
                } else {
                    Coverage::Whole(moment.interval)
                },
                moved_by_hand,
                produced: row.rates.produced,
            };
            judge.follow(track, &seen, moment.thresholds);
            log.keep_from(track.first_unread() - i64::from(row.committed.is_none()));
            // The marker of the transaction before may lie in between.
            track.is_behind_transaction = bounds.stable < bounds.end
                && row
                    .committed
                    .is_some_and(|at| (bounds.stable - 1..=bounds.stable).contains(&at));
            if let Some(commit) = row.committed {
                (track.exposure).update(bounds.start, commit, !group.members.is_empty(), now);
                // A record that has only just been seen may be of any age.
                row.oldest = Some(track.oldest.map_or(Began::NOT_YET, Arrival::began))
                    .filter(|it| it.bound != Bound::AtLeast || it.at < now);
            } else if bounds.start < bounds.end && is_quiet(track, group, log, bounds.start, now) {
                row.verdict = Verdict::CaughtUp;
            }
            if let Some(at) = stamp.filter(|_| !trusts_stamps) {
                measured.stale = Some((name.clone(), now.since(at)));
                if row.oldest.is_none_or(|it| it.bound == Bound::AtLeast) {
                    let bound = Bound::AtMost;
                    row.oldest = Some(Began { at, bound });
                }
            }
            if let Some(records) = row.lag.records() {
                track.last_known = Some((records, now));
            }
        }
    }
    measured
}

/// Whether a partition without a commit has had nothing to commit: its reader started at its end.
fn is_quiet(
    track: &PartitionTrack,
    group: &GroupSnapshot,
    log: &Log,
    start: Offset,
    now: Timestamp,
) -> bool {
    let last_record = log.ends().arrival(track.first_unread() - 1);
    (track.owner.is_some() || group.members.is_empty())
        && !group.commits.is_empty()
        && (track.oldest).is_none_or(|new| now.since(new.latest) < CLOSE_ENOUGH)
        && (track.first_unread() <= start
            || last_record.is_some_and(|last| now.since(last.latest) >= PAGE_AFTER))
}

/// Adds to the row what the judge has made of its track.
pub fn fill_in(track: &PartitionTrack, row: &mut PartitionView, moment: Moment) {
    row.last_advance = track.progress.advance(0);
    if row.lag.records().is_none() {
        return;
    }
    row.waiting_since =
        (track.waiting_since().map(|began| began.at)).filter(|at| *at <= moment.now);
    row.is_queued = track.is_queued() && track.stand != Stand::Doubtful;
    // The pace of its last turn would count its owner's work twice.
    let stands = row.is_queued
        || (track.stand == Stand::Doubtful
            && row.waiting_since < Some(moment.now - moment.thresholds.prompt() / 2));
    row.rates.consumed = if stands || track.trouble.is_some() {
        Some(0.0)
    } else {
        track.progress.per_second()
    };
}

impl PartitionView {
    fn new(
        track: &PartitionTrack,
        bounds: Result<Bounds, Unknown>,
        commit: Option<&Commit>,
        group: &GroupSnapshot,
        observation: &Observation,
    ) -> Self {
        let partition = &track.partition;
        let probed = observation.probes.get(partition);
        let committed = commit.map(|commit| commit.offset).filter(|at| *at >= 0);
        let mut lag = Lag::of(
            committed,
            bounds.clone(),
            probed.and_then(|it| it.markers_from),
        );
        if committed < probed.and_then(|probed| probed.unchecked_below) {
            lag = lag.unchecked();
        }
        if group.kind == GroupKind::Share {
            lag = lag.of_share_group(group.share_lags.get(partition).copied());
        }
        let positions =
            (track.owner).and_then(|owner| group.members[owner as usize].positions.as_ref());
        let position = positions.and_then(|all| all.iter().find(|(read, _)| read == partition));
        Self {
            partition: partition.clone(),
            bounds: bounds.ok(),
            committed,
            position: position.map(|(_, offset)| *offset),
            last_known: track
                .last_known
                .filter(|_| matches!(lag, Lag::Unknown(_)))
                .map(Box::new),
            lag,
            compacted: false,
            no_longer_read: track.is_dropped,
            owner: track.owner,
            verdict: Verdict::Unknown,
            waiting_since: None,
            is_queued: false,
            rates: Rates::default(),
            oldest: None,
            catch_up: None,
            last_advance: None,
            loses_data_in: None,
            series: track.series,
        }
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

fn replace(
    tracks: &mut Vec<PartitionTrack>,
    wanted: Vec<TopicPartition>,
    slots: &mut Slots,
    now: Timestamp,
) {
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
