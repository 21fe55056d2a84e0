//! Writes a Fetch response, versions 4 to 12, around records that stay in their maps.
//! The codec's own writer would copy them into its buffer.

use bytes::{BufMut, Bytes, BytesMut};
use lagtop_common::{
    model::{Bounds, Isolation},
    wire::{RequestHeader, messages::fetch_request::FetchTopic},
};

use super::{Outcome, Reply, fetch::Found};

const FIRST_FLEXIBLE_VERSION: i16 = 12;
const UNKNOWN_BOUNDS: Bounds = Bounds {
    start: -1,
    stable: -1,
    end: -1,
};

/// `found` has one entry for each partition of `topics`, in order.
pub fn encode(
    request: &RequestHeader,
    topics: &[FetchTopic],
    found: Vec<Found>,
    isolation: Isolation,
) -> Outcome {
    let mut writer = Writer {
        version: request.version,
        fields: BytesMut::with_capacity(64 + 64 * found.len()),
        records: Vec::new(),
    };
    writer.fields.put_u32(0);
    request.encode_response_header(&mut writer.fields)?;
    // No throttling, and from version 7 no error and no session.
    writer
        .fields
        .put_bytes(0, if request.version >= 7 { 10 } else { 4 });
    writer.length(topics.len());
    let mut found = found.into_iter();
    for topic in topics {
        writer.string(topic.topic.as_bytes());
        writer.length(topic.partitions.len());
        for (partition, found) in topic.partitions.iter().zip(&mut found) {
            writer.partition(partition.partition, found, isolation);
        }
        writer.end_structure();
    }
    writer.end_structure();
    Ok(writer.finish())
}

struct Writer {
    version: i16,
    fields: BytesMut,
    /// Each with the place in `fields` where it belongs.
    records: Vec<(usize, Bytes)>,
}

impl Writer {
    fn partition(&mut self, index: i32, found: Found, isolation: Isolation) {
        let (code, bounds, aborted, records) = match found {
            Ok(slice) => (0, slice.bounds, slice.aborted, slice.bytes),
            Err(code) => (code.code(), UNKNOWN_BOUNDS, Vec::new(), Bytes::new()),
        };
        self.fields.put_i32(index);
        self.fields.put_i16(code);
        self.fields.put_i64(bounds.end);
        self.fields.put_i64(bounds.stable);
        if self.version >= 5 {
            self.fields.put_i64(bounds.start);
        }
        match isolation {
            Isolation::ReadCommitted => self.length(aborted.len()),
            Isolation::ReadUncommitted if self.is_flexible() => self.fields.put_u8(0),
            Isolation::ReadUncommitted => self.fields.put_i32(-1),
        }
        for transaction in aborted {
            self.fields.put_i64(transaction.producer_id);
            self.fields.put_i64(transaction.first_offset);
            self.end_structure();
        }
        if self.version >= 11 {
            let no_preferred_replica = -1;
            self.fields.put_i32(no_preferred_replica);
        }
        self.length(records.len());
        if !records.is_empty() {
            self.records.push((self.fields.len(), records));
        }
        self.end_structure();
    }

    fn is_flexible(&self) -> bool {
        self.version >= FIRST_FLEXIBLE_VERSION
    }

    fn length(&mut self, length: usize) {
        if !self.is_flexible() {
            return self.fields.put_u32(length as u32);
        }
        let mut rest = length + 1;
        while rest >= 0x80 {
            self.fields.put_u8(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.fields.put_u8(rest as u8);
    }

    fn string(&mut self, text: &[u8]) {
        if self.is_flexible() {
            self.length(text.len());
        } else {
            self.fields.put_u16(text.len() as u16);
        }
        self.fields.put_slice(text);
    }

    /// Writes an empty list of tagged fields.
    fn end_structure(&mut self) {
        if self.is_flexible() {
            self.fields.put_u8(0);
        }
    }

    fn finish(mut self) -> Reply {
        let allocated_bytes = self.fields.len();
        let record_bytes: usize = self.records.iter().map(|(_, records)| records.len()).sum();
        let length = (allocated_bytes - 4 + record_bytes) as u32;
        self.fields[..4].copy_from_slice(&length.to_be_bytes());
        let fields = self.fields.freeze();
        let (mut parts, mut written) = (Vec::new(), 0);
        for (place, records) in self.records {
            parts.extend([fields.slice(written..place), records]);
            written = place;
        }
        parts.extend((written < fields.len()).then(|| fields.slice(written..)));
        Reply {
            parts,
            allocated_bytes,
        }
    }
}
