//! The commits were moved: back, so that records are read again, or forward, past records never read.

use std::time::Duration;

use lagtop_common::model::{
    Timestamp,
    human::{counted, exact},
    text::printable,
};
use lagtop_watch::lag::{Age, Leap, Verdict};

use super::{Case, Cause, Found, Kind, Miss, ruled_out};
use crate::cause::Task;

/// A leap within this time of a change in the journal is that change.
const SAME_CHANGE: Duration = Duration::from_secs(30);
/// A jump leaves no lag by which to tell that it still matters.
const JUMP_TOLD_FOR: Duration = Duration::from_hours(1);
/// A smaller change is a skip, or as good as none.
const FEWEST_OFFSETS: u64 = 11;
/// One part in so many counts for nothing: of a lag, or of a rewind.
const SMALL_SHARE: u64 = 10;
/// How far back the poll before a leap is looked for: twice the longest interval.
const POLL_SOUGHT_FOR: Duration = Duration::from_hours(2);

pub fn check(case: &Case, _: &[Cause]) -> Found {
    let group = case.group;
    let is_sure = |leap: &&Leap| {
        // A rebalance, too, can take a commit back a little.
        let counts = Some(leap.by.unsigned_abs().saturating_mul(SMALL_SHARE)) >= group.total.lag;
        (leap.by < 0 && counts) || leap.may_have_skipped(group, case.thresholds.min_growth)
    };
    let seen = group.leaps.iter().rfind(is_sure).copied();
    let ours = (case.facts.journalled.as_ref())
        .filter(|ours| seen.is_none_or(|leap| leap.at.since(ours.at) <= SAME_CHANGE));
    let journalled = ours.map(|it| Leap {
        at: it.at,
        by: it.by,
        partitions: it.partitions,
        is_doubtful: false,
    });
    let Some(leap) = journalled
        .or(seen)
        .filter(|it| it.by.unsigned_abs() >= FEWEST_OFFSETS)
    else {
        return match case.has_past() {
            true => ruled_out("a reset: its commits have not leapt"),
            false => Err(Miss::Unchecked(
                "earlier resets and rebalances, which take Read on topic __consumer_offsets".into(),
            )),
        };
    };
    let (ago, is_rewind) = (case.now().since(leap.at), leap.by < 0);
    let is_rereading = group.age.map(Age::duration) > Some(ago);
    let rebuilt = group.rebuilt.iter().flat_map(|it| &it.total);
    let later = rebuilt
        .filter(|(at, _)| *at > leap.at + SAME_CHANGE)
        .filter_map(|(_, lag)| *lag);
    let was_worked_off = later
        .chain(group.total.lag)
        .any(|lag| lag < leap.by.unsigned_abs() / SMALL_SHARE);
    let is_felt = is_rereading || (!was_worked_off && ago <= JUMP_TOLD_FOR);
    let matters = match is_rewind {
        true => is_felt && group.verdict != Verdict::CaughtUp,
        false => ago <= JUMP_TOLD_FOR,
    };
    if !matters {
        return ruled_out(format!(
            "a reset: the last, at {}, is behind it",
            case.when(leap.at)
        ));
    }
    if leap.is_doubtful {
        return Ok(vec![possible_skip(case, leap)]);
    }
    let (way, effect) = match is_rewind {
        true => ("back", "so those records are read again"),
        false => ("forward", "past records that it did not read"),
    };
    let (by, partitions) = (
        exact(leap.by.unsigned_abs()),
        counted(leap.partitions, "partition"),
    );
    let summary = format!("its commits were moved {way} by {by}, {effect}");
    let author = match ours {
        Some(it) => format!(
            "change {} in the journal, by {}: {}",
            it.id,
            printable(&it.user),
            printable(&it.summary)
        ),
        None => "it is not in this machine's journal: another tool, or auto.offset.reset".into(),
    };
    let as_of = || Task::ResetAsOf(time_before(case, leap));
    let back = ours.map_or_else(as_of, |change| Task::Undo(change.id));
    // What a stall or a later stop has added, the rewind does not explain.
    let explains_most = group.total.lag <= Some(leap.by.unsigned_abs().saturating_mul(4));
    Ok(vec![Cause {
        is_proven: ours.is_some() || (is_rewind && is_rereading && explains_most),
        is_secondary: !is_rewind || !explains_most || !case.stuck().is_empty(),
        proof: vec![
            format!("on {partitions}, at {}", case.when(leap.at)),
            author,
        ],
        advice: "if that was not meant, put them back".into(),
        next: case.steps([back]),
        ..Cause::likely(Kind::OffsetsMoved, summary)
    }])
}

fn possible_skip(case: &Case, leap: Leap) -> Cause {
    let summary = format!(
        "it may have skipped {} at a restart",
        counted(leap.by, "record")
    );
    Cause {
        is_secondary: true,
        proof: vec![
            format!("its whole backlog on {} went with one commit, at {}", counted(leap.partitions, "partition"), case.when(leap.at)),
            "that is far faster than it has been seen to read; a seek to the end looks so, and so does a fast consumer".to_owned(),
        ],
        advice: "see whether the application handled those records; if not, put the commits back".into(),
        next: case.steps([Task::ResetAsOf(time_before(case, leap))]),
        ..Cause::likely(Kind::OffsetsMoved, summary)
    }
}

/// A time at which the commits had not yet leapt. A leap that a poll found at 12:00:30 may have come
/// just after the poll of 12:00:00, which is the last to show another lag.
fn time_before(case: &Case, leap: Leap) -> Timestamp {
    let (view, seconds) = (case.view, POLL_SOUGHT_FOR.as_secs() as usize);
    let lags = (view.history).lag(case.group.series, leap.at, POLL_SOUGHT_FOR, seconds);
    let Some(&Some(leapt)) = lags.last() else {
        // Nobody watched then, so the time is that of the commit itself.
        return leap.at - Duration::from_secs(1);
    };
    let differs = |lag: &Option<f64>| lag.is_some_and(|lag| lag != leapt);
    let before = (lags.iter().rposition(differs)).or_else(|| lags.iter().position(Option::is_some));
    // A poll takes up to a second, and on a large cluster may repeat commits that are 15 s old.
    let repeats = view.groups.iter().any(|group| group.read_at.is_some());
    let earlier = seconds - before.unwrap_or(0) + if repeats { 16 } else { 1 };
    leap.at - Duration::from_secs(earlier as u64)
}
