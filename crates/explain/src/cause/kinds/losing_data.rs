//! Retention deletes records that the group has not read, or is about to.

use lagtop_common::model::human::counted;
use lagtop_watch::lag::{PartitionView, Verdict};

use super::{Case, Cause, Found, Kind, ruled_out, some_of};
use crate::cause::{Subject, Task, case::span};

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let has_lost =
        |row: &&PartitionView| row.verdict == Verdict::LosingData || row.lag.lost() > Some(0);
    let losing = Vec::from_iter(case.rows().filter(has_lost));
    let soonest = case
        .rows()
        .filter_map(|row| Some((row.loses_data_in()?, row)));
    let soonest = soonest.min_by_key(|(left, _)| *left);
    let Some(row) = losing.first().copied().or(soonest.map(|(_, row)| row)) else {
        return ruled_out("retention: it is not near the unread records");
    };
    let lost = losing.iter().filter_map(|row| row.lag.lost());
    let place = some_of(losing.iter().map(|row| &row.partition));
    let mut sentences = match lost.fold(0, u64::saturating_add) {
        _ if losing.is_empty() => Vec::new(),
        0 => vec![format!(
            "retention overtook it on {place}, and it skipped ahead"
        )],
        lost => vec![format!(
            "retention has deleted {} on {place}",
            counted(lost, "unread record")
        )],
    };
    sentences.extend(soonest.map(|(left, row)| {
        let when = match left.as_secs() {
            0 => "at any moment".to_owned(),
            _ => format!("in about {}", span(left)),
        };
        format!(
            "retention reaches the unread records of {} {when}",
            row.partition
        )
    }));
    if let Some((commit, log)) = row.committed.zip(row.bounds) {
        let (partition, start) = (&row.partition, log.start);
        sentences.push(format!(
            "{partition} is committed at {commit}, and its log starts at {start}"
        ));
    }
    let name = &row.partition.topic;
    let topic = case.view.topic(name);
    let retention = topic.and_then(|it| it.topic.retention);
    let kept = retention.map_or_else(String::new, |it| format!(" (now {})", span(it)));
    let summary = sentences.remove(0);
    Ok(vec![Cause {
        is_proven: !losing.is_empty(),
        is_secondary: losing.is_empty(),
        proof: sentences,
        advice: format!(
            "raise retention.ms{kept} or retention.bytes of {name} until it has caught up"
        ),
        next: case.steps([Task::Lag]),
        subject: Subject {
            partition: Some(row.partition.clone()),
            offset: row.committed,
            ..Subject::default()
        },
        ..Cause::likely(Kind::LosingData, summary)
    }])
}
