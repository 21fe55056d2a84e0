//! The watcher: it judges a cluster's groups, reports on them and changes their offsets.
//!
//! It names no backend: Kafka and the embedded engine are both a `Cluster` to it.

pub mod applications;
pub mod cause;
pub mod inquiry;
pub mod lag;
pub mod mirror;
pub mod monitor;
pub mod notify;
pub mod past;
pub mod plot;
pub mod report;
pub mod reset;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod workloads;
