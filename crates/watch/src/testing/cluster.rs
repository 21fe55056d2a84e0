//! A cluster in memory with Kafka's commit rules, and switches for the ways in which they go wrong.
//!
//! The record at offset N is stamped N seconds after the epoch.

use std::sync::Arc;

use async_trait::async_trait;
use lagtop_client::cluster::*;
use lagtop_common::{model::*, testing::disk::SimulatedDisk};
use parking_lot::{Mutex, MutexGuard};

use crate::reset::{Changer, Guards, Journal, stored};

#[derive(Default)]
pub struct State {
    pub snapshot: Snapshot,
    /// Offsets that hold a transaction marker, on every partition.
    pub markers: Vec<Offset>,
    /// Offsets that hold a record without a value, on every partition.
    pub tombstones: Vec<Offset>,
    /// A transaction that was aborted, its marker included, on every partition.
    pub aborted: std::ops::Range<Offset>,
    /// Each partition's, the oldest first.
    pub transactions: Vec<(TopicPartition, OpenTransaction)>,
    /// What every partition holds, in place of the records that are made up.
    pub records: Option<Vec<Record>>,
    /// How many calls have read records or looked up times.
    pub lookups: usize,
    /// Reads are never answered.
    pub reads_hang: bool,
    /// Partitions on which changes are denied.
    pub denied: Vec<TopicPartition>,
    /// How many evictions a member wins by coming back before the commit.
    pub races_lost: usize,
    pub evictions: usize,
    pub inabilities: Inabilities,
    /// What a consumer commits just before the next commit from outside.
    pub last_commit: Option<(TopicPartition, Offset)>,
    /// What becomes of the next change.
    pub loss: Option<Loss>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Request,
    Reply,
    /// The change is made, and the call never returns.
    Silence,
}

impl State {
    /// Creates the group if need be.
    pub fn group(&mut self, id: &str) -> &mut GroupSnapshot {
        let groups = &mut self.snapshot.groups;
        let index = groups.partition_point(|group| group.id.as_str() < id);
        if groups
            .get(index)
            .is_none_or(|group| group.id.as_str() != id)
        {
            let id = id.into();
            groups.insert(
                index,
                GroupSnapshot {
                    id,
                    ..Default::default()
                },
            );
        }
        &mut groups[index]
    }

    pub fn store(
        &mut self,
        group: &str,
        partition: &TopicPartition,
        offset: Offset,
        metadata: Option<Arc<str>>,
    ) {
        let commits = &mut self.group(group).commits;
        commits.retain(|commit| commit.partition != *partition);
        commits.push(Commit {
            partition: partition.clone(),
            offset,
            metadata,
            committed_at: None,
        });
        commits.sort_by(|a, b| a.partition.cmp(&b.partition));
    }

    /// Gives the group one member, which owns all of `orders`.
    pub fn start(&mut self, group: &str) -> &mut Member {
        let group = self.group(group);
        group.state = GroupState::Stable;
        group.members.push_mut(Member {
            id: "m1".into(),
            client_id: "worker-1".to_owned(),
            host: "/10.0.0.7".to_owned(),
            subscription: Some(vec!["orders".into()]),
            assignment: (0..3).map(orders).collect(),
            ..Member::default()
        })
    }

    pub fn orders(&mut self) -> &mut TopicSnapshot {
        self.snapshot.topics.entry("orders".into()).or_default()
    }

    fn has_members(&self, group: &str) -> bool {
        self.snapshot
            .group(group)
            .is_some_and(|group| !group.members.is_empty())
    }

    fn check_right(&self, partition: &TopicPartition) -> Result<(), Refusal> {
        if self.denied.contains(partition) {
            return Err(Refusal::Unknown(Unknown::Denied(
                "Read on the topic".into(),
            )));
        }
        Ok(())
    }
}

pub fn orders(partition: i32) -> TopicPartition {
    TopicPartition::new("orders", partition)
}

pub fn bounds(start: Offset, end: Offset) -> Result<Bounds, Unknown> {
    Ok(Bounds {
        start,
        stable: end,
        end,
    })
}

#[derive(Clone)]
pub struct FakeCluster(Arc<Mutex<State>>);

impl Default for FakeCluster {
    fn default() -> Self {
        Self::new()
    }
}

impl FakeCluster {
    /// `orders` has three partitions of offsets 10 to 100. The stopped group `billing` is at 40, with
    /// metadata, at 60, and without a commit.
    pub fn new() -> Self {
        let mut state = State::default();
        state.snapshot.cluster_id = Some("fake".to_owned());
        state.orders().id = Some(TopicId([1; 16]));
        state.orders().partitions = vec![bounds(10, 100); 3];
        state.store("billing", &orders(0), 40, Some("stream time".into()));
        state.store("billing", &orders(1), 60, None);
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    async fn deliver<T>(&self, change: impl FnOnce(&mut State) -> T) -> Result<T, ClusterError> {
        let loss = self.state().loss.take();
        let answer = (loss != Some(Loss::Request)).then(|| change(&mut self.state()));
        if loss == Some(Loss::Silence) {
            std::future::pending::<()>().await;
        }
        let answer = answer.filter(|_| loss.is_none());
        answer.ok_or_else(|| ClusterError::unavailable("the connection was lost"))
    }

    pub fn changer(&self, guards: Guards, disk: &SimulatedDisk) -> Changer {
        let journal = Journal::on(Arc::new(disk.clone()), "/journal".into());
        Changer::new(Arc::new(self.clone()), "test".to_owned(), guards, journal)
    }
}

#[async_trait]
impl Cluster for FakeCluster {
    async fn snapshot(&self, _: &Scope) -> Result<Snapshot, ClusterError> {
        Ok(self.state().snapshot.clone())
    }

