//! Reads a topic of dead letters up to a fixed end, as one stream with the oldest first.
//!
//! The letters of one source partition may lie in several partitions, and go back in the order in which they came.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    ops::Range,
};

use bytes::Bytes;
use lagtop_client::{
    cluster::{Cluster, Read, ReadBudget},
    records::origin,
};
use lagtop_common::model::{
    Isolation, Offset, Record, RecordKind, Timestamp, TopicPartition, human::exact,
};

use crate::reset::{Error, error::refuse};

/// What all partitions together are asked for at once. Each gives at least one batch.
const READ_BYTES: usize = 16 << 20;
const READ_RECORDS: usize = 40_000;
const PARTITION_BYTES: usize = 4 << 20;
const PARTITIONS_PER_READ: usize = 32;
/// With this much in hand no further partition is read, and the order holds only among those that were.
const MAX_HELD_BYTES: usize = 64 << 20;

struct Cursor {
    partition: TopicPartition,
    unread: Range<Offset>,
    records: VecDeque<Record>,
    held_bytes: usize,
}

/// Connect keeps a record's time, so many share one, and their offsets in the source decide.
type Turn = Reverse<(Option<Timestamp>, Option<Offset>, usize)>;

pub struct Reader<'a> {
    cluster: &'a dyn Cluster,
    cursors: Vec<Cursor>,
    /// The cursors that have records in hand.
    turns: BinaryHeap<Turn>,
    /// Those that have none, and more to read.
    empty: VecDeque<usize>,
    held_bytes: usize,
    offsets: u64,
    /// It ends early once it has read this much.
    pub budget_bytes: usize,
}

impl<'a> Reader<'a> {
    pub fn new(cluster: &'a dyn Cluster, ranges: Vec<(TopicPartition, Range<Offset>)>) -> Self {
        let cursor = |(partition, unread)| Cursor {
            partition,
            unread,
            records: VecDeque::new(),
            held_bytes: 0,
        };
        let cursors = Vec::from_iter(ranges.into_iter().map(cursor));
        let mut reader = Self {
            cluster,
            turns: BinaryHeap::new(),
            empty: (0..cursors.len())
                .filter(|it| !cursors[*it].unread.is_empty())
                .collect(),
            cursors,
            held_bytes: 0,
            offsets: 0,
            budget_bytes: usize::MAX,
        };
        reader.offsets = reader.offsets_left();
        reader
    }

    pub fn offsets_left(&self) -> u64 {
        let left =
            |it: &Cursor| (it.unread.end - it.unread.start).max(0) as u64 + it.records.len() as u64;
        self.cursors.iter().map(left).fold(0, u64::saturating_add)
    }

    pub fn percent(&self) -> u8 {
        (100.0 - 100.0 * self.offsets_left() as f64 / self.offsets.max(1) as f64) as u8
    }

    /// A committed record, and the place of its partition among the ranges.
    pub async fn next(&mut self) -> Result<Option<(usize, Record)>, Error> {
        while !self.empty.is_empty() && self.held_bytes < MAX_HELD_BYTES && self.budget_bytes > 0 {
            self.fill().await?;
        }
        let Some(Reverse((.., index))) = self.turns.pop() else {
            return Ok(None);
        };
        let record = self.cursors[index].records.pop_front();
        self.queue(index);
        Ok(record.map(|record| (index, record)))
    }

    fn queue(&mut self, index: usize) {
        let cursor = &mut self.cursors[index];
        if let Some(next) = cursor.records.front() {
            let source = origin::offset(&next.headers);
            self.turns.push(Reverse((next.timestamp, source, index)));
        } else {
            self.held_bytes -= std::mem::take(&mut cursor.held_bytes);
            self.empty
                .extend((!cursor.unread.is_empty()).then_some(index));
        }
    }

    async fn fill(&mut self) -> Result<(), Error> {
        let (count, asked) = (
            self.cursors.len(),
            self.empty.len().min(PARTITIONS_PER_READ),
        );
        let indexes = Vec::from_iter(self.empty.drain(..asked));
        let read = |index: &usize| Read {
            partition: self.cursors[*index].partition.clone(),
            from: self.cursors[*index].unread.start,
            max_records: (READ_RECORDS / count).max(500),
            max_bytes: (READ_BYTES.min(self.budget_bytes) / count).clamp(16 << 10, PARTITION_BYTES),
            whole_batch: true,
            with_contents: true,
        };
        let reads = Vec::from_iter(indexes.iter().map(read));
        let answers = self.cluster.read(&reads, Isolation::ReadCommitted).await?;
        for (index, answer) in indexes.into_iter().zip(answers) {
            let Cursor {
                partition,
                unread,
                records,
                held_bytes,
            } = &mut self.cursors[index];
            match answer {
                Ok(mut fetched) if fetched.next > unread.start => {
                    (fetched.records)
                        .retain(|it| it.kind == RecordKind::Data && it.offset < unread.end);
                    *held_bytes = fetched.bytes.max(fetched.records.iter().map(size).sum());
                    *records = fetched.records.into();
                    unread.start = fetched.next;
                    self.held_bytes += *held_bytes;
                    self.budget_bytes = self.budget_bytes.saturating_sub(*held_bytes);
                }
                Err(why) if ReadBudget::is_cause_of(&why) => {}
                Err(why) => refuse!("cannot read {partition}: {why}"),
                Ok(_) => refuse!("cannot read {partition} at offset {}", exact(unread.start)),
            }
            self.queue(index);
        }
        Ok(())
    }
}

/// Near enough what it takes in memory.
pub fn size(record: &Record) -> usize {
    let parts = [&record.key, &record.value].into_iter().flatten();
    size_of::<Record>() + record.headers.packed().len() + parts.map(Bytes::len).sum::<usize>()
}
