//! Which letters have been sent, as the cluster keeps it.
//!
//! It is in a compacted topic. A group's commits would expire after a week, and every letter would then go again.

use std::collections::{BTreeMap, HashMap};

use lagtop_client::cluster::{Cluster, NewRecord, NewTopic};
use lagtop_common::model::{
    Isolation, Offset, RecordKind, Snapshot, TopicId, TopicName, TopicPartition, Unknown,
};
use serde::{Deserialize, Serialize};

use crate::reset::{Error, error::refuse, probe};

pub const CHECKPOINTS: &str = "_lagtop_redrive";
const VERSION: u32 = 1;
const RECORDS_PER_READ: usize = 10_000;

/// Letters that are chosen or held together, such as those of one exception. A million letters with every second
/// one passed over would otherwise take half a million ranges; this way they take one. Two that share a number
/// cost only more ranges.
pub type Class = u16;

/// Of one partition of dead letters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint {
    /// Every letter before this has been sent.
    pub offset: Offset,
    /// By class and start, the ends of the ranges beyond it in which all of that class have been. None overlap.
    ranges: BTreeMap<(Class, Offset), Offset>,
    /// How far any run has come, and how many letters wait before that. They spare a count the reading.
    pub seen: Offset,
    pub passed_over: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    topic_id: Option<TopicId>,
    offset: Offset,
    ranges: Vec<(Class, Offset, Offset)>,
    seen: Offset,
    passed_over: u64,
}

impl Checkpoint {
    pub fn has(&self, class: Class, offset: Offset) -> bool {
        offset < self.offset
            || self
                .last_range(class, offset)
                .is_some_and(|(_, end)| offset < end)
    }

    pub fn range_count(&self) -> usize {
        self.ranges.len()
    }

    /// The last that starts at or before `offset`.
    fn last_range(&self, class: Class, offset: Offset) -> Option<(Offset, Offset)> {
        let mut ranges = self.ranges.range((class, Offset::MIN)..=(class, offset));
        ranges.next_back().map(|((_, start), end)| (*start, *end))
    }

    fn insert(&mut self, class: Class, mut start: Offset, mut end: Offset) {
        while let Some(other) = self.last_range(class, end).filter(|it| it.1 >= start) {
            self.ranges.remove(&(class, other.0));
            (start, end) = (start.min(other.0), end.max(other.1));
        }
        self.ranges.insert((class, start), end);
    }

    pub fn to_record(&self, of: &TopicPartition, topic_id: Option<TopicId>) -> NewRecord {
        let ranges = self.ranges.iter();
        let stored = Stored {
            version: VERSION,
            topic_id,
            offset: self.offset,
            seen: self.seen,
            passed_over: self.passed_over,
            ranges: ranges
                .map(|(&(class, start), &end)| (class, start, end))
                .collect(),
        };
        NewRecord {
            key: Some(key(of).into()),
            value: Some(
                serde_json::to_vec(&stored)
                    .expect("it holds only numbers")
                    .into(),
            ),
            ..NewRecord::default()
        }
    }
}

/// Moves a checkpoint on. It must be told of every letter from there on, in order.
pub struct Marker {
    pub checkpoint: Checkpoint,
    /// For each class, the offset after its last letter that still waits.
    clear_from: HashMap<Class, Offset>,
}

impl Marker {
    pub fn new(checkpoint: Checkpoint) -> Self {
        Self {
            checkpoint,
            clear_from: HashMap::new(),
        }
    }

    pub fn mark(&mut self, class: Class, offset: Offset, is_sent: bool) {
        let was_sent = self.checkpoint.has(class, offset);
        let Checkpoint {
            seen, passed_over, ..
        } = &mut self.checkpoint;
        if offset >= *seen {
            *seen = offset + 1;
            *passed_over = passed_over.saturating_add((!is_sent).into());
        } else if is_sent && !was_sent {
            *passed_over = passed_over.saturating_sub(1);
        }
        if !is_sent && !was_sent {
            self.clear_from.insert(class, offset + 1);
        } else if self.clear_from.is_empty() {
            self.checkpoint.offset = self.checkpoint.offset.max(offset + 1);
        } else {
            let start = self.clear_from.get(&class).copied().unwrap_or(0);
            self.checkpoint.insert(class, start, offset + 1);
        }
    }

    /// Drops the ranges that the checkpoint's offset has passed.
    pub fn tidy(&mut self) {
        let Checkpoint { offset, ranges, .. } = &mut self.checkpoint;
        ranges.retain(|_, end| end > offset);
    }
}

pub fn partition() -> TopicPartition {
    TopicPartition::new(CHECKPOINTS, 0)
}

fn key(of: &TopicPartition) -> String {
    format!("{}/{}", of.topic.as_str(), of.partition)
}

#[derive(Default)]
pub struct Checkpoints {
    found: HashMap<TopicPartition, Checkpoint>,
    /// A transaction that is still open has written one of them.
    pub is_unsettled: bool,
}

