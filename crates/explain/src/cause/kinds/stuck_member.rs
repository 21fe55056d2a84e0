//! All the partitions of one member stopped together.
//!
//! It is never proven: a record that a single thread retries for ever stops its member in just the same way.

use std::time::Duration;

use lagtop_common::model::{Member, MemberRef, Timestamp, human::counted, text::printable};
use lagtop_watch::lag::PartitionView;

use super::{
    Case, Cause, Found, Kind, Miss, has, is_explained, ruled_out, some_of,
    stuck_record::is_singled_out,
};
use crate::cause::{Subject, Task};

/// Members that were killed stay in the group for a session of 45 s.
const REPLACED_WITHIN: Duration = Duration::from_secs(60);

pub struct Stopped<'a> {
    pub member: &'a Member,
    pub rows: Vec<&'a PartitionView>,
    since: Timestamp,
}

/// The members that have moved none of their partitions since the first of them stopped.
pub fn stopped<'a>(case: &Case<'a>) -> Vec<Stopped<'a>> {
    let mut stuck = case.stuck();
    stuck.retain(|row| !case.group.reads_on(row));
    stuck.sort_by_key(|row| row.owner);
    let whole = |rows: &[&'a PartitionView]| {
        let since = rows.iter().filter_map(|row| row.waiting_since).min()?;
        let by_then = Some(since + case.thresholds.stalled_after() / 2);
        let mut owned = case.rows().filter(|row| row.owner == rows[0].owner);
        let (member, rows) = (case.owner(rows[0])?, rows.to_vec());
        let oldest = rows.iter().map(|row| case.now() - case.age(row)).min();
        let since = oldest.filter(|_| !case.has_past()).unwrap_or(since);
        (owned.all(|row| row.last_advance <= by_then)).then_some(Stopped {
            member,
            rows,
            since,
        })
    };
    stuck
        .chunk_by(|a, b| a.owner == b.owner)
        .filter_map(whole)
        .collect()
}

pub fn check(case: &Case, found: &[Cause]) -> Found {
    if case.stuck().is_empty() || is_explained(found) || has(found, Kind::Quota) {
        return Err(Miss::Moot);
    }
    let stopped = stopped(case);
    let members = case.group.members.iter();
    let owners = members
        .filter(|it| !it.member.assignment.is_empty())
        .count();
    if let Some(cause) = replaced(case, &stopped).filter(|_| stopped.len() == owners) {
        return Ok(vec![cause]);
    }
    match stopped.len() {
        0 => ruled_out("a stuck member: none has stopped on all its partitions"),
        all @ 2.. if all == owners => Ok(vec![everyone(case, &stopped)]),
        _ => Ok(stopped
            .iter()
            // Its record says more.
            .filter(|it| !it.rows.iter().any(|row| is_singled_out(case, row)))
            .map(|it| one(case, it, owners - stopped.len()))
            .collect()),
    }
}

/// Every member is new since about the time when the commits stopped, as after a deploy.
fn replaced(case: &Case, stopped: &[Stopped]) -> Option<Cause> {
    let first = stopped.iter().map(|it| it.since).min()?;
    let then = Vec::from_iter(case.rebalances().filter(|it| {
        (first - REPLACED_WITHIN / 4..=first + REPLACED_WITHIN).contains(&it.finished_at)
    }));
    let has_joined = |it: &Stopped| {
        then.iter()
            .flat_map(|it| &it.joined)
            .any(|new| new.id == it.member.id)
    };
    let left = Vec::from_iter(then.iter().flat_map(|it| &it.left).map(MemberRef::name));
    let summary =
        "its members were replaced when its commits stopped, and may be reading without committing";
    (stopped.iter().all(has_joined) && !left.is_empty()).then(|| Cause {
        proof: vec![
            format!("its commits stopped at {}", case.when(first)),
            format!("{} left then, and {} joined", some_of(left), some_of(stopped.iter().map(|it| MemberRef::from(it.member).with_host()))),
        ],
        advice: "see whether what was deployed then works and commits, or roll it back; a restart reads it all again".into(),
        next: case.steps([Task::Lag]),
        ..Cause::likely(Kind::StuckMember, summary.into())
    })
}

fn one(case: &Case, stopped: &Stopped, at_work: usize) -> Cause {
    let (member, rows) = (MemberRef::from(stopped.member), &stopped.rows);
    let instance = stopped.member.instance_id.as_deref().map(printable);
    let instance = instance.map_or_else(String::new, |id| format!(", instance {id},"));
    let summary = format!(
        "{}{instance} has stopped on all its partitions",
        member.with_host()
    );
    let place = some_of(rows.iter().map(|row| &row.partition));
    let mut proof = vec![format!("{place} stopped at {}", since(case, stopped.since))];
    proof.push(match at_work {
        0 => "it is still a member, so it hangs, or reads without committing".to_owned(),
        _ => format!(
            "it is still a member, beside {} at work",
            counted(at_work, "other")
        ),
    });
    let view = rows[0]
        .committed
        .map(|at| Task::View(rows[0].partition.clone(), at));
    Cause {
        proof,
        advice: format!(
            "restart {}; if it stops at the same offset, the record is at fault",
            member.name()
        ),
        next: case.steps(view.into_iter().chain([Task::Lag])),
        onset: (at_work == 0 && case.has_past()).then_some(stopped.since),
        subject: Subject {
            client_id: Some(member.client_id),
            ..Subject::default()
        },
        ..Cause::likely(Kind::StuckMember, summary)
    }
}

fn everyone(case: &Case, stopped: &[Stopped]) -> Cause {
    let summary = match stopped.len() {
        2 => "both members have stopped".to_owned(),
        all => format!("all {all} members have stopped"),
    };
    let each = stopped
        .iter()
        .map(|it| MemberRef::from(it.member).with_host());
    let first = stopped.iter().map(|it| it.since).min().unwrap_or_default();
    Cause {
        proof: vec![format!(
            "{}; the first at {}",
            some_of(each),
            since(case, first)
        )],
        advice: "look at what they all depend on, such as a database; then restart them".into(),
        onset: case.has_past().then_some(first),
        next: case.steps([Task::Lag]),
        ..Cause::likely(Kind::StuckMember, summary)
    }
}

fn since(case: &Case, time: Timestamp) -> String {
    match case.has_past() {
        true => case.when(time),
        false => format!("{}, going by the oldest unread record", case.when(time)),
    }
}
