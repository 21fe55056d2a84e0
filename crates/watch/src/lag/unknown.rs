//! Says why a group has no verdict yet, or can have none.

use lagtop_common::model::{GroupKind, human::counted};

use super::{
    GroupView, Lag, PartitionView,
    evidence::{pace, usually},
    group::{GroupTrack, Moment},
    naming::leaves_doubt,
};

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
    let is_slipping = |row: &&PartitionView| {
        row.rates.consumed > Some(0.0) && row.rates.produced > row.rates.consumed
    };
    let behind = group
        .partitions
        .iter()
        .zip(&track.partitions)
        .filter(|(_, track)| track.backlog > Some(0));
    if let Some(row) = behind
        .map(|(row, _)| row)
        .filter(|row| leaves_doubt(row))
        .find(is_slipping)
    {
        return format!(
            "{} {}: a burst, or too slow",
            row.partition,
            pace(row.rates)
        );
    }
    if let Some(row) = doubtful().find(|row| row.is_queued) {
        return format!(
            "{} waits while its owner reads older records: a burst, or too slow",
            row.partition
        );
    }
    let aged = doubtful().filter_map(|row| Some((row.age(moment.now)?, row)));
    let oldest = aged.max_by_key(|(age, _)| age.least());
    if let Some((age, row)) = oldest.filter(|(age, _)| age.least() >= moment.thresholds.prompt()) {
        let came = age.began(moment.now);
        let alone = if group.members.is_empty() && !group.moves_without_members {
            "has no members; "
        } else {
            ""
        };
        return format!(
            "{alone}the next record on {} has waited {}, since {}; {}",
            row.partition,
            came.age(moment.now),
            came.at,
            usually(group)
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
    match track
        .judge
        .attendance
        .idle()
        .filter(|_| !group.moves_without_members)
    {
        Some(_) if group.kind == GroupKind::Simple => {
            "has no members; a job that uses assign() may yet commit for it".to_owned()
        }
        Some(idle) => format!(
            "has had no members for {}, as in a restart",
            idle.age(moment.now)
        ),
        None => "its commits so far do not tell".to_owned(),
    }
}
