//! The group runs, but some partitions have records that nobody owns, or nobody commits.

use lagtop_common::model::{GroupState, human::counted};
use lagtop_watch::lag::{Lag, PartitionView};

use super::{Case, Cause, Found, Kind, Miss, ruled_out, some_of};
use crate::cause::{Subject, Task, case::lacks_a_commit};

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let group = case.group;
    let lately = case.now() - case.thresholds.group_stalled_after();
    let is_job = group.members.is_empty() && case.rows().any(|it| it.last_advance > Some(lately));
    if !is_job && (group.members.is_empty() || group.state != GroupState::Stable) {
        return Err(Miss::Moot);
    }
    let stuck = case.stuck();
    let first_stamp = |row: &PartitionView| case.facts.first_stamps.get(&row.partition).copied();
    let has_waited = |row: &&PartitionView| {
        let long_ago = case.now() - case.thresholds.stalled_after();
        lacks_a_commit(row)
            && row.owner.is_none()
            && first_stamp(row).is_some_and(|at| at < long_ago)
    };
    let mut rows = Vec::from_iter(case.rows().filter(has_waited));
    rows.extend(stuck.iter().filter(|row| !is_job && row.owner.is_none()));
    let (mut cause, rows) =
        match Vec::from_iter(stuck.into_iter().filter(|it| case.group.reads_on(it))) {
            _ if !rows.is_empty() => (unowned(is_job, &rows), rows),
            read if !read.is_empty() => (uncommitted(&read), read),
            _ => return ruled_out("unread partitions: each that has records has a reader"),
        };
    let held = rows.iter().map(|row| match row.lag {
        Lag::NoCommit { held } => held,
        _ => row.lag.records().unwrap_or(0),
    });
    let held = counted(held.fold(0, u64::saturating_add), "record");
    cause.proof.insert(0, format!("up to {held} wait there"));
    let oldest = rows.iter().filter_map(|row| first_stamp(row)).min();
    cause
        .proof
        .extend(oldest.map(|at| format!("the first came at {}", case.when(at))));
    cause.next = case.steps([Task::Lag]);
    cause.subject = Subject {
        partition: Some(rows[0].partition.clone()),
        ..Subject::default()
    };
    Ok(vec![cause])
}

fn unowned(is_job: bool, rows: &[&PartitionView]) -> Cause {
    let place = some_of(rows.iter().map(|row| &row.partition));
    let (summary, advice) = match is_job {
        true => (
            format!("its job commits other partitions, but never {place}"),
            "turn on the job's partition discovery, or restart it",
        ),
        false => (
            format!("no member owns {place}"),
            "restart a member, and check metadata.max.age.ms: clients find new partitions that often",
        ),
    };
    Cause {
        is_proven: !is_job,
        advice: advice.into(),
        ..Cause::likely(Kind::UnreadPartitions, summary)
    }
}

fn uncommitted(rows: &[&PartitionView]) -> Cause {
    let place = some_of(rows.iter().map(|row| &row.partition));
    Cause {
        is_proven: true,
        advice: "have the consumer commit; until then a restart reads it all again".into(),
        ..Cause::likely(
            Kind::UnreadPartitions,
            format!("it reads {place}, but does not commit"),
        )
    }
}
