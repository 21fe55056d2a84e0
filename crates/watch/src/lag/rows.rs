//! Measures each of a group's rows.

use std::time::Duration;

use lagtop_common::model::{
    Bounds, Commit, GroupKind, GroupSnapshot, Offset, Timestamp, TopicName, TopicSnapshot, Unknown,
};

use super::{
    Began, Bound, Caveat, Lag, Observation, PartitionView, Rates, Series, Verdict,
    assignment::{Assigned, align, assigned},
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

/// A row for each partition, with what this poll alone tells.
pub fn start(
    assigned: Vec<Assigned>,
    group: &GroupSnapshot,
    observation: &Observation,
) -> Vec<PartitionView> {
    let (snapshot, mut commits) = (&observation.snapshot, group.commits.iter().peekable());
    let mut rows = Vec::<PartitionView>::with_capacity(assigned.len());
    let mut topic = None;
    for assigned in assigned {
        let partition = &assigned.partition;
        if (rows.last()).is_none_or(|last| last.partition.topic != partition.topic) {
            topic = snapshot.topics.get(&partition.topic);
        }
        while commits.next_if(|it| it.partition < *partition).is_some() {}
        let commit = commits.next_if(|commit| commit.partition == *partition);
        let bounds = match (&group.unknown, topic) {
            // Without the group's commits, an absent one is unknown and not "no commit".
            (Some(why), _) if commit.is_none() => Err(why.clone()),
            (_, Some(topic)) => topic.bounds(partition.partition),
            (_, None) => snapshot.bounds(partition),
        };
        rows.push(PartitionView::new(
            assigned,
            topic,
            bounds,
            commit,
            group,
            observation,
        ));
    }
    rows
}

/// Starts the rows, and shows each to the judge.
pub fn measure(
    tracks: &mut Vec<PartitionTrack>,
    judge: &mut Judge,
    group: &GroupSnapshot,
    observation: &Observation,
    logs: &mut Logs,
    slots: &mut Slots,
    moment: Moment,
) -> Measured {
    let (snapshot, now) = (&observation.snapshot, moment.now);
    let moved_by_hand = observation.offsets_changed.contains(&group.id);
    let assigned = assigned(group, snapshot, tracks);
    align(tracks, &assigned, slots, now);
    let mut measured = Measured {
        rows: start(assigned, group, observation),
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
            }
            row.series = track.series;
            if matches!(row.lag, Lag::Unknown(_)) {
                row.caveat = (track.last_known).map(|(lag, at)| Caveat::LastKnown(lag, at).into());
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
pub fn fill_in(track: &PartitionTrack, judge: &Judge, row: &mut PartitionView, moment: Moment) {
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
    row.rates.consumed = if stands || judge.is_paused || track.trouble.is_some() {
        Some(0.0)
    } else {
        track.progress.per_second()
    };
}

impl PartitionView {
    fn new(
        assigned: Assigned,
        topic: Option<&TopicSnapshot>,
        bounds: Result<Bounds, Unknown>,
        commit: Option<&Commit>,
        group: &GroupSnapshot,
        observation: &Observation,
    ) -> Self {
        let partition = &assigned.partition;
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
        Self {
            bounds: bounds.ok(),
            committed,
            partition: assigned.partition,
            caveat: None,
            lag,
            compacted: topic.is_some_and(|topic| topic.compacted),
            no_longer_read: assigned.is_dropped,
            owner: assigned.owner,
            verdict: Verdict::Unknown,
            waiting_since: None,
            is_queued: false,
            rates: Rates::default(),
            oldest: None,
            catch_up: None,
            last_advance: None,
            series: Series::default(),
        }
    }
}
