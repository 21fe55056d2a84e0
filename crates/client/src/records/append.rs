//! Writes records to one partition, in order, in batches that the topic takes.

use std::slice;

use lagtop_common::model::{Offset, TopicPartition};

use super::origin;
use crate::cluster::{Batch, Cluster, NewRecord, Refusal, TransactionalProducer};

#[derive(Debug, Default)]
pub struct Appended {
    /// The first so many records were written.
    pub count: usize,
    pub first_offset: Option<Offset>,
    /// How many of them fitted only without the `lagtop.source` headers.
    pub bare: usize,
    pub failure: Option<Failure>,
}

#[derive(Debug)]
pub struct Failure {
    /// The size of the batch that failed, which starts right after those written.
    pub records: usize,
    pub why: String,
    /// Without one, the batch may have been written.
    pub refusal: Option<Refusal>,
}

/// A batch that is refused for what it holds is halved, until it passes or one record is left to blame.
pub async fn append(
    cluster: &dyn Cluster,
    partition: &TopicPartition,
    records: &[NewRecord],
) -> Appended {
    append_within(cluster, None, partition, records).await
}

/// The same in a `transaction`, whose producer has written so many records to the partition.
pub async fn append_within(
    cluster: &dyn Cluster,
    transaction: Option<(&dyn TransactionalProducer, usize)>,
    partition: &TopicPartition,
    records: &[NewRecord],
) -> Appended {
    let (mut appended, mut max_records) = (Appended::default(), usize::MAX);
    while appended.count < records.len() {
        let batch = first_batch(&records[appended.count..], max_records);
        let (done, mut bare) = (appended.count, None);
        let produce = async |records| match transaction {
            Some((to, before)) => {
                let batch = Batch::after(before + done, partition, records);
                to.produce(&[batch]).await.remove(0)
            }
            None => cluster.produce(partition, records).await,
        };
        let mut answer = produce(batch).await;
        if let Ok(Err(Refusal::BadBatch(_))) = answer {
            let [record] = batch else {
                max_records = batch.len() / 2;
                continue;
            };
            bare = origin::without_ours(record);
            if let Some(bare) = &bare {
                answer = produce(slice::from_ref(bare)).await;
            }
        }
        let (why, refusal) = match answer {
            Ok(Ok(offset)) => {
                appended.first_offset.get_or_insert(offset);
                appended.count += batch.len();
                appended.bare += usize::from(bare.is_some());
                max_records = max_records.saturating_add(1);
                continue;
            }
            Ok(Err(refusal)) => (refusal.to_string(), Some(refusal)),
            Err(error) => (error.to_string(), None),
        };
        appended.failure = Some(Failure {
            records: batch.len(),
            why: format!("cannot write to {partition}: {why}"),
            refusal,
        });
        break;
    }
    appended
}

/// At least one record, however large.
pub fn first_batch(records: &[NewRecord], max_records: usize) -> &[NewRecord] {
    let mut bytes = 0;
    let fitting = records.iter().take(max_records).take_while(|record| {
        bytes += record.batched_bytes();
        bytes <= NewRecord::MAX_BATCH_BYTES
    });
    &records[..fitting.count().max(1)]
}
