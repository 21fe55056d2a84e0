//! Reads `__consumer_offsets`: backwards from its end for as long as is affordable, then in samples.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use super::{
    Ask, Budget,
    entries::{Piece, Wanted, assemble, partition_of},
};
use crate::{
    common::model::{
        Bounds, GroupId, Isolation, OFFSETS_TOPIC, Snapshot, Timestamp, TopicPartition, Unknown,
    },
    watch::{
        cluster::{Cluster, Read},
        lag::{Edge, Gap, GroupPast},
    },
};

/// About what a commit takes, until a partition has shown its own.
const USUAL_RECORD_BYTES: f64 = 100.0;
/// Each step back takes this many times the bytes of the one before.
const STEP_GROWTH: usize = 4;
const FIRST_STEP_BYTES: usize = 32 << 10;
/// Bounds the records that are decoded at once.
const MAX_CALL_BYTES: usize = 4 << 20;
/// With less than this for each partition, a read would be mostly overhead.
const MIN_READ_BYTES: usize = 2 << 10;
/// A sample reaches this far to either side of its time: a little more than Kafka's usual commit interval.
const SAMPLE_REACH: Duration = Duration::from_secs(7);

/// One partition of the offsets topic, and what has been read of it.
struct Scan {
    partition: TopicPartition,
    bounds: Bounds,
    groups: Vec<GroupId>,
    /// Newest first.
    pieces: Vec<Piece>,
    /// Those of its groups that no piece has named yet.
    unseen: HashSet<GroupId>,
    record_bytes: f64,
    failed: Option<Gap>,
}

impl Scan {
    fn read_from(&self) -> i64 {
        self.pieces.last().map_or(self.bounds.end, |it| it.from)
    }

    fn reaches(&self, time: Timestamp) -> bool {
        let mut times = self.pieces.iter().filter_map(|piece| piece.first_at);
        self.read_from() <= self.bounds.start || times.any(|first| first <= time)
    }
}

pub async fn read(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    ask: &Ask,
    budget: &Budget,
) -> BTreeMap<GroupId, GroupPast> {
    let unread = |why| GroupPast {
        edge: Some(Edge {
            at: snapshot.taken_at,
            why,
        }),
        ..GroupPast::default()
    };
    let mut pasts: BTreeMap<_, _> = (ask.groups.iter())
        .map(|id| (id.clone(), unread(Gap::Hidden)))
        .collect();
    let mut scans = scans(snapshot, ask);
    let wanted = Wanted::new(snapshot, &ask.groups);
    let mut samples = [&ask.samples[..], &ask.looks].concat();
    let kept_for_samples = if samples.is_empty() {
        0
    } else {
        budget.bytes() / 2
    };
    let reader = Reader {
        cluster,
        budget,
        wanted,
    };
    reader.go_back(&mut scans, ask, kept_for_samples).await;
    // Those asked for by themselves first, then the newest.
    samples[ask.samples.len()..].sort_by(|a, b| b.cmp(a));
    for time in samples {
        reader.sample(&mut scans, time).await;
    }
    // Some brokers place groups by another hash. Silence in the wrong partition would look like a stall.
    if scans
        .iter()
        .flat_map(|scan| &scan.pieces)
        .any(|it| it.has_strangers)
    {
        return pasts;
    }
    for scan in scans {
        let is_read = scan.bounds.start >= scan.bounds.end || !scan.pieces.is_empty();
        match scan.failed.unwrap_or(Gap::OverBudget) {
            _ if is_read => {
                pasts.extend(assemble(scan.pieces, scan.bounds, &scan.groups, snapshot))
            }
            why => pasts.extend(scan.groups.into_iter().map(|id| (id, unread(why)))),
        }
    }
    pasts
}

fn scans(snapshot: &Snapshot, ask: &Ask) -> Vec<Scan> {
    let Some((name, topic)) = snapshot.topics.get_key_value(OFFSETS_TOPIC) else {
        return Vec::new();
    };
    let mut by_partition = BTreeMap::<_, Vec<_>>::new();
    for id in &ask.groups {
        let number = partition_of(id, topic.partitions.len());
        by_partition.entry(number).or_default().push(id.clone());
    }
    let scan = |(number, groups): (i32, Vec<GroupId>)| {
        Some(Scan {
            partition: TopicPartition::new(name.clone(), number),
            bounds: topic.bounds(number).ok()?,
            unseen: groups.iter().cloned().collect(),
            groups,
            pieces: Vec::new(),
            record_bytes: USUAL_RECORD_BYTES,
            failed: None,
        })
    };
    by_partition.into_iter().filter_map(scan).collect()
}

struct Reader<'a> {
    cluster: &'a dyn Cluster,
    budget: &'a Budget,
    wanted: Wanted<'a>,
}

