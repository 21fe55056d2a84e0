//! A capture as a cluster of one broker, whose clock the test sets.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use lagtop_client::cluster::*;
use lagtop_common::model::*;

use super::{Capture, Topic, log::Log};

const BROKER: BrokerId = 0;
/// Kafka's default, which no scene changes.
const RETENTION: Duration = Duration::from_hours(7 * 24);

/// Clones share the clock.
#[derive(Clone)]
pub struct Playback {
    capture: Arc<Capture>,
    now: Arc<AtomicI64>,
    placement: Placement,
    hides_offsets_topic: bool,
    /// The time that passes after each snapshot.
    pace: Duration,
}

impl Playback {
    pub(super) fn new(capture: Arc<Capture>, now: Timestamp) -> Self {
        Self {
            capture,
            now: Arc::new(now.0.into()),
            placement: Placement {
                leader: Some(BROKER),
                replicas: vec![BROKER],
                in_sync: vec![BROKER],
            },
            hides_offsets_topic: false,
            pace: Duration::ZERO,
        }
    }

    /// As on a hosted service: `__consumer_offsets` is not listed, and is denied when it is named.
    pub fn hiding_offsets_topic(self) -> Self {
        Self {
            hides_offsets_topic: true,
            ..self
        }
    }

    /// A real cluster goes on while it is read.
    pub fn running_on(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp(self.now.load(Relaxed))
    }

    /// The clock may go back, too.
    pub fn set_now(&self, now: Timestamp) {
        self.now.store(now.0, Relaxed);
    }

    fn topic(&self, name: &TopicName) -> Result<&Topic, Unknown> {
        if self.hides_offsets_topic && name.as_str() == OFFSETS_TOPIC {
            return Err(Unknown::Denied(format!("Describe on topic {name}").into()));
        }
        self.capture.topics.get(name).ok_or(Unknown::Missing)
    }

    fn log(&self, partition: &TopicPartition) -> Result<&Log, Unknown> {
        self.topic(&partition.topic)?;
        self.capture.log(partition).ok_or(Unknown::Missing)
    }

    fn describe(&self, name: &TopicName, now: Timestamp) -> Result<TopicSnapshot, Unknown> {
        let Topic {
            id,
            compacted,
            logs,
        } = self.topic(name)?;
        let internal = name.as_str() == OFFSETS_TOPIC;
        let compacted = internal || *compacted;
        Ok(TopicSnapshot {
            id: Some(*id),
            internal,
            compacted,
            retention: (!compacted).then_some(RETENTION),
            partitions: logs.iter().map(|log| Ok(log.bounds_at(now))).collect(),
            placements: vec![self.placement.clone(); logs.len()].into(),
            ..TopicSnapshot::default()
        })
    }

    /// `records` are those of one transaction in one partition.
    fn open_transaction(&self, records: &[&Record]) -> Option<OpenTransaction> {
        let (first, last) = (records.first()?, records.last()?);
        let producer_id = first.transaction?;
        let mut known = self.capture.transactions.iter();
        let known = known.rfind(|each| each.producer == producer_id && each.started <= self.now());
        let standing = match known {
            Some(known) => Standing::Known(Coordinated {
                transactional_id: known.id.clone(),
                coordinator: BROKER,
                started: Some(known.started),
                timeout: known.timeout,
                is_ending: false,
                partitions: known.partitions.clone(),
            }),
            None => Standing::Untold(Unknown::Unavailable("it has only just begun".into())),
        };
        Some(OpenTransaction {
            producer_id,
            producer_epoch: known.map_or(0, |known| known.epoch),
            first_offset: first.offset,
            last_write: last.timestamp,
            last_sequence: records.len() as i32 - 1,
            coordinator_epoch: 0,
            standing,
        })
    }
}

fn not_captured() -> Unknown {
    Unknown::Unavailable("this capture did not keep them".into())
}

fn unchangeable<T>() -> Result<T, ClusterError> {
    Err(ClusterError::settings("a capture cannot be changed"))
}

