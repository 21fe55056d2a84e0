//! The stretch of time that charts, sparklines and heatmaps show.

use std::{ops::Range, time::Duration};

use lagtop_common::model::Timestamp;
use lagtop_watch::lag::{
    GroupView, History, Series, USUAL_LOOKS,
    rebuilt::{self, Points},
};

const NEWEST_LOOK: Duration = Duration::from_secs(USUAL_LOOKS[0] + 2);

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
        self.join(
            history,
            |end, span| history.lag(series, end, span, buckets),
            rebuilt,
            buckets,
        )
    }

    /// The same for the age of a group's oldest unread record, in seconds.
    pub fn sample_age(
        self,
        history: &History,
        group: &GroupView,
        buckets: usize,
    ) -> Vec<Option<f64>> {
        let rebuilt = group.rebuilt.as_ref().map(|rebuilt| &rebuilt.ages);
        self.join(
            history,
            |end, span| history.age(group.series, end, span, buckets),
            rebuilt,
            buckets,
        )
    }

    fn join(
        self,
        history: &History,
        watched: impl Fn(Timestamp, Duration) -> Vec<Option<f64>>,
        rebuilt: Option<&Points>,
        buckets: usize,
    ) -> Vec<Option<f64>> {
        let (end, bucket_ms) = self.aligned(buckets);
        let span = Duration::from_millis(bucket_ms as u64 * buckets.max(1) as u64);
        let mut values = watched(end, span);
        let unwatched = self.unwatched(history, buckets);
        if let Some(points) = rebuilt.filter(|_| unwatched > 0) {
            // The newest look lies a few seconds before the first poll.
            let began = history.start().unwrap_or(self.end);
            let adjoins = points
                .last()
                .is_some_and(|(at, _)| *at < began && began.since(*at) <= NEWEST_LOOK);
            let first_seen = values[unwatched..].iter().take(2).flatten().next();
            let joint = first_seen
                .filter(|_| adjoins)
                .map(|lag| (began, Some(*lag as u64)));
            let points = points.iter().copied().chain(joint).collect();
            let past = rebuilt::sample(&points, end, span, buckets);
            for (value, past) in values.iter_mut().zip(past).take(unwatched + 1) {
                *value = value.or(past);
            }
        }
        values
    }

    /// The time of each bucket, oldest first.
    pub fn periods(self, buckets: usize) -> impl Iterator<Item = Range<Timestamp>> {
        let (end, bucket_ms) = self.aligned(buckets);
        let edge = move |left: usize| end - Duration::from_millis(bucket_ms as u64 * left as u64);
        (0..buckets)
            .rev()
            .map(move |left| edge(left + 1)..edge(left))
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
    fn the_rebuilt_line_meets_the_first_poll_and_keeps_its_gaps() {
        let view = lagtop_watch::testing::traffic::view_after(
            &lagtop_watch::testing::traffic::incidents()[118..],
        );
        let (billing, end) = (view.group("billing").unwrap(), view.taken_at);
        let ago = |seconds| end - Duration::from_secs(seconds);
        let points = vec![
            (ago(50), Some(10)),
            (ago(40), None),
            (ago(30), Some(20)),
            (ago(10), Some(20)),
        ];
        let span = Duration::from_secs(60);
        let values = Window { end, span }.sample(&view.history, billing.series, Some(&points), 60);
        let known: Vec<_> = (0..60).filter(|bucket| values[*bucket].is_some()).collect();
        assert_eq!(known, (30..60).collect::<Vec<_>>());
    }
}
