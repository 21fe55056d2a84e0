//! The verdict on one partition.

use std::time::Duration;

use super::{
    Age, CatchUp, PartitionView, Rates, Verdict,
    partition::{IN_FLIGHT_RECORDS, Moment, PartitionTrack},
    presence::{CRASH_LOOP_STARTS, Presence},
    wait::is_overdue,
};
use crate::common::model::Timestamp;

/// What arrives in this time may be in the consumer's hands when it commits.
const IN_FLIGHT_SECONDS: f32 = 1.0;
/// "Caught up" is this many times easier to keep than to reach, so that it does not flicker.
const CAUGHT_UP_SLACK: f32 = 3.0;
/// Draining begins at this many times the pace at which records arrive, and ends below that pace.
const DRAINING_FACTOR: f32 = 1.2;
/// A consumer that reads less than this share of what arrives is not steady, whatever else is known.
const STEADY_SHARE: f32 = 0.6;

/// What the rest of the group says about the partition.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub presence: &'a Presence,
    pub storm: bool,
    pub abandoned: bool,
    /// The longest that any partition usually waits for a commit.
    pub usual_wait: Duration,
    /// Some partition has advanced three times since this time.
    pub busy_since: Option<Timestamp>,
    /// Some partition that is caught up has advanced twice since this time.
    pub keeping_up_since: Option<Timestamp>,
}

pub fn judge(
    track: &mut PartitionTrack,
    row: &mut PartitionView,
    around: Surroundings,
    moment: Moment,
) {
    let waited = around.presence.attended(track.wait.length());
    track.is_alone = around.busy_since > Some(moment.now - waited);
    track.verdict = verdict(track, row, around, moment);
    if track.verdict == Verdict::NoConsumers {
        track.trend.restart();
        track.backlog = None;
    }
    row.verdict = track.verdict;
    row.catch_up = match track.verdict {
        Verdict::Unknown => None,
        Verdict::CaughtUp => Some(CatchUp::Done),
        Verdict::Draining => time_to_drain(row).map(CatchUp::In),
        _ => Some(CatchUp::Never),
    };
}

fn verdict(
    track: &PartitionTrack,
    row: &PartitionView,
    around: Surroundings,
    moment: Moment,
) -> Verdict {
    let thresholds = moment.thresholds;
    let Some(lag) = row.lag.records().filter(|_| !row.no_longer_read) else {
        return Verdict::Unknown;
    };
    if track.exposure.is_losing(row, moment) && !around.abandoned {
        return Verdict::LosingData;
    }
    if lag == 0 {
        return Verdict::CaughtUp;
    }
    // One last offset that could not be read may well be a transaction marker.
    let is_a_record = lag > 1 || matches!(row.age, Some(Age::Exact(_)));
    if is_a_record && is_stalled(track, row, around, moment) {
        return Verdict::Stalled;
    }
    if around.presence.is_deserted() {
        return Verdict::NoConsumers;
    }
    if track.trend.growth().is_some() {
        return Verdict::Growing;
    }
    let waited = around.presence.attended(track.wait.length());
    let is_late = is_overdue(waited, around.usual_wait, thresholds.stalled_after);
    let Some(backlog) = track.backlog.filter(|_| !is_late) else {
        return Verdict::Unknown;
    };
    let pace = row.rates.consumed.into_iter().chain(row.rates.produced);
    let in_flight = pace.reduce(f32::min).unwrap_or(0.0) * IN_FLIGHT_SECONDS;
    let slack = match track.verdict {
        Verdict::CaughtUp => CAUGHT_UP_SLACK,
        _ => 1.0,
    };
    if backlog <= (in_flight * slack).max(IN_FLIGHT_RECORDS) {
        return Verdict::CaughtUp;
    }
    match behind(track.verdict, row.rates) {
        Verdict::Steady if track.trend.is_rising(thresholds) => Verdict::Unknown,
        verdict => verdict,
    }
}

fn is_stalled(
    track: &PartitionTrack,
    row: &PartitionView,
    around: Surroundings,
    moment: Moment,
) -> bool {
    let (wait, thresholds) = (&track.wait, moment.thresholds);
    let Some(began) = wait.began() else {
        return false;
    };
    if around.presence.starts_since(began.at, moment.now) >= CRASH_LOOP_STARTS {
        return wait.length() >= thresholds.stalled_after;
    }
    let waited = around.presence.attended(wait.length());
    let beside_others =
        track.is_alone && is_overdue(waited, wait.usual(), thresholds.stalled_after);
    let in_any_case =
        !around.storm && is_overdue(waited, around.usual_wait, thresholds.group_stalled_after);
    !around.presence.is_deserted()
        && !track.is_queued
        && (beside_others || in_any_case || was_found_stuck(track, row, around, moment))
}

/// Its next record had waited long when watching began, and a whole round of commits has passed it by.
pub fn was_found_stuck(
    track: &PartitionTrack,
    row: &PartitionView,
    around: Surroundings,
    moment: Moment,
) -> bool {
    track.wait.has_unknown_start()
        && is_suspect(row, moment)
        && around.keeping_up_since
            > Some(moment.now - around.presence.attended(track.wait.length()))
}

/// Whether its next record has waited longer than any habit of committing would explain.
pub fn is_suspect(row: &PartitionView, moment: Moment) -> bool {
    row.age.map(Age::duration)
        > Some(moment.thresholds.growing_after + moment.thresholds.stalled_after / 2)
}

/// For a consumer with a backlog that is not proven to grow.
pub fn behind(previous: Verdict, rates: Rates) -> Verdict {
    let (Some(produced), Some(consumed)) = (rates.produced, rates.consumed) else {
        return Verdict::Unknown;
    };
    let draining_from = match previous {
        Verdict::Draining => produced,
        _ => produced * DRAINING_FACTOR,
    };
    if consumed > draining_from {
        Verdict::Draining
    } else if consumed >= produced * STEADY_SHARE {
        Verdict::Steady
    } else {
        Verdict::Unknown
    }
}

fn time_to_drain(row: &PartitionView) -> Option<Duration> {
    let gain = row.rates.consumed? - row.rates.produced?;
    Duration::try_from_secs_f32(row.lag.records()? as f32 / gain).ok()
}
