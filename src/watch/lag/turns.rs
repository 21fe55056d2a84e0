//! Tells a partition that waits for its turn from one that is stuck.
//!
//! A consumer works through all that it fetched from one partition before it takes the next, so an overloaded
//! one leaves its other partitions standing for minutes. But all that it works on meanwhile was fetched before
//! their wait began. Once it reads newer records, it has passed them over.

use std::time::Duration;

use super::{
    Lag, PartitionView,
    partition::{IN_FLIGHT_RECORDS, Moment, PartitionTrack},
    wait::is_overdue,
};
use crate::common::model::Timestamp;

/// A turn takes at most this many times `group_stalled_after`, or a long backlog would hide a stall to its end.
const LONGEST_TURN: u32 = 10;

/// A backlog that a member is working through.
struct Work {
    owner: u32,
    advanced_at: Timestamp,
    next_arrived_at: Timestamp,
}

pub fn mark_queued(
    tracks: &mut [PartitionTrack],
    rows: &[PartitionView],
    usual_wait: Duration,
    moment: Moment,
) {
    let thresholds = moment.thresholds;
    let work = |(track, row): (&PartitionTrack, &PartitionView)| {
        let is_going = track.backlog > Some(IN_FLIGHT_RECORDS)
            && !is_overdue(track.wait.length(), usual_wait, thresholds.stalled_after);
        Some(Work {
            owner: row.owner.filter(|_| is_going)?,
            advanced_at: track.progress.advance(0)?,
            next_arrived_at: row.age?.began(moment.now).at,
        })
    };
    let in_hand: Vec<_> = tracks.iter().zip(rows).filter_map(work).collect();
    let a_turn = thresholds.stalled_after..thresholds.group_stalled_after * LONGEST_TURN;
    for (track, row) in tracks.iter_mut().zip(rows) {
        let comes_first = |work: &Work, since: Timestamp| {
            Some(work.owner) == row.owner
                && (work.next_arrived_at..work.advanced_at).contains(&since)
        };
        track.is_queued = a_turn.contains(&track.wait.length())
            && !matches!(row.lag, Lag::OpenTransaction { .. })
            && (track.wait.began())
                .is_some_and(|began| in_hand.iter().any(|work| comes_first(work, began.at)));
    }
}
