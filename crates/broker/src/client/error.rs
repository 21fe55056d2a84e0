//! The library's one error type.

use lagtop_common::wire::ErrorCode;

use crate::engine;

/// What the library's calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Its text is for people; programs match on [`Error::kind`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The failures that a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Another engine has the data folder open.
    Locked,
    /// A name, setting, size or address that cannot be used.
    InvalidInput,
    /// No such topic or partition.
    NotFound,
    /// The topic exists already.
    AlreadyExists,
    /// A partition has no commit, and [`OffsetReset::None`](super::OffsetReset::None) forbids a guess.
    NoOffset,
    /// A position lies outside the log, and [`OffsetReset::None`](super::OffsetReset::None) forbids a guess.
    OffsetOutOfRange,
    /// The partition is not one of this consumer's.
    NotAssigned,
    /// The group has moved on without this consumer, so its commit was refused. Poll to catch up.
    Rebalanced,
    /// A newer producer took this transactional id, or the transaction timed out. After a timeout, the
    /// producer may begin another.
    Fenced,
    /// Anything else, such as a full disk.
    Other,
}

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(super) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }

    /// Not a `From`, which would put the engine's own error type in the public API.
    pub(super) fn from_engine(error: engine::Error) -> Self {
        Self::new(ErrorKind::of(error.code), error)
    }
}

impl ErrorKind {
    pub(super) fn of(code: ErrorCode) -> Self {
        use ErrorCode::*;
        match code {
            UnknownTopicOrPartition => Self::NotFound,
            TopicAlreadyExists => Self::AlreadyExists,
            OffsetOutOfRange => Self::OffsetOutOfRange,
            UnknownMemberId | IllegalGeneration | RebalanceInProgress | GroupIdNotFound => {
                Self::Rebalanced
            }
            ProducerFenced
            | InvalidProducerEpoch
            | InvalidProducerIdMapping
            | TransactionAbortable => Self::Fenced,
            InvalidTopicException
            | InvalidPartitions
            | InvalidConfig
            | InvalidGroupId
            | InvalidRecord
            | InvalidRequest
            | InvalidTimestamp
            | InvalidSessionTimeout
            | InvalidTransactionTimeout
            | InconsistentGroupProtocol
            | MessageTooLarge
            | TopicAuthorizationFailed
            | RecordListTooLarge => Self::InvalidInput,
            _ => Self::Other,
        }
    }
}
