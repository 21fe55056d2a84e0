//! The records, keys, transactions and timeouts of one group.

use std::{cmp::Reverse, fmt::Display, time::Duration};

use tokio::time::{Instant, timeout_at};

use crate::{
    common::{
        format::offsets_topic::{Change, Entry, partition_of},
        model::{
            Isolation, MemberId, OFFSETS_TOPIC, Offset, Record, RecordKind, Timestamp,
            TopicPartition, Unknown,
        },
    },
    watch::{
        cause::{Facts, KeySample, Timeouts, Wants},
        cluster::{Cluster, ClusterError, Read},
        lag::{GroupView, View},
        records::{Decoder, glance},
    },
};

/// A Java consumer's batch.
const RECORDS_AFTER: usize = 500;
const RECORDS_BEFORE: Offset = 20;
const RECORD_BYTES: usize = 256 << 10;
/// For all of a group's partitions.
const KEY_BYTES: usize = 4 << 20;
/// Keys are sampled at so many places of a backlog.
const KEY_PLACES: i64 = 4;
const KEYS_PER_PLACE: usize = 1_000;
const KEYS_DECODED: usize = 5;
/// A slow registry must not use up the time of the other reads.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(2);
/// Any record is stamped later. Zero itself means something else to Kafka.
const DAWN: Timestamp = Timestamp(1);

struct Reader<'a> {
    cluster: &'a dyn Cluster,
    decoder: &'a Decoder,
    deadline: Instant,
    facts: Facts,
}

pub async fn gather(
    cluster: &dyn Cluster,
    decoder: &Decoder,
    view: &View,
    group: &GroupView,
    wants: &Wants,
    deadline: Instant,
) -> Facts {
    let facts = Facts::default();
    let mut reader = Reader {
        cluster,
        decoder,
        deadline,
        facts,
    };
    reader.transactions(&wants.transactions).await;
    reader.records(group, &wants.records).await;
    reader.keys(&wants.keys).await;
    reader.first_stamps(&wants.first_stamps).await;
    if let Some((member, joined_at)) = &wants.timeouts {
        let timeouts = reader.timeouts(view, group, member, *joined_at).await;
        reader.facts.timeouts = timeouts.unwrap_or_default();
    }
    reader.facts.lacks.dedup();
    reader.facts
}

