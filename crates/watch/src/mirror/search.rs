//! Reads the stretches that [`place`](super::place) compares: the source around each commit, and the copy from
//! the same timestamp on. It needs none of the mirror's own topics.
//!
//! Each round asks for all partitions at once, and for four times as much as the one before.

use std::{
    hash::{BuildHasher, RandomState},
    ops::Range,
    time::Duration,
};

use lagtop_client::cluster::{Cluster, ClusterError, NewRecord, Read, ReadBudget};
use lagtop_common::model::{
    Bounds, Isolation, Offset, RecordKind, Timestamp, TopicPartition, human::exact,
};

use super::{
    place::{Copy, Fingerprint, Miss, Original, Place, Stretch},
    tail::{advanced, unreadable},
};

/// How many offsets on each side of a commit are compared. Aborted and compacted records need the later ones.
const WIDTHS: [Offset; 4] = [8, 256, 16_384, 1 << 20];
/// For one search, on both clusters together. Each takes 32 bytes.
const MAX_RECORDS: usize = 5_000_000;
/// How many records of a partition are searched for identical ones, before the commit and after it.
const MAX_TWIN_RECORDS: usize = 100_000;
/// Those after the commit are searched until the stamps have gone on by this much.
const TWIN_SPAN: Duration = Duration::from_secs(1);
/// So many records in a row that are later than all of the source's stretch end the search in the copy.
const LATER_RECORDS: usize = 64;
const FIRST_READ_RECORDS: usize = 256;
const FIRST_READ_BYTES: usize = 32 << 10;
/// Half of what the answers to one call may hold.
const ROUND_BYTES: usize = 32 << 20;

/// A commit within the source's log, and the partition that holds the copy.
pub struct Wanted {
    pub commit: Offset,
    pub source: (TopicPartition, Bounds),
    pub target: (TopicPartition, Bounds),
    pub is_compacted: bool,
}

/// For each, in order: where a consumer of the copy goes on without missing a record.
pub async fn find_places(
    source: &dyn Cluster,
    target: &dyn Cluster,
    wanted: &[Wanted],
) -> Result<Vec<Result<Place, Miss>>, ClusterError> {
    let mut search = Search {
        source,
        target,
        hasher: RandomState::new(),
        records_left: MAX_RECORDS,
        twin_records: (MAX_RECORDS / 8 / wanted.len().max(1)).min(MAX_TWIN_RECORDS),
    };
    let mut places = vec![Err(Miss::TooFew); wanted.len()];
    for width in WIDTHS {
        let open = (wanted.iter().zip(&mut places)).filter(|(_, it)| **it == Err(Miss::TooFew));
        let (wanted, places): (Vec<_>, Vec<_>) = open.unzip();
        for (place, found) in places
            .into_iter()
            .zip(search.attempt(&wanted, width).await?)
        {
            *place = found;
        }
    }
    // A read_uncommitted group can be past the start of an open transaction, where nothing is compared.
    for (place, wanted) in places.iter_mut().zip(wanted) {
        if let Ok(place) = place {
            place.read_twice += wanted.commit.abs_diff(wanted.stable_commit());
        }
    }
    Ok(places)
}

impl Wanted {
    fn stable_commit(&self) -> Offset {
        self.commit.min(self.source.1.stable)
    }

    /// The stretch with the time to look up; or the answer, if the copy need not be read.
    fn original(&self, stretch: Stretch, width: Offset) -> Result<Original, Result<Place, Miss>> {
        let (commit, source, target) = (self.stable_commit(), self.source.1, self.target.1);
        let mut original = Original {
            reaches_the_end: stretch.next >= source.stable,
            stretch,
            commit,
            since: Timestamp::default(),
            unseen: 0,
        };
        let stamped = |records: &[Fingerprint]| {
            let records = records.iter().filter(|it| it.kind == RecordKind::Data);
            let mut stamps = Vec::from_iter(records.map(|record| (record.stamp, record.offset)));
            stamps.sort();
            stamps
        };
        let consumed = stamped(original.consumed());
        let all = stamped(&original.stretch.records);
        if consumed.is_empty() && original.stretch.from > source.start {
            return Err(Err(Miss::TooFew));
        }
        if all.is_empty() || (commit == 0 && target.start == 0) {
            return Err(Ok(Place {
                offset: target.start,
                read_twice: commit.min(target.end - target.start).unsigned_abs(),
                stamp: None,
            }));
        }
        // One stray stamp must not send the search hours back, so the first attempt takes the median.
        let median = consumed
            .get(consumed.len() / 2)
            .filter(|_| width == WIDTHS[0]);
        let &(since, offset) = median.unwrap_or(&all[0]);
        if since == NewRecord::NO_TIME {
            return Err(Err(Miss::NoTimestamp(offset)));
        }
        original.since = since;
        Ok(original)
    }

