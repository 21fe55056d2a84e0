//! The rules: from what the [`Judge`] knows at a moment to the conditions that rest on waits.

use std::time::Duration;

use lagtop_common::model::Timestamp;

use super::{
    Began, Condition, Conditions, Thresholds, Verdict,
    habit::{USUAL_SPREAD, with_grace},
    judge::Judge,
    logs::Arrival,
    partition::{PartitionTrack, Stand},
    stands::{Finding, Scene},
    verdict::{PAGE_AFTER, UNKNOWN_WAIT},
};

/// What a group is judged by.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub thresholds: &'a Thresholds,
    pub max_age: Option<Duration>,
}

impl Rules<'_> {
    /// Leaves storms and retention unknown: they have their own evidence.
    pub fn apply(
        self,
        judge: &mut Judge,
        tracks: &mut [PartitionTrack],
        now: Timestamp,
        in_storm: bool,
    ) -> Conditions {
        judge.mark_queued(tracks);
        let scene = Scene::new(judge, tracks, self.thresholds, now, in_storm);
        let waiting = tracks.iter().filter_map(|track| track.waiting(now));
        let oldest = waiting.min_by_key(|oldest| oldest.latest);
        let age = oldest.map(|oldest| now.since(oldest.latest));
        let is_unreadable = |track: &PartitionTrack| track.unread.is_none() && !track.is_dropped;
        let is_whole = !tracks.iter().any(is_unreadable);
        let is_within_limit =
            judge.is_paused || self.max_age.is_some_and(|limit| age <= Some(limit));

        let (mut stalled, mut no_consumers) = (Condition::Clear, Condition::Clear);
        let mut backlog = Some(0_u64);
        for track in tracks.iter_mut() {
            let finding = match track.waiting(now) {
                Some(oldest) if is_within_limit => Finding::clear(scene.judge(track, oldest).stand),
                Some(oldest) => scene.judge(track, oldest),
                None => Finding::clear(Stand::Brief),
            };
            track.stand = finding.stand;
            track.trouble = (finding.stalled.since().map(|_| Verdict::Stalled))
                .or(finding.no_consumers.since().map(|_| Verdict::NoConsumers));
            track.is_outage |= finding.stalled.is_due() || finding.no_consumers.is_due();
            stalled = stalled.or(finding.stalled);
            no_consumers = no_consumers.or(finding.no_consumers);
            let relayed = track.relayed_to.saturating_sub(track.first_unread()).max(0);
            backlog = backlog
                .zip(share_of_backlog(track, now))
                .map(|(sum, own)| sum.saturating_add(own.saturating_sub(relayed as u64)));
        }
        let committed = tracks
            .iter()
            .filter(|track| track.progress.offset().is_some());
        let first_due = committed.filter_map(|track| Some(track.oldest?.at)).min();
        (judge.attendance).note_waiting(now, first_due, backlog != Some(0));
        if no_consumers.since().is_some() {
            judge.attendance.doubt_job();
        }
        judge.follow_backlog(now, backlog.filter(|_| is_whole), age, self.thresholds);
        let growing = match backlog {
            _ if is_within_limit || no_consumers.since().is_some() => Condition::Clear,
            _ => self.growth(judge, backlog),
        };
        let seen = Condition::clear_if(is_whole);
        Conditions {
            stalled: stalled.or(seen),
            no_consumers: no_consumers.or(seen),
            growing: growing.or(seen),
            late: self.lateness(judge, tracks, oldest, now).or(seen),
            ..Conditions::default()
        }
    }

    fn growth(self, judge: &Judge, backlog: Option<u64>) -> Condition {
        let (thresholds, peak) = (self.thresholds, judge.spell.peak());
        let usual = judge.ages.usual().filter(|_| self.max_age.is_none());
        let is_unusual = usual.is_none_or(|usual| peak >= usual.mul_f32(USUAL_SPREAD));
        match judge.trend.growth() {
            Some(since) if is_unusual && peak >= thresholds.growing_after() / 3 => {
                Condition::Holds {
                    since,
                    is_due: peak >= PAGE_AFTER || thresholds.growing_after.is_some(),
                }
            }
            _ if backlog == Some(0) => Condition::Clear,
            _ if judge.is_rising(thresholds) => {
                Condition::clear_if(!is_unusual && peak >= PAGE_AFTER)
            }
            _ => Condition::clear_if(
                judge.trend.covers() >= Some(thresholds.growing_after() * 3 / 2),
            ),
        }
    }

    fn lateness(
        self,
        judge: &mut Judge,
        tracks: &[PartitionTrack],
        oldest: Option<Arrival>,
        now: Timestamp,
    ) -> Condition {
        // Where the past is hidden, an old record is all that shows until the commits have been watched.
        let is_unmoved = || {
            tracks
                .iter()
                .all(|track| track.progress.advance(0).is_none())
        };
        let presumed = (judge.is_blind && !judge.is_paused && is_unmoved()).then(|| {
            let allowances = tracks
                .iter()
                .map(|track| judge.allowance(&track.partition.topic));
            let allowances = allowances.chain([judge.attendance.allowance()]);
            let least = judge
                .ages
                .usual()
                .map_or(UNKNOWN_WAIT, |usual| with_grace(usual).max(PAGE_AFTER));
            allowances
                .map(|allowance| allowance.time)
                .fold(least, Duration::max)
        });
        let limit = self.max_age.or(presumed);
        // Until a commit is seen at a log's end, the group may be one that commits the offset it last read.
        let is_at_end =
            |track: &PartitionTrack| track.unread == Some(0) && track.progress.offset().is_some();
        let oldest = if self.max_age.is_none() && limit.is_some() && !tracks.iter().any(is_at_end) {
            let certain = tracks.iter().filter(|track| track.unread > Some(1));
            (certain.filter_map(|track| track.waiting(now))).min_by_key(|oldest| oldest.latest)
        } else {
            oldest
        };
        let over = oldest
            .zip(limit)
            .filter(|(oldest, limit)| now.since(oldest.latest) > *limit);
        let began = over.map(|(oldest, _)| Began {
            at: oldest.at + self.max_age.unwrap_or_default(),
            ..oldest.began()
        });
        judge.late_since = began.map(|began| {
            judge
                .late_since
                .filter(|it| it.at < began.at)
                .unwrap_or(began)
        });
        match judge.late_since {
            Some(since) => Condition::Holds {
                since,
                is_due: self.max_age.is_some(),
            },
            None => Condition::clear_if(
                self.max_age.is_none() || oldest.is_none_or(Arrival::is_bracketed),
            ),
        }
    }
}

/// Lag that has a name of its own is no part of a trend. A partition that awaits its turn counts in full.
fn share_of_backlog(track: &PartitionTrack, now: Timestamp) -> Option<u64> {
    match track.waiting(now) {
        None if track.oldest.is_none() || track.progress.offset().is_none() || track.is_dropped => {
            Some(0)
        }
        _ if track.trouble.is_some() || track.is_on_schedule(now) => Some(0),
        _ if track.is_queued() => track.unread,
        _ => track.backlog,
    }
}
