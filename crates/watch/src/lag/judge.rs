//! The one fold. It takes sightings, whether from polls, the past or a recording, and learns what is usual.
//!
//! [`rules`](super::rules) turns what it knows into conditions.

use std::time::Duration;

use lagtop_common::model::{Timestamp, TopicName};

use super::{
    Began, Thresholds, Usual,
    attendance::Attendance,
    habit::{Allowance, Habit, PAUSES_MEMORY, PEAKS_MEMORY, TopicHabits},
    leaps::Leaps,
    logs::Arrival,
    partition::{Coverage, IN_FLIGHT_RECORDS, PartitionTrack, Sighting, Wait},
    progress::Step,
    trend::{Sample, Trend},
    verdict::PAGE_AFTER,
};

/// After so many commits that each left one offset, and none that left none, the group commits what it last read.
const LEFT_ONE_TIMES: u8 = 3;
/// A turn takes at most this long, or a long backlog would hide a stall to its end.
const LONGEST_TURN: Duration = Duration::from_mins(15);
/// Waits are level while they stay within one part in so many of themselves.
const LEVEL_SHARE: u32 = 4;
/// A commit may have skipped if it took this share of a backlog, at this many times the fastest pace before.
const ALL_SHARE: f32 = 0.6;
const SKIP_FACTOR: f32 = 5.0;

#[derive(Clone, Debug, Default)]
pub struct Judge {
    pub attendance: Attendance,
    pub trend: Trend,
    pub leaps: Leaps,
    /// The peaks of the group's age.
    pub ages: Habit,
    pub spell: Spell,
    pub late_since: Option<Began>,
    /// The cluster hides the group's past.
    pub is_blind: bool,
    /// How much later than a commit its last sighting may have been.
    pub blur: Duration,
    /// Its connector has been told to stand still, and no stand counts before it was resumed.
    pub is_paused: bool,
    pub excused_until: Timestamp,
    topics: Vec<TopicHabits>,
    /// What an earlier run knew, and when.
    kept: Option<(Usual, Timestamp)>,
    left_one: u8,
    /// For each owner that has committed since the last moment: when, and the arrival of what it finished.
    work: Vec<Option<(Timestamp, Timestamp)>>,
    has_new_backlog: bool,
    arrived: f64,
    read: f64,
}

/// The time since the group last had no backlog, or a level one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spell {
    /// The longest wait that ended in it, up to its latest part.
    peak: Duration,
    /// An outage or a reset lies in it, so it teaches nothing.
    is_tainted: bool,
    /// It is cut into parts, each as long as its waits.
    latest_since: Timestamp,
    latest_peak: Duration,
    previous_peak: Duration,
}

impl Spell {
    pub fn peak(&self) -> Duration {
        self.peak.max(self.latest_peak)
    }
}

impl Judge {
    pub fn follow(&mut self, track: &mut PartitionTrack, seen: &Sighting, thresholds: &Thresholds) {
        let (last_seen, had_commit) = (track.seen_at(), track.progress.offset().is_some());
        let (is_new, had_backlog) = (track.end().is_none(), track.backlog != Some(0));
        let before = (track.progress.advance(0)).zip(track.progress.per_second());
        let moved = track.follow(seen, self.skips(), thresholds);
        if let Coverage::Whole(blur) = seen.coverage {
            self.blur = blur;
        }
        if track.is_dropped {
            return;
        }
        match seen
            .commit
            .filter(|_| seen.is_end_known)
            .map(|at| seen.end.saturating_sub(at))
        {
            Some(..=0) => self.left_one = 0,
            Some(1) if moved.step != Step::Still && !is_new => {
                self.left_one = self.left_one.saturating_add(1);
            }
            _ => {}
        }
        if track.backlog > Some(0) || track.is_queued() {
            self.arrived += moved.arrived as f64;
            if let Step::Advanced(distance) = moved.step {
                self.read += distance as f64;
            }
        }
        if moved.leap != 0 {
            self.leaps.add(seen.at, moved.leap, false);
        }
        let is_slight = track.unread < Some(thresholds.min_growth)
            && track.oldest.is_none_or(Arrival::is_bracketed);
        match moved.step {
            Step::Still => {}
            Step::Jumped if is_new => {}
            // Its first commit, with too little behind it to be taken for a rise.
            Step::Jumped if !had_commit && is_slight => track.backlog = track.unread,
            Step::Jumped => {
                self.trend = Trend::default();
                self.spell.is_tainted |= had_commit;
                track.is_outage = false;
            }
            Step::Advanced(distance) => {
                let (unseen_from, poll) = match seen.coverage {
                    Coverage::Whole(blur) => (seen.at - blur, blur),
                    Coverage::Unread | Coverage::Away => (last_seen, Duration::ZERO),
                };
                if self.attendance.note_advance(seen.at, unseen_from, poll)
                    && distance > IN_FLIGHT_RECORDS
                {
                    self.leaps.add(seen.at, distance as i64, false);
                }
                if let Some(before) = before {
                    self.note_pace(track, seen.at, distance, before);
                }
                // A partition that keeps up tells nothing of the others' backlog.
                let tells = had_backlog || track.backlog != Some(0) || self.trend.is_at_zero();
                self.has_new_backlog |= tells && seen.end_at_commit.is_some();
                self.note_work(track, seen);
                if let Some(wait) = moved.ended {
                    self.learn(track, seen.at, &wait, distance);
                }
                if std::mem::take(&mut track.is_outage) {
                    track.progress.forget_pace();
                }
            }
        }
    }

