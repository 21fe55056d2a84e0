//! The verdict on a row or a group that is in no trouble: caught up, waiting, steady, draining, or unknown.

use std::time::Duration;

use lagtop_common::model::Timestamp;

use super::{
    CatchUp, Condition, Conditions, GroupView, Lag, PartitionView, Rates, Severity, Verdict,
    habit::with_grace,
    judge::Judge,
    logs::Arrival,
    partition::{IN_FLIGHT_RECORDS, PartitionTrack, Stand},
    rules::Rules,
    verdict::PAGE_AFTER,
};

/// A backlog of what arrives in this time is none to speak of.
const SLIGHT_SECONDS: f32 = 3.0;
/// Draining begins at this many times the pace at which records arrive, and ends below that pace.
const DRAINING_FACTOR: f32 = 1.2;
/// A consumer that reads less than this share of what arrives is not steady, whatever else is known.
const STEADY_SHARE: f32 = 0.75;

pub struct Naming<'a> {
    pub judge: &'a Judge,
    pub rules: Rules<'a>,
    pub conditions: &'a Conditions,
    pub now: Timestamp,
    pub usual_stand: Option<Duration>,
    /// The group's verdict by its pace alone.
    pub outlook: Verdict,
    pub loads: Vec<(f32, f32)>,
}

impl Naming<'_> {
    pub fn name_row(&self, track: &PartitionTrack, row: &mut PartitionView) {
        row.verdict = match track.waiting(self.now) {
            _ if row.lag.records().is_none() || row.no_longer_read => return,
            _ if track.is_on_schedule(self.now) => Verdict::Waiting,
            None => Verdict::CaughtUp,
            Some(oldest) => (track.trouble).unwrap_or_else(|| self.of_waiting(track, row, oldest)),
        };
        let (lag, gain) = self.loads[row.owner.map_or(0, |owner| owner as usize + 1)];
        row.catch_up = match (row.verdict, Duration::try_from_secs_f32(lag / gain)) {
            (Verdict::CaughtUp, _) => Some(CatchUp::Done),
            (Verdict::Draining, Ok(time)) => Some(CatchUp::In(time)),
            // Just after a burst, its records still count as arriving.
            (Verdict::Draining, _) if self.judge.trend.is_falling() => None,
            (Verdict::Unknown | Verdict::Waiting, _) => None,
            _ => Some(CatchUp::Never),
        };
    }

    fn of_waiting(&self, track: &PartitionTrack, row: &PartitionView, oldest: Arrival) -> Verdict {
        let (prompt, age) = (self.rules.thresholds.prompt(), self.now.since(oldest.at));
        let slight = row.rates.produced.unwrap_or(0.0) * SLIGHT_SECONDS;
        let has_backlog = track.backlog > Some(IN_FLIGHT_RECORDS.max(slight as u64));
        let is_behind = has_backlog || row.is_queued || (track.backlog > Some(0) && age >= prompt);
        let is_late = |limit| self.now.since(oldest.latest) > limit;
        let commit_gap = track.progress.advance(0).zip(track.progress.advance(1));
        let is_slow = commit_gap.is_some_and(|(last, before)| last.since(before) >= prompt)
            && self.usual_stand >= Some(prompt);
        let is_away = self.judge.attendance.unattended().is_some();
        let thresholds = self.rules.thresholds;
        let is_usual = |usual: Duration| usual >= prompt / 2 && age <= with_grace(usual);
        let hold = self
            .judge
            .topic(&track.partition.topic)
            .and_then(|habits| habits.hold);
        let is_held = |hold: Duration| hold >= prompt && age.abs_diff(hold) <= hold / 4;
        let is_as_usual = (self.judge.ages.usual().is_some_and(is_usual)
            && !self.judge.is_rising(thresholds))
            || (hold.is_some_and(is_held)
                && self.outlook != Verdict::Unknown
                && self.judge.is_level(thresholds));
        let has_just_come = self.judge.attendance.allowance().time >= age;
        let is_between_commits =
            !is_behind && (track.stand == Stand::Usual || age < prompt || has_just_come);
        let is_fresh = track.backlog.is_some() && oldest.latest.since(track.still.at) < prompt;
        let is_unseen = !is_fresh && !oldest.is_bracketed();
        let is_allowed = self.judge.is_paused
            || (self.rules.max_age.is_some() && self.conditions.late == Condition::Clear);
        let verdict = if self.conditions.growing.since().is_some() && is_behind {
            Verdict::Growing
        } else if self.conditions.late.since().is_some()
            && is_late(self.rules.max_age.unwrap_or(PAGE_AFTER))
        {
            Verdict::Late
        } else if track.stand == Stand::Doubtful || track.is_outage || is_unseen {
            Verdict::Unknown
        } else if !is_behind && !is_slow && !is_away && age < prompt {
            Verdict::CaughtUp
        } else if is_away || is_as_usual || is_between_commits {
            Verdict::Waiting
        } else if is_behind {
            self.outlook
        } else {
            Verdict::Unknown
        };
        match verdict {
            Verdict::Unknown | Verdict::Steady if is_allowed => Verdict::Waiting,
            verdict => verdict,
        }
    }

    /// For a group whose conditions are all clear or unknown.
    pub fn name_group(&self, view: &GroupView) -> Verdict {
        let read = || view.partitions.iter().filter(|row| !row.no_longer_read);
        let is_between_generations = read().next().is_none() && view.state.is_rebalancing();
        if view.unknown.is_none() && view.is_paused() {
            return Verdict::Waiting;
        } else if view.unknown.is_some()
            || read().any(leaves_doubt)
            || is_between_generations
            || view.reads_nothing()
        {
            return Verdict::Unknown;
        }
        let healthy = read().map(|row| row.verdict);
        match healthy
            .filter(|it| it.severity() == Severity::Healthy)
            .max()
        {
            Some(Verdict::Steady | Verdict::Draining) => self.outlook,
            verdict => verdict.unwrap_or(Verdict::CaughtUp),
        }
    }
}

