//! Teaches a group's tracks what the cluster remembers, as if they had watched it happen.
//!
//! No verdict is given here: the rules then judge the present with all that the tracks know.

use std::{collections::BTreeMap, ops::Range};

use super::{
    Began, Bound, GroupPast, PartitionView, Past, PastCommit, PastEnd, Thresholds, Verdict,
    group::GroupTrack,
    leaps::Leaps,
    partition::{IN_FLIGHT_RECORDS, Moment, PartitionTrack},
    progress::Step,
    trend::Sample,
};
use crate::common::model::{Offset, Timestamp};

/// Records may have come this many times faster since the last commit than before it.
const PACE_SLACK: f32 = 1.5;

pub fn recall(
    track: &mut GroupTrack,
    rows: &mut [PartitionView],
    group: &GroupPast,
    past: &Past,
    moment: Moment,
) {
    let thresholds = moment.thresholds;
    let mut totals: BTreeMap<Timestamp, (usize, Sample)> = BTreeMap::new();
    let (mut counted, mut leaps) = (0, Vec::new());
    let is_lively = || {
        let last_writes = past.groups.values().filter_map(|it| it.last_write);
        let mut last_writes = last_writes.filter(|it| it.bound == Bound::Exact);
        last_writes.any(|it| moment.now.since(it.at) < thresholds.stalled_after)
    };
    // Later, what has been watched knows better.
    let is_current = moment.now.since(track.series.since) <= thresholds.growing_after;
    for (partition, row) in track.partitions.iter_mut().zip(rows) {
        let (Some(present), Some(lag)) = (row.committed, row.lag.records()) else {
            continue;
        };
        let ends = past.ends_of(&row.partition);
        if is_current || partition.progress.advance(2).is_none() {
            leaps.extend(replay_commits(partition, row, group, ends, moment));
        }
        // If our own clock is ahead, every commit looks old; but then few records have come since.
        let pace = partition
            .progress
            .advance(2)
            .and(partition.progress.per_second());
        let in_two_commits = pace.unwrap_or(0.0) * partition.wait.usual().as_secs_f32() * 2.0;
        let has_moved_since = |since: &Began| partition.progress.advance(0) > Some(since.at);
        if let Some(since) = group.still_since(&row.partition, present)
            && lag > 0
            && !has_moved_since(&since)
            // So short a past would only hold up the rule for partitions that were found stuck.
            && (since.bound == Bound::Exact || moment.now.since(since.at) >= thresholds.stalled_after)
            && (lag as f32 > in_two_commits || is_lively())
        {
            partition.wait.set_still_since(since);
        }
        partition.fill_in(row, moment);
        if row.no_longer_read {
            continue;
        }
        counted += 1;
        let mut samples = Vec::new();
        for end in ends.iter().filter(|_| is_current) {
            let own = sample_at(end, ends, row, group, thresholds);
            let queued = || sample_in_queue(end, ends, row, group, moment);
            let Some(sample) = own.or_else(queued) else {
                continue;
            };
            samples.extend(own);
            let (count, total) = totals.entry(end.at).or_default();
            (*count, *total) = (*count + 1, total.plus(sample));
        }
        if lag > 0 {
            partition.trend.recall(samples, thresholds);
        }
    }
    let totals = totals.into_values().filter(|(count, _)| *count == counted);
    (track.trend).recall(totals.map(|(_, total)| total).collect(), thresholds);
    track.leaps.recall(Leaps::of(leaps));
}

/// The commits on either side of a known log end bound the backlog, if the consumer was at work then.
fn sample_at(
    end: &PastEnd,
    ends: &[PastEnd],
    row: &PartitionView,
    group: &GroupPast,
    thresholds: &Thresholds,
) -> Option<Sample> {
    let before = group.commit_at(&row.partition, end.at, row.committed)?;
    let commits = group.commits_of(&row.partition);
    let is_soon = |next: &&PastCommit| {
        group.is_whole(end.at, next.at) && next.at.since(end.at) <= thresholds.group_stalled_after
    };
    let next = commits.iter().find(|it| it.at > end.at).filter(is_soon);
    let after = next.and_then(|next| next.offset).filter(|it| *it > before);
    let unread = |commit: Offset| end.offset.saturating_sub(commit).max(0) as f32;
    (after.is_some() || end.offset <= before).then(|| Sample {
        at: end.at,
        commit: before,
        least: after.map_or(0.0, unread),
        most: unread(before),
        age: arrival(before, ends).map(|arrived| end.at.since(arrived).as_secs_f32()),
    })
}

/// The share of the group's backlog in a partition that waited on, while others were committed.
fn sample_in_queue(
    end: &PastEnd,
    ends: &[PastEnd],
    row: &PartitionView,
    group: &GroupPast,
    moment: Moment,
) -> Option<Sample> {
    let commit = group.commit_at(&row.partition, end.at, row.committed)?;
    let soon = end.at..end.at + moment.thresholds.group_stalled_after;
    let mut commits = group.commits.values().flatten();
    let is_at_work = commits.any(|it| soon.contains(&it.at) && group.is_whole(end.at, it.at));
    let unread = end.offset.saturating_sub(commit).max(0) as f32;
    is_at_work.then(|| Sample {
        at: end.at,
        commit,
        least: unread,
        most: unread,
        age: arrival(commit, ends).map(|arrived| end.at.since(arrived).as_secs_f32()),
    })
}

