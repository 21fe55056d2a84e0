//! Reads records to learn why a group is in trouble. Only summaries leave it, so the memory of an inquiry
//! does not grow with the number of its partitions.

use std::{
    cmp::Reverse,
    collections::HashMap,
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use lagtop_common::model::{Isolation, Offset, Record, RecordKind, TopicPartition, Unknown};
use tokio::{sync::Semaphore, time::timeout};

use super::{Decoder, UnreadBatch, glance};
use crate::cluster::{Cluster, ClusterError, Fetched, Read, ReadBudget};

/// A Java consumer's batch.
const RECORDS_AFTER: usize = 500;
const RECORDS_BEFORE: Offset = 20;
const RECORD_BYTES: usize = 256 << 10;
/// A large record ends a read early, and may be the very one that is sought.
const FURTHER_READS: usize = 2;
const PARTITIONS_PER_CALL: usize = 8;
/// Each may hold a whole [`ReadBudget`].
const CALLS_AT_ONCE: usize = 2;
/// Keys are told apart by so many bytes.
const MAX_KEY_BYTES: usize = 1 << 10;
/// For all of a group's partitions.
const KEY_BYTES: usize = 4 << 20;
/// Keys are sampled at so many places of a backlog.
const KEY_PLACES: i64 = 4;
const KEYS_PER_PLACE: usize = 1_000;
const KEYS_DECODED: usize = 5;
/// A slow registry must not use up the time of the other reads, so it is waited for once.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(2);

/// One for each partition, in order.
type Answers<T> = Result<Vec<Result<T, Unknown>>, ClusterError>;

#[derive(Debug, Default)]
pub struct KeySample {
    /// Those without a key too.
    pub records: usize,
    pub counts: HashMap<Bytes, usize>,
    /// The commonest keys as JSON, where they have a schema.
    pub decoded: HashMap<Bytes, String>,
}

/// Where a group stands in a partition.
pub struct Backlog {
    pub partition: TopicPartition,
    pub log_start: Offset,
    pub offsets: Range<Offset>,
}

pub struct Sampler<'a> {
    cluster: &'a dyn Cluster,
    decoder: &'a Decoder,
    calls: Semaphore,
    is_registry_slow: AtomicBool,
}

impl<'a> Sampler<'a> {
    pub fn new(cluster: &'a dyn Cluster, decoder: &'a Decoder) -> Self {
        Self {
            cluster,
            decoder,
            calls: Semaphore::new(CALLS_AT_ONCE),
            is_registry_slow: AtomicBool::new(false),
        }
    }

    /// The first batch of each backlog, as `read_committed` sees it.
    pub async fn unread(&self, backlogs: &[Backlog]) -> Answers<UnreadBatch> {
        let mut all = Vec::new();
        for backlogs in backlogs.chunks(PARTITIONS_PER_CALL) {
            for (backlog, answer) in backlogs.iter().zip(self.unread_at_once(backlogs).await?) {
                match answer {
                    Err(why) if ReadBudget::is_cause_of(&why) => {
                        all.extend(self.unread_at_once(std::slice::from_ref(backlog)).await?);
                    }
                    answer => all.push(answer),
                }
            }
        }
        Ok(all)
    }

    async fn unread_at_once(&self, backlogs: &[Backlog]) -> Answers<UnreadBatch> {
        let _permit = self.calls.acquire().await;
        // Those before the commit are read apart, lest they use up the bytes.
        let reads = backlogs.iter().flat_map(|backlog| {
            let commit = backlog.offsets.start;
            let before = (commit - RECORDS_BEFORE).max(backlog.log_start);
            let passed = (commit - before).max(1) as usize;
            [
                read(backlog, commit, RECORDS_AFTER),
                read(backlog, before, passed),
            ]
        });
        let reads = Vec::from_iter(reads);
        let answers = self.cluster.read(&reads, Isolation::ReadCommitted).await?;
        let (mut answers, mut batches) = (answers.into_iter(), Vec::new());
        for backlog in backlogs {
            let (Some(unread), Some(passed)) = (answers.next(), answers.next()) else {
                break;
            };
            batches.push(match (unread, passed) {
                (_, Err(why)) if ReadBudget::is_cause_of(&why) && backlogs.len() > 1 => Err(why),
                (Ok(unread), passed) => {
                    let passed = passed.unwrap_or_default().records;
                    Ok(self.summarise(backlog, passed, unread).await)
                }
                (Err(why), _) => Err(why),
            });
        }
        Ok(batches)
    }

