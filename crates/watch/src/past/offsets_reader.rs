//! The one reader of `__consumer_offsets`: backwards from its end for as long as is affordable, then in
//! samples; or onwards from where a follower left off.

use std::{collections::BTreeMap, time::Duration};

use lagtop_client::cluster::{Cluster, Fetched, Read, Scope, offsets_at_locally, read_locally};
use lagtop_common::model::{
    GroupId, Isolation, OFFSETS_TOPIC, Offset, Snapshot, Timestamp, Unknown,
};

pub use super::entries::{Note, Piece, What};
use super::{Ask, Budget, assemble::assemble, entries::Wanted, scan::Scan};
use crate::lag::{Edge, Gap, GroupPast};

/// Each step back takes this many times the bytes of the one before.
const STEP_GROWTH: usize = 16;
/// A step is not worth its round trip if an earlier one was this many times as large.
const STEP_SHRINKAGE: usize = 4;
const FIRST_STEP_BYTES: usize = 32 << 10;
/// Bounds the records that are decoded at once.
const MAX_CALL_BYTES: usize = 4 << 20;
/// With less than this for each partition, a read would be mostly overhead.
const MIN_READ_BYTES: usize = 2 << 10;
/// A sample reaches this far to either side of its time: a little more than Kafka's usual commit interval.
const SAMPLE_REACH: Duration = Duration::from_secs(7);
const FOREVER: Timestamp = Timestamp(i64::MAX);
/// Samples share their round trips, in waves. The first shows what a sample costs, and each is so many times the last.
const WAVE_GROWTH: usize = 8;
/// A batch comes whole, whatever its size, so the first few show how many the budget covers.
const FIRST_STAMPS: usize = 8;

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
    let mut scans = Scan::all(snapshot, &ask.groups);
    scans.retain(|scan| !scan.groups.is_empty());
    let reader = Reader::new(cluster, budget, Wanted::new(snapshot, Some(&ask.groups)));
    let mut samples = [&ask.samples[..], &ask.looks].concat();
    let kept_for_samples = match samples.is_empty() && ask.undated.is_empty() {
        true => 0,
        false => budget.bytes() / 2,
    };
    let is_done = |scan: &Scan| {
        scan.covers(ask.since, FOREVER)
            || (ask.only_last_write
                && scan.unseen.is_empty()
                && ask
                    .at_least_since
                    .is_none_or(|since| scan.covers(since, Timestamp(i64::MAX))))
    };
    reader.go_back(&mut scans, is_done, kept_for_samples).await;
    reader.sample_undated(&mut scans, snapshot, ask).await;
    if ask.only_last_write {
        reader.read_compacted(&mut scans).await;
    }
    // Those asked for by themselves first, then the newest.
    samples[ask.samples.len()..].sort_by(|a, b| b.cmp(a));
    reader.sample(&mut scans, |_| &samples).await;
    // Silence in the wrong partition would look like a stall.
    if scans.iter().any(Scan::has_strangers) {
        return pasts;
    }
    for scan in scans {
        let is_read = scan.bounds.start >= scan.bounds.end || !scan.pieces.is_empty();
        match scan.failed.unwrap_or(Gap::OverBudget) {
            _ if is_read => pasts.extend(assemble(scan, snapshot)),
            why => pasts.extend(scan.groups.into_iter().map(|id| (id, unread(why)))),
        }
    }
    pasts
}

