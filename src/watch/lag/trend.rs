//! Whether a backlog keeps rising, over any stretch from `growing_after` to an hour.
//!
//! Lag is a sawtooth, so the trend follows the backlog: what was still unread just after each commit. A poll
//! shows that only within bounds, and a rise counts only where the bounds prove it. A slow poll therefore
//! delays a verdict, but cannot fake one.

use std::time::Duration;

pub use super::sample::Sample;
use super::{
    Began, Bound, Rates, Thresholds,
    logs::thin,
    sample::{DEVIATIONS, unrest},
};
use crate::common::model::Timestamp;

const LONGEST_STRETCH: Duration = Duration::from_hours(1);
const MAX_SAMPLES: usize = 32;
/// The backlog must rise in each of this many parts of a stretch, which after a burst it does not.
const PARTS: usize = 4;
/// A stretch is short below this many times `growing_after`.
const SHORT_STRETCH: f32 = 3.0;
/// A first part that rises this many times faster than the rest holds a step up, which proves nothing.
const STEP_FACTOR: f32 = 3.0;
/// A part must rise at this share of the whole stretch's pace.
const FAIR_SHARE: f32 = 0.25;
/// On a quiet topic this share of `min_growth` counts, if it is `growing_after` worth of records.
const QUIET_SHARE: f32 = 0.1;
/// A rise must be worth this share of `growing_after` in traffic: uneven traffic alone moves a backlog by less.
const DELAY_SHARE: f32 = 1.0 / 15.0;
/// A group that was far behind when first seen has shown its trouble already, and needs this share of the time.
const HEAD_START_SHARE: f32 = 0.3;
/// A backlog that grows by this share of what arrives is not steady, even before its trend is known.
const PLAIN_DEFICIT: f32 = 0.15;
/// So many more commits must leave no backlog to end a rise.
const DOUBTS: usize = 2;
/// A rise is over when the backlog is proven to grow at less than this share of its pace.
const ENDED_SHARE: f32 = 0.5;

#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub began: Began,
    /// Over the stretch that last proved it, which is long enough to show the difference.
    pub rates: Rates,
    pace: f32,
    /// The variance that each second adds to the backlog.
    unrest: f32,
}

#[derive(Clone, Debug, Default)]
pub struct Trend {
    /// Oldest first, and only since the backlog was last gone. Older ones are kept further apart.
    samples: Vec<Sample>,
    /// Boxed, being rare.
    growth: Option<Box<Growth>>,
    /// The samples reach back to a time when the backlog was not rising.
    saw_beginning: bool,
    has_head_start: bool,
}

impl Trend {
    /// The backlog is gone, or what came before says nothing about what follows.
    pub fn restart(&mut self) {
        self.samples.clear();
        self.samples.shrink_to(1);
        (self.growth, self.saw_beginning, self.has_head_start) = (None, true, false);
    }

    /// Says that the oldest unread record has waited long already. It counts only before the first sample.
    pub fn give_head_start(&mut self) {
        self.has_head_start |= self.samples.is_empty() && !self.saw_beginning;
    }

    pub fn add(&mut self, sample: Sample, thresholds: &Thresholds) {
        let went_back = self.latest().is_some_and(|it| it.commit > sample.commit);
        // While it grows, one commit that proves no backlog may just have come right after a poll.
        let doubts = if self.growth.is_some() { DOUBTS } else { 0 };
        let was_gone = self
            .samples
            .iter()
            .rev()
            .take(doubts)
            .all(|it| it.least <= 0.0);
        let has_halved = self.latest().is_some_and(|it| sample.most < it.least / 2.0);
        if went_back || (sample.least <= 0.0 && (was_gone || has_halved)) {
            self.restart();
        }
        let is_old = |older: &Sample| sample.at.since(older.at) > LONGEST_STRETCH;
        let old = self.samples.partition_point(is_old).saturating_sub(1);
        self.samples.drain(..old);
        if self.samples.len() >= MAX_SAMPLES {
            thin(&mut self.samples, sample.at, |sample| sample.at);
        }
        self.samples
            .reserve_exact(usize::from(self.samples.is_empty()));
        self.samples.push(sample);

        if let Some(from) = self.levelled_off(thresholds) {
            self.samples.drain(..from);
            (self.growth, self.saw_beginning, self.has_head_start) = (None, true, false);
        }
        if let Some(mut growth) = self.proven_growth(thresholds) {
            growth.began = self.growth().map_or(growth.began, |known| known.began);
            self.growth = Some(Box::new(growth));
        }
    }