impl Reader<'_> {
    /// The answers that came, each with its partition. The first that did not is noted.
    async fn ask<T>(
        &mut self,
        what: &str,
        partitions: Vec<TopicPartition>,
        call: impl Future<Output = Result<Vec<Result<T, Unknown>>, ClusterError>>,
    ) -> Vec<(TopicPartition, T)> {
        let Some(first) = partitions.first() else {
            return Vec::new();
        };
        let lack = |partition: &TopicPartition, why: &dyn Display| {
            format!("the {what} of {partition}: {why}")
        };
        let answers = match timeout_at(self.deadline, call).await {
            Ok(Ok(answers)) => answers,
            Ok(Err(error)) => vec![Err(Unknown::Unavailable(error.to_string().into()))],
            Err(_) => {
                self.facts.lacks.push(lack(first, &"no answer in time"));
                Vec::new()
            }
        };
        let mut failures = partitions.iter().zip(&answers);
        let failure = failures.find_map(|(it, answer)| Some(lack(it, answer.as_ref().err()?)));
        self.facts.lacks.extend(failure);
        let answered = partitions.into_iter().zip(answers);
        answered
            .filter_map(|(it, answer)| Some((it, answer.ok()?)))
            .collect()
    }

    async fn read(
        &mut self,
        what: &str,
        reads: Vec<Read>,
        isolation: Isolation,
    ) -> Vec<(TopicPartition, Vec<Record>)> {
        let partitions = reads.iter().map(|read| read.partition.clone()).collect();
        let answers = self
            .ask(what, partitions, self.cluster.read(&reads, isolation))
            .await;
        answers
            .into_iter()
            .map(|(it, fetched)| (it, fetched.records))
            .collect()
    }

    async fn transactions(&mut self, partitions: &[TopicPartition]) {
        let call = self.cluster.open_transactions(partitions);
        let open = self.ask("transactions", partitions.to_vec(), call).await;
        self.facts.transactions.extend(open);
    }

    /// Those before the commit are read apart, lest they use up the bytes.
    async fn records(&mut self, group: &GroupView, commits: &[(TopicPartition, Offset)]) {
        let mut reads = Vec::new();
        for (partition, commit) in commits {
            let log = group.partition(partition).and_then(|row| row.bounds);
            let start = log.map_or(0, |log| log.start);
            let (from, commit) = ((commit - RECORDS_BEFORE).max(start), start.max(*commit));
            let read = |from, max_records| Read {
                partition: partition.clone(),
                from,
                max_records,
                max_bytes: RECORD_BYTES,
                whole_batch: from == commit,
            };
            reads.extend((from < commit).then(|| read(from, (commit - from) as usize)));
            reads.push(read(commit, RECORDS_AFTER));
        }
        for (partition, records) in self.read("records", reads, Isolation::ReadCommitted).await {
            let known = self.facts.records.entry(partition).or_default();
            // Compaction lets the first read run past the commit.
            let last = known.last().map(|it| it.offset);
            known.extend(records.into_iter().filter(|it| Some(it.offset) > last));
        }
        let deadline = self.deadline.min(Instant::now() + SCHEMA_PATIENCE);
        for (partition, records) in &self.facts.records {
            let _ = timeout_at(deadline, self.decoder.load(&partition.topic, records)).await;
            let insights = glance(self.decoder, &partition.topic, records);
            self.facts.insights.insert(partition.clone(), insights);
        }
    }

    async fn keys(&mut self, backlogs: &[(TopicPartition, Offset, Offset)]) {
        let mut reads = Vec::new();
        for (partition, from, to) in backlogs {
            let stride = to.saturating_sub(*from) / KEY_PLACES;
            reads.extend((0..KEY_PLACES).filter(|_| stride > 0).map(|place| Read {
                partition: partition.clone(),
                from: from + stride * place,
                max_records: KEYS_PER_PLACE.min(stride as usize),
                max_bytes: KEY_BYTES / backlogs.len() / KEY_PLACES as usize,
                whole_batch: false,
            }));
        }
        let samples = self.read("keys", reads, Isolation::ReadUncommitted).await;
        let deadline = self.deadline.min(Instant::now() + SCHEMA_PATIENCE);
        for (partition, mut records) in samples {
            let sample: &mut KeySample = self.facts.keys.entry(partition.clone()).or_default();
            records.retain(|it| it.kind == RecordKind::Data);
            sample.records += records.len();
            for key in records.iter().filter_map(|it| it.key.clone()) {
                *sample.counts.entry(key).or_default() += 1;
            }
            records.sort_by_cached_key(|it| {
                (
                    Reverse(it.key.as_ref().map(|key| sample.counts[key])),
                    it.key.clone(),
                )
            });
            records.dedup_by(|a, b| a.key == b.key);
            records.truncate(KEYS_DECODED);
            records.iter_mut().for_each(|it| it.value = None);
            let _ = timeout_at(deadline, self.decoder.load(&partition.topic, &records)).await;
            sample.decoded.extend(records.iter().filter_map(|record| {
                let reading = self.decoder.decode(&partition.topic, record).key?;
                Some((record.key.clone()?, reading.json()?.to_owned()))
            }));
        }
    }

    async fn first_stamps(&mut self, partitions: &[TopicPartition]) {
        let call = self.cluster.offsets_at(partitions, DAWN);
        let found = self.ask("first record", partitions.to_vec(), call).await;
        let stamps = found
            .into_iter()
            .filter_map(|(it, first)| Some((it, first?.1)));
        self.facts.first_stamps.extend(stamps);
    }

    /// From the record that the coordinator wrote when the member joined.
    async fn timeouts(
        &mut self,
        view: &View,
        group: &GroupView,
        member: &MemberId,
        joined_at: Timestamp,
    ) -> Option<Timeouts> {
        let topic = view.topics.iter().find(|it| &*it.name == OFFSETS_TOPIC)?;
        let number = partition_of(&group.id, topic.topic.partitions.len());
        let partition = [TopicPartition::new(OFFSETS_TOPIC, number)];
        let call = self
            .cluster
            .offsets_at(&partition, joined_at - Duration::from_millis(200));
        let (partition, found) = self
            .ask("members' timeouts", partition.to_vec(), call)
            .await
            .pop()?;
        let read = Read {
            partition,
            from: found?.0,
            max_records: RECORD_BYTES,
            max_bytes: RECORD_BYTES,
            whole_batch: true,
        };
        let (_, records) = self
            .read("members' timeouts", vec![read], Isolation::ReadUncommitted)
            .await
            .pop()?;
        let entries = records
            .iter()
            .filter_map(|it| Entry::decode(it.key.as_deref()?, it.value.as_deref()).ok());
        let millis = |it: i32| u64::try_from(it).ok().map(Duration::from_millis);
        entries
            .filter(|it| it.group == group.id)
            .find_map(|entry| match entry.change {
                Change::Classic(Some(state)) => {
                    let found = state.members.iter().find(|it| it.id == *member)?;
                    Some(Timeouts {
                        session: millis(found.session_timeout_ms),
                        poll: millis(found.rebalance_timeout_ms),
                    })
                }
                Change::Member(id, Some(found)) if id == *member => Some(Timeouts {
                    session: None,
                    poll: millis(found.rebalance_timeout_ms),
                }),
                _ => None,
            })
    }
}
