//! Who may commit, and reading commits back. Membership is the only guard: an offset is never checked.

use std::time::Duration;

use lagtop_common::{
    format::offsets_topic::{Change, Entry, OffsetValue},
    model::{GroupId, Offset, TopicPartition},
    wire::ErrorCode,
};

use crate::group::{
    Caller, CommitRequest, Coordinator, Outcomes, PartitionCommit, Step, state::Membership,
};

/// Every offset's record repeats the group's id. Past the usual length, a commit may hold only as much of
/// that as fits one of Kafka's batches.
const USUAL_ID_BYTES: usize = 255;
const MAX_REPEATED_ID_BYTES: usize = 1 << 20;

/// A partition with its commit, if it has one.
pub type Committed = (TopicPartition, Result<Option<OffsetValue>, ErrorCode>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckpointRefused {
    #[error("no running in-process consumer is reading this partition")]
    NoReader,
    #[error("the group is rebalancing; try again once it is stable")]
    Rebalancing,
    #[error("its consumer has only read up to offset {0}")]
    PastPosition(Offset),
    #[error("{0}")]
    NotStored(ErrorCode),
}

impl Coordinator {
    /// Stages what it accepts. The caller writes a `transactional` commit inside the transaction.
    pub fn commit(
        &mut self,
        request: &CommitRequest,
        transactional: bool,
        step: &mut Step,
    ) -> Outcomes {
        let exists = |it: &PartitionCommit| self.topics.id_of(&it.partition).is_some();
        // As on Kafka, partitions that do not exist are refused before the group is looked at.
        let allowed = match request.offsets.iter().any(exists) {
            true => self.authorise(request, transactional, step),
            false => Ok(()),
        };
        let commit = |offset: &PartitionCommit| {
            let exists = self.topics.id_of(&offset.partition);
            exists.ok_or(ErrorCode::UnknownTopicOrPartition)?;
            allowed?;
            self.stage_commit(&request.caller.group, offset, request.retention, step)
        };
        let mut outcomes: Outcomes = request.offsets.iter().map(commit).collect();
        step.drop_superseded_offsets();
        let id_bytes = request.caller.group.len();
        if id_bytes > USUAL_ID_BYTES && id_bytes * step.staged.len() > MAX_REPEATED_ID_BYTES {
            step.staged.clear();
            let refuse =
                |it: &mut Result<_, _>| *it = it.and(Err(ErrorCode::InvalidCommitOffsetSize));
            outcomes.iter_mut().for_each(refuse);
        }
        outcomes
    }

    /// Moves commits back to where `target` says, with effect at once. Gives each with its old and new offset.
    /// `target` is also told whether the group has ever had members.
    pub fn rewind_commits(
        &mut self,
        target: impl Fn(&TopicPartition, &OffsetValue, bool) -> Option<Offset>,
        step: &mut Step,
    ) -> Vec<(GroupId, TopicPartition, Offset, Offset)> {
        let (mut moved, mut entries) = (Vec::new(), Vec::new());
        for (id, group) in &self.groups {
            let had_members = match &group.membership {
                Membership::Classic(classic) => !classic.protocol_type().is_empty(),
                Membership::Consumer(_) => true,
            };
            for (partition, old) in group.offsets.committed() {
                let Some(offset) = target(partition, old, had_members) else {
                    continue;
                };
                // The metadata described the old offset.
                let value = OffsetValue {
                    offset,
                    metadata: None,
                    ..old.clone()
                };
                moved.push((id.clone(), partition.clone(), old.offset, offset));
                entries.push(Entry {
                    group: id.clone(),
                    change: Change::Offset(partition.clone(), Some(value)),
                });
            }
        }
        for entry in entries {
            self.apply(entry.clone(), None);
            step.membership.push(entry);
        }
        moved
    }

    /// Commits for in-process consumers what they have read and not yet committed themselves.
    pub fn checkpoint(
        &self,
        id: &GroupId,
        offsets: &[PartitionCommit],
        step: &mut Step,
    ) -> Vec<Result<(), CheckpointRefused>> {
        let checkpoint = |offset: &PartitionCommit| {
            let Some(Membership::Classic(classic)) = self.groups.get(id).map(|it| &it.membership)
            else {
                return Err(CheckpointRefused::NoReader);
            };
            if classic.state().is_rebalancing() {
                return Err(CheckpointRefused::Rebalancing);
            }
            match classic.position(&offset.partition) {
                None => Err(CheckpointRefused::NoReader),
                Some(read) if offset.offset > read => Err(CheckpointRefused::PastPosition(read)),
                Some(_) => (self.stage_commit(id, offset, None, step))
                    .map_err(CheckpointRefused::NotStored),
            }
        };
        offsets.iter().map(checkpoint).collect()
    }

    /// `None` asks for every partition that has a commit. With `require_stable`, a partition that an open
    /// transaction has committed to is an error.
    pub fn committed(
        &self,
        id: &str,
        partitions: Option<&[TopicPartition]>,
        require_stable: bool,
    ) -> Vec<Committed> {
        let offsets = self.groups.get(id).map(|group| &group.offsets);
        let read = |partition: &TopicPartition| {
            let value = match offsets {
                Some(it) if require_stable && it.is_pending(partition) => {
                    Err(ErrorCode::UnstableOffsetCommit)
                }
                _ => Ok(offsets.and_then(|it| it.get(partition)).cloned()),
            };
            (partition.clone(), value)
        };
        match partitions {
            Some(partitions) => partitions.iter().map(read).collect(),
            None => (offsets.iter().flat_map(|it| it.committed()))
                .map(|(partition, _)| read(partition))
                .collect(),
        }
    }

    /// A member of a KIP-848 group names itself when it reads offsets, and a stale one is told so.
    pub fn check_reader(&self, caller: &Caller) -> Result<(), ErrorCode> {
        match self.groups.get(&caller.group).map(|it| &it.membership) {
            Some(Membership::Consumer(it)) if !caller.is_outsider() => it.check_epoch(caller),
            _ => Ok(()),
        }
    }

    fn authorise(
        &mut self,
        request: &CommitRequest,
        transactional: bool,
        step: &Step,
    ) -> Result<(), ErrorCode> {
        let caller = &request.caller;
        let Some(group) = self.groups.get_mut(&caller.group) else {
            return match caller.generation {
                ..0 => self.admit(&caller.group),
                _ if transactional || request.before_kip_848 => Err(ErrorCode::IllegalGeneration),
                _ => Err(ErrorCode::GroupIdNotFound),
            };
        };
        // Producers from before KIP-447 cannot name the member that they commit for.
        if (caller.generation < 0 && group.is_empty()) || (transactional && caller.is_outsider()) {
            return Ok(());
        }
        match &mut group.membership {
            Membership::Classic(classic) => classic.check_commit(caller, transactional, step.now),
            Membership::Consumer(it) => match it.check_commit(request, &self.topics) {
                Err(ErrorCode::StaleMemberEpoch) if transactional => {
                    Err(ErrorCode::IllegalGeneration)
                }
                checked => checked,
            },
        }
    }

    fn stage_commit(
        &self,
        id: &GroupId,
        commit: &PartitionCommit,
        retention: Option<Duration>,
        step: &mut Step,
    ) -> Result<(), ErrorCode> {
        let partition = &commit.partition;
        let (topic_id, _) =
            (self.topics.id_of(partition)).ok_or(ErrorCode::UnknownTopicOrPartition)?;
        let metadata = commit.metadata.clone().filter(|it| !it.is_empty());
        let metadata_bytes = metadata.as_deref().map_or(0, str::len);
        if metadata_bytes > self.settings.max_metadata_bytes {
            return Err(ErrorCode::OffsetMetadataTooLarge);
        }
        // At the limit on memory, the consumers that are already here carry on.
        if !self.has_room() {
            let old = self.groups.get(id).and_then(|it| it.offsets.get(partition));
            if old.is_none_or(|old| old.metadata.as_deref().map_or(0, str::len) < metadata_bytes) {
                return Err(ErrorCode::InvalidCommitOffsetSize);
            }
        }
        let value = OffsetValue {
            offset: commit.offset,
            leader_epoch: commit.leader_epoch.filter(|_| retention.is_none()),
            metadata,
            committed_at: step.wall_time,
            expires_at: retention.map(|retention| step.wall_time + retention),
            topic_id: retention.is_none().then_some(topic_id),
        };
        step.stage(id, Change::Offset(partition.clone(), Some(value)));
        Ok(())
    }
}
