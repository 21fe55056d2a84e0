//! One client keeps leaving and joining, and each time the group stops to rebalance.

use std::time::Duration;

use lagtop_common::model::{
    MemberId, MemberRef, Timestamp,
    human::{self, counted},
};

use super::{Case, Cause, Found, Kind, Miss, has, is_explained, ruled_out};
use crate::cause::{Subject, Task, case::span};

/// Each time that the flapping client joined, oldest first.
fn joins<'a>(case: &Case<'a>) -> Vec<(&'a MemberRef, Timestamp)> {
    let Some(flapping) = &case.group.flapping else {
        return Vec::new();
    };
    let since = case.now() - case.thresholds.rebalance_window * 2;
    let recent = case.rebalances().filter(|it| it.finished_at >= since);
    let all = recent.flat_map(|it| it.joined.iter().map(|member| (member, it.finished_at)));
    all.filter(|(it, _)| it.client_id == flapping.client_id && it.host == flapping.host)
        .collect()
}

pub fn last_join(case: &Case) -> Option<(MemberId, Timestamp)> {
    joins(case)
        .pop()
        .map(|(member, at)| (member.id.clone(), at))
}

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let group = case.group;
    if is_explained(found) || has(found, Kind::NoConsumers) {
        return Err(Miss::Moot);
    } else if !group.in_storm() {
        return ruled_out("rebalances: too few are known to matter");
    }
    let window = case.thresholds.rebalance_window;
    let recent = case
        .rebalances()
        .filter(|it| case.now().since(it.finished_at) <= window);
    let count = counted(
        recent.map(|it| it.rounds).fold(0, u32::saturating_add),
        "rebalance",
    );
    let mut cause = Cause {
        proof: vec![format!("{count} in the last {}", span(window))],
        advice: "see who comes and goes, in the dashboard's rebalances".into(),
        next: case.steps([Task::History]),
        ..Cause::likely(
            Kind::Rebalancing,
            "it keeps rebalancing, with no one client to blame".into(),
        )
    };
    if let Some(flapping) = &group.flapping {
        cause.summary = format!("{} keeps leaving and joining", flapping.with_host());
        cause.is_proven = case.stuck().is_empty();
        cause.subject = Subject {
            client_id: Some(flapping.client_id.clone()),
            ..Subject::default()
        };
        cause.advice = format!("read the log of {}, or stop it", flapping.name());
        add_rhythm(case, &mut cause);
    }
    Ok(vec![cause])
}

fn median(mut spans: Vec<Duration>) -> Option<Duration> {
    spans.sort();
    spans.get(spans.len() / 2).copied()
}

fn add_rhythm(case: &Case, cause: &mut Cause) {
    let joins = joins(case);
    let period = median(joins.windows(2).map(|it| it[1].1.since(it[0].1)).collect());
    let stay = |(member, at): &(&MemberRef, Timestamp)| {
        let mut later = case.rebalances().filter(|it| it.finished_at > *at);
        let left = later.find(|it| it.left.iter().any(|gone| gone.id == member.id))?;
        Some(left.finished_at.since(*at))
    };
    let stay = median(joins.iter().filter_map(stay).collect());
    let stays = stay.map_or_else(String::new, |it| {
        format!(", and stays for about {}", span(it))
    });
    cause
        .proof
        .extend(period.map(|it| format!("it joins about every {}{stays}", span(it))));
    let timeouts = case.facts.timeouts;
    for (setting, timeout, meaning) in [
        (
            "max.poll.interval.ms",
            timeouts.poll,
            "it takes too long between polls: raise that, or poll fewer records",
        ),
        (
            "session.timeout.ms",
            timeouts.session,
            "it dies, freezes or loses its network",
        ),
    ] {
        let Some(timeout) = timeout else { continue };
        let ran_out = stay.is_some_and(|it| it >= timeout.mul_f32(0.9) && it <= timeout * 2);
        let so = if ran_out {
            format!(", which fits: {meaning}")
        } else {
            String::new()
        };
        cause
            .proof
            .push(format!("its {setting} is {}{so}", human::span(timeout)));
    }
}
