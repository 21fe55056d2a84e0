//! Whether a backlog grows: its troughs rise, one after another. A burst is one rise, and then falls.

use std::{ops::RangeInclusive, time::Duration};

use lagtop_common::model::Timestamp;

use super::{Began, Bound, Rates, Thresholds, logs::thin};

const MAX_TROUGHS: usize = 40;
/// A trough is the same as the one before unless it adds this share to the rise.
const NEW_TROUGH: f32 = 0.1;
/// No one step may take more of the time of a rise.
const WIDEST_STEP: f32 = 0.6;
/// Half way through a steady rise, this share of it has been made.
const HALF_WAY: RangeInclusive<f32> = 0.25..=0.8;
/// A rise has ended when the next trough is this many times as late as any before.
const LATE_TROUGH: f32 = 2.5;
/// A rise counts at this many standard deviations of what arrived.
const BEYOND_CHANCE: f32 = 3.0;
/// A fall is more than a lull at this many times the depth and the length of any before.
const REAL_FALL: f32 = 1.5;
/// A group that was found far behind needs only this share of `growing_after`.
const HEAD_START: f32 = 0.25;

/// A level to which the backlog has never fallen since.
#[derive(Clone, Copy, Debug)]
struct Trough {
    backlog: f32,
    /// When it was last there.
    until: Timestamp,
    /// The records that had arrived by then, and those that had been read.
    arrived: f64,
    read: f64,
}

/// The time since the backlog's highest point, and the worst of such times before it.
#[derive(Clone, Copy, Debug, Default)]
struct Fall {
    peak: f32,
    peak_at: Timestamp,
    arrived: f64,
    depth: f32,
    deepest: f32,
    longest: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Trend {
    /// The lowest and oldest first. The last may yet be undercut.
    troughs: Vec<Trough>,
    fall: Fall,
    is_falling: bool,
    first_at: Timestamp,
    samples: u32,
    began: Option<Began>,
}

/// What the commits of one moment left unread.
pub struct Sample {
    pub at: Timestamp,
    pub backlog: f32,
    /// All that has arrived on partitions while they had a backlog.
    pub arrived: f64,
    /// All that has been read of them.
    pub read: f64,
    pub age: Duration,
    /// How much of what it measures may have come after the commits.
    pub blur: Duration,
    /// The usual time from commit to commit.
    pub stand: Duration,
}

impl Trend {
    pub fn add(&mut self, sample: &Sample, thresholds: &Thresholds) {
        let (backlog, until) = (sample.backlog, sample.at);
        if self.samples == 0 {
            self.first_at = until;
        }
        self.samples = self.samples.saturating_add(1);
        let standing = self.troughs.partition_point(|low| low.backlog <= backlog);
        self.troughs.truncate(standing);
        let floor = self.troughs.first().map_or(0.0, |first| first.backlog);
        let is_level = |top: &Trough| backlog - top.backlog <= (top.backlog - floor) * NEW_TROUGH;
        let level = self.troughs.pop_if(|top| is_level(top));
        self.troughs.push(Trough {
            backlog: level.map_or(backlog, |top| top.backlog),
            until,
            arrived: sample.arrived,
            read: sample.read,
        });
        if self.troughs.len() > MAX_TROUGHS {
            thin(&mut self.troughs, until, |trough| trough.until);
        }
        if backlog == 0.0 {
            self.fall = Fall::default();
        }
        self.is_falling = self.fall.add(sample, thresholds);
        if self.began.is_none() {
            self.began = self.proven_start(sample, thresholds);
        } else if self.has_ended(thresholds) {
            self.began = None;
            self.fall = Fall::default();
        }
    }

    /// The longest run of troughs that rose steadily to its end, without the last. It needs two steps.
    fn rise(&self) -> Option<&[Trough]> {
        let (top, standing) = self.troughs.split_last()?;
        let (last, mut widest, mut found) = (standing.last()?, Duration::ZERO, None);
        for (first, pair) in standing.windows(2).enumerate().rev() {
            let (run, span) = (&standing[first..], last.until.since(pair[0].until));
            widest = widest.max(pair[1].until.since(pair[0].until));
            let half_way = share_at(run, pair[0].until + span / 2);
            let is_steady = widest <= span.mul_f32(WIDEST_STEP) && HALF_WAY.contains(&half_way);
            let goes_on = top.until.since(last.until) <= widest.mul_f32(LATE_TROUGH);
            if goes_on && is_steady {
                found = Some(run);
            }
        }
        found
    }

    fn proven_start(&self, sample: &Sample, thresholds: &Thresholds) -> Option<Began> {
        let rise @ [base, next, .., last] = self.rise()? else {
            return None;
        };
        let was_under_way = base.until == self.first_at && base.backlog > 0.0;
        let mut needed = thresholds.growing_after();
        if sample.age >= needed + sample.at.since(self.first_at) {
            needed = needed.mul_f32(HEAD_START);
        }
        // Partitions that commit at different times show one burst as a staircase.
        let span = last.until.since(base.until);
        let is_long = span >= needed.max(sample.stand * 2);
        if !is_long || !is_beyond_noise(rise, sample.blur, thresholds) || self.is_falling {
            return None;
        }
        // Where the line through the troughs meets a level that it left soon before.
        let seconds_a_record =
            last.until.since(next.until).as_secs_f32() / (last.backlog - next.backlog);
        let meets = |level: &Trough| {
            let climb = (next.backlog - level.backlog) * seconds_a_record;
            next.until - Duration::try_from_secs_f32(climb).unwrap_or_default()
        };
        let lower = self
            .troughs
            .iter()
            .take_while(|trough| trough.until < base.until);
        let mut earlier = lower.map(|level| (level.until, meets(level).max(level.until)));
        let earlier = earlier.find(|(left, foot)| {
            foot.since(*left) <= base.until.since(*foot) * 2 && base.until.since(*foot) <= span * 2
        });
        let foot = earlier.map_or(meets(base).max(base.until - span / 3), |(_, foot)| foot);
        Some(Began {
            at: foot,
            bound: if was_under_way {
                Bound::AtLeast
            } else {
                Bound::About
            },
        })
    }

