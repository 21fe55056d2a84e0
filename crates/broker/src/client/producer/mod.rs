//! Producers. A send returns once the engine has the records, so there is no buffer to flush or lose.

mod partitioner;
mod transaction;

use std::{collections::HashMap, ops::Range, time::Duration};

use lagtop_common::{
    format::{batch, batch::Builder},
    model::{Offset, TopicId, TopicPartition},
};
use partitioner::Partitioner;
pub use transaction::{Transaction, TransactionalProducer};

use super::{Engine, Error, NewRecord, Result};

/// An idempotent producer: its batches carry a producer id and sequence numbers, as a Kafka client's do.
#[derive(Debug)]
pub struct Producer {
    engine: Engine,
    identity: batch::Producer,
    transactional: bool,
    /// By topic id, so that a topic made again starts from 0.
    sequences: HashMap<(TopicId, i32), i32>,
    partitioner: Partitioner,
}

impl Producer {
    pub(super) fn new(engine: &Engine) -> Result<Self> {
        Self::register(engine, None, Duration::ZERO)
    }

    fn register(
        engine: &Engine,
        transactional_id: Option<&str>,
        timeout: Duration,
    ) -> Result<Self> {
        let identity = engine.core().init_producer(transactional_id, timeout, None);
        Ok(Self {
            engine: engine.clone(),
            identity: identity.map_err(Error::from_engine)?,
            transactional: transactional_id.is_some(),
            sequences: HashMap::new(),
            partitioner: Partitioner::default(),
        })
    }

    /// Appends one record, and returns where it went. A missing topic is created, unless the engine's
    /// settings forbid it.
    ///
    /// A key picks the same partition as in Kafka's Java client. Records without one take turns.
    pub fn send(&mut self, topic: &str, record: NewRecord) -> Result<(TopicPartition, Offset)> {
        let partition = self.route(topic, &record)?;
        let offsets = self.send_batch(&partition, [record])?;
        Ok((partition, offsets.start))
    }

    /// Appends all the records or none, in one write, and returns their offsets.
    /// Together they must fit the topic's `max.message.bytes`.
    pub fn send_batch<'a>(
        &mut self,
        partition: &TopicPartition,
        records: impl IntoIterator<Item = NewRecord<'a>>,
    ) -> Result<Range<Offset>> {
        let core = self.engine.core();
        let topic = (core.topic_or_create(&partition.topic)).map_err(Error::from_engine)?;
        let sequence = (self.sequences.entry((topic.id, partition.partition))).or_default();
        let mut batch = match self.transactional {
            true => Builder::new().transactional(self.identity, *sequence),
            false => Builder::new().idempotent(self.identity, *sequence),
        };
        let now = core.now();
        for record in records {
            let time = record.timestamp.unwrap_or(now);
            let headers = record
                .headers
                .iter()
                .map(|it| (&it.name, it.value.as_ref()));
            batch.push_with(time, record.key, record.value, &headers.collect());
        }
        let count = batch.count();
        if count == 0 {
            return (self.engine.offsets(partition)).map(|log| log.end..log.end);
        }
        let first = (core.append(partition, &batch.finish())).map_err(Error::from_engine)?;
        // Sequence numbers wrap to 0.
        *sequence = sequence.wrapping_add(count) & i32::MAX;
        core.settle().map_err(Error::from_engine)?;
        Ok(first..first + Offset::from(count))
    }

    fn route(&mut self, topic: &str, record: &NewRecord) -> Result<TopicPartition> {
        let topic = (self.engine.core().topic_or_create(topic)).map_err(Error::from_engine)?;
        let partition = self.partitioner.pick(&topic, record.key);
        Ok(TopicPartition::new(topic.name.clone(), partition))
    }
}
