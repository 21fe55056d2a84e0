//! An embedded log engine that keeps Kafka's offset rules, with an in-process producer and consumer.
//!
//! The default `cli` feature adds the `lagtop` binary, with its dashboard and commands. They are not part of
//! this API, and a program that only embeds the engine can turn the feature off.

#[cfg(feature = "cli")]
mod cli;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as run_command_line;
#[doc(inline)]
pub use lagtop_broker::client::*;