#[async_trait]
impl Cluster for Playback {
    async fn snapshot(&self, scope: &Scope) -> Result<Snapshot, ClusterError> {
        let now = self.now();
        self.set_now(now + self.pace);
        let groups = self.capture.groups.iter();
        let groups = groups
            .filter(|(id, _)| scope.covers(id))
            .filter_map(|(id, group)| group.snapshot_at(id, now));
        let mut snapshot = Snapshot {
            taken_at: now,
            cluster_id: Some(self.capture.name.replace(' ', "-")),
            brokers: 1,
            addresses: [(BROKER, "capture.invalid:9092".to_owned())].into(),
            groups: groups.collect(),
            ..Snapshot::default()
        };
        let names = match &scope.topics {
            Some(named) => {
                let read = topics_of(&snapshot.groups);
                Vec::from_iter(read.into_iter().chain(named.iter().cloned()))
            }
            None => {
                let all = self.capture.topics.keys();
                Vec::from_iter(all.filter(|name| self.topic(name).is_ok()).cloned())
            }
        };
        for name in names {
            match self.describe(&name, now) {
                Ok(topic) => snapshot.topics.extend([(name, topic)]),
                Err(why) => snapshot.unknown_topics.extend([(name, why)]),
            }
        }
        Ok(snapshot)
    }

    async fn offsets_at_each(
        &self,
        places: &[(TopicPartition, Timestamp)],
    ) -> Result<Vec<Result<Option<(Offset, Timestamp)>, Unknown>>, ClusterError> {
        let find =
            |(partition, time): &(_, _)| Ok(self.log(partition)?.first_stamped(*time, self.now()));
        Ok(places.iter().map(find).collect())
    }

    async fn read(
        &self,
        reads: &[Read],
        isolation: Isolation,
    ) -> Result<Vec<Result<Fetched, Unknown>>, ClusterError> {
        let fetch = |read: &Read| {
            self.log(&read.partition)?
                .fetch(read, isolation, self.now())
        };
        Ok(reads.iter().map(fetch).collect())
    }

    async fn open_transactions(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<OpenTransactions, ClusterError> {
        let open = |partition| {
            let open = self.log(partition)?.open_transactions_at(self.now());
            Ok(Vec::from_iter(
                open.filter_map(|records| self.open_transaction(&records)),
            ))
        };
        Ok(partitions.iter().map(open).collect())
    }

    async fn producers(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<Vec<ActiveProducer>, Unknown>>, ClusterError> {
        let producers = |partition| Ok(self.log(partition)?.producers_at(self.now()));
        Ok(partitions.iter().map(producers).collect())
    }

    async fn transactional_ids(&self) -> Result<Result<Vec<(String, i64)>, Unknown>, ClusterError> {
        let ids = self.capture.applications.transactional_ids_at(self.now());
        Ok(ids.ok_or_else(not_captured))
    }

    async fn fetch_quotas(&self) -> Result<Result<Vec<FetchQuota>, Unknown>, ClusterError> {
        let quotas = self.capture.applications.quotas_at(self.now());
        Ok(quotas.ok_or_else(not_captured))
    }

    async fn streams_status(
        &self,
        group: &GroupId,
    ) -> Result<Result<StreamsStatus, Unknown>, ClusterError> {
        let status = self
            .capture
            .applications
            .streams_status_at(group, self.now());
        Ok(status.cloned().ok_or(Unknown::Missing))
    }

    async fn cleanup(&self, topic: &TopicName) -> Result<Result<Cleanup, Unknown>, ClusterError> {
        Ok(self.describe(topic, self.now()).map(|topic| Cleanup {
            compacted: topic.compacted,
            retention: topic.retention,
            retention_bytes: None,
        }))
    }

    async fn abort_transaction(
        &self,
        _: &TopicPartition,
        _: &OpenTransaction,
    ) -> Result<Result<(), Refusal>, ClusterError> {
        unchangeable()
    }

    async fn commit(
        &self,
        _: &GroupId,
        _: &[NewOffset],
        _: CommitMode,
    ) -> Result<Vec<CommitOutcome>, ClusterError> {
        unchangeable()
    }

    async fn delete_offsets(
        &self,
        _: &GroupId,
        _: &[TopicPartition],
    ) -> Result<Vec<Result<(), Refusal>>, ClusterError> {
        unchangeable()
    }

    async fn delete_group(&self, _: &GroupId) -> Result<Result<(), Refusal>, ClusterError> {
        unchangeable()
    }

    async fn create_topic(&self, _: &NewTopic) -> Result<Result<(), Refusal>, ClusterError> {
        unchangeable()
    }

    async fn delete_topic(&self, _: &TopicName) -> Result<Result<(), Refusal>, ClusterError> {
        unchangeable()
    }

    async fn produce(
        &self,
        _: &TopicPartition,
        _: &[NewRecord],
    ) -> Result<Result<Offset, Refusal>, ClusterError> {
        unchangeable()
    }
}
