//! The group has members and nothing to read from, mostly because a topic that it wants does not exist.

use lagtop_common::model::{human::counted, text::printable};

use super::{Case, Cause, Found, Kind, Miss, some_of};
use crate::cause::Task;

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let (group, missing) = (case.group, &case.facts.missing_topics);
    let is_not_ready = group.state.is_not_ready();
    if !group.reads_nothing() || (missing.is_empty() && !is_not_ready) {
        return Err(Miss::Moot);
    }
    let members = counted(group.members.len(), "member");
    let mut proof = vec![match is_not_ready {
        true => format!("the broker calls it NotReady, and gives its {members} no tasks"),
        false => format!("it has {members}, and no partition"),
    }];
    let reason = case
        .facts
        .streams
        .as_ref()
        .and_then(|it| it.reason.as_deref());
    proof.extend(reason.map(|it| format!("the broker says: {}", printable(it))));
    let (summary, advice) = match &missing[..] {
        [] => (
            "the broker cannot set up its topics".to_owned(),
            "read a member's log, where the broker says which topic is missing or wrongly partitioned",
        ),
        [only] => (
            format!("it reads from {only}, which does not exist"),
            "create the topic, or correct its name in the application",
        ),
        all => (
            format!("it reads from {}, which do not exist", some_of(all)),
            "create the topics, or correct their names in the application",
        ),
    };
    Ok(vec![Cause {
        is_proven: !missing.is_empty(),
        proof,
        advice: advice.into(),
        next: case.steps([Task::Topics]),
        ..Cause::likely(Kind::NotReady, summary)
    }])
}
