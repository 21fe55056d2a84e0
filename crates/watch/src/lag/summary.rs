//! A group's figures, from its rows.

use lagtop_common::model::{GroupKind, GroupSnapshot, Timestamp};

use super::{
    Age, Bound, CatchUp, GroupView, Lag, MemberView, PartitionView, Rates, Total, Verdict, naming,
};

pub fn summarise(
    group: &GroupSnapshot,
    partitions: Vec<PartitionView>,
    now: Timestamp,
) -> GroupView {
    let mut members: Vec<_> = group
        .members
        .iter()
        .map(|member| MemberView {
            member: member.clone(),
            total: Total::default(),
        })
        .collect();
    let mut total = Total::default();
    for row in &partitions {
        total.add(&row.lag);
        if let Some(owner) = row.owner {
            members[owner as usize].total.add(&row.lag);
        }
    }
    if group.kind == GroupKind::Share {
        for view in &mut members {
            let is_assigned =
                |row: &&PartitionView| view.member.assignment.binary_search(&row.partition).is_ok();
            view.total = partitions
                .iter()
                .filter(is_assigned)
                .map(|row| &row.lag)
                .collect();
        }
    }
    let read = || partitions.iter().filter(|row| !row.no_longer_read);
    // A rate that is still being measured would make the sum too small.
    let consumed = read()
        .filter(|row| row.lag.records().is_some())
        .map(|row| row.rates.consumed)
        .reduce(|a, b| Some(a? + b?))
        .flatten();
    let advanced = partitions.iter().filter_map(|row| row.last_advance);
    let written = group.commits.iter().filter_map(|it| it.committed_at);
    GroupView {
        taken_at: now,
        id: group.id.clone(),
        state: group.state.clone(),
        assignor: group.assignor.clone(),
        unknown: group.unknown.clone(),
        expires_at: group.expires_at,
        total,
        some_may_overcount: partitions.iter().any(PartitionView::may_overcount),
        rates: Rates {
            produced: read()
                .filter_map(|row| row.rates.produced)
                .reduce(|a, b| a + b),
            consumed,
        },
        age: oldest_age(read(), now),
        last_commit: advanced.chain(written).max(),
        members,
        partitions: partitions.into(),
        ..GroupView::default()
    }
}

/// Only a lower bound, if one of the rows may have an older record.
pub fn oldest_age<'a>(
    rows: impl IntoIterator<Item = &'a PartitionView> + Clone,
    now: Timestamp,
) -> Option<Age> {
    let ages = rows.clone().into_iter().filter_map(|row| row.age(now));
    let oldest = ages.max_by_key(|age| age.duration())?;
    let may_be_older = rows.into_iter().any(|row| {
        let is_idle = row.lag == Lag::NoCommit { held: 0 } || row.verdict == Verdict::CaughtUp;
        row.oldest.is_none_or(|it| it.bound == Bound::AtLeast) && !is_idle
    });
    match may_be_older {
        true => Some(Age::AtLeast(oldest.least())).filter(|age| !age.duration().is_zero()),
        false => Some(oldest),
    }
}

/// Adds what follows from the rows' verdicts.
pub fn conclude(view: &mut GroupView) {
    let rows = &view.partitions;
    let read = || rows.iter().filter(|row| !row.no_longer_read);
    let is_open =
        |row: &PartitionView| naming::leaves_doubt(row) || row.verdict == Verdict::Waiting;
    let slowest = read().filter_map(|row| row.catch_up).max();
    view.catch_up = slowest.filter(|slowest| *slowest > CatchUp::Done || !read().any(is_open));
    view.some_is_problem = rows.iter().any(PartitionView::is_problem);
    view.loses_data_in = rows.iter().filter_map(PartitionView::loses_data_in).min();
}
