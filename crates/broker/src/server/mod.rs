//! Serves the engine over Kafka's wire protocol.
//!
//! Each connection is a task that answers one request at a time, in order. Whatever may wait for the disk
//! runs on a few blocking threads, and the memory that requests and replies take comes out of one budget.

mod api;
mod budget;
mod connection;
mod frames;
mod listener;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, sync::Arc};

pub use listener::{ListenError, ListenOptions, Listener};
use tokio::{sync::Semaphore, task::JoinHandle};

use crate::engine::{Announcement, Engine};

/// The one broker's id.
pub const NODE_ID: i32 = 1;

/// A running server. Dropping it closes the listeners and every connection.
pub struct Server {
    /// One for each listener.
    addresses: Vec<SocketAddr>,
    accepting: JoinHandle<()>,
    _announcement: Option<Announcement>,
}

impl Server {
    /// Where its first listener is, with the real port if a free one was asked for.
    pub fn address(&self) -> SocketAddr {
        self.addresses[0]
    }

    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

/// What clients are told to connect to.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Endpoint {
    host: String,
    port: u16,
}

/// What all connections share.
struct Shared {
    engine: Arc<Engine>,
    budget: budget::Budget,
    /// One lane for each kind of slow work, so that a queue for one does not hold up the others.
    reading: Arc<Semaphore>,
    syncing: Arc<Semaphore>,
    decompressing: Arc<Semaphore>,
    matching: Arc<Semaphore>,
}

impl Shared {
    fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            budget: budget::Budget::new(),
            reading: Arc::new(Semaphore::new(8)),
            syncing: Arc::new(Semaphore::new(32)),
            // Each may take twice the decompression limit, plus the codec's window.
            decompressing: Arc::new(Semaphore::new(2)),
            matching: Arc::new(Semaphore::new(2)),
        }
    }
}
