//! Nothing runs for the group.

use super::{Case, Cause, Found, Kind, Miss, has, ruled_out, some_of};
use crate::{
    common::model::{GroupKind, human::counted},
    watch::{
        cause::{Subject, Task},
        lag::{Bound, Verdict},
    },
};

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let group = case.group;
    if !group.members.is_empty() {
        return ruled_out(format!(
            "a stopped group: it has {}",
            counted(group.members.len(), "member")
        ));
    }
    let is_deserted = |verdict| matches!(verdict, Verdict::NoConsumers | Verdict::LosingData);
    if has(found, Kind::CrashLoop) || !case.rows().any(|row| is_deserted(row.verdict)) {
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
    let recent = |at| case.now().since(at) < case.thresholds.group_stalled_after * 2;
    let starts = case
        .rebalances()
        .filter(|it| recent(it.finished_at) && it.members == 0);
    Ok(vec![Cause {
        is_proven: idle.is_some() && starts.count() < 2 && group.kind != GroupKind::Simple,
        proof,
        advice: "start it; if it is retired, delete the group".into(),
        next: case.steps([Task::History]),
        subject: Subject {
            client_id: (last.map(|it| it.left[0].client_id.clone())).filter(|it| !it.is_empty()),
            ..Subject::default()
        },
        ..Cause::likely(Kind::NoConsumers, "none of its consumers is running".into())
    }])
}
