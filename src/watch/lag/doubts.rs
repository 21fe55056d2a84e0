//! Says why a group has no verdict yet, or can have none.

use super::{
    GroupView, Lag, PartitionView,
    evidence::{leaves_doubt, pace},
    group::GroupTrack,
    partition::{Moment, PartitionTrack},
    rules::is_suspect,
};
use crate::common::model::{GroupKind, human::counted};

pub fn sentence(group: &GroupView, track: &GroupTrack, moment: Moment) -> String {
    if let Some(why) = &group.unknown {
        return format!("the group cannot be read: {why}");
    }
    let doubtful = || group.partitions.iter().filter(|row| leaves_doubt(row));
    if let Some(row) =
        doubtful().find(|row| matches!(row.lag, Lag::Unknown(_) | Lag::AheadOfLog { .. }))
    {
        return format!(
            "{}: {}",
            row.partition,
            row.lag.remark().unwrap_or_default()
        );
    }
    let is_slipping = |(row, track): &(&PartitionView, &PartitionTrack)| {
        leaves_doubt(row)
            && track.backlog > Some(0.0)
            && row.rates.consumed > Some(0.0)
            && row.rates.produced > row.rates.consumed
    };
    if let Some((row, _)) = track.read(group).find(is_slipping) {
        return format!(
            "{} {}: a burst, or too slow",
            row.partition,
            pace(row.rates)
        );
    }
    if let Some((row, _)) = track.read(group).find(|(_, track)| track.is_queued) {
        return format!(
            "{} waits while its owner reads older records: a burst, or too slow",
            row.partition
        );
    }
    let suspects = doubtful().filter(|row| is_suspect(row, moment));
    let aged = suspects.filter_map(|row| Some((row.age?.began(moment.now), row)));
    if let Some((arrival, row)) = aged.min_by_key(|(arrival, _)| arrival.at) {
        let age = arrival.age(moment.now);
        return format!(
            "the next record on {} has waited {age}; watching its commits",
            row.partition
        );
    }
    let uncommitted: Vec<u64> = doubtful()
        .filter_map(|row| {
            if let Lag::NoCommit { held } = row.lag {
                Some(held)
            } else {
                None
            }
        })
        .collect();
    if !uncommitted.is_empty() {
        let held = counted(
            uncommitted.iter().copied().fold(0, u64::saturating_add),
            "record",
        );
        return format!(
            "has no commit on {}, so up to {held} may be unread",
            counted(uncommitted.len(), "partition")
        );
    }
    if group.members.is_empty() && !group.moves_without_members && doubtful().next().is_some() {
        return match (&group.kind, track.presence.idle()) {
            (GroupKind::Simple, _) | (_, None) => {
                "has no members; watching whether a job that uses assign() commits for it"
                    .to_owned()
            }
            (_, Some(idle)) => format!(
                "has had no members for {}, as in a restart",
                idle.age(moment.now)
            ),
        };
    }
    let waits = track.read(group).filter(|(row, _)| leaves_doubt(row));
    let waits = waits.filter_map(|(row, track)| Some((track.wait.began()?, row)));
    match waits.min_by_key(|(began, _)| began.at) {
        Some((began, row)) if moment.now.since(began.at) >= moment.thresholds.stalled_after => {
            let age = began.age(moment.now);
            format!(
                "{} has not moved for {age}: stuck, or slow to commit",
                row.partition
            )
        }
        _ => "watching for its next commits".to_owned(),
    }
}