impl Reader<'_> {
    /// Each step is whole before the next begins, so whatever has been read reaches the present.
    async fn go_back(&self, scans: &mut [Scan], ask: &Ask, kept_bytes: usize) {
        let mut step_bytes = FIRST_STEP_BYTES;
        loop {
            let is_done = |scan: &Scan| {
                scan.reaches(ask.since) || (ask.only_last_write && scan.unseen.is_empty())
            };
            let open = scans
                .iter_mut()
                .filter(|it| it.failed.is_none() && !is_done(it));
            let open: Vec<_> = open.collect();
            let affordable = self.budget.bytes().saturating_sub(kept_bytes) / 2;
            let share = affordable.min(MAX_CALL_BYTES) / open.len().max(1);
            if open.is_empty() || share < MIN_READ_BYTES {
                return;
            }
            let step = |scan: &Scan| {
                let (to, offsets) = (
                    scan.read_from(),
                    share.min(step_bytes) as f64 / scan.record_bytes,
                );
                let from = to.saturating_sub(offsets.ceil() as i64);
                Piece::new(scan.partition.partition, from.max(scan.bounds.start), to)
            };
            self.fill(open.into_iter().map(|scan| (step(scan), scan)).collect())
                .await;
            step_bytes = step_bytes.saturating_mul(STEP_GROWTH);
        }
    }

    async fn sample(&self, scans: &mut [Scan], time: Timestamp) {
        let has_it = |scan: &Scan| {
            let whole = scan.pieces.chunk_by(|newer, older| newer.from == older.to);
            whole.into_iter().any(|pieces| {
                let (newest, oldest) = (&pieces[0], &pieces[pieces.len() - 1]);
                (oldest.from <= scan.bounds.start
                    || oldest.first_at.is_some_and(|at| at <= time - SAMPLE_REACH))
                    && (newest.to >= scan.bounds.end || newest.last_at >= Some(time + SAMPLE_REACH))
            })
        };
        let open = scans
            .iter_mut()
            .filter(|it| it.failed.is_none() && !it.pieces.is_empty() && !has_it(it));
        let open: Vec<_> = open.collect();
        let partitions: Vec<_> = open.iter().map(|scan| scan.partition.clone()).collect();
        if open.is_empty()
            || self.budget.bytes() < MIN_READ_BYTES
            || !self.budget.spend_lookups(open.len() * 2)
        {
            return;
        }
        let find = |time| {
            self.budget
                .in_time(self.cluster.offsets_at(&partitions, time))
        };
        let (Some(Ok(from)), Some(Ok(to))) =
            tokio::join!(find(time - SAMPLE_REACH), find(time + SAMPLE_REACH))
        else {
            return;
        };
        let (mut pieces, mut affordable) = (Vec::new(), self.budget.bytes() as f64);
        for ((scan, from), to) in open.into_iter().zip(from).zip(to) {
            let (Ok(Some((mut from, _))), Ok(to)) = (from, to) else {
                continue;
            };
            // One record further, so that the piece is known to reach that time.
            let mut to = to.map_or(scan.bounds.end, |(offset, _)| offset.saturating_add(1));
            for known in &scan.pieces {
                match known.from <= from {
                    true => from = from.max(known.to),
                    false => to = to.min(known.from),
                }
            }
            affordable -= to.saturating_sub(from).max(0) as f64 * scan.record_bytes;
            if from < to && affordable > 0.0 {
                pieces.push((Piece::new(scan.partition.partition, from, to), scan));
            }
        }
        self.fill(pieces).await;
    }

    /// Reads each piece to its end, and gives it to its scan. A piece with a part missing is dropped.
    async fn fill(&self, mut open: Vec<(Piece, &mut Scan)>) {
        while !open.is_empty() {
            // Past an open transaction, `read_committed` would see nothing.
            let is_stable = |(piece, scan): &(Piece, &mut Scan)| piece.next < scan.bounds.stable;
            let isolation = match open.iter().any(is_stable) {
                true => Isolation::ReadCommitted,
                false => Isolation::ReadUncommitted,
            };
            let due = open
                .iter_mut()
                .filter(|it| is_stable(it) == (isolation == Isolation::ReadCommitted));
            let due: Vec<_> = due.collect();
            let share = self.budget.bytes().min(MAX_CALL_BYTES) / due.len();
            let to_read = |(piece, scan): &(Piece, &mut Scan)| {
                let records = piece.to.abs_diff(piece.next) as usize;
                let expected = (records as f64 * scan.record_bytes) as usize;
                Read {
                    partition: scan.partition.clone(),
                    from: piece.next,
                    max_records: records,
                    max_bytes: expected
                        .saturating_add(expected / 8 + MIN_READ_BYTES)
                        .min(share),
                    whole_batch: true,
                }
            };
            let reads: Vec<_> = due.iter().map(|it| to_read(it)).collect();
            let mut answers = match share < MIN_READ_BYTES {
                true => None,
                false => {
                    self.budget
                        .in_time(self.cluster.read(&reads, isolation))
                        .await
                }
            }
            .and_then(Result::ok)
            .unwrap_or_default()
            .into_iter();
            for (piece, scan) in due {
                match answers.next() {
                    Some(Ok(fetched)) if fetched.next > piece.next => {
                        self.budget.spend_bytes(fetched.bytes);
                        // A compacted stretch takes few bytes for its offsets; the next may be just as sparse.
                        let covered = fetched.next.abs_diff(piece.next) as f64;
                        scan.record_bytes =
                            (fetched.bytes as f64 / covered).max(scan.record_bytes / 16.0);
                        piece.take(fetched, isolation, &self.wanted);
                    }
                    Some(Err(Unknown::Denied(_))) => scan.failed = Some(Gap::Hidden),
                    _ => scan.failed = Some(Gap::OverBudget),
                }
            }
            open.retain(|(_, scan)| scan.failed.is_none());
            for (piece, scan) in open.extract_if(.., |(piece, _)| piece.next >= piece.to) {
                piece.groups().for_each(|id| drop(scan.unseen.remove(id)));
                let place = scan.pieces.partition_point(|newer| newer.from > piece.from);
                scan.pieces.insert(place, piece);
            }
        }
    }
}
