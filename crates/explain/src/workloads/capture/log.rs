//! One partition with all that it ever held, and what a broker would have answered about it at a time.

use std::{collections::BTreeMap, ops::Range};

use bytes::Bytes;
use lagtop_client::cluster::{ActiveProducer, Fetched, Read};
use lagtop_common::model::{Bounds, Isolation, Offset, Record, RecordKind, Timestamp, Unknown};

use super::value_at;

const BATCH_HEADER_BYTES: usize = 61;
/// A small record's length, attributes, deltas, and the lengths of its key, value and headers.
const RECORD_FRAME_BYTES: usize = 7;

struct Batch {
    producer: Option<i64>,
    arrived: Timestamp,
    offsets: Range<usize>,
    bytes: usize,
}

/// The part of one transaction that lies in this partition.
struct Span {
    producer: i64,
    first: usize,
    marker: Option<usize>,
}

/// Offsets count from 0 and have no holes, so they are indexes.
#[derive(Default)]
pub struct Log {
    records: Vec<Record>,
    /// For each offset, the highest stamp up to it. Unlike the stamps themselves, these can be bisected.
    highest_stamps: Vec<Option<Timestamp>>,
    batches: Vec<Batch>,
    spans: Vec<Span>,
    /// Each move of the log start.
    pub starts: Vec<(Timestamp, Offset)>,
}

/// A record for [`Log::append`], which gives it its offset.
pub fn record(stamp: Timestamp, key: Option<Bytes>, value: Option<Bytes>) -> Record {
    Record {
        offset: 0,
        timestamp: Some(stamp),
        kind: RecordKind::Data,
        transaction: None,
        key,
        value,
        headers: Default::default(),
    }
}

impl Log {
    /// Batches are appended in order of arrival.
    pub fn append(&mut self, arrived: Timestamp, records: impl IntoIterator<Item = Record>) {
        self.append_from(None, arrived, records);
    }

    pub fn append_from(
        &mut self,
        producer: Option<i64>,
        arrived: Timestamp,
        records: impl IntoIterator<Item = Record>,
    ) {
        let first = self.records.len();
        let mut bytes = BATCH_HEADER_BYTES;
        for mut record in records {
            let size = |field: &Option<Bytes>| field.as_ref().map_or(0, Bytes::len);
            bytes += RECORD_FRAME_BYTES + size(&record.key) + size(&record.value);
            bytes += record.headers.packed().len();
            record.offset = self.records.len() as Offset;
            self.track_transaction(&record);
            let highest = self.highest_stamps.last().copied().flatten();
            self.highest_stamps.push(highest.max(record.timestamp));
            self.records.push(record);
        }
        self.batches.push(Batch {
            producer,
            arrived,
            offsets: first..self.records.len(),
            bytes,
        });
    }

    fn track_transaction(&mut self, record: &Record) {
        let Some(producer) = record.transaction else {
            return;
        };
        let offset = self.records.len();
        let latest = self
            .spans
            .iter_mut()
            .rfind(|span| span.producer == producer);
        match latest.filter(|span| span.marker.is_none()) {
            Some(span) if record.kind.is_marker() => span.marker = Some(offset),
            None if !record.kind.is_marker() => self.spans.push(Span {
                producer,
                first: offset,
                marker: None,
            }),
            _ => {}
        }
    }

    /// Every record that ever counted, and from when: one of a transaction does from its commit marker.
    pub fn effective_records(&self) -> impl Iterator<Item = (Timestamp, &Record)> {
        let data = self.records.iter();
        data.filter(|record| !record.kind.is_marker())
            .filter_map(|record| {
                let decisive = match record.transaction {
                    Some(_) => self.marker_of(record)?,
                    None => record,
                };
                (decisive.kind != RecordKind::AbortMarker).then(|| (self.arrival(decisive), record))
            })
    }

    fn marker_of(&self, record: &Record) -> Option<&Record> {
        let producer = record.transaction?;
        let mut spans = self.spans.iter();
        let span = spans
            .rfind(|span| span.producer == producer && span.first as Offset <= record.offset)?;
        Some(&self.records[span.marker?])
    }

    fn batch_index(&self, offset: usize) -> usize {
        self.batches
            .partition_point(|batch| batch.offsets.end <= offset)
    }

    fn arrival(&self, record: &Record) -> Timestamp {
        self.batches[self.batch_index(record.offset as usize)].arrived
    }

