//! Seeded logs and mirrors in memory. Each copy has its source offset in a header, which the search never reads.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use lagtop_common::model::{Offset, Record, RecordKind, Timestamp, TopicName};

use super::*;
use crate::testing::cluster::{FakeCluster, bounds, orders};

const SEEDS: u64 = 4_000;

#[derive(Debug)]
struct Case {
    source: Vec<Record>,
    copy: Vec<Record>,
    /// The offsets of what the source's transactions did not abort, before any compaction.
    committed: BTreeSet<Offset>,
    ends: [Offset; 2],
    copy_start: Offset,
    commit: Offset,
    /// The mirror has copied all before this offset.
    copied: Offset,
    is_unique: bool,
    is_compacted: bool,
    has_restarted: bool,
}

fn append(log: &mut Vec<Record>, record: Record) {
    let offset = log.len() as Offset;
    log.push(Record { offset, ..record });
}

fn data(stamp: i64, key: u32, value: u32) -> Record {
    Record {
        offset: 0,
        timestamp: Some(Timestamp(1_000_000 + stamp)),
        kind: RecordKind::Data,
        transaction: None,
        key: Some(key.to_string().into()),
        value: Some(value.to_string().into()),
        headers: Default::default(),
    }
}

fn marker(stamp: i64) -> Record {
    Record {
        kind: RecordKind::CommitMarker,
        ..data(stamp, 0, 0)
    }
}

fn copy_of_record(record: &Record) -> Record {
    let origin = ("origin", Some(record.offset.to_be_bytes()));
    Record {
        kind: RecordKind::Data,
        headers: [origin].into_iter().collect(),
        ..record.clone()
    }
}

fn origin(copy: &Record) -> Offset {
    Offset::from_be_bytes(copy.headers.last("origin").unwrap().try_into().unwrap())
}

/// Keeps each key's last record, among those before `end`.
fn compact(log: &mut Vec<Record>, end: Offset) {
    let old = log
        .iter()
        .filter(|it| it.offset < end && it.kind == RecordKind::Data);
    let last = HashMap::<_, _>::from_iter(old.map(|it| (it.key.clone(), it.offset)));
    log.retain(|it| {
        it.offset >= end || (it.kind == RecordKind::Data && last[&it.key] == it.offset)
    });
}

fn source_log(rng: &mut Rng, is_unique: bool) -> Vec<Record> {
    let (step, jitter) = (
        rng.choice([0, 1, 20]).unwrap(),
        rng.choice([0, 2, 200]).unwrap(),
    );
    let (keys, values) = (
        rng.choice([1, 5, 200]).unwrap(),
        rng.choice([1, 3, 50]).unwrap(),
    );
    let (has_transactions, length) = (rng.bool(), rng.usize(1..600));
    let mut log = Vec::new();
    while log.len() < length {
        let now = log.len() as i64 * step;
        let is_aborted = has_transactions && rng.u8(..4) == 0;
        let first = log.len();
        for _ in 0..rng.usize(1..20) {
            let value = if is_unique {
                log.len() as u32
            } else {
                rng.u32(..values)
            };
            let mut record = data(now + rng.i64(0..=jitter), rng.u32(..keys), value);
            if is_aborted {
                record.kind = RecordKind::Aborted;
            }
            append(&mut log, record);
        }
        let batch = log[first..].to_vec();
        if has_transactions {
            append(&mut log, marker(now));
        }
        // A retry writes the very same records again.
        if !is_unique && rng.u8(..8) == 0 {
            for record in batch {
                let kind = RecordKind::Data;
                append(&mut log, Record { kind, ..record });
            }
        }
    }
    log
}

