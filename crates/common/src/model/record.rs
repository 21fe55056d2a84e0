//! A record as it is read back from a log.

use bytes::Bytes;

use super::{Headers, Offset, Timestamp};

/// Milliseconds, big-endian, in as few bytes as they take.
const DUE_HEADER: &str = "retry_topic-backoff-timestamp";

/// What a reader sees of transactions: Kafka's `isolation.level`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// Everything up to the log end, aborted records included.
    #[default]
    ReadUncommitted,
    /// Nothing past the first open transaction, and no aborted records.
    ReadCommitted,
}

/// What takes up an offset. Applications see only `Data`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    Data,
    /// Written by a transaction that was aborted. Known only to a `ReadCommitted` read.
    Aborted,
    /// Written by a transaction that is still open. No read tells this: the record view works it out.
    Uncommitted,
    CommitMarker,
    AbortMarker,
}

impl RecordKind {
    pub fn is_marker(self) -> bool {
        matches!(self, Self::CommitMarker | Self::AbortMarker)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub offset: Offset,
    /// `None` when the producer set no time.
    pub timestamp: Option<Timestamp>,
    pub kind: RecordKind,
    /// The id of the producer whose transaction it belongs to, or ends.
    pub transaction: Option<i64>,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Headers,
}

impl Record {
    /// Lets go of its key, value and headers, and with them of the batch that they are part of. Its due time stays.
    pub fn drop_contents(&mut self) {
        let due = self.headers.last(DUE_HEADER).filter(|it| it.len() <= 8);
        self.headers = due.map(|it| (DUE_HEADER, Some(it))).into_iter().collect();
        (self.key, self.value) = (None, None);
    }

    /// When a record on one of Spring's retry topics is to be tried again. Each hop adds a header, and the last holds.
    pub fn due_at(&self) -> Option<Timestamp> {
        let bytes = (self.headers.last(DUE_HEADER)).filter(|it| (1..=8).contains(&it.len()))?;
        let millis = bytes
            .iter()
            .fold(0, |millis, byte| millis << 8 | i64::from(*byte));
        Some(Timestamp(millis)).filter(|at| at.to_jiff().is_some())
    }
}
