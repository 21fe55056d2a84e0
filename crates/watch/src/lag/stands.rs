//! Whether a commit that stands still while records wait is as usual, a stall, or left without consumers.

use std::time::Duration;

use lagtop_common::model::Timestamp;

use super::{
    Began, Bound, Condition, Thresholds,
    habit::{Allowance, USUAL_SPREAD, with_grace},
    judge::Judge,
    logs::Arrival,
    partition::{PartitionTrack, Stand},
    verdict::{PAGE_AFTER, UNKNOWN_WAIT},
};

/// A consumer that has started this often, while one commit never moved, is in a crash loop.
pub const CRASH_LOOP_STARTS: usize = 3;

/// One group at one moment.
pub struct Scene<'a> {
    judge: &'a Judge,
    thresholds: &'a Thresholds,
    now: Timestamp,
    in_storm: bool,
    last_advance: Option<Timestamp>,
    /// Some partition has advanced twice since this time.
    busy_since: Option<Timestamp>,
    /// The same of the partitions that keep up.
    keeping_up_since: Option<Timestamp>,
}

/// Of one partition.
pub struct Finding {
    pub stand: Stand,
    pub stalled: Condition,
    pub no_consumers: Condition,
}

impl Finding {
    pub fn clear(stand: Stand) -> Self {
        Self::new(stand, Condition::Clear, Condition::Clear)
    }

    fn new(stand: Stand, stalled: Condition, no_consumers: Condition) -> Self {
        Self {
            stand,
            stalled,
            no_consumers,
        }
    }
}

impl<'a> Scene<'a> {
    pub fn new(
        judge: &'a Judge,
        tracks: &[PartitionTrack],
        thresholds: &'a Thresholds,
        now: Timestamp,
        in_storm: bool,
    ) -> Self {
        let mut scene = Self {
            judge,
            thresholds,
            now,
            in_storm,
            last_advance: None,
            busy_since: None,
            keeping_up_since: None,
        };
        for track in tracks {
            let before_last = track.progress.advance(1);
            scene.last_advance = scene.last_advance.max(track.progress.advance(0));
            scene.busy_since = scene.busy_since.max(before_last);
            if track.backlog == Some(0) {
                scene.keeping_up_since = scene.keeping_up_since.max(before_last);
            }
        }
        scene
    }

    pub fn judge(&self, track: &PartitionTrack, oldest: Arrival) -> Finding {
        let (attendance, since) = (&self.judge.attendance, self.since(track, oldest));
        let absence =
            (attendance.unattended()).map(|idle| self.judge_absence(track, oldest, since, idle));
        if attendance.starts_since(since.at, self.now) < CRASH_LOOP_STARTS {
            return absence.unwrap_or_else(|| self.judge_stand(track, oldest, since));
        }
        let (lasted, written) = (self.now.since(since.at), self.thresholds.stalled_after);
        let stalled = holds_after(since, lasted, written, self.thresholds.stalled_after());
        let no_consumers = absence.map_or(Condition::Clear, |absence| absence.no_consumers);
        Finding::new(Stand::Doubtful, stalled.unwrap_or_default(), no_consumers)
    }

    /// While somebody may commit.
    fn judge_stand(&self, track: &PartitionTrack, oldest: Arrival, since: Began) -> Finding {
        let (judge, thresholds) = (self.judge, self.thresholds);
        let (habits, has_members) = (
            judge.topic(&track.partition.topic),
            judge.attendance.idle().is_none(),
        );
        let age = self.now.since(oldest.latest);
        let stood = judge
            .attendance
            .attended(track.stood_since(oldest).max(judge.excused_until), self.now);
        let mut allowance = judge.allowance(&track.partition.topic);
        let mut hold = habits.and_then(|habits| habits.hold).unwrap_or_default();
        // The delay is over when a retry is due, and what was learnt of it must not be allowed again.
        if track.due.is_some() && track.is_delayed {
            let delay = with_grace(std::mem::take(&mut hold));
            allowance = Allowance {
                is_known: true,
                time: allowance
                    .time
                    .saturating_sub(delay)
                    .max(thresholds.prompt()),
            };
        }
        let is_young = oldest.is_bracketed() && age < thresholds.prompt();
        let calm = |stand| {
            Finding::new(
                stand,
                Condition::clear_if(allowance.is_known || is_young),
                Condition::Clear,
            )
        };
        // A long backlog is no hold, unless it has been level.
        let longest_hold = judge.ages.usual().unwrap_or_default().max(UNKNOWN_WAIT);
        let hold = hold.min(longest_hold);
        // Its next record had waited long when watching began, and a whole round of commits has passed it by.
        let was_found_stuck = track.has_unknown_start()
            && age >= PAGE_AFTER
            && self.keeping_up_since > Some(track.still.at);
        if (stood < allowance.time && !was_found_stuck) || age < hold.mul_f32(USUAL_SPREAD) {
            return calm(if stood < thresholds.prompt() {
                Stand::Brief
            } else {
                Stand::Usual
            });
        }

        // A sink that commits by size has yet to fill a batch.
        let batch = habits
            .and_then(|habits| habits.smallest_step)
            .filter(|_| !track.is_delayed && !track.is_behind_transaction);
        let is_known =
            allowance.is_known && track.unread >= batch.map(|size| size.saturating_add(size / 2));
        // Its last commit came up to one usual stand after it stopped reading.
        let lasted = (stood + allowance.time / 2).min(age);
        let after = |written, usual| {
            let least = if is_known || age >= UNKNOWN_WAIT {
                usual
            } else {
                UNKNOWN_WAIT
            };
            holds_after(since, lasted, written, least)
        };
        let is_alone = self.last_advance > Some(self.now - stood / 2);
        let is_passed_over = is_alone
            && self.busy_since > Some(self.now - lasted)
            && (is_known || thresholds.stalled_after.is_some());
        let overdue = [
            after(thresholds.stalled_after, thresholds.stalled_after()).filter(|_| is_passed_over),
            after(
                thresholds.group_stalled_after,
                thresholds.group_stalled_after(),
            )
            .filter(|_| !self.in_storm),
            was_found_stuck.then_some(Condition::Holds {
                since,
                is_due: false,
            }),
        ];
        // One last offset may well be a transaction marker if it could not be read, or new if its arrival is assumed.
        let is_a_record = track.unread > Some(1) || oldest.began().bound == Bound::Exact;
        let is_brief = lasted < thresholds.prompt() && age < PAGE_AFTER;
        match overdue
            .into_iter()
            .flatten()
            .reduce(Condition::or)
            .filter(|_| is_a_record)
        {
            Some(holds) if has_members || is_alone => {
                Finding::new(Stand::Doubtful, holds, Condition::Clear)
            }
            // A job that uses assign() shows itself only by its commits.
            Some(holds) => Finding::new(Stand::Doubtful, Condition::Clear, holds),
            None if is_brief && (has_members || allowance.is_known) => calm(Stand::Brief),
            None => Finding::new(
                Stand::Doubtful,
                Condition::Unknown,
                Condition::clear_if(has_members),
            ),
        }
    }

