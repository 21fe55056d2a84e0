//! Records and a consumer's offsets, committed together or not at all.

use std::{collections::HashSet, ops::Range, time::Duration};

use lagtop_common::{
    model::{Offset, TopicPartition},
    wire::ErrorCode,
};

use super::Producer;
use crate::client::{Consumer, Engine, Error, NewRecord, Result};

/// A producer that sends only inside a [`Transaction`].
#[derive(Debug)]
pub struct TransactionalProducer {
    producer: Producer,
    id: String,
    /// What the engine knows of the open transaction, if it knows of one.
    enlisted: Option<HashSet<TopicPartition>>,
}

impl TransactionalProducer {
    pub(in crate::client) fn new(engine: &Engine, id: &str, timeout: Duration) -> Result<Self> {
        Ok(Self {
            producer: Producer::register(engine, Some(id), timeout)?,
            id: id.to_owned(),
            enlisted: None,
        })
    }

    /// Opens a transaction. Fails if the previous one could not be ended, and still cannot.
    pub fn begin(&mut self) -> Result<Transaction<'_>> {
        self.end(false)?;
        Ok(Transaction(self))
    }

    fn enlist(&mut self, partition: &TopicPartition) -> Result<()> {
        if (self.enlisted.as_ref()).is_some_and(|enlisted| enlisted.contains(partition)) {
            return Ok(());
        }
        let (core, partitions) = (self.producer.engine.core(), std::slice::from_ref(partition));
        core.topic_or_create(&partition.topic)
            .and_then(|_| core.add_to_transaction(&self.id, self.producer.identity, partitions))
            .map_err(Error::from_engine)?;
        (self.enlisted.get_or_insert_default()).insert(partition.clone());
        Ok(())
    }

    fn end(&mut self, commit: bool) -> Result<()> {
        if self.enlisted.is_some() {
            let core = self.producer.engine.core();
            let end = |commit| core.end_transaction(&self.id, self.producer.identity, commit);
            match end(commit) {
                // A commit that failed after its decision was stored can only be seen through.
                Err(error) if !commit && error.code == ErrorCode::InvalidTxnState => end(true),
                ended => ended,
            }
            .map_err(Error::from_engine)?;
            self.enlisted = None;
        }
        Ok(())
    }
}

/// An open transaction. Dropping it aborts it.
///
/// Consumers with [`Isolation::ReadCommitted`](crate::Isolation::ReadCommitted) see its records only once
/// it is committed, and meanwhile see nothing that follows them.
#[derive(Debug)]
#[must_use = "a transaction is aborted unless it is committed"]
pub struct Transaction<'a>(&'a mut TransactionalProducer);

impl Transaction<'_> {
    /// As [`Producer::send`].
    pub fn send(&mut self, topic: &str, record: NewRecord) -> Result<(TopicPartition, Offset)> {
        let partition = self.0.producer.route(topic, &record)?;
        let offsets = self.send_batch(&partition, [record])?;
        Ok((partition, offsets.start))
    }

    /// As [`Producer::send_batch`].
    pub fn send_batch<'a>(
        &mut self,
        partition: &TopicPartition,
        records: impl IntoIterator<Item = NewRecord<'a>>,
    ) -> Result<Range<Offset>> {
        self.0.enlist(partition)?;
        self.0.producer.send_batch(partition, records)
    }

    /// Makes the commit of the consumer's positions part of this transaction.
    /// It is refused if the consumer's partitions may have gone to another member.
    ///
    /// After an abort, call [`Consumer::seek_to_committed`] to read the same records again.
    pub fn send_offsets(&mut self, consumer: &Consumer) -> Result<()> {
        let TransactionalProducer {
            producer,
            id,
            enlisted,
        } = &mut *self.0;
        let core = producer.engine.core();
        (core.add_offsets_to_transaction(id, producer.identity)).map_err(Error::from_engine)?;
        enlisted.get_or_insert_default();
        consumer.commit_in_transaction(&producer.engine, id, producer.identity)
    }

    /// Makes the records and offsets visible, all at once. They are on the disk when this returns.
    ///
    /// After an error from the disk, the transaction may still commit, whole. It has ended one way or the
    /// other once [`TransactionalProducer::begin`] succeeds.
    pub fn commit(self) -> Result<()> {
        self.0.end(true)
    }

    /// Discards the records and offsets.
    pub fn abort(self) -> Result<()> {
        self.0.end(false)
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // If this fails, the next `begin` reports it, and the engine aborts at the timeout.
        let _ = self.0.end(false);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use lagtop_common::testing::disk::{Fault, SimulatedDisk};

    use super::*;
    use crate::engine::Options;

    #[test]
    fn a_producer_carries_on_wherever_a_full_disk_cut_its_commit_short() {
        for steps in 0.. {
            let disk = SimulatedDisk::new();
            let options = Options {
                disk: Arc::new(disk.clone()),
                background: false,
                ..Options::new("/data")
            };
            let engine = Engine::start(options, &[]).unwrap();
            let mut producer = engine
                .transactional_producer("a", Duration::from_mins(1))
                .unwrap();
            let mut transaction = producer.begin().unwrap();
            transaction.send("orders", NewRecord::new("1")).unwrap();
            disk.fail_after(steps, Fault::Full);
            let committed = transaction.commit();

            disk.repair();
            engine.core().tick();
            let mut transaction = producer.begin().unwrap();
            let (_, offset) = transaction.send("orders", NewRecord::new("2")).unwrap();
            assert_eq!(offset, 2, "one record and its marker come first");
            transaction.commit().unwrap();
            if committed.is_ok() {
                break;
            }
        }
    }
}
