//! The engine's own compacted topics. They always exist, and get a folder at their first record.

use std::sync::Arc;

use bytes::Bytes;
use lagtop_common::{
    format::{
        batch,
        batch::{Batch, Builder, Producer},
    },
    model::{EVENTS_TOPIC, Isolation, OFFSETS_TOPIC, Offset, Record, TopicId},
};
use parking_lot::Mutex;

use super::{Engine, Result, Settings, Topic};
use crate::storage::{Store, StoredTopic, TopicEntry};

const TRANSACTIONS_TOPIC: &str = "__lagtop_transactions";
const REPLAY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Internal {
    Offsets,
    Events,
    Transactions,
}

impl Internal {
    pub(super) const ALL: [Self; 3] = [Self::Offsets, Self::Events, Self::Transactions];

    /// Fixed, and above any random id, so that a sync round takes these topics last.
    pub(super) fn id(self) -> TopicId {
        let mut id = [0xff; 16];
        id[15] = self as u8;
        TopicId(id)
    }

    pub(super) fn entry(self, settings: &Settings) -> TopicEntry {
        let (name, policy) = match self {
            Self::Offsets => (OFFSETS_TOPIC, "compact"),
            Self::Events => (EVENTS_TOPIC, "compact,delete"),
            Self::Transactions => (TRANSACTIONS_TOPIC, "compact"),
        };
        // Every config that acts is set, so that the engine's defaults for topics do not reach these.
        let configs = [
            ("cleanup.policy", policy),
            (
                "segment.bytes",
                &settings.internal_segment_bytes.to_string(),
            ),
            ("segment.ms", "604800000"),
            ("retention.ms", "2592000000"),
            ("retention.bytes", "67108864"),
            ("delete.retention.ms", "600000"),
            ("min.cleanable.dirty.ratio", "0.5"),
            ("min.compaction.lag.ms", "0"),
        ];
        TopicEntry {
            name: name.into(),
            id: self.id(),
            partitions: 1,
            configs: configs
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
        }
    }
}

pub(super) struct InternalTopics {
    /// In the order of [`Internal`].
    topics: Vec<Arc<Topic>>,
    saving: Mutex<()>,
}

impl InternalTopics {
    /// Takes its topics out of `stored`.
    pub fn new(store: &Store, settings: &Settings, stored: &mut Vec<StoredTopic>) -> Result<Self> {
        let mut topics = Vec::new();
        for which in Internal::ALL {
            let entry = which.entry(settings);
            let logs = match stored.iter().position(|(found, _)| found.id == entry.id) {
                Some(index) => stored.swap_remove(index).1,
                None => store.new_logs(&entry, 0),
            };
            topics.push(Arc::new(Topic {
                internal: true,
                ..Topic::new(entry, logs, settings)?
            }));
        }
        Ok(Self {
            topics,
            saving: Mutex::new(()),
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Topic>> {
        self.topics.iter()
    }
}

impl Engine {
    /// Appends the records as one batch, so that a crash keeps all or none, and returns the first's offset.
    pub fn append_internal(
        &self,
        which: Internal,
        records: &[(Bytes, Option<Bytes>)],
        transaction: Option<Producer>,
    ) -> Result<Offset> {
        let topic = &self.internal.topics[which as usize];
        if records.is_empty() {
            return Ok(topic.log(0)?.bounds().end);
        }
        let now = self.now();
        let mut builder = match transaction {
            Some(producer) => Builder::new().transactional(producer, -1),
            None => Builder::new(),
        };
        for (key, value) in records {
            builder.push(now, Some(key), value.as_deref());
        }
        self.append_own(topic, 0, &builder.finish())
    }

    /// Appends a batch that the engine built, to any topic.
    pub(super) fn append_own(&self, topic: &Topic, partition: i32, batch: &[u8]) -> Result<Offset> {
        if topic.internal && !self.store.is_saved(topic.id) {
            let _saving = self.internal.saving.lock();
            self.store.save_topic(&topic.entry())?;
        }
        let log = topic.log(partition)?;
        Ok(log.append(Batch::first(batch)?, &topic.config.policy, self.now())?)
    }

    /// Makes one of these topics durable, without waiting for the other logs.
    pub(super) fn sync_internal(&self, which: Internal) -> Result<()> {
        Ok(self
            .store
            .sync_log(self.internal.topics[which as usize].log(0)?)?)
    }

    /// Visits every record in order, markers and aborted ones too, with its transaction's producer id.
    pub fn replay(
        &self,
        which: Internal,
        mut visit: impl FnMut(Record, Option<i64>) -> Result<()>,
    ) -> Result<()> {
        let log = self.internal.topics[which as usize].log(0)?;
        let bounds = log.bounds();
        let mut from = bounds.start;
        while from < bounds.end {
            let slice = log.fetch(
                from,
                super::Room::AtLeastOneBatch(REPLAY_BYTES),
                Isolation::ReadUncommitted,
            )?;
            let mut rest = slice.bytes;
            while !rest.is_empty() {
                let (header, size) =
                    Batch::first(&rest).map(|batch| (batch.header, batch.size()))?;
                let producer_id = header.producer().map(|producer| producer.id);
                let bytes = rest.split_to(size);
                // Decoding stops early where a batch would take much memory.
                while from < header.next_offset() {
                    let decoded = batch::decode_verified(&bytes, &[], from, usize::MAX)?;
                    from = decoded.next;
                    (decoded.records.into_iter())
                        .try_for_each(|record| visit(record, producer_id))?;
                }
            }
            from = slice.next;
        }
        Ok(())
    }
}