    /// Notes it if the whole backlog of a service has gone with the first commit after a restart, far faster than
    /// the partition was ever read. `last` and `pace` are of the commits before.
    fn note_pace(
        &mut self,
        track: &mut PartitionTrack,
        at: Timestamp,
        distance: u64,
        (last, pace): (Timestamp, f32),
    ) {
        let restart = self
            .attendance
            .restarted_at()
            .filter(|at| at.since(last) >= PAGE_AFTER);
        let speed = distance as f32 / at.since(restart.unwrap_or(last)).as_secs_f32().max(1.0);
        let is_all = |restart: Timestamp| {
            distance as f32 >= pace * restart.since(last).as_secs_f32() * ALL_SHARE
        };
        if restart.is_some_and(is_all)
            && track.fastest > 0.0
            && speed >= track.fastest * SKIP_FACTOR
            && distance > IN_FLIGHT_RECORDS
        {
            self.leaps.add(at, distance as i64, true);
        }
        track.fastest = track.fastest.max(speed);
    }

    fn learn(&mut self, track: &mut PartitionTrack, at: Timestamp, wait: &Wait, distance: u64) {
        let stand = (wait.stood_since).map(|since| self.attendance.attended(since, at));
        let age = at.since(wait.first.latest).max(stand.unwrap_or_default());
        self.spell.latest_peak = self.spell.latest_peak.max(age);
        self.spell.is_tainted |= track.is_outage;
        let habits = self.topic_mut(&track.partition.topic);
        if wait.first.is_bracketed() {
            let held = at.since(wait.first.at);
            habits.hold = Some(habits.hold.map_or(held, |hold| hold.min(held)));
        }
        habits.smallest_step = Some(habits.smallest_step.map_or(distance, |it| it.min(distance)));
        let last_outage = track.last_outage.take();
        let Some(stand) = stand else { return };
        if !track.is_outage || habits.stands.usual().is_none() {
            return habits.stands.learn(stand, at, PAUSES_MEMORY);
        }
        // Outages are not learnt, however many. But two with no prompt commit between them are a new way to commit.
        let is_cleared = (track.oldest).is_none_or(|next| at.since(next.at) <= stand / 2);
        match last_outage.filter(|_| is_cleared) {
            Some(last) => {
                habits.stands.learn(last, at - stand, PAUSES_MEMORY);
                habits.stands.learn(stand, at, PAUSES_MEMORY);
            }
            None => track.last_outage = is_cleared.then_some(stand),
        }
    }

    fn note_work(&mut self, track: &PartitionTrack, seen: &Sighting) {
        let Some(finished) = seen.commit.and_then(|commit| seen.ends.arrival(commit - 1)) else {
            return;
        };
        let owner = track.owner.map_or(0, |owner| owner as usize + 1);
        self.work.resize(self.work.len().max(owner + 1), None);
        let earlier = self.work[owner].map_or(finished.at, |(_, arrival)| arrival);
        self.work[owner] = Some((seen.at, finished.at.min(earlier)));
    }

    /// A consumer works through all that it fetched from one partition before it takes the next, so an overloaded one
    /// leaves its other partitions standing for minutes. Once it reads newer records, it has passed them over.
    pub fn mark_queued(&mut self, tracks: &mut [PartitionTrack]) {
        for track in tracks.iter_mut().filter(|_| !self.work.is_empty()) {
            let owner = track.owner.map_or(0, |owner| owner as usize + 1);
            if let Some(Some((at, finished))) = self.work.get(owner)
                && let Some(since) = track.waiting_since()
                && (*finished..*at).contains(&since.at)
                && !track.is_behind_transaction
            {
                track.queued_until = (since.at + LONGEST_TURN).min(*at);
            }
        }
        self.work.clear();
    }

