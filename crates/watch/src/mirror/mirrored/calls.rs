//! Sends each call to the cluster that it concerns. Nothing changes the source.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lagtop_client::cluster::*;
use lagtop_common::model::*;
use tokio::time::timeout;

use super::{Mirrored, PATIENCE, refusal};

impl Mirrored {
    /// Asks each cluster about its own partitions, and answers in the order of `items`.
    async fn split<I: Clone, A, F>(
        &self,
        items: &[I],
        partition: fn(&mut I) -> &mut TopicPartition,
        ask: impl Fn(Arc<dyn Cluster>, Vec<I>) -> F,
    ) -> Result<Vec<Result<A, Unknown>>, ClusterError>
    where
        F: Future<Output = Result<Vec<Result<A, Unknown>>, ClusterError>>,
    {
        let (mut there, mut here, mut are_there) = (Vec::new(), Vec::new(), Vec::new());
        for mut item in items.iter().cloned() {
            let topic = &mut partition(&mut item).topic;
            let name = self.name_there(topic);
            are_there.push(name.is_some());
            match name {
                Some(name) => {
                    *topic = name;
                    there.push(item);
                }
                None => here.push(item),
            }
        }
        let here = ask(self.target.cluster.clone(), here);
        if there.is_empty() {
            return here.await;
        }
        let there = timeout(PATIENCE.0, async {
            ask(self.source.clone().await?, there).await
        });
        let (there, here) = tokio::join!(there, here);
        let (mut there, mut here) = (there.into_iter().flatten().flatten(), here?.into_iter());
        let unanswered = || {
            Err(Unknown::Unavailable(
                "the mirror's source did not answer".into(),
            ))
        };
        let answer =
            |is_there| if is_there { there.next() } else { here.next() }.unwrap_or_else(unanswered);
        Ok(are_there.into_iter().map(answer).collect())
    }

    fn check_group(&self, group: &GroupId) -> Result<&dyn Cluster, ClusterError> {
        match *group == self.group {
            true => Err(ClusterError::settings(refusal(group))),
            false => Ok(&*self.target.cluster),
        }
    }

    fn check_topic(&self, topic: &TopicName) -> Result<&dyn Cluster, ClusterError> {
        match self.name_there(topic) {
            Some(name) => Err(ClusterError::settings(format!(
                "{topic} only shows what the mirror reads; to change {name}, open the cluster {}",
                text::printable(&self.source_name)
            ))),
            None => Ok(&*self.target.cluster),
        }
    }
}

type Each<T> = Result<Vec<Result<T, Unknown>>, ClusterError>;
type Known<T> = Result<Result<T, Unknown>, ClusterError>;

#[async_trait]
impl Cluster for Mirrored {
    async fn snapshot(&self, scope: &Scope) -> Result<Snapshot, ClusterError> {
        self.look(scope, None).await
    }

    async fn follow(&self, scope: &Scope, pace: &mut Pace) -> Result<Snapshot, ClusterError> {
        self.look(scope, Some(pace)).await
    }

    async fn topic_names(&self) -> Result<Vec<TopicName>, ClusterError> {
        self.target.cluster.topic_names().await
    }

    fn traffic(&self) -> Option<Traffic> {
        self.target.cluster.traffic()
    }

    async fn skew(&self) -> Skew {
        self.target.cluster.skew().await
    }

    async fn offsets_at_each(
        &self,
        places: &[(TopicPartition, Timestamp)],
    ) -> Each<Option<(Offset, Timestamp)>> {
        let ask = |cluster: Arc<dyn Cluster>, places: Vec<_>| async move {
            cluster.offsets_at_each(&places).await
        };
        self.split(places, |(partition, _)| partition, ask).await
    }

    async fn read(&self, reads: &[Read], isolation: Isolation) -> Each<Fetched> {
        let ask = |cluster: Arc<dyn Cluster>, reads: Vec<_>| async move {
            cluster.read(&reads, isolation).await
        };
        self.split(reads, |read| &mut read.partition, ask).await
    }

    async fn open_transactions(&self, partitions: &[TopicPartition]) -> Each<Vec<OpenTransaction>> {
        let ask = |cluster: Arc<dyn Cluster>, all: Vec<_>| async move {
            cluster.open_transactions(&all).await
        };
        self.split(partitions, |partition| partition, ask).await
    }

    async fn producers(&self, partitions: &[TopicPartition]) -> Each<Vec<ActiveProducer>> {
        // The source's producer ids would be taken for this cluster's.
        self.target.cluster.producers(partitions).await
    }

    async fn transactional_ids(&self) -> Known<Vec<(String, i64)>> {
        self.target.cluster.transactional_ids().await
    }

    async fn fetch_quotas(&self) -> Known<Vec<FetchQuota>> {
        self.target.cluster.fetch_quotas().await
    }

    async fn streams_status(&self, group: &GroupId) -> Known<StreamsStatus> {
        self.target.cluster.streams_status(group).await
    }

    async fn abort_transaction(
        &self,
        partition: &TopicPartition,
        transaction: &OpenTransaction,
    ) -> Answer<()> {
        self.check_topic(&partition.topic)?
            .abort_transaction(partition, transaction)
            .await
    }

    async fn inabilities(&self) -> Result<Inabilities, ClusterError> {
        self.target.cluster.inabilities().await
    }

    async fn commit(
        &self,
        group: &GroupId,
        offsets: &[NewOffset],
        mode: CommitMode,
    ) -> Result<Vec<CommitOutcome>, ClusterError> {
        self.check_group(group)?.commit(group, offsets, mode).await
    }

    async fn delete_offsets(
        &self,
        group: &GroupId,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<(), Refusal>>, ClusterError> {
        self.check_group(group)?
            .delete_offsets(group, partitions)
            .await
    }

    async fn delete_group(&self, group: &GroupId) -> Answer<()> {
        self.check_group(group)?.delete_group(group).await
    }

    async fn create_topic(&self, topic: &NewTopic) -> Answer<()> {
        self.target.cluster.create_topic(topic).await
    }

    async fn delete_topic(&self, topic: &TopicName) -> Answer<()> {
        self.check_topic(topic)?.delete_topic(topic).await
    }

    async fn cleanup(&self, topic: &TopicName) -> Known<Cleanup> {
        self.target.cluster.cleanup(topic).await
    }

    async fn transactional_producer<'a>(
        &'a self,
        id: &str,
        timeout: Duration,
    ) -> Answer<Box<dyn TransactionalProducer + 'a>> {
        (self.target.cluster.transactional_producer(id, timeout)).await
    }

    fn partitioner(&self) -> Partitioner {
        self.target.cluster.partitioner()
    }

    async fn produce(&self, partition: &TopicPartition, records: &[NewRecord]) -> Answer<Offset> {
        self.check_topic(&partition.topic)?
            .produce(partition, records)
            .await
    }
}
