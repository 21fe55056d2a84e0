//! Commits: automatic, synchronous, asynchronous, and inside a transaction.
//!
//! Each kind reaches the log before its call returns, so commits never overtake each other. They differ
//! only in who waits for the disk.

use std::{sync::Arc, time::Instant};

use lagtop_common::{
    format::batch::Producer,
    model::{Offset, TopicPartition},
    wire::ErrorCode,
};

use super::Consumer;
use crate::{
    client::{Engine, Error, ErrorKind, Result},
    engine::{LEADER_EPOCH, groups::NOT_STORED},
    group::{Caller, CommitRequest, Outcomes, PartitionCommit},
};

/// With this many callbacks outstanding, the next asynchronous commit runs them first.
const MAX_PENDING_COMMITS: usize = 1_024;

type Offsets = [(TopicPartition, Offset)];
type Callback = Box<dyn FnOnce(&Offsets, Result<()>) + Send>;

pub(super) struct PendingCommit {
    offsets: Vec<(TopicPartition, Offset)>,
    stored: Result<()>,
    callback: Callback,
}

impl Consumer {
    /// Commits every position, and returns once the engine would acknowledge it.
    pub fn commit(&mut self) -> Result<()> {
        self.commit_offsets(&self.cursors.positions())
    }

    /// Like [`Consumer::commit`], for the offsets given. Each is the next to read, not the last one read.
    pub fn commit_offsets(&mut self, offsets: &[(TopicPartition, Offset)]) -> Result<()> {
        self.store(offsets)?;
        self.engine.core().settle().map_err(Error::from_engine)
    }

    /// Commits every position without waiting for the disk. The next poll, or [`Consumer::close`], hands
    /// the offsets and the outcome to `callback`. Callbacks run in the order of their commits.
    pub fn commit_async(
        &mut self,
        callback: impl FnOnce(&[(TopicPartition, Offset)], Result<()>) + Send + 'static,
    ) {
        if self.pending_commits.len() >= MAX_PENDING_COMMITS {
            self.finish_commits();
        }
        let offsets = self.cursors.positions();
        self.pending_commits.push(PendingCommit {
            stored: self.store(&offsets),
            offsets,
            callback: Box::new(callback),
        });
    }

    /// Runs the callbacks. Their commits share one wait for the disk.
    pub(super) fn finish_commits(&mut self) {
        if !self.pending_commits.is_empty() {
            let settled = self.engine.core().settle().map_err(Error::from_engine);
            for commit in self.pending_commits.drain(..) {
                (commit.callback)(&commit.offsets, commit.stored.and(settled.clone()));
            }
        }
    }

    pub(super) fn auto_commit_if_due(&mut self) {
        let interval = self.settings.auto_commit;
        if interval.is_some_and(|interval| self.auto_committed_at.elapsed() >= interval) {
            self.auto_commit();
        }
    }

    /// As in Kafka's clients, a failure is only logged: the next commit covers the same records.
    pub(super) fn auto_commit(&mut self) {
        if self.settings.auto_commit.is_some() {
            self.auto_committed_at = Instant::now();
            if let Err(error) = self.store(&self.cursors.positions()) {
                tracing::debug!("an automatic commit failed: {error}");
            }
        }
    }

    pub(in crate::client) fn commit_in_transaction(
        &self,
        engine: &Engine,
        id: &str,
        producer: Producer,
    ) -> Result<()> {
        let core = engine.core();
        if !Arc::ptr_eq(core, self.engine.core()) {
            let message = "the consumer and the transaction belong to different engines";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.submit(&self.cursors.positions(), |request| {
            let commit = || core.groups().commit_in_transaction(request, producer);
            core.within_transaction(id, producer, commit)
                .map_err(Error::from_engine)
        })
    }

    fn store(&self, offsets: &Offsets) -> Result<()> {
        self.submit(offsets, |request| {
            Ok(self.engine.core().groups().commit(request))
        })
    }

    fn submit(
        &self,
        offsets: &Offsets,
        commit: impl FnOnce(&CommitRequest) -> Result<Outcomes>,
    ) -> Result<()> {
        let Some((first, _)) = offsets.first() else {
            return Ok(());
        };
        let caller = match &self.membership {
            None => Caller::outsider(self.settings.group.clone()),
            Some(membership) => (membership.caller().cloned())
                .ok_or_else(|| self.refusal(first, ErrorCode::UnknownMemberId))?,
        };
        let commits = offsets.iter().map(|(partition, offset)| PartitionCommit {
            partition: partition.clone(),
            offset: *offset,
            leader_epoch: Some(LEADER_EPOCH),
            metadata: None,
        });
        let request = CommitRequest {
            retention: self.settings.offset_retention,
            ..CommitRequest::new(caller, commits.collect())
        };
        (offsets.iter().zip(commit(&request)?)).try_for_each(|((partition, _), outcome)| {
            outcome.map_err(|code| self.refusal(partition, code))
        })
    }

    fn refusal(&self, partition: &TopicPartition, code: ErrorCode) -> Error {
        let kind = ErrorKind::of(code);
        let reason = match (kind, &self.membership) {
            (ErrorKind::Rebalanced, Some(_)) => {
                "the group has rebalanced; poll to rejoin it".into()
            }
            (ErrorKind::Rebalanced, None) => {
                "the group has members; subscribe, or use another group".into()
            }
            _ if code == NOT_STORED => "the engine is closed, or cannot write to its disk".into(),
            _ => code.to_string(),
        };
        let group = &self.settings.group;
        Error::new(
            kind,
            format!("cannot commit {partition} for {group}: {reason}"),
        )
    }
}
