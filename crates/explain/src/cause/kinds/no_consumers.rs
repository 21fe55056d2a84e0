//! Nothing runs for the group.

use lagtop_common::model::{GroupKind, human::counted};
use lagtop_watch::lag::{Bound, Verdict};

use super::{Case, Cause, Found, Kind, Miss, culprit, is_explained, ruled_out, some_of};
use crate::cause::{Subject, Task};

/// Kafka Connect does not start a failed task again, so one bad record leaves a sink's group empty.
pub fn is_stopped_sink(case: &Case) -> bool {
    let mut left = case
        .rebalances()
        .next_back()
        .into_iter()
        .flat_map(|it| &it.left);
    let is_sink = case.group.connector.is_some()
        || case.group.id.starts_with("connect-")
        || left.any(|it| it.client_id.starts_with("connector-consumer-"));
    is_sink && case.group.members.is_empty() && case.is_troubled()
}

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let group = case.group;
    if !group.members.is_empty() {
        return ruled_out(format!(
            "a stopped group: it has {}",
            counted(group.members.len(), "member")
        ));
    }
    let is_deserted = |verdict| matches!(verdict, Verdict::NoConsumers | Verdict::LosingData);
    if is_explained(found) || !case.rows().any(|row| is_deserted(row.verdict)) {
        return Err(Miss::Moot);
    }
    let last = case
        .rebalances()
        .next_back()
        .filter(|it| !it.left.is_empty());
    let idle = group.idle().filter(|idle| idle.bound != Bound::AtLeast);
    let mut proof = Vec::from_iter(match (last, idle) {
        (Some(last), _) => Some(format!(
            "the last to leave: {}, at {}",
            some_of(last.left.iter().map(|it| it.with_host())),
            case.when(last.finished_at)
        )),
        (None, Some(idle)) if Some(idle.at) == group.last_commit => None,
        (None, Some(idle)) => Some(format!(
            "its last sign of life was at {}",
            case.when(idle.at)
        )),
        (None, None) => Some("who left last, and when, is not known".to_owned()),
    });
    proof.extend((group.last_commit).map(|at| format!("its last commit was at {}", case.when(at))));
    proof.extend((group.age).map(|age| format!("its oldest unread record has waited {age}")));
    // It may be between two starts, or a job that commits rarely.
    let recent = |at| case.now().since(at) < case.thresholds.group_stalled_after() * 2;
    let starts = case
        .rebalances()
        .filter(|it| recent(it.finished_at) && it.members == 0);
    let (summary, advice) = match group.kind {
        GroupKind::Simple => (
            "its job has stopped committing",
            "see whether the job runs and completes its checkpoints; if it is retired, delete the group",
        ),
        _ => (
            "all its consumers have left the group",
            "start them, or restart any that still run; if it is retired, delete the group",
        ),
    };
    let mut cause = Cause {
        is_proven: idle.is_some() && starts.count() < 2 && group.kind != GroupKind::Simple,
        proof,
        advice: advice.into(),
        next: case.steps([Task::History]),
        subject: Subject {
            client_id: (last.map(|it| it.left[0].client_id.clone())).filter(|it| !it.is_empty()),
            ..Subject::default()
        },
        ..Cause::likely(Kind::NoConsumers, summary.into())
    };
    let died = last.map(|it| it.finished_at);
    if let Some(row) = culprit::likeliest(case, &culprit::rows_to_search(case), died)
        && let Some(commit) = row.committed
    {
        cause.summary += &format!(", and it stopped at offset {commit} of {}", row.partition);
        culprit::tell(case, row, culprit::suspect(case, row), &mut cause);
        cause.advice = "read the failed task's trace; fix the sink or skip the record, and then restart the task".into();
    }
    Ok(vec![cause])
}