/// One group's records, oldest first: back to `since` or to one that `is_enough`, and those `around` a time.
/// With them comes the reason if some may be missing.
pub async fn search(
    cluster: &dyn Cluster,
    group: &GroupId,
    (since, around): (Timestamp, Option<Timestamp>),
    is_enough: impl Fn(&Note) -> bool,
    budget: &Budget,
) -> (Vec<Note>, Option<Gap>) {
    let scope = Scope::of(vec![group.clone()], vec![OFFSETS_TOPIC.into()]);
    let Some(Ok(snapshot)) = budget.in_time(cluster.snapshot(&scope)).await else {
        return (Vec::new(), Some(Gap::Hidden));
    };
    let groups = std::slice::from_ref(group);
    let reader = Reader::new(cluster, budget, Wanted::new(&snapshot, Some(groups)));
    // A glance at the end of every partition shows whether groups lie where Kafka would put them.
    let mut scans = Scan::all(&snapshot, groups);
    (scans.iter_mut()).for_each(|scan| scan.unseen = [group.clone()].into());
    let kept = (budget.bytes()).saturating_sub(scans.len() * MIN_READ_BYTES * 2);
    let has_end = |scan: &Scan| !scan.pieces.is_empty() || scan.is_all_read();
    reader.go_back(&mut scans, has_end, kept).await;
    if scans.iter().any(|scan| scan.unseen.is_empty()) {
        scans.retain(|scan| scan.unseen.is_empty());
    } else if !scans.iter().any(Scan::has_strangers) {
        scans.retain(|scan| !scan.groups.is_empty());
    }
    let is_done = |scan: &Scan| {
        let mut notes = scan.pieces.iter().flat_map(|piece| &piece.notes);
        scan.covers(since, FOREVER) || notes.any(&is_enough)
    };
    reader.go_back(&mut scans, is_done, 0).await;
    let home = scans.iter().position(|scan| scan.unseen.is_empty());
    let gap = |scan: &Scan| (!is_done(scan)).then(|| scan.failed.unwrap_or(Gap::OverBudget));
    let gap = match home {
        Some(home) => gap(&scans[home]),
        // A group that has left no trace at all is kept somewhere else.
        None if scans.iter().all(Scan::is_all_read) => Some(Gap::Hidden),
        None => scans.iter().find_map(gap),
    };
    reader.sample(&mut scans, |_| around.as_slice()).await;
    let pieces = scans.into_iter().flat_map(|it| it.pieces.into_iter().rev());
    (pieces.flat_map(|piece| piece.notes).collect(), gap)
}

/// Reads as far into each piece as the budget goes, for every group. The `snapshot` holds only their topic.
pub async fn read_on(
    cluster: &dyn Cluster,
    snapshot: &Snapshot,
    pieces: Vec<Piece>,
    budget: &Budget,
) -> (Vec<Piece>, Vec<Gap>) {
    let scan = |piece: &Piece| Scan::new(snapshot, piece.partition.clone());
    let mut scans = Vec::from_iter(pieces.iter().filter_map(scan));
    // A generous guess saves a second request.
    scans.iter_mut().for_each(|scan| scan.record_bytes *= 16.0);
    let reader = Reader::new(cluster, budget, Wanted::new(snapshot, None));
    let open = pieces.into_iter().zip(0..scans.len()).collect();
    let mut pieces = reader.fill(&mut scans, open).await;
    pieces.extend(scans.iter_mut().filter_map(|scan| scan.pieces.pop()));
    (pieces, scans.iter().filter_map(|it| it.failed).collect())
}

/// A piece that is being read, and the index of its scan.
type Open = (Piece, usize);

struct Reader<'a> {
    cluster: &'a dyn Cluster,
    budget: &'a Budget,
    wanted: Wanted<'a>,
}

impl<'a> Reader<'a> {
    fn new(cluster: &'a dyn Cluster, budget: &'a Budget, wanted: Wanted<'a>) -> Self {
        Self {
            cluster,
            budget,
            wanted,
        }
    }

    /// Each step is whole before the next begins, so whatever has been read reaches the present.
    async fn go_back(&self, scans: &mut [Scan], is_done: impl Fn(&Scan) -> bool, kept: usize) {
        let (mut step_bytes, mut largest) = (FIRST_STEP_BYTES, 0);
        loop {
            let is_open = |it: &usize| scans[*it].failed.is_none() && !is_done(&scans[*it]);
            let open = Vec::from_iter((0..scans.len()).filter(is_open));
            // A step may turn out larger than was thought.
            let affordable = self.budget.bytes().saturating_sub(kept) / 3 * 2;
            let share =
                affordable.min(MAX_CALL_BYTES.max(open.len() * MIN_READ_BYTES)) / open.len().max(1);
            if open.is_empty() || share < MIN_READ_BYTES.max(largest / STEP_SHRINKAGE) {
                return;
            }
            largest = share.min(step_bytes).max(largest);
            let step = |scan: &Scan| {
                let (to, offsets) = (
                    scan.read_from(),
                    share.min(step_bytes) as f64 / scan.record_bytes,
                );
                let from = to.saturating_sub(offsets.ceil() as i64);
                let from = from.clamp(scan.bounds.start, to - 1);
                Piece::new(scan.partition.clone(), from, to)
            };
            let steps = open.into_iter().map(|it| (step(&scans[it]), it)).collect();
            self.fill(scans, steps).await;
            step_bytes = step_bytes.saturating_mul(STEP_GROWTH);
        }
    }

