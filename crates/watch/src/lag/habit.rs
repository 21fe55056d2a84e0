//! How long a group's records usually wait.

use std::time::Duration;

use lagtop_common::model::{Timestamp, TopicName};

use super::PAGE_AFTER;

const KEPT: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_hours(24 * 365);
/// A nightly job is missed after 26 hours, not after 48.
const MOST_GRACE: Duration = Duration::from_hours(2);
/// A record is still being held, and a backlog is as usual, up to this many times the usual age.
pub const USUAL_SPREAD: f32 = 1.5;
/// A pause of 30 s is forgotten after half an hour, and one of a day after two months.
pub const PAUSES_MEMORY: u32 = 60;
/// A peak of 3 minutes is remembered for two days, so that a daily one is seen again.
pub const PEAKS_MEMORY: u32 = 1_000;

/// What is usual for a group, as it is shown and kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usual {
    /// How old its oldest unread record gets.
    pub age: Option<Duration>,
    /// How long a commit stands still while records wait.
    pub stand: Option<Duration>,
    /// How long records wait for a member to join.
    pub absence: Option<Duration>,
}

impl Usual {
    /// As it is stored.
    pub fn to_millis(self) -> [Option<u64>; 3] {
        [self.age, self.stand, self.absence].map(|wait| u64::try_from(wait?.as_millis()).ok())
    }

    pub fn from_millis(millis: [Option<u64>; 3]) -> Self {
        // Whatever a file says, arithmetic on it must not overflow.
        let wait = |millis: u64| Duration::from_millis(millis).min(LONGEST_WAIT);
        let [age, stand, absence] = millis.map(|millis| millis.map(wait));
        Self {
            age,
            stand,
            absence,
        }
    }
}

/// The longest waits of late.
#[derive(Clone, Debug, Default)]
pub struct Habit {
    /// Each with the time at which it ended, the longest first.
    longest: Vec<(Duration, Timestamp)>,
}

/// How long a wait may last by a habit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Allowance {
    /// Otherwise it rests on one wait, or on none.
    pub is_known: bool,
    pub time: Duration,
}

impl Habit {
    /// A wait is forgotten after `memory` times its length, once there is another to take its place.
    pub fn learn(&mut self, wait: Duration, at: Timestamp, memory: u32) {
        // One pause ends on all partitions together, and must not confirm itself.
        let is_same = |(other, then): &&mut (Duration, Timestamp)| {
            at.since(*then) <= wait.min(*other) / 4 && wait.min(*other) >= wait.max(*other) / 2
        };
        if let Some((same, _)) = self.longest.iter_mut().find(is_same) {
            *same = wait.max(*same);
        } else {
            let is_stale =
                |(old, then): &(Duration, Timestamp)| at.since(*then) > old.saturating_mul(memory);
            let stale = self.longest.iter().position(is_stale);
            if let Some(stale) = stale.filter(|_| self.is_settled()) {
                self.longest.remove(stale);
            }
            self.longest.push((wait, at));
        }
        self.longest.sort_unstable_by(|a, b| b.cmp(a));
        self.longest.truncate(KEPT);
    }

    /// Takes the `usual` wait that was known at an earlier time.
    pub fn resume(&mut self, usual: Option<Duration>, at: Timestamp) {
        if let Some(usual) = usual.filter(|usual| Some(*usual) > self.usual()) {
            self.longest.extend([(usual, at); 2]);
            self.longest.sort_unstable_by(|a, b| b.cmp(a));
            self.longest.truncate(KEPT);
        }
    }

    pub fn is_settled(&self) -> bool {
        self.longest.len() == KEPT
    }

    pub fn longest(&self) -> Option<Duration> {
        self.longest.first().map(|(wait, _)| *wait)
    }

    /// The longest wait, if another was half as long; or else the second longest. So one outage teaches nothing.
    pub fn usual(&self) -> Option<Duration> {
        let [(first, _), (second, _), ..] = self.longest[..] else {
            return None;
        };
        Some(if second >= first / 2 { first } else { second })
    }

    /// Twice the usual wait, and up to three times where the longest differ, since the next may then be longer still.
    /// Among the first few, even a lone long one may prove to be the habit; and so may one among work of minutes.
    pub fn allowance(&self) -> Allowance {
        let usual = self.usual();
        let longest = self.longest().unwrap_or_default();
        let is_outlier = |usual: &Duration| longest < PAGE_AFTER || *usual < longest / 4;
        let wait = (usual.filter(|it| self.is_settled() && is_outlier(it))).unwrap_or(longest);
        let shortest = self.longest.last();
        let spread = shortest.map_or(Duration::ZERO, |(it, _)| wait.saturating_sub(*it));
        Allowance {
            is_known: usual.is_some(),
            time: wait + (wait + (spread * 2).min(wait)).min(MOST_GRACE),
        }
    }
}

pub fn with_grace(wait: Duration) -> Duration {
    wait.saturating_add(wait.min(MOST_GRACE))
}

/// How a group commits on one topic. An application treats a topic's partitions alike, but not its topics.
#[derive(Clone, Debug)]
pub struct TopicHabits {
    pub topic: TopicName,
    pub stands: Habit,
    /// No commit has come sooner after its first record: a retry topic's delay.
    pub hold: Option<Duration>,
    /// No commit has covered fewer records: a sink's batch size.
    pub smallest_step: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(waits: impl IntoIterator<Item = u64>) -> Habit {
        let (mut habit, mut now) = (Habit::default(), Timestamp::default());
        for wait in waits.into_iter().map(Duration::from_secs) {
            now = now + wait;
            habit.learn(wait, now, PAUSES_MEMORY);
        }
        habit
    }

    #[test]
    fn one_long_wait_teaches_nothing_and_two_are_forgotten_in_time() {
        let usual = |waits: &[&[u64]]| after(waits.concat()).usual().map(|it| it.as_secs());
        assert_eq!(usual(&[&[40]]), None);
        assert_eq!(usual(&[&[5; 9], &[40], &[5]]), Some(5));
        assert_eq!(usual(&[&[5; 9], &[40, 5, 30], &[5; 99]]), Some(40));
        assert_eq!(usual(&[&[5; 9], &[40, 5, 30], &[5; 500]]), Some(5));
    }

    #[test]
    fn work_of_uneven_length_is_seldom_overdue() {
        let mut chance = fastrand::Rng::with_seed(1);
        let is_ever_overdue = |_: &u32| {
            let waits = Vec::from_iter((0..40).map(|_| chance.u64(5..200)));
            (2..waits.len()).any(|next| {
                let allowed = after(waits[..next].iter().copied()).allowance().time;
                Duration::from_secs(waits[next]) > allowed.max(PAGE_AFTER)
            })
        };
        let groups = (0..1_000).filter(is_ever_overdue).count();
        assert!(groups < 100, "{groups} of 1,000");
        assert!(after([118, 43, 35, 35]).allowance().time.as_secs() > 120);
        assert_eq!(after([60; 9]).allowance().time.as_secs(), 120);
    }

    #[test]
    fn a_nightly_job_is_missed_two_hours_after_its_time() {
        assert_eq!(after([86_400; 5]).allowance().time.as_secs(), 26 * 3_600);
    }
}
