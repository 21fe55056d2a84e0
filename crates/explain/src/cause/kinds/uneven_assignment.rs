//! Some members own more than they can read, while others own little or nothing.

use lagtop_common::model::{human::counted, text::printable};

use super::{Case, Cause, Found, Kind, Miss, flow, has, ruled_out};
use crate::cause::{Task, flow::per_second};

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let (flow, group) = (flow(case, found)?, case.group);
    if !flow.falls_behind() || has(found, Kind::HotKey) || group.contested_topic().is_some() {
        return Err(Miss::Moot);
    }
    let most = flow
        .busy
        .iter()
        .max_by_key(|it| it.rows.len())
        .ok_or(Miss::Moot)?;
    // A member can take over only what it subscribes to.
    let topic = &most.rows[0].partition.topic;
    let members = group.members.iter().map(|it| &it.member);
    let fellows = members.filter(|it| {
        it.subscription
            .as_ref()
            .is_some_and(|all| all.contains(topic) || group.is_streams())
    });
    let shares = Vec::from_iter(fellows.map(|it| it.assignment.len()));
    let (least, idle) = (
        shares.iter().copied().min().unwrap_or(usize::MAX),
        shares.iter().filter(|it| **it == 0).count(),
    );
    // A Streams task takes one partition of each topic that it joins.
    if most.rows.len() < least.saturating_add(2) || group.is_streams() {
        return ruled_out("an uneven assignment: no member has partitions to spare for another");
    }
    let all = flow.busy.iter().chain(&flow.others);
    let (arrives, capacity) = (
        all.map(|it| it.arrives).sum::<f64>(),
        flow.pace() * shares.len() as f64,
    );
    if idle == 0 && capacity <= arrives {
        return ruled_out("an uneven assignment: an even one would not keep up either");
    }
    let (partitions, members) = (
        counted(shares.iter().sum::<usize>(), "partition"),
        shares.len(),
    );
    let summary = match idle {
        0 => format!(
            "one of its members owns {} partitions, and another {least}",
            most.rows.len()
        ),
        _ => format!(
            "{} of its {members} members own all {partitions}",
            members - idle
        ),
    };
    let mut proof = vec![format!(
        "a member reads {}, so all {members} could read {}, where {} arrive",
        per_second(flow.pace()),
        per_second(capacity),
        per_second(arrives)
    )];
    proof.extend(group.assignor.as_deref().map(|name| match name {
        "range" => "the range assignor shares out each topic by itself, and begins with the same member".to_owned(),
        other => format!("its assignor is {}", printable(other)),
    }));
    Ok(vec![Cause {
        is_proven: idle > 0 && capacity > arrives,
        is_secondary: has(found, Kind::SlowerConsumers),
        forbids_scaling: true,
        proof,
        advice: "use an assignor that spreads all topics together: cooperative-sticky, or uniform on the new protocol".into(),
        next: case.steps([Task::Lag]),
        ..Cause::likely(Kind::UnevenAssignment, summary)
    }])
}
