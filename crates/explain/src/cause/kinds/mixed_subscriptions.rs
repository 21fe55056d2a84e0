//! Two applications use one group id, so each gets only a part of a topic that both want. No lag shows it.
//!
//! It is never proven: two versions of one application look the same, and lose nothing.

use std::collections::{BTreeMap, BTreeSet};

use lagtop_common::model::{Member, MemberRef, human::counted};
use lagtop_watch::lag::PAGE_AFTER;

use super::{Case, Cause, Found, Kind, Miss, some_of};
use crate::cause::Task;

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let topic = case.group.contested_topic().ok_or(Miss::Moot)?;
    let last = case.rebalances().next_back().map(|it| it.finished_at);
    // A rolling deploy that changes the subscription keeps rebalancing until it is through.
    if case.now().since(last.unwrap_or(case.group.known_since)) < PAGE_AFTER {
        return Err(Miss::Moot);
    }
    let mut camps = BTreeMap::<BTreeSet<_>, Vec<_>>::new();
    for member in case.group.members.iter().map(|it| &it.member) {
        if let Some(topics) = member
            .subscription
            .as_ref()
            .filter(|all| all.contains(topic))
        {
            camps
                .entry(topics.iter().collect())
                .or_default()
                .push(member);
        }
    }
    let describe = |(topics, members): (&BTreeSet<_>, &Vec<&Member>)| {
        let owned = members
            .iter()
            .flat_map(|it| &it.assignment)
            .filter(|it| it.topic == *topic);
        let names = some_of(members.iter().map(|it| MemberRef::from(*it).name()));
        format!(
            "{names}: subscribed to {}, with {} of {topic}",
            some_of(topics),
            counted(owned.count(), "partition")
        )
    };
    let mut proof = Vec::from_iter(camps.iter().take(4).map(describe));
    proof.extend(last.map(|at| format!("it has been so since {}", case.when(at))));
    let summary =
        format!("two applications seem to share its group id, so each gets only a part of {topic}");
    Ok(vec![Cause {
        is_secondary: true,
        proof,
        advice: "give each application a group id of its own, and reset the new one to when the sharing began".into(),
        next: case.steps([Task::Lag]),
        ..Cause::likely(Kind::MixedSubscriptions, summary)
    }])
}
