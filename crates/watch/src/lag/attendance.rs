//! When a group has had members, and whether it is a service, a job that comes and goes, or one that uses `assign()`.

use std::{collections::VecDeque, ops::Range, time::Duration};

use lagtop_common::model::{Rebalance, Timestamp};

use super::{
    Began, Bound,
    habit::{Allowance, Habit, PAUSES_MEMORY, with_grace},
    verdict::PAGE_AFTER,
};

const MAX_ABSENCES: usize = 32;
/// Kubernetes waits up to five minutes between two starts.
const LONGEST_BACKOFF: Duration = Duration::from_mins(6);
/// A job leaves soon after it has caught up: within a minute, or this share of the time that it then stays away.
const JOB_IDLE_SHARE: u32 = 10;
/// What a service that was already running is taken to have served.
const SERVED_BEFORE: Duration = Duration::from_hours(4);
/// A member that is back sooner has only rejoined.
const SHORTEST_REST: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default)]
enum State {
    #[default]
    Unseen,
    Present {
        since: Began,
        caught_up_at: Option<Timestamp>,
    },
    /// Since it last had members, or its offsets last moved.
    Absent(Began),
}

#[derive(Clone, Debug, Default)]
pub struct Attendance {
    state: State,
    /// Those that have ended, oldest first.
    absences: VecDeque<Range<Timestamp>>,
    /// The longest that it has lately stayed on after catching up. `None` until a run has ended.
    served: Option<Duration>,
    /// How long records have waited for it to come back.
    pub waits: Habit,
    /// Since when some record has waited, as of the last moment that was judged.
    waiting_since: Option<Timestamp>,
    /// It never had members.
    pub is_simple: bool,
    /// Moments at which offsets advanced while there were no members. One could be a reset.
    memberless_advances: u32,
}

impl Attendance {
    pub fn add_rebalance(&mut self, rebalance: &Rebalance, now: Timestamp) {
        // The broker's clock may be ahead.
        let at = Began::exactly(rebalance.finished_at.min(now));
        let is_restart = match rebalance.members {
            // It came and went between two polls.
            0 => rebalance.rounds > 1 && self.idle().is_some(),
            members => rebalance.joined.len() == members && !rebalance.left.is_empty(),
        };
        if is_restart {
            self.see(at, rebalance.members == 0);
        }
        let is_first_join = rebalance.joined.len() == rebalance.members;
        match self.state {
            State::Absent(idle) if rebalance.members == 0 => {
                if idle.at < at.at || idle.bound == Bound::AtLeast {
                    self.state = State::Absent(at);
                }
            }
            State::Unseen if rebalance.members > 0 && !is_first_join => {
                self.see(Began::at_least(at.at), true);
            }
            _ => self.see(at, rebalance.members > 0),
        }
    }

    /// Takes whether it had members at some time. What is older than the last change is passed over.
    pub fn see(&mut self, when: Began, has_members: bool) {
        let present = State::Present {
            since: when,
            caught_up_at: None,
        };
        self.state = match self.state {
            State::Unseen if has_members => present,
            State::Unseen => State::Absent(when),
            State::Absent(idle) if has_members && (when.at >= idle.at) => {
                self.end_absence(idle.at..when.at);
                present
            }
            State::Present {
                since,
                caught_up_at,
            } if !has_members && when.at >= since.at => {
                let mut served = when.at.since(caught_up_at.unwrap_or(when.at));
                if since.bound == Bound::AtLeast && served >= PAGE_AFTER {
                    served = served.max(SERVED_BEFORE);
                }
                // It fades, so that a service that has become a job is known as one in the end.
                self.served = Some(served.max(self.served.unwrap_or_default() / 4));
                State::Absent(when)
            }
            unchanged => unchanged,
        };
    }

    fn end_absence(&mut self, absence: Range<Timestamp>) {
        if let Some(since) = self.waiting_since.filter(|since| *since < absence.end) {
            let wait = absence.end.since(since.max(absence.start));
            if wait < PAGE_AFTER || self.is_job(absence.end.since(absence.start)) {
                self.waits.learn(wait, absence.end, PAUSES_MEMORY);
            }
        }
        if self.absences.len() == MAX_ABSENCES {
            self.absences.pop_front();
        }
        self.absences.push_back(absence);
        self.memberless_advances = 0;
    }

    /// Whether its runs are those of a job that stays away for so long. A service's absence is an outage.
    fn is_job(&self, absence: Duration) -> bool {
        (self.served).is_none_or(|served| served < PAGE_AFTER.max(absence / JOB_IDLE_SHARE))
    }

    pub fn note_waiting(&mut self, now: Timestamp, since: Option<Timestamp>, has_backlog: bool) {
        self.waiting_since = since;
        if let State::Present { caught_up_at, .. } = &mut self.state
            && !has_backlog
        {
            caught_up_at.get_or_insert(now);
        }
    }

    /// An offset has moved since `last_seen`. Returns whether that must have been somebody else's doing.
    pub fn note_advance(&mut self, at: Timestamp, last_seen: Timestamp, poll: Duration) -> bool {
        // A poll is dated by its end, so a member's parting commit can precede one poll and show only in the next.
        let last_seen = self.unattended().map_or(last_seen, |_| last_seen - poll);
        if self
            .idle()
            .is_some_and(|idle| idle.at <= last_seen && idle.at < at)
        {
            self.state = State::Absent(Began::exactly(at));
            self.memberless_advances = self.memberless_advances.saturating_add(1);
        }
        let is_stray = self.memberless_advances == 1 && !self.is_simple;
        is_stray && self.waits.usual().is_none() && self.idle().is_some_and(|idle| idle.at == at)
    }

