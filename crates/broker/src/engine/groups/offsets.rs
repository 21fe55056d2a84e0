//! Committing, reading and deleting offsets.

use lagtop_common::{
    format::batch::Producer,
    model::{GroupId, TopicPartition},
    wire::ErrorCode,
};

use super::Coordination;
use crate::{
    engine::Error,
    group::{Caller, CommitRequest, Committed, Outcomes},
};

impl Coordination<'_> {
    pub fn commit(self, request: &CommitRequest) -> Outcomes {
        self.commit_as(request, None)
    }

    /// Call inside [`Engine::within_transaction`](crate::engine::Engine::within_transaction).
    pub fn commit_in_transaction(self, request: &CommitRequest, producer: Producer) -> Outcomes {
        self.commit_as(request, Some(producer))
    }

    fn commit_as(self, request: &CommitRequest, transaction: Option<Producer>) -> Outcomes {
        let (outcomes, written) =
            self.lock()
                .change(self.engine, transaction, |coordinator, step| {
                    coordinator.commit(request, transaction.is_some(), step)
                });
        unless_lost(outcomes, &written)
    }

    /// See [`Coordinator::committed`](crate::group::Coordinator::committed).
    pub fn committed(
        self,
        group: &str,
        partitions: Option<&[TopicPartition]>,
        require_stable: bool,
    ) -> Vec<Committed> {
        self.lock()
            .coordinator
            .committed(group, partitions, require_stable)
    }

    pub fn check_reader(self, caller: &Caller) -> Result<(), ErrorCode> {
        self.lock().coordinator.check_reader(caller)
    }

    /// The outer error is the log's, the inner one the coordinator's.
    pub fn delete_offsets(
        self,
        group: &GroupId,
        partitions: &[TopicPartition],
    ) -> Result<Result<Outcomes, ErrorCode>, Error> {
        let (outcomes, written) = self.lock().change(self.engine, None, |coordinator, step| {
            coordinator.delete_offsets(group, partitions, step)
        });
        written.map(|()| outcomes)
    }

    /// The outer error is the log's, the inner one the coordinator's.
    pub fn delete_group(self, group: &GroupId) -> Result<Result<(), ErrorCode>, Error> {
        let (outcome, written) = self.lock().change(self.engine, None, |coordinator, step| {
            coordinator.delete_group(group, step)
        });
        written.map(|()| outcome)
    }
}

/// What a client is told when the log fails its group. Kafka too gives an error on which clients retry.
pub const NOT_STORED: ErrorCode = ErrorCode::CoordinatorNotAvailable;

/// Takes back the successes among `outcomes` if they could not be written or synced.
pub fn unless_lost(mut outcomes: Outcomes, stored: &Result<(), Error>) -> Outcomes {
    if stored.is_err() {
        for outcome in &mut outcomes {
            *outcome = outcome.and(Err(NOT_STORED));
        }
    }
    outcomes
}