    /// Takes the group's backlog and age at a moment, after the partitions have been judged.
    pub fn follow_backlog(
        &mut self,
        at: Timestamp,
        backlog: Option<u64>,
        age: Option<Duration>,
        thresholds: &Thresholds,
    ) {
        let is_news = std::mem::take(&mut self.has_new_backlog) || age.is_none();
        let Some(backlog) = backlog.filter(|_| is_news).map(|records| records as f32) else {
            return;
        };
        let sample = Sample {
            at,
            backlog,
            arrived: self.arrived,
            read: self.read,
            age: age.unwrap_or_default(),
            blur: self.noise(thresholds),
            stand: self.usual_stand().unwrap_or_default(),
        };
        self.trend.add(&sample, thresholds);
        let (spell, peak) = (self.spell, self.spell.peak());
        if backlog > 0.0
            && at.since(spell.latest_since) < spell.latest_peak.max(thresholds.prompt())
        {
            return;
        }
        let is_level =
            spell.latest_peak.abs_diff(spell.previous_peak) <= spell.latest_peak / LEVEL_SHARE;
        let is_over = backlog == 0.0 || (is_level && self.is_level(thresholds));
        if is_over && !spell.is_tainted && !peak.is_zero() {
            self.ages.learn(peak, at, PEAKS_MEMORY);
        }
        self.spell = Spell {
            peak: if is_over { Duration::ZERO } else { peak },
            is_tainted: spell.is_tainted && !is_over,
            latest_since: at,
            latest_peak: Duration::ZERO,
            previous_peak: spell.latest_peak,
        };
    }

    /// Whether its backlog neither rises nor falls, as far as is known.
    pub fn is_level(&self, thresholds: &Thresholds) -> bool {
        !self.trend.is_falling() && !self.is_rising(thresholds)
    }

    /// A rise by what arrives in this time may be only the beat of polls and commits.
    fn noise(&self, thresholds: &Thresholds) -> Duration {
        self.blur.max(thresholds.prompt() / 7)
    }

    pub fn is_rising(&self, thresholds: &Thresholds) -> bool {
        self.trend.is_rising(self.noise(thresholds), thresholds)
    }

    /// How many offsets beyond its commits the group has read.
    pub fn skips(&self) -> i64 {
        i64::from(self.left_one >= LEFT_ONE_TIMES)
    }

    pub fn topic(&self, name: &TopicName) -> Option<&TopicHabits> {
        let place = self
            .topics
            .binary_search_by(|habits| habits.topic.cmp(name));
        place.ok().map(|place| &self.topics[place])
    }

    fn topic_mut(&mut self, name: &TopicName) -> &mut TopicHabits {
        let place = self
            .topics
            .binary_search_by(|habits| habits.topic.cmp(name));
        let place = place.unwrap_or_else(|place| {
            let habits = TopicHabits {
                topic: name.clone(),
                stands: self.kept_stands(),
                hold: None,
                smallest_step: None,
            };
            self.topics.insert(place, habits);
            place
        });
        &mut self.topics[place]
    }

    fn kept_stands(&self) -> Habit {
        let mut stands = Habit::default();
        if let Some((usual, at)) = self.kept {
            stands.resume(usual.stand, at);
        }
        stands
    }

    /// How long a commit may stand on a topic. One without a habit of its own has the group's longest.
    pub fn allowance(&self, name: &TopicName) -> Allowance {
        let own = self.topic(name).map(|habits| habits.stands.allowance());
        own.filter(|own| own.is_known).unwrap_or_else(|| {
            let all = self.topics.iter().map(|habits| habits.stands.allowance());
            let others = all.max().unwrap_or_else(|| self.kept_stands().allowance());
            Allowance {
                time: others.time.max(own.unwrap_or_default().time),
                ..others
            }
        })
    }

    pub fn usual_stand(&self) -> Option<Duration> {
        let stands = self
            .topics
            .iter()
            .filter_map(|habits| habits.stands.usual());
        stands
            .max()
            .or(self.kept.and_then(|(usual, _)| usual.stand))
    }

    pub fn usual(&self) -> Usual {
        let (absence, stand) = (self.attendance.allowance(), self.usual_stand());
        let age = self.ages.usual();
        // With nothing known of a backlog, the time between its commits is all that records waited.
        let is_told = age.is_some() || (self.trend.covers().is_none() && !absence.is_known);
        Usual {
            age: age.max(stand).filter(|_| is_told),
            stand,
            absence: (self.attendance.waits.usual())
                .or(self.attendance.waits.longest())
                .filter(|_| absence.is_known),
        }
    }

    /// One that knows only what an earlier run kept, for a replay of the past.
    pub fn afresh(&self) -> Self {
        let mut fresh = Self::default();
        if let Some((usual, at)) = self.kept {
            fresh.resume(usual, at);
        }
        fresh
    }

    /// Keeps what the `watched` one knows, and a replay without log ends or of sampled commits cannot.
    pub fn take_over(&mut self, watched: Self) {
        for known in watched.topics {
            let habits = self.topic_mut(&known.topic);
            if habits.stands.usual().is_none() && known.stands.usual().is_some() {
                *habits = known;
            }
        }
        if self.trend.growth().is_none() && watched.trend.growth().is_some() {
            self.trend = watched.trend;
            (self.arrived, self.read) = (watched.arrived, watched.read);
        }
    }

    /// Goes on from what was `usual` when lagtop last watched.
    pub fn resume(&mut self, usual: Usual, at: Timestamp) {
        self.kept = Some((usual, at));
        self.ages.resume(usual.age, at);
        self.attendance.waits.resume(usual.absence, at);
        for habits in &mut self.topics {
            habits.stands.resume(usual.stand, at);
        }
    }
}
