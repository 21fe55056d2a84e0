//! The in-process consumer. It speaks the classic group protocol to the coordinator that network clients
//! use, so one group can hold both kinds.
//!
//! It has no thread of its own: heartbeats, rebalances, automatic commits and callbacks all happen in `poll`.

mod assignor;
mod builder;
mod commits;
mod cursors;
mod membership;
mod rebalance;

use std::{
    fmt,
    pin::pin,
    time::{Duration, Instant},
};

pub use assignor::Assignor;
use builder::Settings;
pub use builder::{ConsumerBuilder, OffsetReset};
use commits::PendingCommit;
use cursors::Cursors;
use futures_util::future::select;
use lagtop_common::model::{Offset, TopicPartition};
use membership::Membership;
pub use rebalance::RebalanceListener;

use super::{Engine, Error, ErrorKind, Record, Result};
use crate::engine::block_on;

/// How often a waiting poll heartbeats, and so how soon it hears of a rebalance.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(100);

/// Reads partitions in order, and commits how far it has got. Made by [`Engine::consumer`].
///
/// Its *position* in a partition is the next offset that it will read. Its *commit* is where the group
/// resumes. Dropping a consumer leaves the group and commits nothing, so a panic loses no record;
/// [`Consumer::close`] is the orderly end.
pub struct Consumer {
    engine: Engine,
    settings: Settings,
    /// `None` when the application assigned the partitions itself.
    membership: Option<Membership>,
    cursors: Cursors,
    listener: Option<Box<dyn RebalanceListener>>,
    in_listener: bool,
    pending_commits: Vec<PendingCommit>,
    auto_committed_at: Instant,
}

impl Consumer {
    fn new(
        engine: Engine,
        settings: Settings,
        membership: Option<Membership>,
        listener: Option<Box<dyn RebalanceListener>>,
    ) -> Self {
        Self {
            cursors: Cursors::new(membership.is_some()),
            engine,
            settings,
            membership,
            listener,
            in_listener: false,
            pending_commits: Vec::new(),
            auto_committed_at: Instant::now(),
        }
    }

    /// Returns the next records, waiting up to `timeout` for the first. Positions move past them.
    pub fn poll(&mut self, timeout: Duration) -> Result<Vec<Record>> {
        if self.in_listener {
            let message = "a rebalance listener may not poll; return from it first";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let started = Instant::now();
        loop {
            self.engine.check_open()?;
            self.finish_commits();
            self.follow_group()?;
            self.auto_commit_if_due();
            let records = self.cursors.read(self.engine.core(), &self.settings)?;
            self.report_positions();
            let left = timeout.saturating_sub(started.elapsed());
            if !records.is_empty() || left.is_zero() {
                return Ok(records);
            }
            let heartbeat = HEARTBEAT_INTERVAL.min(self.settings.max_poll_interval / 3);
            self.wait(left.min(heartbeat));
        }
    }

    /// Sleeps until there are records, or a rebalance has moved on.
    fn wait(&mut self, timeout: Duration) {
        let reading = self.cursors.reading();
        let records = pin!(
            self.engine
                .core()
                .readable(&reading, self.settings.isolation)
        );
        match self.membership.as_mut().and_then(Membership::pending) {
            Some(answer) => drop(block_on(select(records, answer), timeout)),
            None => drop(block_on(records, timeout)),
        }
    }

    /// The partitions that it reads now, in order.
    pub fn assignment(&self) -> Vec<TopicPartition> {
        self.cursors.partitions()
    }

    /// The next offset that it will read. `None` until a poll or a seek has placed it in the partition.
    pub fn position(&self, partition: &TopicPartition) -> Option<Offset> {
        self.cursors.position(partition)
    }

    /// Moves the position. The commit stays where it is.
    pub fn seek(&mut self, partition: &TopicPartition, offset: Offset) -> Result<()> {
        if offset < 0 {
            let message = format!("cannot seek {partition} to {offset}: offsets start at 0");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.cursors.get(partition)?.position = Some(offset);
        self.report_positions();
        Ok(())
    }

    /// Forgets every position, so that the next poll resumes as a new consumer would: at the commits.
    pub fn seek_to_committed(&mut self) {
        self.cursors.forget_positions();
        self.report_positions();
    }

    /// Stops or restarts the reading of one partition, without giving it up. A revocation ends the pause.
    pub fn set_paused(&mut self, partition: &TopicPartition, paused: bool) -> Result<()> {
        self.cursors.get(partition)?.paused = paused;
        Ok(())
    }

    /// Commits if auto-commit is on, runs the outstanding callbacks, and leaves the group.
    pub fn close(mut self) -> Result<()> {
        let committed = match self.settings.auto_commit.take() {
            Some(_) => self.commit(),
            None => Ok(()),
        };
        self.revoke(&self.assignment());
        self.finish_commits();
        committed
    }

    /// The dashboard commits on a running consumer's behalf, up to these.
    fn report_positions(&self) {
        if let Some(membership) = &self.membership {
            membership.report_positions(self.engine.core(), self.cursors.positions());
        }
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        if let Some(membership) = self.membership.take() {
            membership.leave(self.engine.core());
        }
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer")
            .field("settings", &self.settings)
            .field("cursors", &self.cursors)
            .finish_non_exhaustive()
    }
}
