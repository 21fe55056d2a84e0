//! What is inside a record: its framing, its schema, its fields, and how it differs from its neighbours.
//!
//! Every view of a record goes through one [`Decoder`]. Decoding is an extra: when a schema cannot be had,
//! the bytes are still there, with the reason. Sentences about a record name fields and never quote values.

mod append;
mod decoder;
mod framing;
mod insight;
pub mod lines;
pub mod mirror_maker;
mod neighbours;
pub mod origin;
mod reading;
mod registry;
mod sampler;
mod schema;
mod search;
#[cfg(test)]
mod tests;
mod unread;

pub use append::{append, append_within, first_batch};
pub use decoder::{Decoder, SchemaFiles};
pub use insight::{Insight, Insights, glance, inspect};
pub use reading::{Decoded, Reading, as_text, one_line};
pub use sampler::{Backlog, KeySample, Sampler};
pub use search::{Searched, search};
pub use unread::{Summary, UnreadBatch};
