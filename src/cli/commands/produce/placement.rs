//! Which partition each line goes to, and with what time.

use std::{ops::Range, time::Duration};

use anyhow::{anyhow, bail};
use lagtop_client::{
    cluster::{NewRecord, Partitioner},
    records::{lines::Parsed, origin},
};
use lagtop_common::model::{Timestamp, TopicPartition, TopicSnapshot};

/// So many records without a key take turns one by one. Later ones go in runs, since each run is one request.
const SINGLE_TURNS: usize = 200;
/// A record that is put back must last this long, or half of a shorter retention.
const TIME_TO_READ: Duration = Duration::from_hours(24);

/// As milliseconds these lie in 1970 to 1973, and as seconds after that.
const SECONDS: Range<i64> = 100_000_000..100_000_000_000;
/// As milliseconds this is in the year 5138.
const FIRST_MICROSECONDS: i64 = 100_000_000_000_000;

pub struct Placement<'a> {
    /// Those that `--topic` chose. Never empty.
    partitions: &'a [TopicPartition],
    topic: &'a TopicSnapshot,
    partitioner: Partitioner,
    turns: usize,
    /// Records that were put back with the present time.
    pub restamped: usize,
    /// Other records, whose time is beyond the topic's retention.
    pub expired: usize,
}

pub struct Placed {
    /// The line's.
    pub number: u64,
    /// The place of its partition among those chosen.
    pub index: usize,
    pub record: NewRecord,
}

impl<'a> Placement<'a> {
    pub fn new(
        partitions: &'a [TopicPartition],
        topic: &'a TopicSnapshot,
        partitioner: Partitioner,
    ) -> anyhow::Result<Self> {
        if partitions.is_empty() {
            bail!("the topic has no partitions");
        }
        Ok(Self {
            partitions,
            topic,
            partitioner,
            turns: 0,
            restamped: 0,
            expired: 0,
        })
    }

    /// The numbered lines up to the first that has no place, and why that one has none.
    pub fn place(
        &mut self,
        lines: impl Iterator<Item = (u64, Parsed)>,
    ) -> (Vec<Placed>, anyhow::Result<()>) {
        let (mut placed, mut in_runs, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        for (number, mut line) in lines {
            let index = match self.stamp(&mut line).and_then(|()| self.index_of(&line)) {
                Ok(Some(index)) => index,
                Ok(None) => {
                    in_runs.extend((self.turns >= SINGLE_TURNS).then_some(placed.len()));
                    self.turns += 1;
                    (self.turns - 1) % self.partitions.len()
                }
                Err(why) => {
                    outcome = Err(why.context(format!("line {number}")));
                    break;
                }
            };
            let record = line.record;
            placed.push(Placed {
                number,
                index,
                record,
            });
        }
        // Each partition gets as many as by single turns.
        let mut indexes = Vec::from_iter(in_runs.iter().map(|line| placed[*line].index));
        indexes.sort_unstable();
        for (line, index) in in_runs.into_iter().zip(indexes) {
            placed[line].index = index;
        }
        (placed, outcome)
    }

    /// The partition that the line names in this topic, or else its key's. A record without a key stays with those
    /// of its old partition. `None` if any will do.
    fn index_of(&self, line: &Parsed) -> anyhow::Result<Option<usize>> {
        let (name, count) = (&self.partitions[0].topic, self.partitions.len());
        let asked = line.partition.filter(|_| line.topic.is_none());
        if let Some(number) =
            asked.filter(|number| !(0..self.topic.partitions.len() as i32).contains(number))
        {
            bail!("{name} has no partition {number}");
        }
        let named = asked.or_else(|| line.home_in(name));
        let named = self
            .partitions
            .iter()
            .position(|it| Some(it.partition) == named);
        if named.is_some() || count == 1 {
            return Ok(named.or(Some(0)));
        }
        let old = line.partition.and_then(|old| usize::try_from(old).ok());
        let hashed = self.partitioner.hash(line.record.key.as_deref(), count);
        let advice = "give the line a \"partition\", or name one in --topic";
        let hashed = hashed.map_err(|why| anyhow!("{why}; {advice}"))?;
        Ok(hashed.or(old).map(|index| index % count))
    }

    /// A record that is put back has its original time, unless retention would then take it before it is read.
    fn stamp(&mut self, line: &mut Parsed) -> anyhow::Result<()> {
        let name = self.partitions[0].topic.as_str();
        let is_put_back = line.home_in(name).is_some();
        let record = &mut line.record;
        // A record that was read from a log may have any time, where that cannot make it expire.
        let is_safe_copy = line.offset.is_some() && (is_put_back || self.topic.retention.is_none());
        if !is_safe_copy {
            record.timestamp.map_or(Ok(()), check_unit)?;
        }
        if is_put_back && line.topic.as_deref() != Some(name) && record.timestamp.is_some() {
            record.timestamp = origin::time(&record.headers).or(record.timestamp);
        }
        let time = record.timestamp.filter(|time| *time != NewRecord::NO_TIME);
        let Some((time, retention)) = time.zip(self.topic.retention) else {
            return Ok(());
        };
        let left = retention.saturating_sub(Timestamp::now().since(time));
        if is_put_back && left < TIME_TO_READ.min(retention / 2) {
            origin::restamp(record);
            self.restamped += 1;
        } else if left.is_zero() {
            self.expired += 1;
        }
        Ok(())
    }
}

fn check_unit(Timestamp(count): Timestamp) -> anyhow::Result<()> {
    let why = match count {
        _ if SECONDS.contains(&count) => {
            "looks like seconds, so the record would date from the 1970s and expire"
        }
        FIRST_MICROSECONDS.. => {
            "looks like microseconds or nanoseconds, so the record would never expire"
        }
        ..-1 => "is negative",
        _ => return Ok(()),
    };
    bail!("timestamp: {count} {why}; give milliseconds, or leave it out for the present time")
}