    /// Takes samples from the cluster's past, oldest first. They must reach the time when watching began.
    pub fn recall(&mut self, mut samples: Vec<Sample>, thresholds: &Thresholds) {
        if samples.is_empty()
            || self
                .growth()
                .is_some_and(|it| it.began.bound == Bound::About)
        {
            return;
        }
        samples.extend(&self.samples);
        samples.sort_by_key(|sample| sample.at);
        let mut all = Self::default();
        samples.into_iter().for_each(|it| all.add(it, thresholds));
        // The whole rise dates its start better than its first few samples did.
        let dated = all
            .proven_growth(thresholds)
            .filter(|it| it.began.bound == Bound::About);
        if let Some((growth, dated)) = all.growth.as_mut().zip(dated) {
            growth.began = dated.began;
        }
        if all.growth.is_some() || self.growth.is_none() {
            all.has_head_start = self.has_head_start && !all.saw_beginning;
            *self = all;
        }
    }

    fn proven_growth(&self, thresholds: &Thresholds) -> Option<Growth> {
        let mut starts = 0..self.samples.len().saturating_sub(PARTS);
        starts.find_map(|from| self.growth_from(from, thresholds))
    }

    fn growth_from(&self, from: usize, thresholds: &Thresholds) -> Option<Growth> {
        let stretch = &self.samples[from..];
        let (first, last) = (stretch.first()?, stretch.last()?);
        let (seconds, arrived) = (last.seconds_since(first), last.arrived_since(first));
        let growing_after = thresholds.growing_after.as_secs_f32();
        let needed = match self.has_head_start && from == 0 {
            true => growing_after * HEAD_START_SHARE,
            false => growing_after,
        };
        let min_growth = thresholds.min_growth as f32;
        let traffic = arrived / seconds;
        let on_a_quiet_topic = (traffic * growing_after).max(min_growth * QUIET_SHARE);
        let least_rise =
            (min_growth.min(on_a_quiet_topic)).max(traffic * growing_after * DELAY_SHARE);
        if seconds < needed || last.rise_since(first)? < least_rise {
            return None;
        }
        let marks: [&Sample; PARTS + 1] = std::array::from_fn(|part| {
            let due = first.at + last.at.since(first.at) * part as u32 / PARTS as u32;
            let nearest = stretch.iter().min_by_key(|it| it.at.0.abs_diff(due.0));
            nearest.unwrap_or(last)
        });
        let fair_pace = last.pace_since(first) * FAIR_SHARE;
        // The pace between a sample and itself is not a number, and fails too.
        // Where partitions are read in turns the backlog lurches, but its oldest record ages steadily.
        let rises = |pair: &[&Sample]| {
            let aged = pair[0].age.zip(pair[1].age).map(|(then, now)| now - then);
            pair[1].pace_since(pair[0]) > fair_pace
                || aged > Some(pair[1].seconds_since(pair[0]).max(growing_after) * FAIR_SHARE)
        };
        // In a short stretch, one step up and some luck would pass that, so the bounds must prove each half.
        let middle = marks[PARTS / 2];
        let may_be_a_step = seconds < growing_after * SHORT_STRETCH
            && (middle.least <= first.most || last.least <= middle.most);
        if !marks.windows(2).all(rises) || may_be_a_step {
            return None;
        }
        // The first part may hold the calm before, or one step up, so the others must show it by themselves.
        let (pace, later_seconds) = (last.pace_since(marks[1]), last.seconds_since(marks[1]));
        let later_rise = pace * later_seconds;
        let may_be_blur =
            last.least <= marks[1].most && later_rise < traffic * growing_after * DELAY_SHARE * 2.0;
        let is_a_step = marks[1].pace_since(first) > pace * STEP_FACTOR;
        let unrest = unrest(&stretch[stretch.partition_point(|it| it.at < marks[1].at)..]);
        // A consumer that waits on purpose has more to read when more arrives, but is no later for that.
        let later_by = marks[1]
            .age
            .zip(last.age)
            .map(|(then, now)| (now - then).abs());
        let may_be_chance = later_rise < DEVIATIONS * (unrest.max(traffic) * later_seconds).sqrt()
            || later_by.is_some_and(|later_by| later_by < later_rise / traffic * ENDED_SHARE);
        let ages_throughout = pace > 0.0
            && (stretch[1..].array_windows()).all(|[a, b]| lurches_later(a, b, thresholds));
        if (is_a_step || may_be_blur || may_be_chance) && !ages_throughout {
            return None;
        }
        let rose =
            |pair: &&[Sample]| pair[0].least <= 0.0 || pair[1].rise_since(&pair[0]).is_some();
        let foot = from
            - self.samples[..=from]
                .windows(2)
                .rev()
                .take_while(rose)
                .count();
        let (is_first, foot) = (foot == 0, &self.samples[foot]);
        let level = if foot.least > 0.0 { foot.middle() } else { 0.0 };
        let back = Duration::try_from_secs_f32((marks[1].middle() - level) / pace).ok()?;
        let was_under_way = |at: Timestamp| {
            (self.has_head_start && from == 0) || at.since(foot.at) < back / PARTS as u32
        };
        let began = match marks[1].at - back {
            at if is_first && !self.saw_beginning && was_under_way(at) => Began::at_least(foot.at),
            at => Began {
                at,
                bound: Bound::About,
            },
        };
        let rates = Rates {
            produced: Some(last.arrived_since(marks[1]) / later_seconds),
            consumed: Some(last.read_since(marks[1]) / later_seconds),
        };
        Some(Growth {
            began,
            rates,
            pace,
            unrest,
        })
    }

