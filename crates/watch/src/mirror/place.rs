//! Where a commit lies in the copy of its log, from a stretch of each. No I/O.
//!
//! A mirror keeps the order, so whatever stands before the first copy of a consumed record was consumed too.
//! Records are told apart by timestamp, key and value. One that stands on both sides of the commit proves
//! nothing, and the place stays before it.

use std::collections::{HashMap, HashSet};

use lagtop_common::model::{Offset, RecordKind, Timestamp};

/// What is kept of a record.
#[derive(Clone, Copy, Debug)]
pub struct Fingerprint {
    pub offset: Offset,
    pub stamp: Timestamp,
    pub hash: u64,
    pub kind: RecordKind,
}

/// All the records from one offset up to another.
#[derive(Clone, Debug, Default)]
pub struct Stretch {
    pub from: Offset,
    pub next: Offset,
    pub records: Vec<Fingerprint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub offset: Offset,
    /// At most so many consumed records come after it. With none, it is exact.
    pub read_twice: u64,
    /// The timestamp of the record there.
    pub stamp: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    NotCopied,
    /// The copy has later records, but not the one at this offset of the source.
    Gone(Offset),
    /// The source has no such record as the one at this offset of the copy.
    Foreign(Offset),
    /// These stretches have too few records in common to tell, as after compaction.
    TooFew,
    /// The record at this offset of the source cannot be looked up.
    NoTimestamp(Offset),
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Consumed,
    Unread,
    Both,
}

/// A stretch of the source around a commit.
#[derive(Clone)]
pub struct Original {
    pub stretch: Stretch,
    pub commit: Offset,
    /// The copy is read from its first record with this stamp or a later one.
    pub since: Timestamp,
    /// How many offsets before the stretch may hold such stamps too.
    pub unseen: u64,
    /// The source has no records after the stretch.
    pub reaches_the_end: bool,
}

pub struct Copy<'a> {
    pub stretch: &'a Stretch,
    pub is_compacted: bool,
    /// Retention has deleted nothing.
    pub starts_at_zero: bool,
}

fn is_data(record: &&Fingerprint) -> bool {
    record.kind == RecordKind::Data
}

impl Original {
    pub fn consumed(&self) -> &[Fingerprint] {
        let records = &self.stretch.records;
        &records[..records.partition_point(|record| record.offset < self.commit)]
    }

    pub fn unread(&self) -> &[Fingerprint] {
        &self.stretch.records[self.consumed().len()..]
    }

    pub fn last_consumed(&self) -> Option<&Fingerprint> {
        self.consumed().iter().rfind(is_data)
    }

    /// How many of these offsets compaction has emptied.
    fn holes(&self, offsets: std::ops::Range<Offset>) -> u64 {
        let records = self.stretch.records.iter();
        let held = records.filter(|record| offsets.contains(&record.offset));
        offsets.end.abs_diff(offsets.start) - held.count() as u64
    }

    /// Aborted records count: by default MirrorMaker copies them as ordinary ones.
    fn sides(&self) -> HashMap<u64, Side> {
        let mut sides = HashMap::new();
        for (records, side) in [
            (self.consumed(), Side::Consumed),
            (self.unread(), Side::Unread),
        ] {
            for record in records.iter().filter(|record| !record.kind.is_marker()) {
                let known = sides.entry(record.hash).or_insert(side);
                if *known != side {
                    *known = Side::Both;
                }
            }
        }
        sides
    }

    /// The place, and whether the copy was read as far as an unread record, so that more of it adds nothing.
    pub fn place_in(&self, copy: &Copy) -> (Result<Place, Miss>, bool) {
        let sides = self.sides();
        let records = copy.stretch.records.iter().filter(is_data);
        let copies =
            Vec::from_iter(records.map(|record| (record, sides.get(&record.hash).copied())));
        let stop = (copies.iter()).position(|(_, side)| *side == Some(Side::Unread));
        let matching = Matching {
            original: self,
            copy,
            copies,
            stop,
        };
        (matching.place(), stop.is_some())
    }
}

struct Matching<'a> {
    original: &'a Original,
    copy: &'a Copy<'a>,
    /// The copy's records, each with its side of the commit if the source's stretch has it.
    copies: Vec<(&'a Fingerprint, Option<Side>)>,
    /// The first of them that is certainly unread.
    stop: Option<usize>,
}