/// About when the record at `offset` came, if that was between two known log ends.
fn arrival(offset: Offset, ends: &[PastEnd]) -> Option<Timestamp> {
    let next = ends.partition_point(|end| end.offset <= offset);
    let (before, after) = (ends.get(next.checked_sub(1)?)?, ends.get(next)?);
    let share =
        offset.abs_diff(before.offset) as f64 / after.offset.abs_diff(before.offset).max(1) as f64;
    Some(before.at + after.at.since(before.at).mul_f64(share.min(1.0)))
}

/// Learns the pace and the usual wait, and returns the leaps on the way.
fn replay_commits(
    track: &mut PartitionTrack,
    row: &PartitionView,
    group: &GroupPast,
    ends: &[PastEnd],
    moment: Moment,
) -> Vec<(Timestamp, i64)> {
    let (thresholds, whole_since) = (moment.thresholds, group.whole_since());
    let mut commits = group.commits_of(&row.partition).to_vec();
    commits.retain(|commit| Some(commit.at) >= whole_since);
    if commits
        .last()
        .is_some_and(|last| last.offset != row.committed)
    {
        let at = track.progress.advance(0).unwrap_or(moment.now);
        let offset = row.committed;
        commits.push(PastCommit { at, offset });
    }
    let mut replayed = PartitionTrack::new(track.partition.clone(), track.series);
    let (mut leaps, mut last) = (Vec::new(), None::<PastCommit>);
    for commit in commits {
        let leap = replayed.leap_to(commit.offset, row.rates.produced, commit.at, thresholds);
        let was_empty = group.was_empty_at(commit.at);
        let step = (replayed.progress).update(commit.at, commit.offset, true, leap != 0);
        leaps.extend((leap != 0).then_some((commit.at, leap)));
        let (Step::Advanced(distance), Some(last)) = (step, last.replace(commit)) else {
            continue;
        };
        if was_empty && distance as f32 > IN_FLIGHT_RECORDS {
            leaps.push((commit.at, distance as i64));
        }
        // A long pause may have been for want of records, unless the log shows some.
        let within = || {
            ends.iter()
                .filter(|it| (last.at..commit.at).contains(&it.at))
        };
        let had_work = within().find(|end| Some(end.offset) > last.offset);
        let began = match commit.at.since(last.at) < thresholds.group_stalled_after {
            // The first of them came some way into it.
            true => Some(last.at + commit.at.since(last.at).div_f64(distance as f64 + 1.0)),
            false => had_work.map(|end| end.at),
        };
        if let Some(began) = began {
            replayed.wait.begin(Began::exactly(began));
            replayed.wait.lengthen(commit.at.since(began));
            // An earlier stall must not be learnt as a habit, and excuse the next.
            replayed.is_alone = commit.at.since(began) >= thresholds.stalled_after
                && others_advanced(group, began..commit.at);
            replayed.verdict = match replayed.is_alone {
                true => Verdict::Stalled,
                false => Verdict::Unknown,
            };
            replayed.end_wait(distance, row.rates.produced, thresholds);
        }
        let end = ends[..ends.partition_point(|end| end.at < commit.at)].last();
        let left = end.zip(commit.offset);
        replayed.backlog = left.map(|(end, offset)| end.offset.saturating_sub(offset) as f32);
    }
    let Some(last_advance) = replayed.progress.advance(0) else {
        return leaps;
    };
    track.wait.recall_habit(&replayed.wait);
    track.progress = replayed.progress;
    let came_since = track.progress.per_second().unwrap_or(0.0)
        * (moment.now.since(last_advance).as_secs_f32() * PACE_SLACK);
    let lag = row.lag.records().unwrap_or(0) as f32;
    // Until the next commit tells. A commit that is late will be doubted for its wait.
    let is_timely = moment.now.since(last_advance) <= track.wait.usual().mul_f32(PACE_SLACK);
    if is_timely || lag <= IN_FLIGHT_RECORDS {
        // Without log ends, a backlog that grows could not be told from a steady one.
        let shown_by_ends = replayed.backlog.unwrap_or(0.0).clamp(0.0, lag);
        let backlog = Some((lag - came_since).max(shown_by_ends));
        let backlog = backlog.filter(|it| *it <= IN_FLIGHT_RECORDS || !ends.is_empty());
        track.backlog = track.backlog.into_iter().chain(backlog).reduce(f32::max);
    }
    leaps
}

/// Whether some partition's commit moved three times in that time.
fn others_advanced(group: &GroupPast, times: Range<Timestamp>) -> bool {
    group.commits.values().any(|commits| {
        let first = commits.partition_point(|it| it.at <= times.start);
        commits
            .get(first + 2)
            .is_some_and(|third| third.at < times.end)
    })
}
