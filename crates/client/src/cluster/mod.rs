//! What the dashboard and the commands need from a cluster. Above this module, nothing names a backend.
//!
//! A call fails as a whole only when nothing could be asked; otherwise each partition and group carries
//! its own outcome. Every call ends within the backend's timeout. The reading calls change nothing:
//! they join no group and create no topic.

mod applications;
mod filter;
mod pace;
mod partitioner;
mod producer;
mod read_budget;
mod registry;
pub mod remote;
mod requests;
mod skew;
mod transactions;

use applications::not_kept;
pub use applications::{ActiveProducer, FetchQuota, QuotaName, StreamsStatus, TaskProgress};
use async_trait::async_trait;
pub use filter::{Glob, GroupFilter};
use lagtop_common::model::{
    GroupId, Isolation, Offset, Snapshot, Timestamp, TopicName, TopicPartition, Unknown,
};
pub use pace::{Pace, Rounds, topics_of};
pub use producer::{Answer, Batch, Sequenced, TransactionalProducer};
pub use read_budget::ReadBudget;
pub use registry::{Registry, RegistryError};
pub use remote::{Source, Tls};
pub use requests::*;
pub use skew::{Skew, offsets_at_locally, read_locally};
pub use transactions::*;

#[async_trait]
pub trait Cluster: Send + Sync {
    /// Reads commits, then log bounds. A commit past the log end makes it read that end once more.
    async fn snapshot(&self, scope: &Scope) -> Result<Snapshot, ClusterError>;

    /// The same for a watcher. A backend for which reading is dear keeps what `pace` allows from the poll before.
    async fn follow(&self, scope: &Scope, _pace: &mut Pace) -> Result<Snapshot, ClusterError> {
        self.snapshot(scope).await
    }

    /// Every topic's name, without the cost of its log ends.
    async fn topic_names(&self) -> Result<Vec<TopicName>, ClusterError> {
        let scope = Scope {
            groups: Some(Vec::new()),
            ..Scope::default()
        };
        Ok(self.snapshot(&scope).await?.topics.into_keys().collect())
    }

    /// What has been asked of the brokers so far, by a backend that uses the network.
    fn traffic(&self) -> Option<Traffic> {
        None
    }

    /// Zero where it is slight, or the cluster does not tell its time.
    async fn skew(&self) -> Skew {
        Skew::default()
    }

    /// For each place, in order: the first record stamped at or after its time, if there is one.
    /// A partition may be named more than once.
    async fn offsets_at_each(
        &self,
        places: &[(TopicPartition, Timestamp)],
    ) -> Result<Vec<Result<Option<(Offset, Timestamp)>, Unknown>>, ClusterError>;

    /// The same, all at one time.
    async fn offsets_at(
        &self,
        partitions: &[TopicPartition],
        time: Timestamp,
    ) -> Result<Vec<Result<Option<(Offset, Timestamp)>, Unknown>>, ClusterError> {
        let places = Vec::from_iter(partitions.iter().map(|it| (it.clone(), time)));
        self.offsets_at_each(&places).await
    }

    /// Answers each read, in order, with what is there now; it never waits for records.
    /// Reads are batched per broker, and one partition may be named more than once.
    /// They have connections of their own, so a fetch quota holds up no other call but `offsets_at`.
    /// Once the answers hold 64 MiB, the remaining reads fail: see [`ReadBudget`].
    async fn read(
        &self,
        reads: &[Read],
        isolation: Isolation,
    ) -> Result<Vec<Result<Fetched, Unknown>>, ClusterError>;

    /// Asks nothing of the coordinators unless a transaction is open.
    async fn open_transactions(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<OpenTransactions, ClusterError>;

    /// For each partition, in order: the producers that its leader remembers.
    async fn producers(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<Vec<ActiveProducer>, Unknown>>, ClusterError> {
        Ok(vec![Err(not_kept("producers")); partitions.len()])
    }

    /// Every transactional id with its producer id. Kafka leaves out, in silence, those that the user may not describe.
    async fn transactional_ids(&self) -> Result<Result<Vec<(String, i64)>, Unknown>, ClusterError> {
        Ok(Err(not_kept("transactional ids")))
    }

    /// The quotas that set `consumer_byte_rate`.
    async fn fetch_quotas(&self) -> Result<Result<Vec<FetchQuota>, Unknown>, ClusterError> {
        Ok(Err(not_kept("quotas")))
    }

    /// Of a group on the streams protocol. Any other is `Unknown::Missing`.
    async fn streams_status(
        &self,
        _group: &GroupId,
    ) -> Result<Result<StreamsStatus, Unknown>, ClusterError> {
        Ok(Err(not_kept("streams groups")))
    }

    /// Fences a known transaction's id, or writes a hanging one's marker. One attempt.
    /// `Ok` means that the cluster took the request: the marker may still be on its way.
    async fn abort_transaction(
        &self,
        partition: &TopicPartition,
        transaction: &OpenTransaction,
    ) -> Result<Result<(), Refusal>, ClusterError>;

    /// Lets a preview say what cannot work, or cannot be undone.
    async fn inabilities(&self) -> Result<Inabilities, ClusterError> {
        Ok(Inabilities::default())
    }

    /// Stores offsets from outside the group, and returns once they are durable. One attempt.
    async fn commit(
        &self,
        group: &GroupId,
        offsets: &[NewOffset],
        mode: CommitMode,
    ) -> Result<Vec<CommitOutcome>, ClusterError>;

    /// One outcome for each partition, in order.
    async fn delete_offsets(
        &self,
        group: &GroupId,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Result<(), Refusal>>, ClusterError>;

    async fn delete_group(&self, group: &GroupId) -> Result<Result<(), Refusal>, ClusterError>;

    async fn create_topic(&self, topic: &NewTopic) -> Result<Result<(), Refusal>, ClusterError>;

    async fn delete_topic(&self, topic: &TopicName) -> Result<Result<(), Refusal>, ClusterError>;

    /// Read afresh, and unlike a snapshot's it says when it could not be.
    async fn cleanup(&self, _topic: &TopicName) -> Result<Result<Cleanup, Unknown>, ClusterError> {
        Ok(Err(Unknown::Unavailable(
            "this cluster has no topic configs".into(),
        )))
    }

    /// Takes a transactional id. That fences whoever had it, and ends the transaction that they left open.
    async fn transactional_producer<'a>(
        &'a self,
        _id: &str,
        _timeout: std::time::Duration,
    ) -> Answer<Box<dyn TransactionalProducer + 'a>> {
        Ok(Err(Refusal::Other(
            "this cluster has no transactions".into(),
        )))
    }

    fn partitioner(&self) -> Partitioner {
        Partitioner::default()
    }

    /// Appends the records as one batch, and returns the offset of the first.
    async fn produce(
        &self,
        partition: &TopicPartition,
        records: &[NewRecord],
    ) -> Result<Result<Offset, Refusal>, ClusterError>;
}