impl Case {
    fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let is_unique = rng.bool();
        let mut source = source_log(rng, is_unique);
        let end = source.len() as Offset;
        let copied = if rng.u8(..4) == 0 {
            rng.i64(0..=end)
        } else {
            end
        };
        let (copies_aborted, has_markers, has_restarted) =
            (rng.bool(), rng.bool(), rng.u8(..4) == 0);
        let restart = if has_restarted {
            rng.usize(..=copied as usize)
        } else {
            0
        };
        let runs = [0..restart, rng.usize(..=restart)..copied as usize];
        let mut copy = Vec::new();
        for record in runs.into_iter().flat_map(|run| &source[run]) {
            if record.kind == RecordKind::Data
                || (record.kind == RecordKind::Aborted && copies_aborted)
            {
                append(&mut copy, copy_of_record(record));
            }
            if has_markers && rng.u8(..10) == 0 {
                append(&mut copy, marker(record.timestamp.unwrap().0 - 1_000_000));
            }
        }
        let committed = source.iter().filter(|it| it.kind == RecordKind::Data);
        let committed = committed.map(|it| it.offset).collect();
        let ends = [end, copy.len() as Offset];
        let is_compacted = rng.u8(..3) == 0;
        if is_compacted {
            compact(&mut source, rng.i64(0..copied.max(1)));
            compact(&mut copy, rng.i64(0..ends[1].max(1)));
        }
        let copy_start = if rng.u8(..4) == 0 {
            rng.i64(0..=ends[1])
        } else {
            0
        };
        copy.retain(|it| it.offset >= copy_start);
        let commit = if rng.u8(..5) == 0 {
            end
        } else {
            rng.i64(0..=end)
        };
        Self {
            source,
            copy,
            committed,
            ends,
            copy_start,
            commit,
            copied,
            is_unique,
            is_compacted,
            has_restarted,
        }
    }

    /// Has the same logs on each of so many partitions. Also returns the number of calls to both clusters.
    async fn search(&self, partitions: i32) -> (Result<Place, Miss>, usize) {
        let logs = [
            bounds(0, self.ends[0]),
            bounds(self.copy_start, self.ends[1]),
        ];
        let [source, target] =
            [(&self.source, &logs[0]), (&self.copy, &logs[1])].map(|(records, log)| {
                let cluster = FakeCluster::new();
                cluster.state().orders().partitions = vec![log.clone(); partitions as usize];
                cluster.state().records = Some(records.clone());
                cluster
            });
        let wanted = Vec::from_iter((0..partitions).map(|number| Wanted {
            commit: self.commit,
            source: (orders(number), logs[0].clone().unwrap()),
            target: (orders(number), logs[1].clone().unwrap()),
            is_compacted: self.is_compacted,
        }));
        let places = find_places(&source, &target, &wanted).await.unwrap();
        assert!(places.iter().all(|place| *place == places[0]));
        let calls = source.state().lookups + target.state().lookups;
        (places[0], calls)
    }

    /// The source offsets of the copies from `offset` on, less those of aborted records.
    fn read_from(&self, offset: Offset) -> Vec<Offset> {
        let copies = self
            .copy
            .iter()
            .filter(|it| it.kind == RecordKind::Data && it.offset >= offset);
        copies
            .map(origin)
            .filter(|it| self.committed.contains(it))
            .collect()
    }
}

#[tokio::test]
async fn the_place_never_skips_a_record_and_its_bound_holds() {
    let (mut placed, mut inexact, mut refused) = (0, 0, 0);
    for seed in 0..SEEDS {
        let case = Case::new(seed);
        let is_whole = case.copied == case.ends[0] && case.copy_start == 0;
        let place = match case.search(1).await.0 {
            Ok(place) => place,
            Err(miss) => {
                assert!(!is_whole || case.is_compacted, "seed {seed}: {miss:?}");
                refused += 1;
                continue;
            }
        };
        let (held, read) = (case.read_from(0), case.read_from(place.offset));
        let unread = case
            .source
            .iter()
            .map(|it| it.offset)
            .filter(|it| *it >= case.commit);
        for offset in unread.filter(|it| case.committed.contains(it)) {
            let is_due = held.contains(&offset)
                || (offset < case.copied && case.is_unique && !case.is_compacted);
            assert!(
                !is_due || read.contains(&offset),
                "seed {seed}: {place:?} skips {offset}"
            );
        }
        let twice = read.iter().filter(|it| **it < case.commit).count() as u64;
        // Neither a restart's second copies nor a twin that only the source has compacted can be counted.
        if !case.has_restarted && (case.is_unique || !case.is_compacted) {
            assert!(
                twice <= place.read_twice,
                "seed {seed}: {place:?} reads {twice} twice"
            );
            assert!(
                twice == 0 || !case.is_unique || !is_whole,
                "seed {seed}: {place:?} reads {twice} twice"
            );
        }
        placed += 1;
        inexact += u64::from(place.read_twice > 0);
    }
    assert!(
        placed > SEEDS * 2 / 3 && inexact > 100 && refused > 100,
        "{placed}, {inexact}, {refused}"
    );
}

