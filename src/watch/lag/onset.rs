//! When a group's trouble began, which is usually well before its verdict was given.

use super::{Age, Began, Bound, GroupView, Verdict, group::GroupTrack, partition::Moment};

/// The growth of the partition that began neither first nor last, or else the group's own.
fn growth_began(group: &GroupTrack) -> Option<Began> {
    let growths = group.partitions.iter().filter_map(|it| it.trend.growth());
    let mut starts: Vec<_> = growths.map(|growth| growth.began).collect();
    starts.sort_by_key(|began| began.at);
    let middle = starts.get(starts.len().saturating_sub(1) / 2).copied();
    middle.or(group.trend.growth().map(|growth| growth.began))
}

/// When the trouble began, by the evidence for it.
pub fn began(group: &GroupTrack, view: &GroupView, moment: Moment) -> Option<Began> {
    let earliest_wait = || {
        let troubled = group
            .read(view)
            .filter(|(row, _)| row.verdict == view.verdict);
        let waits = troubled.filter_map(|(row, track)| Some((track.wait.began()?, row, track)));
        waits.min_by_key(|(began, ..)| began.at)
    };
    match view.verdict {
        Verdict::Stalled => earliest_wait().map(|(began, row, track)| match row.age {
            // Beside partitions that keep up, it will have kept up too, until that record came.
            Some(age @ (Age::Exact(_) | Age::About(_)))
                if track.wait.has_unknown_start()
                    && group
                        .read(view)
                        .any(|(it, _)| it.verdict == Verdict::CaughtUp) =>
            {
                let (at, bound) = (moment.now - age.duration(), Bound::About);
                Began { at, bound }
            }
            _ => began,
        }),
        // A consumer that dies stays a member until its session ends.
        Verdict::NoConsumers => group.presence.idle().map(|idle| {
            let stopped = earliest_wait().map(|(began, ..)| began);
            let within_a_session = idle.at - moment.thresholds.group_stalled_after..idle.at;
            match stopped.filter(|it| it.bound == Bound::Exact) {
                Some(it) if idle.bound == Bound::AtLeast && it.at < idle.at => Began {
                    bound: Bound::About,
                    ..it
                },
                Some(it) if within_a_session.contains(&it.at) => it,
                _ => idle,
            }
        }),
        Verdict::Growing => growth_began(group),
        Verdict::Rebalancing => group.storm.began().map(|at| {
            match at.since(view.known_since) < moment.thresholds.no_consumers_after {
                true => Began::at_least(at),
                false => Began::exactly(at),
            }
        }),
        _ => None,
    }
}