    /// A consumer that kept up stopped within a commit of the time when its first unread record came.
    async fn sample_undated(&self, scans: &mut [Scan], snapshot: &Snapshot, ask: &Ask) {
        let mut wanted = Vec::new();
        for (id, partition) in &ask.undated {
            let Some(scan) = scans
                .iter()
                .find(|it| it.is_open() && it.groups.contains(id))
            else {
                continue;
            };
            let is_dated = scan.is_all_read() || (ask.only_last_write && !scan.unseen.contains(id));
            let commit = snapshot.group(id).and_then(|it| it.commit(partition));
            let to_read = |from| Read {
                partition: partition.clone(),
                from,
                max_records: 1,
                max_bytes: 1,
                whole_batch: true,
                with_contents: false,
            };
            let read = commit.filter(|_| !is_dated).map(|it| to_read(it.offset));
            wanted.extend(read.map(|read| (scan.partition.partition, read)));
        }
        let mut times = BTreeMap::<_, Vec<_>>::new();
        let kept_bytes = self.budget.bytes() / 2;
        let mut count = FIRST_STAMPS;
        while !wanted.is_empty() && self.budget.bytes() > kept_bytes {
            let (numbers, reads): (Vec<_>, Vec<_>) =
                wanted.drain(..count.min(wanted.len())).unzip();
            let answers = self.fetch(&reads, Isolation::ReadUncommitted).await;
            let largest = answers.iter().flatten().map(|it| it.bytes).max();
            let affordable = self.budget.bytes().saturating_sub(kept_bytes)
                / largest.unwrap_or(usize::MAX).max(MIN_READ_BYTES);
            count = affordable.max(FIRST_STAMPS);
            for (number, answer) in numbers.into_iter().zip(answers) {
                let stamp = answer.ok().and_then(|it| it.records.first()?.timestamp);
                // The commits before its last show a running group's habit.
                let before = stamp
                    .filter(|_| !ask.only_last_write)
                    .map(|at| at - SAMPLE_REACH * 2);
                (times.entry(number).or_default()).extend(stamp.into_iter().chain(before));
            }
        }
        let times_of = |scan: &Scan| {
            times
                .get(&scan.partition.partition)
                .map_or(&[][..], Vec::as_slice)
        };
        self.sample(scans, times_of).await;
    }

    /// Reads from the log start for as long as it has been compacted. That part is small, and holds the
    /// last words of the groups that stopped long ago.
    async fn read_compacted(&self, scans: &mut [Scan]) {
        let mut open: Vec<_> = scans.iter_mut().filter(|it| it.is_open()).collect();
        let mut step_bytes = FIRST_STEP_BYTES;
        loop {
            let rest = |scan: &Scan| scan.unread(0, Offset::MAX, []);
            open.retain(|scan| !scan.unseen.is_empty() && rest(scan).is_some());
            let share = self.budget.bytes().min(MAX_CALL_BYTES) / open.len().max(1);
            if open.is_empty() || share < MIN_READ_BYTES {
                return;
            }
            let pieces: Vec<_> = open.iter().filter_map(|scan| rest(scan)).collect();
            let to_read = |piece| next_read(piece, share.min(step_bytes));
            let reads: Vec<_> = pieces.iter().map(to_read).collect();
            let answers = self.fetch(&reads, Isolation::ReadCommitted).await;
            let asked = std::mem::take(&mut open).into_iter().zip(pieces);
            for ((scan, mut piece), answer) in asked.zip(answers) {
                let Some(fetched) = answer.ok().filter(|it| it.next > piece.from) else {
                    continue;
                };
                piece.take(fetched, Isolation::ReadCommitted, &self.wanted);
                piece.to = piece.next;
                let is_compacted = piece.has_hole;
                scan.add(piece);
                open.extend(is_compacted.then_some(scan));
            }
            step_bytes = step_bytes.saturating_mul(STEP_GROWTH);
        }
    }