/// A thousand unique records, and a mirror that has copied them all.
fn plain(commit: Offset) -> Case {
    let mut source = Vec::new();
    (0..1_000).for_each(|number| append(&mut source, data(i64::from(number) * 10, number, number)));
    Case {
        copy: source.iter().map(copy_of_record).collect(),
        committed: (0..1_000).collect(),
        source,
        ends: [1_000; 2],
        copy_start: 0,
        commit,
        copied: 1_000,
        is_unique: true,
        is_compacted: false,
        has_restarted: false,
    }
}

#[tokio::test]
async fn a_thousand_partitions_take_as_many_calls_as_one() {
    let case = plain(990);
    let (one, many) = (case.search(1).await, case.search(1_000).await);
    assert_eq!((one.0.unwrap().offset, one.0.unwrap().read_twice), (990, 0));
    assert_eq!(one, many);
}

#[tokio::test]
async fn what_cannot_be_placed_is_told_apart() {
    let mut behind = plain(500);
    behind.copy.truncate(499);
    behind.ends[1] = 499;
    assert_eq!(behind.search(1).await.0, Err(Miss::NotCopied));

    let mut expired = plain(500);
    expired.copy.drain(..502);
    expired.copy_start = 502;
    assert_eq!(expired.search(1).await.0, Err(Miss::Gone(500)));

    let mut restamped = plain(500);
    (restamped.copy.iter_mut()).for_each(|it| it.timestamp = Some(Timestamp(9_000_000)));
    assert_eq!(restamped.search(1).await.0, Err(Miss::Gone(499)));

    let mut unstamped = plain(500);
    (unstamped.source.iter_mut()).for_each(|it| it.timestamp = None);
    assert!(matches!(
        unstamped.search(1).await.0,
        Err(Miss::NoTimestamp(_))
    ));
}

#[tokio::test]
async fn a_record_that_was_written_to_the_copy_itself_is_not_skipped() {
    let with_foreign_at = |index: usize| {
        let mut case = plain(500);
        case.copy.insert(index, data(4_985, 7, 1_000_000));
        (case.copy.iter_mut().zip(0..)).for_each(|(record, offset)| record.offset = offset);
        case.ends[1] += 1;
        case
    };
    assert_eq!(
        with_foreign_at(499).search(1).await.0,
        Err(Miss::Foreign(499))
    );
    assert_eq!(with_foreign_at(500).search(1).await.0.unwrap().offset, 500);
}

#[tokio::test]
async fn a_later_twin_is_not_taken_for_a_record_that_the_copy_has_lost() {
    for is_compacted in [false, true] {
        let mut case = plain(500);
        case.source[900] = Record {
            offset: 900,
            ..case.source[499].clone()
        };
        let lost = if is_compacted { 490..800 } else { 0..800 };
        case.copy = case.source.iter().map(copy_of_record).collect();
        case.copy.drain(lost);
        (case.copy_start, case.is_compacted) = (case.copy[0].offset, is_compacted);
        let place = case.search(1).await.0.map(|place| place.offset);
        assert_eq!(
            place,
            if is_compacted {
                Ok(800)
            } else {
                Err(Miss::Gone(500))
            }
        );
    }
}

#[test]
fn a_topic_is_paired_with_its_copy() {
    let pair = |topic, names: &str| {
        let names = Vec::from_iter(names.split(' ').map(TopicName::from));
        Vec::from_iter(copy_of(topic, "prod", &names).iter().map(|it| it.as_str())).join(" ")
    };
    assert_eq!(pair("orders", "orders old-orders"), "orders");
    assert_eq!(
        pair("orders", "orders prod.orders eu.orders"),
        "prod.orders"
    );
    assert_eq!(
        pair("orders", "orders a.orders eu.orders mm2-offsets.a.internal"),
        "a.orders"
    );
    assert_eq!(pair("orders", "a.orders eu.orders"), "a.orders eu.orders");
    assert_eq!(pair("dr.orders", "orders"), "orders");
    assert_eq!(pair("orders", "a.b.orders reorders"), "");
}
