//! Finds logs that end in transaction markers and aborted records, which no consumer ever commits past.
//!
//! One tiny read of the last offset rules out nearly every partition. The rest are read back from the end,
//! one commit at a time, until a real record turns up.

use std::collections::HashMap;

use super::{LARGEST_BATCH_BYTES, Reader, unread::Unread};
use crate::{
    common::model::{Bounds, Isolation, Offset, RecordKind, TopicId, TopicPartition},
    watch::cluster::{Fetched, Read},
};

/// A commit further than this from the log end is taken to have real records ahead of it.
const TAIL_OFFSETS: Offset = 10_000;
/// A marker's batch is 78 bytes, so this much shows a run of them and little else.
const MARKERS_BYTES: usize = 1_024;
const LAST_OFFSET_BYTES: usize = 128;
const ROUNDS: usize = 4;
/// Aborted batches are as large as any, so only this many tails with an abort are read in a round.
const LARGE_READS: usize = 16;

#[derive(Default)]
pub struct Tails(HashMap<TopicPartition, Tail>);

/// What is known of one log, for as long as its end stays put.
struct Tail {
    topic_id: Option<TopicId>,
    end: Offset,
    /// Nothing from here on is a real record.
    markers_from: Offset,
    /// A real record may lie at or after this offset.
    records_from: Offset,
    has_abort: bool,
}

impl Tails {
    pub async fn update(&mut self, reader: &mut Reader<'_>, unread: &[Unread<'_>]) {
        let mut commits: HashMap<&TopicPartition, Vec<Offset>> = HashMap::new();
        let mut known = std::mem::take(&mut self.0);
        for places in unread.chunk_by(|a, b| a.partition == b.partition) {
            let Unread {
                partition,
                topic_id,
                bounds: &Bounds { stable, end, .. },
                ..
            } = places[0];
            let near = places.partition_point(|place| end - place.from > TAIL_OFFSETS);
            // An open transaction has real records, or it would not hold the stable offset back.
            if near == places.len() || stable != end {
                continue;
            }
            let offsets = places[near..].iter().map(|place| place.from);
            commits.insert(partition, offsets.chain([end - 1]).collect());
            let tail = known
                .remove(partition)
                .filter(|tail| tail.end == end && tail.topic_id == topic_id);
            let unknown = Tail {
                topic_id,
                end,
                markers_from: end,
                records_from: -1,
                has_abort: false,
            };
            self.0.insert(partition.clone(), tail.unwrap_or(unknown));
        }
        for _ in 0..ROUNDS {
            let (mut large, mut reads): (Vec<_>, Vec<_>) = self
                .0
                .iter()
                .filter_map(|(partition, tail)| tail.next_read(partition, commits.get(partition)?))
                .partition(|read| read.max_bytes == LARGEST_BATCH_BYTES);
            large.truncate(LARGE_READS);
            reads.append(&mut large);
            let answers = reader.read(reads, Isolation::ReadCommitted).await;
            if answers.is_empty() {
                return;
            }
            for (read, fetched) in answers {
                if let Some(tail) = self.0.get_mut(&read.partition) {
                    tail.learn(read.from, &fetched);
                }
            }
        }
    }

    pub fn markers(&self) -> impl Iterator<Item = (&TopicPartition, Offset)> {
        self.0
            .iter()
            .filter(|(_, tail)| tail.markers_from < tail.end)
            .map(|(partition, tail)| (partition, tail.markers_from))
    }
}

impl Tail {
    /// `commits` is sorted.
    fn next_read(&self, partition: &TopicPartition, commits: &[Offset]) -> Option<Read> {
        let from = *commits
            .iter()
            .rfind(|from| **from < self.markers_from)
            .filter(|from| **from > self.records_from)?;
        let max_bytes = match (self.markers_from == self.end, self.has_abort) {
            (true, _) => LAST_OFFSET_BYTES,
            (false, false) => MARKERS_BYTES,
            (false, true) => LARGEST_BATCH_BYTES,
        };
        Some(Read {
            partition: partition.clone(),
            from,
            max_records: (self.markers_from - from) as usize,
            max_bytes,
        })
    }

    fn learn(&mut self, from: Offset, fetched: &Fetched) {
        let kinds = || {
            fetched
                .records
                .iter()
                .filter(|record| record.offset < self.markers_from)
                .map(|record| record.kind)
        };
        self.has_abort |= kinds().any(|kind| kind == RecordKind::AbortMarker);
        if fetched.next >= self.markers_from && kinds().all(|kind| kind != RecordKind::Data) {
            self.markers_from = from;
        } else {
            self.records_from = from;
        }
    }
}
