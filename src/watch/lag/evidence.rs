//! The one sentence that supports a group's verdict.

use std::time::Duration;

use super::{
    CatchUp, GroupView, Lag, PartitionView, Verdict, group::GroupTrack, partition::Moment,
};
use crate::common::model::{
    GroupKind, MemberRef, Timestamp,
    human::{self, counted, short},
    text::printable,
};

/// Whether the row could hide a problem. An empty partition without a commit cannot.
pub fn leaves_doubt(row: &PartitionView) -> bool {
    row.verdict == Verdict::Unknown && row.lag != Lag::NoCommit { held: 0 }
}

pub fn sentence(group: &GroupView, track: &GroupTrack, moment: Moment) -> String {
    let lag = group.total.lag.unwrap_or(0);
    match group.verdict {
        Verdict::CaughtUp if lag > 0 => match group.rates.consumed {
            Some(consumed) => format!(
                "keeps up at {}/s, and is never more than a few commits behind",
                short(consumed.into())
            ),
            None => "is never more than a few commits behind".to_owned(),
        },
        Verdict::CaughtUp if group.members.is_empty() => {
            "has no members, and nothing to read".to_owned()
        }
        Verdict::CaughtUp => "has read everything".to_owned(),
        Verdict::Steady => format!(
            "is {} behind; {}",
            counted(lag, "record"),
            pace(group.rates)
        ),
        Verdict::Draining => draining(group),
        Verdict::Growing => growing(group),
        Verdict::NoConsumers => {
            let stopped = group
                .last_commit
                .map(|time| format!("; last commit {} ago", ago(time, moment)));
            format!(
                "has no members and {} to read{}",
                counted(lag, "record"),
                stopped.unwrap_or_default()
            )
        }
        Verdict::Rebalancing => storm(track, moment),
        Verdict::Stalled => stalled(group, track, moment),
        Verdict::LosingData => losing_data(group),
        Verdict::Unknown => unknown(group, moment),
    }
}

/// To the second: sentences that change with every millisecond cannot be read.
pub fn ago(time: Timestamp, moment: Moment) -> String {
    human::span(Duration::from_secs(moment.now.since(time).as_secs()))
}

fn pace(rates: super::Rates) -> String {
    let rate = |rate: Option<f32>| rate.map_or_else(|| "?".to_owned(), |rate| short(rate.into()));
    format!(
        "reads {}/s while {}/s arrive",
        rate(rates.consumed),
        rate(rates.produced)
    )
}

fn rows(group: &GroupView, verdict: Verdict) -> impl Iterator<Item = &PartitionView> {
    group
        .partitions
        .iter()
        .filter(move |row| row.verdict == verdict)
}

fn owner(group: &GroupView, row: &PartitionView) -> String {
    group
        .owner(row)
        .map(|member| format!("; owner {}", MemberRef::from(member).name()))
        .unwrap_or_default()
}

fn draining(group: &GroupView) -> String {
    let outlook = match (
        group.catch_up,
        group
            .partitions
            .iter()
            .find(|row| row.catch_up == Some(CatchUp::Never)),
    ) {
        (Some(CatchUp::In(time)), _) => format!(
            "; caught up in about {}",
            human::span(Duration::from_secs(time.as_secs().max(1)))
        ),
        (_, Some(row)) => format!(", but {} is not gaining", row.partition),
        _ => String::new(),
    };
    pace(group.rates) + &outlook
}

fn growing(group: &GroupView) -> String {
    let mut growing = rows(group, Verdict::Growing);
    match (growing.next(), growing.next()) {
        (Some(row), None) if group.partitions.len() > 1 => format!(
            "{} keeps falling behind: {}{}",
            row.partition,
            pace(row.rates),
            owner(group, row)
        ),
        _ => format!("keeps falling behind: {}", pace(group.rates)),
    }
}

fn storm(track: &GroupTrack, moment: Moment) -> String {
    let (count, perhaps_more) = track.storm.count();
    let at_least = if perhaps_more { "at least " } else { "" };
    let culprit = track.storm.flapping().map(|(client, joins)| {
        format!(
            "; {} on {} joined {}",
            client.name(),
            printable(client.host.trim_start_matches('/')),
            counted(*joins, "time")
        )
    });
    format!(
        "{at_least}{} in {}{}",
        counted(count, "rebalance"),
        human::span(moment.thresholds.rebalance_window),
        culprit.unwrap_or_default()
    )
}

