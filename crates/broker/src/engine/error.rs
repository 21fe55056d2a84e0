//! The engine's refusals: Kafka's code for programs, and a sentence for people.

use std::{io, path::PathBuf};

use lagtop_common::{format::batch::BatchError, wire::ErrorCode};

use crate::{storage::StorageError, txn::TxnError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl ToString) -> Self {
        Self {
            code,
            message: message.to_string(),
        }
    }
}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        let code = match error {
            StorageError::Damaged(_) => ErrorCode::CorruptMessage,
            StorageError::Deleted => ErrorCode::UnknownTopicOrPartition,
            StorageError::OutOfRange { .. } => ErrorCode::OffsetOutOfRange,
            StorageError::StaleEpoch => ErrorCode::InvalidProducerEpoch,
            StorageError::OutOfSequence { .. } => ErrorCode::OutOfOrderSequenceNumber,
            StorageError::OutsideTransaction => ErrorCode::InvalidTxnState,
            _ => ErrorCode::KafkaStorageError,
        };
        Self::new(code, error)
    }
}

impl From<BatchError> for Error {
    fn from(error: BatchError) -> Self {
        let code = match error {
            BatchError::Truncated | BatchError::Checksum => ErrorCode::CorruptMessage,
            BatchError::TooLarge => ErrorCode::MessageTooLarge,
            _ => ErrorCode::InvalidRecord,
        };
        Self::new(code, error)
    }
}

impl From<TxnError> for Error {
    fn from(error: TxnError) -> Self {
        let code = match error {
            TxnError::UnknownProducer => ErrorCode::InvalidProducerIdMapping,
            TxnError::Fenced => ErrorCode::ProducerFenced,
            TxnError::TimedOut => ErrorCode::TransactionAbortable,
            TxnError::Busy => ErrorCode::ConcurrentTransactions,
            TxnError::WrongPhase => ErrorCode::InvalidTxnState,
            TxnError::TooManyIds | TxnError::TooManyPartitions => ErrorCode::PolicyViolation,
        };
        Self::new(code, error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(ErrorCode::UnknownServerError, error)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another lagtop is using {}. Stop it, or choose another folder with --data-dir", .0.display())]
    Locked(PathBuf),
    #[error("cannot start the engine's threads: {0}")]
    Threads(io::Error),
    #[error(
        "this process may open only {0} files, and the engine needs {least}. Raise the hard limit: ulimit -n, or LimitNOFILE under systemd",
        least = super::descriptors::LEAST
    )]
    Descriptors(u64),
    #[error(transparent)]
    Other(#[from] Error),
}

impl From<StorageError> for OpenError {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::Locked(folder) => Self::Locked(folder),
            other => Self::Other(other.into()),
        }
    }
}
