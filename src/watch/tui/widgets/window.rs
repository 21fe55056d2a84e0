//! The stretch of time that charts, sparklines and heatmaps show.

use std::time::Duration;

use crate::{
    common::model::Timestamp,
    watch::lag::{
        History, Series,
        rebuilt::{self, Points},
    },
};

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub end: Timestamp,
    pub span: Duration,
}

impl Window {
    /// Bucket edges stay at fixed times, so that a picture scrolls instead of shimmering.
    fn aligned(self, buckets: usize) -> (Timestamp, i64) {
        let bucket_ms = (self.span.as_millis() as i64 / buckets.max(1) as i64).max(1);
        let to_edge = (bucket_ms - self.end.0.rem_euclid(bucket_ms)) % bucket_ms;
        (Timestamp(self.end.0.saturating_add(to_edge)), bucket_ms)
    }

    /// The peak lag in each bucket, oldest first. Before watching began, it is the `rebuilt` lag.
    pub fn sample(
        self,
        history: &History,
        series: Series,
        rebuilt: Option<&Points>,
        buckets: usize,
    ) -> Vec<Option<f64>> {
        let (end, bucket_ms) = self.aligned(buckets);
        let span = Duration::from_millis(bucket_ms as u64 * buckets.max(1) as u64);
        let mut values = history.lag(series, end, span, buckets);
        let unwatched = self.unwatched(history, buckets);
        if let Some(points) = rebuilt.filter(|_| unwatched > 0) {
            values[..unwatched]
                .copy_from_slice(&rebuilt::sample(points, end, span, buckets)[..unwatched]);
        }
        values
    }

    /// How many of the oldest buckets lie before watching began.
    pub fn unwatched(self, history: &History, buckets: usize) -> usize {
        let began = history.start().unwrap_or(self.end);
        self.bucket(began, buckets).unwrap_or(0)
    }

    /// The bucket of a moment; `None` if it is older than the window.
    pub fn bucket(self, time: Timestamp, buckets: usize) -> Option<usize> {
        let (end, bucket_ms) = self.aligned(buckets);
        let from_right = end.since(time).as_millis() / bucket_ms as u128;
        buckets.checked_sub(usize::try_from(from_right).ok()?.checked_add(1)?)
    }
}

/// The top of a scale for these values: a round number, and never so low that noise looks like an incident.
pub fn scale_top(values: impl IntoIterator<Item = f64>) -> f64 {
    const LOWEST: f64 = 100.0;
    let peak = values.into_iter().fold(LOWEST, f64::max);
    let decade = 10_f64.powf(peak.log10().floor());
    let mut tops = [1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0]
        .into_iter()
        .map(|step| step * decade);
    tops.find(|top| *top >= peak).unwrap_or(decade * 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_moment_is_at_the_right() {
        let window = Window {
            end: Timestamp(100_500),
            span: Duration::from_secs(60),
        };
        let bucket = |millis| window.bucket(Timestamp(millis), 60);
        assert_eq!(
            [100_500, 99_500, 41_500, 40_500].map(bucket),
            [Some(59), Some(58), Some(0), None]
        );
    }

    #[test]
    fn a_scale_ends_on_a_round_number() {
        assert_eq!(
            [3.0, 100.0, 1_234.0, 8_001.0].map(|peak| scale_top([peak])),
            [100.0, 100.0, 1_500.0, 10_000.0]
        );
    }
}
