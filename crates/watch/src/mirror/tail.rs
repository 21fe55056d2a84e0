//! Follows the newest records of one of MirrorMaker's own topics.

use std::collections::BTreeMap;

use lagtop_client::cluster::{Cluster, ClusterError, Fetched, Read};
use lagtop_common::model::{
    Isolation, Offset, Record, RecordKind, Snapshot, TopicName, TopicPartition, Unknown,
    human::exact,
};

/// No call reads further back than so many offsets, over all partitions.
const MAX_OFFSETS: usize = 200_000;
const ROUND_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Tail {
    next: BTreeMap<TopicPartition, Offset>,
}

impl Tail {
    /// Gives `take` what is new, up to the ends in `snapshot`. A call that is dropped loses nothing.
    pub async fn read(
        &mut self,
        cluster: &dyn Cluster,
        snapshot: &Snapshot,
        topic: &TopicName,
        mut take: impl FnMut(&Record),
    ) -> Result<(), ClusterError> {
        let count = (snapshot.topics.get(topic)).map_or(0, |topic| topic.partitions.len());
        loop {
            let mut reads = Vec::new();
            for number in (0..).take(count) {
                let partition = TopicPartition::new(topic.clone(), number);
                let log = snapshot.bounds(&partition);
                let log = log.map_err(|why| unreadable(&partition, &why))?;
                let oldest = (log.stable - (MAX_OFFSETS / count) as Offset).max(log.start);
                let from = self
                    .next
                    .get(&partition)
                    .map_or(oldest, |next| oldest.max(*next));
                reads.extend((from < log.stable).then_some(Read {
                    partition,
                    from,
                    max_records: MAX_OFFSETS / count,
                    max_bytes: ROUND_BYTES / count,
                    whole_batch: true,
                    with_contents: true,
                }));
            }
            if reads.is_empty() {
                return Ok(());
            }
            let answers = cluster.read(&reads, Isolation::ReadCommitted).await?;
            for (read, answer) in reads.into_iter().zip(answers) {
                let fetched = advanced(answer, &read.partition, read.from)?;
                let records = fetched.records.iter();
                (records.filter(|record| record.kind == RecordKind::Data)).for_each(&mut take);
                self.next.insert(read.partition, fetched.next);
            }
        }
    }
}

/// The answer to a read, if it got past `from`.
pub fn advanced(
    answer: Result<Fetched, Unknown>,
    partition: &TopicPartition,
    from: Offset,
) -> Result<Fetched, ClusterError> {
    match answer {
        Ok(fetched) if fetched.next > from => Ok(fetched),
        Ok(_) => Err(ClusterError::unavailable(format!(
            "cannot read {partition} at offset {}",
            exact(from)
        ))),
        Err(why) => Err(unreadable(partition, &why)),
    }
}

/// Only what is unavailable is worth waiting for.
pub fn unreadable(partition: &TopicPartition, why: &Unknown) -> ClusterError {
    let text = format!("cannot read {partition}: {why}");
    match why {
        Unknown::Unavailable(_) => ClusterError::unavailable(text),
        Unknown::Denied(_) | Unknown::Missing => ClusterError::settings(text),
    }
}