    /// The answer from so much of the copy, and whether more of it would add nothing.
    fn judge(&self, original: &Original, stretch: &Stretch) -> (Result<Place, Miss>, bool) {
        let (place, is_final) = original.place_in(&Copy {
            stretch,
            is_compacted: self.is_compacted,
            starts_at_zero: self.target.1.start == 0,
        });
        let stamps = |stretch: &Stretch, count| {
            let records = stretch.records.iter().filter(|it| !it.kind.is_marker());
            Vec::from_iter(records.rev().take(count).map(|record| record.stamp))
        };
        let newest = stamps(&original.stretch, usize::MAX).into_iter().max();
        let is_past = stamps(stretch, LATER_RECORDS).into_iter().min() > newest;
        let needed = original.last_consumed().or(original.unread().first());
        let place = match (place, needed) {
            (Err(Miss::NotCopied), _) if is_past && self.is_compacted => Err(Miss::TooFew),
            (Err(Miss::NotCopied), Some(record)) if is_past => Err(Miss::Gone(record.offset)),
            (place, _) => place,
        };
        (place, is_final || is_past)
    }
}

struct Search<'a> {
    source: &'a dyn Cluster,
    target: &'a dyn Cluster,
    /// Keyed by chance, so that no producer can make two records collide.
    hasher: RandomState,
    records_left: usize,
    twin_records: usize,
}

