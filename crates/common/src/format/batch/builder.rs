//! Writes batches.

use std::{borrow::Cow, ops::Range};

use bytes::Bytes;

use super::{Codec, Header, Producer, header::*};
use crate::model::{
    Headers, Offset, Timestamp,
    fields::{field_size, put_field, put_varint, varint_size},
};

/// Collects records into one batch, whose offsets count from 0.
#[derive(Clone, Debug)]
pub struct Builder {
    /// Room for the header, then the records.
    bytes: Vec<u8>,
    count: i32,
    base_timestamp: i64,
    max_timestamp: i64,
    attributes: i16,
    codec: Codec,
    producer: Producer,
    base_sequence: i32,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            bytes: vec![0; HEADER_BYTES],
            count: 0,
            base_timestamp: -1,
            max_timestamp: -1,
            attributes: 0,
            codec: Codec::None,
            producer: Producer { id: -1, epoch: -1 },
            base_sequence: -1,
        }
    }
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    /// With room for records of so many bytes.
    pub fn with_capacity(bytes: usize) -> Self {
        let mut builder = Self::default();
        builder.bytes.reserve(bytes);
        builder
    }

    pub fn compressed(self, codec: Codec) -> Self {
        Self { codec, ..self }
    }

    /// `base_sequence` counts this producer's records in the partition, from 0.
    pub fn idempotent(self, producer: Producer, base_sequence: i32) -> Self {
        Self {
            producer,
            base_sequence,
            ..self
        }
    }

    pub fn transactional(mut self, producer: Producer, base_sequence: i32) -> Self {
        self.attributes |= TRANSACTIONAL;
        self.idempotent(producer, base_sequence)
    }

    pub fn push(&mut self, timestamp: Timestamp, key: Option<&[u8]>, value: Option<&[u8]>) {
        self.push_with(timestamp, key, value, &Headers::default());
    }

    pub fn push_with(
        &mut self,
        timestamp: Timestamp,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &Headers,
    ) {
        if self.count == 0 {
            self.base_timestamp = timestamp.0;
        }
        self.max_timestamp = self.max_timestamp.max(timestamp.0);
        let time_delta = timestamp.0.wrapping_sub(self.base_timestamp);
        let numbers = [time_delta, self.count.into(), headers.count() as i64];
        let length = 1
            + numbers.into_iter().map(varint_size).sum::<usize>()
            + field_size(key)
            + field_size(value)
            + headers.packed().len();

        let output = &mut self.bytes;
        output.reserve(varint_size(length as i64) + length);
        put_varint(output, length as i64);
        output.push(0);
        put_varint(output, time_delta);
        put_varint(output, self.count.into());
        put_field(output, key);
        put_field(output, value);
        put_varint(output, headers.count() as i64);
        output.extend_from_slice(headers.packed());
        self.count += 1;
    }

    /// The records pushed so far.
    pub fn count(&self) -> i32 {
        self.count
    }

    pub fn finish(mut self) -> Bytes {
        // A codec can fail only for want of memory, and the plain records are as valid.
        if let Ok(Cow::Owned(packed)) = self.codec.compress(&self.bytes[HEADER_BYTES..]) {
            self.bytes.truncate(HEADER_BYTES);
            self.bytes.extend(packed);
            self.attributes |= self.codec as i16;
        }
        let mut header = self.header();
        header.seal(&self.bytes[HEADER_BYTES..]);
        self.bytes[..HEADER_BYTES].copy_from_slice(header.as_bytes());
        self.bytes.into()
    }

    fn header(&self) -> Header {
        let mut header = Header([0; HEADER_BYTES]);
        header.put(MAGIC, [2]);
        header.put(ATTRIBUTES, self.attributes.to_be_bytes());
        header.put(LAST_OFFSET_DELTA, (self.count - 1).to_be_bytes());
        header.put(BASE_TIMESTAMP, self.base_timestamp.to_be_bytes());
        header.put(MAX_TIMESTAMP, self.max_timestamp.to_be_bytes());
        header.put(PRODUCER_ID, self.producer.id.to_be_bytes());
        header.put(PRODUCER_EPOCH, self.producer.epoch.to_be_bytes());
        header.put(BASE_SEQUENCE, self.base_sequence.to_be_bytes());
        header.put(RECORD_COUNT, self.count.to_be_bytes());
        header
    }
}

/// The control batch that ends a producer's transaction in one partition.
pub fn marker(producer: Producer, commit: bool, now: Timestamp) -> Bytes {
    let mut builder = Builder::new().transactional(producer, -1);
    builder.attributes |= CONTROL;
    // The key is a version and a type; the value is a version and the coordinator's epoch.
    builder.push(now, Some(&[0, 0, 0, commit.into()]), Some(&[0; 6]));
    builder.finish()
}

/// Batches without records that cover `offsets`, so that a log has no hole where records were removed.
pub fn fillers(offsets: Range<Offset>) -> impl Iterator<Item = Header> {
    let end = offsets.end;
    offsets.step_by(i32::MAX as usize).map(move |base| {
        let mut header = Builder::new().header();
        let covered = i32::try_from(end - base).unwrap_or(i32::MAX);
        header.put(LAST_OFFSET_DELTA, (covered - 1).to_be_bytes());
        header.place(base, 0);
        header.seal(&[]);
        header
    })
}
