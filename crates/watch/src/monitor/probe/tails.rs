//! Finds logs that end in transaction markers and aborted records, which no consumer ever commits past.
//!
//! It searches back from the end for the last real record. A peek at one offset settles nearly every log:
//! a batch too large to be a marker is real, unless an abort follows it. Other logs are read in windows.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use lagtop_client::cluster::{Cluster, Fetched, Read};
use lagtop_common::model::{Isolation, Offset, RecordKind, Timestamp, TopicId, TopicPartition};
use parking_lot::Mutex;

use super::{Effort, Findings, fetch, unread::Unread};
use crate::lag::Probed;

/// The search goes no further back than this.
const TAIL_OFFSETS: Offset = 10_000;
/// A marker's batch is 78 bytes.
const PEEK_BYTES: usize = 96;
/// A longer run of markers is quicker to read in windows.
const PEEKED_OFFSETS: Offset = 3;
/// Each window is this many times what has been searched so far.
const WINDOW_GROWTH: Offset = 8;
const WINDOW_BYTES: usize = 128 << 10;
const PEEKS_PER_CALL: usize = 2_000;
/// Someone waits for a report, and each call is a round trip.
const PEEKS_PER_CALL_OF_A_REPORT: usize = 50_000;
const WINDOWS_PER_CALL: usize = 32;
const CALLS_PER_POLL: usize = 16;
const BYTES_PER_POLL: usize = 4 << 20;
/// A log that is being written has real records coming, so no check is due until it has been quiet for this long.
const QUIET: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Tails {
    logs: HashMap<TopicPartition, Tail>,
    has_polled: bool,
}

/// What is known of one log, for as long as its end stays put.
struct Tail {
    log: (Option<TopicId>, Offset),
    due_at: Timestamp,
    /// Since when it has waited to be read.
    queued_at: Timestamp,
    lowest_commit: Offset,
    /// Nothing from here on is a real record.
    markers_from: Offset,
    /// A real record lies just before `markers_from`.
    is_settled: bool,
    has_abort: bool,
    window: Option<Window>,
}

/// A stretch that ends at `markers_from`, and has been read in part.
struct Window {
    from: Offset,
    next: Offset,
    last_record: Option<Offset>,
}

pub(super) async fn read(cluster: &dyn Cluster, findings: &Mutex<Findings>, effort: Effort) {
    let (mut failed, mut bytes) = (HashSet::new(), 0);
    for call in 0.. {
        let (reads, logs) = next_reads(&findings.lock(), &failed, effort);
        let is_spent = call >= CALLS_PER_POLL || bytes >= BYTES_PER_POLL;
        if reads.is_empty() || (is_spent && effort == Effort::OnePoll) {
            return;
        }
        let answers = fetch(cluster, findings, &reads, Isolation::ReadCommitted).await;
        let Findings { tails, now, .. } = &mut *findings.lock();
        for ((read, log), answer) in reads.into_iter().zip(logs).zip(answers) {
            bytes += answer.as_ref().map_or(0, |fetched| fetched.bytes);
            let tail = tails.logs.get_mut(&read.partition);
            let Some(tail) = tail.filter(|tail| tail.log == log) else {
                continue;
            };
            match answer.filter(|fetched| !read.whole_batch || fetched.next > read.from) {
                Some(fetched) => tail.learn(&read, &fetched),
                None => {
                    tail.queued_at = *now;
                    failed.insert(read.partition);
                }
            }
        }
    }
}

/// The reads that have waited longest, and the log that each is about.
fn next_reads(
    findings: &Findings,
    failed: &HashSet<TopicPartition>,
    effort: Effort,
) -> (Vec<Read>, Vec<(Option<TopicId>, Offset)>) {
    let mut open: Vec<_> = (findings.tails.logs.iter())
        .filter_map(|(partition, tail)| Some((tail.next_read(partition)?, tail)))
        .filter(|(read, _)| findings.may_read(&read.partition) && !failed.contains(&read.partition))
        .collect();
    open.sort_unstable_by_key(|(_, tail)| tail.queued_at);
    let (windows, peeks): (Vec<_>, Vec<_>) =
        open.into_iter().partition(|(read, _)| read.whole_batch);
    let most_peeks = match effort {
        Effort::OnePoll => PEEKS_PER_CALL,
        Effort::UntilDone => PEEKS_PER_CALL_OF_A_REPORT,
    };
    (peeks.into_iter().take(most_peeks))
        .chain(windows.into_iter().take(WINDOWS_PER_CALL))
        .map(|(read, tail)| (read, tail.log))
        .unzip()
}