    async fn offsets_at_each(
        &self,
        places: &[(TopicPartition, Timestamp)],
    ) -> Result<Vec<Result<Option<(Offset, Timestamp)>, Unknown>>, ClusterError> {
        let mut state = self.state();
        state.lookups += 1;
        let find = |(partition, time): &(TopicPartition, Timestamp)| {
            let Bounds { start, end, .. } = state.snapshot.bounds(partition)?;
            let is_late = |(_, stamp): &(Offset, Timestamp)| stamp >= time;
            Ok(match &state.records {
                Some(records) => (records
                    .iter()
                    .filter_map(|it| Some((it.offset, it.timestamp?))))
                .find(is_late),
                None => (start..end)
                    .map(|offset| (offset, Timestamp(offset * 1000)))
                    .find(is_late),
            })
        };
        Ok(places.iter().map(find).collect())
    }

    async fn read(
        &self,
        reads: &[Read],
        _: Isolation,
    ) -> Result<Vec<Result<Fetched, Unknown>>, ClusterError> {
        if self.state().reads_hang {
            std::future::pending::<()>().await;
        }
        let mut state = self.state();
        state.lookups += 1;
        let record = |offset| Record {
            offset,
            timestamp: Some(Timestamp(offset * 1000)),
            kind: match state.markers.contains(&offset) {
                true => RecordKind::CommitMarker,
                false if offset + 1 == state.aborted.end => RecordKind::AbortMarker,
                false if state.aborted.contains(&offset) => RecordKind::Aborted,
                false => RecordKind::Data,
            },
            transaction: None,
            key: None,
            value: (!state.tombstones.contains(&offset)).then(|| format!("value {offset}").into()),
            headers: Default::default(),
        };
        let fetch = |read: &Read| {
            let offsets = read.from..state.snapshot.bounds(&read.partition)?.end;
            let end = offsets.end.max(read.from);
            let records: Vec<_> = match &state.records {
                Some(all) => (all[all.partition_point(|it| it.offset < read.from)..].iter())
                    .take(read.max_records)
                    .cloned()
                    .collect(),
                None => offsets.take(read.max_records).map(record).collect(),
            };
            let next = records.last().map_or(end, |last| last.offset + 1);
            Ok(Fetched {
                records,
                next,
                bytes: 0,
            })
        };
        Ok(reads.iter().map(fetch).collect())
    }

    async fn open_transactions(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<OpenTransactions, ClusterError> {
        let state = self.state();
        let open = |partition| {
            state.snapshot.bounds(partition)?;
            let here = state.transactions.iter().filter(|(at, _)| at == partition);
            Ok(here.map(|(_, transaction)| transaction.clone()).collect())
        };
        Ok(partitions.iter().map(open).collect())
    }

    async fn abort_transaction(
        &self,
        partition: &TopicPartition,
        transaction: &OpenTransaction,
    ) -> Result<Result<(), Refusal>, ClusterError> {
        self.deliver(|state| {
            state.check_right(partition)?;
            (state.transactions).retain(|(at, it)| at != partition || !it.is_same(transaction));
            Ok(())
        })
        .await
    }

    async fn inabilities(&self) -> Result<Inabilities, ClusterError> {
        Ok(self.state().inabilities)
    }

    async fn commit(
        &self,
        group: &GroupId,
        offsets: &[NewOffset],
        mode: CommitMode,
    ) -> Result<Vec<CommitOutcome>, ClusterError> {
        self.deliver(|state| {
            let mut is_refused = mode == CommitMode::Stopped && state.has_members(group);
            if mode == CommitMode::Evicting {
                state.evictions += 1;
                is_refused = state.evictions <= state.races_lost;
            }
            if let Some((partition, offset)) = state.last_commit.take() {
                state.store(group, &partition, offset, None);
            }
            let commit = |new: &NewOffset| {
                let stored =
                    |state: &State| Ok(stored(state.snapshot.group(group), &new.partition));
                let before = stored(state);
                let result = match is_refused {
                    true => Err(Refusal::GroupHasMembers),
                    false => state.check_right(&new.partition),
                };
                if result.is_ok() {
                    state.store(group, &new.partition, new.offset, new.metadata.clone());
                }
                CommitOutcome {
                    before,
                    result,
                    after: stored(state),
                }
            };
            offsets.iter().map(commit).collect()
        })
        .await
    }

    async fn delete_offsets(
        &self,
        group: &GroupId,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<(), Refusal>>, ClusterError> {
        self.deliver(|state| {
            let delete = |partition| {
                state.check_right(partition)?;
                state
                    .group(group)
                    .commits
                    .retain(|commit| commit.partition != *partition);
                Ok(())
            };
            partitions.iter().map(delete).collect()
        })
        .await
    }

    async fn delete_group(&self, group: &GroupId) -> Result<Result<(), Refusal>, ClusterError> {
        self.deliver(|state| {
            if state.has_members(group) {
                return Err(Refusal::GroupHasMembers);
            }
            state.snapshot.groups.retain(|other| other.id != *group);
            Ok(())
        })
        .await
    }

    async fn create_topic(&self, _: &NewTopic) -> Result<Result<(), Refusal>, ClusterError> {
        unreachable!("an offset change creates no topic")
    }

    async fn delete_topic(&self, _: &TopicName) -> Result<Result<(), Refusal>, ClusterError> {
        unreachable!("an offset change deletes no topic")
    }

    async fn produce(
        &self,
        _: &TopicPartition,
        _: &[NewRecord],
    ) -> Result<Result<Offset, Refusal>, ClusterError> {
        unreachable!("an offset change writes no record")
    }
}
