//! Pieces of `__consumer_offsets`, and what they say of the wanted groups.
//!
//! The engine keeps its rebalances in a topic of its own, which is followed in such pieces too.

use std::collections::HashSet;

use lagtop_client::cluster::Fetched;
use lagtop_common::{
    format::{
        events,
        offsets_topic::{Change, Entry, group_of, partition_of},
    },
    model::{
        EVENTS_TOPIC, GroupId, Isolation, Offset, Rebalance, Record, RecordKind, Snapshot,
        Timestamp, TopicPartition,
    },
};

/// The groups whose records are kept.
pub struct Wanted<'a> {
    snapshot: &'a Snapshot,
    /// `None` is every group.
    groups: Option<HashSet<GroupId>>,
}

impl<'a> Wanted<'a> {
    pub fn new(snapshot: &'a Snapshot, groups: Option<&[GroupId]>) -> Self {
        let groups = groups.map(|all| all.iter().cloned().collect());
        Self { snapshot, groups }
    }

    /// Names are shared with the snapshot, since there can be a great many notes.
    fn note(&self, group: &str, record: &Record, isolation: Isolation) -> Option<(GroupId, What)> {
        let (key, value) = (record.key.as_deref()?, record.value.as_deref());
        let group = match &self.groups {
            Some(groups) => groups.get(group)?.clone(),
            None => group.into(),
        };
        // What cannot be read must not pass for silence.
        let (partition, value) = match Entry::decode(key, value).map(|it| it.change) {
            Ok(Change::Offset(partition, value)) => (partition, value),
            Ok(change) => return Some((group, What::Members(Box::new(change)))),
            Err(_) => match Entry::decode(key, None).map(|it| it.change) {
                Ok(Change::Offset(..)) => return Some((group, What::UnreadableCommit)),
                Ok(_) => return Some((group, What::UnreadableMembers)),
                Err(_) => return Some((group, What::Members(Box::new(Change::Classic(None))))),
            },
        };
        let topic = self.snapshot.topics.get_key_value(&partition.topic);
        let name = topic.map_or(partition.topic, |(name, _)| name.clone());
        let partition = TopicPartition::new(name, partition.partition);
        let ids = value
            .as_ref()
            .and_then(|it| it.topic_id)
            .zip(topic.and_then(|(_, it)| it.id));
        let offset = value.map(|value| value.offset);
        // Of a transaction that may still be open, only what the coordinator already serves has taken effect.
        let served = || Some(self.snapshot.group(&group)?.commit(&partition)?.offset);
        if isolation == Isolation::ReadUncommitted && offset > served() {
            return None;
        }
        let what = match ids.is_some_and(|(then, now)| then != now) {
            true => What::CommitToFormerTopic(partition),
            false => What::Commit(partition, offset.filter(|it| *it >= 0)),
        };
        Some((group, what))
    }
}

pub struct Note {
    pub group: GroupId,
    pub offset: Offset,
    pub at: Timestamp,
    pub what: What,
    /// Of the transaction in which it was written.
    pub producer: Option<i64>,
}

impl Note {
    pub fn members(&self) -> Option<&Change> {
        static UNKNOWN: Change = Change::Classic(None);
        match &self.what {
            What::Members(change) => Some(change),
            What::UnreadableMembers => Some(&UNKNOWN),
            _ => None,
        }
    }
}

pub enum What {
    Commit(TopicPartition, Option<Offset>),
    CommitToFormerTopic(TopicPartition),
    UnreadableCommit,
    UnreadableMembers,
    /// One of a type that is not known, as those of streams groups, comes without a value.
    Members(Box<Change>),
}

/// The end of a producer's transaction.
pub struct Marker {
    pub producer: i64,
    pub offset: Offset,
    /// `None` for an abort.
    pub committed_at: Option<Timestamp>,
}

/// A range of offsets in one partition, and the records of the wanted groups there.
#[derive(Default)]
pub struct Piece {
    pub partition: TopicPartition,
    pub from: Offset,
    pub to: Offset,
    pub next: Offset,
    pub first_at: Option<Timestamp>,
    pub last_at: Option<Timestamp>,
    /// The time of the first record since compaction last left a hole.
    pub whole_since: Option<Timestamp>,
    pub has_hole: bool,
    /// It has records of groups that Kafka would keep in another partition.
    pub has_strangers: bool,
    pub notes: Vec<Note>,
    pub markers: Vec<Marker>,
    pub rebalances: Vec<Rebalance>,
    pub bytes: usize,
}

impl Piece {
    pub fn new(partition: TopicPartition, from: Offset, to: Offset) -> Self {
        Self {
            partition,
            from,
            to,
            next: from,
            ..Self::default()
        }
    }

    pub fn take(&mut self, fetched: Fetched, isolation: Isolation, wanted: &Wanted) {
        let topic = wanted.snapshot.topics.get(&self.partition.topic);
        let (partitions, to) = (topic.map_or(1, |it| it.partitions.len()), self.to);
        self.bytes += fetched.bytes;
        for record in fetched.records.into_iter().filter(|it| it.offset < to) {
            self.skip_to(record.offset);
            self.next += 1;
            let Some(at) = record.timestamp else { continue };
            // A coordinator's clock can step back, and the next one's can be behind.
            let at = self.last_at.map_or(at, |last| last.max(at));
            self.last_at = Some(at);
            self.first_at.get_or_insert(at);
            self.whole_since.get_or_insert(at);
            if record.kind != RecordKind::Data {
                let producer = record.transaction.filter(|_| record.kind.is_marker());
                self.markers.extend(producer.map(|producer| Marker {
                    producer,
                    offset: record.offset,
                    committed_at: (record.kind == RecordKind::CommitMarker).then_some(at),
                }));
            } else if &*self.partition.topic == EVENTS_TOPIC {
                let event = record.value.and_then(|it| events::decode(&it).ok());
                self.rebalances.extend(event);
            } else if let Some(group) = record.key.as_deref().and_then(group_of) {
                self.has_strangers |= partition_of(group, partitions) != self.partition.partition;
                let what = wanted.note(group, &record, isolation);
                (self.notes).extend(what.map(|(group, what)| Note {
                    group,
                    offset: record.offset,
                    at,
                    what,
                    producer: record.transaction,
                }));
            }
        }
        self.notes.shrink_to_fit();
        self.skip_to(fetched.next.min(to));
    }

    fn skip_to(&mut self, offset: Offset) {
        if offset > self.next {
            (self.next, self.whole_since, self.has_hole) = (offset, None, true);
        }
    }
}
