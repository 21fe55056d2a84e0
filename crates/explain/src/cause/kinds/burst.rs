//! More records came than usual, and the consumers are as fast as they were.

use std::time::Duration;

use lagtop_common::model::human::{per_same_time, short};
use lagtop_watch::lag::Verdict;

use super::{Case, Cause, Found, Kind, Miss, flow, has, may_scale, ruled_out};
use crate::cause::{
    Task,
    case::{is_unusually_behind, span},
    flow::per_second,
    turn::Turn,
};

/// Traffic has risen at this many times what it was.
const RISEN: f64 = 1.3;

pub fn check(case: &Case, found: &[Cause]) -> Found {
    if !case.is_troubled() && !is_unusually_behind(case.group) {
        return Err(Miss::Moot);
    }
    let flow = flow(case, found)?;
    let is_explained = has(found, Kind::HotKey) || has(found, Kind::OffsetsMoved);
    let is_growing = case.group.verdict == Verdict::Growing;
    let turn = match Turn::of(case, &flow) {
        Some(turn) if !is_explained => turn,
        None if !is_explained && !flow.falls_behind() && !is_growing => {
            let why = "a burst: it gains on its backlog, but when that arose is not known";
            return Err(Miss::Unchecked(why.into()));
        }
        _ => return Err(Miss::Moot),
    };
    let (now, arrivals, before) = (case.now(), &turn.arrivals, turn.before);
    let (excess, reads) = (turn.excess(now), flow.reads());
    let times = Vec::from_iter(
        arrivals
            .times()
            .filter(|it| *it >= turn.at - arrivals.step_at(turn.at) * 2),
    );
    let steps = times
        .windows(2)
        .filter_map(|it| Some((it[0], it[1], arrivals.rate(it[0], it[1])?)));
    let steps = Vec::from_iter(steps);
    let peak = steps.iter().map(|(.., rate)| *rate).fold(0.0, f64::max);
    let high = Vec::from_iter(
        steps
            .iter()
            .filter(|(.., rate)| *rate >= before.midpoint(peak)),
    );
    let stretch = high
        .first()
        .zip(high.last())
        .map(|(first, last)| (first.0, last.1));
    // Of several dumps only some may fall in a step short enough to stand out.
    let had_risen = |from| arrivals.rate(turn.at, from) >= Some(before * RISEN);
    let stretch = stretch.map(|(from, to)| (if had_risen(from) { turn.at } else { from }, to));
    let during = stretch
        .and_then(|(from, to)| arrivals.rate(from, to))
        .unwrap_or(0.0);
    let Some((from, to)) =
        stretch.filter(|_| during >= before * RISEN && excess >= flow.lag() / 2.0)
    else {
        return ruled_out(format!(
            "a burst: {} arrived before, and {} do now",
            per_second(before),
            per_second(flow.arrives())
        ));
    };
    let since = arrivals
        .rate(to + arrivals.step_at(to), now)
        .or(arrivals.rate(to, now));
    // Between two dumps nothing arrives either.
    let silences = flow
        .rows()
        .into_iter()
        .filter_map(|row| case.view.topic(&row.partition.topic)?.silence);
    let pause = silences
        .filter_map(|it| it.longest_pause)
        .max()
        .unwrap_or_default();
    let may_be_over = !is_growing && now.since(to) > pause;
    let since = since.filter(|rate| *rate < reads && may_be_over);
    // Over whole cycles, if it comes in dumps.
    let during = arrivals
        .rate(from, now)
        .filter(|_| since.is_none())
        .map_or(during, |rate| rate.max(flow.arrives()).min(during));
    if during < before * RISEN {
        return Err(Miss::Moot);
    }
    let [calm, flood, read, after] = per_same_time([before, during, reads, since.unwrap_or(0.0)]);
    let (summary, outlook, advice) = match since {
        Some(rate) => {
            let left =
                Duration::try_from_secs_f64(flow.lag() / (reads - rate)).unwrap_or(Duration::MAX);
            (
                format!(
                    "a burst brought about {} more records than usual",
                    short(excess.round())
                ),
                format!("it is over: {after} arrive, and {read} are read"),
                format!("wait: it drains in about {}", span(left)),
            )
        }
        None => (
            format!("traffic has risen from {calm} to {flood}"),
            format!("it goes on, and the consumers read {read}"),
            match may_scale(case, found) {
                true => "find out whether it will last; if so, add consumers".to_owned(),
                false => "find out who sends it, and whether it will last".to_owned(),
            },
        ),
    };
    let began = case.when(from);
    Ok(vec![Cause {
        is_proven: turn.was_seen
            && flow.is_exact
            && reads >= before * 0.95
            && during >= before * RISEN.powi(2),
        proof: vec![
            format!(
                "{calm} arrived until about {began}, and then {flood} for {}",
                span(to.since(from))
            ),
            outlook,
            turn.members_then(case),
        ],
        advice,
        next: case.steps([Task::History]),
        ..Cause::likely(Kind::Burst, summary)
    }])
}
