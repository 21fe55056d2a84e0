//! Kafka's record batch, format 2: the unit that producers send, the log stores and fetches return.
//!
//! A [`Batch`] is a view of borrowed bytes. Making one checks only its frame; [`Batch::verify`] checks
//! its checksum, and [`Batch::validate`] everything that a broker must before it stores one.

mod builder;
mod compression;
mod fetched;
mod header;
mod records;
#[cfg(test)]
mod tests;

pub use builder::{Builder, fillers, marker};
pub use compression::{Codec, MAX_DECOMPRESSED_BYTES};
pub use fetched::{AbortedTransaction, Decoded, decode, decode_verified};
pub use header::{Batch, Header, Producer};
pub use records::RawRecord;

/// Why bytes are not a usable batch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    #[error("the batch is cut short")]
    Truncated,
    #[error("the batch is in record format {0}; only format 2 (Kafka 0.11 and later) is supported")]
    Format(i8),
    #[error("the batch does not match its checksum")]
    Checksum,
    #[error("the batch is malformed: {0}")]
    Malformed(&'static str),
    #[error("the batch cannot be decompressed: {0}")]
    Compression(String),
    #[error("the batch expands to more than {} MiB; send smaller batches", MAX_DECOMPRESSED_BYTES >> 20)]
    TooLarge,
}