    /// Reads what each partition took around its times, which have the most wanted first.
    async fn sample<'t>(&self, scans: &mut [Scan], times_of: impl Fn(&Scan) -> &'t [Timestamp]) {
        let times = Vec::from_iter(scans.iter().map(times_of));
        let longest = times.iter().map(|it| it.len()).max().unwrap_or(0);
        let mut turns = 0..1;
        while turns.start < longest && self.budget.bytes() >= MIN_READ_BYTES {
            let mut wave = Vec::new();
            for turn in turns.start..turns.end.min(longest) {
                let reach = |(index, scan): (usize, &Scan)| {
                    let time = *times[index].get(turn).filter(|_| scan.is_open())?;
                    let (from, to) = (time - SAMPLE_REACH, time + SAMPLE_REACH);
                    (!scan.covers(from, to)).then_some((index, [from, to]))
                };
                let due = Vec::from_iter(scans.iter().enumerate().filter_map(reach));
                if self.budget.spend_lookups(due.len() * 2) {
                    wave.extend(due);
                }
            }
            let pieces = self.locate(scans, wave).await;
            self.fill(scans, pieces).await;
            turns = turns.end..turns.end + turns.len() * WAVE_GROWTH;
        }
    }

    /// The unread pieces between each two times of a scan, as many as the budget covers.
    async fn locate(&self, scans: &[Scan], wave: Vec<(usize, [Timestamp; 2])>) -> Vec<Open> {
        let places = |(scan, reach): &(usize, [Timestamp; 2])| {
            reach.map(|time| (scans[*scan].partition.clone(), time))
        };
        let places = Vec::from_iter(wave.iter().flat_map(places));
        if places.is_empty() {
            return Vec::new();
        }
        let answers = self
            .budget
            .in_time(offsets_at_locally(self.cluster, places));
        let answers = answers.await.and_then(Result::ok).unwrap_or_default();
        let (mut pieces, mut affordable) = (Vec::<Open>::new(), self.budget.bytes());
        for ((index, _), answers) in wave.into_iter().zip(answers.chunks(2)) {
            let [Ok(Some((from, _))), Ok(to)] = answers else {
                continue;
            };
            // One record further each way, so that the piece is known to reach those times.
            let to = to.map_or(Offset::MAX, |(offset, _)| offset.saturating_add(1));
            let planned = pieces.iter().filter(|it| it.1 == index).map(|it| &it.0);
            if let Some(piece) = scans[index].unread(from.saturating_sub(1), to, planned)
                && let Some(left) = affordable.checked_sub(bytes_for(&piece, &scans[index]))
            {
                affordable = left;
                pieces.push((piece, index));
            }
        }
        pieces
    }

    /// Reads each piece to its end, and gives it to its scan. Returns those that it could not finish.
    async fn fill(&self, scans: &mut [Scan], mut open: Vec<Open>) -> Vec<Piece> {
        let mut unfinished = Vec::new();
        while !open.is_empty() {
            // Past an open transaction, `read_committed` would see nothing.
            let is_stable = |(piece, scan): &Open| piece.next < scans[*scan].bounds.stable;
            let isolation = match open.iter().any(is_stable) {
                true => Isolation::ReadCommitted,
                false => Isolation::ReadUncommitted,
            };
            let due = open
                .iter_mut()
                .filter(|it| is_stable(it) == (isolation == Isolation::ReadCommitted));
            let due: Vec<_> = due.collect();
            let share = (self.budget.bytes() / due.len())
                .min(MIN_READ_BYTES.max(MAX_CALL_BYTES * 2 / due.len()));
            if share < MIN_READ_BYTES {
                break;
            }
            let to_read =
                |(piece, scan): &Open| next_read(piece, bytes_for(piece, &scans[*scan]).min(share));
            let reads: Vec<_> = due.iter().map(|it| to_read(it)).collect();
            let mut answers = self.fetch(&reads, isolation).await.into_iter();
            for (piece, scan) in due {
                let scan = &mut scans[*scan];
                match answers.next() {
                    Some(Ok(fetched)) if fetched.next > piece.next => {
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
            let failed = open.extract_if(.., |(piece, scan)| {
                scans[*scan].failed.is_some() && piece.next < piece.to
            });
            unfinished.extend(failed.map(|(piece, _)| piece));
            for (piece, scan) in open.extract_if(.., |(piece, _)| piece.next >= piece.to) {
                scans[scan].add(piece);
            }
        }
        unfinished.extend(open.into_iter().map(|(piece, _)| piece));
        unfinished
    }

    /// No answers at all if the call fails, or the time runs out.
    async fn fetch(&self, reads: &[Read], isolation: Isolation) -> Vec<Result<Fetched, Unknown>> {
        let answers = self
            .budget
            .in_time(read_locally(self.cluster, reads, isolation));
        let answers = answers.await.and_then(Result::ok).unwrap_or_default();
        (self.budget).spend_bytes(answers.iter().flatten().map(|it| it.bytes).sum());
        answers
    }
}

/// What the rest of a piece should take, with some room.
fn bytes_for(piece: &Piece, scan: &Scan) -> usize {
    let expected = (piece.to.abs_diff(piece.next) as f64 * scan.record_bytes) as usize;
    expected.saturating_add(expected / 16 + MIN_READ_BYTES / 2)
}

fn next_read(piece: &Piece, max_bytes: usize) -> Read {
    Read {
        partition: piece.partition.clone(),
        from: piece.next,
        // All that comes is decoded, or the bytes that each offset takes would be overrated.
        max_records: max_bytes,
        max_bytes,
        whole_batch: true,
        with_contents: true,
    }
}
