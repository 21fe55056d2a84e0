//! Turns pieces of `__consumer_offsets` into each group's past. What cannot be decoded is passed over.

use std::{
    collections::{BTreeMap, HashSet},
    ops::RangeInclusive,
};

use super::members;
use crate::{
    common::{
        format::offsets_topic::{Change, Entry},
        model::{
            Bounds, GroupId, Isolation, OFFSETS_TOPIC, Offset, RecordKind, Snapshot, Timestamp,
            TopicPartition,
        },
    },
    watch::{
        cluster::Fetched,
        lag::{Began, Edge, Gap, GroupPast, PastCommit},
    },
};

/// Kafka's choice: the absolute value of Java's hash of the name.
pub fn partition_of(group: &str, partitions: usize) -> i32 {
    let units = group.encode_utf16();
    let hash = units.fold(0_i32, |hash, unit| {
        hash.wrapping_mul(31).wrapping_add(unit.into())
    });
    (hash.checked_abs().unwrap_or(0) as usize % partitions.max(1)) as i32
}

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
        let is_of_another_topic = ids.is_some_and(|(then, now)| then != now);
        let what = What::Commit(
            partition,
            offset.filter(|it| *it >= 0 && !is_of_another_topic),
        );
        Some(Note { group, at, what })
    }
}

struct Note {
    group: GroupId,
    at: Timestamp,
    what: What,
}

enum What {
    Commit(TopicPartition, Option<Offset>),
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
    whole_since: Option<Timestamp>,
    has_hole: bool,
    /// It has records of groups that Kafka would keep in another partition.
    pub has_strangers: bool,
    notes: Vec<Note>,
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
            let key = record.key.filter(|_| record.kind == RecordKind::Data);
            if let Some(Ok(entry)) = key.map(|key| Entry::decode(&key, record.value.as_deref())) {
                self.has_strangers |= partition_of(&entry.group, partitions) != self.partition;
                self.notes.extend(wanted.note(entry, at, isolation));
            }
        }
        self.skip_to(fetched.next.min(to));
    }

    fn skip_to(&mut self, offset: Offset) {
        if offset > self.next {
            (self.next, self.whole_since, self.has_hole) = (offset, None, true);
        }
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.notes.iter().map(|note| &note.group)
    }
}

/// The times for which no record is missing, oldest first. `pieces` are oldest first too.
fn whole_stretches(pieces: &[Piece], now: Timestamp) -> Vec<RangeInclusive<Timestamp>> {
    let adjoining = pieces.chunk_by(|older, newer| older.to == newer.from && !newer.has_hole);
    let mut times: Vec<_> = adjoining
        .map(|run| {
            (
                run.iter().find_map(|it| it.whole_since),
                run[run.len() - 1].last_at,
            )
        })
        .collect();
    if let Some((from, to)) = times.last_mut() {
        (*from, *to) = (from.or(Some(now)), Some(now).max(*to));
    }
    let stretch = |(from, to): (Option<Timestamp>, Option<Timestamp>)| Some(from?..=to?);
    times.into_iter().filter_map(stretch).collect()
}

/// The pasts of the `groups` that one partition holds. `pieces` are newest first, and reach its end.
pub fn assemble(
    mut pieces: Vec<Piece>,
    bounds: Bounds,
    groups: &[GroupId],
    snapshot: &Snapshot,
) -> BTreeMap<GroupId, GroupPast> {
    let now = snapshot.taken_at;
    // Compaction keeps each key's last record, so a group's last write shows through holes, but not through
    // what was not read.
    let unbroken = pieces
        .chunk_by(|newer, older| newer.from == older.to)
        .next()
        .unwrap_or_default();
    let read_from = unbroken.last().map_or(bounds.end, |oldest| oldest.from);
    let read_since = unbroken
        .iter()
        .rev()
        .find_map(|it| it.first_at)
        .unwrap_or(now);
    let has_holes = unbroken.iter().any(|piece| piece.has_hole);
    let is_complete = read_from == 0 && !has_holes;
    pieces.reverse();
    let mut whole = whole_stretches(&pieces, now);
    if is_complete {
        whole = vec![Timestamp::default()..=now];
    }
    let recent = whole.last().map_or(now, |last| *last.start());
    let edge = whole.first().filter(|_| !is_complete).map(|oldest| Edge {
        at: *oldest.start(),
        why: match pieces.iter().any(|piece| piece.has_hole) || read_from <= bounds.start {
            true => Gap::Compacted,
            false => Gap::OverBudget,
        },
    });
    let blank = GroupPast {
        last_write: (read_from > bounds.start).then_some(Began::at_least(read_since)),
        whole,
        edge,
        ..GroupPast::default()
    };
    let mut pasts: BTreeMap<_, _> = groups
        .iter()
        .map(|id| (id.clone(), (blank.clone(), Vec::new())))
        .collect();
    for Note { group, at, what } in pieces.into_iter().flat_map(|piece| piece.notes) {
        let Some((past, changes)) = pasts.get_mut(&group) else {
            continue;
        };
        let is_last_so_far = at >= read_since;
        match what {
            What::Commit(partition, offset) => {
                add_commit(past, partition, PastCommit { at, offset }, is_complete);
                // A deletion may be the broker's own doing.
                if offset.is_none() {
                    continue;
                }
                past.last_commit = Some(at).filter(|_| is_last_so_far);
            }
            What::Members(change) => changes.extend((at >= recent).then_some((at, *change))),
        }
        if is_last_so_far {
            past.last_write = Some(Began::exactly(at));
        }
    }
    let finish = |(id, (mut past, changes)): (GroupId, (GroupPast, Vec<_>))| {
        let group = snapshot.group(&id);
        past.generations = members::generations(changes, group, snapshot);
        // A group that left no trace in a partition that was read whole is kept somewhere else.
        (past.last_write.is_some() || group.is_none_or(|it| it.commits.is_empty()))
            .then_some((id, past))
    };
    pasts.into_iter().filter_map(finish).collect()
}

fn add_commit(
    past: &mut GroupPast,
    partition: TopicPartition,
    commit: PastCommit,
    is_complete: bool,
) {
    let last = past.commits_of(&partition).last().copied();
    if last.is_some_and(|last| last.offset == commit.offset && past.is_whole(last.at, commit.at)) {
        return;
    }
    let commits = past.commits.entry(partition).or_default();
    if is_complete && last.is_none() {
        let (at, offset) = (Timestamp::default(), None);
        commits.push(PastCommit { at, offset });
    }
    commits.push(commit);
}
