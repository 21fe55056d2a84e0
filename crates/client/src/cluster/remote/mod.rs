//! A [`Cluster`] reached over Kafka's protocol: Apache Kafka, or another lagtop that is serving.
//!
//! Work is sorted by the broker that must do it, and all brokers are asked at once, so a poll costs a
//! few requests for each broker however many groups there are. A broker that fails costs only the
//! partitions and groups that are its own. No reply is trusted to be whole, in order or in range.

mod changes;
mod clock;
mod details;
mod discovery;
mod fetch;
mod groups;
mod miss;
mod net;
mod offsets;
mod poll;
mod quotas;
mod registry;
mod routed_request;
mod security;
mod settings;
#[cfg(test)]
mod tests;
mod topology;
mod transactions;

use std::sync::Arc;

use async_trait::async_trait;
use lagtop_common::{
    model::{GroupId, Isolation, Offset, Snapshot, Timestamp, TopicName, TopicPartition, Unknown},
    wire::ApiKey,
};
use parking_lot::Mutex;

use self::{
    changes::{
        abort::{Fence, Mark},
        commit::CommitOffsets,
        deletions::{DeleteGroup, DeleteOffsets},
        produce::Produce,
        topics::{CreateTopic, DeleteTopic},
    },
    details::Details,
    fetch::Fetch,
    groups::{Roster, streams::DescribeStreams},
    net::Admission,
    offsets::OffsetsAt,
    routed_request::Outcomes,
    settings::Settings,
    topology::Topology,
};
pub use self::{
    groups::streams::streams_group,
    registry::RemoteRegistry,
    security::Tls,
    settings::{Properties, Source},
};
use super::{
    ActiveProducer, Cluster, ClusterError, CommitMode, CommitOutcome, FetchQuota, Fetched,
    Inabilities, NewOffset, NewRecord, NewTopic, OpenTransaction, OpenTransactions, Pace, Read,
    Refusal, Scope, Skew, Standing, StreamsStatus, Traffic,
};

pub struct Remote {
    settings: Arc<Settings>,
    admission: Arc<Admission>,
    topology: Mutex<Topology>,
    /// Taken before `topology` where both are held.
    roster: Mutex<Roster>,
    details: Mutex<Details>,
    skew: tokio::sync::Mutex<clock::Measured>,
}

impl Remote {
    /// Reads key files and fetches secrets, but connects only when first asked something.
    /// Without `bootstrap`, the `bootstrap.servers` property names the brokers.
    pub async fn open(
        bootstrap: Option<&str>,
        properties: &Properties,
    ) -> Result<Self, ClusterError> {
        Settings::new(bootstrap, properties)
            .await
            .map(Self::new)
            .map_err(ClusterError::settings)
    }

    pub fn bootstrap_list(&self) -> String {
        let addresses = self.settings.bootstrap.iter().map(ToString::to_string);
        Vec::from_iter(addresses).join(",")
    }

    /// Has `learn` called with the cluster's id, when a broker first gives it.
    pub fn on_identified(&self, learn: impl FnOnce(&str) + Send + 'static) {
        *self.admission.learner.lock() = Some(Box::new(learn));
    }

    /// Refuses every change with this sentence, should the cluster turn out to have this id.
    pub fn forbid_changes_to(&self, cluster_id: String, why: String) {
        self.admission.forbidden.lock().insert(cluster_id, why);
    }

    fn new(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        let admission = Arc::<Admission>::default();
        Self {
            topology: Mutex::new(Topology::new(settings.clone(), admission.clone())),
            admission,
            roster: Mutex::default(),
            details: Mutex::default(),
            skew: None.into(),
            settings,
        }
    }
}

#[async_trait]
impl Cluster for Remote {
    async fn snapshot(&self, scope: &Scope) -> Result<Snapshot, ClusterError> {
        self.poll(scope, &Pace::default()).await
    }

    async fn follow(&self, scope: &Scope, pace: &mut Pace) -> Result<Snapshot, ClusterError> {
        let mut snapshot = self.poll(scope, pace).await?;
        while pace.wake_overtaken(&snapshot) {
            snapshot = self.poll(scope, pace).await?;
        }
        pace.remember(&snapshot);
        Ok(snapshot)
    }

    async fn topic_names(&self) -> Result<Vec<TopicName>, ClusterError> {
        Ok(self.refresh(None).await?.into_keys().collect())
    }

    fn traffic(&self) -> Option<Traffic> {
        Some(*self.admission.traffic.lock())
    }

    async fn skew(&self) -> Skew {
        self.measure_skew().await
    }

    async fn offsets_at_each(
        &self,
        places: &[(TopicPartition, Timestamp)],
    ) -> Result<Vec<Result<Option<(Offset, Timestamp)>, Unknown>>, ClusterError> {
        self.run(&OffsetsAt, places).await.map(settled)
    }

