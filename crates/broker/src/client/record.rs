//! Records on their way in and out.

use bytes::Bytes;
use lagtop_common::model::{self, Header, Offset, Timestamp, TopicPartition};

/// A record that a consumer has read. Its key and value point into the log; nothing was copied.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Where it was read.
    pub partition: TopicPartition,
    /// Its place in the partition. To commit this record, commit `offset + 1`.
    pub offset: Offset,
    /// `None` when its producer set no time.
    pub timestamp: Option<Timestamp>,
    /// The key, if it has one.
    pub key: Option<Bytes>,
    /// `None` in a tombstone.
    pub value: Option<Bytes>,
    /// The headers, in the order given.
    pub headers: Vec<Header>,
}

impl Record {
    pub(super) fn new(partition: &TopicPartition, stored: model::Record) -> Self {
        Self {
            partition: partition.clone(),
            offset: stored.offset,
            timestamp: stored.timestamp,
            key: stored.key,
            value: stored.value,
            headers: stored.headers.to_vec(),
        }
    }
}

/// A record to be sent.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct NewRecord<'a> {
    pub(super) key: Option<&'a [u8]>,
    pub(super) value: Option<&'a [u8]>,
    pub(super) headers: &'a [Header],
    pub(super) timestamp: Option<Timestamp>,
}

impl<'a> NewRecord<'a> {
    const BLANK: Self = Self {
        key: None,
        value: None,
        headers: &[],
        timestamp: None,
    };

    /// A record with this value and no key.
    pub fn new(value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self {
            value: Some(value.as_ref()),
            ..Self::BLANK
        }
    }

    /// A record without a value, which removes its key from a compacted topic.
    pub fn tombstone(key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self::BLANK.key(key)
    }

    /// Records with equal keys go to the same partition.
    pub fn key(self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self {
            key: Some(key.as_ref()),
            ..self
        }
    }

    /// Sets the headers.
    pub fn headers(self, headers: &'a [Header]) -> Self {
        Self { headers, ..self }
    }

    /// The default is the time of sending.
    pub fn timestamp(self, timestamp: Timestamp) -> Self {
        Self {
            timestamp: Some(timestamp),
            ..self
        }
    }
}
