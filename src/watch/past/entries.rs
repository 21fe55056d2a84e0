//! Pieces of `__consumer_offsets`, and what they say of the wanted groups. What cannot be decoded is passed over.

use std::collections::HashSet;

use crate::{
    common::{
        format::offsets_topic::{Change, Entry, partition_of},
        model::{
            GroupId, Isolation, OFFSETS_TOPIC, Offset, RecordKind, Snapshot, Timestamp,
            TopicPartition,
        },
    },
    watch::cluster::Fetched,
};

/// The groups whose records are kept.
pub struct Wanted<'a> {
    snapshot: &'a Snapshot,
    groups: HashSet<&'a GroupId>,
}

impl<'a> Wanted<'a> {
    pub fn new(snapshot: &'a Snapshot, groups: &'a [GroupId]) -> Self {
        let groups = groups.iter().collect();
        Self { snapshot, groups }
    }

    /// Names are shared with the snapshot, since there can be a great many notes.
    fn note(&self, entry: Entry, at: Timestamp, isolation: Isolation) -> Option<Note> {
        let group = (*self.groups.get(&entry.group)?).clone();
        let Change::Offset(partition, value) = entry.change else {
            let what = What::Members(Box::new(entry.change));
            return Some(Note { group, at, what });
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
        Some(Note { group, at, what })
    }

    /// A commit whose value cannot be read must not pass for silence.
    fn note_unreadable(&self, key: &[u8], at: Timestamp) -> Option<Note> {
        let Entry { group, change } = Entry::decode(key, None).ok()?;
        let (group, what) = ((*self.groups.get(&group)?).clone(), What::UnreadableCommit);
        matches!(change, Change::Offset(..)).then_some(Note { group, at, what })
    }
}

pub struct Note {
    pub group: GroupId,
    pub at: Timestamp,
    pub what: What,
}

pub enum What {
    Commit(TopicPartition, Option<Offset>),
    CommitToFormerTopic(TopicPartition),
    UnreadableCommit,
    Members(Box<Change>),
}

/// A range of offsets in one partition, and the records of the wanted groups there.
pub struct Piece {
    partition: i32,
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
}

impl Piece {
    pub fn new(partition: i32, from: Offset, to: Offset) -> Self {
        Self {
            partition,
            from,
            to,
            next: from,
            first_at: None,
            last_at: None,
            whole_since: None,
            has_hole: false,
            has_strangers: false,
            notes: Vec::new(),
        }
    }

    pub fn take(&mut self, fetched: Fetched, isolation: Isolation, wanted: &Wanted) {
        let topic = wanted.snapshot.topics.get(OFFSETS_TOPIC);
        let (partitions, to) = (topic.map_or(1, |it| it.partitions.len()), self.to);
        for record in fetched.records.into_iter().filter(|it| it.offset < to) {
            self.skip_to(record.offset);
            self.next += 1;
            let Some(at) = record.timestamp else { continue };
            // A coordinator's clock can step back, and the next one's can be behind.
            let at = self.last_at.map_or(at, |last| last.max(at));
            self.last_at = Some(at);
            self.first_at.get_or_insert(at);
            self.whole_since.get_or_insert(at);
            let Some(key) = record.key.filter(|_| record.kind == RecordKind::Data) else {
                continue;
            };
            let Ok(entry) = Entry::decode(&key, record.value.as_deref()) else {
                self.notes.extend(wanted.note_unreadable(&key, at));
                continue;
            };
            self.has_strangers |= partition_of(&entry.group, partitions) != self.partition;
            self.notes.extend(wanted.note(entry, at, isolation));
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