    fn has_ended(&self, thresholds: &Thresholds) -> bool {
        let [.., last, top] = self.troughs[..] else {
            return true;
        };
        let began = self.began.unwrap_or_default().at;
        let steps = self.troughs[..self.troughs.len() - 1].windows(2);
        let widest = steps.map(|pair| pair[1].until.since(pair[0].until.max(began)));
        let patience = widest.max().unwrap_or_default().mul_f32(LATE_TROUGH);
        top.until.since(last.until) > patience.max(thresholds.growing_after())
    }

    /// Since when it has grown, unless it is now being worked off.
    pub fn growth(&self) -> Option<Began> {
        self.began.filter(|_| !self.is_falling)
    }

    pub fn is_at_zero(&self) -> bool {
        self.troughs.last().is_none_or(|top| top.backlog == 0.0)
    }

    pub fn is_falling(&self) -> bool {
        self.is_falling
    }

    /// Whether it may prove to be growing.
    pub fn is_rising(&self, blur: Duration, thresholds: &Thresholds) -> bool {
        let goes_on = || {
            let [before, top] = self.troughs.last_chunk()?;
            let is_fleeting = top.until.since(before.until) < thresholds.growing_after();
            let rise @ [floor, .., last] =
                &self.troughs[..self.troughs.len() - usize::from(is_fleeting)]
            else {
                return None;
            };
            let early = floor.until + top.until.since(floor.until) / 3;
            let since_then = rise.iter().find(|trough| trough.until >= early)?;
            let risen_early = (since_then.backlog - floor.backlog) / (last.backlog - floor.backlog);
            Some(risen_early <= *HALF_WAY.end() && is_beyond_noise(rise, blur, thresholds))
        };
        !self.is_falling && (self.began.is_some() || goes_on() == Some(true))
    }

    /// For how long it has been known, once that takes in a few commits.
    pub fn covers(&self) -> Option<Duration> {
        let last = self.troughs.last().filter(|_| self.samples >= 3)?;
        Some(last.until.since(self.first_at))
    }

    /// Over the later half of the growth.
    pub fn rates(&self) -> Option<Rates> {
        let (began, (_, standing)) = (self.began?.at, self.troughs.split_last()?);
        let (last, earlier) = standing.split_last()?;
        let middle = began + last.until.since(began) / 2;
        let first = earlier.iter().rfind(|trough| trough.until <= middle);
        let first = first.or(earlier.first())?;
        let seconds = last.until.since(first.until).as_secs_f32();
        let read = (last.read - first.read) as f32;
        // A batch shows in the backlog only at the next commit, so what was counted as arriving can be a batch off.
        let arrived = read + last.backlog - first.backlog;
        (seconds > 0.0).then(|| Rates {
            produced: Some(arrived / seconds),
            consumed: Some(read / seconds),
        })
    }
}

/// How much of a run of two or more troughs had been risen at some time within it.
fn share_at(run: &[Trough], time: Timestamp) -> f32 {
    let next = run.partition_point(|trough| trough.until <= time);
    let next = next.clamp(1, run.len() - 1);
    let (base, from, to) = (run[0].backlog, run[next - 1], run[next]);
    let along = time
        .since(from.until)
        .div_duration_f32(to.until.since(from.until));
    (from.backlog - base + (to.backlog - from.backlog) * along)
        / (run[run.len() - 1].backlog - base)
}

/// It must be `min_growth`, or on a quiet topic a tenth of that, and more than chance or the gaps between polls explain.
fn is_beyond_noise(rise: &[Trough], blur: Duration, thresholds: &Thresholds) -> bool {
    let [base, .., last] = rise else { return false };
    let arrived = (last.arrived - base.arrived) as f32;
    let arriving_in =
        |time: Duration| arrived * time.div_duration_f32(last.until.since(base.until));
    let least = thresholds.min_growth as f32;
    let least = arriving_in(thresholds.growing_after()).clamp(least / 10.0, least);
    let risen = last.backlog - base.backlog;
    risen >= least && risen >= arrived.sqrt() * BEYOND_CHANCE && risen >= arriving_in(blur)
}

impl Fall {
    /// Returns whether the backlog has fallen further, and for longer, than it does between two peaks.
    fn add(&mut self, sample: &Sample, thresholds: &Thresholds) -> bool {
        let Sample { at, backlog, .. } = *sample;
        let length = at.since(self.peak_at);
        if backlog >= self.peak {
            if self.depth > 0.0 {
                self.deepest = self.deepest.max(self.depth);
                self.longest = self.longest.max(length);
            }
            self.peak = backlog;
            self.peak_at = at;
            self.arrived = sample.arrived;
            self.depth = 0.0;
            return false;
        }
        self.depth = self.depth.max(self.peak - backlog);
        let in_the_blur =
            (sample.arrived - self.arrived) as f32 * sample.blur.div_duration_f32(length);
        let noise = (self.peak.sqrt() * BEYOND_CHANCE).max(in_the_blur);
        self.peak - backlog > noise.max(self.deepest * REAL_FALL)
            && length > (self.longest.mul_f32(REAL_FALL)).max(thresholds.prompt() / 2)
    }
}
