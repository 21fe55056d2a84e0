//! An operator's commits. Each reads, changes and reads back under the coordinator's lock, so no member
//! comes in between.

use lagtop_common::{format::offsets_topic::OffsetValue, model::GroupId, wire::ErrorCode};

use super::Coordination;
use crate::{
    engine::Error,
    group::{Caller, CheckpointRefused, CommitRequest, Coordinator, PartitionCommit, Step},
};

/// What became of one partition's commit.
pub struct Exchange<E> {
    pub before: Option<OffsetValue>,
    pub result: Result<(), E>,
    pub after: Option<OffsetValue>,
}

impl Coordination<'_> {
    /// Refused while the group has members, unless they are to be evicted.
    pub fn reset(
        self,
        group: &GroupId,
        offsets: &[PartitionCommit],
        evict: bool,
    ) -> Result<Vec<Exchange<ErrorCode>>, Error> {
        let request = CommitRequest::new(Caller::outsider(group.clone()), offsets.to_vec());
        self.exchange(group, offsets, |coordinator, step| {
            if evict {
                coordinator.evict_all(group, step);
            }
            coordinator.commit(&request, false, step)
        })
    }

    /// See [`Coordinator::checkpoint`].
    pub fn checkpoint(
        self,
        group: &GroupId,
        offsets: &[PartitionCommit],
    ) -> Result<Vec<Exchange<CheckpointRefused>>, Error> {
        self.exchange(group, offsets, |coordinator, step| {
            coordinator.checkpoint(group, offsets, step)
        })
    }

    fn exchange<E>(
        self,
        group: &GroupId,
        offsets: &[PartitionCommit],
        commit: impl FnOnce(&mut Coordinator, &mut Step) -> Vec<Result<(), E>>,
    ) -> Result<Vec<Exchange<E>>, Error> {
        let partitions: Vec<_> = offsets.iter().map(|it| it.partition.clone()).collect();
        let read = |coordinator: &Coordinator| {
            let committed = coordinator.committed(group, Some(&partitions), false);
            committed.into_iter().map(|(_, value)| value.ok().flatten())
        };
        let mut state = self.lock();
        let before = read(&state.coordinator);
        let (results, written) = state.change(self.engine, None, commit);
        written?;
        let exchanges = before.zip(results).zip(read(&state.coordinator));
        let exchange = |((before, result), after)| Exchange {
            before,
            result,
            after,
        };
        Ok(exchanges.map(exchange).collect())
    }
}