    /// The latest sample since which the backlog is proven to have stopped growing.
    fn levelled_off(&self, thresholds: &Thresholds) -> Option<usize> {
        let (&Growth { pace, unrest, .. }, last) = (self.growth()?, self.latest()?);
        if self.is_lurching_later(thresholds) {
            return None;
        }
        self.samples.iter().rposition(|earlier| {
            let variance = last
                .arrived_since(earlier)
                .max(unrest * last.seconds_since(earlier));
            let traffic = last.arrived_since(earlier) / last.seconds_since(earlier);
            let unevenness = traffic * thresholds.growing_after.as_secs_f32() * DELAY_SHARE;
            let chance = (DEVIATIONS * variance.sqrt()).max(unevenness);
            let at_most = last.most - earlier.least + chance;
            last.at.since(earlier.at) >= thresholds.growing_after / 2
                && at_most < pace * ENDED_SHARE * last.seconds_since(earlier)
                && self.growth().is_some_and(|it| earlier.at >= it.began.at)
        })
    }

    /// Whether the backlog has risen of late, if not yet for long enough to rule out a burst.
    pub fn is_rising(&self, thresholds: &Thresholds) -> bool {
        let [.., before, last] = &self.samples[..] else {
            return false;
        };
        let is_recent = |it: &&Sample| last.at.since(it.at) <= thresholds.growing_after;
        let mut recent = self.samples.iter().filter(is_recent).chain([before]);
        let has_risen = last.most >= before.least
            && recent.any(|it| last.rise_since(it) > Some(last.arrived_since(it) * PLAIN_DEFICIT));
        // Across an outage, a backlog that is being drained is still higher than it was.
        let has_fallen = (self.samples.iter().filter(is_recent)).any(|it| it.least > last.most);
        let is_creeping = !has_fallen && self.is_creeping(thresholds);
        has_risen || is_creeping || self.is_lurching_later(thresholds)
    }

    /// Whether it has risen for minutes, and still does, if too faintly for the bounds to prove.
    fn is_creeping(&self, thresholds: &Thresholds) -> bool {
        let [first, .., last] = &self.samples[..] else {
            return false;
        };
        let (span, pace) = (last.at.since(first.at), last.pace_since(first));
        let halfway = (self.samples.iter()).rfind(|it| last.at.since(it.at) >= span / 2);
        span >= thresholds.growing_after.mul_f32(SHORT_STRETCH)
            && last.rise_since(first).is_some()
            && halfway.is_some_and(|it| {
                last.pace_since(it) > pace * ENDED_SHARE
                    && last.middle() - it.middle() > DEVIATIONS * last.arrived_since(it).sqrt()
            })
    }

    /// Whether the latest commit left older records than the one before, and not far fewer than any did.
    fn is_lurching_later(&self, thresholds: &Thresholds) -> bool {
        matches!(&self.samples[..], [.., before, last] if lurches_later(before, last, thresholds)
            && self.samples.iter().all(|it| last.most >= it.least * ENDED_SHARE))
    }

    /// Whether it has seen enough turns of this length to have shown a rise.
    pub fn covers_turns(&self, turn: Duration) -> bool {
        matches!(&self.samples[..], [first, .., last] if last.at.since(first.at) >= turn * PARTS as u32)
    }

    pub fn latest(&self) -> Option<&Sample> {
        self.samples.last()
    }

    pub fn growth(&self) -> Option<&Growth> {
        self.growth.as_deref()
    }
}

/// Between commits that are far apart, a backlog may swing by half, as where Kafka Streams moves it from one topic
/// to the next. The age of its oldest record does not.
fn lurches_later(earlier: &Sample, later: &Sample, thresholds: &Thresholds) -> bool {
    let aged = earlier.age.zip(later.age).map(|(then, now)| now - then);
    later.at.since(earlier.at) >= thresholds.growing_after / 2
        && aged > Some(later.seconds_since(earlier) * FAIR_SHARE)
}
