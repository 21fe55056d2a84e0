//! The reads that a plan needs from the logs. Each is bounded, and none moves an offset.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Plan, Step,
    error::{Error, refuse},
    plan::SHOWN_RECORDS,
};
use crate::{
    common::model::{
        Isolation, Offset, Record, RecordKind, Timestamp, TopicPartition, human::exact,
    },
    watch::cluster::{Cluster, Read},
};

/// A skip reads the records that it counts. Longer jumps are resets.
const MAX_SKIP: usize = 100_000;
const SKIP_READ_BYTES: usize = 16 << 20;
/// Timestamps are looked up for this many partitions of a plan.
const MAX_DATED_STEPS: usize = 500;
/// Most batches fit a small read; a few large reads are spent on those that do not.
const DATING_PASSES: [(usize, usize); 2] = [(32 << 10, usize::MAX), (2 << 20, 16)];

pub(super) async fn offsets_at(
    cluster: &dyn Cluster,
    partitions: Vec<TopicPartition>,
    time: Timestamp,
) -> Result<BTreeMap<TopicPartition, Offset>, Error> {
    // Negative times have other meanings in Kafka's request.
    let answers = cluster
        .offsets_at(&partitions, time.max(Timestamp(0)))
        .await?;
    let mut offsets = BTreeMap::new();
    for (partition, answer) in partitions.into_iter().zip(answers) {
        match answer {
            Ok(found) => offsets.extend(found.map(|(offset, _)| (partition, offset))),
            Err(why) => refuse!("cannot look up that time in {partition}: {why}"),
        }
    }
    Ok(offsets)
}

/// Up to `count` records within `range`. Only the first few keep their contents.
pub(super) async fn records(
    cluster: &dyn Cluster,
    partition: &TopicPartition,
    range: std::ops::Range<Offset>,
    count: usize,
) -> Result<Vec<Record>, Error> {
    if count > MAX_SKIP {
        refuse!(
            "a skip counts at most {} records; shift by a reset to go further",
            exact(MAX_SKIP as u64)
        );
    }
    let mut records = Vec::new();
    let mut from = range.start;
    while records.len() < count && from < range.end {
        let read = Read {
            partition: partition.clone(),
            from,
            max_records: count - records.len(),
            max_bytes: SKIP_READ_BYTES,
        };
        // Aborted records count: for a consumer that never sees them, the skip errs on the short side.
        let fetched = match cluster
            .read(&[read], Isolation::ReadUncommitted)
            .await?
            .pop()
        {
            Some(Ok(fetched)) if fetched.next > from => fetched,
            Some(Err(why)) => refuse!("cannot read {partition}: {why}"),
            _ => refuse!("cannot read {partition} at offset {}", exact(from)),
        };
        from = fetched.next;
        let is_wanted = |r: &Record| r.kind == RecordKind::Data && r.offset < range.end;
        for mut record in fetched.records.into_iter().filter(is_wanted) {
            if records.len() >= SHOWN_RECORDS {
                (record.key, record.value, record.headers) = (None, None, Vec::new());
            }
            records.push(record);
        }
    }
    Ok(records)
}

/// Adds record timestamps to a plan. They are an extra: one that cannot be read stays unknown.
pub(super) async fn add_times(cluster: &dyn Cluster, plan: &mut Plan) {
    let steps = || plan.steps.iter().take(MAX_DATED_STEPS);
    let mut wanted: BTreeSet<_> = steps()
        .flat_map(|step| {
            dated_offsets(step)
                .into_iter()
                .flatten()
                .map(|at| (step.partition.clone(), at))
        })
        .collect();
    let mut times = BTreeMap::new();
    for (max_bytes, max_reads) in DATING_PASSES {
        let to_read = |(partition, from): &(TopicPartition, Offset)| Read {
            partition: partition.clone(),
            from: *from,
            max_records: 1,
            max_bytes,
        };
        let reads: Vec<_> = wanted.iter().take(max_reads).map(to_read).collect();
        if reads.is_empty() {
            break;
        }
        let Ok(answers) = cluster.read(&reads, Isolation::ReadUncommitted).await else {
            break;
        };
        for (read, answer) in reads.into_iter().zip(answers) {
            let place = (read.partition, read.from);
            if let Some(record) = answer
                .ok()
                .and_then(|fetched| fetched.records.into_iter().next())
            {
                wanted.remove(&place);
                times.extend(record.timestamp.map(|time| (place, time)));
            }
        }
    }
    for step in &mut plan.steps {
        let time_at =
            |offset: Option<Offset>| times.get(&(step.partition.clone(), offset?)).copied();
        let [target, first, last] = dated_offsets(step).map(time_at);
        (step.target_time, step.span) = (target, first.zip(last));
    }
}

/// The target, then the first and last offset crossed, where the log has records there.
fn dated_offsets(step: &Step) -> [Option<Offset>; 3] {
    let crossed = step.crossed().filter(|range| !range.is_empty());
    let in_log = |offset: &Offset| {
        step.bounds
            .is_some_and(|b| (b.start..b.end).contains(offset))
    };
    [
        step.new_offset(),
        crossed.as_ref().map(|range| range.start),
        crossed.as_ref().map(|range| range.end - 1),
    ]
    .map(|offset| offset.filter(in_log))
}
