//! The transaction coordinator. Pure: it takes a request and `now`, and returns the state to write.
//!
//! The caller writes a returned [`State`] and then [`Coordinator::apply`]s it; start-up replays the same way.
//! Ending a transaction takes syncs and markers, during which the id is held by a [`Closing`] and every
//! other request for it is told to retry.

mod coordinator;
mod describe;
mod recovery;
mod state;
#[cfg(test)]
mod tests;

pub use coordinator::{Closing, Coordinator, Init};
use coordinator::{MAX_PARTITIONS, MAX_TRANSACTIONAL_IDS};
pub use describe::{Description, Stage};
pub use recovery::Settlement;
pub use state::{Entry, Partition, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TxnError {
    #[error("the transactional id is unknown, or belongs to another producer id")]
    UnknownProducer,
    #[error(
        "the producer is fenced: a newer one has its transactional id, or the engine may have lost its records"
    )]
    Fenced,
    #[error("the transaction timed out and was aborted; abort it, and begin another")]
    TimedOut,
    #[error("the previous transaction is still being ended; try again")]
    Busy,
    #[error("no transaction that allows this is open")]
    WrongPhase,
    #[error("the engine holds its limit of {MAX_TRANSACTIONAL_IDS} transactional ids")]
    TooManyIds,
    #[error("transactions span the engine's limit of {MAX_PARTITIONS} partitions in all")]
    TooManyPartitions,
}
