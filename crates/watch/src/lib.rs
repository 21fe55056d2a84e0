//! The watcher: it judges a cluster's groups and changes their offsets.
//!
//! It names no backend: Kafka and the embedded engine are both a `Cluster` to it.

pub mod applications;
pub mod lag;
pub mod mirror;
pub mod monitor;
pub mod past;
pub mod reset;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
