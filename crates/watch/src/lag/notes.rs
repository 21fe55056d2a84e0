//! Things worth saying about a group besides its verdict.

use std::time::Duration;

use lagtop_common::model::{
    GroupState, TopicName,
    human::{self, counted},
    text::printable,
};

use super::{GroupView, Verdict, evidence::ago, group::Moment};

/// One of several is skewed when it has this many times the average of the others.
const SKEW_FACTOR: f64 = 4.0;
const LEAP_TOLD_FOR: Duration = Duration::from_hours(24);

pub fn about(group: &GroupView, moment: Moment) -> Vec<String> {
    let skew = (!matches!(
        group.verdict,
        Verdict::CaughtUp | Verdict::Waiting | Verdict::Stalled
    ))
    .then(|| lag_skew(group, moment));
    [
        countdown(group),
        lost(group),
        failed_task(group),
        contested(group),
        silence(group, moment),
        leap(group, moment),
        assign_job(group),
        skew.flatten(),
        hot_partition(group),
        idle_members(group),
        no_longer_read(group),
        expiry(group, moment),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn stale_stamps((topic, age): (TopicName, Duration)) -> String {
    format!(
        "records reach {} well after their timestamps; by its timestamp the next is {} old",
        printable(&topic),
        human::span(Duration::from_secs(age.as_secs()))
    )
}

/// One that does not stop the group.
fn failed_task(group: &GroupView) -> Option<String> {
    let connector = group
        .connector
        .as_ref()
        .filter(|_| !group.members.is_empty())?;
    Some(connector.describe(connector.failure()?)).filter(|it| !group.evidence.contains(it))
}

fn contested(group: &GroupView) -> Option<String> {
    let topic = group.contested_topic()?;
    Some(format!(
        "its members subscribe to different topics, and split {topic} between them"
    ))
}

fn silence(group: &GroupView, moment: Moment) -> Option<String> {
    let mut stopped = group
        .silences
        .iter()
        .filter_map(|(topic, it)| Some((topic, it.since, it.usual_rate?)));
    let (topic, since, rate) = stopped
        .next()
        .filter(|_| group.verdict != Verdict::Starved)?;
    let more = match stopped.count() {
        0 => String::new(),
        more => format!("; {} stopped too", counted(more, "more topic")),
    };
    Some(format!(
        "no record has reached {topic} for {}; it usually gets {}{more}",
        since.age(moment.now),
        human::per_time(rate)
    ))
}

fn countdown(group: &GroupView) -> Option<String> {
    let (left, row) = group
        .partitions
        .iter()
        .filter_map(|row| Some((row.loses_data_in()?, row)))
        .min_by_key(|(left, _)| *left)?;
    let when = match left.as_secs() {
        0 => "at any moment".to_owned(),
        seconds => format!("in about {}", human::span(Duration::from_secs(seconds))),
    };
    Some(format!(
        "retention may delete unread records on {} {when}",
        row.partition
    ))
}

/// Loss that is not recent enough for the verdict.
fn lost(group: &GroupView) -> Option<String> {
    let lost = group.partitions.iter().filter_map(|row| row.lag.lost());
    let lost = lost.fold(0, u64::saturating_add);
    (lost > 0 && group.verdict != Verdict::LosingData)
        .then(|| format!("retention has deleted {}", counted(lost, "unread record")))
}

fn leap(group: &GroupView, moment: Moment) -> Option<String> {
    let leap = group
        .leaps
        .last()
        .filter(|leap| !leap.is_doubtful && moment.now.since(leap.at) <= LEAP_TOLD_FOR)?;
    Some(format!(
        "its commits leapt {} by {} on {}, {} ago at {}",
        if leap.by < 0 { "back" } else { "forward" },
        human::exact(leap.by.unsigned_abs()),
        counted(leap.partitions, "partition"),
        ago(leap.at, moment),
        leap.at
    ))
}

fn assign_job(group: &GroupView) -> Option<String> {
    group.moves_without_members.then(|| "its offsets move without members: a job that uses assign(), which would overwrite a reset".to_owned())
}

/// The largest of the values and its share in percent, if it dwarfs the others and reaches `at_least`.
fn outlier<T>(values: impl Iterator<Item = (T, f64)>, at_least: f64) -> Option<(T, f64)> {
    let (mut count, mut sum) = (0.0, 0.0);
    let tallied = values.inspect(|(_, value)| (count, sum) = (count + 1.0, sum + value));
    let (item, largest) = tallied.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let skewed = count > 1.0
        && largest >= at_least
        && largest >= SKEW_FACTOR * (sum - largest) / (count - 1.0);
    skewed.then(|| (item, (largest / sum * 100.0).round()))
}

fn lag_skew(group: &GroupView, moment: Moment) -> Option<String> {
    let at_least = moment.thresholds.min_growth.max(1) as f64;
    let rows = group.partitions.iter().filter(|row| !row.no_longer_read);
    let by_partition = outlier(
        rows.filter_map(|row| Some((row, row.lag.records()? as f64))),
        at_least,
    );
    let by_member = outlier(
        group
            .members
            .iter()
            .filter_map(|view| Some((&view.member, view.total.lag? as f64))),
        at_least,
    );
    match (by_partition, by_member) {
        (Some((row, share)), _) if share >= 50.0 => {
            Some(format!("skew: {} holds {share}% of the lag", row.partition))
        }
        (_, Some((member, share))) => Some(format!(
            "skew: member {} holds {share}% of the lag",
            printable(&member.client_id)
        )),
        _ => None,
    }
}

fn hot_partition(group: &GroupView) -> Option<String> {
    const BUSY_PER_SECOND: f64 = 10.0;
    group.by_topic().find_map(|rows| {
        let (row, share) = outlier(
            rows.iter()
                .filter_map(|row| Some((row, f64::from(row.rates.produced?)))),
            BUSY_PER_SECOND,
        )?;
        // Producers fill one partition's batch at a time, so for a moment any partition gets it all.
        let is_measured = rows.iter().all(|row| row.rates.produced.is_some());
        let is_felt = matches!(
            row.verdict,
            Verdict::Growing | Verdict::Steady | Verdict::Late
        );
        (is_measured && is_felt).then(|| {
            format!(
                "skew: {} receives {share}% of its topic's records",
                row.partition
            )
        })
    })
}

fn idle_members(group: &GroupView) -> Option<String> {
    let idle = group
        .members
        .iter()
        .filter(|view| view.member.subscription.is_some() && view.member.assignment.is_empty())
        .count();
    (idle > 0 && group.state == GroupState::Stable)
        .then(|| format!("{} without partitions", counted(idle, "member")))
}

fn no_longer_read(group: &GroupView) -> Option<String> {
    let row = group.partitions.iter().find(|row| row.no_longer_read)?;
    Some(format!(
        "the total includes old commits on {}, which the group no longer reads",
        row.partition.topic
    ))
}

fn expiry(group: &GroupView, moment: Moment) -> Option<String> {
    let left = group
        .expires_at
        .filter(|_| group.members.is_empty())?
        .since(moment.now);
    Some(format!(
        "its offsets expire in {}",
        human::span(Duration::from_secs(left.as_secs()))
    ))
}