impl Checkpoints {
    /// Those of the snapshot's topics. It must cover [`CHECKPOINTS`] too.
    ///
    /// It goes by the markers itself, so that a redrive of another topic that was killed does not hold it up.
    pub async fn load(cluster: &dyn Cluster, snapshot: &Snapshot) -> Result<Self, Error> {
        let (log, mut all) = (partition(), Self::default());
        let bounds = match snapshot.bounds(&log) {
            Ok(bounds) => bounds,
            Err(Unknown::Missing) => return Ok(all),
            Err(why) => refuse!("cannot read {CHECKPOINTS}, which tells what has been sent: {why}"),
        };
        let (mut open, mut latest) = (HashMap::<i64, HashMap<_, _>>::new(), HashMap::new());
        let mut next = bounds.start;
        while next < bounds.end {
            let uncommitted = Isolation::ReadUncommitted;
            let fetched = probe::read(cluster, &log, next, RECORDS_PER_READ, uncommitted).await?;
            next = fetched.next;
            for record in fetched.records {
                let of = record.key.as_deref().and_then(|key| named(key, snapshot));
                // A copy, which lets go of the batch.
                let written = of.map(|of| (of, record.value.map(Vec::from)));
                match (record.kind, record.transaction) {
                    (RecordKind::CommitMarker, Some(by)) => {
                        latest.extend(open.remove(&by).unwrap_or_default())
                    }
                    (RecordKind::AbortMarker, Some(by)) => drop(open.remove(&by)),
                    (_, Some(by)) => open.entry(by).or_default().extend(written),
                    (_, None) => latest.extend(written),
                }
            }
        }
        all.is_unsettled = open.values().any(|written| !written.is_empty());
        for (of, value) in latest {
            let Some(value) = value else { continue };
            let stored = serde_json::from_slice::<Stored>(&value).ok();
            let Some(stored) = stored.filter(|it| it.version == VERSION) else {
                refuse!("what {CHECKPOINTS} holds for {of} is damaged, or from a newer lagtop");
            };
            // An earlier topic of the same name is told by its id, or on older brokers by being longer.
            let is_another = match (stored.topic_id, snapshot.topics[&of.topic].id) {
                (Some(then), Some(now)) => then != now,
                _ => snapshot.bounds(&of).is_ok_and(|log| log.end < stored.seen),
            };
            if !is_another {
                let mut checkpoint = Checkpoint {
                    offset: stored.offset,
                    ranges: BTreeMap::new(),
                    seen: stored.seen,
                    passed_over: stored.passed_over,
                };
                for (class, start, end) in stored.ranges {
                    checkpoint.insert(class, start, end);
                }
                all.found.insert(of, checkpoint);
            }
        }
        Ok(all)
    }

    pub fn of(&self, partition: &TopicPartition) -> Checkpoint {
        self.found.get(partition).cloned().unwrap_or_default()
    }
}

fn named(key: &[u8], snapshot: &Snapshot) -> Option<TopicPartition> {
    let (name, number) = str::from_utf8(key).ok()?.rsplit_once('/')?;
    let (name, topic) = snapshot.topics.get_key_value(name)?;
    let number = number.parse().ok()?;
    (topic.bounds(number) != Err(Unknown::Missing))
        .then(|| TopicPartition::new(name.clone(), number))
}

/// Creates the topic if it is not there, and refuses one that would forget.
pub async fn prepare(cluster: &dyn Cluster, snapshot: &Snapshot) -> Result<(), Error> {
    let name = TopicName::from(CHECKPOINTS);
    let advice = "it needs one partition and cleanup.policy=compact; nothing was sent";
    if snapshot.topics.contains_key(&name) {
        let cleanup = cluster.cleanup(&name).await?;
        if cleanup.is_ok_and(|it| it.retention.is_some() || it.retention_bytes.is_some()) {
            refuse!("{name} would forget what has been sent; {advice}");
        }
        return Ok(());
    }
    // Small segments are compacted sooner, but some services do not allow them.
    let configs = [("cleanup.policy", "compact"), ("segment.bytes", "1048576")];
    let topic = |count: usize| NewTopic {
        name: name.clone(),
        partitions: Some(1),
        replication_factor: None,
        configs: configs[..count]
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect(),
    };
    if cluster.create_topic(&topic(2)).await?.is_err()
        && let Err(why) = cluster.create_topic(&topic(1)).await?
    {
        refuse!("cannot create {name}, which keeps what has been sent ({why}); {advice}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_each_run_passes_over_is_exactly_what_waits() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let classes = Vec::from_iter((0..60).map(|_| random.u16(..4)));
            let (mut sent, mut checkpoint) = ([false; 60], Checkpoint::default());
            for _ in 0..6 {
                let from = if random.bool() { checkpoint.offset } else { 0 };
                let (mut marker, chosen) = (Marker::new(checkpoint), random.u16(..4));
                for at in from as usize..random.usize(..=60) {
                    let goes = classes[at] != chosen && random.u8(..8) > 0;
                    sent[at] |= goes;
                    marker.mark(classes[at], at as Offset, goes);
                }
                marker.tidy();
                checkpoint = marker.checkpoint;
                let known = (0..60).map(|at| checkpoint.has(classes[at], at as Offset));
                assert_eq!(Vec::from_iter(known), sent, "seed {seed}");
                let waiting = sent[..checkpoint.seen as usize].iter().filter(|it| !**it);
                assert_eq!(checkpoint.passed_over, waiting.count() as u64);
            }
        }
    }

    #[test]
    fn every_second_letter_takes_one_range_and_the_stored_form_stays() {
        let mut marker = Marker::new(Checkpoint::default());
        (0..100_000).for_each(|at| marker.mark(at as u16 % 2, at, at % 2 == 0));
        let record = (marker.checkpoint).to_record(&TopicPartition::new("dlq", 2), None);
        let stored = r#"{"version":1,"topic_id":null,"offset":1,"ranges":[[0,0,99999]],"seen":100000,"passed_over":50000}"#;
        assert_eq!(
            (record.key, record.value),
            (Some("dlq/2".into()), Some(stored.into()))
        );
    }
}
