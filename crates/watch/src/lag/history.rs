//! A day of lag in bounded memory.
//!
//! Each poll is one immutable frame with a cell for every group and partition, so a view shares the
//! history without copying it. Older frames are merged into coarser ones, keeping the peak.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use lagtop_common::model::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Bound, GroupView};

/// The time that each tier spans.
const TIER_SPANS: [Duration; 3] = [
    Duration::from_mins(5),
    Duration::from_hours(1),
    Duration::from_hours(24),
];

/// How many frames each tier keeps. The more partitions, the fewer, which bounds the memory.
const fn frames_kept(partitions: usize) -> [u32; 3] {
    match partitions {
        0..=2_000 => [600, 180, 180],
        2_001..=40_000 => [150, 90, 90],
        _ => [50, 40, 48],
    }
}

/// Names the lag of one group or partition in a [`History`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Series {
    pub(super) slot: u32,
    pub(super) of_group: bool,
    /// Slots are reused, so frames from before this time belong to someone else.
    pub(super) since: Timestamp,
}

/// The cells of one poll. Zero is unknown, and a higher value has a higher cell.
pub(super) struct Sample {
    /// It stands for the time after `from`, up to and including `to`.
    from: Timestamp,
    to: Timestamp,
    /// The bits of an `f32`, plus one.
    groups: Vec<u32>,
    /// A logarithmic scale, within 5%: enough for a heatmap, at a byte per cell.
    partitions: Vec<u8>,
    /// Of each group, in tenths of a second, on the same scale.
    ages: Vec<u8>,
}

/// The peaks of one or more samples.
#[derive(Clone, Debug, Default)]
struct Frame {
    from: Timestamp,
    to: Timestamp,
    groups: Cells<u32>,
    partitions: Cells<u8>,
    ages: Cells<u8>,
}

/// In chunks, which a frame shares with the one before where it can: most groups of a large cluster are at rest.
#[derive(Clone, Debug, Default)]
struct Cells<T>(Vec<Arc<[T; CHUNK]>>);

const CHUNK: usize = 128;

impl<T: Copy + Default + Ord> Cells<T> {
    fn get(&self, slot: u32) -> Option<T> {
        let slot = slot as usize;
        Some(self.0.get(slot / CHUNK)?[slot % CHUNK])
    }

    fn raise(&mut self, to: &[T], before: Option<&Self>) {
        self.0
            .reserve_exact(to.len().div_ceil(CHUNK).saturating_sub(self.0.len()));
        for (index, cells) in to.chunks(CHUNK).enumerate() {
            let own = self.0.get(index);
            let mut peaks = own.map_or([T::default(); CHUNK], |own| **own);
            for (peak, cell) in peaks.iter_mut().zip(cells) {
                *peak = (*peak).max(*cell);
            }
            let mut known = own.into_iter().chain(before.and_then(|it| it.0.get(index)));
            let same = known.find(|known| ***known == peaks).cloned();
            let chunk = same.unwrap_or_else(|| Arc::new(peaks));
            match self.0.get_mut(index) {
                Some(own) => *own = chunk,
                None => self.0.push(chunk),
            }
        }
    }
}

const STEPS_PER_DOUBLING: f64 = 7.0;

fn to_step(value: f64) -> u8 {
    (((value + 1.0).log2() * STEPS_PER_DOUBLING).round() + 1.0) as u8
}

fn from_step(step: u8) -> Option<f64> {
    Some(((f64::from(step.checked_sub(1)?) / STEPS_PER_DOUBLING).exp2() - 1.0).round())
}

impl Sample {
    pub(super) fn new(from: Timestamp, to: Timestamp, groups: usize, partitions: usize) -> Self {
        Self {
            from,
            to,
            groups: vec![0; groups],
            partitions: vec![0; partitions],
            ages: vec![0; groups],
        }
    }

    /// Notes the lag of the group and of each of its rows.
    pub(super) fn add(&mut self, group: &GroupView) {
        let rows = (group.partitions.iter()).map(|row| (row.series, row.lag.records()));
        for (series, lag) in rows.chain([(group.series, group.total.lag)]) {
            if let Some(lag) = lag {
                self.set(series, lag);
            }
        }
        if let Some(age) = group.age.filter(|age| age.bound() != Bound::AtMost) {
            self.ages[group.series.slot as usize] = to_step(age.duration().as_secs_f64() * 10.0);
        }
    }

    /// A partition first seen in this poll may lie past the end. Groups have their slots before the sample is made.
    fn set(&mut self, series: Series, lag: u64) {
        let slot = series.slot as usize;
        if series.of_group {
            self.groups[slot] = (lag as f32).to_bits() + 1;
        } else {
            self.partitions
                .resize(self.partitions.len().max(slot + 1), 0);
            self.partitions[slot] = to_step(lag as f64);
        }
    }
}

impl Frame {
    fn lag(&self, series: Series) -> Option<f64> {
        if series.of_group {
            let bits = self.groups.get(series.slot)?.checked_sub(1)?;
            Some(f32::from_bits(bits).into())
        } else {
            from_step(self.partitions.get(series.slot)?)
        }
    }

    fn absorb(&mut self, sample: &Sample, before: Option<&Self>) {
        self.to = sample.to;
        (self.groups).raise(&sample.groups, before.map(|it| &it.groups));
        (self.partitions).raise(&sample.partitions, before.map(|it| &it.partitions));
        self.ages.raise(&sample.ages, before.map(|it| &it.ages));
    }
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// Finest first; within a tier, oldest first.
    tiers: [VecDeque<Arc<Frame>>; 3],
}

