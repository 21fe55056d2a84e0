//! A cluster with a scripted past: one topic of two partitions, and an offsets topic of one.
//!
//! Times are in seconds since the script began. Each partition gets ten records a second.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::Relaxed},
};

use async_trait::async_trait;
use lagtop_client::cluster::*;
use lagtop_common::{
    format::offsets_topic::{Change, ClassicGroup, ClassicMember, Entry, OffsetValue},
    model::*,
};

use crate::testing::cluster::{State, bounds, orders};

pub const NOW: i64 = 3_000;
pub const PER_SECOND: i64 = 10;
pub const TOPIC_ID: TopicId = TopicId([1; 16]);
/// What a record of the offsets topic takes on the wire. The reader's first guess is higher.
pub const RECORD_BYTES: usize = 50;

pub fn at(second: i64) -> Timestamp {
    Timestamp((1_800_000_000 + second) * 1_000)
}

pub fn offsets_topic() -> TopicPartition {
    TopicPartition::new(OFFSETS_TOPIC, 0)
}

#[derive(Default)]
pub struct Memory {
    pub state: State,
    pub logs: BTreeMap<TopicPartition, Vec<Record>>,
    pub is_denied: bool,
    pub skew: Skew,
    /// Of the offsets topic.
    pub fetched_bytes: AtomicUsize,
    pub lookups: AtomicUsize,
    pub reads_fail: AtomicBool,
    /// Each poll is a millisecond later.
    pub polls: AtomicI64,
}

fn record(offset: Offset, stamp: Timestamp) -> Record {
    Record {
        offset,
        timestamp: Some(stamp),
        kind: RecordKind::Data,
        transaction: None,
        key: None,
        value: None,
        headers: Default::default(),
    }
}

impl Memory {
    pub fn new() -> Self {
        let mut memory = Self::default();
        memory.state.snapshot.taken_at = at(NOW);
        memory.state.orders().id = Some(TOPIC_ID);
        memory.state.orders().partitions = vec![bounds(0, NOW * PER_SECOND); 2];
        memory.stamp(|offset| Timestamp(at(0).0 + offset * 1_000 / PER_SECOND));
        memory
    }

    pub fn stamp(&mut self, stamp_of: impl Fn(Offset) -> Timestamp) {
        let records = (0..NOW * PER_SECOND).map(|offset| record(offset, stamp_of(offset)));
        let records: Vec<_> = records.collect();
        (self.logs).extend([0, 1].map(|number| (orders(number), records.clone())));
    }

    pub fn delete_before(&mut self, start: Offset) {
        self.state.orders().partitions = vec![bounds(start, NOW * PER_SECOND); 2];
        for number in [0, 1] {
            let log = self.logs.entry(orders(number)).or_default();
            log.retain(|it| it.offset >= start);
        }
    }

    pub fn offsets_log(&mut self) -> &mut Vec<Record> {
        self.logs.entry(offsets_topic()).or_default()
    }

    /// Records may be written in any order, until [`Self::seal`].
    pub fn write(&mut self, second: i64, group: &str, change: Change) -> &mut Record {
        let group = group.into();
        let (key, value) = Entry { group, change }.encode();
        self.offsets_log().push_mut(Record {
            key: Some(key),
            value,
            ..record(0, at(second))
        })
    }

    pub fn write_commit(&mut self, second: i64, group: &str, offset: Offset) -> &mut Record {
        self.write(second, group, commit(0, offset, TOPIC_ID))
    }

    /// Commits both partitions every five seconds, at the offsets for that second.
    pub fn consume(&mut self, group: &str, seconds: Range<i64>, to: impl Fn(i64) -> [Offset; 2]) {
        for second in seconds.step_by(5) {
            for (number, offset) in (0..).zip(to(second)) {
                self.write(second, group, commit(number, offset, TOPIC_ID));
                self.state.store(group, &orders(number), offset, None);
            }
        }
    }

    /// A group whose member has been there all along.
    pub fn run(&mut self, group: &str, to: impl Fn(i64) -> [Offset; 2]) {
        self.state.start(group).assignment.truncate(2);
        self.consume(group, 1..NOW, to);
    }

    pub fn rebalance(&mut self, second: i64, group: &str, generation: i32, members: &[&str]) {
        let member = |id: &&str| ClassicMember {
            id: (*id).into(),
            ..ClassicMember::default()
        };
        let state = ClassicGroup {
            protocol_type: "consumer".into(),
            generation,
            protocol: None,
            leader: None,
            changed_at: None,
            members: members.iter().map(member).collect(),
        };
        self.write(second, group, Change::Classic(Some(state)));
    }

    /// Puts the offsets topic in order, and numbers it.
    pub fn seal(mut self) -> Self {
        self.offsets_log().sort_by_key(|record| record.timestamp);
        (self.offsets_log().iter_mut().zip(0..))
            .for_each(|(record, offset)| record.offset = offset);
        let end = self.offsets_log().len() as Offset;
        let topic = self.state.snapshot.topics.entry(OFFSETS_TOPIC.into());
        topic.or_default().partitions = vec![bounds(0, end)];
        self
    }