impl Matching<'_> {
    fn place(&self) -> Result<Place, Miss> {
        let original = self.original;
        let anchor = self.anchor()?;
        let is_copied = |last: &Fingerprint| self.copies.iter().any(|(it, _)| it.hash == last.hash);
        let first_known = self.copies.iter().position(|(_, side)| side.is_some());
        let has_arrived = self.stop.is_some() || original.last_consumed().is_none_or(is_copied);
        let floor = anchor.map(|index| index + 1).or(first_known);
        let floor = floor.filter(|_| has_arrived).ok_or(Miss::NotCopied)?;

        // What the source has after the anchor, or after the first record like it.
        let anchor_hash = anchor.map(|index| self.copies[index].0.hash);
        let mut consumed = original.consumed().iter();
        let twin = consumed.find(|record| Some(record.hash) == anchor_hash);
        let after = twin.map_or(original.stretch.from, |record| record.offset + 1);

        let at = self.walk(floor, after);
        self.check_nothing_is_missing(at, anchor.is_some())?;
        let next = self.copies.get(at).map(|(record, _)| record);
        Ok(Place {
            offset: next.map_or(self.copy.stretch.next, |record| record.offset),
            read_twice: self.read_twice(floor, at, after),
            stamp: next.map(|record| record.stamp),
        })
    }

    /// The last of the first copies of consumed records. A mirror that restarts makes second copies.
    fn anchor(&self) -> Result<Option<usize>, Miss> {
        let (original, stretch) = (self.original, &self.original.stretch);
        let may_differ = self.copy.is_compacted
            || original.unseen > 0
            || original.holes(stretch.from..stretch.next) > 0;
        let (mut anchor, mut stranger, mut seen) = (None, None, HashSet::new());
        let before_stop = &self.copies[..self.stop.unwrap_or(self.copies.len())];
        let own = stretch.records.iter().filter(|it| !it.kind.is_marker());
        let (newest, mut may_be_beyond) = (own.map(|it| it.stamp).max(), false);
        for (index, (record, side)) in before_stop.iter().enumerate() {
            let Some(side) = side else {
                may_be_beyond |= !original.reaches_the_end && Some(record.stamp) > newest;
                stranger = stranger.or(anchor.map(|_| record.offset));
                continue;
            };
            // An older record may have a copy before this stretch.
            let is_first = seen.insert(record.hash) && record.stamp >= original.since;
            let passed = stranger.take().filter(|_| !may_differ);
            if is_first && *side == Side::Consumed {
                passed.map_or(Ok(()), |offset| Err(Miss::Foreign(offset)))?;
                // It may be a later twin, whose first the copy has lost.
                if may_be_beyond {
                    return Err(Miss::TooFew);
                }
                anchor = Some(index);
            }
        }
        Ok(anchor)
    }

    /// Goes on from `floor` over consumed records, and over those that the source has compacted away.
    fn walk(&self, floor: usize, after: Offset) -> usize {
        let first_unread = self.original.unread().iter().find(is_data);
        let mut holes = (self.stop.and(first_unread))
            .map_or(0, |record| self.original.holes(after..record.offset));
        let mut at = floor;
        for (index, (_, side)) in self.copies.iter().enumerate().skip(floor) {
            match side {
                Some(Side::Consumed) => at = index + 1,
                Some(_) => return index,
                None if holes > 0 => holes -= 1,
                None => break,
            }
        }
        at
    }

    /// Only compaction may have taken unread records from the copy, since it leaves their successors.
    fn check_nothing_is_missing(&self, at: usize, has_anchor: bool) -> Result<(), Miss> {
        let (original, copy) = (self.original, self.copy);
        let unread = original.unread().iter().filter(is_data);
        if !has_anchor && unread.clone().any(|record| record.stamp < original.since) {
            return Err(Miss::TooFew);
        }
        let Some(stop) = self.stop else {
            return Ok(());
        };
        let present = HashSet::<_>::from_iter(self.copies[at..stop].iter().map(|(it, _)| it.hash));
        let earlier = original.unread().iter();
        let earlier = earlier.take_while(|record| record.hash != self.copies[stop].0.hash);
        let mut missing = (earlier.filter(is_data)).filter(|it| !present.contains(&it.hash));
        match missing.next() {
            Some(_) if copy.is_compacted && (has_anchor || copy.starts_at_zero) => Ok(()),
            Some(record) => Err(Miss::Gone(record.offset)),
            None => Ok(()),
        }
    }

    fn read_twice(&self, floor: usize, at: usize, after: Offset) -> u64 {
        let original = self.original;
        let mut later = self.copies[at..].iter();
        let in_sight = later.rposition(|(_, side)| *side == Some(Side::Consumed));
        let in_sight = in_sight.map_or(0, |index| index as u64 + 1);
        if self.stop == Some(at) {
            return in_sight;
        }
        let mut passed = HashMap::<u64, usize>::new();
        for (record, _) in &self.copies[floor..at] {
            *passed.entry(record.hash).or_default() += 1;
        }
        let mut left = original.holes(after..original.commit);
        for record in original.consumed().iter().filter(|it| it.offset >= after) {
            match passed.get_mut(&record.hash) {
                Some(count @ 1..) => *count -= 1,
                _ => left += u64::from(is_data(&record)),
            }
        }
        in_sight.max(if left > 0 { left + original.unseen } else { 0 })
    }
}
