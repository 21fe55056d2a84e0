//! The one sentence that supports a group's verdict.

use std::time::Duration;

use lagtop_common::model::{
    GroupKind, MemberRef, Timestamp,
    human::{self, counted, per_time, roughly, whole_span},
    text::printable,
};

use super::{
    Age, CatchUp, GroupView, Lag, PartitionView, Rates, Severity, Verdict, applications,
    group::{GroupTrack, Moment},
    stands::CRASH_LOOP_STARTS,
    unknown,
};

pub fn sentence(group: &GroupView, track: &GroupTrack, moment: Moment) -> String {
    if let Some(said) = applications::sentence(group, moment) {
        return said;
    }
    let lag = group.total.lag.unwrap_or(0);
    let said = match group.verdict {
        Verdict::CaughtUp
            if matches!(group.kind, GroupKind::Connect | GroupKind::Other(_))
                && !group.kind.is_mirror() =>
        {
            let kind = printable(group.kind.label());
            format!("a {kind} group keeps no consumer offsets, so it has no lag")
        }
        Verdict::CaughtUp if group.partitions.is_empty() => "reads no partition".to_owned(),
        Verdict::CaughtUp if group.partitions.iter().any(|row| row.no_longer_read) => {
            "keeps up on the topics that it still reads".to_owned()
        }
        Verdict::CaughtUp if lag > 0 => match group.rates.consumed.filter(|rate| *rate > 0.0) {
            Some(consumed) => format!(
                "keeps up at {}, and is never more than a few commits behind",
                per_time(consumed.into())
            ),
            None => "is never more than a few commits behind".to_owned(),
        },
        Verdict::CaughtUp if group.members.is_empty() => {
            "has no members, and nothing to read".to_owned()
        }
        Verdict::CaughtUp => "has read everything".to_owned(),
        Verdict::Waiting => waiting(group, track, moment),
        Verdict::Late => return late(group, moment),
        Verdict::Starved => {
            let topics = group.by_topic().filter(|rows| !rows[0].no_longer_read);
            return format!(
                "no record has reached {} for {}; its max_silence is {}",
                human::some_of(topics.map(|rows| &rows[0].partition.topic)),
                group.began.age(moment.now),
                human::span(group.max_silence.unwrap_or_default())
            );
        }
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
        Verdict::Unknown => unknown::sentence(group, track, moment),
    };
    let is_of_a_wait = group.verdict.severity() >= Severity::Warning
        && !matches!(group.verdict, Verdict::Rebalancing | Verdict::LosingData);
    match waited(group, moment).filter(|_| is_of_a_wait) {
        Some(waited) => format!("{said}; {waited}"),
        None => said,
    }
}

/// `has waited 6m; usually 5s`
pub fn waited(group: &GroupView, moment: Moment) -> Option<String> {
    let age = group.age?.began(moment.now).age(moment.now);
    Some(format!(
        "its oldest record has waited {age}; {}",
        usually(group)
    ))
}

pub fn usually(group: &GroupView) -> String {
    match (group.max_age, group.usual.age) {
        (Some(limit), _) => format!("its max_age is {}", human::span(limit)),
        (None, Some(usual)) => format!("usually {}", roughly(usual)),
        (None, None) => "the usual wait is not known".to_owned(),
    }
}

fn late(group: &GroupView, moment: Moment) -> String {
    let oldest = rows(group, Verdict::Late).filter_map(|row| Some((row.age(moment.now)?, row)));
    let Some((age, row)) = oldest.max_by_key(|(age, _)| age.duration()) else {
        return waited(group, moment).unwrap_or_default();
    };
    let age = age.began(moment.now).age(moment.now);
    format!(
        "the next record on {} has waited {age}; {}",
        row.partition,
        usually(group)
    )
}

