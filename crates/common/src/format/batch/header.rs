//! The fixed 61 bytes that open a batch, and the view of a whole batch.

use super::{BatchError, Codec};
use crate::{
    format,
    model::{Offset, Timestamp},
};

pub const HEADER_BYTES: usize = 61;

// Where each field starts.
pub(super) const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
pub(super) const MAGIC: usize = 16;
const CRC: usize = 17;
pub(super) const ATTRIBUTES: usize = 21;
pub(super) const LAST_OFFSET_DELTA: usize = 23;
pub(super) const BASE_TIMESTAMP: usize = 27;
pub(super) const MAX_TIMESTAMP: usize = 35;
pub(super) const PRODUCER_ID: usize = 43;
pub(super) const PRODUCER_EPOCH: usize = 51;
pub(super) const BASE_SEQUENCE: usize = 53;
pub(super) const RECORD_COUNT: usize = 57;

pub(super) const CODEC_MASK: i16 = 0x07;
const LOG_APPEND_TIME: i16 = 0x08;
pub(super) const TRANSACTIONAL: i16 = 0x10;
pub(super) const CONTROL: i16 = 0x20;

/// One incarnation of an idempotent or transactional producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
}

/// A copy of a batch's header, so that a broker can stamp it without copying the records.
#[derive(Clone, Copy, Debug)]
pub struct Header(pub(super) [u8; HEADER_BYTES]);

impl Header {
    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[at + index])
    }

    pub(super) fn put<const N: usize>(&mut self, at: usize, bytes: [u8; N]) {
        self.0[at..at + N].copy_from_slice(&bytes);
    }

    pub(super) fn attributes(&self) -> i16 {
        i16::from_be_bytes(self.field(ATTRIBUTES))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn base_offset(&self) -> Offset {
        i64::from_be_bytes(self.field(0))
    }

    pub fn last_offset_delta(&self) -> i32 {
        i32::from_be_bytes(self.field(LAST_OFFSET_DELTA))
    }

    /// The offset after the last one that the batch covers, whether or not compaction kept that record.
    pub fn next_offset(&self) -> Offset {
        self.base_offset()
            .saturating_add(i64::from(self.last_offset_delta()) + 1)
    }

    pub fn leader_epoch(&self) -> i32 {
        i32::from_be_bytes(self.field(LEADER_EPOCH))
    }

    pub(super) fn base_timestamp(&self) -> i64 {
        i64::from_be_bytes(self.field(BASE_TIMESTAMP))
    }

    /// Negative when no record carries a time.
    pub fn max_timestamp(&self) -> Timestamp {
        Timestamp(i64::from_be_bytes(self.field(MAX_TIMESTAMP)))
    }

    pub fn producer(&self) -> Option<Producer> {
        let id = i64::from_be_bytes(self.field(PRODUCER_ID));
        let epoch = i16::from_be_bytes(self.field(PRODUCER_EPOCH));
        (id >= 0).then_some(Producer { id, epoch })
    }

    /// Negative in batches that the broker wrote itself.
    pub fn base_sequence(&self) -> i32 {
        i32::from_be_bytes(self.field(BASE_SEQUENCE))
    }

    pub fn record_count(&self) -> i32 {
        i32::from_be_bytes(self.field(RECORD_COUNT))
    }

    pub fn codec(&self) -> Result<Codec, BatchError> {
        Codec::from_id(self.attributes() & CODEC_MASK)
    }

    pub(super) fn has_log_append_time(&self) -> bool {
        self.attributes() & LOG_APPEND_TIME != 0
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes() & TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes() & CONTROL != 0
    }

    /// Sets the two fields that a broker assigns. The checksum covers neither.
    pub fn place(&mut self, base_offset: Offset, leader_epoch: i32) {
        self.put(0, base_offset.to_be_bytes());
        self.put(LEADER_EPOCH, leader_epoch.to_be_bytes());
    }

    fn checksum(&self, body: &[u8]) -> [u8; 4] {
        format::checksum(&[&self.0[ATTRIBUTES..], body]).to_be_bytes()
    }

    /// Makes the length and the checksum fit `body`.
    pub(super) fn seal(&mut self, body: &[u8]) {
        let length = (HEADER_BYTES - LEADER_EPOCH + body.len()) as i32;
        self.put(LENGTH, length.to_be_bytes());
        self.put(CRC, self.checksum(body));
    }
}

/// One whole batch.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub header: Header,
    /// The records, still compressed.
    pub body: &'a [u8],
}

impl<'a> Batch<'a> {
    /// Views the batch that `bytes` starts with.
    pub fn first(bytes: &'a [u8]) -> Result<Self, BatchError> {
        // Older formats keep their version in the same place, and may be shorter than this header.
        match bytes.get(MAGIC) {
            Some(2) => {}
            Some(&other) => return Err(BatchError::Format(other as i8)),
            None => return Err(BatchError::Truncated),
        }
        let (header, rest) = bytes.split_first_chunk().ok_or(BatchError::Truncated)?;
        let header = Header(*header);
        let body_bytes = usize::try_from(i32::from_be_bytes(header.field(LENGTH)))
            .ok()
            .and_then(|length| length.checked_sub(HEADER_BYTES - LEADER_EPOCH))
            .ok_or(BatchError::Malformed("its length is less than a header"))?;
        if header.last_offset_delta() < 0 || header.record_count() < 0 {
            return Err(BatchError::Malformed("it has a negative record count"));
        }
        let body = rest.get(..body_bytes).ok_or(BatchError::Truncated)?;
        Ok(Self { header, body })
    }

    /// Views each batch in turn, and ends after the first error.
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<Self, BatchError>> {
        std::iter::from_fn(move || {
            let batch = (!bytes.is_empty()).then(|| Self::first(bytes))?;
            bytes = batch.as_ref().map_or(&[], |batch| &bytes[batch.size()..]);
            Some(batch)
        })
    }

    pub fn size(&self) -> usize {
        HEADER_BYTES + self.body.len()
    }

    pub fn verify(&self) -> Result<(), BatchError> {
        if self.header.checksum(self.body) == self.header.field(CRC) {
            Ok(())
        } else {
            Err(BatchError::Checksum)
        }
    }

    /// Gives every record the broker's time, as `message.timestamp.type=LogAppendTime` asks.
    pub fn stamp(&mut self, now: Timestamp) {
        let attributes = self.header.attributes() | LOG_APPEND_TIME;
        self.header.put(ATTRIBUTES, attributes.to_be_bytes());
        self.set_max_timestamp(now);
    }

    pub(super) fn set_max_timestamp(&mut self, time: Timestamp) {
        self.header.put(MAX_TIMESTAMP, time.0.to_be_bytes());
        self.header.seal(self.body);
    }
}