impl Search<'_> {
    async fn attempt(
        &mut self,
        wanted: &[&Wanted],
        width: Offset,
    ) -> Result<Vec<Result<Place, Miss>>, ClusterError> {
        let around = wanted.iter().map(|wanted| {
            let (partition, log) = &wanted.source;
            let from = (wanted.stable_commit() - width).max(log.start);
            (partition, from..log.stable)
        });
        let twin_records = self.twin_records;
        let is_enough = |index: usize, stretch: &Stretch| {
            let commit = wanted[index].stable_commit();
            let records = stretch.records.iter().filter(|it| !it.kind.is_marker());
            let (consumed, unread): (Vec<&Fingerprint>, Vec<_>) =
                records.partition(|record| record.offset < commit);
            let is_later = (consumed.last().or(unread.first()).zip(unread.last()))
                .is_none_or(|(last, latest)| latest.stamp > last.stamp + TWIN_SPAN);
            unread.len() as Offset >= width && (is_later || unread.len() >= twin_records)
        };
        let stretches = self.read(self.source, around.collect(), is_enough).await?;
        let mut answers = vec![Err(Miss::NotCopied); wanted.len()];
        let mut open = Vec::new();
        for ((wanted, stretch), answer) in wanted.iter().zip(stretches).zip(&mut answers) {
            match wanted.original(stretch, width) {
                Ok(original) => open.push((*wanted, original, answer)),
                Err(known) => *answer = known,
            }
        }

        let times = |log: fn(&Wanted) -> &(TopicPartition, Bounds)| {
            Vec::from_iter(open.iter().map(|(it, at, _)| (log(it).0.clone(), at.since)))
        };
        let (in_source, in_target) = (times(|it| &it.source), times(|it| &it.target));
        let (in_source, in_target) = tokio::try_join!(
            first_offsets(self.source, &in_source),
            first_offsets(self.target, &in_target)
        )?;

        let mut earlier = Vec::new();
        for ((wanted, original, _), first) in open.iter_mut().zip(in_source) {
            let end = original.stretch.from;
            let from = first.min(end).max(end - twin_records as Offset);
            original.unseen = from.abs_diff(first.min(from));
            earlier.push((&wanted.source.0, from..end));
        }
        let earlier = self.read(self.source, earlier, |_, _| false).await?;
        for ((_, original, _), earlier) in open.iter_mut().zip(earlier) {
            original.stretch.from = earlier.from;
            original.stretch.records.splice(..0, earlier.records);
        }

        let copies = open.iter().zip(in_target).map(|((wanted, ..), first)| {
            let (partition, log) = &wanted.target;
            (partition, first.min(log.stable)..log.stable)
        });
        let is_enough = |index: usize, copy: &Stretch| open[index].0.judge(&open[index].1, copy).1;
        let copies = self.read(self.target, copies.collect(), is_enough).await?;
        for ((wanted, original, answer), copy) in open.into_iter().zip(copies) {
            *answer = match wanted.judge(&original, &copy).0 {
                // The median stamp may have left out what was needed.
                Err(Miss::Gone(_)) if width == WIDTHS[0] => Err(Miss::TooFew),
                Err(Miss::NotCopied) if width == WIDTHS[0] && wanted.is_compacted => {
                    Err(Miss::TooFew)
                }
                place => place,
            };
        }
        Ok(answers)
    }

    /// Reads each range from its start, to its end or until it `is_enough`.
    async fn read(
        &mut self,
        cluster: &dyn Cluster,
        ranges: Vec<(&TopicPartition, Range<Offset>)>,
        is_enough: impl Fn(usize, &Stretch) -> bool,
    ) -> Result<Vec<Stretch>, ClusterError> {
        let mut stretches = Vec::from_iter(ranges.iter().map(|(_, range)| Stretch {
            from: range.start,
            next: range.start,
            records: Vec::new(),
        }));
        let mut open = Vec::from_iter((0..ranges.len()).filter(|at| !ranges[*at].1.is_empty()));
        let mut scale = 1;
        while !open.is_empty() {
            let reads = Vec::from_iter(open.iter().map(|&index| Read {
                partition: ranges[index].0.clone(),
                from: stretches[index].next,
                max_records: FIRST_READ_RECORDS * scale,
                max_bytes: (FIRST_READ_BYTES * scale).min(ROUND_BYTES / open.len()),
                whole_batch: true,
                with_contents: true,
            }));
            let answers = cluster.read(&reads, Isolation::ReadCommitted).await?;
            for (&index, answer) in open.iter().zip(answers) {
                let ((partition, range), stretch) = (&ranges[index], &mut stretches[index]);
                let fetched = match answer {
                    Err(why) if ReadBudget::is_cause_of(&why) => continue,
                    answer => advanced(answer, partition, stretch.next)?,
                };
                let left = self.records_left.checked_sub(fetched.records.len());
                self.records_left = left.ok_or_else(|| too_far(partition))?;
                let within = fetched.records.iter().filter(|it| it.offset < range.end);
                stretch.records.extend(within.map(|record| Fingerprint {
                    offset: record.offset,
                    stamp: record.timestamp.unwrap_or(NewRecord::NO_TIME),
                    hash: (self.hasher).hash_one((record.timestamp, &record.key, &record.value)),
                    kind: record.kind,
                }));
                stretch.next = fetched.next.min(range.end);
            }
            open.retain(|&at| {
                stretches[at].next < ranges[at].1.end && !is_enough(at, &stretches[at])
            });
            scale = (scale * 4).min(256);
        }
        Ok(stretches)
    }
}

/// For each, the first offset with that stamp or a later one. Where there is none, it lies past any log.
async fn first_offsets(
    cluster: &dyn Cluster,
    times: &[(TopicPartition, Timestamp)],
) -> Result<Vec<Offset>, ClusterError> {
    if times.is_empty() {
        return Ok(Vec::new());
    }
    let answers = cluster.offsets_at_each(times).await?;
    let offsets = (times.iter().zip(answers)).map(|((partition, _), answer)| match answer {
        Ok(found) => Ok(found.map_or(Offset::MAX, |(offset, _)| offset)),
        Err(why) => Err(unreadable(partition, &why)),
    });
    offsets.collect()
}

fn too_far(partition: &TopicPartition) -> ClusterError {
    ClusterError::settings(format!(
        "gave up at {partition} after comparing {} records, as happens where timestamps are far out of order; \
         move fewer partitions at a time, or reset to a time",
        exact(MAX_RECORDS as u64)
    ))
}
