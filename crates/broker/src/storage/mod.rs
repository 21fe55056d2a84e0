//! Partition logs in a data folder. `docs/storage.md` gives the byte layouts.
//!
//! - A log's batches cover consecutive offsets with no holes, within and across its segments. With each
//!   batch's checksum, that leaves no byte of a segment unchecked.
//! - Bytes below a segment's size never change, so readers work on a map without holding a lock.
//! - The checkpoint describes only what is synced. A fault below it is damage; one above may be a torn write.
//! - After a failed sync nothing more is written, since the kernel may have dropped the pages.

mod backlog;
mod census;
mod checkpoint;
mod compaction;
mod error;
mod files;
mod folder;
mod index;
mod inventory;
mod last_run;
mod log;
mod markers;
mod producers;
mod read;
mod recovery;
mod retention;
mod rewrite;
mod segment;
mod store;
mod survey;
mod verify;
mod walk;

use std::time::Duration;

pub use error::{Damage, StorageError};
pub use folder::{TopicEntry, is_data_folder};
pub use inventory::TopicRules;
pub use log::Log;
pub use producers::ActiveProducer;
pub use read::{Room, Slice};
pub use store::{Store, StoredTopic};
pub use verify::{Finding, Report, verify};

type Result<T> = std::result::Result<T, StorageError>;

/// There is one node, so leadership never changes.
pub const LEADER_EPOCH: i32 = 0;

/// When a log starts a new segment, and what it gives up.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub segment_bytes: u64,
    pub segment_age: Duration,
    /// Whether the two retention limits apply.
    pub delete: bool,
    pub retention_age: Option<Duration>,
    pub retention_bytes: Option<u64>,
    pub compact: bool,
    pub min_dirty_ratio: f64,
    pub min_compaction_lag: Duration,
    pub max_compaction_lag: Duration,
    pub tombstone_retention: Duration,
}
