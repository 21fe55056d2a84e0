//! The moment at which a group stopped keeping up, and how things stood before it.
//!
//! A group that keeps up reads what arrives, so the records' stamps alone tell its pace of then.

use std::time::Duration;

use lagtop_common::model::{GroupKind, Timestamp, human::counted};
use lagtop_watch::lag::{Bound, Verdict};

use super::{Case, arrivals::Arrivals, flow::Flow};

/// The time before is measured over half of the time since, and at least this long if the log allows.
const CALM: Duration = Duration::from_secs(60);

pub struct Turn {
    pub at: Timestamp,
    /// To the partitions of the members that have a backlog.
    pub arrivals: Arrivals,
    /// Records a second that came before.
    pub before: f64,
    /// It read at least so many.
    pub read_before: f64,
    pub members_before: usize,
    /// Past commits show that it kept up. Otherwise that is taken for granted.
    pub was_seen: bool,
    /// The present pace since the first record would about explain its lag.
    pub was_as_slow: bool,
    /// Members that change within this time of it have to do with it.
    blur: Duration,
}

impl Turn {
    /// `None` if it is not known to have kept up, as when it has been too slow since it started.
    pub fn of(case: &Case, flow: &Flow) -> Option<Self> {
        let arrivals = Arrivals::of(case, &flow.rows())?;
        let group = case.group;
        // Without past commits, a rise that began earlier is dated by the start of the watching.
        let is_dated = case.has_past() && group.began.bound == Bound::About;
        // A burst makes a rise seem older than the log's first record.
        let is_dated = is_dated && group.began.at > arrivals.start();
        let at = match is_dated && group.verdict == Verdict::Growing {
            true => group.began.at,
            false => last_caught_up(case, flow, &arrivals)?,
        };
        let lasted = case.now().since(at);
        let calm_until = at - arrivals.step_at(at).max(lasted / 10);
        let calm_from = (calm_until - CALM.max(lasted / 2)).max(arrivals.start());
        let blur = at.since(calm_until) + case.thresholds.stalled_after() / 2;
        let members_before = members_at(case, at - blur);
        let was_running = members_before > 0 || group.kind == GroupKind::Simple;
        if !was_running || calm_until.since(calm_from) < case.thresholds.stalled_after() / 2 {
            return None;
        }
        let before = arrivals.rate(calm_from, calm_until)?;
        let rebuilt = group.rebuilt.iter().flat_map(|it| &it.total);
        let mut known = rebuilt.filter_map(|(time, lag)| Some((*time, (*lag)? as f64)));
        let lag_before = known.rfind(|(time, _)| (calm_from..at).contains(time));
        let lag_at_first = known.rfind(|(time, _)| *time <= calm_from);
        let watched = case.view.history.lag(group.series, calm_until, CALM, 1)[0];
        let lag_before = lag_before.or(watched.map(|lag| (calm_until, lag)));
        if lag_before.is_some_and(|(_, lag)| lag > flow.lag() * 0.75) {
            return None;
        }
        // The start of a rise is only estimated, and may be put in the middle of it.
        let start = arrivals.start();
        let if_as_slow =
            |time: Timestamp| (before - flow.reads()) * time.since(start).as_secs_f64();
        let was_as_slow = match lag_before {
            Some((time, lag)) => (if_as_slow(time) / 2.0..if_as_slow(time) * 2.0).contains(&lag),
            None => lag_at(case, flow, &arrivals, start).abs() < if_as_slow(at) / 2.0,
        };
        let risen = lag_before.map_or(0.0, |(_, lag)| lag - lag_at_first.map_or(0.0, |it| it.1));
        let calm = calm_until.since(calm_from);
        let read = before - risen.max(0.0) / calm.as_secs_f64();
        // A rise can be dated late, and the calm then holds its first records.
        let earlier = (arrivals.rate(calm_from - calm * 2, calm_from))
            .filter(|_| calm_from.since(start) >= CALM / 2);
        Some(Self {
            read_before: earlier.map_or(read, |earlier| earlier.min(read)).max(0.0),
            was_as_slow,
            at,
            arrivals,
            before,
            members_before,
            was_seen: lag_before.is_some() && !was_as_slow,
            blur,
        })
    }

    /// The records that came since then beyond the rate of before.
    pub fn excess(&self, now: Timestamp) -> f64 {
        let came = self.arrivals.end_at(now) - self.arrivals.end_at(self.at - self.blur);
        came - self.before
            * now
                .since((self.at - self.blur).max(self.arrivals.start()))
                .as_secs_f64()
    }

    /// How many members joined and left about then.
    pub fn comings_and_goings(&self, case: &Case) -> (usize, usize) {
        let times = self.at - self.blur..=self.at + self.blur;
        let then = case
            .rebalances()
            .filter(|it| times.contains(&it.finished_at));
        then.fold((0, 0), |(joined, left), it| {
            (joined + it.joined.len(), left + it.left.len())
        })
    }

    pub fn members_then(&self, case: &Case) -> String {
        match self.comings_and_goings(case) {
            _ if case.group.known_since > self.at && case.rebalances().next().is_none() => {
                "whether its members changed then is not known".to_owned()
            }
            (0, 0) => "no member joined or left then".to_owned(),
            (0, left) => format!("{} left then", counted(left, "member")),
            (joined, 0) => format!("{} joined then", counted(joined, "member")),
            (joined, left) => format!(
                "{} left then and {joined} joined, as in a deploy",
                counted(left, "member")
            ),
        }
    }
}

/// The lag of then, had the commits always moved at their present pace. Below zero, they were faster.
fn lag_at(case: &Case, flow: &Flow, arrivals: &Arrivals, time: Timestamp) -> f64 {
    let committed = arrivals.end_at(case.now()) - flow.lag();
    arrivals.end_at(time) - committed + flow.reads() * case.now().since(time).as_secs_f64()
}

/// Follows the commits back at their present pace, to where they meet the log ends.
fn last_caught_up(case: &Case, flow: &Flow, arrivals: &Arrivals) -> Option<Timestamp> {
    // A lag is never quite zero, and the pace is not exact.
    let slack = flow.reads() * case.thresholds.stalled_after().as_secs_f64() / 4.0;
    let is_caught_up =
        |time: &Timestamp| lag_at(case, flow, arrivals, *time) <= slack.max(flow.lag() / 5.0);
    arrivals
        .times()
        .rfind(is_caught_up)
        .filter(|time| *time < case.now())
}

fn members_at(case: &Case, time: Timestamp) -> usize {
    let before = case.rebalances().rfind(|it| it.finished_at <= time);
    let before_the_next = || {
        let next = case.rebalances().next()?;
        Some((next.members + next.left.len()).saturating_sub(next.joined.len()))
    };
    (before.map(|it| it.members).or_else(before_the_next)).unwrap_or(case.group.members.len())
}
