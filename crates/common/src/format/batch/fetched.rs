//! Turns the bytes of a fetch into labelled records.

use std::{borrow::Cow, cmp::Reverse, collections::HashSet};

use bytes::Bytes;

use super::{Batch, BatchError, RawRecord, records::read_all};
use crate::model::{Header, Headers, Offset, Record, RecordKind};

/// No further batch is expanded once so much has been: a fetch of 1 MiB can stand for gigabytes.
const ENOUGH_EXPANDED_BYTES: usize = 8 << 20;
/// A record of seven bytes takes some 130 once it is decoded.
const MAX_OVERHEAD_BYTES: usize = 32 << 20;

/// One entry of the list that a `read_committed` fetch returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AbortedTransaction {
    pub producer_id: i64,
    pub first_offset: Offset,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decoded {
    /// Markers and aborted records are included and labelled. Keys and values share the input's memory.
    pub records: Vec<Record>,
    /// Where to read on. Compaction leaves holes, so this may be past the last record.
    pub next: Offset,
    /// Memory that the input's size does not account for.
    pub expanded_bytes: usize,
}

/// Decodes up to `max_records` records at or after `from`. A last batch that is cut off is left out.
///
/// A bad batch is an error only if nothing comes before it, so a reader gets everything up to the damage.
pub fn decode(
    bytes: &Bytes,
    aborted: &[AbortedTransaction],
    from: Offset,
    max_records: usize,
) -> Result<Decoded, BatchError> {
    decode_with(bytes, aborted, from, max_records, |batch| batch.verify())
}

/// As [`decode`], for batches that have just passed their checksums.
pub fn decode_verified(
    bytes: &Bytes,
    aborted: &[AbortedTransaction],
    from: Offset,
    max_records: usize,
) -> Result<Decoded, BatchError> {
    decode_with(bytes, aborted, from, max_records, |_| Ok(()))
}

fn decode_with(
    bytes: &Bytes,
    aborted: &[AbortedTransaction],
    from: Offset,
    max_records: usize,
    verify: fn(&Batch) -> Result<(), BatchError>,
) -> Result<Decoded, BatchError> {
    let mut decoder = Decoder {
        bytes,
        upcoming: aborted.to_vec(),
        aborting: HashSet::new(),
        max_records,
        overhead_bytes: 0,
        decoded: Decoded {
            next: from,
            ..Decoded::default()
        },
    };
    (decoder.upcoming).sort_unstable_by_key(|transaction| Reverse(transaction.first_offset));
    for batch in Batch::all(bytes) {
        let has_enough = decoder.decoded.expanded_bytes >= ENOUGH_EXPANDED_BYTES;
        if has_enough || decoder.is_full() || matches!(batch, Err(BatchError::Truncated)) {
            break;
        }
        match batch.and_then(|batch| verify(&batch).and_then(|()| decoder.add(&batch))) {
            Ok(()) => {}
            Err(error) if decoder.decoded.next == from => return Err(error),
            Err(_) => break,
        }
    }
    decoder.decoded.expanded_bytes += decoder.overhead_bytes;
    Ok(decoder.decoded)
}

struct Decoder<'a> {
    bytes: &'a Bytes,
    /// Aborted transactions that start later, the nearest last.
    upcoming: Vec<AbortedTransaction>,
    /// Producers whose current transaction ends in an abort.
    aborting: HashSet<i64>,
    max_records: usize,
    overhead_bytes: usize,
    decoded: Decoded,
}

impl Decoder<'_> {
    fn is_full(&self) -> bool {
        self.decoded.records.len() >= self.max_records || self.overhead_bytes > MAX_OVERHEAD_BYTES
    }

    fn add(&mut self, batch: &Batch) -> Result<(), BatchError> {
        let kind = self.kind_of(batch);
        let end = batch.header.next_offset();
        if let Some(kind) = kind.filter(|_| end > self.decoded.next) {
            let plain = match batch.records()?.plain {
                Cow::Borrowed(plain) => self.bytes.slice_ref(plain),
                Cow::Owned(mut plain) => {
                    plain.shrink_to_fit();
                    self.decoded.expanded_bytes += plain.len();
                    plain.into()
                }
            };
            let producer = (batch.header.producer()).filter(|_| batch.header.is_transactional());
            let transaction = producer.map(|producer| producer.id);
            for raw in read_all(batch.header, &plain) {
                let raw = raw?;
                if raw.offset < self.decoded.next {
                    continue;
                }
                if self.is_full() {
                    return Ok(());
                }
                let record = to_record(&raw, kind, transaction, &plain)?;
                // The engine's consumers get each header on its own.
                self.overhead_bytes +=
                    size_of::<Record>() + record.headers.count() * size_of::<Header>();
                self.decoded.records.push(record);
                self.decoded.next = raw.offset.saturating_add(1);
            }
        }
        self.decoded.next = self.decoded.next.max(end);
        Ok(())
    }

    /// `None` for a control batch that holds no transaction marker.
    fn kind_of(&mut self, batch: &Batch) -> Option<RecordKind> {
        let header = &batch.header;
        let started = |next: &mut AbortedTransaction| next.first_offset < header.next_offset();
        while let Some(transaction) = self.upcoming.pop_if(started) {
            self.aborting.insert(transaction.producer_id);
        }
        let producer_id = header.producer().map_or(-1, |producer| producer.id);
        if header.is_control() {
            let kind = batch.marker_kind();
            if kind == Some(RecordKind::AbortMarker) {
                self.aborting.remove(&producer_id);
            }
            kind
        } else if header.is_transactional() && self.aborting.contains(&producer_id) {
            Some(RecordKind::Aborted)
        } else {
            Some(RecordKind::Data)
        }
    }
}

fn to_record(
    raw: &RawRecord,
    kind: RecordKind,
    transaction: Option<i64>,
    plain: &Bytes,
) -> Result<Record, BatchError> {
    let share = |field: Option<&[u8]>| field.map(|bytes| plain.slice_ref(bytes));
    let (header_count, headers) = raw.checked_headers()?;
    Ok(Record {
        offset: raw.offset,
        timestamp: Some(raw.timestamp).filter(|time| time.0 >= 0),
        kind,
        transaction,
        key: share(raw.key),
        value: share(raw.value),
        headers: Headers::from_packed(header_count, plain.slice_ref(headers)),
    })
}