    /// For a group that has had no members since `idle`.
    fn judge_absence(
        &self,
        track: &PartitionTrack,
        oldest: Arrival,
        since: Began,
        idle: Began,
    ) -> Finding {
        let (attendance, written) = (&self.judge.attendance, self.thresholds.no_consumers_after);
        let allowance = attendance.allowance();
        let is_blind = self.judge.is_blind && !attendance.was_seen_running();
        // Otherwise all that is known is that the record was there when watching began.
        let watched_since = track.series.since;
        let is_dated = oldest.is_bracketed()
            && (oldest.earliest >= watched_since || oldest.latest < watched_since);
        let waited = match (idle.bound, is_dated || is_blind) {
            (Bound::AtLeast, true) => self.now.since(oldest.latest),
            (Bound::AtLeast, false) => Duration::MAX,
            (_, true) => self.now.since(oldest.latest.max(idle.at)),
            (_, false) => self.now.since(idle.at),
        };
        // Members that hang or die stay in the group for a while, and only the commit shows it.
        let stood = self.now.since(oldest.latest.max(since.at));
        let stands = self.judge.allowance(&track.partition.topic);
        let is_stuck = track.is_outage
            || (stands.is_known
                && !is_blind
                && stood >= stands.time.max(PAGE_AFTER).max(allowance.time));
        let least = if is_blind && !allowance.is_known {
            UNKNOWN_WAIT
        } else {
            self.thresholds.no_consumers_after()
        };
        if !is_stuck && allowance.is_known && waited <= allowance.time {
            return Finding::clear(Stand::Usual);
        } else if !is_stuck && waited < written.unwrap_or(least) {
            return Finding::new(Stand::Doubtful, Condition::Clear, Condition::Unknown);
        }
        // A group that has never stayed on may be a job between its first runs.
        let is_proven = attendance.is_service()
            || allowance.time >= PAGE_AFTER
            || attendance.waits.usual().is_some();
        let page_after = written.unwrap_or(if is_proven { PAGE_AFTER } else { UNKNOWN_WAIT });
        let holds = Condition::Holds {
            since: if is_dated || since.at < idle.at {
                since
            } else {
                idle
            },
            is_due: track.is_outage || (stood >= page_after && (is_stuck || waited >= page_after)),
        };
        Finding::new(Stand::Doubtful, Condition::Clear, holds)
    }

    /// When its trouble would have begun.
    fn since(&self, track: &PartitionTrack, oldest: Arrival) -> Began {
        // It will have kept up, as the others do or until its members left, before that record came.
        let had_kept_up =
            self.keeping_up_since.is_some() || self.judge.attendance.unattended().is_some();
        let goes_by_record = track.has_unknown_start() && had_kept_up && oldest.is_bracketed();
        let by_commit = track.waiting_since().filter(|_| !goes_by_record);
        by_commit.unwrap_or(Began {
            at: oldest.at,
            bound: Bound::About,
        })
    }
}

/// A time that someone has `written` takes the place of the `usual` one, and holds for notices too.
fn holds_after(
    since: Began,
    lasted: Duration,
    written: Option<Duration>,
    usual: Duration,
) -> Option<Condition> {
    (lasted >= written.unwrap_or(usual)).then(|| Condition::Holds {
        since,
        is_due: written.is_some() || lasted >= PAGE_AFTER,
    })
}
