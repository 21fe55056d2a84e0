//! An embedded log engine that keeps Kafka's offset rules, with an in-process producer and consumer.
//!
//! The default `cli` feature adds the `lagtop` binary, with its dashboard and commands. They are not part of
//! this API, and a program that only embeds the engine can turn the feature off.

// The watcher uses parts of `common` and of the engine that the library alone does not.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod broker;
#[cfg(feature = "cli")]
mod cli;
mod common;
#[cfg(test)]
mod testing;
#[cfg(feature = "cli")]
mod watch;

pub use broker::client::*;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_command_line;
