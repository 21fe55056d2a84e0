//! Members come and go while one offset never moves.

use lagtop_common::model::{MemberRef, Timestamp, human::counted};
use lagtop_watch::lag::{PartitionView, Verdict};

use super::{Case, Cause, Found, Kind, Miss, culprit, is_explained, ruled_out, stuck_record};
use crate::cause::case::span;

/// A restart or two may be a deploy, or someone trying whether it helps.
const DEPARTURES: usize = 3;

/// What became of the members that owned a partition since it stopped.
pub struct Owners<'a> {
    /// Each with the time when it was seen to be gone.
    pub gone: Vec<(&'a MemberRef, Timestamp)>,
    /// They handed it on, and stayed in the group.
    pub stayed: usize,
}

pub fn owners<'a>(case: &Case<'a>, row: &PartitionView) -> Owners<'a> {
    let (mut gone, mut stayed) = (Vec::new(), 0);
    let since = row.waiting_since.unwrap_or(case.now());
    for rebalance in case.rebalances().filter(|it| it.finished_at > since) {
        let moved = rebalance
            .moves
            .iter()
            .find(|it| it.partition == row.partition);
        match moved.and_then(|it| it.from.as_ref()) {
            Some(owner) if rebalance.left.iter().any(|it| it.id == owner.id) => {
                gone.push((owner, rebalance.finished_at));
            }
            Some(_) => stayed += 1,
            None => {}
        }
    }
    Owners { gone, stayed }
}

pub fn check(case: &Case, found: &[Cause]) -> Found {
    // Between two starts the group is empty. Where its past is hidden, it has no other verdict yet.
    let mut rows = case.stuck();
    let is_watched = |row: &&PartitionView| {
        matches!(row.verdict, Verdict::NoConsumers | Verdict::Unknown)
            && !case.has_past()
            && row.lag.records() > Some(0)
    };
    rows.extend(case.rows().filter(is_watched));
    if rows.is_empty() || is_explained(found) {
        return Err(Miss::Moot);
    }
    let blamed = culprit::likeliest(case, &rows, None).and_then(|row| describe(case, row, true));
    match blamed.or_else(|| rows.into_iter().find_map(|row| describe(case, row, false))) {
        Some(cause) => Ok(vec![cause]),
        None => ruled_out("a crash loop: the owners do not keep leaving"),
    }
}

fn describe(case: &Case, row: &PartitionView, is_blamed: bool) -> Option<Cause> {
    let Owners { gone, stayed } = owners(case, row);
    let since = row.waiting_since?;
    // One that dies between two polls, or before it is given the partition, owns nothing that is known.
    let later = || case.rebalances().filter(|it| it.finished_at > since);
    let emptied = later()
        .filter(|it| it.members == it.joined.len() && (!it.left.is_empty() || it.rounds > 1));
    let emptied = Vec::from_iter(emptied.map(|it| it.finished_at));
    let times = match gone.len() >= emptied.len() {
        true => gone.iter().map(|(_, at)| *at).collect(),
        false => emptied,
    };
    // Of a wait whose start is hidden, only the end has been seen.
    let is_glimpsed = since >= case.group.known_since && !case.has_past();
    if times.len() < DEPARTURES - usize::from(is_glimpsed) || stayed * 2 >= times.len() {
        return None;
    }
    let (first, last) = (*times.first()?, *times.last()?);
    let period = last.since(first) / (times.len() - 1) as u32;
    if case.now().since(last) > period * 3 + case.thresholds.group_stalled_after() {
        return None;
    }
    let suspect = culprit::suspect(case, row).filter(|_| is_blamed);
    let lead = "its consumers keep leaving and coming back, and never get";
    let mut cause = stuck_record::at_commit(case, row, Kind::CrashLoop, lead, suspect)?;
    let (departures, period) = (counted(times.len(), "time"), span(period));
    let who = gone.last().map(|(member, _)| *member);
    cause.proof.splice(
        ..0,
        [
            format!("its owner has left {departures} since it stopped, about every {period}"),
            format!(
                "the last was {}, at {}",
                who.map_or("seen to go".into(), |it| it.with_host()),
                case.when(last)
            ),
        ],
    );
    cause.is_proven = stayed == 0 && times.len() >= DEPARTURES;
    cause.subject.client_id = who.map(|it| it.client_id.clone());
    Some(cause)
}
