//! Writing to and reading from one partition.

use std::sync::Arc;

use lagtop_common::{
    format::{
        batch,
        batch::{Batch, BatchError, Decoded},
    },
    model::{Bounds, Isolation, Offset, Timestamp, TopicPartition},
    wire::ErrorCode,
};

use super::{Engine, Error, Log, Result, Room, Topic};

pub struct Appended {
    pub offset: Offset,
    /// Set where the topic stamps records with the engine's time.
    pub time: Option<Timestamp>,
}

impl Engine {
    pub fn log(&self, partition: &TopicPartition) -> Result<Arc<Log>> {
        self.existing_topic(&partition.topic)?
            .log(partition.partition)
            .cloned()
    }

    /// Appends one batch from [`batch::Builder`] and returns its first offset. [`Self::settle`] follows.
    pub fn append(&self, partition: &TopicPartition, bytes: &[u8]) -> Result<Offset> {
        let topic = self.existing_topic(&partition.topic)?;
        let mut batch = admit(&topic, partition.partition, bytes)?;
        if topic.config.policy.compact {
            batch.validate(true)?;
        }
        Ok(self
            .append_checked(&topic, partition.partition, batch)?
            .offset)
    }

    /// Appends one batch from the network, of which nothing is taken on trust.
    pub fn append_foreign(&self, topic: &Topic, partition: i32, bytes: &[u8]) -> Result<Appended> {
        let config = &topic.config;
        let mut batch = admit(topic, partition, bytes)?;
        batch.validate(config.policy.compact)?;
        let latest = batch.header.max_timestamp();
        if !config.log_append_time && latest.since(self.now()) > config.max_time_ahead {
            let message = format!(
                "a record is stamped {latest}, further ahead than message.timestamp.after.max.ms allows"
            );
            return Err(Error::new(ErrorCode::InvalidTimestamp, message));
        }
        self.append_checked(topic, partition, batch)
    }

    fn append_checked(&self, topic: &Topic, partition: i32, mut batch: Batch) -> Result<Appended> {
        let now = self.now();
        let time = topic.config.log_append_time.then_some(now);
        if time.is_some() {
            batch.stamp(now);
        } else if let Some(limit) = topic.config.max_time_behind {
            check_not_before(&batch, now - limit)?;
        }
        let append = || -> Result<_> {
            Ok(topic
                .log(partition)?
                .append(batch, &topic.config.policy, now)?)
        };
        let offset = match batch.header.producer() {
            Some(producer) if batch.header.is_transactional() => {
                self.write_in_transaction(None, producer, (topic.id, partition), append)??
            }
            _ => append()?,
        };
        Ok(Appended { offset, time })
    }

    pub fn bounds(&self, partition: &TopicPartition) -> Result<Bounds> {
        Ok(self.log(partition)?.bounds())
    }

    /// Decodes what one fetch of up to `max_bytes` finds. The first batch is read whatever its size.
    pub fn read(
        &self,
        partition: &TopicPartition,
        from: Offset,
        max_records: usize,
        max_bytes: usize,
        isolation: Isolation,
    ) -> Result<Decoded> {
        let slice = self.fetch(partition, from, max_bytes, isolation)?;
        Ok(batch::decode_verified(
            &slice.bytes,
            &slice.aborted,
            from,
            max_records,
        )?)
    }

    pub fn fetch(
        &self,
        partition: &TopicPartition,
        from: Offset,
        max_bytes: usize,
        isolation: Isolation,
    ) -> Result<super::Slice> {
        Ok(self
            .log(partition)?
            .fetch(from, Room::AtLeastOneBatch(max_bytes), isolation)?)
    }

    /// The first record stamped at or after `time`, with its stamp.
    pub fn offset_at(
        &self,
        partition: &TopicPartition,
        time: Timestamp,
    ) -> Result<Option<(Offset, Timestamp)>> {
        Ok(self.log(partition)?.offset_at(time)?)
    }

    /// Durably moves the log's start up to `before`, and returns the start. Retention frees the space.
    pub fn delete_records(&self, partition: &TopicPartition, before: Offset) -> Result<Offset> {
        let topic = self.existing_topic(&partition.topic)?;
        topic.check_open_to_clients()?;
        let log = topic.log(partition.partition)?;
        if topic.config.policy.compact && !topic.config.policy.delete {
            let message = format!(
                "records of {} cannot be deleted: its cleanup.policy is compact",
                topic.name
            );
            return Err(Error::new(ErrorCode::PolicyViolation, message));
        }
        let start = log.advance_start(before)?;
        self.checkpoint()?;
        Ok(start)
    }
}

/// The checks that need no look at the records.
fn admit<'a>(topic: &Topic, partition: i32, bytes: &'a [u8]) -> Result<Batch<'a>> {
    topic.log(partition)?;
    topic.check_open_to_clients()?;
    let batch = Batch::first(bytes)?;
    let (size, limit) = (batch.size(), topic.config.max_batch_bytes);
    if size < bytes.len() {
        return Err(BatchError::Malformed("a partition takes one batch at a time").into());
    } else if size > limit {
        let message = format!(
            "a batch of {size} bytes is over the max.message.bytes of {}, {limit}",
            topic.name
        );
        return Err(Error::new(ErrorCode::MessageTooLarge, message));
    } else if size as u64 > topic.config.policy.segment_bytes {
        let message = format!(
            "a batch of {size} bytes is over the segment.bytes of {}, {}",
            topic.name, topic.config.policy.segment_bytes
        );
        return Err(Error::new(ErrorCode::RecordListTooLarge, message));
    }
    Ok(batch)
}

/// The header has only the greatest stamp, so this takes a look at every record. One without a stamp passes.
fn check_not_before(batch: &Batch, earliest: Timestamp) -> Result<()> {
    for record in batch.records()?.iter() {
        let stamp = record?.timestamp;
        if stamp < earliest && stamp != Timestamp(-1) {
            let message = format!(
                "a record is stamped {stamp}, further back than message.timestamp.before.max.ms allows"
            );
            return Err(Error::new(ErrorCode::InvalidTimestamp, message));
        }
    }
    Ok(())
}