impl History {
    /// How long a freed slot must rest, so that no merged frame mixes two series.
    pub(super) const SLOT_REST: Duration = Duration::from_hours(1);

    pub(super) fn push(&mut self, sample: &Sample) {
        let tiers = TIER_SPANS
            .into_iter()
            .zip(frames_kept(sample.partitions.len()));
        for (frames, (span, kept)) in self.tiers.iter_mut().zip(tiers) {
            // A tenth of slack, or polls that come a moment early would be merged in pairs.
            let is_full = |last: &Frame| last.to.since(last.from) >= span / kept * 9 / 10;
            let adjoins = |last: &Frame| sample.from.since(last.to) < span / kept / 2;
            let open = frames.pop_back_if(|last| adjoins(last) && !is_full(last));
            let mut frame = open.map(Arc::unwrap_or_clone).unwrap_or(Frame {
                from: sample.from,
                ..Frame::default()
            });
            frame.absorb(sample, frames.back().map(|before| &**before));
            frames.push_back(Arc::new(frame));
            // An eighth more makes up for the slack.
            frames.drain(..frames.len().saturating_sub((kept + kept / 8) as usize));
        }
    }

    /// The peak lag in each of `buckets` equal parts of the `span` that ends at `end`, oldest first.
    /// `None` is a gap: nothing was known then.
    pub fn lag(
        &self,
        series: Series,
        end: Timestamp,
        span: Duration,
        buckets: usize,
    ) -> Vec<Option<f64>> {
        self.peaks(series, end, span, buckets, |frame| frame.lag(series))
    }

    /// The same for a group's age, in seconds.
    pub fn age(
        &self,
        group: Series,
        end: Timestamp,
        span: Duration,
        buckets: usize,
    ) -> Vec<Option<f64>> {
        let seconds = |frame: &Frame| Some(from_step(frame.ages.get(group.slot)?)? / 10.0);
        self.peaks(group, end, span, buckets, seconds)
    }

    fn peaks(
        &self,
        series: Series,
        end: Timestamp,
        span: Duration,
        buckets: usize,
        value: impl Fn(&Frame) -> Option<f64>,
    ) -> Vec<Option<f64>> {
        let mut peaks = vec![None::<f64>; buckets];
        let start = end - span;
        let position =
            |time: Timestamp| time.since(start).as_secs_f64() / span.as_secs_f64() * buckets as f64;
        let mut uncovered_until = end;
        for frames in &self.tiers {
            for frame in frames
                .iter()
                .rev()
                .take_while(|frame| frame.to > start && frame.to >= series.since)
            {
                let Some(lag) = value(frame).filter(|_| frame.from < uncovered_until) else {
                    continue;
                };
                let last = (position(frame.to.min(uncovered_until)).ceil() as usize).min(buckets);
                let first = (position(frame.from).round() as usize).min(last.saturating_sub(1));
                for peak in &mut peaks[first..last] {
                    *peak = Some(peak.map_or(lag, |peak| peak.max(lag)));
                }
            }
            uncovered_until = frames
                .front()
                .map_or(uncovered_until, |oldest| oldest.from.min(uncovered_until));
        }
        peaks
    }

    /// When the oldest frame begins.
    pub fn start(&self) -> Option<Timestamp> {
        self.tiers
            .iter()
            .filter_map(|frames| frames.front())
            .map(|frame| frame.from)
            .min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_stays_in_view_in_a_fixed_number_of_frames() {
        const POLL: Duration = Duration::from_secs(2);
        let series = Series {
            of_group: true,
            ..Series::default()
        };
        let (mut history, mut now) = (History::default(), Timestamp(0));
        let mut frames_after_a_day = || {
            for poll in 0..43_200 {
                let mut sample = Sample::new(now, now + POLL, 1, 0);
                sample.set(series, if poll == 100 { 9_000 } else { 10 });
                history.push(&sample);
                now = now + POLL;
            }
            history.tiers.iter().map(VecDeque::len).sum::<usize>()
        };
        let counts = [(); 3].map(|()| frames_after_a_day());
        assert_eq!(counts[1], counts[2]);

        let day: Option<Vec<f64>> = history
            .lag(series, now, TIER_SPANS[2], 24)
            .into_iter()
            .collect();
        assert_eq!(day.unwrap(), [&[9_000.0][..], &[10.0; 23]].concat());
    }

    #[test]
    fn frames_share_the_cells_that_have_not_changed() {
        let (mut history, mut now) = (History::default(), Timestamp(0));
        let [resting, moving] = [0, CHUNK as u32].map(|slot| Series {
            slot,
            ..Series::default()
        });
        for lag in [1, 3, 0] {
            let mut sample = Sample::new(now, now + Duration::from_mins(1), 0, CHUNK * 2);
            sample.set(resting, 1);
            sample.set(moving, lag);
            history.push(&sample);
            now = sample.to;
        }
        let lags = |series| history.lag(series, now, Duration::from_mins(3), 3);
        assert_eq!(lags(resting), [Some(1.0); 3]);
        assert_eq!(lags(moving), [1.0, 3.0, 0.0].map(Some));
        let newest = &history.tiers[0][2].partitions.0;
        assert_eq!(Vec::from_iter(newest.iter().map(Arc::strong_count)), [3, 1]);
    }
}