    async fn summarise(
        &self,
        backlog: &Backlog,
        mut records: Vec<Record>,
        mut unread: Fetched,
    ) -> UnreadBatch {
        for _ in 0..FURTHER_READS {
            let values = unread.records.iter().flat_map(|record| &record.value);
            let missing = RECORDS_AFTER.saturating_sub(unread.records.len());
            let has_enough = missing == 0 || values.map(Bytes::len).sum::<usize>() > RECORD_BYTES;
            if has_enough || unread.next >= backlog.offsets.end {
                break;
            }
            let reads = [read(backlog, unread.next, missing)];
            let answers = self.cluster.read(&reads, Isolation::ReadCommitted).await;
            let Some(Ok(further)) = answers.unwrap_or_default().pop() else {
                break;
            };
            unread.records.extend(further.records);
            unread.next = further.next;
        }
        // Compaction lets the read before the commit run past it.
        records.retain(|record| record.offset < backlog.offsets.start);
        records.extend(unread.records);
        self.load_schemas(backlog, &records).await;
        let insights = glance(self.decoder, &backlog.partition.topic, &records);
        UnreadBatch::of(&records, &insights, backlog.offsets.start..unread.next)
    }

    pub async fn keys(&self, backlogs: &[Backlog]) -> Answers<KeySample> {
        let mut samples = Vec::new();
        for backlog in backlogs {
            let _permit = self.calls.acquire().await;
            let Range { start, end } = backlog.offsets;
            let stride = end.saturating_sub(start) / KEY_PLACES;
            let reads = (0..KEY_PLACES).filter(|_| stride > 0).map(|place| Read {
                max_bytes: KEY_BYTES / backlogs.len() / KEY_PLACES as usize,
                whole_batch: false,
                ..read(
                    backlog,
                    start + stride * place,
                    KEYS_PER_PLACE.min(stride as usize),
                )
            });
            let reads = Vec::from_iter(reads);
            let answers = self
                .cluster
                .read(&reads, Isolation::ReadUncommitted)
                .await?;
            samples.push(match answers.first() {
                Some(Err(why)) => Err(why.clone()),
                _ => {
                    let records = answers.into_iter().flatten().flat_map(|it| it.records);
                    Ok(self.count_keys(backlog, records.collect()).await)
                }
            });
        }
        Ok(samples)
    }

    async fn count_keys(&self, backlog: &Backlog, mut records: Vec<Record>) -> KeySample {
        records.retain(|record| record.kind == RecordKind::Data);
        let mut sample = KeySample {
            records: records.len(),
            ..KeySample::default()
        };
        // A copy, so that the sample holds on to no batch.
        let start_of = |key: &Bytes| Bytes::copy_from_slice(&key[..key.len().min(MAX_KEY_BYTES)]);
        for record in &mut records {
            record.key = record.key.as_ref().map(start_of);
            record.value = None;
            if let Some(key) = record.key.clone() {
                *sample.counts.entry(key).or_default() += 1;
            }
        }
        records.sort_by_cached_key(|record| {
            let count = record.key.as_ref().map(|key| sample.counts[key]);
            (Reverse(count), record.key.clone())
        });
        records.dedup_by(|a, b| a.key == b.key);
        records.truncate(KEYS_DECODED);
        self.load_schemas(backlog, &records).await;
        sample.decoded.extend(records.iter().filter_map(|record| {
            let reading = self.decoder.decode(&backlog.partition.topic, record).key?;
            Some((record.key.clone()?, reading.json()?.to_owned()))
        }));
        sample
    }

    async fn load_schemas(&self, backlog: &Backlog, records: &[Record]) {
        let patience = SCHEMA_PATIENCE * u32::from(!self.is_registry_slow.load(Relaxed));
        let loaded = timeout(
            patience,
            self.decoder.load(&backlog.partition.topic, records),
        )
        .await;
        self.is_registry_slow.fetch_or(loaded.is_err(), Relaxed);
    }
}

fn read(backlog: &Backlog, from: Offset, max_records: usize) -> Read {
    Read {
        partition: backlog.partition.clone(),
        from,
        max_records,
        max_bytes: RECORD_BYTES,
        whole_batch: true,
        with_contents: true,
    }
}
