//! Reads the timestamp of the first unread record. A time is read once, and kept while a commit points at it.

use std::{cmp::Reverse, collections::HashMap};

use super::{LARGEST_BATCH_BYTES, Reader, Unread};
use crate::{
    cluster::Read,
    lag::{Verdict, View},
    model::{GroupId, Isolation, Offset, RecordKind, Timestamp, TopicId, TopicPartition},
};

/// Most batches fit in this; a place whose batch does not is read again with room for any.
const USUAL_BATCH_BYTES: usize = 32 << 10;
/// With the two sizes above, a poll reads 3.3 MB at the very most.
const READS_PER_POLL: usize = 32;
const LARGE_READS_PER_POLL: usize = 2;
/// Markers come one to a producer, so a real record is usually among the first few.
const RECORDS_PER_READ: usize = 4;

#[derive(Clone, Copy)]
pub enum AgeBudget<'a> {
    None,
    Everything,
    /// A few reads: for the groups in `focus` first, then for the largest lags.
    Watching {
        focus: &'a [GroupId],
        last: Option<&'a View>,
    },
}

#[derive(Default)]
pub struct Ages(HashMap<(TopicPartition, Offset), Age>);

struct Age {
    topic_id: Option<TopicId>,
    reading: Reading,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Stamped(Timestamp),
    BatchTooLarge,
    NotToBeHad,
}

impl Ages {
    pub async fn update(
        &mut self,
        reader: &mut Reader<'_>,
        unread: &[Unread<'_>],
        budget: AgeBudget<'_>,
    ) {
        match budget {
            AgeBudget::None => {}
            AgeBudget::Everything => {
                for places in self.missing(unread, &[], None).chunks(READS_PER_POLL) {
                    self.read(reader, places, READS_PER_POLL).await;
                }
            }
            AgeBudget::Watching { focus, last } => {
                let mut wanted = self.missing(unread, focus, last);
                wanted.truncate(READS_PER_POLL);
                self.read(reader, &wanted, LARGE_READS_PER_POLL).await;
            }
        }
    }

    /// The places still to be read, each once, the most urgent first. Forgets those that no commit points at.
    fn missing<'a, 'b>(
        &mut self,
        unread: &'a [Unread<'b>],
        focus: &[GroupId],
        last: Option<&View>,
    ) -> Vec<&'a Unread<'b>> {
        let mut places = HashMap::new();
        for of_group in unread.chunk_by(|a, b| std::ptr::eq(a.group, b.group)) {
            let id = of_group[0].group;
            // The commit of a group that keeps up is gone by the next poll, and interpolation serves it well.
            if last
                .and_then(|view| view.group(id))
                .is_some_and(|group| group.verdict == Verdict::CaughtUp)
            {
                continue;
            }
            let out_of_sight = (focus.first() != Some(id), !focus.contains(id));
            for place in of_group {
                let (rank, _) = places
                    .entry((place.partition, place.from))
                    .or_insert((out_of_sight, place));
                *rank = out_of_sight.min(*rank);
            }
        }
        self.0.retain(|(partition, from), age| {
            places
                .get(&(partition, *from))
                .is_some_and(|(_, place)| place.topic.id == age.topic_id)
        });
        let is_missing = |place: &Unread| {
            let known = self.0.get(&(place.partition.clone(), place.from));
            known.is_none_or(|age| age.reading == Reading::BatchTooLarge)
        };
        let mut missing: Vec<_> = places
            .into_values()
            .filter(|(_, place)| is_missing(place))
            .collect();
        missing
            .sort_unstable_by_key(|(rank, place)| (*rank, Reverse(place.bounds.end - place.from)));
        missing.into_iter().map(|(_, place)| place).collect()
    }

    async fn read(&mut self, reader: &mut Reader<'_>, places: &[&Unread<'_>], large_reads: usize) {
        for (max_bytes, wanted, most) in [
            (USUAL_BATCH_BYTES, None, places.len()),
            (
                LARGEST_BATCH_BYTES,
                Some(Reading::BatchTooLarge),
                large_reads,
            ),
        ] {
            let reading = |place: &Unread| {
                self.0
                    .get(&(place.partition.clone(), place.from))
                    .map(|age| age.reading)
            };
            let to_read = |place: &&Unread| Read {
                partition: place.partition.clone(),
                from: place.from,
                max_records: RECORDS_PER_READ,
                max_bytes,
            };
            let reads = places
                .iter()
                .filter(|place| reading(place) == wanted)
                .take(most)
                .map(to_read)
                .collect();
            for (read, fetched) in reader.read(reads, Isolation::ReadUncommitted).await {
                let first = fetched
                    .records
                    .iter()
                    .find(|record| record.kind == RecordKind::Data)
                    .or(fetched.records.first());
                let reading = match first {
                    Some(record) => record
                        .timestamp
                        .map_or(Reading::NotToBeHad, Reading::Stamped),
                    None if max_bytes == USUAL_BATCH_BYTES => Reading::BatchTooLarge,
                    None => Reading::NotToBeHad,
                };
                let topic_id = places
                    .iter()
                    .find(|place| *place.partition == read.partition)
                    .and_then(|place| place.topic.id);
                self.0
                    .insert((read.partition, read.from), Age { topic_id, reading });
            }
        }
    }

    pub fn times(&self) -> impl Iterator<Item = (&TopicPartition, Offset, Timestamp)> {
        self.0
            .iter()
            .filter_map(|((partition, offset), age)| match age.reading {
                Reading::Stamped(time) => Some((partition, *offset, time)),
                Reading::BatchTooLarge | Reading::NotToBeHad => None,
            })
    }
}
