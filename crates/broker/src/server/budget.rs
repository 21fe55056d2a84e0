//! The memory that all connections together may hold in requests and replies.
//!
//! Nobody waits for it: a client that asks for more than is left is disconnected, and retries.

use tokio::sync::{Semaphore, SemaphorePermit};

use super::connection::Hangup;

const TOTAL_BYTES: usize = 256 << 20;
/// A connection may hold this much without asking, so heartbeats and commits always get through.
const FREE_BYTES: usize = 32 << 10;
/// A claim above this must leave [`KEPT_FOR_ORDINARY_BYTES`], so that giants cannot starve the rest.
const ORDINARY_BYTES: usize = 2 << 20;
const KEPT_FOR_ORDINARY_BYTES: usize = 96 << 20;

pub struct Budget(Semaphore);

/// Gives its bytes back when dropped.
pub type Claim<'a> = Option<SemaphorePermit<'a>>;

impl Budget {
    pub fn new() -> Self {
        Self(Semaphore::new(TOTAL_BYTES))
    }

    pub fn claim(&self, bytes: usize) -> Result<Claim<'_>, Hangup> {
        if bytes <= FREE_BYTES {
            return Ok(None);
        }
        let kept = if bytes > ORDINARY_BYTES {
            KEPT_FOR_ORDINARY_BYTES
        } else {
            0
        };
        let affordable = bytes + kept <= self.0.available_permits();
        let permit = affordable.then(|| self.0.try_acquire_many(bytes as u32).ok());
        permit.flatten().map(Some).ok_or(Hangup::OutOfMemory)
    }

    /// Whether a connection may keep a buffer of this size between requests.
    pub fn can_spare(&self, bytes: usize) -> bool {
        bytes <= ORDINARY_BYTES && self.0.available_permits() > TOTAL_BYTES / 4 * 3
    }
}

/// A claim that grows with a reply whose size the request does not foretell.
pub struct Tab<'a> {
    budget: &'a Budget,
    bytes: usize,
    claim: Claim<'a>,
}

impl<'a> Tab<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self {
            budget,
            bytes: 0,
            claim: None,
        }
    }

    /// Charges for `count` entries of a reply with this much text in all, first as built and then encoded.
    pub fn charge<Entry>(&mut self, count: usize, text_bytes: usize) -> Result<(), Hangup> {
        const ENCODED_ENTRY_BYTES: usize = 32;
        self.bytes += count * (size_of::<Entry>() + ENCODED_ENTRY_BYTES) + 2 * text_bytes;
        self.claim = None;
        self.claim = self.budget.claim(self.bytes)?;
        Ok(())
    }
}
