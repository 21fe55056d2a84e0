//! Byte formats that travel inside Kafka's messages and logs. Pure: bytes in, values out.
//!
//! Input comes from other people's programs, so every decoder returns an error instead of panicking
//! and allocates no more than its input justifies.

pub mod batch;
mod checksum;
pub mod events;
mod key_hash;
pub mod member;
pub mod offsets_topic;

pub use checksum::checksum;
pub use key_hash::partition_of_key;
