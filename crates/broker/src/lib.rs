//! The embedded log engine. It never names the watcher.

#[warn(missing_docs)]
pub mod client;
pub mod engine;
pub mod group;
pub mod server;
pub mod storage;
mod txn;
