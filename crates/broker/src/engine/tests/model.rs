//! What the engine has acknowledged and promised, kept as plain lists, and the check against it.

use std::collections::BTreeMap;

use bytes::Bytes;
use lagtop_common::model::{Isolation, Offset, Record, RecordKind, Timestamp, TopicPartition};

use super::Rig;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Committed,
    /// Aborted, or never asked to commit.
    Aborted,
    /// The commit got no answer, so either outcome is right as long as it is the same everywhere.
    InDoubt,
}

#[derive(Clone, Debug)]
pub struct Written {
    pub offset: Offset,
    pub key: Bytes,
    pub value: Option<Bytes>,
    /// An index into [`Model::fates`].
    pub transaction: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct ModelLog {
    pub written: Vec<Written>,
    pub durable_end: Offset,
    pub durable_start: Offset,
    /// The furthest that the start has been seen to move.
    pub greatest_start: Offset,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub logs: BTreeMap<TopicPartition, ModelLog>,
    pub fates: Vec<Fate>,
}

impl Model {
    /// All that has been acknowledged must survive from now on.
    pub fn promise_all(&mut self) {
        for log in self.logs.values_mut() {
            log.durable_end = log.written.last().map_or(0, |last| last.offset + 1);
        }
    }

    /// Checks an engine that has no open transaction, and forgets what it was allowed to lose.
    /// `committed_offset` is the number of the last transaction whose group offset is in force.
    pub fn check(&mut self, rig: &Rig, committed_offset: Option<usize>) {
        for (number, fate) in self.fates.iter_mut().enumerate() {
            if *fate == Fate::InDoubt {
                *fate = if committed_offset == Some(number) {
                    Fate::Committed
                } else {
                    Fate::Aborted
                };
            }
        }
        assert_eq!(
            committed_offset,
            self.fates.iter().rposition(|fate| *fate == Fate::Committed)
        );

        for (partition, log) in &mut self.logs {
            let bounds = rig.bounds(partition).unwrap();
            let found = rig.try_read(partition).unwrap();
            assert_eq!(bounds.stable, bounds.end, "{partition}");
            assert!(
                bounds.end >= log.durable_end,
                "{partition} lost durable records"
            );
            assert!(
                (log.durable_start..=log.greatest_start).contains(&bounds.start),
                "{partition}: {bounds:?}"
            );
            check_lookups(rig, partition, &found);

            let is_visible = |written: &&Written| {
                (written.transaction).is_none_or(|number| self.fates[number] == Fate::Committed)
            };
            let mut lost = log
                .written
                .iter()
                .filter(|written| written.offset >= bounds.end);
            assert!(
                !lost.any(|written| written.transaction.is_some() && is_visible(&written)),
                "{partition} has part of a transaction"
            );
            // The start-up may have put a marker where a lost record was.
            let last_data = found
                .iter()
                .rfind(|record| matches!(record.kind, RecordKind::Data | RecordKind::Aborted));
            let kept_end = last_data
                .map_or(0, |last| last.offset + 1)
                .max(bounds.start)
                .max(log.durable_end);
            let expected: Vec<_> = (log.written.iter().filter(is_visible))
                .filter(|written| written.offset >= bounds.start)
                .filter(|written| written.offset < kept_end || written.transaction.is_some())
                .map(|written| (written.offset, written.key.clone(), written.value.clone()))
                .collect();
            let data: Vec<_> = (found
                .into_iter()
                .filter(|record| record.kind == RecordKind::Data))
            .map(|record| (record.offset, record.key.unwrap(), record.value))
            .collect();
            if rig.topic(&partition.topic).unwrap().config.policy.compact {
                assert!(
                    data.iter().all(|record| expected.contains(record)),
                    "{partition}"
                );
                assert_eq!(table(&data), table(&expected), "{partition}");
            } else {
                assert_eq!(data, expected, "{partition}");
            }
            log.written.retain(|written| written.offset < kept_end);
        }
    }
}

/// What a reader of a compacted topic ends up with.
fn table(records: &[(Offset, Bytes, Option<Bytes>)]) -> BTreeMap<&Bytes, &Option<Bytes>> {
    let mut table: BTreeMap<_, _> = records.iter().map(|(_, key, value)| (key, value)).collect();
    table.retain(|_, value| value.is_some());
    table
}

/// The index must lead to what a scan finds.
fn check_lookups(rig: &Rig, partition: &TopicPartition, all: &[Record]) {
    let latest = all.iter().rev().max_by_key(|record| record.timestamp);
    let found = rig.log(partition).unwrap().latest_record().unwrap();
    assert_eq!(
        found.map(|(offset, _)| offset),
        latest.map(|record| record.offset)
    );
    for record in all.iter().step_by(5) {
        let read = rig
            .read(partition, record.offset, 1, 1, Isolation::ReadCommitted)
            .unwrap();
        assert_eq!(read.records.first(), Some(record));
        let time = Timestamp(record.timestamp.unwrap().0 + record.offset % 2);
        let first = all.iter().find(|record| record.timestamp >= Some(time));
        let expected = first.map(|record| (record.offset, record.timestamp.unwrap()));
        assert_eq!(
            rig.offset_at(partition, time).unwrap(),
            expected,
            "{partition}"
        );
    }
}
