//! A Streams task restores its store from the changelog, and reads no input until it is done.

use std::time::Duration;

use lagtop_client::cluster::TaskProgress;
use lagtop_common::model::{human::exact, text::printable};

use super::{Case, Cause, Found, Kind, Miss, has, ruled_out, some_of};
use crate::cause::{Subject, Task, case::lacks_a_commit};

/// A task that is this close to the end of its changelog is running: Streams' own `acceptable.recovery.lag` is 10,000.
const RESTORED: i64 = 100;
/// The last commit before a restart comes up to a commit interval before the stop.
const COMMIT_INTERVAL: Duration = Duration::from_secs(30);
const ADVICE: &str = "let it finish, since a restart may begin again; standby replicas or a lasting state.dir spare the next one";

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let group = case.group;
    let stands = !case.stuck().is_empty() || case.rows().any(lacks_a_commit);
    let is_explained = has(found, Kind::CrashLoop) || has(found, Kind::NotReady);
    if !group.is_streams() || group.members.is_empty() || !stands || is_explained {
        return Err(Miss::Moot);
    }
    let status = case.facts.streams.as_ref();
    let tasks = status
        .into_iter()
        .flat_map(|it| &it.tasks)
        .filter(|it| it.is_active);
    let behind = Vec::from_iter(tasks.clone().filter(|it| {
        it.end_offset
            .is_some_and(|end| end.saturating_sub(it.offset) > RESTORED)
    }));
    if !behind.is_empty() {
        return Ok(vec![reported(case, &behind)]);
    }
    let is_stateless = status.is_some_and(|it| {
        !it.internal_topics
            .iter()
            .any(|it| it.ends_with("-changelog"))
    });
    let stopped = case
        .stuck()
        .iter()
        .filter_map(|row| row.waiting_since)
        .min();
    let last = case.rebalances().next_back().map(|it| it.finished_at);
    let is_new = last
        .zip(stopped)
        .is_none_or(|(last, stopped)| last + COMMIT_INTERVAL >= stopped);
    let has_report = tasks.clone().any(|it| it.end_offset.is_some());
    if is_stateless || has_report || !is_new || !case.is_troubled() {
        return ruled_out("a restore: no task is new and behind its changelog");
    }
    let mut proof = Vec::from_iter(last.map(|at| {
        format!(
            "it was given its tasks at {}, and has not committed them since",
            case.when(at)
        )
    }));
    proof.push("the broker has no figures on its restore; its log has them".to_owned());
    Ok(vec![Cause {
        proof,
        advice: ADVICE.into(),
        next: case.steps([Task::Lag]),
        ..Cause::likely(
            Kind::Restoring,
            "it may be restoring its state stores".into(),
        )
    }])
}

fn reported(case: &Case, tasks: &[&TaskProgress]) -> Cause {
    let sum = |part: fn(&&TaskProgress) -> i64| tasks.iter().map(part).fold(0, i64::saturating_add);
    let (done, all) = (
        sum(|it| it.offset.max(0)),
        sum(|it| it.end_offset.unwrap_or(0)),
    );
    let each = tasks.iter().map(|it| {
        format!(
            "task {}_{} is at {} of {}",
            printable(&it.subtopology),
            it.partition,
            exact(it.offset.max(0)),
            exact(it.end_offset.unwrap_or(0))
        )
    });
    let summary = format!(
        "it is restoring its state stores, and was {:.0}% through at its last report",
        (done as f64 / all as f64 * 100.0).floor()
    );
    Cause {
        is_proven: true,
        proof: vec![
            some_of(each),
            "members report about once a minute".to_owned(),
        ],
        advice: ADVICE.into(),
        next: case.steps([Task::Lag]),
        subject: Subject {
            client_id: Some(tasks[0].client_id.clone()),
            ..Subject::default()
        },
        ..Cause::likely(Kind::Restoring, summary)
    }
}