    /// When the first record at or after the offset came, markers aside.
    pub fn arrival_from(&self, offset: Offset) -> Option<Timestamp> {
        let later = self.records.get(usize::try_from(offset).ok()?..)?;
        let first = later.iter().find(|record| !record.kind.is_marker())?;
        Some(self.arrival(first))
    }

    fn batches_at(&self, time: Timestamp) -> &[Batch] {
        &self.batches[..self.batches.partition_point(|batch| batch.arrived <= time)]
    }

    fn end_at(&self, time: Timestamp) -> usize {
        let last = self.batches_at(time).last();
        last.map_or(0, |batch| batch.offsets.end)
    }

    fn open_before(&self, end: usize) -> impl Iterator<Item = &Span> {
        self.spans
            .iter()
            .filter(move |span| span.first < end && span.marker.is_none_or(|marker| marker >= end))
    }

    /// The records so far of each transaction that was open, the oldest first.
    pub fn open_transactions_at(&self, time: Timestamp) -> impl Iterator<Item = Vec<&Record>> {
        let end = self.end_at(time);
        self.open_before(end).map(move |span| {
            let since = self.records[span.first..end].iter();
            since
                .filter(|record| record.transaction == Some(span.producer))
                .collect()
        })
    }

    /// As DescribeProducers has them: each with the newest stamp of its last batch.
    pub fn producers_at(&self, time: Timestamp) -> Vec<ActiveProducer> {
        let batches = self.batches_at(time).iter();
        let last_batches: BTreeMap<_, _> = batches
            .filter_map(|batch| Some((batch.producer?, batch)))
            .collect();
        let describe = |(id, batch): (i64, &Batch)| {
            let records = self.records[batch.offsets.clone()].iter();
            let last_write = records.filter_map(|record| record.timestamp).max();
            ActiveProducer { id, last_write }
        };
        last_batches.into_iter().map(describe).collect()
    }

    pub fn bounds_at(&self, time: Timestamp) -> Bounds {
        let end = self.end_at(time);
        let oldest_open = self.open_before(end).next();
        Bounds {
            start: value_at(&self.starts, time).copied().unwrap_or(0),
            stable: oldest_open.map_or(end, |span| span.first) as Offset,
            end: end as Offset,
        }
    }

    /// What ListOffsets answered at `time` when it was asked about `stamp`.
    pub fn first_stamped(&self, stamp: Timestamp, time: Timestamp) -> Option<(Offset, Timestamp)> {
        let Bounds { start, end, .. } = self.bounds_at(time);
        let too_old = self
            .highest_stamps
            .partition_point(|highest| *highest < Some(stamp));
        let candidates = self
            .records
            .get(too_old.max(start as usize)..end as usize)?;
        let found = candidates
            .iter()
            .find(|record| record.timestamp >= Some(stamp))?;
        Some((found.offset, found.timestamp?))
    }

    pub fn fetch(
        &self,
        read: &Read,
        isolation: Isolation,
        time: Timestamp,
    ) -> Result<Fetched, Unknown> {
        let bounds = self.bounds_at(time);
        if !(bounds.start..=bounds.end).contains(&read.from) {
            let why = format!("offset {} is outside the log", read.from);
            return Err(Unknown::Unavailable(why.into()));
        }
        let visible = match isolation {
            Isolation::ReadCommitted => bounds.stable,
            Isolation::ReadUncommitted => bounds.end,
        };
        let from = read.from as usize;
        let (mut to, mut bytes) = (from, 0);
        for batch in &self.batches[self.batch_index(from)..] {
            let fits = bytes + batch.bytes <= read.max_bytes || (bytes == 0 && read.whole_batch);
            if !fits || batch.offsets.end > visible as usize {
                break;
            }
            to = batch.offsets.end;
            bytes += batch.bytes;
        }
        let to = to.min(from.saturating_add(read.max_records));
        let mut records = self.records[from..to].to_vec();
        if isolation == Isolation::ReadCommitted {
            for record in &mut records {
                let ending = self.marker_of(record).map(|marker| marker.kind);
                if record.kind == RecordKind::Data && ending == Some(RecordKind::AbortMarker) {
                    record.kind = RecordKind::Aborted;
                }
            }
        }
        if !read.with_contents {
            records.iter_mut().for_each(Record::drop_contents);
        }
        Ok(Fetched {
            records,
            next: to as Offset,
            bytes,
        })
    }
}
