//! A transactional producer in the engine's own process.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::join_all;
use lagtop_client::cluster::{Answer, Batch, TransactionalProducer};
use lagtop_common::{
    format::batch::Producer,
    model::{Offset, TopicPartition},
};

use super::{
    Embedded,
    changes::{failure, produce},
};

struct Session<'a> {
    embedded: &'a Embedded,
    id: Arc<str>,
    producer: Producer,
}

pub async fn start(
    embedded: &Embedded,
    id: Arc<str>,
    timeout: Duration,
) -> Answer<Box<dyn TransactionalProducer + '_>> {
    let wanted = id.clone();
    let taken = embedded.run(move |engine| engine.init_producer(Some(&wanted), timeout, None));
    let session = |producer| {
        Box::new(Session {
            embedded,
            id,
            producer,
        }) as _
    };
    Ok(taken.await?.map(session).map_err(failure))
}

#[async_trait]
impl TransactionalProducer for Session<'_> {
    async fn add(&self, partitions: &[TopicPartition]) -> Answer<()> {
        let (id, producer, partitions) = (self.id.clone(), self.producer, partitions.to_vec());
        let added =
            (self.embedded).run(move |it| it.add_to_transaction(&id, producer, &partitions));
        Ok(added.await?.map_err(failure))
    }

    async fn produce(&self, batches: &[Batch<'_>]) -> Vec<Answer<Offset>> {
        let each = batches.iter().map(|batch| {
            let (partition, records) = (batch.partition.clone(), batch.records.to_vec());
            let within = Some((self.producer, batch.sequence));
            (self.embedded).run(move |it| produce(it, &partition, &records, within))
        });
        join_all(each).await
    }

    async fn end(&self, commit: bool) -> Answer<()> {
        let (id, producer) = (self.id.clone(), self.producer);
        let ended = (self.embedded).run(move |it| it.end_transaction(&id, producer, commit));
        Ok(ended.await?.map_err(failure))
    }
}
