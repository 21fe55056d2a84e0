//! How the watcher reaches a cluster, a schema registry or a receiver, and what it makes of records.
//!
//! It never names the broker. The embedded engine is one more [`cluster::Cluster`] to it.

pub mod cluster;
pub mod document;
pub mod http;
pub mod records;
pub mod route;
