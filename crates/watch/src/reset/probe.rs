//! The reads that a plan needs from the logs. Each is bounded, and none moves an offset.

use std::collections::{BTreeMap, BTreeSet};

use lagtop_client::cluster::{Cluster, Fetched, Read};
use lagtop_common::model::{
    Isolation, Offset, Record, RecordKind, Timestamp, TopicPartition, human::exact,
};

use super::{
    Plan, Step,
    error::{Error, refuse},
    plan::{COUNTED_OFFSETS, SHOWN_RECORDS},
};

/// A skip reads the records that it counts. Longer jumps are resets.
pub(super) const MAX_SKIP: usize = 100_000;
const SKIP_READ_BYTES: usize = 4 << 20;
/// Timestamps are looked up for this many partitions of a plan.
const MAX_DATED_STEPS: usize = 500;
const DATING_READS: usize = 100;
const DATING_READ_BYTES: usize = 16 << 10;
/// Large batches leave the later steps of a plan undated.
const MAX_DATING_BYTES: usize = 64 << 20;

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
        // Aborted records count: for a consumer that never sees them, the skip errs on the short side.
        let wanted = count - records.len();
        let fetched = read(cluster, partition, from, wanted, Isolation::ReadUncommitted).await?;
        from = fetched.next;
        let is_wanted = |r: &Record| r.kind == RecordKind::Data && r.offset < range.end;
        for mut record in fetched.records.into_iter().filter(is_wanted) {
            if records.len() >= SHOWN_RECORDS {
                record.drop_contents();
            }
            records.push(record);
        }
    }
    Ok(records)
}

/// The records within `range`, of which only the last has its contents. Of a long range, those near its end.
pub(super) async fn records_up_to(
    cluster: &dyn Cluster,
    partition: &TopicPartition,
    range: std::ops::Range<Offset>,
) -> Result<Vec<Record>, Error> {
    let near_end = range.start.max(range.end.saturating_sub(COUNTED_OFFSETS))..range.end;
    let mut found = records(cluster, partition, near_end, COUNTED_OFFSETS as usize).await?;
    if found.len() > SHOWN_RECORDS
        && let Some(last) = found.pop()
    {
        found.extend(records(cluster, partition, last.offset..range.end, 1).await?);
    }
    Ok(found)
}

/// One read, which gets past `from` or fails.
pub(super) async fn read(
    cluster: &dyn Cluster,
    partition: &TopicPartition,
    from: Offset,
    max_records: usize,
    isolation: Isolation,
) -> Result<Fetched, Error> {
    let read = Read {
        partition: partition.clone(),
        from,
        max_records,
        max_bytes: SKIP_READ_BYTES,
        whole_batch: true,
        with_contents: true,
    };
    match cluster.read(&[read], isolation).await?.pop() {
        Some(Ok(fetched)) if fetched.next > from => Ok(fetched),
        Some(Err(why)) => refuse!("cannot read {partition}: {why}"),
        _ => refuse!("cannot read {partition} at offset {}", exact(from)),
    }
}

/// Adds record timestamps to a plan. They are an extra: one that cannot be read stays unknown.
pub(super) async fn add_times(cluster: &dyn Cluster, plan: &mut Plan) {
    let steps = || plan.steps.iter().take(MAX_DATED_STEPS);
    let wanted: BTreeSet<_> = steps()
        .flat_map(|step| {
            dated_offsets(step)
                .into_iter()
                .flatten()
                .map(|at| (step.partition.clone(), at))
        })
        .collect();
    let to_read = |(partition, from)| Read {
        partition,
        from,
        max_records: 1,
        max_bytes: DATING_READ_BYTES,
        whole_batch: true,
        with_contents: false,
    };
    let reads: Vec<_> = wanted.into_iter().map(to_read).collect();
    let (mut times, mut bytes) = (BTreeMap::new(), 0);
    for reads in reads.chunks(DATING_READS) {
        let answers = cluster.read(reads, Isolation::ReadUncommitted).await;
        for (read, answer) in reads.iter().zip(answers.unwrap_or_default()) {
            let Ok(fetched) = answer else { continue };
            bytes += fetched.bytes;
            let time = fetched.records.first().and_then(|record| record.timestamp);
            times.extend(time.map(|time| ((read.partition.clone(), read.from), time)));
        }
        if bytes > MAX_DATING_BYTES {
            break;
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