/// What a group that is behind is doing about it. `previous` is its last verdict.
pub fn outlook(judge: &Judge, rules: Rules, previous: Verdict, rates: Rates) -> Verdict {
    match by_pace(previous, rates) {
        // What arrived during a commit or two may have been a lull.
        _ if judge.trend.covers().is_none() || judge.is_rising(rules.thresholds) => {
            Verdict::Unknown
        }
        _ if judge.trend.is_falling() => Verdict::Draining,
        verdict => verdict.unwrap_or_default(),
    }
}

fn by_pace(previous: Verdict, rates: Rates) -> Option<Verdict> {
    let (produced, consumed) = (rates.produced?, rates.consumed?);
    let draining_from = match previous {
        Verdict::Draining => produced,
        _ => produced * DRAINING_FACTOR,
    };
    if consumed > draining_from {
        return Some(Verdict::Draining);
    }
    (consumed >= produced * STEADY_SHARE).then_some(Verdict::Steady)
}

/// The lag of the partitions without an owner and then of each member's, and how fast it shrinks.
/// A member shares its time among its partitions, so they catch up together.
pub fn loads(view: &GroupView) -> Vec<(f32, f32)> {
    let mut loads = vec![(0.0, 0.0); view.members.len() + 1];
    for row in view.partitions.iter().filter(|row| !row.no_longer_read) {
        let (lag, gain) = &mut loads[row.owner.map_or(0, |owner| owner as usize + 1)];
        if let Some(((records, read), came)) = row
            .lag
            .records()
            .zip(row.rates.consumed)
            .zip(row.rates.produced)
        {
            *lag += records as f32;
            *gain += read - came;
        }
    }
    loads
}

/// Whether the row could hide a problem. An empty partition without a commit cannot.
pub fn leaves_doubt(row: &PartitionView) -> bool {
    row.verdict == Verdict::Unknown && !row.no_longer_read && row.lag != Lag::NoCommit { held: 0 }
}
