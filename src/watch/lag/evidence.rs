//! The one sentence that supports a group's verdict.

use std::time::Duration;

use super::{
    CatchUp, GroupView, Lag, PartitionView, Rates, Verdict, doubts, group::GroupTrack,
    partition::Moment, presence::CRASH_LOOP_STARTS,
};
use crate::common::model::{
    GroupKind, MemberRef, Timestamp,
    human::{self, counted, short},
    text::printable,
};

/// Whether the row could hide a problem. An empty partition without a commit cannot.
pub fn leaves_doubt(row: &PartitionView) -> bool {
    row.verdict == Verdict::Unknown && !row.no_longer_read && row.lag != Lag::NoCommit { held: 0 }
}

pub fn sentence(group: &GroupView, track: &GroupTrack, moment: Moment) -> String {
    let lag = group.total.lag.unwrap_or(0);
    match group.verdict {
        Verdict::CaughtUp if matches!(group.kind, GroupKind::Connect | GroupKind::Other(_)) => {
            let kind = printable(group.kind.label());
            format!("a {kind} group keeps no consumer offsets, so it has no lag")
        }
        Verdict::CaughtUp if group.partitions.is_empty() => "reads no partition".to_owned(),
        Verdict::CaughtUp if group.partitions.iter().any(|row| row.no_longer_read) => {
            "keeps up on the topics that it still reads".to_owned()
        }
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
        Verdict::Growing => growing(group, track),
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
        Verdict::Unknown => doubts::sentence(group, track, moment),
    }
}

/// To the second: sentences that change with every millisecond cannot be read.
pub fn ago(time: Timestamp, moment: Moment) -> String {
    human::span(Duration::from_secs(moment.now.since(time).as_secs()))
}

pub fn pace(rates: Rates) -> String {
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

fn growing(group: &GroupView, track: &GroupTrack) -> String {
    let mut growing = track
        .read(group)
        .filter_map(|(row, it)| Some((row, it.trend.growth()?)));
    let others_keep_up = || rows(group, Verdict::CaughtUp).count() + 1 == track.read(group).count();
    match (growing.next(), growing.next(), track.trend.growth()) {
        (Some((row, growth)), None, of_group)
            if group.partitions.len() > 1 && (of_group.is_none() || others_keep_up()) =>
        {
            format!(
                "{} keeps falling behind: {}{}",
                row.partition,
                pace(growth.rates),
                owner(group, row)
            )
        }
        (.., Some(of_group)) => format!("keeps falling behind: {}", pace(of_group.rates)),
        (first, second, None) => {
            let all = Vec::from_iter(first.into_iter().chain(second).chain(growing));
            let sum = |rate: fn(Rates) -> Option<f32>| all.iter().map(|it| rate(it.1.rates)).sum();
            let pace = pace(Rates {
                produced: sum(|it| it.produced),
                consumed: sum(|it| it.consumed),
            });
            match all.len() == track.read(group).count() {
                true => format!("keeps falling behind: {pace}"),
                false => format!("keeps falling behind on {} partitions: {pace}", all.len()),
            }
        }
    }
}

fn storm(track: &GroupTrack, moment: Moment) -> String {
    let (count, perhaps_more) = track.storm.count();
    let at_least = if perhaps_more { "at least " } else { "" };
    let culprit = track.storm.flapping().map(|(client, joins)| {
        format!(
            "; {} joined {}",
            client.with_host(),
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
    let stalled = track
        .read(group)
        .filter(|(row, _)| row.verdict == Verdict::Stalled);
    let waits = stalled.filter_map(|(row, track)| Some((row, track.wait.began()?)));
    let Some((row, began)) = waits.min_by_key(|(_, began)| began.at) else {
        return String::new();
    };
    let (since, starts) = (began.at, track.presence.starts_since(began.at, moment.now));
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
        _ if starts >= CRASH_LOOP_STARTS => format!(", while a consumer started {starts} times"),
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
        group.began.age(moment.now),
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