fn stalled(group: &GroupView, track: &GroupTrack, moment: Moment) -> String {
    let Some((row, since)) = rows(group, Verdict::Stalled)
        .filter_map(|row| Some((row, row.waiting_since?)))
        .min_by_key(|(_, since)| *since)
    else {
        return String::new();
    };
    let subject = match rows(group, Verdict::Stalled).count() {
        1 => format!("{} has not", row.partition),
        all if all == group.partitions.len() => format!("none of its {all} partitions has"),
        several => format!("{} and {} more have not", row.partition, several - 1),
    };
    // Only an in-process consumer shows its position.
    let halfway = row
        .bounds
        .zip(row.committed)
        .map(|(bounds, committed)| bounds.end.midpoint(committed));
    let reads_on = row.position > halfway;
    let advanced_since = |(other, track): &(&PartitionView, &super::partition::PartitionTrack)| {
        other.verdict != Verdict::Stalled && track.progress.advance(0) > Some(since)
    };
    let context = match group
        .partitions
        .iter()
        .zip(&track.partitions)
        .filter(advanced_since)
        .count()
    {
        _ if matches!(row.lag, Lag::OpenTransaction { .. }) => {
            ", held back by an open transaction".to_owned()
        }
        _ if reads_on => ", although it reads on: it does not commit".to_owned(),
        0 => format!(
            " with {} waiting",
            counted(group.total.lag.unwrap_or(0), "record")
        ),
        1 => " while another advances".to_owned(),
        others => format!(" while {others} others advance"),
    };
    format!(
        "{subject} moved for {}{context}{}",
        ago(since, moment),
        owner(group, row)
    )
}

fn losing_data(group: &GroupView) -> String {
    let lost: u64 = rows(group, Verdict::LosingData)
        .filter_map(|row| row.lag.lost())
        .fold(0, u64::saturating_add);
    let mut losing = rows(group, Verdict::LosingData);
    let place = match (losing.next(), losing.count()) {
        (Some(row), 0) => row.partition.to_string(),
        (_, more) => counted(more + 1, "partition"),
    };
    match lost {
        0 => format!("retention overtook it on {place}, and it skipped ahead"),
        _ => format!(
            "retention deleted {} on {place}",
            counted(lost, "unread record")
        ),
    }
}

fn unknown(group: &GroupView, moment: Moment) -> String {
    if let Some(why) = &group.unknown {
        return format!("the group cannot be read: {why}");
    }
    let doubtful = || {
        group
            .partitions
            .iter()
            .filter(|row| !row.no_longer_read && leaves_doubt(row))
    };
    if let Some(row) =
        doubtful().find(|row| matches!(row.lag, Lag::Unknown(_) | Lag::AheadOfLog { .. }))
    {
        return format!(
            "{}: {}",
            row.partition,
            row.lag.remark().unwrap_or_default()
        );
    }
    let uncommitted: Vec<u64> = doubtful()
        .filter_map(|row| {
            if let Lag::NoCommit { held } = row.lag {
                Some(held)
            } else {
                None
            }
        })
        .collect();
    if !uncommitted.is_empty() {
        let held = counted(
            uncommitted.iter().copied().fold(0, u64::saturating_add),
            "record",
        );
        return format!(
            "has no commit on {}, so up to {held} may be unread",
            counted(uncommitted.len(), "partition")
        );
    }
    if group.members.is_empty() && !group.moves_without_members && doubtful().next().is_some() {
        return "has no members; watching whether a job that uses assign() commits for it"
            .to_owned();
    }
    match doubtful()
        .filter_map(|row| Some((row.waiting_since?, row)))
        .min_by_key(|(since, _)| *since)
    {
        Some((since, row)) if moment.now.since(since) >= moment.thresholds.stalled_after => {
            format!(
                "{} has not moved for {}: stuck, or slow to commit",
                row.partition,
                ago(since, moment)
            )
        }
        Some(_) => "watching for its next commits".to_owned(),
        None if matches!(
            group.kind,
            GroupKind::Connect | GroupKind::Share | GroupKind::Other(_)
        ) =>
        {
            format!(
                "a {} group keeps no consumer offsets",
                printable(group.kind.label())
            )
        }
        None => "has no committed offsets".to_owned(),
    }
}
