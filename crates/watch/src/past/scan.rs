//! One partition of `__consumer_offsets`, and which parts of it have been read.

use std::collections::HashSet;

use lagtop_common::{
    format::offsets_topic::partition_of,
    model::{Bounds, GroupId, OFFSETS_TOPIC, Offset, Snapshot, Timestamp, TopicPartition},
};

use super::entries::Piece;
use crate::lag::Gap;

/// About what a commit takes, until a partition has shown its own.
const USUAL_RECORD_BYTES: f64 = 70.0;

pub struct Scan {
    pub partition: TopicPartition,
    pub bounds: Bounds,
    /// Those of the wanted groups that Kafka keeps here.
    pub groups: Vec<GroupId>,
    /// Newest first, and never overlapping. The first reaches the log end.
    pub pieces: Vec<Piece>,
    /// Those of its groups that no piece has named yet.
    pub unseen: HashSet<GroupId>,
    /// The bytes that each offset takes, going by the last read.
    pub record_bytes: f64,
    pub failed: Option<Gap>,
}

impl Scan {
    pub fn new(snapshot: &Snapshot, partition: TopicPartition) -> Option<Self> {
        Some(Self {
            bounds: snapshot.bounds(&partition).ok()?,
            partition,
            groups: Vec::new(),
            pieces: Vec::new(),
            unseen: HashSet::new(),
            record_bytes: USUAL_RECORD_BYTES,
            failed: None,
        })
    }

    /// One for each partition whose bounds are known.
    pub fn all(snapshot: &Snapshot, groups: &[GroupId]) -> Vec<Self> {
        let count = (snapshot.topics.get(OFFSETS_TOPIC)).map_or(0, |it| it.partitions.len());
        let scan = |number| Self::new(snapshot, TopicPartition::new(OFFSETS_TOPIC, number));
        let mut scans = Vec::from_iter((0..).take(count).map(scan));
        for id in groups {
            if let Some(Some(scan)) = scans.get_mut(partition_of(id, count) as usize) {
                scan.groups.push(id.clone());
                scan.unseen.insert(id.clone());
            }
        }
        scans.into_iter().flatten().collect()
    }

    fn runs(&self) -> impl Iterator<Item = &[Piece]> {
        self.pieces.chunk_by(|newer, older| newer.from == older.to)
    }

    /// The pieces that reach the log end with nothing unread between them.
    pub fn unbroken(&self) -> &[Piece] {
        self.runs().next().unwrap_or_default()
    }

    pub fn read_from(&self) -> Offset {
        self.unbroken().last().map_or(self.bounds.end, |it| it.from)
    }

    pub fn is_all_read(&self) -> bool {
        self.read_from() <= self.bounds.start
    }

    /// Some brokers, such as Redpanda, place groups by another hash.
    pub fn has_strangers(&self) -> bool {
        self.pieces.iter().any(|piece| piece.has_strangers)
    }

    /// Whether all that was written between two times has been read.
    pub fn covers(&self, from: Timestamp, to: Timestamp) -> bool {
        self.is_all_read()
            || self.runs().any(|run| {
                let mut firsts = run.iter().filter_map(|piece| piece.first_at);
                (run[run.len() - 1].from <= self.bounds.start || firsts.any(|at| at <= from))
                    && (run[0].to >= self.bounds.end || run[0].last_at >= Some(to))
            })
    }

    /// Whether older parts can be added to what it has of the present.
    pub fn is_open(&self) -> bool {
        self.failed.is_none() && !self.pieces.is_empty()
    }

    /// The first part of a range that has not been read, and is not `planned` to be.
    pub fn unread<'a>(
        &'a self,
        mut from: Offset,
        mut to: Offset,
        planned: impl IntoIterator<Item = &'a Piece>,
    ) -> Option<Piece> {
        (from, to) = (from.max(self.bounds.start), to.min(self.bounds.end));
        let mut known = Vec::from_iter(self.pieces.iter().chain(planned));
        known.sort_by_key(|piece| piece.from);
        for known in known {
            match known.from <= from {
                true => from = from.max(known.to),
                false => to = to.min(known.from),
            }
        }
        (from < to).then(|| Piece::new(self.partition.clone(), from, to))
    }

    pub fn add(&mut self, piece: Piece) {
        for note in &piece.notes {
            self.unseen.remove(&note.group);
        }
        let place = self.pieces.partition_point(|newer| newer.from > piece.from);
        self.pieces.insert(place, piece);
    }
}