impl Tails {
    pub fn want(&mut self, unread: &[Unread], now: Timestamp) {
        // At the first poll, a log may have been quiet for any time.
        let due_at = if self.has_polled { now + QUIET } else { now };
        self.has_polled = true;
        let mut known = std::mem::take(&mut self.logs);
        for places in unread.chunk_by(|a, b| a.partition == b.partition) {
            let lowest = &places[0];
            // An open transaction has real records, or it would not hold the stable offset back.
            if lowest.bounds.stable != lowest.bounds.end {
                continue;
            }
            let log = (lowest.topic_id, lowest.bounds.end);
            let kept = known.remove(lowest.partition);
            let mut tail = kept.filter(|tail| tail.log == log).unwrap_or(Tail {
                log,
                due_at,
                queued_at: now,
                lowest_commit: lowest.from,
                markers_from: lowest.bounds.end,
                is_settled: false,
                has_abort: false,
                window: None,
            });
            tail.lowest_commit = lowest.from;
            // Retention may have taken the place where the window was to go on.
            tail.window.take_if(|it| it.next < lowest.bounds.start);
            self.logs.insert(lowest.partition.clone(), tail);
        }
    }

    pub fn known(&self, now: Timestamp) -> impl Iterator<Item = (TopicPartition, Probed)> {
        self.logs.iter().filter_map(move |(partition, tail)| {
            let is_open = !tail.is_settled && tail.lowest_commit < tail.markers_from;
            let probed = Probed {
                markers_from: (tail.searched() > 0).then_some(tail.markers_from),
                unchecked_below: (is_open && tail.due_at <= now).then_some(tail.markers_from),
                ..Probed::default()
            };
            (probed != Probed::default()).then(|| (partition.clone(), probed))
        })
    }
}

impl Tail {
    fn searched(&self) -> Offset {
        self.log.1 - self.markers_from
    }

    fn next_read(&self, partition: &TopicPartition) -> Option<Read> {
        let floor = self.lowest_commit.max(self.log.1 - TAIL_OFFSETS);
        if self.is_settled || self.markers_from <= floor {
            return None;
        }
        let is_peek = !self.has_abort && self.searched() < PEEKED_OFFSETS;
        let from = match &self.window {
            Some(window) => window.next,
            None if is_peek => self.markers_from - 1,
            None => floor.max(self.markers_from - self.searched() * WINDOW_GROWTH),
        };
        Some(Read {
            partition: partition.clone(),
            from,
            max_records: (self.markers_from - from) as usize,
            max_bytes: if is_peek { PEEK_BYTES } else { WINDOW_BYTES },
            whole_batch: !is_peek,
            with_contents: false,
        })
    }

    fn learn(&mut self, read: &Read, fetched: &Fetched) {
        let mut window = self.window.take().unwrap_or(Window {
            from: read.from,
            next: read.from,
            last_record: None,
        });
        window.next = fetched.next;
        for record in (fetched.records.iter()).filter(|it| it.offset < self.markers_from) {
            match record.kind {
                RecordKind::Data | RecordKind::Uncommitted => {
                    window.last_record = Some(record.offset)
                }
                RecordKind::AbortMarker => self.has_abort = true,
                RecordKind::Aborted | RecordKind::CommitMarker => {}
            }
        }
        if window.next >= self.markers_from {
            self.is_settled = window.last_record.is_some();
            self.markers_from = window.last_record.map_or(window.from, |last| last + 1);
        } else if read.whole_batch {
            self.window = Some(window);
        } else {
            self.is_settled = true;
        }
    }
}
