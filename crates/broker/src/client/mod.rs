//! The library's public API: an engine in this process, with producers and consumers.
//!
//! Every call blocks, and none needs an async runtime. No type of tokio or of the wire codec appears here.

mod consumer;
mod engine;
mod error;
mod listener;
mod producer;
mod record;

pub use bytes::Bytes;
pub use consumer::{Assignor, Consumer, ConsumerBuilder, OffsetReset, RebalanceListener};
pub use engine::Engine;
pub use error::{Error, ErrorKind, Result};
pub use lagtop_common::model::{Header, Isolation, Offset, Timestamp, TopicName, TopicPartition};
pub use producer::{Producer, Transaction, TransactionalProducer};
pub use record::{NewRecord, Record};
