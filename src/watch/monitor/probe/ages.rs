//! Reads the timestamp of the first unread record. A time is read once, and kept while a commit points at it.

use std::{cmp::Reverse, collections::HashMap};

use super::{
    LARGEST_BATCH_BYTES, Reader,
    unread::{Unread, Urgency},
};
use crate::{
    common::model::{GroupId, Isolation, Offset, RecordKind, Timestamp, TopicId, TopicPartition},
    watch::{
        cluster::Read,
        lag::{Verdict, View},
    },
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

impl AgeBudget<'_> {
    pub(super) fn urgency(self, id: &GroupId) -> Urgency {
        let (focus, last) = match self {
            Self::None => return Urgency::NotWanted,
            Self::Everything => return Urgency::InSight,
            Self::Watching { focus, last } => (focus, last),
        };
        // The commit of a group that keeps up is gone by the next poll, and interpolation serves it well.
        let group = last.and_then(|view| view.group(id));
        if group.is_some_and(|group| group.verdict == Verdict::CaughtUp) {
            return Urgency::NotWanted;
        }
        match focus.iter().position(|focused| focused == id) {
            Some(0) => Urgency::Selected,
            Some(_) => Urgency::InSight,
            None => Urgency::OutOfSight,
        }
    }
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
        let missing = self.missing(unread);
        let mut rounds = missing.chunks(READS_PER_POLL);
        if matches!(budget, AgeBudget::Everything) {
            for places in rounds {
                self.read(reader, places, READS_PER_POLL).await;
            }
        } else if let Some(places) = rounds.next() {
            self.read(reader, places, LARGE_READS_PER_POLL).await;
        }
    }

    /// The places still to be read, the most urgent first. Forgets those that are no longer wanted.
    fn missing<'a, 'b>(&mut self, unread: &'a [Unread<'b>]) -> Vec<&'a Unread<'b>> {
        let is_wanted = |place: &&Unread| place.urgency != Urgency::NotWanted;
        self.0.retain(|(partition, from), age| {
            let index = unread
                .binary_search_by_key(&(partition, *from), |place| (place.partition, place.from));
            let place = index.ok().map(|index| &unread[index]).filter(is_wanted);
            place.is_some_and(|place| place.topic_id == age.topic_id)
        });
        let is_missing = |place: &&Unread| {
            let known = self.0.get(&(place.partition.clone(), place.from));
            known.is_none_or(|age| age.reading == Reading::BatchTooLarge)
        };
        let mut missing: Vec<_> = unread.iter().filter(is_wanted).filter(is_missing).collect();
        missing
            .sort_unstable_by_key(|place| (place.urgency, Reverse(place.bounds.end - place.from)));
        missing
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
                    .and_then(|place| place.topic_id);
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
