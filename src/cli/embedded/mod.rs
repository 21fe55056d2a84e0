//! The engine in this process, as a [`Cluster`].
//!
//! Its calls can touch the disk, so each runs on a blocking thread. Every change to a group is synced
//! before it is reported, whatever the engine's own setting.

mod changes;
mod producer;
mod reads;
#[cfg(test)]
mod tests;
mod transactions;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use lagtop_broker::{engine::Engine, server::NODE_ID};
use lagtop_client::cluster::{
    ActiveProducer, Answer, Cleanup, Cluster, ClusterError, CommitMode, CommitOutcome, FetchQuota,
    Fetched, NewOffset, NewRecord, NewTopic, OpenTransaction, OpenTransactions, Read, Refusal,
    Scope, TransactionalProducer,
};
use lagtop_common::model::{
    GroupId, Isolation, Offset, Placement, Snapshot, Timestamp, TopicName, TopicPartition, Unknown,
};
use parking_lot::Mutex;

pub struct Embedded {
    engine: Arc<Engine>,
    address: Option<String>,
    /// By number of partitions, which is all that they differ in.
    placements: Mutex<HashMap<usize, Arc<[Placement]>>>,
}

impl Embedded {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            address: None,
            placements: Mutex::default(),
        }
    }

    /// The `host:port` that clients are given, if the engine listens.
    pub fn advertising(self, address: Option<String>) -> Self {
        Self { address, ..self }
    }

    fn place(&self, snapshot: &mut Snapshot) {
        (snapshot.addresses).extend(self.address.clone().map(|address| (NODE_ID, address)));
        let here = Placement {
            leader: Some(NODE_ID),
            replicas: vec![NODE_ID],
            in_sync: vec![NODE_ID],
        };
        let mut known = self.placements.lock();
        for topic in snapshot.topics.values_mut() {
            let count = topic.partitions.len();
            let all_here = || vec![here.clone(); count].into();
            topic.placements = known.entry(count).or_insert_with(all_here).clone();
        }
        known.retain(|_, placements| Arc::strong_count(placements) > 1);
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> T + Send + 'static,
    ) -> Result<T, ClusterError> {
        let engine = self.engine.clone();
        let done = tokio::task::spawn_blocking(move || work(&engine)).await;
        done.map_err(|error| {
            ClusterError::unavailable(format!("the engine did not answer: {error}"))
        })
    }
}

#[async_trait]
impl Cluster for Embedded {
    async fn snapshot(&self, scope: &Scope) -> Result<Snapshot, ClusterError> {
        let scope = scope.clone();
        let mut snapshot = self
            .run(move |engine| reads::snapshot(engine, &scope))
            .await?;
        self.place(&mut snapshot);
        Ok(snapshot)
    }

    async fn offsets_at_each(
        &self,
        places: &[(TopicPartition, Timestamp)],
    ) -> Result<Vec<Result<Option<(Offset, Timestamp)>, Unknown>>, ClusterError> {
        let places = places.to_vec();
        self.run(move |engine| {
            let find = |(partition, time): &(_, _)| {
                engine.offset_at(partition, *time).map_err(reads::unknown)
            };
            places.iter().map(find).collect()
        })
        .await
    }

    async fn read(
        &self,
        reads: &[Read],
        isolation: Isolation,
    ) -> Result<Vec<Result<Fetched, Unknown>>, ClusterError> {
        let (reads, budget) = (reads.to_vec(), Default::default());
        self.run(move |engine| {
            reads
                .iter()
                .map(|it| reads::read(engine, it, isolation, &budget))
                .collect()
        })
        .await
    }

    async fn open_transactions(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<OpenTransactions, ClusterError> {
        let partitions = partitions.to_vec();
        self.run(move |engine| {
            let open = |partition| transactions::open(engine, partition);
            partitions.iter().map(open).collect()
        })
        .await
    }

    async fn producers(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<Vec<ActiveProducer>, Unknown>>, ClusterError> {
        let partitions = partitions.to_vec();
        self.run(move |engine| {
            let producers = |partition| transactions::producers(engine, partition);
            partitions.iter().map(producers).collect()
        })
        .await
    }

    async fn transactional_ids(&self) -> Result<Result<Vec<(String, i64)>, Unknown>, ClusterError> {
        self.run(|engine| Ok(transactions::ids(engine))).await
    }

    /// The engine throttles nobody.
    async fn fetch_quotas(&self) -> Result<Result<Vec<FetchQuota>, Unknown>, ClusterError> {
        Ok(Ok(Vec::new()))
    }

    async fn abort_transaction(
        &self,
        _: &TopicPartition,
        transaction: &OpenTransaction,
    ) -> Result<Result<(), Refusal>, ClusterError> {
        let transaction = transaction.clone();
        self.run(move |engine| transactions::abort(engine, &transaction))
            .await
    }

    async fn commit(
        &self,
        group: &GroupId,
        offsets: &[NewOffset],
        mode: CommitMode,
    ) -> Result<Vec<CommitOutcome>, ClusterError> {
        let (group, offsets) = (group.clone(), offsets.to_vec());
        self.run(move |engine| changes::commit(engine, &group, offsets, mode))
            .await?
    }

    async fn delete_offsets(
        &self,
        group: &GroupId,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<(), Refusal>>, ClusterError> {
        let (group, partitions) = (group.clone(), partitions.to_vec());
        self.run(move |engine| changes::delete_offsets(engine, &group, &partitions))
            .await?
    }

    async fn delete_group(&self, group: &GroupId) -> Result<Result<(), Refusal>, ClusterError> {
        let group = group.clone();
        self.run(move |engine| changes::delete_group(engine, &group))
            .await?
    }

    async fn create_topic(&self, topic: &NewTopic) -> Result<Result<(), Refusal>, ClusterError> {
        let topic = topic.clone();
        self.run(move |engine| changes::create_topic(engine, &topic))
            .await
    }

    async fn delete_topic(&self, topic: &TopicName) -> Result<Result<(), Refusal>, ClusterError> {
        let topic = topic.clone();
        self.run(move |engine| changes::delete_topic(engine, &topic))
            .await
    }

    async fn cleanup(&self, topic: &TopicName) -> Result<Result<Cleanup, Unknown>, ClusterError> {
        let topic = topic.clone();
        self.run(move |engine| reads::cleanup(engine, &topic)).await
    }

    async fn transactional_producer<'a>(
        &'a self,
        id: &str,
        timeout: std::time::Duration,
    ) -> Answer<Box<dyn TransactionalProducer + 'a>> {
        producer::start(self, id.into(), timeout).await
    }

    async fn produce(
        &self,
        partition: &TopicPartition,
        records: &[NewRecord],
    ) -> Result<Result<Offset, Refusal>, ClusterError> {
        let (partition, records) = (partition.clone(), records.to_vec());
        self.run(move |engine| changes::produce(engine, &partition, &records, None))
            .await
    }
}