fn waiting(group: &GroupView, track: &GroupTrack, moment: Moment) -> String {
    let (judge, attendance) = (&track.judge, &track.judge.attendance);
    let as_usual = || waited(group, moment).unwrap_or_else(|| usually(group));
    if let Some(idle) = attendance.unattended() {
        let last = ago(idle.at, moment);
        return match (attendance.period(), group.usual.absence) {
            (Some(period), _) => format!("runs about every {}; last {last} ago", roughly(period)),
            (_, Some(wait)) => format!(
                "runs within {} of new records; last {last} ago",
                roughly(wait)
            ),
            _ => as_usual(),
        };
    }
    let tracks = group.partitions.iter().zip(&track.partitions);
    let waiting = tracks.filter(|(row, _)| row.verdict == Verdict::Waiting);
    let Some((_, longest)) =
        waiting.max_by_key(|(row, _)| row.age(moment.now).map(|age| age.duration()))
    else {
        return as_usual();
    };
    let habits = judge.topic(&longest.partition.topic);
    let (hold, stand) = habits.map_or((None, None), |it| (it.hold, it.stands.usual()));
    let gap = |back| {
        Some(
            longest
                .progress
                .advance(back)?
                .since(longest.progress.advance(back + 1)?),
        )
    };
    let is_alike = |a: Duration, b: Duration| a.abs_diff(b) <= a / 4;
    let is_rhythm = |last: &Duration| {
        *last >= moment.thresholds.prompt()
            && stand.is_some_and(|stand| is_alike(stand, *last))
            && (hold.is_some_and(|hold| is_alike(*last, hold))
                || gap(1).is_some_and(|before| is_alike(*last, before)))
            && habits.is_some_and(|habits| habits.smallest_step > Some(1))
    };
    let is_constant = |hold: &Duration| {
        let age = group.age.map(Age::duration).max(group.usual.age);
        *hold >= moment.thresholds.prompt() / 2 && age.is_some_and(|age| is_alike(age, *hold))
    };
    match (gap(0).filter(is_rhythm), hold.filter(is_constant)) {
        (Some(gap), _) => format!(
            "commits every {}; last {} ago",
            roughly(gap),
            ago(longest.still.at, moment)
        ),
        (None, Some(hold)) if stand.is_some() => format!("holds each record for {}", roughly(hold)),
        _ => as_usual(),
    }
}

pub fn ago(time: Timestamp, moment: Moment) -> String {
    whole_span(moment.now.since(time))
}

pub fn pace(rates: Rates) -> String {
    let both = [rates.consumed, rates.produced];
    let mut words = human::per_same_time(both.map(|rate| rate.unwrap_or(0.0).into()));
    for (words, _) in words.iter_mut().zip(both).filter(|(_, it)| it.is_none()) {
        *words = "?/s".to_owned();
    }
    format!("reads {} while {} arrive", words[0], words[1])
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
    match (group.rates.consumed, group.rates.produced) {
        (Some(read), came) if Some(read) <= came => {
            format!("works off its backlog at {}", per_time(read.into()))
        }
        _ => pace(group.rates) + &outlook,
    }
}

fn growing(group: &GroupView, track: &GroupTrack) -> String {
    let pace = pace(track.judge.trend.rates().unwrap_or(group.rates));
    let read = group
        .partitions
        .iter()
        .filter(|row| row.verdict != Verdict::Unknown);
    let mut growing = rows(group, Verdict::Growing);
    match (growing.next(), growing.count() + 1, read.count()) {
        (Some(row), 1, 2..) => format!(
            "{} keeps falling behind: {pace}{}",
            row.partition,
            owner(group, row)
        ),
        (Some(_), some, all) if some < all => {
            format!("keeps falling behind on {some} partitions: {pace}")
        }
        _ => format!("keeps falling behind: {pace}"),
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
    let waits = rows(group, Verdict::Stalled).filter_map(|row| Some((row, row.waiting_since?)));
    let Some((row, since)) = waits.min_by_key(|(_, since)| *since) else {
        return String::new();
    };
    let starts = track.judge.attendance.starts_since(since, moment.now);
    let subject = match rows(group, Verdict::Stalled).count() {
        1 => format!("{} has not", row.partition),
        all if all == group.partitions.len() => format!("none of its {all} partitions has"),
        several => format!("{} and {} more have not", row.partition, several - 1),
    };
    let reads_on = group.reads_on(row);
    let has_advanced = |other: &&PartitionView| {
        other.verdict != Verdict::Stalled
            && other.last_advance > Some(since + moment.now.since(since) / 2)
    };
    let context = match group.partitions.iter().filter(has_advanced).count() {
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
