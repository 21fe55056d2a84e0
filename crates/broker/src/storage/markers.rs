//! Works out which transaction markers a repair must write again among the offsets that it gives up.
//!
//! Readers end a transaction at its producer's next marker. Without its own, one would share the fate of
//! the next: committed records hidden, or aborted ones shown.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use bytes::Bytes;
use lagtop_common::{
    format::batch::{self, Batch, Producer},
    model::{Offset, RecordKind, Timestamp},
};

use super::{LEADER_EPOCH, checkpoint::Recorded, producers::Aborted, survey::Survey};

/// A marker that is made anew has no time, so it moves neither retention nor a lookup by time.
const NO_TIME: Timestamp = Timestamp(-1);

#[derive(Default)]
pub struct Restored {
    /// Whole batches, by the offset that each is to take.
    pub markers: BTreeMap<Offset, Bytes>,
    /// The producer and the last record of each transaction whose marker may be lost, and whose fate nothing tells.
    pub in_doubt: Vec<(i64, Offset)>,
}

/// Takes in a log's sound batches, in order.
pub struct Restorer<'a> {
    recorded: &'a Recorded,
    /// In order, and without the markers that could be mended.
    gaps: Vec<Range<Offset>>,
    aborted: HashMap<i64, Vec<Aborted>>,
    /// The last offset of each producer that has had no marker since.
    unmarked: HashMap<i64, (Producer, Offset)>,
    /// Each must get a marker somewhere in its range, which commits or aborts.
    wanted: Vec<(Range<Offset>, Producer, bool)>,
    restored: Restored,
}

impl<'a> Restorer<'a> {
    pub fn new(recorded: &'a Recorded, survey: &Survey) -> Self {
        let (mut restored, mut gaps) = (Restored::default(), Vec::new());
        for loss in survey.losses() {
            let is_one_offset = loss.offsets.end - loss.offsets.start == 1;
            match mend(&loss.remains).filter(|_| is_one_offset) {
                Some(marker) => drop(restored.markers.insert(loss.offsets.start, marker)),
                None => gaps.push(loss.offsets.clone()),
            }
        }
        let mut aborted = HashMap::<_, Vec<_>>::new();
        for entry in &recorded.aborted {
            aborted.entry(entry.producer_id).or_default().push(*entry);
            if gaps.iter().any(|gap| gap.contains(&entry.marker)) {
                // Readers do not look at a marker's epoch, and the lowest fences nobody.
                let producer = Producer {
                    id: entry.producer_id,
                    epoch: 0,
                };
                let marker = batch::marker(producer, false, NO_TIME);
                restored.markers.insert(entry.marker, marker);
            }
        }
        Self {
            recorded,
            gaps,
            aborted,
            unmarked: HashMap::new(),
            wanted: Vec::new(),
            restored,
        }
    }

    pub fn note(&mut self, batch: &Batch) {
        let header = &batch.header;
        let Some(producer) = header.producer().filter(|_| header.is_transactional()) else {
            return;
        };
        let offset = header.base_offset();
        let previous = match header.is_control() {
            true => self.unmarked.remove(&producer.id),
            false => self
                .unmarked
                .insert(producer.id, (producer, header.next_offset() - 1)),
        };
        if let Some((producer, last)) = previous {
            let aborts = batch.marker_kind() == Some(RecordKind::AbortMarker);
            self.bridge(producer, last, offset, aborts);
        }
    }

    /// Looks for a lost marker between two batches of a producer. `aborts` if the second is an abort marker.
    fn bridge(&mut self, producer: Producer, last: Offset, next: Offset, aborts: bool) {
        if self.lost_among(last + 1..next).next().is_none() {
            return;
        }
        let entries = self.aborted.get(&producer.id).map_or(&[][..], |it| it);
        let next_aborted = entries.get(entries.partition_point(|entry| entry.marker < last));
        if next_aborted.is_some_and(|entry| entry.first <= last) {
            return;
        }
        // The checkpoint forgets the fate of deleted records. Should they ever reappear, they stay hidden.
        let deleted = last + 1..next.min(self.recorded.start);
        if self.lost_among(deleted.clone()).next().is_some() {
            return self.wanted.push((deleted, producer, false));
        }
        let unknown_from =
            (self.recorded.producers.open_since(producer.id)).unwrap_or(self.recorded.end());
        if last >= unknown_from {
            // A transaction that is still open at the end of the log is settled by the next start.
            let past_checkpoint = self.recorded.end().max(last)..next;
            if next < Offset::MAX && self.lost_among(past_checkpoint).next().is_some() {
                self.restored.in_doubt.push((producer.id, last));
            }
            return;
        }
        // It was committed. If what follows was too, they may share a marker.
        let committed_until = next_aborted.map_or(unknown_from, |entry| entry.first);
        let range = last + 1..next.min(committed_until);
        let mut mended = self.restored.markers.range(range.clone());
        let is_marked = mended.any(|(_, marker)| {
            Batch::first(marker)
                .is_ok_and(|it| it.header.producer().is_some_and(|it| it.id == producer.id))
        });
        if !is_marked && (aborts || next >= committed_until) {
            self.wanted.push((range, producer, true));
        }
    }

    fn lost_among(&self, offsets: Range<Offset>) -> impl Iterator<Item = Offset> {
        (self.gaps.iter())
            .flat_map(move |gap| gap.start.max(offsets.start)..gap.end.min(offsets.end))
    }

    pub fn finish(mut self) -> Restored {
        let mut unmarked: Vec<_> = self.unmarked.drain().map(|(_, it)| it).collect();
        unmarked.sort_unstable_by_key(|(_, last)| *last);
        for (producer, last) in unmarked {
            self.bridge(producer, last, Offset::MAX, false);
        }
        // Each had an offset of its own, so all fit if the one that must come soonest chooses first.
        self.wanted.sort_by_key(|(range, ..)| range.end);
        for (range, producer, commit) in &self.wanted {
            let free = (self.lost_among(range.clone()))
                .find(|offset| !self.restored.markers.contains_key(offset));
            let marker = free.map(|offset| (offset, batch::marker(*producer, *commit, NO_TIME)));
            self.restored.markers.extend(marker);
        }
        self.restored
    }
}

/// The marker that the remains were, if at most one byte under their checksum has changed.
pub fn mend(remains: &[u8]) -> Option<Bytes> {
    /// The offset, length, leader epoch and format, which the checksum does not cover.
    const UNCHECKED_BYTES: usize = 17;
    let model = batch::marker(Producer { id: 0, epoch: 0 }, true, NO_TIME);
    if remains.len() != model.len() {
        return None;
    }
    let mut bytes = [&model[..UNCHECKED_BYTES], &remains[UNCHECKED_BYTES..]].concat();
    for position in UNCHECKED_BYTES..bytes.len() {
        for value in 0..=u8::MAX {
            bytes[position] = value;
            let sound = Batch::first(&bytes).ok().filter(|it| it.verify().is_ok());
            if let Some(batch) = sound {
                return batch.marker_kind().map(|_| bytes.into());
            }
        }
        bytes[position] = remains[position];
    }
    None
}

/// The marker as a batch of the log.
pub fn placed(offset: Offset, marker: &[u8]) -> Option<Batch<'_>> {
    let mut batch = Batch::first(marker).ok()?;
    batch.header.place(offset, LEADER_EPOCH);
    Some(batch)
}
