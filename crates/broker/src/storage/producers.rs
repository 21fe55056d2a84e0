//! What one log knows of its producers: their last batches, and their open and aborted transactions.

use std::collections::{BTreeMap, VecDeque};

use lagtop_common::{
    format::batch::{AbortedTransaction, Batch, Header, Producer},
    model::{Offset, RecordKind, Timestamp},
};
use serde::{Deserialize, Serialize};

use super::{Result, StorageError};

/// As many as a Kafka producer may have in flight.
const REMEMBERED_BATCHES: usize = 5;
/// Past this, the producer that has been silent longest is forgotten early.
const MAX_PRODUCERS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Producers {
    known: BTreeMap<i64, Known>,
    /// The first offset of each producer's open transaction.
    open: BTreeMap<i64, Offset>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Known {
    epoch: i16,
    last_seen: Timestamp,
    recent: VecDeque<Written>,
    /// The offset after its last batch or marker in this process.
    #[serde(skip)]
    written_until: Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Written {
    first_sequence: i32,
    next_sequence: i32,
    offset: Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aborted {
    pub producer_id: i64,
    pub first: Offset,
    pub marker: Offset,
    /// The last stable offset just after the marker. No later entry starts below it.
    pub stable_after: Offset,
}

/// A producer that a log remembers. One with an open transaction is never forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveProducer {
    pub producer: Producer,
    /// -1 before its first numbered batch, as in Kafka.
    pub last_sequence: i32,
    pub last_seen: Timestamp,
    /// The first offset of its open transaction.
    pub open_since: Option<Offset>,
}

/// Sequence numbers wrap from `i32::MAX` to 0.
fn next_sequence(header: &Header) -> i32 {
    let last = (header.base_sequence()).wrapping_add(header.last_offset_delta());
    last.wrapping_add(1) & i32::MAX
}

impl Producers {
    /// Whether the batch may be appended. For a retry of one that is in the log, gives its offset.
    pub fn check(&self, header: &Header) -> Result<Option<Offset>> {
        // The engine's own batches have no sequence; the transaction coordinator has vouched for them.
        let Some(producer) = header.producer().filter(|_| header.base_sequence() >= 0) else {
            return Ok(None);
        };
        // As in Kafka, a producer that may have been forgotten starts where it likes.
        let Some(known) = self.known.get(&producer.id) else {
            return Ok(None);
        };
        if producer.epoch < known.epoch {
            return Err(StorageError::StaleEpoch);
        }
        let (found, mut expected) = (header.base_sequence(), 0);
        if producer.epoch == known.epoch {
            for written in &known.recent {
                if (written.first_sequence, written.next_sequence) == (found, next_sequence(header))
                {
                    return Ok(Some(written.offset));
                }
                expected = written.next_sequence;
            }
        }
        if found != expected {
            return Err(StorageError::OutOfSequence { expected, found });
        }
        if !header.is_transactional() && self.open.contains_key(&producer.id) {
            return Err(StorageError::OutsideTransaction);
        }
        Ok(None)
    }

    /// Takes in a batch of the log, and returns the transaction that it aborts, if any.
    pub fn apply(&mut self, batch: &Batch, now: Timestamp) -> Option<Aborted> {
        let header = &batch.header;
        let producer = header.producer()?;
        self.remember(producer, header, now);
        if !header.is_control() {
            if header.is_transactional() {
                self.open.entry(producer.id).or_insert(header.base_offset());
            }
            return None;
        }
        let first = self.open.remove(&producer.id)?;
        (batch.marker_kind() == Some(RecordKind::AbortMarker)).then(|| Aborted {
            producer_id: producer.id,
            first,
            marker: header.base_offset(),
            stable_after: self.first_open().unwrap_or(header.next_offset()),
        })
    }

    fn remember(&mut self, producer: Producer, header: &Header, now: Timestamp) {
        if self.known.len() >= MAX_PRODUCERS && !self.known.contains_key(&producer.id) {
            let idle = (self.known.iter()).filter(|(id, _)| !self.open.contains_key(id));
            if let Some((&oldest, _)) = idle.min_by_key(|(_, known)| known.last_seen) {
                self.known.remove(&oldest);
            }
        }
        let known = self.known.entry(producer.id).or_default();
        known.last_seen = now;
        known.written_until = header.next_offset();
        if producer.epoch > known.epoch {
            known.epoch = producer.epoch;
            known.recent.clear();
        }
        if header.base_sequence() >= 0 {
            if known.recent.len() == REMEMBERED_BATCHES {
                known.recent.pop_front();
            }
            known.recent.push_back(Written {
                first_sequence: header.base_sequence(),
                next_sequence: next_sequence(header),
                offset: header.base_offset(),
            });
        }
    }

    pub fn first_open(&self) -> Option<Offset> {
        self.open.values().min().copied()
    }

    pub fn open_since(&self, producer_id: i64) -> Option<Offset> {
        self.open.get(&producer_id).copied()
    }

    pub fn active(&self) -> Vec<ActiveProducer> {
        let active = |(&id, known): (&i64, &Known)| ActiveProducer {
            producer: Producer {
                id,
                epoch: known.epoch,
            },
            last_sequence: (known.recent.back())
                .map_or(-1, |last| last.next_sequence.wrapping_sub(1) & i32::MAX),
            last_seen: known.last_seen,
            open_since: self.open.get(&id).copied(),
        };
        self.known.iter().map(active).collect()
    }

    pub fn len(&self) -> usize {
        self.known.len()
    }

    /// Of the producers that may be forgotten.
    pub fn times_last_seen(&self) -> impl Iterator<Item = Timestamp> {
        let idle = (self.known.iter()).filter(|(id, _)| !self.open.contains_key(id));
        idle.map(|(_, known)| known.last_seen)
    }

    /// Since when the longest silent of those has been silent. Whoever was last seen before is forgotten.
    pub fn longest_silence(&self) -> Timestamp {
        self.times_last_seen().min().unwrap_or(Timestamp(i64::MAX))
    }

    /// The open transactions, with their producers and those that have written at `offset` or later.
    pub fn changed_from(&self, offset: Offset) -> Self {
        let changed = (self.known.iter())
            .filter(|(id, known)| known.written_until > offset || self.open.contains_key(id));
        Self {
            known: changed.map(|(id, known)| (*id, known.clone())).collect(),
            open: self.open.clone(),
        }
    }

    /// Takes in what [`Self::changed_from`] gave.
    pub fn update(&mut self, changed: Self) {
        self.known.extend(changed.known);
        self.open = changed.open;
    }

    pub fn forget_silent_since(&mut self, cutoff: Timestamp) {
        (self.known).retain(|id, known| known.last_seen > cutoff || self.open.contains_key(id));
    }
}

/// The transactions, out of a list in marker order, that touch the offsets from `from` up to `until`.
pub fn overlapping(aborted: &[Aborted], from: Offset, until: Offset) -> Vec<AbortedTransaction> {
    let mut found = Vec::new();
    for entry in &aborted[aborted.partition_point(|entry| entry.marker < from)..] {
        if entry.first < until {
            found.push(AbortedTransaction {
                producer_id: entry.producer_id,
                first_offset: entry.first,
            });
        }
        if entry.stable_after >= until {
            break;
        }
    }
    found
}
