//! An embedded log engine that keeps Kafka's offset rules, with an in-process producer and consumer.
//!
//! The `lagtop` binary adds the dashboard and the commands; they are not part of this API.

mod cli;
mod client;
mod cluster;
mod demo;
mod disk;
mod engine;
mod format;
mod group;
mod lag;
mod model;
mod monitor;
mod report;
mod reset;
mod server;
mod storage;
mod tui;
mod txn;
mod wire;

#[doc(hidden)]
pub use cli::main as run_command_line;
pub use client::*;