    /// Takes the group's last sign of life, as the cluster remembers it.
    pub fn recall_idle(&mut self, written: Began) {
        let tells_more = |known: Began| match (known.bound, written.bound) {
            (_, Bound::AtLeast) => known.bound == Bound::AtLeast && written.at < known.at,
            (Bound::Exact, _) => written.at > known.at,
            _ => true,
        };
        if self.idle().is_some_and(tells_more) {
            self.state = State::Absent(written);
        }
    }

    /// How long records may wait for it to come back.
    pub fn allowance(&self) -> Allowance {
        let last = self.absences.back().map(|last| last.end.since(last.start));
        match self.waits.longest() {
            // There was no service to be out of, so one wait is enough. Its record may have come late in the pause.
            Some(wait) if self.is_job(wait) => Allowance {
                is_known: true,
                time: match last.filter(|_| !self.waits.is_settled()) {
                    Some(last) => with_grace(last.max(wait)),
                    None => self.waits.allowance().time,
                },
            },
            _ if self.waits.usual() < Some(PAGE_AFTER) && self.waits.usual().is_some() => {
                Allowance {
                    is_known: true,
                    time: with_grace(self.waits.usual().unwrap_or_default()),
                }
            }
            _ => Allowance::default(),
        }
    }

    /// Whether it is known to stay on when it has caught up.
    pub fn is_service(&self) -> bool {
        self.served >= Some(PAGE_AFTER)
    }

    /// Whether it has lately come and gone as a job does: with rests between its runs, each of which read what waited.
    pub fn runs_in_turns(&self, lately: Duration, now: Timestamp) -> bool {
        let open = self.unattended().map(|idle| idle.at..now);
        let absences = open.iter().chain(self.absences.iter().rev());
        let recent = absences.take_while(|absence| now.since(absence.end) <= lately);
        let rests = recent.filter(|absence| absence.end.since(absence.start) >= SHORTEST_REST);
        // One rest of a service is a restart.
        rests.count() > self.is_service().into()
            && self.starts_since(self.waiting_since.unwrap_or(now), now) < 2
    }

    /// When a service last came back.
    pub fn restarted_at(&self) -> Option<Timestamp> {
        self.absences
            .back()
            .filter(|_| self.is_service())
            .map(|absence| absence.end)
    }

    pub fn was_seen_running(&self) -> bool {
        self.served.is_some()
    }

    /// The time from one start to the next, if the last two such times are alike.
    pub fn period(&self) -> Option<Duration> {
        let mut starts = self.absences.iter().rev().map(|absence| absence.end);
        let (last, before) = (starts.next()?, starts.next()?);
        let period = last.since(before);
        let is_alike = |earlier: Timestamp| before.since(earlier).abs_diff(period) <= period / 4;
        starts.next().is_none_or(is_alike).then_some(period)
    }

    /// How often a consumer has started since `time`, unless it has given up.
    pub fn starts_since(&self, time: Timestamp, now: Timestamp) -> usize {
        let starts = self.absences.iter().rev().map(|absence| absence.end);
        let is_trying = starts.clone().next() >= Some(now - LONGEST_BACKOFF);
        starts.take_while(|at| is_trying && *at > time).count()
    }

    /// The part of this time in which somebody could have committed.
    pub fn attended(&self, from: Timestamp, to: Timestamp) -> Duration {
        let open = self.unattended().map(|idle| idle.at..to);
        let absences = open.iter().chain(self.absences.iter().rev());
        let within = absences.take_while(|absence| absence.end > from);
        let absent = within.map(|absence| absence.end.since(absence.start.max(from)));
        to.since(from).saturating_sub(absent.sum())
    }

    pub fn idle(&self) -> Option<Began> {
        match self.state {
            State::Absent(since) => Some(since),
            State::Unseen | State::Present { .. } => None,
        }
    }

    /// The same, unless a job that uses `assign()` may be at work: that shows itself only by its commits.
    pub fn unattended(&self) -> Option<Began> {
        (self.idle()).filter(|_| !self.is_simple && self.memberless_advances == 0)
    }

    pub fn has_changed_within(&self, time: Duration, now: Timestamp) -> bool {
        let (State::Present { since, .. } | State::Absent(since)) = self.state else {
            return false;
        };
        since.bound == Bound::Exact && now.since(since.at) <= time && self.memberless_advances == 0
    }

    /// When it last gained or lost its members.
    pub fn changed_at(&self) -> Timestamp {
        match self.state {
            State::Unseen => Timestamp::default(),
            State::Present { since, .. } | State::Absent(since) => since.at,
        }
    }

    pub fn is_seen(&self) -> bool {
        !matches!(self.state, State::Unseen)
    }

    pub fn moves_without_members(&self) -> bool {
        self.memberless_advances >= 2
    }

    /// Its commits have stopped, so they no longer show that a job runs.
    pub fn doubt_job(&mut self) {
        self.memberless_advances = self.memberless_advances.min(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parting_commit_that_one_poll_just_missed_is_the_members_own() {
        let (left, poll) = (Timestamp(20_000), Duration::from_secs(2));
        let is_a_strangers = |last_seen: Timestamp| {
            let mut attendance = Attendance::default();
            attendance.see(Began::exactly(Timestamp(0)), true);
            attendance.see(Began::exactly(left), false);
            let is_stray = attendance.note_advance(last_seen + poll, last_seen, poll);
            assert_eq!(attendance.unattended().is_none(), is_stray);
            is_stray
        };
        assert!(!is_a_strangers(left + Duration::from_millis(300)));
        assert!(is_a_strangers(left + poll * 2));
    }
}