    /// Leaves each key's last record among those before that time.
    pub fn compact_before(mut self, second: i64) -> Self {
        let is_old = |record: &Record| record.timestamp < Some(at(second));
        let old = self.offsets_log().iter().filter(|it| is_old(it));
        let last: BTreeMap<_, _> = old.map(|it| (it.key.clone(), it.offset)).collect();
        (self.offsets_log()).retain(|it| !is_old(it) || last[&it.key] == it.offset);
        self
    }

    fn log(&self, partition: &TopicPartition) -> &[Record] {
        self.logs.get(partition).map_or(&[], Vec::as_slice)
    }
}

pub fn commit(partition: i32, offset: Offset, topic: TopicId) -> Change {
    let value = OffsetValue {
        offset,
        leader_epoch: None,
        metadata: None,
        committed_at: at(0),
        expires_at: None,
        topic_id: Some(topic),
    };
    Change::Offset(orders(partition), Some(value))
}

#[async_trait]
impl Cluster for Memory {
    async fn snapshot(&self, _: &Scope) -> Result<Snapshot, ClusterError> {
        let mut snapshot = self.state.snapshot.clone();
        snapshot.taken_at.0 += self.polls.fetch_add(1, Relaxed);
        Ok(snapshot)
    }

    async fn skew(&self) -> Skew {
        self.skew
    }

    async fn offsets_at_each(
        &self,
        places: &[(TopicPartition, Timestamp)],
    ) -> Result<Vec<Result<Option<(Offset, Timestamp)>, Unknown>>, ClusterError> {
        self.lookups.fetch_add(places.len(), Relaxed);
        let find = |(partition, time): &(_, Timestamp)| {
            let mut log = self.log(partition).iter();
            let found = log.find(|record| record.timestamp >= Some(*time));
            Ok(found.and_then(|it| Some((it.offset, it.timestamp?))))
        };
        Ok(places.iter().map(find).collect())
    }

    async fn read(
        &self,
        reads: &[Read],
        isolation: Isolation,
    ) -> Result<Vec<Result<Fetched, Unknown>>, ClusterError> {
        if self.state.reads_hang {
            std::future::pending::<()>().await;
        }
        let fetch = |read: &Read| {
            if self.reads_fail.load(Relaxed) {
                return Err(Unknown::Unavailable("no leader".into()));
            } else if self.is_denied {
                return Err(Unknown::Denied("Read on the topic".into()));
            }
            let bounds = self.state.snapshot.bounds(&read.partition)?;
            let end = match isolation {
                Isolation::ReadCommitted => bounds.stable,
                Isolation::ReadUncommitted => bounds.end,
            };
            let log = self.log(&read.partition);
            let place = |offset| log.partition_point(|it| it.offset < offset);
            let sent = &log[place(read.from)..place(end.max(read.from))];
            let sent = &sent[..sent.len().min((read.max_bytes / RECORD_BYTES).max(1))];
            let bytes = sent.len() * RECORD_BYTES;
            if read.partition == offsets_topic() {
                self.fetched_bytes.fetch_add(bytes, Relaxed);
            }
            let mut records = sent[..sent.len().min(read.max_records)].to_vec();
            for record in &mut records {
                if (isolation, record.kind) == (Isolation::ReadUncommitted, RecordKind::Aborted) {
                    record.kind = RecordKind::Data;
                }
            }
            Ok(Fetched {
                next: records.last().map_or(read.from, |last| last.offset + 1),
                records,
                bytes,
            })
        };
        Ok(reads.iter().map(fetch).collect())
    }

    async fn open_transactions(
        &self,
        _: &[TopicPartition],
    ) -> Result<OpenTransactions, ClusterError> {
        unreachable!("reading the past asks about no transaction")
    }

    async fn abort_transaction(
        &self,
        _: &TopicPartition,
        _: &OpenTransaction,
    ) -> Result<Result<(), Refusal>, ClusterError> {
        unreachable!("reading the past changes nothing")
    }

    async fn commit(
        &self,
        _: &GroupId,
        _: &[NewOffset],
        _: CommitMode,
    ) -> Result<Vec<CommitOutcome>, ClusterError> {
        unreachable!("reading the past changes nothing")
    }

    async fn delete_offsets(
        &self,
        _: &GroupId,
        _: &[TopicPartition],
    ) -> Result<Vec<Result<(), Refusal>>, ClusterError> {
        unreachable!("reading the past changes nothing")
    }

    async fn delete_group(&self, _: &GroupId) -> Result<Result<(), Refusal>, ClusterError> {
        unreachable!("reading the past changes nothing")
    }

    async fn create_topic(&self, _: &NewTopic) -> Result<Result<(), Refusal>, ClusterError> {
        unreachable!("reading the past changes nothing")
    }

    async fn delete_topic(&self, _: &TopicName) -> Result<Result<(), Refusal>, ClusterError> {
        unreachable!("reading the past changes nothing")
    }

    async fn produce(
        &self,
        _: &TopicPartition,
        _: &[NewRecord],
    ) -> Result<Result<Offset, Refusal>, ClusterError> {
        unreachable!("reading the past changes nothing")
    }
}
