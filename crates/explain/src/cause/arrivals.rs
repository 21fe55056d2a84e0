//! How records came to some partitions, on a line through their past log ends.

use std::time::Duration;

use lagtop_common::model::Timestamp;
use lagtop_watch::lag::PartitionView;

use super::Case;

pub struct Arrivals {
    /// The sum of the log ends, oldest first. It begins no earlier than the first record.
    points: Vec<(Timestamp, f64)>,
}

impl Arrivals {
    /// `None` unless every row's past is known.
    pub fn of(case: &Case, rows: &[&PartitionView]) -> Option<Self> {
        let (mut lines, mut first_record) = (Vec::new(), case.now());
        for row in rows {
            let (ends, log) = (case.facts.ends.get(&row.partition)?, row.bounds?);
            let ends = &ends[..ends.partition_point(|end| end.at < case.now())];
            let oldest = ends.first()?;
            first_record = first_record.min(match oldest.offset <= log.start {
                true => oldest.next_at.unwrap_or(case.now()),
                false => oldest.at,
            });
            let past = ends.iter().map(|it| (it.at, it.offset.min(log.end) as f64));
            let points = past.chain([(case.now(), log.end as f64)]).collect();
            lines.push((Self { points }, log.start as f64));
        }
        let (shortest, _) = lines.iter().max_by_key(|(line, _)| line.start())?;
        let mut points = Vec::new();
        if first_record > shortest.start() {
            points.push((first_record, lines.iter().map(|(_, start)| start).sum()));
        }
        let times = shortest.times().filter(|time| *time >= first_record);
        let sum = |time| lines.iter().map(|(line, _)| line.end_at(time)).sum();
        points.extend(times.map(|time| (time, sum(time))));
        points.dedup_by_key(|(time, _)| *time);
        (points.len() > 1).then_some(Self { points })
    }

    pub fn start(&self) -> Timestamp {
        self.points[0].0
    }

    /// Those at which the ends are known, oldest first.
    pub fn times(&self) -> impl DoubleEndedIterator<Item = Timestamp> {
        self.points.iter().map(|(time, _)| *time)
    }

    /// The two of them that `time` lies between.
    fn around(&self, time: Timestamp) -> [(Timestamp, f64); 2] {
        let next = self.points.partition_point(|(at, _)| *at < time);
        let next = next.clamp(1, self.points.len() - 1);
        [self.points[next - 1], self.points[next]]
    }

    /// How far apart they are about then.
    pub fn step_at(&self, time: Timestamp) -> Duration {
        let [(from, _), (to, _)] = self.around(time);
        to.since(from)
    }

    pub fn end_at(&self, time: Timestamp) -> f64 {
        let [(from, before), (to, after)] = self.around(time);
        let share = time.since(from).div_duration_f64(to.since(from)).min(1.0);
        before + (after - before) * share
    }

    /// Records a second.
    pub fn rate(&self, from: Timestamp, to: Timestamp) -> Option<f64> {
        let from = from.max(self.start());
        (from < to).then(|| (self.end_at(to) - self.end_at(from)) / to.since(from).as_secs_f64())
    }
}
