//! The consumers read less than they used to, although records wait.

use lagtop_common::model::{MemberRef, human::per_same_time};
use lagtop_watch::lag::PartitionView;

use super::{Case, Cause, Found, Kind, Miss, flow, ruled_out};
use crate::cause::{
    Subject, Task,
    arrivals::Arrivals,
    flow::{Flow, per_second},
    turn::Turn,
};

/// Reading less than this share of what they did is slower, whatever the traffic does.
const SLOWER: f64 = 0.8;
/// At this many times, something that they call is in trouble, and more of them would add to it.
const FAR_SLOWER: f64 = 4.0;
/// A member is slow beside one that reads this many times as much.
const OUTPACED: f64 = 1.6;

pub fn check(case: &Case, found: &[Cause]) -> Found {
    let flow = flow(case, found)?;
    // A member that one partition holds up reads less, and is no slower.
    let is_held_up =
        |row: &&PartitionView| flow.busy.iter().any(|it| it.rows[0].owner == row.owner);
    let is_held_up = case.still().iter().any(is_held_up);
    if !flow.falls_behind() {
        return Err(Miss::Moot);
    }
    let Some(turn) = Turn::of(case, &flow) else {
        return match slow_beside_others(case, &flow) {
            Some(cause) => Ok(vec![cause]),
            None if Arrivals::of(case, &flow.rows()).is_none() => Err(Miss::Unchecked(
                "its earlier traffic: the records' timestamps do not tell it within the limits"
                    .into(),
            )),
            None => {
                ruled_out("slower consumers, or a burst: it is not known to have kept up before")
            }
        };
    };
    let (reads, arrives, members) = (flow.reads(), flow.arrives(), case.group.members.len());
    // Fewer members read less, each at its old pace.
    let before =
        turn.read_before * (members.max(1) as f64 / turn.members_before.max(1) as f64).min(1.0);
    let is_most_of_the_gap = before - reads >= (arrives - reads) / 2.0 && reads < before * 0.95;
    if reads >= before * SLOWER && !is_most_of_the_gap {
        return ruled_out(format!(
            "slower consumers: {} read {}, where {} read {}",
            members,
            per_second(reads),
            turn.members_before,
            per_second(turn.read_before)
        ));
    }
    let alone = alone(&flow);
    let who = alone.map_or("its consumers have".to_owned(), |it| {
        format!("{} has", it.with_host())
    });
    let [read_then, then, read_now, arrive_now] =
        per_same_time([turn.read_before, turn.before, reads, arrives]);
    let summary = format!("{who} slowed from at least {read_then} to {read_now}");
    let advice = match turn.comings_and_goings(case) {
        (1.., 1..) => "roll back what was deployed then",
        _ => "look at what the consumers call, and roll back what changed then",
    };
    Ok(vec![Cause {
        is_proven: turn.was_seen
            && !is_held_up
            && flow.is_exact
            && reads < before * SLOWER
            && arrives < turn.before / SLOWER,
        is_secondary: turn.was_as_slow || arrives - turn.before > before - reads,
        forbids_scaling: reads * FAR_SLOWER <= before,
        onset: (turn.was_seen
            && alone.is_none()
            && !is_held_up
            && turn.comings_and_goings(case) == (0, 0))
            .then_some(turn.at),
        proof: vec![
            format!("it kept up until about {}", case.when(turn.at)),
            format!("{then} arrived before, and {arrive_now} do now"),
            turn.members_then(case),
        ],
        advice: advice.into(),
        next: case.steps([Task::History]),
        subject: Subject {
            client_id: alone.map(|it| it.client_id.clone()),
            ..Subject::default()
        },
        ..Cause::likely(Kind::SlowerConsumers, summary)
    }])
}

/// The one member that has a backlog, beside others that have none.
fn alone<'a>(flow: &'a Flow) -> Option<&'a MemberRef> {
    match &flow.busy[..] {
        [only] if !flow.others.is_empty() => only.member.as_ref(),
        _ => None,
    }
}

fn slow_beside_others(case: &Case, flow: &Flow) -> Option<Cause> {
    let (member, reads) = (alone(flow)?, flow.reads());
    let best = flow.others.iter().map(|it| it.reads).fold(0.0, f64::max);
    let [own, others, arrives] = per_same_time([reads, best, flow.arrives()]);
    let name = member.with_host();
    let summary = format!("{name} reads {own}, where another member reads {others}");
    (best >= reads * OUTPACED).then(|| Cause {
        proof: vec![format!("{arrives} arrive for it, and the others keep up")],
        advice: format!("look at the host of {}, or restart it", member.name()),
        next: case.steps([Task::Lag]),
        subject: Subject {
            client_id: Some(member.client_id.clone()),
            ..Subject::default()
        },
        ..Cause::likely(Kind::SlowerConsumers, summary)
    })
}
