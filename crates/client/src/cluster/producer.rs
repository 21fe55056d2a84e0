//! Writing in transactions.

use async_trait::async_trait;
use lagtop_common::{
    format::batch::Producer,
    model::{Offset, TopicPartition},
};

use super::{ClusterError, NewRecord, Refusal};

/// After a refusal nothing was done. After an error that is not known.
pub type Answer<T> = Result<Result<T, Refusal>, ClusterError>;

/// A batch's producer, and how many records that one has written to the partition before it.
pub type Sequenced = (Producer, i32);

/// One batch for a partition that has been added to the transaction.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub partition: &'a TopicPartition,
    pub sequence: i32,
    pub records: &'a [NewRecord],
}

impl<'a> Batch<'a> {
    /// For a partition to which the producer has `written` so many records.
    pub fn after(written: usize, partition: &'a TopicPartition, records: &'a [NewRecord]) -> Self {
        Self {
            partition,
            // The numbers start again after the largest.
            sequence: written as i32 & i32::MAX,
            records,
        }
    }
}

/// A refused batch takes no sequence numbers, and leaves the transaction as it was.
#[async_trait]
pub trait TransactionalProducer: Send + Sync {
    /// Opens a transaction if none is open. If one partition is refused, none is added.
    async fn add(&self, partitions: &[TopicPartition]) -> Answer<()>;

    /// As [`Cluster::produce`](super::Cluster::produce) for each. No two may be for one partition.
    async fn produce(&self, batches: &[Batch<'_>]) -> Vec<Answer<Offset>>;

    async fn end(&self, commit: bool) -> Answer<()>;
}