    async fn read(
        &self,
        reads: &[Read],
        isolation: Isolation,
    ) -> Result<Vec<Result<Fetched, Unknown>>, ClusterError> {
        let fetch = Fetch(isolation, Default::default());
        self.run(&fetch, reads).await.map(settled)
    }

    async fn open_transactions(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<OpenTransactions, ClusterError> {
        self.transactions_in(partitions).await
    }

    async fn producers(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<Vec<ActiveProducer>, Unknown>>, ClusterError> {
        self.producers_of(partitions).await
    }

    async fn transactional_ids(&self) -> Result<Result<Vec<(String, i64)>, Unknown>, ClusterError> {
        self.list_transactional_ids().await
    }

    async fn fetch_quotas(&self) -> Result<Result<Vec<FetchQuota>, Unknown>, ClusterError> {
        self.describe_fetch_quotas().await
    }

    async fn streams_status(
        &self,
        group: &GroupId,
    ) -> Result<Result<StreamsStatus, Unknown>, ClusterError> {
        let outcomes = self
            .run(&DescribeStreams, std::slice::from_ref(group))
            .await?;
        Ok(settled(outcomes).pop().unwrap_or(Err(Unknown::Missing)))
    }

    async fn abort_transaction(
        &self,
        partition: &TopicPartition,
        transaction: &OpenTransaction,
    ) -> Result<Result<(), Refusal>, ClusterError> {
        match &transaction.standing {
            Standing::Known(known) => self.change(Fence(known)).await,
            Standing::Hanging { .. } => self.change(Mark(partition, transaction)).await,
            Standing::Untold(_) => Ok(Err(Refusal::not_proven_to_hang())),
        }
    }

    async fn inabilities(&self) -> Result<Inabilities, ClusterError> {
        self.first_answer(|broker| async move {
            let mut lease = broker.lease().await?;
            Ok(Inabilities {
                to_evict: !lease.supports(ApiKey::LeaveGroup, 3),
                to_delete_offsets: !lease.supports(ApiKey::OffsetDelete, 0),
            })
        })
        .await
    }

    async fn commit(
        &self,
        group: &GroupId,
        offsets: &[NewOffset],
        mode: CommitMode,
    ) -> Result<Vec<CommitOutcome>, ClusterError> {
        if offsets.is_empty() {
            return Ok(Vec::new());
        }
        let answer = self
            .change(CommitOffsets {
                remote: self,
                group,
                offsets,
                mode,
            })
            .await?;
        Ok(answer.unwrap_or_else(|refusal| {
            let unread = Err(Unknown::Unavailable(refusal.to_string().into()));
            vec![
                CommitOutcome {
                    before: unread.clone(),
                    result: Err(refusal),
                    after: unread
                };
                offsets.len()
            ]
        }))
    }

    async fn delete_offsets(
        &self,
        group: &GroupId,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<(), Refusal>>, ClusterError> {
        let answer = self.change(DeleteOffsets(group, partitions)).await?;
        Ok(answer.unwrap_or_else(|refusal| vec![Err(refusal); partitions.len()]))
    }

    async fn delete_group(&self, group: &GroupId) -> Result<Result<(), Refusal>, ClusterError> {
        self.change(DeleteGroup(group)).await
    }

    async fn create_topic(&self, topic: &NewTopic) -> Result<Result<(), Refusal>, ClusterError> {
        let answer = self.change(CreateTopic(topic)).await?;
        if answer.is_ok() {
            self.await_metadata(&topic.name, true).await;
        }
        Ok(answer)
    }

    async fn delete_topic(&self, topic: &TopicName) -> Result<Result<(), Refusal>, ClusterError> {
        let answer = self.change(DeleteTopic(topic)).await?;
        if answer.is_ok() {
            self.await_metadata(topic, false).await;
        }
        Ok(answer)
    }

    async fn cleanup(
        &self,
        topic: &TopicName,
    ) -> Result<Result<super::Cleanup, Unknown>, ClusterError> {
        self.fresh_cleanup(topic).await
    }

    async fn transactional_producer<'a>(
        &'a self,
        id: &str,
        timeout: std::time::Duration,
    ) -> super::Answer<Box<dyn super::TransactionalProducer + 'a>> {
        changes::transaction::start(self, id, timeout).await
    }

    fn partitioner(&self) -> super::Partitioner {
        self.settings.partitioner.clone()
    }

    async fn produce(
        &self,
        partition: &TopicPartition,
        records: &[NewRecord],
    ) -> Result<Result<Offset, Refusal>, ClusterError> {
        (self
            .produce_each(&[Produce(partition, records, None)])
            .await)
            .remove(0)
    }
}

fn settled<T>(outcomes: Outcomes<T>) -> Vec<Result<T, Unknown>> {
    outcomes
        .into_iter()
        .map(|outcome| outcome.map_err(|miss| miss.why))
        .collect()
}
