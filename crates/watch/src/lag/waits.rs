//! How long a group's records waited during a past trouble, and how many of them too long.
//!
//! A record was late if, at some time, it was older than the limit and not yet committed. So at each time the late
//! ones lie between the commit and where the log ended that long before. The peak lag is only the most at one time.

use std::{ops::Range, time::Duration};

use lagtop_common::model::{Offset, Snapshot, Timestamp};

use super::{
    Age, Bound, GroupView, Past,
    logs::{Ends, add_past},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waits {
    /// Of the late records.
    pub longest: Option<Age>,
    /// In offsets, by log ends that are interpolated.
    pub late: u64,
    /// The last time at which a record was late.
    pub last_late: Option<Timestamp>,
    /// No commit and no log end is missing. Otherwise the figures are lower bounds.
    pub is_whole: bool,
}

impl Waits {
    /// Counts through the `trouble`, and then up to the `horizon` for as long as its backlog lasts. `group` is as it
    /// was then, and `snapshot` is of the present. `None` if nothing is known of that time.
    pub fn of(
        group: &GroupView,
        (snapshot, past): (&Snapshot, &Past),
        trouble: Range<Timestamp>,
        horizon: Timestamp,
        limit: Duration,
    ) -> Option<Self> {
        let (known, present) = (past.groups.get(&group.id)?, snapshot.group(&group.id)?);
        let (mut waits, mut is_any_known) = (
            Self {
                longest: None,
                late: 0,
                last_late: None,
                is_whole: known.is_whole(trouble.start, horizon),
            },
            false,
        );
        for row in group.partitions.iter().filter(|row| !row.no_longer_read) {
            let (partition, now) = (&row.partition, snapshot.taken_at);
            let looks = past.ends_of(partition);
            let mut points = Vec::from_iter(snapshot.bounds(partition).map(|log| (now, log.end)));
            add_past(&mut points, looks, now);
            let log = Ends {
                points: &points,
                is_assumed: false,
            };
            waits.is_whole &= looks.first().is_some_and(|it| it.at <= trouble.start);

            // A wait is longest just before the commit that ends it.
            let commits = known.commits_of(partition).iter();
            let times = commits.map(|it| it.at - Duration::from_millis(1));
            let mut times = Vec::from_iter(times.chain(looks.iter().map(|it| it.at)));
            times.retain(|at| (trouble.start..horizon).contains(at));
            times.push(horizon);
            times.sort_unstable();
            let last = present.commit(partition).map(|it| it.offset);
            let (last, mut late) = (last.filter(|offset| *offset >= 0), Vec::new());
            for at in times.into_iter().filter(|_| !looks.is_empty()) {
                let Some(commit) = known.commit_at(partition, at, last) else {
                    continue;
                };
                is_any_known = true;
                match late_at(log, commit, at, limit) {
                    Some((offsets, age)) => {
                        late.push(offsets);
                        waits.last_late = waits.last_late.max(Some(at));
                        let ages = waits.longest.into_iter().chain([age]);
                        waits.longest = ages.max_by_key(|age| age.duration());
                    }
                    None if at > trouble.end => break,
                    None => {}
                }
            }
            waits.late = waits.late.saturating_add(covered(late));
        }
        is_any_known.then_some(waits)
    }
}

/// The offsets that were late at one time, and the age of the first.
fn late_at(
    log: Ends,
    commit: Offset,
    at: Timestamp,
    limit: Duration,
) -> Option<(Range<Offset>, Age)> {
    let (oldest, offsets) = (log.arrival(commit)?, commit..log.end_at(at - limit));
    // Between two looks an arrival is a guess, which would make every other commit of a sound partition late.
    let doubt = oldest.latest.since(oldest.earliest).min(limit) / 2;
    let waited = at.since(oldest.at);
    let bound = match oldest.began().bound {
        Bound::AtLeast => Bound::AtLeast,
        _ => Bound::About,
    };
    // A single offset may be a transaction marker.
    (offsets.end.saturating_sub(commit) > 1 && waited > limit + doubt)
        .then(|| (offsets, Age::new(waited, bound)))
}

/// How many offsets lie in any of the ranges.
fn covered(mut ranges: Vec<Range<Offset>>) -> u64 {
    ranges.sort_unstable_by_key(|range| range.start);
    let (mut count, mut reached) = (0, 0);
    for range in ranges {
        let start = range.start.max(reached);
        reached = range.end.max(start);
        count += reached.abs_diff(start);
    }
    count
}
